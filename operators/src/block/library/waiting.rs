//! `block.missing_data`, `block.time_delay` and `block.toggle`: outputs that come after a wait.

use serde::{Deserialize, Serialize};

use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};
use crate::data::Value;

pub struct MissingData {
    duration: i64,
    ignore_repeats: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    heard_at: Option<i64>,
    /// The last value, if repeats are ignored.
    last: Value,
    missing: bool,
}

impl Block for MissingData {
    type State = Watch;

    fn signature() -> Signature {
        let signature = Signature::new("missing_data").input("value", Kind::Any).parameter("duration", Kind::Duration);
        signature.parameter_or("ignore_repeats", Kind::Boolean, false).pulse("reset").timed().output("missing")
    }

    fn new(parameters: &Parameters<'_>) -> Result<MissingData, String> {
        Ok(MissingData { duration: parameters.get("duration")?, ignore_repeats: parameters.get("ignore_repeats")? })
    }

    fn process(&self, watch: &mut Watch, step: &mut Step<'_>) -> Result<(), String> {
        let was_missing = watch.missing;
        step.reset("reset", watch);
        if let Some(value) = step.value("value").filter(|&value| !self.ignore_repeats || value != watch.last.cell()) {
            let last = self.ignore_repeats.then_some(value).into();
            *watch = Watch { heard_at: Some(step.now()), last, missing: false };
        }
        if was_missing && !watch.missing {
            step.output("missing", false);
        }
        Ok(())
    }

    fn deadline(&self, watch: &Watch) -> Option<i64> {
        watch.heard_at.map(|time| time.saturating_add(self.duration))
    }

    fn timer(&self, watch: &mut Watch, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        (watch.heard_at, watch.missing) = (None, true);
        step.output("missing", true);
        Ok(())
    }
}

pub struct TimeDelay(i64);

impl Block for TimeDelay {
    type State = ();

    fn signature() -> Signature {
        Signature::new("time_delay").input("value", Kind::Any).parameter("delay", Kind::Delay).timed().output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<TimeDelay, String> {
        parameters.get("delay").map(TimeDelay)
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        match step.value("value") {
            Some(value) if self.0 == 0 => step.output("value", value),
            Some(value) => step.set_timer(Timer::after(self.0).carrying(value).keeping_event())?,
            None => {}
        }
        Ok(())
    }

    fn timer(&self, _: &mut (), timer: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        step.output("value", timer.payload().clone());
        Ok(())
    }
}

pub struct Toggle {
    set_delay: i64,
    reset_delay: i64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Toggled {
    value: bool,
    /// The value to come, and when it was asked for.
    pending: Option<(bool, i64)>,
}

impl Toggled {
    fn complete(&mut self, step: &mut Step<'_>) {
        if let Some((value, _)) = self.pending.take() {
            self.value = value;
            step.output("value", value);
        }
    }
}

impl Block for Toggle {
    type State = Toggled;

    fn signature() -> Signature {
        let signature = Signature::new("toggle").input("set", Kind::Boolean).pulse("reset");
        let signature = signature.parameter_or("set_delay", Kind::Delay, 0).timed_if_given();
        signature.parameter_or("reset_delay", Kind::Delay, 0).timed_if_given().output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Toggle, String> {
        Ok(Toggle { set_delay: parameters.get("set_delay")?, reset_delay: parameters.get("reset_delay")? })
    }

    fn process(&self, toggled: &mut Toggled, step: &mut Step<'_>) -> Result<(), String> {
        let value = match (step.is_true("set"), step.is_true("reset")) {
            (false, false) => return Ok(()),
            (true, true) if self.set_delay == self.reset_delay => !toggled.value,
            (true, true) => return Err("`set` and `reset` came together, but their delays differ".into()),
            (set, _) => set,
        };
        toggled.pending = Some((value, step.now()));
        if self.deadline(toggled) == Some(step.now()) {
            toggled.complete(step);
        }
        Ok(())
    }

    fn deadline(&self, toggled: &Toggled) -> Option<i64> {
        let (value, since) = toggled.pending?;
        Some(since.saturating_add(if value { self.set_delay } else { self.reset_delay }))
    }

    fn timer(&self, toggled: &mut Toggled, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        toggled.complete(step);
        Ok(())
    }
}
