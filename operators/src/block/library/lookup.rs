//! `block.range_lookup`: the result for the band that a value is in.

use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::Value;

pub struct RangeLookup {
    /// The upper bound of each band.
    bounds: Vec<Value>,
    results: Vec<Value>,
    minimum: Option<Value>,
    exclude_upper: bool,
}

impl Block for RangeLookup {
    type State = ();

    fn signature() -> Signature {
        Signature::new("range_lookup")
            .input("value", Kind::Number)
            .parameter("bounds", Kind::Array)
            .parameter("results", Kind::Array)
            .parameter("minimum", Kind::Number)
            .optional()
            .parameter_or("exclude_upper", Kind::Boolean, true)
            .output("mapped")
            .output("failed")
    }

    fn new(parameters: &Parameters<'_>) -> Result<RangeLookup, String> {
        let (bounds, results): (Vec<Value>, Vec<Value>) = (parameters.get("bounds")?, parameters.get("results")?);
        let minimum: Option<Value> = parameters.get("minimum")?;
        let numeric = bounds.iter().all(|bound| bound.cell().as_f64().is_some());
        if !numeric || !minimum.iter().chain(&bounds).is_sorted_by(|a, b| a < b) {
            return Err("`bounds` must be rising numbers, above `minimum`".into());
        }
        if bounds.len() != results.len() {
            return Err(format!("it has {} bounds but {} results", bounds.len(), results.len()));
        }
        Ok(RangeLookup { bounds, results, minimum, exclude_upper: parameters.get("exclude_upper")? })
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        if let Some(value) = step.value("value").map(Value::from) {
            let is_past = |bound: &Value| if self.exclude_upper { value >= *bound } else { value > *bound };
            let band = self.results.get(self.bounds.partition_point(is_past));
            let result = band.filter(|_| self.minimum.as_ref().is_none_or(is_past));
            step.output("mapped", result.cloned());
            step.output("failed", result.is_none());
        }
        Ok(())
    }
}
