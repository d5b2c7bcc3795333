//! What runs a clause on one worker, and what it is given.

use std::any::Any;
use std::sync::Arc;

use crate::control::{Change, Control};
use crate::data::{Batch, Clock, Column, Epoch, Rejection, Stamp, StampRef};
use crate::dataflow::{SavedKey, SavedState};
use crate::expr::{Expr, Failures, Moment};
use crate::plan::Node;

/// The running form of a [`Clause`](crate::plan::Clause). Each worker has one for every node of the graph.
///
/// Operators are kept outside timely's closures, so they outlive the dataflow when the graph changes.
pub trait Operator: Any {
    /// Handles `inputs`, each with its port, and all else that is due up to and including `context.until`.
    ///
    /// Each batch is in stamp order, but two batches may interleave. Calls go forward in stamp order.
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects);

    /// The first stamp of this epoch at which the operator acts without any input. Only cycles ask.
    fn next_wake(&mut self, _context: &Context<'_>) -> Option<Stamp> {
        None
    }

    /// A time before which the clock's moving makes no difference to it. A server moves its clock only when one is due.
    fn next_deadline(&self) -> Option<i64> {
        None
    }

    /// Writes out the state, key by key.
    fn save(&self, _state: &mut SavedState) -> Result<(), String> {
        Ok(())
    }

    /// Takes in one key of a state that was saved in the given version of its layout.
    fn restore(&mut self, _version: u32, _key: SavedKey<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Writes out its result so far, if it is of a kind that can be read while it runs.
    fn report(&mut self, _state: &mut SavedState) -> Result<(), String> {
        Ok(())
    }
}

/// A clause that needs nothing but the batch in hand. An `Arc` of it is its own operator.
pub trait Stateless: 'static {
    /// What becomes of a batch.
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch>;
}

impl<T: Stateless> Operator for Arc<T> {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        for (_, batch) in inputs {
            if let Some(batch) = self.apply(batch, context, effects) {
                effects.emit(batch);
            }
        }
    }
}

/// The surroundings of one call to an operator.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The variables. All changes up to `until` are there.
    pub control: &'a Control,
    /// The epoch.
    pub epoch: &'a Epoch,
    /// The clock of the node's app.
    pub clock: &'a Clock,
    /// The node that the operator runs.
    pub node: &'a Node,
    /// How far to go: the end of the epoch, except inside a cycle.
    pub until: StampRef<'a>,
    /// This worker's index.
    pub worker: usize,
    /// The number of workers.
    pub peers: usize,
}

impl<'a> Context<'a> {
    /// The clock as something at `stamp` sees it.
    #[inline]
    pub fn now(&self, stamp: StampRef<'_>) -> i64 {
        self.clock.now(stamp, self.epoch.end)
    }

    /// What [`Expr::eval_row`] needs to evaluate at `stamp`.
    pub fn moment<'s>(&self, stamp: StampRef<'s>, instance: u32) -> Moment<'s>
    where
        'a: 's,
    {
        Moment { control: self.control, stamp, instance, now: self.now(stamp) }
    }

    /// Evaluates expressions over a batch. Rows for which one fails are rejected, and left out of what is returned.
    pub fn evaluate<'e>(
        &self,
        batch: Batch,
        expressions: impl IntoIterator<Item = &'e Expr>,
        effects: &mut Effects,
    ) -> (Batch, Vec<Column>) {
        let mut failures = Failures::new();
        let columns: Vec<_> = expressions.into_iter().map(|expr| expr.eval(&batch, self, &mut failures)).collect();
        match effects.reject_failed(&batch, failures) {
            None => (batch, columns),
            Some(rows) => (batch.take(&rows), columns.iter().map(|column| column.take(&rows)).collect()),
        }
    }
}

/// What one call to an operator produces.
#[derive(Debug, Default)]
pub struct Effects {
    /// Batches, each with its output port.
    pub batches: Vec<(usize, Batch)>,
    /// Changes to the variables that the clause [writes](crate::plan::Clause::writes).
    pub changes: Vec<Change>,
    /// Rows for `_errors`.
    pub rejections: Vec<Rejection>,
}

impl Effects {
    /// Sends a batch to the first output port.
    pub fn emit(&mut self, batch: Batch) {
        self.batches.push((0, batch));
    }

    /// Rejects the rows of `batch` that failed, and returns the others; or nothing if none failed.
    pub fn reject_failed(&mut self, batch: &Batch, failures: Failures) -> Option<Vec<u32>> {
        if failures.is_empty() {
            return None;
        }
        let mut sound = vec![true; batch.len()];
        for (row, cause) in failures {
            if std::mem::take(&mut sound[row as usize]) {
                self.rejections.push(batch.rejection(row as usize, cause));
            }
        }
        Some((0..).zip(sound).filter_map(|(row, sound)| sound.then_some(row)).collect())
    }
}

/// What a panic said.
pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
