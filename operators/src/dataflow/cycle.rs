//! Runs a cycle: nodes that feed one another through streams or variables.
//!
//! The nodes have their ordinary operators, but are given one event or group at a time. Whatever has the lowest stamp
//! goes next, and since stamps are in depth-first order, that is all it takes to be the sequential machine.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};

use super::route::{dispatch, errors_batch};
use super::site::{Mail, Round, Site};
use crate::data::{Batch, Epoch, Stamp, StampRef};
use crate::operator::Effects;
use crate::plan::{Edge, Graph, Node, Role, Unit};

/// How many streams of a cycle one event may pass through, one inside another.
pub const MOST_CYCLE_DEPTH: usize = 1000;
/// How many times the events that one input causes may pass through the streams of a cycle, in all.
const MOST_CYCLE_STEPS: usize = 1_000_000;

/// Rows that wait for a node.
struct Waiting {
    node: usize,
    port: usize,
    batch: Batch,
    /// The first row that has not been handled.
    next: usize,
    /// How many streams of the cycle the rows have been through.
    depth: usize,
    /// Whether the cycle itself made the rows.
    inner: bool,
}

impl Waiting {
    fn stamp(&self) -> StampRef<'_> {
        self.batch.stamp(self.next)
    }
}

impl Ord for Waiting {
    fn cmp(&self, other: &Self) -> Ordering {
        other.stamp().cmp(&self.stamp())
    }
}

impl PartialOrd for Waiting {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Waiting {
    fn eq(&self, other: &Self) -> bool {
        self.stamp() == other.stamp()
    }
}

impl Eq for Waiting {}

struct Cycle<'a> {
    site: &'a mut Site,
    graph: &'a Graph,
    epoch: &'a Epoch,
    queue: BinaryHeap<Waiting>,
    /// The rows that have left, by the node and port that they go to.
    left: BTreeMap<(usize, usize), (Edge, Vec<Batch>)>,
    effects: Effects,
    steps: usize,
}

/// Runs the cycle `unit` up to `end`, the end of the epoch.
pub(super) fn run(site: &mut Site, unit: &Unit, mail: Mail, epoch: &Epoch, end: StampRef<'_>, round: &mut Round<'_>) {
    let graph = &*site.graph.clone();
    let timed: Vec<_> =
        unit.nodes.iter().map(|&node| &graph.nodes[node]).filter(|node| node.clause.always_runs()).collect();
    let queue =
        mail.into_iter().map(|(node, port, batch)| Waiting { node, port, batch, next: 0, depth: 0, inner: false });
    let mut cycle = Cycle {
        site,
        graph,
        epoch,
        queue: queue.collect(),
        left: BTreeMap::new(),
        effects: Effects::default(),
        steps: 0,
    };
    loop {
        match cycle.next_wake(&timed, end) {
            Some((stamp, node)) if cycle.queue.peek().is_none_or(|waiting| stamp.borrow() < waiting.stamp()) => {
                cycle.steps = 0;
                cycle.step(node, Vec::new(), stamp.borrow(), 0, round);
            }
            _ => match cycle.queue.pop() {
                Some(waiting) => cycle.take_first(waiting, round),
                None => break,
            },
        }
    }
    timed.iter().for_each(|node| cycle.step(node, Vec::new(), end, 0, round));
    cycle.left.into_values().for_each(|(edge, batches)| round.send(&edge, Batch::merge(batches)));
}

impl Cycle<'_> {
    fn next_wake<'n>(&mut self, timed: &[&'n Node], end: StampRef<'_>) -> Option<(Stamp, &'n Node)> {
        let wake = |&node: &&'n Node| {
            Some((self.site.with_operator(node, self.epoch, end, |op, context| op.next_wake(context))?, node))
        };
        timed.iter().filter_map(wake).min_by(|a, b| a.0.cmp(&b.0))
    }

    /// Handles the first event or group of `waiting`, and puts the others back.
    fn take_first(&mut self, waiting: Waiting, round: &mut Round<'_>) {
        let Waiting { port, next, mut depth, inner, .. } = waiting;
        let (node, stamp, end) =
            (&self.graph.nodes[waiting.node], waiting.stamp().to_stamp(), waiting.batch.group_end(next));
        let batch = if end - next == waiting.batch.len() {
            waiting.batch
        } else {
            let first = waiting.batch.slice(next..end);
            self.queue.extend((end < waiting.batch.len()).then_some(Waiting { next: end, ..waiting }));
            first
        };
        if !inner {
            self.steps = 0;
        }
        if node.role == Role::Stream {
            (depth, self.steps) = (depth + 1, self.steps + 1);
            if depth > MOST_CYCLE_DEPTH || self.steps > MOST_CYCLE_STEPS {
                return self.abandon(node, &batch);
            }
        }
        self.step(node, vec![(port, batch)], stamp.borrow(), depth, round);
    }

    fn step(
        &mut self,
        node: &Node,
        inputs: Vec<(usize, Batch)>,
        until: StampRef<'_>,
        depth: usize,
        round: &mut Round<'_>,
    ) {
        self.site.run_node(node, inputs, self.epoch, until, &mut self.effects);
        dispatch(node, &mut self.effects, self.epoch, |edge, batch| {
            if self.graph.nodes[edge.to].unit == node.unit {
                self.queue.push(Waiting { node: edge.to, port: edge.port, batch, next: 0, depth, inner: true });
            } else {
                self.left.entry((edge.to, edge.port)).or_insert_with(|| (edge.clone(), Vec::new())).1.push(batch);
            }
        });
        if !self.effects.changes.is_empty() {
            self.site.control.absorb(self.effects.changes.iter().cloned());
            round.changes.append(&mut self.effects.changes);
        }
    }

    /// Gives up on an input that goes round without end, with all that it has left waiting.
    fn abandon(&mut self, stream: &Node, batch: &Batch) {
        self.queue.retain(|waiting| !waiting.inner);
        let cause = format!(
            "the event goes round the cycle through {} without end: the limits are {MOST_CYCLE_DEPTH} streams deep and \
             {MOST_CYCLE_STEPS} steps for one input",
            stream.owner
        );
        let errors = errors_batch(vec![batch.rejection(0, cause)], Some(stream), self.epoch);
        let edge =
            Edge { to: self.graph.exits[crate::plan::ERRORS], port: 0, turn: Default::default(), exchange: true };
        self.left.entry((edge.to, 0)).or_insert((edge, Vec::new())).1.push(errors);
    }
}
