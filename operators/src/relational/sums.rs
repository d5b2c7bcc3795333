//! Sums, means and variances over a sliding window, at a cost for each row that does not grow with the window.
//!
//! The window is two stacks. New values are folded into one accumulator. When an old value must leave and the other
//! stack is empty, the values move there, each with the fold of itself and all that are newer. No rounding is ever undone,
//! so no error builds up, and the result depends on nothing but the order of the key's rows.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::aggregate::{Accumulator, Aggregator};
use crate::data::{Cell, Value};

/// Up to this many floats are folded afresh in arrival order, which is as quick, and rounds as a plain loop does.
const REFOLDED: usize = 128;

/// One function of the numbers in a window.
#[derive(Serialize, Deserialize)]
pub(super) struct Sums {
    function: Aggregator,
    values: VecDeque<Value>,
    /// For each of the older values, oldest last: its fold with the older ones that came after it.
    older: Vec<Accumulator>,
    newer: Accumulator,
}

impl Sums {
    /// An empty window; none if the function does not add up numbers.
    pub fn new(function: Aggregator) -> Option<Sums> {
        use Aggregator::*;
        let adds =
            matches!(function, Sum | Avg | SampleVariance | PopulationVariance | SampleDeviation | PopulationDeviation);
        adds.then(|| Sums { function, values: VecDeque::new(), older: Vec::new(), newer: function.start() })
    }

    pub fn push(&mut self, cell: Cell<'_>) {
        self.values.push_back(cell.to_value());
        self.newer.add(cell);
    }

    pub fn pop(&mut self) {
        if self.older.is_empty() {
            self.newer = self.function.start();
            let mut fold = self.function.start();
            self.older.extend(self.values.iter().rev().map(|value| {
                fold.add(value.cell());
                fold.clone()
            }));
        }
        self.older.pop();
        self.values.pop_front();
    }

    pub fn result(&mut self) -> Value {
        let Some(mut all) = self.older.last().cloned() else { return self.newer.result(self.function, Cell::Null) };
        all.absorb(&self.newer);
        if !all.is_associative() && self.values.len() <= REFOLDED {
            all = self.function.start();
            self.values.iter().for_each(|value| all.add(value.cell()));
        }
        all.result(self.function, Cell::Null)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_what_a_fresh_fold_gives_and_forgets_a_huge_value() {
        let mut rng = fastrand::Rng::with_seed(5);
        for function in [Aggregator::Sum, Aggregator::Avg, Aggregator::SampleVariance] {
            let mut sums = Sums::new(function).unwrap();
            sums.push(Cell::Float(1e30));
            for step in 0..3000 {
                sums.push(if rng.u8(..9) == 0 { Cell::Null } else { Cell::Float(rng.f64() * 100.0) });
                (0..rng.usize(..if step < 1500 { 2 } else { 5 }).min(sums.values.len())).for_each(|_| sums.pop());
                let mut fresh = function.start();
                sums.values.iter().for_each(|value| fresh.add(value.cell()));
                match (sums.result(), fresh.result(function, Cell::Null)) {
                    (Value::Float(found), Value::Float(expected)) if sums.values.len() > REFOLDED => {
                        assert!((found / expected - 1.0).abs() < 1e-12, "{function:?}: {found} is not {expected}");
                    }
                    (found, expected) => assert_eq!(found, expected, "{function:?}"),
                }
            }
        }
    }
}
