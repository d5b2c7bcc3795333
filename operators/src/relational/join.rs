//! The join of two streams, each with a sliding window.
//!
//! Both come in the order of their times. A row is paired with those of the other side that still wait,
//! and then waits itself. One that an outer join keeps comes out alone when its wait is over, if it found no partner.
//! A new length applies at once: rows that had left stay out.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::frame::expiry;
use super::{Frame, Operation, frame_length};
use crate::data::{Batch, Cell, Column, Name, Needs, Stamp, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Deadline, Setup, Stored};

/// Pairs the rows of two sides, which have no field in common but those of their keys and times.
#[derive(Clone, Debug)]
pub struct Join {
    /// Whether a row is of the second side.
    pub side: Expr,
    /// Whether a row can have a partner at all: a null in its key says that it cannot.
    pub pairs: Expr,
    /// What a pair must meet besides equal keys. All must be true.
    pub conditions: Vec<Expr>,
    /// How long the rows of each side wait.
    pub frames: [Frame; 2],
    /// For each side, whether its rows without a partner come out.
    pub outer: [bool; 2],
    /// The field that takes the time of the output.
    pub rowtime: Name,
}

/// The rows of one key that wait.
#[derive(Default, Serialize, Deserialize)]
pub struct Sides {
    waiting: [VecDeque<Waiting>; 2],
    lengths: [i64; 2],
    /// The time of the last change of length, before which no wait can be said to have ended.
    retuned: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    time: i64,
    stamp: Stamp,
    row: Stored,
    paired: bool,
}

/// A field of either row.
fn field_of<'r>([first, second]: [&'r Stored; 2], name: &str) -> Cell<'r> {
    first.get(name).or_else(|| second.get(name)).unwrap_or(Cell::Null)
}

impl Join {
    fn put_out(&self, rows: [&Stored; 2], time: i64, activation: &mut Activation<'_>) {
        let cell = |name: &Name| if *name == self.rowtime { Cell::Int(time) } else { field_of(rows, name) };
        let needed = &activation.context().node.needs_after.fields;
        activation.emit_cells(needed.iter(), needed.iter().map(cell), &[]);
    }

    /// The columns that are kept of a row that waits: all but its side, and those that its batch does not have.
    fn kept(&self, batch: &Batch) -> Vec<(Name, Column)> {
        let is_side = |name: &Name| matches!(&self.side, Expr::Field(side) if side == name);
        let is_kept = |(name, column): &&(Name, Column)| !is_side(name) && !matches!(column, Column::Same(Value::Null));
        batch.fields.iter().filter(is_kept).cloned().collect()
    }

    fn matches(&self, rows: [&Stored; 2], activation: &mut Activation<'_>) -> bool {
        self.conditions.iter().all(|condition| {
            let verdict = condition.eval_row(&activation.moment(), &|name| field_of(rows, name).to_value());
            verdict.map_err(|cause| activation.reject(cause)).is_ok_and(|verdict| verdict.cell().is_true())
        })
    }

    /// Ends the wait of the oldest row of a side, at `time`.
    fn dismiss(&self, sides: &mut Sides, side: usize, time: i64, activation: &mut Activation<'_>) {
        if let Some(Waiting { row, .. }) = sides.waiting[side].pop_front().filter(|row| self.outer[side] && !row.paired)
        {
            self.put_out([&row, &Stored::default()], time, activation);
        }
    }

    /// Drops the rows that are out of their windows at `time` and have nothing to put out.
    fn slide(&self, sides: &mut Sides, time: i64) {
        for side in (0..2).filter(|&side| self.frames[side].range && !self.outer[side]) {
            while sides.waiting[side].pop_front_if(|row| expiry(row.time, sides.lengths[side]) <= time).is_some() {}
        }
    }

