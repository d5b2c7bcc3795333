//! `block.discrete_statistics` and `block.gradient`: statistics in which each sample weighs the same.

use serde::{Deserialize, Serialize};

use super::SECOND;
use super::moments::{Moments, measurement};
use super::recent::{Recent, Summary};
use crate::block::{Block, Kind, Parameters, Signature, Step};

/// The window.
pub struct DiscreteStatistics(Option<i64>);

impl Block for DiscreteStatistics {
    type State = Recent<Moments>;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        let signature = Signature::new("discrete_statistics").level("value", Kind::Number).window();
        let outputs = ["sum", "count", "average", "deviation", "minimum", "maximum"];
        outputs.into_iter().fold(signature.pulse("reset").pulse("sample"), Signature::output)
    }

    fn new(parameters: &Parameters<'_>) -> Result<Self, String> {
        parameters.get("window").map(DiscreteStatistics)
    }

    fn process(&self, samples: &mut Self::State, step: &mut Step<'_>) -> Result<(), String> {
        let sampled = step.is_connected("sample");
        let value = measurement(step)?.filter(|_| if sampled { step.is_true("sample") } else { step.is_new("value") });
        let reset = step.reset("reset", samples);
        if let Some(value) = value {
            samples.slide(step.now(), self.0);
            samples.push(Moments::of(value));
        } else if !reset {
            return Ok(());
        }
        let total = samples.total();
        step.output("sum", total.sum);
        step.output("count", total.weight as i64);
        if value.is_some() {
            step.output("average", total.mean());
            step.output("deviation", (total.spread / (total.weight - f64::from(sampled)).max(1.0)).sqrt());
            step.output("minimum", total.minimum);
            step.output("maximum", total.maximum);
        }
        Ok(())
    }

    fn retune(&self, samples: &mut Self::State, now: i64) {
        samples.resize(now, self.0);
    }
}

/// The window.
pub struct Gradient(Option<i64>);

/// What a least-squares line is worked out from.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    times: Moments,
    values: Moments,
    /// The sum of the products of the distances from the two means.
    covariation: f64,
}

impl Summary for Fit {
    fn merge(&self, later: &Fit) -> Fit {
        let ((time_gap, weight), (value_gap, _)) = (self.times.gap(&later.times), self.values.gap(&later.values));
        Fit {
            times: self.times.merge(&later.times),
            values: self.values.merge(&later.values),
            covariation: self.covariation + later.covariation + time_gap * value_gap * weight,
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Points {
    /// The time from which the others are counted, which keeps their sums small enough to be exact.
    origin: Option<i64>,
    recent: Recent<Fit>,
}

impl Block for Gradient {
    type State = Points;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        let signature = Signature::new("gradient").input("value", Kind::Number).window();
        signature.pulse("reset").pulse("sample").timed().output("gradient")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Gradient, String> {
        parameters.get("window").map(Gradient)
    }

    fn process(&self, points: &mut Points, step: &mut Step<'_>) -> Result<(), String> {
        let value = measurement(step)?;
        step.reset("reset", points);
        if value.is_some() || points.origin.is_some() {
            points.recent.slide(step.now(), self.0);
        }
        if let Some(value) = value {
            let time = step.now().saturating_sub(*points.origin.get_or_insert(step.now()));
            points.recent.push(Fit { times: Moments::of(time as f64), values: Moments::of(value), covariation: 0.0 });
        }
        let fit = points.recent.total();
        if step.has_news() && fit.times.spread > 0.0 {
            step.output("gradient", fit.covariation * SECOND / fit.times.spread);
        }
        Ok(())
    }

    fn retune(&self, points: &mut Points, now: i64) {
        points.recent.resize(now, self.0);
    }
}
