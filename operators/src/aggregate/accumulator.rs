//! The state of one aggregate function, folded in arrival order.

use std::cmp::Ordering;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::ranks::Ranks;
use super::{Aggregator, percent_of};
use crate::data::{Cell, Cells, Value};
use crate::keyed::KeyedRows;

/// What an [`Aggregator`] remembers of the values that it has been given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accumulator(pub(super) Fold);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Fold {
    Rows(i64),
    Values(i64),
    Sum(Sum),
    Spread(Spread),
    Min(Value),
    Max(Value),
    First(Value),
    Last(Value),
    All(Vec<Value>),
    Distinct(Box<HashSet<Value>>),
    Ranks(Box<Ranks>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Sum {
    pub count: i64,
    pub float: f64,
    /// The sum as an integer, until a float comes or it overflows.
    pub int: Option<i64>,
}

/// Welford's running mean and sum of squared distances from it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spread {
    count: i64,
    mean: f64,
    squares: f64,
}

/// Two integers below this size add up as floats without rounding.
pub(super) const EXACT: u64 = 1 << 52;

impl Aggregator {
    /// An accumulator that has been given nothing.
    pub fn start(self) -> Accumulator {
        use Aggregator::*;
        Accumulator(match self {
            Count => Fold::Rows(0),
            CountValues => Fold::Values(0),
            FloatSum | RoundedAvg | Sum | Avg => Fold::Sum(self::Sum { count: 0, float: 0.0, int: Some(0) }),
            SampleVariance | PopulationVariance | SampleDeviation | PopulationDeviation => {
                Fold::Spread(Spread::default())
            }
            Min => Fold::Min(Value::Null),
            Max => Fold::Max(Value::Null),
            First => Fold::First(Value::Null),
            Last => Fold::Last(Value::Null),
            Collect => Fold::All(Vec::new()),
            Distinct => Fold::Distinct(Box::default()),
            Percentile => Fold::Ranks(Box::default()),
        })
    }
}

impl Accumulator {
    /// Folds in the next value.
    #[inline(always)]
    pub fn add(&mut self, cell: Cell<'_>) {
        match (&mut self.0, cell) {
            (Fold::Rows(count), _) => *count += 1,
            (Fold::Values(count), _) => *count += i64::from(!cell.is_null()),
            (Fold::Sum(sum), Cell::Float(float)) => sum.add(1, float, None),
            (Fold::Sum(sum), Cell::Int(int)) => sum.add(1, int as f64, Some(int)),
            _ => self.add_other(cell),
        }
    }

    /// Folds each of some rows into the accumulator of its key. The accumulators are of one function.
    pub(crate) fn add_by_key(mut all: Vec<Option<&mut Accumulator>>, cells: Cells<'_>, rows: &KeyedRows<'_>) {
        let counts = rows.tallies.iter().map(|tally| i64::from(tally.count));
        match (all.iter().flatten().next().map(|first| &first.0), cells) {
            (Some(Fold::Rows(_)), _) | (Some(Fold::Values(_)), Cells::Int(_) | Cells::Float(_)) => {
                for (accumulator, more) in all.into_iter().zip(counts) {
                    if let Some(Accumulator(Fold::Rows(count) | Fold::Values(count))) = accumulator {
                        *count += more;
                    }
                }
            }
            // Side by side, the sums of all keys fit in the nearest cache.
            (Some(Fold::Sum(_)), Cells::Float(floats)) => {
                let so_far = |it: &Option<&mut Accumulator>| match it {
                    Some(Accumulator(Fold::Sum(sum))) => sum.float,
                    _ => 0.0,
                };
                let mut sums: Vec<f64> = all.iter().map(so_far).collect();
                rows.keys.iter().zip(&floats[rows.first..]).for_each(|(&key, float)| sums[key as usize] += float);
                for ((accumulator, more), float) in all.into_iter().zip(counts).zip(sums) {
                    if let Some(Accumulator(Fold::Sum(sum))) = accumulator {
                        *sum = Sum { count: sum.count + more, float, int: None };
                    }
                }
            }
            _ => {
                for (&key, row) in rows.keys.iter().zip(rows.first..) {
                    all[key as usize].iter_mut().for_each(|accumulator| accumulator.add(cells.cell(row)));
                }
            }
        }
    }

