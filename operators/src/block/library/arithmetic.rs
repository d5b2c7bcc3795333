//! `block.offset`, `block.limit`, `block.delta` and `block.difference`. Integers stay integers.

use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::{Cell, Value};
use crate::expr::function::arithmetic::{ADD, SUBTRACT};

pub struct Offset(Value);

impl Block for Offset {
    type State = ();

    fn signature() -> Signature {
        Signature::new("offset").input("value", Kind::Number).parameter_or("offset", Kind::Number, 100).output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Offset, String> {
        parameters.get("offset").map(Offset)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        step.output("value", (ADD.apply)(&[step.input("value"), self.0.cell()])?);
        Ok(())
    }
}

/// Bounds, of which one may be missing.
pub struct Limit {
    pub(super) lower: Option<Value>,
    pub(super) upper: Option<Value>,
}

impl Limit {
    /// Adds the parameters that [`Limit::new`] reads.
    pub(super) fn bounds(signature: Signature) -> Signature {
        signature.parameter("lower", Kind::Number).optional().parameter("upper", Kind::Number).optional()
    }
}

impl Block for Limit {
    type State = ();

    fn signature() -> Signature {
        Limit::bounds(Signature::new("limit").input("value", Kind::Number)).output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Limit, String> {
        match (parameters.get::<Option<Value>>("lower")?, parameters.get::<Option<Value>>("upper")?) {
            (None, None) => Err("it needs `lower`, `upper` or both".into()),
            (Some(lower), Some(upper)) if lower > upper => Err(format!("`lower` is {lower}, above `upper`, {upper}")),
            (lower, upper) => Ok(Limit { lower, upper }),
        }
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        let clamp = |value: Value| match (&self.lower, &self.upper) {
            (Some(lower), _) if value < *lower => lower.clone(),
            (_, Some(upper)) if value > *upper => upper.clone(),
            _ => value,
        };
        step.output("value", step.value("value").map(Cell::to_value).map(clamp));
        Ok(())
    }
}

pub struct Delta;

impl Block for Delta {
    /// The previous value.
    type State = Value;

    fn signature() -> Signature {
        Signature::new("delta").input("value", Kind::Number).pulse("reset").output("delta")
    }

    fn new(_: &Parameters<'_>) -> Result<Delta, String> {
        Ok(Delta)
    }

    fn process(&self, previous: &mut Value, step: &mut Step<'_>) -> Result<(), String> {
        step.reset("reset", previous);
        if let Some(value) = step.value("value") {
            if !previous.is_null() {
                step.output("delta", (SUBTRACT.apply)(&[value, previous.cell()])?);
            }
            *previous = value.to_value();
        }
        Ok(())
    }
}

pub struct Difference;

impl Block for Difference {
    type State = ();

    fn signature() -> Signature {
        let signature = Signature::new("difference").level("value1", Kind::Number).level("value2", Kind::Number);
        signature.output("absolute").output("signed")
    }

    fn new(_: &Parameters<'_>) -> Result<Difference, String> {
        Ok(Difference)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        if let (Some(first), Some(second), true) = (step.value("value1"), step.value("value2"), step.has_news()) {
            let descending = if first.total_order(second).is_lt() { [second, first] } else { [first, second] };
            step.output("absolute", (SUBTRACT.apply)(&descending)?);
            step.output("signed", (SUBTRACT.apply)(&[first, second])?);
        }
        Ok(())
    }
}
