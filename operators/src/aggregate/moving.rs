//! An aggregate of a sliding window: values enter at one end and leave at the other.
//!
//! The result is always that of folding the present values in arrival order. Most functions get there without looking
//! at them all. The others are [`Refolded`].

use std::cmp::Ordering;
use std::collections::VecDeque;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::accumulator::{Fold, beats};
use super::refold::Refolded;
use super::{Accumulator, Aggregator};
use crate::data::{Cell, Value};

/// The state of one [`Aggregator`] over a queue of values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moving {
    values: VecDeque<Value>,
    summary: Summary,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Summary {
    /// An accumulator that can give a value back.
    Reversible(Accumulator),
    /// The values that are the result or may yet be, oldest first, each with its number in the queue.
    Candidates {
        function: Aggregator,
        candidates: VecDeque<(usize, Value)>,
        left: usize,
    },
    /// How often each value is there.
    Tally(HashMap<Value, usize>),
    Refolded(Refolded),
}

impl Moving {
    /// The state of `function` over no values.
    pub fn new(function: Aggregator) -> Moving {
        use Aggregator::*;
        let summary = match function {
            Count | CountValues | Percentile => Summary::Reversible(function.start()),
            Min | Max | First | Last => Summary::Candidates { function, candidates: VecDeque::new(), left: 0 },
            Distinct => Summary::Tally(HashMap::new()),
            _ => Summary::Refolded(Refolded::new(function)),
        };
        Moving { values: VecDeque::new(), summary }
    }

    /// Adds the newest value.
    pub fn push(&mut self, cell: Cell<'_>) {
        match &mut self.summary {
            Summary::Reversible(accumulator) => accumulator.add(cell),
            Summary::Refolded(refolded) => refolded.push(cell),
            _ if cell.is_null() => {}
            Summary::Tally(tally) => *tally.entry(cell.to_value()).or_default() += 1,
            Summary::Candidates { function, candidates, left } => {
                let outlasts = |(_, old): &mut (usize, Value)| match *function {
                    Aggregator::Min => beats(cell, old.cell(), Ordering::Less),
                    Aggregator::Max => beats(cell, old.cell(), Ordering::Greater),
                    other => other == Aggregator::Last,
                };
                while candidates.pop_back_if(outlasts).is_some() {}
                candidates.push_back((*left + self.values.len(), cell.to_value()));
            }
        }
        self.values.push_back(cell.to_value());
    }

    /// Drops the oldest value, if there is one.
    pub fn pop(&mut self) {
        let Some(value) = self.values.pop_front() else { return };
        match &mut self.summary {
            Summary::Reversible(Accumulator(fold)) => match (fold, value.cell().as_f64()) {
                (Fold::Rows(count), _) => *count -= 1,
                (Fold::Values(count), _) => *count -= i64::from(!value.is_null()),
                (Fold::Ranks(ranks), Some(number)) => ranks.remove(number),
                _ => {}
            },
            Summary::Candidates { candidates, left, .. } => {
                candidates.pop_front_if(|(number, _)| number == left);
                *left += 1;
            }
            Summary::Tally(tally) => {
                tally.entry(value).and_replace_entry_with(|_, count| (count > 1).then(|| count - 1));
            }
            Summary::Refolded(refolded) => refolded.pop(value.cell()),
        }
    }

    /// The result of `function`, for which this was made. Only a percentile reads `percent`.
    pub fn result(&mut self, function: Aggregator, percent: Cell<'_>) -> Value {
        match &mut self.summary {
            Summary::Reversible(accumulator) => accumulator.result(function, percent),
            Summary::Candidates { candidates, .. } => candidates.front().map(|(_, value)| value.clone()).into(),
            Summary::Tally(tally) => Value::Int(tally.len() as i64),
            Summary::Refolded(refolded) => refolded.result(function, &self.values),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Aggregator::*;
    use super::*;
    use crate::aggregate::refold::refold;

    #[test]
    fn it_gives_what_a_fresh_fold_gives() {
        let mut rng = fastrand::Rng::with_seed(3);
        let counting = [Count, CountValues, Distinct, Collect];
        let adding = [FloatSum, RoundedAvg, Sum, Avg, SampleVariance, PopulationDeviation];
        for function in counting.into_iter().chain(adding).chain([Min, Max, First, Last, Percentile]) {
            for longest in [12, 100] {
                let mut moving = Moving::new(function);
                for step in 0..2000 {
                    let value = match rng.u8(..20) {
                        // Cents put many means exactly between two rounded values.
                        _ if step > 1000 => Value::Float(f64::from(rng.i32(-99_999..99_999)) / 100.0),
                        0 => Value::Null,
                        1 => Value::from("x"),
                        2 => Value::Float(f64::from(rng.i8(-30..30)) / 10.0),
                        3 => Value::Int(rng.i64(..)),
                        _ => Value::Int(rng.i64(-5..5)),
                    };
                    if rng.usize(..longest) < moving.values.len() {
                        moving.pop()
                    } else {
                        moving.push(value.cell())
                    }
                    let percent = Cell::Int(rng.i64(0..=100));
                    let expected = refold(function, &moving.values).result(function, percent);
                    assert_eq!(moving.result(function, percent).to_string(), expected.to_string(), "{function:?}");
                }
            }
        }
    }
}