    fn add_other(&mut self, cell: Cell<'_>) {
        match (&mut self.0, cell.as_f64()) {
            (Fold::All(values), _) => values.push(cell.to_value()),
            _ if cell.is_null() => {}
            (Fold::Sum(sum), Some(number)) => sum.add(1, number, None),
            (Fold::Spread(spread), Some(number)) => spread.add(number),
            (Fold::Ranks(ranks), Some(number)) => ranks.insert(number),
            (Fold::Min(least), _) if beats(cell, least.cell(), Ordering::Less) => *least = cell.to_value(),
            (Fold::Max(most), _) if beats(cell, most.cell(), Ordering::Greater) => *most = cell.to_value(),
            (Fold::First(value @ Value::Null) | Fold::Last(value), _) => *value = cell.to_value(),
            (Fold::Distinct(values), _) => drop(values.insert(cell.to_value())),
            _ => {}
        }
    }

    /// The result of `function`, which started this accumulator. Only a percentile reads `percent`.
    #[inline]
    pub fn result(&mut self, function: Aggregator, percent: Cell<'_>) -> Value {
        match &mut self.0 {
            Fold::Rows(count) | Fold::Values(count) => Value::Int(*count),
            Fold::Sum(sum) => sum.result(function),
            Fold::Spread(spread) => spread.result(function).into(),
            Fold::Min(value) | Fold::Max(value) | Fold::First(value) | Fold::Last(value) => value.clone(),
            Fold::All(values) => Value::Array(values[..].into()),
            Fold::Distinct(values) => Value::Int(values.len() as i64),
            Fold::Ranks(ranks) => percent_of(percent).and_then(|percent| ranks.percentile(percent)).into(),
        }
    }

    /// Whether [`Accumulator::absorb`] gives just what adding the values one by one would, as long as it is true of
    /// both accumulators at every step.
    pub(crate) fn is_associative(&self) -> bool {
        match &self.0 {
            Fold::Sum(sum) => sum.int.is_some_and(|int| int.unsigned_abs() < EXACT && int as f64 == sum.float),
            Fold::Spread(_) | Fold::Ranks(_) | Fold::All(_) => false,
            _ => true,
        }
    }

    /// Adds a value if the accumulator stays [associative](Accumulator::is_associative), and says whether it did.
    pub(crate) fn add_associative(&mut self, cell: Cell<'_>) -> bool {
        if let Fold::Sum(sum) = self.0 {
            self.add(cell);
            if !self.is_associative() {
                self.0 = Fold::Sum(sum);
                return false;
            }
        } else {
            self.add(cell);
        }
        true
    }

    /// Folds in all that `later` was given. Unless both are [associative](Accumulator::is_associative), a sum or a
    /// variance may round in another way than it would value by value.
    pub(crate) fn absorb(&mut self, later: &Accumulator) {
        match (&mut self.0, &later.0) {
            (Fold::Rows(count) | Fold::Values(count), Fold::Rows(more) | Fold::Values(more)) => *count += more,
            (Fold::Sum(sum), Fold::Sum(more)) => sum.add(more.count, more.float, more.int),
            (Fold::Spread(spread), Fold::Spread(more)) if more.count > 0 => spread.absorb(more),
            (Fold::Distinct(values), Fold::Distinct(more)) => values.extend(more.iter().cloned()),
            (_, Fold::Min(value) | Fold::Max(value) | Fold::First(value) | Fold::Last(value)) => self.add(value.cell()),
            _ => {}
        }
    }
}

