//! `block.combiner`, `block.selector` and `block.switch`: one output from up to five levels.

use super::FAN_IN;
use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::{Cell, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Combiner {
    Minimum,
    Maximum,
    Average,
    LatestChanged,
    LatestInput,
}

impl Block for Combiner {
    /// The input that changed last.
    type State = Option<usize>;

    fn signature() -> Signature {
        let modes = Kind::Choice(&["minimum", "maximum", "average", "latest_changed", "latest_input"]);
        Signature::new("combiner").parameter("mode", modes).levels(Kind::Number).output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Combiner, String> {
        use Combiner::*;
        parameters.choose("mode", [Minimum, Maximum, Average, LatestChanged, LatestInput])
    }

    fn process(&self, changed: &mut Option<usize>, step: &mut Step<'_>) -> Result<(), String> {
        let Some(latest) = (0..FAN_IN).rfind(|&input| step.is_new(input)) else { return Ok(()) };
        *changed = (0..FAN_IN).rfind(|&input| step.is_changed(input)).or(*changed);
        let values = || (0..FAN_IN).filter_map(|input| step.value(input));
        let combined = match self {
            Combiner::Minimum => values().min_by(|a, b| a.total_order(*b)),
            Combiner::Maximum => values().max_by(|a, b| a.total_order(*b)),
            Combiner::Average => {
                let average = values().filter_map(Cell::as_f64).sum::<f64>() / values().count() as f64;
                Some(average.is_finite().then_some(Cell::Float(average)).ok_or("the average is out of range")?)
            }
            Combiner::LatestChanged => changed.map(|input| step.input(input)),
            Combiner::LatestInput => step.value(latest),
        };
        step.output("value", combined);
        Ok(())
    }
}

pub struct Selector {
    results: Vec<Value>,
    otherwise: Value,
}

impl Block for Selector {
    type State = ();

    fn signature() -> Signature {
        let signature = Signature::new("selector").parameter("results", Kind::Array).levels(Kind::Boolean);
        signature.parameter("otherwise", Kind::Any).optional().output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Selector, String> {
        Ok(Selector { results: parameters.get("results")?, otherwise: parameters.get("otherwise")? })
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        if step.has_news() {
            let result = match (0..FAN_IN).find(|&input| step.is_true(input)) {
                Some(input) => self.results.get(input).ok_or_else(|| format!("`value{}` has no result", input + 1))?,
                None => &self.otherwise,
            };
            step.output("value", result.clone());
        }
        Ok(())
    }
}

/// The index of the chosen input.
pub struct Switch(Option<usize>);

impl Block for Switch {
    type State = ();

    fn signature() -> Signature {
        Signature::new("switch").parameter("selected", Kind::Integer).optional().levels(Kind::Any).output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Switch, String> {
        match parameters.get::<Option<usize>>("selected")?.unwrap_or(0) {
            selected @ 0..=FAN_IN => Ok(Switch(selected.checked_sub(1))),
            _ => Err(format!("`selected` must be from 1 to {FAN_IN}, or 0 for none")),
        }
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        if let Some(input) = self.0.filter(|&input| step.is_new(input)) {
            step.output("value", step.input(input));
        }
        Ok(())
    }
}
