//! `OVER`: adds to each row the aggregates of a sliding window that ends at it.
//!
//! A window of rows gives its results at once. A window of time includes all the rows that have the present row's time,
//! so it holds a row back until time has moved on. A new length applies at once: rows that had left stay out.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::frame::expiry;
use super::sums::Sums;
use super::{Frame, Operation, frame_length};
use crate::aggregate::{Accumulator, Aggregator, Moving};
use crate::data::{Cell, Name, Row, Stamp, Value};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Setup};

/// Functions over one sliding window.
#[derive(Clone, Debug)]
pub struct Over {
    /// The window.
    pub frame: Frame,
    /// The functions.
    pub functions: Vec<Windowed>,
    /// When this becomes true, the rows that are held back leave without waiting for time to move on.
    pub release: Expr,
}

/// A function of an [`Over`].
#[derive(Clone, Debug, PartialEq)]
pub struct Windowed {
    /// The field that takes the result.
    pub name: Name,
    /// The function.
    pub function: Analytic,
    /// Its value for each row.
    pub argument: Expr,
    /// The default of a lag, or the half-life of a decaying mean.
    pub extra: Expr,
}

/// What a [`Windowed`] computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Analytic {
    /// An aggregate.
    Aggregate(Aggregator),
    /// The value this many rows back, or the default if that row is outside the window.
    Lag {
        /// How many rows back.
        offset: usize,
        /// Whether rows with null are not counted.
        skips_nulls: bool,
    },
    /// The mean, in which a value's weight halves with each half-life of its age.
    DecayingMean,
}

/// What one function keeps.
#[derive(Serialize, Deserialize)]
enum Kept {
    Sums(Box<Sums>),
    Moving(Box<Moving>),
    /// For a window that nothing leaves.
    Total(Accumulator),
    /// The latest values, each with the number of its row.
    Recent(VecDeque<(u64, Value)>),
    /// The numbers, each with the number and the time of its row.
    Dated(VecDeque<(u64, i64, f64)>),
}

/// The window of one key.
#[derive(Default, Serialize, Deserialize)]
pub struct Window {
    length: i64,
    /// How many rows have come, and how many of them have left.
    entered: u64,
    left: u64,
    /// The time of each row in a bounded window of time.
    times: VecDeque<i64>,
    /// The time and stamp of the latest row.
    latest: (i64, Stamp),
    kept: Vec<Kept>,
    /// The rows that wait for time to move on, with the results that do not depend on the rows after them.
    held: VecDeque<(Stamp, Row)>,
    releasing: bool,
}

impl Windowed {
    fn start(&self, bounded: bool) -> Kept {
        match self.function {
            Analytic::Aggregate(function) if bounded => Sums::new(function)
                .map_or_else(|| Kept::Moving(Moving::new(function).into()), |sums| Kept::Sums(sums.into())),
            Analytic::Aggregate(function) => Kept::Total(function.start()),
            Analytic::Lag { .. } => Kept::Recent(VecDeque::new()),
            Analytic::DecayingMean => Kept::Dated(VecDeque::new()),
        }
    }

    fn add(&self, kept: &mut Kept, number: u64, time: i64, cell: Cell<'_>) {
        match (kept, self.function) {
            (Kept::Sums(sums), _) => sums.push(cell),
            (Kept::Moving(moving), _) => moving.push(cell),
            (Kept::Total(accumulator), _) => accumulator.add(cell),
            (Kept::Recent(recent), Analytic::Lag { offset, skips_nulls }) if !(skips_nulls && cell.is_null()) => {
                recent.push_back((number, cell.to_value()));
                recent.drain(..recent.len().saturating_sub(offset + 1));
            }
            (Kept::Dated(dated), _) => dated.extend(cell.as_f64().map(|value| (number, time, value))),
            (Kept::Recent(_), _) => {}
        }
    }

    /// The result for the latest row, whose number is `number`.
    fn result(&self, kept: &mut Kept, number: u64, extra: Cell<'_>) -> Value {
        match (kept, self.function) {
            (Kept::Sums(sums), _) => sums.result(),
            (Kept::Moving(moving), Analytic::Aggregate(function)) => moving.result(function, Cell::Null),
            (Kept::Total(accumulator), Analytic::Aggregate(function)) => accumulator.result(function, Cell::Null),
            (Kept::Recent(recent), Analytic::Lag { offset, .. }) => {
                let skipped = recent.back().is_none_or(|(latest, _)| *latest != number);
                match offset.checked_sub(skipped.into()).map(|back| recent.iter().nth_back(back)) {
                    Some(found) => found.map_or_else(|| extra.to_value(), |(_, value)| value.clone()),
                    None => Value::Null,
                }
            }
            (Kept::Dated(dated), _) => decaying_mean(dated, extra).into(),
            _ => Value::Null,
        }
    }
}

fn decaying_mean(dated: &VecDeque<(u64, i64, f64)>, half_life: Cell<'_>) -> Option<f64> {
    let (newest, half_life) = (dated.back()?.1, half_life.as_f64().filter(|&length| length > 0.0)?);
    let (sum, weights) = dated.iter().fold((0.0, 0.0), |(sum, weights), &(_, time, value)| {
        let weight = (time.saturating_sub(newest) as f64 / half_life).exp2();
        (sum + weight * value, weights + weight)
    });
    Some(sum / weights)
}

