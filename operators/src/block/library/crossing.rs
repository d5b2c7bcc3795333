//! `block.crossing_counter` and `block.direction`: how a value moves.

use serde::{Deserialize, Serialize};

use super::recent::{Recent, Summary};
use super::threshold::side;
use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::Value;

pub struct CrossingCounter {
    threshold: Value,
    /// The side on which a crossing must end to count, if only one does.
    towards: Option<bool>,
    window: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Crossings {
    above: Option<bool>,
    recent: Recent<i64>,
}

impl Summary for i64 {
    fn merge(&self, later: &i64) -> i64 {
        self + later
    }
}

impl Block for CrossingCounter {
    type State = Crossings;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        Signature::new("crossing_counter")
            .input("value", Kind::Number)
            .parameter_or("threshold", Kind::Number, 0.5)
            .parameter_or("direction", Kind::Choice(&["upwards", "downwards", "both"]), "both")
            .window()
            .pulse("reset")
            .pulse("sample")
            .output("count")
            .pulse_output("crossing")
    }

    fn new(parameters: &Parameters<'_>) -> Result<CrossingCounter, String> {
        let towards = parameters.choose("direction", [Some(true), Some(false), None])?;
        Ok(CrossingCounter { threshold: parameters.get("threshold")?, towards, window: parameters.get("window")? })
    }

    fn process(&self, crossings: &mut Crossings, step: &mut Step<'_>) -> Result<(), String> {
        step.reset("reset", crossings);
        crossings.recent.slide(step.now(), self.window);
        if let Some(above) = side(step.input("value"), &self.threshold)
            && crossings.above.replace(above) == Some(!above)
            && self.towards != Some(!above)
        {
            crossings.recent.push(1);
            step.fire("crossing", true);
        }
        if step.has_news() {
            step.output("count", crossings.recent.total());
        }
        Ok(())
    }

    fn retune(&self, crossings: &mut Crossings, now: i64) {
        crossings.recent.resize(now, self.window);
    }
}

pub struct Direction {
    hysteresis: f64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    upward: Option<bool>,
    /// The furthest value in the current direction; before there is one, the first value.
    extreme: Value,
}

impl Block for Direction {
    type State = Heading;

    fn signature() -> Signature {
        let signature = Signature::new("direction").input("value", Kind::Number);
        signature.parameter_or("hysteresis", Kind::Number, 0).pulse("reset").output("upward").output("inflection")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Direction, String> {
        let hysteresis = parameters.get("hysteresis")?;
        if hysteresis < 0.0 { Err("`hysteresis` cannot be negative".into()) } else { Ok(Direction { hysteresis }) }
    }

    fn process(&self, heading: &mut Heading, step: &mut Step<'_>) -> Result<(), String> {
        step.reset("reset", heading);
        let Some(value) = step.number("value") else { return Ok(()) };
        if let Some(extreme) = heading.extreme.cell().as_f64() {
            let upward = value > extreme;
            if heading.upward != Some(upward) {
                if value == extreme || (value - extreme).abs() < self.hysteresis {
                    return Ok(());
                }
                step.output("upward", upward);
                if heading.upward.replace(upward).is_some() {
                    step.output("inflection", heading.extreme.clone());
                }
            }
        }
        heading.extreme = step.input("value").into();
        Ok(())
    }
}
