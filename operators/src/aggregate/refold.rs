//! The aggregates of a sliding window that cannot give a value back, because rounding cannot be undone.
//!
//! Once a value has left, the others must be folded afresh. Three things spare most of that work, and none changes a
//! result: a sum of small integers is exact, a rounded mean is nearly always settled by an [`Estimate`], and one pass
//! makes the folds for many departures to come.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::accumulator::{EXACT, Spread, Sum};
use super::{Accumulator, Aggregator};
use crate::data::{Cell, Value};

/// How many folds one pass makes. They do not wait for one another, so the processor works on several at once.
const FOLDS_A_PASS: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Refolded {
    /// The fold of all the values, unless one has left since it was made.
    whole: Option<Accumulator>,
    integers: Integers,
    #[serde(skip)]
    shortcuts: Option<Box<Shortcuts>>,
}

/// What it takes to know a sum exactly while all the numbers are small integers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Integers {
    count: i64,
    sum: i128,
    magnitude: i128,
    other_numbers: i64,
}

#[derive(Clone, Debug, Default)]
struct Shortcuts {
    /// The last is the fold of all the values, the one before that of all but the oldest, and so on.
    sums: Vec<f64>,
    spreads: Vec<Spread>,
    estimate: Option<Estimate>,
}

/// A sum from which values are subtracted again, with what bounds its distance from their fold.
#[derive(Clone, Debug)]
struct Estimate {
    sum: f64,
    /// The number of terms that have gone into it, and their sum without signs.
    terms: f64,
    magnitude: f64,
}

impl Refolded {
    pub fn new(function: Aggregator) -> Refolded {
        Refolded { whole: Some(function.start()), integers: Integers::default(), shortcuts: None }
    }

    /// Notes a new value.
    pub fn push(&mut self, cell: Cell<'_>) {
        self.whole.iter_mut().for_each(|whole| whole.add(cell));
        self.integers.count(cell, 1);
        if let Some((shortcuts, number)) = self.shortcuts.as_mut().zip(cell.as_f64()) {
            shortcuts.sums.iter_mut().for_each(|sum| *sum += number);
            shortcuts.spreads.iter_mut().for_each(|spread| spread.add(number));
            shortcuts.estimate.iter_mut().for_each(|estimate| estimate.add(number));
        }
    }

    /// Notes that the oldest value has left.
    pub fn pop(&mut self, cell: Cell<'_>) {
        self.whole = None;
        self.integers.count(cell, -1);
        if let Some(shortcuts) = &mut self.shortcuts {
            shortcuts.sums.pop();
            shortcuts.spreads.pop();
            shortcuts.estimate.iter_mut().zip(cell.as_f64()).for_each(|(estimate, number)| estimate.add(-number));
        }
    }

    /// The result of `function` for the present `values`.
    pub fn result(&mut self, function: Aggregator, values: &VecDeque<Value>) -> Value {
        use Aggregator::*;
        let Integers { count, sum, magnitude, other_numbers } = self.integers;
        match (function, &mut self.whole) {
            (_, Some(whole)) => whole.result(function, Cell::Null),
            (FloatSum | RoundedAvg | Sum | Avg, _) if other_numbers > 0 => {
                self.shortcuts.get_or_insert_default().of_sum(function, count + other_numbers, values)
            }
            (FloatSum | RoundedAvg | Sum | Avg, _) if magnitude < EXACT.into() => {
                self::Sum { count, float: sum as f64, int: Some(sum as i64) }.result(function)
            }
            (SampleVariance | PopulationVariance | SampleDeviation | PopulationDeviation, _) => {
                let spreads = &mut self.shortcuts.get_or_insert_default().spreads;
                fold_of_all(spreads, values, Spread::add).result(function).into()
            }
            (_, whole) => whole.insert(refold(function, values)).result(function, Cell::Null),
        }
    }
}

impl Integers {
    fn count(&mut self, cell: Cell<'_>, sign: i64) {
        if let Cell::Int(int) = cell {
            self.count += sign;
            self.sum += i128::from(sign) * i128::from(int);
            self.magnitude += i128::from(sign) * i128::from(int).abs();
        } else if cell.as_f64().is_some() {
            self.other_numbers += sign;
        }
    }
}

impl Shortcuts {
    /// The result of a function of the sum of `count` numbers, which are not all integers.
    fn of_sum(&mut self, function: Aggregator, count: i64, values: &VecDeque<Value>) -> Value {
        let result = |float| Sum { count, float, int: None }.result(function);
        // A greater sum never has a smaller result, so one between two that agree agrees with them.
        if let Some([least, most]) = self.estimate.as_ref().and_then(Estimate::bounds).map(|sums| sums.map(result))
            && least.is_identical(&most)
        {
            return least;
        }
        let passes = self.sums.is_empty();
        let sum = fold_of_all(&mut self.sums, values, |sum, number| *sum += number);
        // A new estimate takes a pass of its own, so it waits for one that is made anyway.
        if function == Aggregator::RoundedAvg && passes {
            let magnitude = values.iter().filter_map(|value| value.cell().as_f64()).map(f64::abs).sum();
            self.estimate = Some(Estimate { sum, terms: count as f64, magnitude });
        }
        result(sum)
    }
}

impl Estimate {
    fn add(&mut self, number: f64) {
        self.sum += number;
        self.terms += 1.0;
        self.magnitude += number.abs();
    }

    /// The fold lies between these. Each addition, there or here, is off by at most half an epsilon of the magnitude.
    fn bounds(&self) -> Option<[f64; 2]> {
        let slack = 2.0 * f64::EPSILON * self.terms * self.magnitude;
        slack.is_finite().then_some([self.sum - slack, self.sum + slack])
    }
}

/// The fold of all the values, which is the last of `folds`. If there are none left, it makes more.
fn fold_of_all<F: Copy + Default>(folds: &mut Vec<F>, values: &VecDeque<Value>, add: impl Fn(&mut F, f64)) -> F {
    if let Some(all) = folds.last() {
        return *all;
    }
    let (mut new, mut numbers) = ([F::default(); FOLDS_A_PASS], values.iter().map(|value| value.cell().as_f64()));
    for (begun, number) in (1..FOLDS_A_PASS).zip(numbers.by_ref()).filter_map(|(begun, it)| Some((begun, it?))) {
        new[..begun].iter_mut().for_each(|fold| add(fold, number));
    }
    numbers.flatten().for_each(|number| new.iter_mut().for_each(|fold| add(fold, number)));
    folds.extend(new.iter().take(values.len() + 1).rev());
    new[0]
}

/// The plain fold of some values.
pub(super) fn refold(function: Aggregator, values: &VecDeque<Value>) -> Accumulator {
    let mut accumulator = function.start();
    values.iter().for_each(|value| accumulator.add(value.cell()));
    accumulator
}
