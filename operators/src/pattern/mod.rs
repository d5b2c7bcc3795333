//! Patterns: sequences of events across streams.
//!
//! | Module | Job |
//! |---|---|
//! | `automaton` | Reads a [`Pattern`] as a row of stages |
//! | `condition` | Splits a step's condition into what is evaluated by column, looked up, and evaluated for each run |
//! | `run` | One partial match: where it waits, and for how long |
//! | `runs`, `index` | The runs of one key, indexed once there are many |
//! | `matcher` | Offers events and deadlines to the runs |
//! | `clause` | The pattern as the planner sees it, and the event that a match becomes |

mod automaton;
mod clause;
mod condition;
mod index;
mod matcher;
mod run;
mod runs;

use std::sync::Arc;

use crate::clause::{Check, Filter, Junction, Partition, Ungroup};
use crate::data::{Cell, Name};
use crate::expr::Expr;
use crate::plan::Flow;
use automaton::Automaton;

/// A pattern, as it is written.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// An event of a stream.
    Step(Box<Step>),
    /// All of these, in any order.
    And(Vec<Pattern>),
    /// The first of these to be complete.
    Or(Vec<Pattern>),
    /// These in order, each with the `within` that limits the wait for its last step.
    Sequence(Vec<(Pattern, Option<Expr>)>),
    /// This, again and again.
    Every(Box<Pattern>),
    /// Not this: before the next step, or as the last step for as long as its `within`.
    Not(Box<Pattern>),
}

/// An event of a stream, or a number of them.
#[derive(Clone, Debug)]
pub struct Step {
    /// The stream's full name.
    pub stream: Name,
    /// What the event must meet. Fields such as `a.x` and `a[0].x` read what the same run matched earlier.
    pub condition: Option<Expr>,
    /// How many events, if it is a counted step.
    pub count: Option<Count>,
    /// What the names of its fields begin with in a match.
    pub alias: Name,
}

/// The bounds of a counted step.
#[derive(Clone, Debug)]
pub struct Count {
    /// The minimum; 0 if absent.
    pub least: Option<Expr>,
    /// The maximum; unlimited if absent.
    pub most: Option<Expr>,
}

impl Pattern {
    /// The flow of its matches, with one automaton for each value of `per`; or why it cannot be matched.
    pub fn flow(&self, per: &[Expr]) -> Result<Flow, String> {
        let automaton = Automaton::new(self, per)?;
        let input = |(port, stream): (usize, &Name)| {
            let mut flow = Flow::Read(stream.clone()).then(Ungroup);
            if let Some(fits_a_step) = automaton.prefilter(port) {
                flow = flow.then(Filter(fits_a_step));
            }
            if per.is_empty() { flow } else { flow.then(Partition { keys: per.to_vec(), unordered: false }) }
        };
        let inputs = automaton.streams.iter().enumerate().map(input).collect();
        let matches = Flow::Apply(Arc::new(automaton), inputs);
        Ok(if per.is_empty() { matches } else { matches.then(Junction) })
    }
}

/// A value as a count or a time limit: a number cut toward zero that is not negative.
fn amount_of(cell: Cell<'_>) -> Result<i64, String> {
    let amount = cell.as_i64().or_else(|| cell.as_f64().map(|huge| huge as i64));
    amount.filter(|&amount| amount >= 0).ok_or_else(|| "a count or a `within` must be a number of at least 0".into())
}

/// What the count of a step demands of a variable.
pub fn count_check() -> Check {
    Check::new(|value| amount_of(value.cell()).map(drop))
}
