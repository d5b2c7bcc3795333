//! `block.pulse`, `block.hold`, `block.constant` and `block.expression`: between events, levels and pulses.

use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::{Cell, Value};

pub enum Pulse {
    Change,
    Every,
    NonZero,
}

impl Block for Pulse {
    type State = ();

    fn signature() -> Signature {
        let modes = Kind::Choice(&["change", "every", "non_zero"]);
        Signature::new("pulse").level("value", Kind::Any).parameter_or("mode", modes, "change").pulse_output("pulse")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Pulse, String> {
        parameters.choose("mode", [Pulse::Change, Pulse::Every, Pulse::NonZero])
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        let value = step.input("value");
        let fires = match self {
            Pulse::Change => step.is_changed("value") && value != Cell::Bool(false),
            Pulse::Every => true,
            Pulse::NonZero => ![Cell::Bool(false), Cell::Int(0), Cell::Str("")].contains(&value),
        };
        step.fire("pulse", fires && step.is_new("value"));
        Ok(())
    }
}

/// Gives its input to every event: the last value that it had if it is `HELD`, and otherwise that of the event.
pub struct Repeater<const HELD: bool>;

pub type Hold = Repeater<true>;
pub type Expression = Repeater<false>;

impl<const HELD: bool> Block for Repeater<HELD> {
    type State = ();

    fn signature() -> Signature {
        match HELD {
            true => Signature::new("hold").level("value", Kind::Any).output("value"),
            false => Signature::new("expression").input("value", Kind::Any).output("value"),
        }
    }

    fn new(_: &Parameters<'_>) -> Result<Self, String> {
        Ok(Repeater)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        step.output("value", step.input("value"));
        Ok(())
    }
}

pub struct Constant(Value);

impl Block for Constant {
    type State = ();

    fn signature() -> Signature {
        Signature::new("constant").parameter("value", Kind::Any).pulse("trigger").output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Constant, String> {
        parameters.get("value").map(Constant)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        if step.is_true("trigger") || !step.is_connected("trigger") {
            step.output("value", self.0.clone());
        }
        Ok(())
    }
}