impl Window {
    fn drop_oldest(&mut self) {
        for kept in &mut self.kept {
            match kept {
                Kept::Sums(sums) => sums.pop(),
                Kept::Moving(moving) => moving.pop(),
                Kept::Recent(recent) => drop(recent.pop_front_if(|(number, _)| *number == self.left)),
                Kept::Dated(dated) => drop(dated.pop_front_if(|(number, ..)| *number == self.left)),
                Kept::Total(_) => {}
            }
        }
        self.left += 1;
    }

    /// Drops the rows that the window of a row at `time` does not have, if `coming` rows are about to be added.
    fn slide(&mut self, range: bool, time: i64, coming: u64) {
        while match range {
            true => self.times.pop_front_if(|oldest| expiry(*oldest, self.length) <= time).is_some(),
            false => self.entered + coming - self.left > self.length as u64 + 1,
        } {
            self.drop_oldest();
        }
    }
}

impl Over {
    /// Whether a row must wait for the others of its time.
    fn holds_rows(&self) -> bool {
        self.frame.range && self.functions.iter().any(|function| !matches!(function.function, Analytic::Lag { .. }))
    }
}

impl Operation for Over {
    type State = Window;

    fn describe(&self) -> String {
        let function =
            |Windowed { name, function, argument, .. }: &Windowed| format!("{function:?}({argument}) as {name}");
        format!("{} over {}", list(self.functions.iter().map(function)), self.frame)
    }

    /// Each function has two arguments: its value and its extra.
    fn setup(&self) -> Setup {
        let arguments = self.functions.iter().flat_map(|function| [function.argument.clone(), function.extra.clone()]);
        Setup {
            arguments: vec![arguments.collect()],
            parameters: vec![self.frame.parameter(), self.release.clone()],
            results: self.functions.iter().map(|function| function.name.clone()).collect(),
            ..Setup::default()
        }
    }

    fn waits(&self) -> bool {
        self.frame.range
    }

    fn row(&self, window: &mut Window, time: i64, activation: &mut Activation<'_>) {
        window.length = match frame_length(activation.parameter(0).cell()) {
            Ok(length) => length,
            Err(cause) => return activation.reject(cause),
        };
        let (bounded, holds, number) = (self.frame.length.is_some(), self.holds_rows(), window.entered);
        if window.kept.is_empty() {
            window.kept = self.functions.iter().map(|function| function.start(bounded)).collect();
        }
        window.slide(self.frame.range, time, 1);
        window.entered += 1;
        if self.frame.range {
            window.times.extend(bounded.then_some(time));
            window.latest = (time, activation.stamp().to_stamp());
        }
        let mut results = SmallVec::<[Value; 4]>::new();
        for (index, (function, kept)) in self.functions.iter().zip(&mut window.kept).enumerate() {
            function.add(kept, number, time, activation.argument(2 * index));
            let (extra, later) = (activation.argument(2 * index + 1), holds && !matches!(kept, Kept::Recent(_)));
            results.push(if later { extra.to_value() } else { function.result(kept, number, extra) });
        }
        if holds {
            let mut row = activation.row();
            row.fields.retain(|(name, _)| activation.context().node.needs_after.fields.contains(name));
            row.fields.extend(self.functions.iter().map(|function| function.name.clone()).zip(results));
            window.held.push_back((activation.stamp().to_stamp(), row));
        } else {
            activation.pass(results);
        }
    }

    /// Each held row has a deadline of its own, so that the rows of all keys leave in the order in which they came.
    fn due<'s>(&self, window: &'s Window) -> Option<Deadline<'s>> {
        let (time, latest) = &window.latest;
        match window.held.front() {
            Some((set_at, _)) => {
                Some(Deadline { time: if window.releasing { *time } else { expiry(*time, 0) }, set_at })
            }
            None => window.times.front().map(|_| Deadline { time: expiry(*time, window.length), set_at: latest }),
        }
    }

    fn fire(&self, window: &mut Window, time: i64, activation: &mut Activation<'_>) {
        let Some((_, mut row)) = window.held.pop_front() else { return window.slide(true, time, 0) };
        let first = row.fields.len() - self.functions.len();
        for ((function, kept), (_, value)) in self.functions.iter().zip(&mut window.kept).zip(&mut row.fields[first..])
        {
            if !matches!(kept, Kept::Recent(_)) {
                *value = function.result(kept, window.entered - 1, value.cell());
            }
        }
        activation.emit(row);
    }

    /// Rows that are held keep the window that they found, unless another row of their time comes.
    fn retune(&self, window: &mut Window, time: i64, activation: &Activation<'_>) {
        window.releasing = activation.parameter(1).cell().is_true();
        let Ok(length) = frame_length(activation.parameter(0).cell()) else { return };
        // Rows leave by the old length up to now, and by the new one from now on.
        window.length = window.length.min(length);
        if window.held.is_empty() {
            window.slide(self.frame.range, time, 0);
        }
        window.length = length;
    }

    fn is_fresh(&self, window: &Window) -> bool {
        window.entered == window.left && window.held.is_empty()
    }
}
