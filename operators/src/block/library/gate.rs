//! `block.gate` and `block.latch`: pass a level on, or hold it back.

use serde::{Deserialize, Serialize};

use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};
use crate::data::Value;

fn is_enabled(step: &Step<'_>) -> bool {
    step.is_true("enable") || !step.is_connected("enable")
}

pub struct Gate {
    null_value: Option<Value>,
    duration: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Whether a pulse, or the end of a closure, has opened it.
    opened: bool,
    closed_at: Option<i64>,
    /// Whether it let values through in the last step.
    active: Option<bool>,
}

impl Gate {
    fn report(&self, position: &mut Position, step: &mut Step<'_>) {
        let starts_open = !step.is_connected("open");
        let active = position.closed_at.is_none() && (position.opened || starts_open) && is_enabled(step);
        let changed = position.active.replace(active).unwrap_or(starts_open && !step.is_connected("enable")) != active;
        step.fire(if active { "activated" } else { "deactivated" }, changed);
        let value = if active { step.value("value") } else { self.null_value.as_ref().map(Value::cell) };
        if value.is_some() && (changed || step.is_new("value")) {
            step.output("value", value);
        }
    }
}

impl Block for Gate {
    type State = Position;

    fn signature() -> Signature {
        let signature = Signature::new("gate").level("value", Kind::Any).level("enable", Kind::Boolean).optional();
        let signature = signature.pulse("open").pulse("close").parameter("null_value", Kind::Any).optional();
        let signature = signature.parameter("duration", Kind::Duration).optional().timed_if_given();
        signature.output("value").pulse_output("activated").pulse_output("deactivated")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Gate, String> {
        Ok(Gate { null_value: parameters.get("null_value")?, duration: parameters.get("duration")? })
    }

    fn process(&self, position: &mut Position, step: &mut Step<'_>) -> Result<(), String> {
        if step.is_true("close") {
            position.closed_at = Some(step.now());
        } else if step.is_true("open") {
            (position.opened, position.closed_at) = (true, None);
        }
        self.report(position, step);
        Ok(())
    }

    fn deadline(&self, position: &Position) -> Option<i64> {
        Some(position.closed_at?.saturating_add(self.duration?))
    }

    fn timer(&self, position: &mut Position, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        (position.opened, position.closed_at) = (true, None);
        self.report(position, step);
        Ok(())
    }
}

pub struct Latch;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Latched {
    value: Value,
    enabled: bool,
}

impl Block for Latch {
    type State = Latched;

    fn signature() -> Signature {
        let signature = Signature::new("latch").level("value", Kind::Any).level("enable", Kind::Boolean).optional();
        signature.output("value").pulse_output("changed").pulse_output("enabled").pulse_output("disabled")
    }

    fn new(_: &Parameters<'_>) -> Result<Latch, String> {
        Ok(Latch)
    }

    fn process(&self, latched: &mut Latched, step: &mut Step<'_>) -> Result<(), String> {
        let enabled = step.is_true("enable");
        let changed = std::mem::replace(&mut latched.enabled, enabled) != enabled;
        step.fire(if enabled { "enabled" } else { "disabled" }, changed);
        if let Some(value) = step.value("value").filter(|&value| is_enabled(step) && value != latched.value.cell()) {
            latched.value = value.into();
            step.output("value", value);
            step.fire("changed", true);
        }
        Ok(())
    }
}
