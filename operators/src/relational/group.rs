//! `GROUP BY`: one row for each key and window, when time reaches the window's end.
//!
//! The state of a key is the accumulators of its open window. Which window a row is in is an argument, so a change of
//! length needs nothing of it.

use std::collections::BTreeSet;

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
    seen: BTreeSet<(usize, Value)>,
}

impl Operation for Group {
    type State = Option<Open>;

    fn describe(&self) -> String {
        let aggregate = |Grouped { name, function, argument, distinct }: &Grouped| {
            format!("{function:?}({}{argument}) as {name}", if *distinct { "distinct " } else { "" })
        };
        let fields = self.labels.iter().map(Name::to_string).chain(self.aggregates.iter().map(aggregate));
        format!("group {} until {}", list(fields), self.end)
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
        let count = self.aggregates.len();
        let Some(end) = time_of(activation, count) else { return };
        let open = state.get_or_insert_with(|| Open {
            end,
            first_row: activation.stamp().to_stamp(),
            labels: (1..=self.labels.len()).map(|label| activation.argument(count + label).to_value()).collect(),
            accumulators: self.aggregates.iter().map(|aggregate| aggregate.function.start()).collect(),
            seen: BTreeSet::new(),
        });
        if end != open.end {
            return activation.reject(late(time, end));
        }
        for (index, (accumulator, aggregate)) in open.accumulators.iter_mut().zip(&self.aggregates).enumerate() {
            let cell = activation.argument(index);
            if !aggregate.distinct || open.seen.insert((index, cell.to_value())) {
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
        let result = |(aggregate, mut accumulator): (&Grouped, Accumulator)| {
            (aggregate.name.clone(), accumulator.result(aggregate.function, Cell::Null))
        };
        let results = self.aggregates.iter().zip(accumulators).map(result);
        let fields = self.labels.iter().cloned().zip(labels).chain(results);
        activation.emit(Row::new(fields.chain([(self.rowtime.clone(), time.into())]).collect()));
    }

    fn is_fresh(&self, state: &Option<Open>) -> bool {
        state.is_none()
    }
}
