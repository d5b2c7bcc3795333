//! `block.counter`: counts values, and the length of the current run of equal ones.

use serde::{Deserialize, Serialize};

use crate::block::{Block, Kind, Parameters, Signature, Step};
use crate::data::Value;

pub struct Counter {
    count: Ceiling,
    same: Ceiling,
}

/// Where a count ends, and whether it then starts again or sticks.
struct Ceiling {
    most: i64,
    loops: bool,
}

impl Ceiling {
    fn after(&self, count: i64) -> i64 {
        match self.most > 0 && count >= self.most {
            false => count + 1,
            true if self.loops => 1,
            true => self.most,
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    count: i64,
    same: i64,
    last: Value,
}

impl Block for Counter {
    type State = Counts;

    fn signature() -> Signature {
        Signature::new("counter")
            .input("value", Kind::Any)
            .parameter_or("max_count", Kind::Integer, 0)
            .parameter_or("max_same", Kind::Integer, 0)
            .parameter_or("loop_count", Kind::Boolean, true)
            .parameter_or("loop_same", Kind::Boolean, true)
            .pulse("reset")
            .output("count")
            .output("same")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Counter, String> {
        Ok(Counter {
            count: Ceiling { most: parameters.get("max_count")?, loops: parameters.get("loop_count")? },
            same: Ceiling { most: parameters.get("max_same")?, loops: parameters.get("loop_same")? },
        })
    }

    fn process(&self, counts: &mut Counts, step: &mut Step<'_>) -> Result<(), String> {
        step.reset("reset", counts);
        if let Some(value) = step.value("value") {
            let run = if value == counts.last.cell() { counts.same } else { 0 };
            *counts = Counts { count: self.count.after(counts.count), same: self.same.after(run), last: value.into() };
        }
        if step.has_news() {
            step.output("count", counts.count);
            step.output("same", counts.same);
        }
        Ok(())
    }
}
