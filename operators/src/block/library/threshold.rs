//! `block.threshold` and `block.range`: on which side of a bound a value is, and when that changes.

use super::arithmetic::Limit;
use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::{Cell, Value};
use crate::expr::Comparison::{self, Greater, GreaterEqual, Less, LessEqual};

/// Whether a value is above a threshold. One that equals it is on neither side.
pub(super) fn side(value: Cell<'_>, threshold: &Value) -> Option<bool> {
    value.compare(threshold.cell()).filter(|order| order.is_ne()).map(|order| order.is_gt())
}

pub struct Threshold {
    threshold: Value,
    /// What a breach is; without it, a crossing in either direction.
    comparison: Option<Comparison>,
}

impl Block for Threshold {
    /// The side that the last value was on.
    type State = Option<bool>;

    fn signature() -> Signature {
        let directions = Kind::Choice(&["above", "above_or_equal", "below", "below_or_equal", "crossing"]);
        Signature::new("threshold")
            .input("value", Kind::Number)
            .parameter("threshold", Kind::Number)
            .parameter_or("direction", directions, "above")
            .pulse("reset")
            .output("breached")
            .output("within")
            .pulse_output("crossed")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Threshold, String> {
        let meanings = [Some(Greater), Some(GreaterEqual), Some(Less), Some(LessEqual), None];
        Ok(Threshold { threshold: parameters.get("threshold")?, comparison: parameters.choose("direction", meanings)? })
    }

    fn process(&self, last_side: &mut Option<bool>, step: &mut Step<'_>) -> Result<(), String> {
        step.reset("reset", last_side);
        if let Some(value) = step.value("value") {
            let holds = self.comparison.map(|comparison| comparison.holds(value, self.threshold.cell()));
            let side = holds.or_else(|| side(value, &self.threshold));
            let crossed = side.is_some_and(|side| last_side.replace(side) == Some(!side));
            let breached = holds.unwrap_or(crossed);
            step.output("breached", breached);
            step.output("within", !breached);
            step.fire("crossed", crossed);
        }
        Ok(())
    }
}

pub struct Range {
    bounds: Limit,
    /// How a value that is outside compares with the lower bound, or with the upper one.
    under: Comparison,
    over: Comparison,
}

impl Block for Range {
    /// Whether the last value was under the range, and whether it was over it.
    type State = Option<(bool, bool)>;

    fn signature() -> Signature {
        Limit::bounds(Signature::new("range").input("value", Kind::Number))
            .parameter_or("include_lower", Kind::Boolean, true)
            .parameter_or("exclude_upper", Kind::Boolean, true)
            .pulse("reset")
            .output("inside")
            .output("outside")
            .pulse_output("crossed")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Range, String> {
        Ok(Range {
            bounds: Limit::new(parameters)?,
            under: if parameters.get("include_lower")? { Less } else { LessEqual },
            over: if parameters.get("exclude_upper")? { GreaterEqual } else { Greater },
        })
    }

    fn process(&self, last: &mut Self::State, step: &mut Step<'_>) -> Result<(), String> {
        step.reset("reset", last);
        if let Some(value) = step.value("value") {
            let beyond = |how: Comparison, bound: &Option<Value>| bound.iter().any(|at| how.holds(value, at.cell()));
            let (under, over) = (beyond(self.under, &self.bounds.lower), beyond(self.over, &self.bounds.upper));
            step.output("inside", !under && !over);
            step.output("outside", under || over);
            step.fire("crossed", last.replace((under, over)).is_some_and(|last| last != (under, over)));
        }
        Ok(())
    }
}
