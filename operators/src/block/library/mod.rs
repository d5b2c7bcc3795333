//! The built-in blocks.

mod alert;
mod arithmetic;
mod choice;
mod counter;
mod crossing;
mod gate;
mod geofence;
mod group;
mod logic;
mod lookup;
mod moments;
mod recent;
mod rounding;
mod sampled;
mod signal;
mod sum;
mod threshold;
mod time_window;
mod timing;
mod waiting;
mod weighted;

use super::{Kind, Registry, Signature};

pub(super) fn install(registry: &mut Registry) {
    macro_rules! insert {
        ($($module:ident: $($block:ident),+;)*) => { $($(registry.insert::<$module::$block>();)+)* };
    }
    insert! {
        alert: Alert;
        arithmetic: Delta, Difference, Limit, Offset;
        choice: Combiner, Selector, Switch;
        counter: Counter;
        crossing: CrossingCounter, Direction;
        gate: Gate, Latch;
        geofence: Geofence;
        group: GroupStatistics;
        logic: And, Not, Or;
        lookup: RangeLookup;
        rounding: Rounding;
        sampled: DiscreteStatistics, Gradient;
        signal: Constant, Expression, Hold, Pulse;
        sum: Sum;
        threshold: Range, Threshold;
        time_window: Percentile, TimeWindow;
        timing: Duration, TimeTicker;
        waiting: MissingData, TimeDelay, Toggle;
        weighted: Average, Integral, MinMax, StandardDeviation;
    }
}

/// Milliseconds in a second. Arguments are in the former, and rates and elapsed times in the latter.
const SECOND: f64 = 1000.0;

/// How many levels a block takes if it takes several alike.
const FAN_IN: usize = 5;

impl Signature {
    /// Adds the levels `value1` to `value5`, of which only the first is required.
    fn levels(self, kind: Kind) -> Signature {
        (2..=FAN_IN).fold(self.level("value1", kind), |so_far, n| so_far.level(&format!("value{n}"), kind).optional())
    }

    /// Adds the optional parameter `window`.
    fn window(self) -> Signature {
        self.parameter("window", Kind::Duration).optional().timed_if_given()
    }
}

/// The first time after `time` that is a whole number of periods from `origin`.
fn next_period(origin: i64, period: i64, time: i64) -> i64 {
    time.saturating_add(period - time.saturating_sub(origin).rem_euclid(period))
}
