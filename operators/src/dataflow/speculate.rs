//! Runs a stateless cycle by column, by guessing the changes that it will make.
//!
//! A block of rows goes through the cycle's nodes with a guess in place: at first no changes, and then those of the
//! previous attempt. A row reads only changes before its own stamp, so there is exactly one set of changes that
//! reproduces itself, and it is the one that the sequential machine makes. A running maximum, or "the previous value",
//! gets there in a few attempts. Feedback that does not, such as a counter, goes one event at a time.

use std::sync::atomic::Ordering::Relaxed;

use super::cycle;
use super::route::dispatch;
use super::site::{Mail, Round, Site};
use crate::control::Change;
use crate::data::{Batch, Epoch, StampRef};
use crate::operator::Effects;
use crate::plan::{Edge, Unit};

/// How often a block is tried before it is made smaller.
const MOST_ATTEMPTS: usize = 6;
/// The positions in the smallest block that is worth guessing for.
const SMALLEST_BLOCK: u64 = 64;
/// The positions that go one at a time when even the smallest block does not settle.
const SERIAL_STRETCH: u64 = 4096;

/// What one attempt produced.
#[derive(Default)]
struct Attempt {
    changes: Vec<Change>,
    left: Vec<(Edge, Batch)>,
    /// How many rows each node was given.
    rows: Vec<(usize, usize)>,
}

/// Runs the cycle `unit`, whose nodes are in an order that its rows follow, up to the `end` of the epoch.
pub(super) fn run(site: &mut Site, unit: &Unit, mail: Mail, epoch: &Epoch, end: StampRef<'_>, round: &mut Round<'_>) {
    let (mut next, mut size) = (epoch.positions.start, epoch.positions.end - epoch.positions.start);
    let block = |start: u64, size: u64| -> Mail {
        let rows_before = |batch: &Batch, position| batch.positions.partition_point(|&other| other < position);
        let part = |(node, port, batch): &(usize, usize, Batch)| {
            (*node, *port, batch.slice(rows_before(batch, start)..rows_before(batch, start + size)))
        };
        mail.iter().map(part).filter(|(_, _, batch)| !batch.is_empty()).collect()
    };
    while next < epoch.positions.end {
        if size < SMALLEST_BLOCK {
            cycle::run(site, unit, block(next, SERIAL_STRETCH), epoch, end, round);
            (next, size) = (next + SERIAL_STRETCH, SMALLEST_BLOCK);
        } else if let Some((attempt, attempts)) = settle(site, unit, &block(next, size), epoch, end) {
            attempt
                .rows
                .into_iter()
                .for_each(|(node, rows)| _ = site.graph.nodes[node].rows.fetch_add(rows as u64, Relaxed));
            attempt.left.into_iter().for_each(|(edge, batch)| round.send(&edge, batch));
            round.changes.extend(attempt.changes);
            (next, size) = (next + size, if attempts <= MOST_ATTEMPTS / 2 { size * 2 } else { size });
        } else {
            size = (size / 4).min(SERIAL_STRETCH / 4);
        }
    }
}

/// The attempt whose changes are the ones that it ran with, and its number. Those changes stay in place.
fn settle(site: &mut Site, unit: &Unit, block: &Mail, epoch: &Epoch, end: StampRef<'_>) -> Option<(Attempt, usize)> {
    let mut guess: Vec<Change> = Vec::new();
    for number in 1..=MOST_ATTEMPTS {
        let attempt = attempt(site, unit, block.clone(), epoch, end);
        let agreed =
            guess.iter().zip(&attempt.changes).take_while(|(guessed, made)| guessed.is_identical(made)).count();
        if agreed == guess.len() && agreed == attempt.changes.len() {
            return Some((attempt, number));
        }
        site.control.retract(&guess[agreed..]);
        site.control.absorb(attempt.changes[agreed..].iter().cloned());
        guess = attempt.changes;
    }
    site.control.retract(&guess);
    None
}

fn attempt(site: &mut Site, unit: &Unit, mut mail: Mail, epoch: &Epoch, end: StampRef<'_>) -> Attempt {
    let (graph, mut attempt, mut effects) = (site.graph.clone(), Attempt::default(), Effects::default());
    for node in unit.nodes.iter().map(|&node| &graph.nodes[node]) {
        let inputs: Vec<_> =
            mail.extract_if(.., |(to, _, _)| *to == node.index).map(|(_, port, batch)| (port, batch)).collect();
        attempt.rows.push((node.index, inputs.iter().map(|(_, batch)| batch.len()).sum()));
        site.with_operator(node, epoch, end, |operator, context| operator.run(inputs, context, &mut effects));
        dispatch(node, &mut effects, epoch, |edge, batch| match graph.nodes[edge.to].unit == node.unit {
            true => mail.push((edge.to, edge.port, batch)),
            false => attempt.left.push((edge.clone(), batch)),
        });
    }
    effects.changes.sort_by(|a, b| a.stamp.cmp(&b.stamp));
    Attempt { changes: effects.changes, ..attempt }
}
