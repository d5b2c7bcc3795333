//! `block.time_window`, which gives the recent values as an array, and `block.percentile`, which takes one.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::next_period;
use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};
use crate::data::{Cell, Value, descend};

pub struct TimeWindow {
    duration: i64,
    period: i64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Entries {
    entries: VecDeque<(i64, Value)>,
    /// When it last reported, or else when its first entry came.
    reported: i64,
}

impl Block for TimeWindow {
    type State = Entries;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        let signature = Signature::new("time_window").input("value", Kind::Any).parameter("duration", Kind::Duration);
        signature
            .parameter("period", Kind::Duration)
            .optional()
            .pulse("reset")
            .timed()
            .output("entries")
            .output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<TimeWindow, String> {
        let duration = parameters.get("duration")?;
        Ok(TimeWindow { duration, period: parameters.get::<Option<i64>>("period")?.unwrap_or(duration) })
    }

    fn process(&self, state: &mut Entries, step: &mut Step<'_>) -> Result<(), String> {
        if !step.reset("reset", state) && step.is_new("value") {
            if state.entries.is_empty() {
                state.reported = step.now();
            }
            state.entries.push_back((step.now(), step.input("value").into()));
        }
        Ok(())
    }

    fn deadline(&self, state: &Entries) -> Option<i64> {
        (!state.entries.is_empty()).then(|| next_period(0, self.period, state.reported))
    }

    fn timer(&self, state: &mut Entries, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        let start = step.now().saturating_sub(self.duration);
        let expired = state.entries.partition_point(|(time, _)| *time < start);
        let carried = state.entries.drain(..expired).next_back().map(|(_, value)| (start, value));
        let entries = || carried.iter().chain(&state.entries);
        let entry =
            |(time, value): &(i64, Value)| vec![("value".into(), value.clone()), ("time".into(), (*time).into())];
        step.output("entries", Value::Array(entries().map(|found| Value::Object(entry(found).into())).collect()));
        step.output("value", entries().next_back().map(|(_, value)| value.clone()));
        state.reported = if state.entries.is_empty() { 0 } else { step.now() };
        Ok(())
    }
}

pub struct Percentile(f64);

impl Block for Percentile {
    type State = ();

    fn signature() -> Signature {
        let signature = Signature::new("percentile").input("entries", Kind::Array);
        signature.parameter_or("percentile", Kind::Number, 50).timed().output("value")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Percentile, String> {
        let percentile = Some(parameters.get("percentile")?).filter(|percentile| (0.0..=100.0).contains(percentile));
        percentile.map(Percentile).ok_or_else(|| "`percentile` must be from 0 to 100".into())
    }

    fn process(&self, _: &mut (), step: &mut Step<'_>) -> Result<(), String> {
        let Cell::Array(entries) = step.input("entries") else { return Ok(()) };
        let (mut weighted, mut until) = (Vec::with_capacity(entries.len()), step.now());
        for entry in entries.iter().rev().map(Value::cell) {
            let time = descend(entry, "time").as_whole().filter(|&time| time <= until);
            let time = time.ok_or("each entry needs a `time`, in order and not after now")?;
            weighted.push((descend(entry, "value"), until.abs_diff(time) as f64));
            until = time;
        }
        weighted.sort_by(|a, b| a.0.total_order(b.0));
        let (total, mut running) = (step.now().abs_diff(until) as f64, 0.0);
        let reached = weighted.iter().find(|(_, weight)| {
            running += weight;
            running * 100.0 > self.0 * total
        });
        if let Some((value, _)) = reached.or(weighted.last()) {
            step.output("value", *value);
        }
        Ok(())
    }
}
