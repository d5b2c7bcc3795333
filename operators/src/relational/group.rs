//! `GROUP BY`: one row for each key and window, when time reaches the window's end.
//!
//! The state of a key is the accumulators of its open window. Which window a row is in is an argument, so a change of
//! length needs nothing of it.

use serde::{Deserialize, Serialize};

use super::seen::Seen;
use super::timed::time_of;
use super::{Operation, late};
use crate::aggregate::{Accumulator, Aggregator};
use crate::data::{Cell, Cells, Name, Needs, Row, Stamp, Value};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Quiet, Setup, States};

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
    seen: Seen,
}

impl Open {
    /// Folds a value that is not null into an aggregate.
    #[inline(always)]
    fn add(&mut self, index: usize, distinct: bool, cell: Cell<'_>) {
        if !distinct || self.seen.insert(index, cell) {
            self.accumulators[index].add(cell);
        }
    }
}

impl Grouped {
    /// Its argument as a value and a condition, if it is that value where the condition holds and null elsewhere, and
    /// the value can be worked out for every row. Apart, neither needs a column of mixed types.
    pub fn filtered(&self) -> Option<(&Expr, &Expr)> {
        let Expr::If(parts) = &self.argument else { return None };
        let [condition, value, Expr::Literal(Value::Null)] = &**parts else { return None };
        (!value.can_fail()).then_some((value, condition))
    }
}

impl Group {
    /// An accumulator for each aggregate.
    pub(super) fn accumulators(&self) -> Vec<Accumulator> {
        self.aggregates.iter().map(|aggregate| aggregate.function.start()).collect()
    }

    /// Which argument is the condition of an aggregate.
    pub(super) fn condition(&self, index: usize) -> usize {
        self.aggregates.len() + 1 + self.labels.len() + index
    }

    /// The values that the activation's row has for the aggregates, each with its index. Nulls are left out.
    #[inline(always)]
    pub(super) fn values<'a>(&self, activation: &Activation<'a>) -> impl Iterator<Item = (usize, Cell<'a>)> {
        let wanted = (0..self.aggregates.len()).filter(|&index| activation.argument(self.condition(index)).is_true());
        wanted.map(|index| (index, activation.argument(index))).filter(|(_, cell)| !cell.is_null())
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

    /// A filtered argument goes by its condition, which is a field of its own.
    fn kind(&self) -> String {
        let mut group = self.clone();
        for aggregate in &mut group.aggregates {
            aggregate.argument = aggregate.filtered().map_or(&aggregate.argument, |(_, condition)| condition).clone();
        }
        group.describe()
    }

    /// The arguments are the values of the aggregates, the end, the labels, and the conditions of the aggregates.
    fn setup(&self) -> Setup {
        let always = Expr::Literal(true.into());
        let parts =
            self.aggregates.iter().map(|aggregate| aggregate.filtered().unwrap_or((&aggregate.argument, &always)));
        let (values, conditions): (Vec<_>, Vec<_>) =
            parts.map(|(value, condition)| (value.clone(), condition.clone())).unzip();
        let labels = self.labels.iter().cloned().map(Expr::Field).collect();
        let arguments = [values, vec![self.end.clone()], labels, conditions].concat();
        Setup { arguments: vec![arguments], has_quiet_rows: true, ..Setup::default() }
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
            seen: Seen::default(),
        });
        if self.extends {
            open.end = end;
        } else if end != open.end {
            return activation.reject(late(time, end));
        }
        self.values(activation).for_each(|(index, cell)| open.add(index, self.aggregates[index].distinct, cell));
    }

    /// It takes one aggregate at a time, so that the cache misses of many rows overlap.
    fn quiet_rows(&self, quiet: Quiet<'_>, times: Cells<'_>, mut states: States<'_, Option<Open>>) -> usize {
        let ends = quiet.arguments[self.aggregates.len()];
        let joins_open_window = |&row: &usize| match (states.of(row), times.cell(row), ends.cell(row)) {
            (Some(open), Cell::Int(time), Cell::Int(end))
                if time < open.end && (end == open.end || self.extends && end > open.end) =>
            {
                open.end = end;
                true
            }
            _ => false,
        };
        let count = quiet.rows.clone().take_while(joins_open_window).count();
        for (index, aggregate) in self.aggregates.iter().enumerate().filter(|_| count > 0) {
            let (values, conditions) = (quiet.arguments[index], quiet.arguments[self.condition(index)]);
            for row in quiet.rows.clone().take(count).filter(|&row| conditions.cell(row).is_true()) {
                if let (Some(open), cell) = (states.of(row), values.cell(row))
                    && !cell.is_null()
                {
                    open.add(index, aggregate.distinct, cell);
                }
            }
        }
        count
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