    /// An outer side is due when its oldest row leaves. Another is only freed, once its newest has.
    fn side_due<'s>(&self, sides: &'s Sides, side: usize) -> Option<Deadline<'s>> {
        let row = if self.outer[side] { sides.waiting[side].front() } else { sides.waiting[side].back() }?;
        self.frames[side]
            .expires()
            .then(|| Deadline { time: expiry(row.time, sides.lengths[side]), set_at: &row.stamp })
    }

    fn first_due<'s>(&self, sides: &'s Sides) -> Option<(usize, Deadline<'s>)> {
        let both = (0..2).filter_map(|side| Some((side, self.side_due(sides, side)?)));
        // An inner join frees both sides together. Its deadline then only ever moves later, which costs nothing.
        match self.outer {
            [false, false] => both.max_by_key(|(_, due)| due.time),
            _ => both.min_by_key(|(_, due)| (due.time, due.set_at)),
        }
    }

    /// Ends the wait of the rows that a side's window of rows has no room for.
    fn trim(&self, sides: &mut Sides, side: usize, time: i64, activation: &mut Activation<'_>) {
        while !self.frames[side].range && sides.waiting[side].len() as u64 > sides.lengths[side] as u64 + 1 {
            self.dismiss(sides, side, time, activation);
        }
    }
}

fn lengths(activation: &Activation<'_>) -> Result<[i64; 2], String> {
    Ok([frame_length(activation.parameter(0).cell())?, frame_length(activation.parameter(1).cell())?])
}

impl Operation for Join {
    type State = Sides;

    fn describe(&self) -> String {
        let kind = ["inner", "left", "right", "full"][usize::from(self.outer[0]) + 2 * usize::from(self.outer[1])];
        let conditions: String = self.conditions.iter().map(|condition| format!(", if {condition}")).collect();
        format!("{kind} join over {} and {}{conditions}", self.frames[0], self.frames[1])
    }

    fn setup(&self) -> Setup {
        Setup {
            arguments: vec![vec![self.side.clone(), self.pairs.clone()]],
            parameters: self.frames.iter().map(Frame::parameter).collect(),
            ..Setup::default()
        }
    }

    fn conditions(&self) -> &[Expr] {
        &self.conditions
    }

    fn needs(&self, after: &Needs) -> Needs {
        let mut needs = after.clone();
        needs.supply(&self.rowtime);
        needs
    }

    fn waits(&self) -> bool {
        self.frames.iter().any(Frame::expires)
    }

    fn row(&self, sides: &mut Sides, time: i64, activation: &mut Activation<'_>) {
        sides.lengths = match lengths(activation) {
            Ok(lengths) => lengths,
            Err(cause) => return activation.reject(cause),
        };
        let (side, mut paired) = (usize::from(activation.argument(0).is_true()), false);
        let row = activation.store(|batch| self.kept(batch));
        self.slide(sides, time);
        self.trim(sides, 1 - side, time, activation);
        if activation.argument(1).is_true() {
            for other in &mut sides.waiting[1 - side] {
                if self.matches([&row, &other.row], activation) {
                    self.put_out([&row, &other.row], time, activation);
                    (paired, other.paired) = (true, true);
                }
            }
        }
        // Most keys of a side never have a second row.
        let room = usize::from(sides.waiting[side].is_empty());
        sides.waiting[side].reserve_exact(room);
        sides.waiting[side].push_back(Waiting { time, stamp: activation.stamp().to_stamp(), row, paired });
        self.trim(sides, side, time, activation);
    }

    fn due<'s>(&self, sides: &'s Sides) -> Option<Deadline<'s>> {
        self.first_due(sides).map(|(_, due)| due)
    }

    fn fire(&self, sides: &mut Sides, time: i64, activation: &mut Activation<'_>) {
        match self.first_due(sides) {
            Some((side, _)) if self.outer[side] => {
                self.dismiss(sides, side, (time - 1).max(sides.retuned.unwrap_or(i64::MIN)), activation);
            }
            _ => self.slide(sides, time),
        }
    }

    fn retune(&self, sides: &mut Sides, time: i64, activation: &Activation<'_>) {
        if let Some(lengths) = lengths(activation).ok().filter(|lengths| *lengths != sides.lengths) {
            self.slide(sides, time);
            (sides.lengths, sides.retuned) = (lengths, Some(time));
        }
    }

    fn is_fresh(&self, sides: &Sides) -> bool {
        sides.waiting.iter().all(VecDeque::is_empty)
    }
}
