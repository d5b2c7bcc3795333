//! Weighted statistics that can be merged, and their history over a window of time.

use serde::{Deserialize, Serialize};

use super::recent::{Recent, Summary};
use crate::block::Step;

/// Beyond this, weighted squares could overflow and spoil every later result.
const LARGEST: f64 = 1e100;

/// The input `value`, if it has one; or why no statistic can take it.
pub fn measurement(step: &Step<'_>) -> Result<Option<f64>, String> {
    match step.number("value") {
        Some(value) if value.abs() > LARGEST => Err(format!("`value` must be within ±{LARGEST:e}")),
        value => Ok(value),
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub weight: f64,
    pub sum: f64,
    /// The weighted sum of the squared distances from the mean.
    pub spread: f64,
    pub minimum: f64,
    pub maximum: f64,
}

impl Default for Moments {
    fn default() -> Moments {
        Moments { weight: 0.0, sum: 0.0, spread: 0.0, minimum: f64::INFINITY, maximum: f64::NEG_INFINITY }
    }
}

impl Moments {
    pub fn of(value: f64) -> Moments {
        Moments { weight: 1.0, sum: value, spread: 0.0, minimum: value, maximum: value }
    }

    /// The same values, with their weights multiplied.
    fn times(&self, factor: f64) -> Moments {
        Moments { weight: self.weight * factor, sum: self.sum * factor, spread: self.spread * factor, ..*self }
    }

    /// The mean. Rounding never takes it outside the values, so that of equal values is exact.
    pub fn mean(&self) -> f64 {
        (self.sum / self.weight).max(self.minimum).min(self.maximum)
    }

    pub fn variance(&self) -> f64 {
        self.spread / self.weight
    }

    /// The distance from this mean to that of `later`, and the weight that its square has once they are merged.
    pub fn gap(&self, later: &Moments) -> (f64, f64) {
        match self.weight > 0.0 && later.weight > 0.0 {
            true => (later.mean() - self.mean(), self.weight * later.weight / (self.weight + later.weight)),
            false => (0.0, 0.0),
        }
    }
}

impl Summary for Moments {
    fn merge(&self, later: &Moments) -> Moments {
        let (gap, weight) = self.gap(later);
        Moments {
            weight: self.weight + later.weight,
            sum: self.sum + later.sum,
            spread: self.spread + later.spread + gap * gap * weight,
            minimum: self.minimum.min(later.minimum),
            maximum: self.maximum.max(later.maximum),
        }
    }
}

/// A stretch of time: when it began, and the levels in it, weighted by milliseconds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stretch {
    start: i64,
    moments: Moments,
}

impl Summary for Stretch {
    fn merge(&self, later: &Stretch) -> Stretch {
        Stretch { start: self.start, moments: self.moments.merge(&later.moments) }
    }
}

/// A level as a step function of time. A value stays in the window until a whole window after it was replaced.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The past levels, each at the time when it was replaced.
    past: Recent<Stretch>,
    /// The level, and since when it has held.
    current: Option<(i64, Moments)>,
    /// The levels that were replaced in the millisecond in which they came. They count only as extremes.
    fleeting: Moments,
}

impl History {
    /// Moves on to `now`, at which the level becomes `level` if there is one.
    pub fn record(&mut self, now: i64, window: Option<i64>, level: Option<Moments>) {
        if now > self.past.now() && self.fleeting != Moments::default() {
            self.past.push(Stretch { start: self.past.now(), moments: std::mem::take(&mut self.fleeting) });
        }
        if self.current.is_some() || level.is_some() {
            self.past.slide(now, window);
        }
        let now = self.past.now();
        match (self.current, level) {
            (_, None) => return,
            (Some((_, old)), Some(new)) if old == new => return,
            (Some((start, old)), _) if start == now => self.fleeting = self.fleeting.merge(&old.times(0.0)),
            (Some((start, old)), _) => self.past.push(Stretch { start, moments: old.times(length(start, now)) }),
            (None, _) => {}
        }
        self.current = level.map(|level| (now, level));
    }

    /// Follows a change of the window.
    pub fn resize(&mut self, now: i64, window: Option<i64>) {
        if self.past.window() != window {
            self.record(now, window, None);
        }
    }

    /// The level.
    pub fn level(&self) -> Option<Moments> {
        self.current.map(|(_, level)| level)
    }

    /// The time that was last recorded.
    pub fn now(&self) -> i64 {
        self.past.now()
    }

    /// The levels in the window, weighted by milliseconds, at a time no later than the [next turn](Self::next_turn).
    pub fn weighted(&self, time: i64) -> Option<Moments> {
        let ((since, level), floor) = (self.current?, self.past.floor_at(time));
        let oldest = self.past.oldest().map_or_else(Moments::default, |(end, &Stretch { start, moments })| {
            let (whole, part) = (length(start, end), length(floor, end));
            let share = |total: f64| if part < whole { total / whole * part } else { total };
            Moments { weight: share(moments.weight), sum: share(moments.sum), spread: share(moments.spread), ..moments }
        });
        let current = level.times(length(since.max(floor), time)).merge(&self.fleeting);
        Some(oldest.merge(&self.past.rest().moments).merge(&current))
    }

    /// As [`History::weighted`], but the level itself if no time is covered yet.
    pub fn distribution(&self, time: i64) -> Option<Moments> {
        let (weighted, level) = (self.weighted(time)?, self.level()?);
        let Moments { minimum, maximum, .. } = weighted;
        Some(if weighted.weight > 0.0 { weighted } else { Moments { minimum, maximum, ..level } })
    }

    /// When the oldest level that has been replaced leaves the window.
    pub fn next_expiry(&self) -> Option<i64> {
        let fleeting = (self.fleeting != Moments::default()).then(|| self.now());
        Some(self.past.oldest().map(|(end, _)| end).or(fleeting)?.saturating_add(self.past.window()?))
    }

    /// When the start of the window next enters or leaves a level. Until then, mean and integral move one way only.
    pub fn next_turn(&self) -> Option<i64> {
        let start = self.past.oldest().map_or(self.current?.0, |(_, stretch)| stretch.start);
        let filled = start.max(self.past.floor_at(self.now())).saturating_add(self.past.window()?);
        Some(filled).filter(|&filled| filled > self.now()).or(self.next_expiry())
    }
}

/// The milliseconds from `start` to `end`.
fn length(start: i64, end: i64) -> f64 {
    end.saturating_sub(start).max(0) as f64
}
