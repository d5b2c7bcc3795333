//! `GROUP BY`: one row for each key and window, when time reaches the window's end.
//!
//! The state of a key is the accumulators of its open window. Which window a row is in is an argument, so a change of
//! length needs nothing of it.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::timed::time_of;
use super::{Operation, late};
use crate::aggregate::{Accumulator, Aggregator};
use crate::data::{Cell, Name, Needs, Row, Stamp, Value};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Setup};

/// Makes one row of the rows of each window.
#[derive(Clone, Debug)]
pub struct Group {
    /// The fields of the output that are the same for all rows of a group: its keys.
    pub labels: Vec<Name>,
    /// The fields that are aggregates.
    pub aggregates: Vec<Grouped>,
    /// The time at which the row's window ends.
    pub end: Expr,
    /// Whether each row moves the end of its key's open window there, as in a session.
    pub extends: bool,
    /// The field that takes that time.
    pub rowtime: Name,
}

/// An aggregate of a [`Group`].
#[derive(Clone, Debug, PartialEq)]
pub struct Grouped {
    /// The field that takes the result.
    pub name: Name,
    /// The function.
    pub function: Aggregator,
    /// What it folds.
    pub argument: Expr,
    /// Whether each value counts only once.
    pub distinct: bool,
}

/// The open window of a key.
#[derive(Serialize, Deserialize)]
pub struct Open {
    end: i64,
    first_row: Stamp,
    labels: Vec<Value>,
    accumulators: Vec<Accumulator>,
    /// The values that the aggregates of distinct values have had, each with the index of its aggregate.
    seen: HashSet<(usize, Value)>,
}

impl Group {
    /// An accumulator for each aggregate.
    pub(super) fn accumulators(&self) -> Vec<Accumulator> {
        self.aggregates.iter().map(|aggregate| aggregate.function.start()).collect()
    }

    /// The labels of the activation's row.
    pub(super) fn labels_of(&self, activation: &Activation<'_>) -> Vec<Value> {
        (1..=self.labels.len()).map(|label| activation.argument(self.aggregates.len() + label).to_value()).collect()
    }

    /// The row of a window that ends at `end`.
    pub(super) fn result(&self, labels: impl IntoIterator<Item = Value>, totals: Vec<Accumulator>, end: i64) -> Row {
        let result = |(aggregate, mut total): (&Grouped, Accumulator)| {
            (aggregate.name.clone(), total.result(aggregate.function, Cell::Null))
        };
        let fields = self.labels.iter().cloned().zip(labels).chain(self.aggregates.iter().zip(totals).map(result));
        Row::new(fields.chain([(self.rowtime.clone(), end.into())]).collect())
    }
}

impl Operation for Group {
    type State = Option<Open>;

    fn describe(&self) -> String {
        let aggregate = |Grouped { name, function, argument, distinct }: &Grouped| {
            format!("{function:?}({}{argument}) as {name}", if *distinct { "distinct " } else { "" })
        };
        let fields = self.labels.iter().map(Name::to_string).chain(self.aggregates.iter().map(aggregate));
        format!("{} {} until {}", if self.extends { "session" } else { "group" }, list(fields), self.end)
    }

    /// The arguments are those of the aggregates, the end, and the labels.
    fn setup(&self) -> Setup {
        let folded = self.aggregates.iter().map(|aggregate| aggregate.argument.clone());
        let labels = self.labels.iter().cloned().map(Expr::Field);
        Setup { arguments: vec![folded.chain([self.end.clone()]).chain(labels).collect()], ..Setup::default() }
    }

    fn needs(&self, _after: &Needs) -> Needs {
        Needs::default()
    }

    #[inline]
    fn row(&self, state: &mut Option<Open>, time: i64, activation: &mut Activation<'_>) {
        let Some(end) = time_of(activation, self.aggregates.len()) else { return };
        let open = state.get_or_insert_with(|| Open {
            end,
            first_row: activation.stamp().to_stamp(),
            labels: self.labels_of(activation),
            accumulators: self.accumulators(),
            seen: HashSet::new(),
        });
        if self.extends {
            open.end = end;
        } else if end != open.end {
            return activation.reject(late(time, end));
        }
        for (index, (accumulator, aggregate)) in open.accumulators.iter_mut().zip(&self.aggregates).enumerate() {
            let cell = activation.argument(index);
            if !aggregate.distinct || !cell.is_null() && open.seen.insert((index, cell.to_value())) {
                accumulator.add(cell);
            }
        }
    }

    #[inline]
    fn due<'s>(&self, state: &'s Option<Open>) -> Option<Deadline<'s>> {
        state.as_ref().map(|open| Deadline { time: open.end, set_at: &open.first_row })
    }

    fn fire(&self, state: &mut Option<Open>, time: i64, activation: &mut Activation<'_>) {
        let Some(Open { labels, accumulators, .. }) = state.take() else { return };
        activation.emit(self.result(labels, accumulators, time));
    }

    fn is_fresh(&self, state: &Option<Open>) -> bool {
        state.is_none()
    }
}
