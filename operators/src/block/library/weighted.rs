//! `block.average`, `block.integral`, `block.standard_deviation` and `block.min_max`: a level over time.

use serde::{Deserialize, Serialize};

use super::SECOND;
use super::moments::{History, Moments, measurement};
use crate::block::{Block, Kind, Parameters, Signature, Step, Timer};

/// How far ahead a result is followed when no window ends the search: over a century.
const HORIZON: i64 = 1 << 42;

/// A history, and what was last reported of it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Followed<T> {
    history: History,
    reported: Option<T>,
}

impl<T> Followed<T> {
    /// Takes in the inputs. A reset clears the history, but the level stays in force.
    fn take_in(&mut self, window: Option<i64>, step: &Step<'_>) -> Result<(), String> {
        let mut level = measurement(step)?.map(Moments::of);
        if step.is_true("reset") {
            level = level.or(self.history.level());
            *self = Followed { history: History::default(), reported: None };
        }
        self.history.record(step.now(), window, level);
        Ok(())
    }
}

fn signature(name: &str) -> Signature {
    Signature::new(name).input("value", Kind::Number).window()
}

/// The integral of a level over time, or its `MEAN`.
pub struct Accumulation<const MEAN: bool> {
    window: Option<i64>,
    output_threshold: Option<f64>,
}

pub type Average = Accumulation<true>;
pub type Integral = Accumulation<false>;

impl<const MEAN: bool> Accumulation<MEAN> {
    const NAME: &str = if MEAN { "average" } else { "integral" };

    fn result(history: &History, time: i64) -> Option<f64> {
        Some(if MEAN { history.distribution(time)?.mean() } else { history.weighted(time)?.sum / SECOND })
    }

    /// Whether the result at `time` is worth an output.
    fn has_moved(&self, followed: &Followed<f64>, time: i64) -> bool {
        let distance = || Some((Self::result(&followed.history, time)? - followed.reported?).abs());
        self.output_threshold.is_none_or(|threshold| distance().is_none_or(|distance| distance >= threshold))
    }

    fn report(&self, followed: &mut Followed<f64>, step: &mut Step<'_>) {
        let now = followed.history.now();
        if (step.is_true("sample") || self.has_moved(followed, now))
            && let Some(result) = Self::result(&followed.history, now)
        {
            followed.reported = Some(result);
            step.output(Self::NAME, result);
        }
    }
}

impl<const MEAN: bool> Block for Accumulation<MEAN> {
    type State = Followed<f64>;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        let signature = signature(Self::NAME).parameter("output_threshold", Kind::Number).optional();
        signature.pulse("reset").pulse("sample").timed().output(Self::NAME)
    }

    fn new(parameters: &Parameters<'_>) -> Result<Self, String> {
        match parameters.get("output_threshold")? {
            Some(..=0.0) => Err("`output_threshold` must be positive".into()),
            output_threshold => Ok(Accumulation { window: parameters.get("window")?, output_threshold }),
        }
    }

    fn process(&self, followed: &mut Self::State, step: &mut Step<'_>) -> Result<(), String> {
        followed.take_in(self.window, step)?;
        if step.has_news() {
            self.report(followed, step);
        }
        Ok(())
    }

    /// The first millisecond at which the result has moved, found by halving; or else the time to look again.
    fn deadline(&self, followed: &Self::State) -> Option<i64> {
        self.output_threshold.and(followed.reported)?;
        let (mut early, turn) = (followed.history.now(), followed.history.next_turn());
        let mut late = turn.unwrap_or(early.saturating_add(HORIZON));
        if !self.has_moved(followed, late) {
            return turn;
        }
        while late.abs_diff(early) > 1 {
            let middle = early.midpoint(late);
            *(if self.has_moved(followed, middle) { &mut late } else { &mut early }) = middle;
        }
        Some(late)
    }

    fn timer(&self, followed: &mut Self::State, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        followed.take_in(self.window, step)?;
        self.report(followed, step);
        Ok(())
    }

    fn retune(&self, followed: &mut Self::State, now: i64) {
        followed.history.resize(now, self.window);
    }
}

/// The window.
pub struct StandardDeviation(Option<i64>);

impl Block for StandardDeviation {
    type State = Followed<()>;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        signature("standard_deviation").pulse("reset").pulse("sample").timed().output("deviation").output("variance")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Self, String> {
        parameters.get("window").map(StandardDeviation)
    }

    fn process(&self, followed: &mut Self::State, step: &mut Step<'_>) -> Result<(), String> {
        followed.take_in(self.0, step)?;
        if let Some(moments) = followed.history.distribution(followed.history.now()).filter(|_| step.has_news()) {
            step.output("deviation", moments.variance().sqrt());
            step.output("variance", moments.variance());
        }
        Ok(())
    }

    fn retune(&self, followed: &mut Self::State, now: i64) {
        followed.history.resize(now, self.0);
    }
}

/// The window.
pub struct MinMax(Option<i64>);

impl MinMax {
    fn extremes(history: &History) -> Option<(f64, f64)> {
        history.weighted(history.now()).map(|moments| (moments.minimum, moments.maximum))
    }
}

impl Block for MinMax {
    type State = Followed<(f64, f64)>;
    const ROLLS_BACK: bool = false;

    fn signature() -> Signature {
        signature("min_max").pulse("reset").output("minimum").output("maximum")
    }

    fn new(parameters: &Parameters<'_>) -> Result<MinMax, String> {
        parameters.get("window").map(MinMax)
    }

    fn process(&self, followed: &mut Self::State, step: &mut Step<'_>) -> Result<(), String> {
        followed.take_in(self.0, step)?;
        if let Some((minimum, maximum)) = MinMax::extremes(&followed.history)
            && followed.reported.replace((minimum, maximum)) != Some((minimum, maximum))
        {
            step.output("minimum", minimum);
            step.output("maximum", maximum);
        }
        Ok(())
    }

    fn deadline(&self, Followed { history, reported }: &Self::State) -> Option<i64> {
        // A window that has just shrunk may have lost an extreme.
        if MinMax::extremes(history) == *reported { history.next_expiry() } else { Some(history.now()) }
    }

    fn timer(&self, followed: &mut Self::State, _: &Timer, step: &mut Step<'_>) -> Result<(), String> {
        self.process(followed, step)
    }

    fn retune(&self, followed: &mut Self::State, now: i64) {
        followed.history.resize(now, self.0);
    }
}
