//! Puts rows that carry their own time in the order of that time.
//!
//! A row waits until every input has had one that is at least `slack` later. One that comes after a later row has left
//! is late. With one input and no slack, nothing waits, and this only rejects the late rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::timed::time_of;
use super::{frame_length, late};
use crate::data::{Row, Stamp};
use crate::expr::Expr;
use crate::keyed::{Activation, Deadline, Keyed, Logic, Setup};
use crate::operator::Operator;
use crate::plan::{Clause, Layout};

/// Merges and sorts its inputs by time. Rows of equal time keep their order.
#[derive(Clone, Debug)]
pub struct Reorder {
    /// A row's time.
    pub time: Expr,
    /// For each input, whether its times are those of the clock, which then speaks for it while it has no rows.
    pub on_clock: Vec<bool>,
    /// How far behind the latest row of its input a row may come, in milliseconds.
    pub slack: Expr,
}

impl Reorder {
    /// Rejects the rows of one input whose time goes back.
    pub fn in_order(time: Expr) -> Reorder {
        Reorder { time, on_clock: vec![false], slack: Expr::Literal(0.into()) }
    }
}

impl Clause for Reorder {
    fn describe(&self) -> String {
        format!("in order of {}, within {} ms", self.time, self.slack)
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Keyed::start(Sorter(self))
    }

    fn expressions(&self) -> Vec<&Expr> {
        vec![&self.time, &self.slack]
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::new(format!("{} in order of {}", self.on_clock.len(), self.time)))
    }
}

struct Sorter(Arc<Reorder>);

#[derive(Default, Serialize, Deserialize)]
struct Buffer {
    /// The latest time on each input.
    latest: Vec<i64>,
    /// The time up to which rows have left.
    released: Option<i64>,
    waiting: BTreeMap<(i64, Stamp), Row>,
}

impl Buffer {
    fn release(&mut self, until: i64, activation: &mut Activation<'_>) {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.key().0 <= until) {
            activation.emit(first.remove());
        }
    }
}

impl Logic for Sorter {
    type State = Buffer;

    fn setup(&self) -> Setup {
        let arguments = vec![vec![self.0.time.clone()]; self.0.on_clock.len()];
        Setup { arguments, parameters: vec![self.0.slack.clone()], ..Setup::default() }
    }

    fn row(&mut self, buffer: &mut Buffer, activation: &mut Activation<'_>) {
        let Some(time) = time_of(activation, 0) else { return };
        let slack = match (frame_length(activation.parameter(0).cell()), buffer.released) {
            (Err(cause), _) => return activation.reject(cause),
            (_, Some(released)) if time < released => return activation.reject(late(time, released)),
            (Ok(slack), _) => slack,
        };
        buffer.latest.resize(self.0.on_clock.len(), i64::MIN);
        buffer.latest[activation.port()] = time.max(buffer.latest[activation.port()]);
        let bound = |(&latest, &on_clock): (&i64, &bool)| if on_clock { latest.max(activation.now()) } else { latest };
        let until = buffer.latest.iter().zip(&self.0.on_clock).map(bound).min().unwrap_or(time).saturating_sub(slack);
        buffer.released = buffer.released.max(Some(until));
        if buffer.waiting.is_empty() && time <= until {
            return activation.pass([]);
        }
        buffer.waiting.insert((time, activation.stamp().to_stamp()), activation.row());
        buffer.release(until, activation);
    }

    fn deadline<'s>(&self, buffer: &'s Buffer, end: bool) -> Option<Deadline<'s>> {
        let ((_, set_at), _) = buffer.waiting.first_key_value().filter(|_| end)?;
        Some(Deadline { time: Deadline::AT_ONCE, set_at })
    }

    fn timer(&mut self, buffer: &mut Buffer, activation: &mut Activation<'_>) {
        buffer.release(i64::MAX, activation);
    }

    fn is_fresh(&self, buffer: &Buffer) -> bool {
        buffer.released.is_none()
    }
}
