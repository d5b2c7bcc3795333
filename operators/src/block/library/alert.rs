//! `block.alert`: says `firing` and `resolved` once each, however much its condition flaps in between.

use serde::{Deserialize, Serialize};

use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};

pub struct Alert {
    hold: i64,
    clear_hold: i64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    firing: bool,
    /// Since when the condition for changing over has held without a break.
    since: Option<i64>,
}

impl Alert {
    fn change_if_due(&self, status: &mut Status, step: &mut Step<'_>) {
        if self.deadline(status).is_some_and(|due| due <= step.now()) {
            step.output("status", if status.firing { "resolved" } else { "firing" });
            step.output("firing", !status.firing);
            step.output("since", status.since);
            *status = Status { firing: !status.firing, since: None };
        }
    }
}

impl Block for Alert {
    type State = Status;

    fn signature() -> Signature {
        let signature = Signature::new("alert").input("condition", Kind::Boolean);
        let signature = signature.parameter_or("hold", Kind::Delay, 0).timed_if_given().pulse("clear");
        let signature = signature.parameter_or("clear_hold", Kind::Delay, 0).timed_if_given();
        signature.output("status").output("firing").output("since")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Alert, String> {
        Ok(Alert { hold: parameters.get("hold")?, clear_hold: parameters.get("clear_hold")? })
    }

    fn process(&self, status: &mut Status, step: &mut Step<'_>) -> Result<(), String> {
        if step.is_new("condition") || status.firing && step.is_new("clear") {
            let changing = match status.firing {
                false => step.is_true("condition"),
                true => !step.is_true("condition") && (step.is_true("clear") || !step.is_connected("clear")),
            };
            status.since = changing.then(|| status.since.unwrap_or(step.now()));
            self.change_if_due(status, step);
        }
        Ok(())
    }

    fn deadline(&self, status: &Status) -> Option<i64> {
        Some(status.since?.saturating_add(if status.firing { self.clear_hold } else { self.hold }))
    }

    fn timer(&self, status: &mut Status, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        self.change_if_due(status, step);
        Ok(())
    }
}
