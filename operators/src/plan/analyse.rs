//! What flows along the edges: the fields that events have, those that are needed, and the partition they are in.

use super::{ERRORS, Graph, Rekey, Role};
use crate::data::{Needs, Shape};

/// Applies `step` to every node, unit by unit. A cycle is repeated until `step` reports no more change in it.
fn solve(graph: &mut Graph, units: impl Iterator<Item = usize>, mut step: impl FnMut(&mut Graph, usize) -> bool) {
    for unit in units {
        let (nodes, cyclic) = (graph.units[unit].nodes.clone(), graph.units[unit].cyclic);
        // What is still growing after this many rounds, such as aliases of aliases, is read from the original records.
        for _ in 0..if cyclic { nodes.len() + 1 } else { 1 } {
            if !nodes.iter().fold(false, |changed, &node| step(graph, node) | changed) {
                break;
            }
        }
    }
}

fn targets(graph: &Graph, node: usize) -> Vec<(usize, usize)> {
    graph.nodes[node].outputs.iter().flatten().map(|edge| (edge.to, edge.port)).collect()
}

pub(super) fn shapes(graph: &mut Graph) {
    for (stream, &entry) in &graph.entries {
        graph.nodes[entry].shapes[0] = match stream == ERRORS {
            true => Shape::closed(["file", "line", "text", "cause", "query"].map(Into::into)),
            false => Shape::open(),
        };
    }
    solve(graph, 0..graph.units.len(), |graph, node| {
        let shape = graph.nodes[node].clause.shape(&graph.nodes[node].shapes);
        targets(graph, node).into_iter().fold(false, |changed, (to, port)| {
            let known = &mut graph.nodes[to].shapes[port];
            let before = known.clone();
            known.add(&shape);
            changed | (*known != before)
        })
    });
}

pub(super) fn needs(graph: &mut Graph) {
    solve(graph, (0..graph.units.len()).rev(), |graph, index| {
        let mut after = Needs { all: graph.nodes[index].role == Role::Exit, ..Needs::default() };
        targets(graph, index).into_iter().for_each(|(to, port)| after.add(&graph.nodes[to].needs[port]));
        let node = &mut graph.nodes[index];
        let needs: Vec<_> = (0..node.needs.len()).map(|port| node.clause.needs(port, &after)).collect();
        node.needs_after = after;
        std::mem::replace(&mut node.needs, needs) != node.needs
    });
}

/// Partitions end with their query, and a query's nodes are in order, so one pass over them is enough.
pub(super) fn partitions(graph: &mut Graph) {
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        let (mut partition, mut shared) = (node.partition.clone(), node.shared);
        match node.clause.rekey() {
            Rekey::Keeps => {}
            Rekey::Divides(keys) => partition.extend(keys),
            Rekey::Instances => shared = true,
            Rekey::Clears => partition.clear(),
        }
        for (to, _) in targets(graph, index) {
            let next = &mut graph.nodes[to];
            if next.role == Role::Clause {
                (next.partition, next.shared) = (partition.clone(), shared);
            }
        }
    }
}

pub(super) fn clocks(graph: &mut Graph) {
    solve(graph, 0..graph.units.len(), |graph, node| {
        let timed = graph.nodes[node].follows_clock || graph.nodes[node].clause.needs_clock();
        let targets = targets(graph, node).into_iter().filter(|_| timed);
        targets.fold(false, |changed, (to, _)| changed | !std::mem::replace(&mut graph.nodes[to].follows_clock, true))
    });
}
