//! Aggregates as differences: the dataflow adds up a [`Tally`] for each key, and never looks at a group's rows again.
//!
//! Counts and sums are tallied from the rows. The least, the greatest and the distinct values are found first, by other
//! operators, and only what those put out is tallied.

use differential_dataflow::difference::{IsZero, Semigroup};
use serde::{Deserialize, Serialize};

use super::Measure;
use super::exact::Exact;
use crate::aggregate::Aggregator::{self, *};
use crate::data::{Cell, Value};

/// What some rows add to a group.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Tally {
    rows: i64,
    /// A total for each measure. Those at the end may be missing while they are zero.
    totals: Vec<Total>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Total {
    values: i64,
    /// How many of the values are floats.
    floats: i64,
    sum: Exact,
    squares: Exact,
    /// Least or greatest values, with their counts. At most one is left once all the differences are added up.
    extremes: Vec<(Value, i64)>,
}

impl Measure {
    /// Whether values can be taken out of a function again.
    pub fn supports(function: Aggregator) -> bool {
        let is_spread = matches!(function, SampleVariance | PopulationVariance | SampleDeviation | PopulationDeviation);
        is_spread || matches!(function, CountValues | Sum | Avg | Min | Max)
    }

    /// Whether it is tallied straight from the rows.
    #[inline]
    pub(super) fn is_additive(&self) -> bool {
        !self.distinct && !matches!(self.function, Min | Max)
    }
}

impl Tally {
    /// Adds a row that many times, given the argument of each measure.
    #[inline]
    pub fn add_row<'a>(&mut self, measures: &[Measure], argument: impl Fn(usize) -> Cell<'a>, times: i64) {
        self.rows += times;
        self.widen(measures.len());
        for (index, (total, measure)) in self.totals.iter_mut().zip(measures).enumerate() {
            if measure.is_additive() {
                total.add(measure.function, argument(index), times);
            }
        }
    }

    /// A tally of one row, that many times.
    pub fn of_row<'a>(measures: &[Measure], argument: impl Fn(usize) -> Cell<'a>, times: i64) -> Tally {
        let mut tally = Tally::default();
        tally.add_row(measures, argument, times);
        tally
    }

    /// A tally of no row, but of one value for the measure at `index`, that many times.
    pub fn of_value(index: usize, function: Aggregator, value: Cell<'_>, times: i64) -> Tally {
        let mut tally = Tally::default();
        tally.widen(index + 1);
        tally.totals[index].add(function, value, times);
        tally
    }

    /// The result of each measure.
    pub fn results(&self, measures: &[Measure]) -> impl Iterator<Item = Value> {
        let result = |(index, measure): (usize, &Measure)| {
            self.totals.get(index).unwrap_or(&Total::default()).result(measure.function)
        };
        measures.iter().enumerate().map(result)
    }

    #[inline]
    fn widen(&mut self, measures: usize) {
        if self.totals.len() < measures {
            self.totals.reserve_exact(measures - self.totals.len());
            self.totals.resize_with(measures, Total::default);
        }
    }
}

impl IsZero for Tally {
    fn is_zero(&self) -> bool {
        self.rows == 0 && self.totals.iter().all(|total| *total == Total::default())
    }
}

impl Semigroup for Tally {
    fn plus_equals(&mut self, other: &Tally) {
        self.rows += other.rows;
        self.widen(other.totals.len());
        for (total, more) in self.totals.iter_mut().zip(&other.totals) {
            total.values += more.values;
            total.floats += more.floats;
            total.sum.absorb(&more.sum);
            total.squares.absorb(&more.squares);
            more.extremes.iter().for_each(|(value, times)| total.add_extreme(value.cell(), *times));
        }
    }
}

impl Total {
    #[inline]
    fn add(&mut self, function: Aggregator, value: Cell<'_>, times: i64) {
        match (function, value, value.as_f64()) {
            (_, Cell::Null, _) => return,
            (CountValues, ..) => {}
            (Min | Max, ..) => self.add_extreme(value, times),
            (Sum | Avg, Cell::Int(int), _) => self.sum.add(int.into(), 0, times),
            (_, _, None) => return,
            (_, _, Some(float)) => {
                self.floats += times;
                self.sum.add_float(float, times);
                if !matches!(function, Sum | Avg) {
                    self.squares.add_square(float, times);
                }
            }
        }
        self.values += times;
    }

    fn add_extreme(&mut self, value: Cell<'_>, times: i64) {
        match self.extremes.binary_search_by(|(known, _)| known.cell().total_order(value)) {
            Ok(index) if self.extremes[index].1 == -times => drop(self.extremes.remove(index)),
            Ok(index) => self.extremes[index].1 += times,
            Err(index) => self.extremes.insert(index, (value.to_value(), times)),
        }
    }

    fn result(&self, function: Aggregator) -> Value {
        let whole = |number: i128| i64::try_from(number).map_or(Value::Float(number as f64), Value::Int);
        match function {
            CountValues => self.values.into(),
            _ if self.values <= 0 => Value::Null,
            Min | Max => self.extremes.last().map(|(value, _)| value.clone()).into(),
            Sum if self.floats == 0 => whole(self.sum.whole()),
            Avg if self.floats == 0 => whole(self.sum.whole() / i128::from(self.values)),
            Sum => self.sum.round().into(),
            Avg => (self.sum.round() / self.values as f64 + 0.0).into(),
            _ => {
                let freedom = self.values - i64::from(matches!(function, SampleVariance | SampleDeviation));
                let variance = self.sum.spread(&self.squares, self.values) / (self.values as f64 * freedom as f64);
                let is_deviation = matches!(function, SampleDeviation | PopulationDeviation);
                (freedom > 0).then(|| if is_deviation { variance.sqrt() } else { variance }).into()
            }
        }
    }
}
