//! Decides where and when nodes run: finds the cycles, chooses the exchanges, and divides the graph into stages.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

use super::{Graph, Node, Placement, Rekey, Role, Route, Unit};
use crate::clause::Update;
use crate::data::{Name, Needs, Path};
use crate::expr::Expr;

/// The nodes and their edges. With `variables`, a vertex after the nodes links each variable's writers to its readers.
fn dependencies(graph: &Graph, variables: bool) -> DiGraph<(), ()> {
    let mut edges = Vec::new();
    let mut vertices: HashMap<Name, usize> = HashMap::new();
    let mut vertex = |name| {
        let next = graph.nodes.len() + vertices.len();
        *vertices.entry(name).or_insert(next)
    };
    for node in &graph.nodes {
        edges.extend(node.outputs.iter().flatten().map(|edge| (node.index, edge.to)));
        if variables {
            edges.extend(node.errors.iter().map(|edge| (node.index, edge.to)));
            edges.extend(node.clause.writes().into_iter().map(|name| (node.index, vertex(name))));
            edges.extend(node.clause.reads().into_iter().map(|name| (vertex(name), node.index)));
        }
    }
    let mut dependencies = DiGraph::new();
    (0..graph.nodes.len() + vertices.len()).for_each(|_| _ = dependencies.add_node(()));
    dependencies.extend_with_edges(edges.into_iter().map(|(from, to)| (from as u32, to as u32)));
    dependencies
}

/// For each node, whether `from` leads to it.
pub(super) fn reached(graph: &Graph, from: usize, variables: bool) -> Vec<bool> {
    let dependencies = dependencies(graph, variables);
    let mut reached = vec![false; dependencies.node_count()];
    Dfs::new(&dependencies, NodeIndex::new(from)).iter(&dependencies).for_each(|node| reached[node.index()] = true);
    reached.truncate(graph.nodes.len());
    reached
}

/// The cycles and the other vertices, each after all that lead to it, and otherwise in program order.
fn in_order(dependencies: DiGraph<(), ()>, nodes: usize) -> Vec<Vec<NodeIndex>> {
    let mut components = kosaraju_scc(&dependencies);
    let mut component_of = vec![0; dependencies.node_count()];
    for (index, component) in components.iter().enumerate() {
        component.iter().for_each(|vertex| component_of[vertex.index()] = index);
    }
    let mut unmet = vec![0; components.len()];
    let ends = |edge: &petgraph::graph::Edge<()>| [edge.source(), edge.target()].map(|end| component_of[end.index()]);
    dependencies.raw_edges().iter().map(ends).filter(|[from, to]| from != to).for_each(|[_, to]| unmet[to] += 1);
    // A variable has no place in the program, and holds nothing up.
    let first_node = |component: &Vec<NodeIndex>| component.iter().map(|it| it.index()).filter(|&it| it < nodes).min();
    let places: Vec<_> = components.iter().map(first_node).zip(0..).map(Reverse).collect();
    let mut ready: BinaryHeap<_> = places.iter().filter(|place| unmet[place.0.1] == 0).copied().collect();
    let mut ordered = Vec::with_capacity(components.len());
    while let Some(Reverse((_, index))) = ready.pop() {
        let next = components[index].iter().flat_map(|&vertex| dependencies.neighbors(vertex));
        for to in next.map(|vertex| component_of[vertex.index()]).filter(|&to| to != index) {
            unmet[to] -= 1;
            ready.extend((unmet[to] == 0).then_some(places[to]));
        }
        ordered.push(std::mem::take(&mut components[index]));
    }
    ordered
}

pub(super) fn find_units(graph: &mut Graph) {
    for component in in_order(dependencies(graph, true), graph.nodes.len()) {
        let mut nodes: Vec<_> = component.iter().map(|node| node.index()).filter(|&i| i < graph.nodes.len()).collect();
        nodes.sort_unstable();
        let Some(&first) = nodes.first() else { continue };
        let cyclic = component.len() > 1 || graph.nodes[first].edges().any(|edge| edge.to == first);
        nodes.iter().for_each(|&node| graph.nodes[node].unit = graph.units.len());
        let in_order = cyclic.then(|| repeatable_order(graph, &nodes)).flatten();
        graph.units.push(Unit { repeatable: in_order.is_some(), nodes: in_order.unwrap_or(nodes), cyclic, stage: 0 });
    }
    // A stream's only reader needs no turn, unless rows come round to it again.
    for node in graph.nodes.iter_mut().filter(|node| !graph.units[node.unit].cyclic) {
        let mut turns = node.outputs.iter_mut().flatten().map(|edge| &mut edge.turn).filter(|turn| !turn.is_empty());
        if let (Some(only), None) = (turns.next(), turns.next()) {
            *only = Path::default();
        }
    }
}

