//! `ORDER BY` and `LIMIT`: holds the rows of a window, and puts them out in order when time reaches its end.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::timed::time_of;
use super::{Operation, frame_length};
use crate::data::{Cell, Row, Stamp, Value};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Setup};

/// Sorts the rows of each window. Rows with equal keys keep their order.
#[derive(Clone, Debug)]
pub struct Sort {
    /// The keys.
    pub keys: Vec<SortKey>,
    /// How many rows to leave out at the start.
    pub offset: Expr,
    /// How many rows to put out at most; null for all.
    pub limit: Expr,
    /// The time at which the row's window ends.
    pub end: Expr,
}

/// A key of a [`Sort`].
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// The value.
    pub value: Expr,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether null comes before all other values.
    pub nulls_first: bool,
}

impl SortKey {
    /// The order of two values of this key.
    #[inline]
    pub fn compare(&self, a: Cell<'_>, b: Cell<'_>) -> Ordering {
        let reversed = if a.is_null() || b.is_null() { !self.nulls_first } else { self.descending };
        if reversed { b.total_order(a) } else { a.total_order(b) }
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.value, if self.descending { " descending" } else { "" })
    }
}

/// The rows of the open window, each with its keys.
#[derive(Serialize, Deserialize)]
pub struct Unsorted {
    end: i64,
    first_row: Stamp,
    rows: Vec<(Vec<Value>, Row)>,
}

impl Operation for Sort {
    type State = Option<Unsorted>;

    fn describe(&self) -> String {
        format!("sort by {} until {}", list(&self.keys), self.end)
    }

    fn setup(&self) -> Setup {
        Setup {
            arguments: vec![self.keys.iter().map(|key| key.value.clone()).chain([self.end.clone()]).collect()],
            parameters: vec![self.offset.clone(), self.limit.clone()],
            ..Setup::default()
        }
    }

    fn row(&self, state: &mut Option<Unsorted>, _time: i64, activation: &mut Activation<'_>) {
        let Some(end) = time_of(activation, self.keys.len()) else { return };
        let open =
            state.get_or_insert_with(|| Unsorted { end, first_row: activation.stamp().to_stamp(), rows: Vec::new() });
        open.rows
            .push(((0..self.keys.len()).map(|key| activation.argument(key).to_value()).collect(), activation.row()));
    }

    fn due<'s>(&self, state: &'s Option<Unsorted>) -> Option<Deadline<'s>> {
        state.as_ref().map(|open| Deadline { time: open.end, set_at: &open.first_row })
    }

    fn fire(&self, state: &mut Option<Unsorted>, _time: i64, activation: &mut Activation<'_>) {
        let Some(Unsorted { mut rows, .. }) = state.take() else { return };
        rows.sort_by(|(a, _), (b, _)| {
            let mut orders = self.keys.iter().zip(a.iter().zip(b)).map(|(key, (a, b))| key.compare(a.cell(), b.cell()));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        let count = |index| frame_length(activation.parameter(index).cell()).map(|count| count as usize);
        let wanted = rows.into_iter().skip(count(0).unwrap_or(0)).take(count(1).unwrap_or(usize::MAX));
        wanted.for_each(|(_, row)| activation.emit(row));
    }

    fn is_fresh(&self, state: &Option<Unsorted>) -> bool {
        state.is_none()
    }
}
