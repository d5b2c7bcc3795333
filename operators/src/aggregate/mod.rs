//! Aggregate functions, and the `aggregate` clause.
//!
//! An [`Aggregator`] names a function, an [`Accumulator`] folds values for it in arrival order, and a [`Moving`] does
//! the same for values that also leave again.

mod accumulator;
mod clause;
mod moving;
mod ranks;
mod refold;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use accumulator::Accumulator;
pub use moving::Moving;

use crate::clause::Check;
use crate::data::{Cell, Name, Value};
use crate::expr::{Expr, list};
use crate::keyed::Activation;

/// An aggregate function. All but `Count` and `Collect` skip nulls, and those of numbers skip whatever is not one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregator {
    /// The number of rows.
    Count,
    /// The number of values.
    CountValues,
    /// The sum as a float; 0 without numbers.
    FloatSum,
    /// The mean, rounded to four decimals.
    RoundedAvg,
    /// The sum: an integer if all the numbers are and it fits in 64 bits; null without numbers.
    Sum,
    /// The mean: cut to an integer if `Sum` is one.
    Avg,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// An array of the values, with their nulls.
    Collect,
    /// The number of different values.
    Distinct,
    /// The variance of a sample.
    SampleVariance,
    /// The variance of a whole population.
    PopulationVariance,
    /// The standard deviation of a sample.
    SampleDeviation,
    /// The standard deviation of a whole population.
    PopulationDeviation,
    /// An exact percentile, interpolated between the two nearest numbers.
    Percentile,
    /// The first value.
    First,
    /// The last value.
    Last,
}

/// One result of an [`Aggregate`].
#[derive(Clone, Debug)]
pub struct Measure {
    /// The field that takes the result.
    pub name: Name,
    /// The function.
    pub function: Aggregator,
    /// What it folds.
    pub argument: Expr,
    /// Which percentile, from 0 to 100. It is read when a result is due.
    pub percent: Option<Expr>,
}

impl Measure {
    /// A measure that is not a percentile.
    pub fn new(name: impl Into<Name>, function: Aggregator, argument: Expr) -> Measure {
        Measure { name: name.into(), function, argument, percent: None }
    }
}

/// Adds results to each single event, over all the singles so far; and turns each group into its last event with
/// results over that group.
#[derive(Clone, Debug)]
pub struct Aggregate(pub Vec<Measure>);

/// An accumulator for each measure, or none before the first row.
pub(crate) type Folds = SmallVec<[Accumulator; 2]>;

/// What keyed logic needs to run the measures. Their arguments and percents come first among its own.
impl Aggregate {
    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().map(|measure| &measure.name)
    }

    pub(crate) fn arguments(&self) -> Vec<Expr> {
        self.0.iter().map(|measure| measure.argument.clone()).collect()
    }

    pub(crate) fn percents(&self) -> Vec<Expr> {
        self.0.iter().map(|measure| measure.percent.clone().unwrap_or(Expr::Literal(Value::Null))).collect()
    }

    /// What gives saved accumulators their meaning.
    pub(crate) fn kind(&self) -> String {
        list(self.0.iter().map(|measure| format!("{:?}({})", measure.function, measure.argument)))
    }

    pub(crate) fn fresh(&self) -> Folds {
        self.0.iter().map(|measure| measure.function.start()).collect()
    }

    /// Folds in the activation's row.
    #[inline(always)]
    pub(crate) fn add(&self, folds: &mut Folds, activation: &Activation<'_>) {
        if folds.is_empty() {
            *folds = self.fresh();
        }
        for (index, fold) in folds.iter_mut().enumerate() {
            fold.add(activation.argument(index));
        }
    }

    #[inline]
    pub(crate) fn results<'a>(&'a self, folds: &'a mut Folds, percents: &'a [Value]) -> impl Iterator<Item = Value> {
        let measures = self.0.iter().zip(percents);
        folds.iter_mut().zip(measures).map(|(fold, (measure, percent))| fold.result(measure.function, percent.cell()))
    }
}

fn percent_of(cell: Cell<'_>) -> Option<f64> {
    cell.as_f64().filter(|percent| (0.0..=100.0).contains(percent))
}

/// What a percentile demands of a variable.
pub fn percent_check() -> Check {
    Check::new(|value| {
        percent_of(value.cell()).map(drop).ok_or_else(|| "a percentile is a number from 0 to 100".into())
    })
}
