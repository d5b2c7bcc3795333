//! `block.duration` and `block.time_ticker`: the time since a start.

use serde::{Deserialize, Serialize};

use super::{SECOND, next_period};
use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Run {
    started: i64,
    /// When a period last ended.
    reported: i64,
}

impl Run {
    fn start(now: i64) -> Run {
        Run { started: now, reported: now }
    }

    fn next_report(self, period: i64) -> i64 {
        next_period(self.started, period, self.reported)
    }
}

pub struct Duration {
    period: Option<i64>,
}

fn measure(run: Option<Run>, step: &mut Step<'_>) {
    step.output("duration", run.map_or(0.0, |run| step.now().saturating_sub(run.started) as f64 / SECOND));
}

impl Block for Duration {
    type State = Option<Run>;

    fn signature() -> Signature {
        let signature = Signature::new("duration").input("start", Kind::Boolean).pulse("measure").pulse("reset");
        signature.parameter("period", Kind::Duration).optional().timed().output("duration")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Duration, String> {
        Ok(Duration { period: parameters.get("period")? })
    }

    fn process(&self, run: &mut Option<Run>, step: &mut Step<'_>) -> Result<(), String> {
        if step.is_true("measure") {
            measure(*run, step);
        }
        step.reset("reset", run);
        if step.is_true("start") {
            run.get_or_insert(Run::start(step.now()));
        }
        Ok(())
    }

    fn deadline(&self, run: &Option<Run>) -> Option<i64> {
        Some(run.as_ref()?.next_report(self.period?))
    }

    fn timer(&self, run: &mut Option<Run>, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        run.iter_mut().for_each(|run| run.reported = step.now());
        measure(*run, step);
        Ok(())
    }
}

pub struct TimeTicker {
    period: i64,
}

impl Block for TimeTicker {
    /// The run, and the number of the last tick.
    type State = Option<(Run, i64)>;

    fn signature() -> Signature {
        Signature::new("time_ticker").parameter("period", Kind::Duration).timed().output("tick")
    }

    fn new(parameters: &Parameters<'_>) -> Result<TimeTicker, String> {
        Ok(TimeTicker { period: parameters.get("period")? })
    }

    fn process(&self, state: &mut Self::State, step: &mut Step<'_>) -> Result<(), String> {
        state.get_or_insert((Run::start(step.now()), 0));
        Ok(())
    }

    fn deadline(&self, state: &Self::State) -> Option<i64> {
        state.map(|(run, _)| run.next_report(self.period))
    }

    fn timer(&self, state: &mut Self::State, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        if let Some((run, tick)) = state {
            (run.reported, *tick) = (step.now(), *tick + 1);
            step.output("tick", *tick);
        }
        Ok(())
    }
}