/// The nodes of a cycle, which are sorted, in an order that rows follow; if there is one, and they remember nothing.
fn repeatable_order(graph: &Graph, nodes: &[usize]) -> Option<Vec<usize>> {
    let mut flows = DiGraph::<usize, ()>::new();
    nodes.iter().for_each(|&node| _ = flows.add_node(node));
    for (from, node) in (0..).zip(nodes) {
        let inner = graph.nodes[*node].edges().filter_map(|edge| nodes.binary_search(&edge.to).ok());
        flows.extend_with_edges(inner.map(|to| (from, to as u32)));
    }
    let order =
        toposort(&flows, None).ok().filter(|_| nodes.iter().all(|&node| !graph.nodes[node].clause.always_runs()))?;
    Some(order.into_iter().map(|node| flows[node]).collect())
}

pub(super) fn assign_stages(graph: &mut Graph) {
    for unit in &graph.units {
        let cycle = unit.cyclic.then(|| cycle_key(graph, unit).map_or(Route::First, Route::ByField));
        for &node in &unit.nodes {
            let node = &mut graph.nodes[node];
            node.route = cycle.clone().unwrap_or(match (node.role, node.clause.placement()) {
                (Role::Exit, _) => Route::First,
                (_, Placement::ByKey) => Route::ByKey,
                (_, Placement::ByPartition) => Route::ByPartition,
                (_, Placement::Anywhere) => Route::Anywhere,
            });
        }
    }
    // Whether all of a node's input is known to be on the workers that own it.
    let mut owned = vec![true; graph.nodes.len()];
    let mut readable_from: HashMap<Name, usize> = HashMap::new();
    for unit in 0..graph.units.len() {
        let nodes = graph.units[unit].nodes.clone();
        let reads = nodes.iter().flat_map(|&node| graph.nodes[node].clause.reads());
        let stage =
            reads.filter_map(|name| readable_from.get(&name).copied()).fold(graph.units[unit].stage, usize::max);
        graph.units[unit].stage = stage;
        for index in nodes {
            let node = &graph.nodes[index];
            for name in node.clause.writes() {
                let from = readable_from.entry(name).or_default();
                *from = (stage + 1).max(*from);
            }
            let stays_owned = node.clause.rekey() == Rekey::Keeps
                && node.role == Role::Clause
                && (node.route == Route::ByKey || node.route == Route::Anywhere && owned[index]);
            place_edges(graph, index, stays_owned, &mut owned);
        }
    }
    // The first worker takes deliveries in a step of their own, after the last stage.
    let running = graph.units.iter().filter(|unit| graph.nodes[unit.nodes[0]].role != Role::Exit);
    graph.stages = running.map(|unit| unit.stage + 1).max().unwrap_or(1);
    graph.exits.values().for_each(|&exit| graph.units[graph.nodes[exit].unit].stage = graph.stages);
}

/// Marks the exchanges among the edges of a node, and puts the nodes that they lead to in late enough stages.
fn place_edges(graph: &mut Graph, from: usize, stays_owned: bool, owned: &mut [bool]) {
    let unit = graph.nodes[from].unit;
    let (mut outputs, mut errors) = (std::mem::take(&mut graph.nodes[from].outputs), graph.nodes[from].errors.take());
    for edge in outputs.iter_mut().flatten().chain(&mut errors) {
        let to = &graph.nodes[edge.to];
        owned[edge.to] &= stays_owned;
        if to.unit != unit {
            edge.exchange = to.route != Route::Anywhere && !(to.route == Route::ByKey && stays_owned);
            let earliest = graph.units[unit].stage + usize::from(edge.exchange);
            graph.units[to.unit].stage = earliest.max(graph.units[to.unit].stage);
        }
    }
    (graph.nodes[from].outputs, graph.nodes[from].errors) = (outputs, errors);
}

/// The field that divides a cycle into independent ones, if there is one: all the variables written in the cycle and
/// all its state are keyed by that field, and nothing in the cycle changes it.
fn cycle_key(graph: &Graph, unit: &Unit) -> Option<Name> {
    let nodes = || unit.nodes.iter().map(|&node| &graph.nodes[node]);
    let key_of = |node: &Node| (&*node.clause as &dyn std::any::Any).downcast_ref::<Update>()?.key.clone();
    let key = nodes().find_map(key_of)?;
    let Expr::Field(field) = &key else { return None };
    let only_field = Needs { fields: [field.clone()].into(), all: false };
    let independent = |node: &Node| {
        let assigned = node.clause.shape(&vec![Default::default(); node.shapes.len()]);
        let keeps_field = (0..node.needs.len()).all(|port| node.clause.needs(port, &only_field).fields.contains(field))
            && !assigned.removed.contains(field)
            && !assigned.names.contains(field);
        let state_is_keyed = node.clause.placement() == Placement::Anywhere
            || node.partition == [key.clone()]
                && nodes().any(|other| other.clause.rekey() == Rekey::Divides(vec![key.clone()]));
        let errors_leave = node.errors.as_ref().is_none_or(|edge| graph.nodes[edge.to].unit != node.unit);
        let writes_by_key = node.clause.writes().is_empty() || key_of(node).as_ref() == Some(&key);
        // A row without the key would set the default, which every key reads; `Update` refuses such a row.
        keeps_field && state_is_keyed && errors_leave && writes_by_key && !node.shared
    };
    nodes().all(independent).then(|| field.clone())
}