/// Whether `new` takes the place of `old` as the extreme on `side`. Among values that `<` cannot order, a number is
/// preferred, so that a stray `N/A` never becomes the maximum; then a string, then a boolean.
pub(super) fn beats(new: Cell<'_>, old: Cell<'_>, side: Ordering) -> bool {
    let preference = |cell: Cell<'_>| match cell {
        _ if cell.as_f64().is_some_and(|number| !number.is_nan()) => 4,
        Cell::Str(_) => 3,
        Cell::Bool(_) => 2,
        Cell::Null => 0,
        _ => 1,
    };
    new.compare(old).map_or_else(|| preference(new) > preference(old), |order| order == side)
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, count: i64, float: f64, int: Option<i64>) {
        self.count += count;
        self.float += float;
        self.int = self.int.zip(int).and_then(|(sum, int)| sum.checked_add(int));
    }

    #[inline]
    pub fn result(&self, function: Aggregator) -> Value {
        let mean = || self.float / self.count as f64;
        match (function, self.int) {
            (Aggregator::FloatSum, _) => Value::Float(self.float),
            _ if self.count == 0 => Value::Null,
            (Aggregator::RoundedAvg, _) => {
                let rounded = (mean() * 10_000.0 + 0.5).floor() / 10_000.0;
                Value::Float(if rounded.is_finite() { rounded } else { mean() })
            }
            (Aggregator::Avg, Some(int)) => Value::Int(int / self.count),
            (Aggregator::Avg, None) => Value::Float(mean()),
            (_, int) => int.map_or(Value::Float(self.float), Value::Int),
        }
    }
}

impl Spread {
    #[inline]
    pub fn add(&mut self, number: f64) {
        let distance = number - self.mean;
        self.count += 1;
        self.mean += distance / self.count as f64;
        self.squares += distance * (number - self.mean);
    }

    fn absorb(&mut self, later: &Spread) {
        let (distance, share) = (later.mean - self.mean, later.count as f64 / (self.count + later.count) as f64);
        self.squares += later.squares + distance * distance * self.count as f64 * share;
        self.mean += distance * share;
        self.count += later.count;
    }

    pub fn result(&self, function: Aggregator) -> Option<f64> {
        use Aggregator::*;
        let freedom = self.count - i64::from(matches!(function, SampleVariance | SampleDeviation));
        let variance = (freedom > 0).then(|| self.squares / freedom as f64)?;
        Some(if matches!(function, SampleDeviation | PopulationDeviation) { variance.sqrt() } else { variance })
    }
}

#[cfg(test)]
mod tests {
    use super::Aggregator::*;
    use super::*;

    fn fold(function: Aggregator, values: &[Value]) -> String {
        let mut accumulator = function.start();
        values.iter().for_each(|value| accumulator.add(value.cell()));
        accumulator.result(function, Cell::Int(25)).to_string()
    }

    #[test]
    fn each_function_gives_its_result() {
        let values = [Value::Null, "N/A".into(), 2.into(), 9.into(), 2.into(), 6.into(), Value::Null];
        let expected = [
            (Count, "7", "0"),
            (CountValues, "5", "0"),
            (FloatSum, "19.0", "0.0"),
            (RoundedAvg, "4.75", "null"),
            (Sum, "19", "null"),
            (Avg, "4", "null"),
            (Min, "2", "null"),
            (Max, "9", "null"),
            (Collect, r#"[null,"N/A",2,9,2,6,null]"#, "[]"),
            (Distinct, "4", "0"),
            (PopulationVariance, "8.6875", "null"),
            (Percentile, "2.0", "null"),
            (First, "N/A", "null"),
            (Last, "6", "null"),
        ];
        for (function, of_values, of_nothing) in expected {
            assert_eq!((&*fold(function, &values), &*fold(function, &[])), (of_values, of_nothing), "{function:?}");
        }
        assert_eq!(fold(SampleDeviation, &[1.into(), 3.into(), 5.into()]), "2.0");
        assert_eq!(fold(SampleVariance, &[1.into()]), "null");
    }

    #[test]
    fn an_integer_sum_that_overflows_becomes_a_float() {
        assert_eq!(fold(Sum, &[i64::MAX.into(), i64::MAX.into()]).parse(), Ok(2.0 * i64::MAX as f64));
    }
}
