//! A sliding window of summaries, whose total costs a constant time and is never got by subtracting.
//!
//! It is a queue made of two stacks. New entries go on one, beside a running total. When the other is empty they are
//! all moved there, each with the total of those after it. So a huge value that has left leaves no error behind.

use serde::{Deserialize, Serialize};

/// Something that can be totalled. The default is the total of nothing.
pub trait Summary: Clone + Default {
    fn merge(&self, later: &Self) -> Self;
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recent<S> {
    /// The older entries, oldest last, each with the total of the newer ones here. It is empty only if all is.
    older: Vec<(i64, S, S)>,
    newer: Vec<(i64, S)>,
    newer_total: S,
    /// What came while there was no window.
    unbounded: S,
    window: Option<i64>,
    /// The time, and the time up to which entries have expired.
    now: Option<i64>,
    floor: Option<i64>,
}

impl<S: Summary> Recent<S> {
    /// Moves on to `now`, and drops what is `window` old.
    pub fn slide(&mut self, now: i64, window: Option<i64>) {
        self.now = self.now.max(Some(now));
        self.expire();
        if self.window != window {
            if self.window.is_none() {
                *self = Recent { now: self.now, floor: self.floor, ..Recent::default() };
            }
            self.window = window;
            self.expire();
        }
    }

    /// Follows a change of the window. What had expired by then stays so.
    pub fn resize(&mut self, now: i64, window: Option<i64>) {
        if self.window != window {
            self.slide(now, window);
        }
    }

    /// Adds an entry at the present time.
    pub fn push(&mut self, summary: S) {
        if self.window.is_none() {
            self.unbounded = self.unbounded.merge(&summary);
        } else if self.older.is_empty() {
            self.older.push((self.now(), summary, S::default()));
        } else {
            self.newer_total = self.newer_total.merge(&summary);
            self.newer.push((self.now(), summary));
        }
    }

    pub fn now(&self) -> i64 {
        self.now.unwrap_or_default()
    }

    pub fn window(&self) -> Option<i64> {
        self.window
    }

    /// The time up to which entries will have expired at `time`.
    pub fn floor_at(&self, time: i64) -> i64 {
        self.window.map(|window| time.saturating_sub(window)).max(self.floor).unwrap_or(i64::MIN)
    }

    /// The oldest entry, with its time.
    pub fn oldest(&self) -> Option<(i64, &S)> {
        self.older.last().map(|(time, summary, _)| (*time, summary))
    }

    /// The total of all but the oldest entry.
    pub fn rest(&self) -> S {
        let bounded = self.older.last().map_or_else(S::default, |(_, _, after)| after.merge(&self.newer_total));
        bounded.merge(&self.unbounded)
    }

    pub fn total(&self) -> S {
        self.oldest().map_or_else(|| self.rest(), |(_, oldest)| oldest.merge(&self.rest()))
    }

    fn expire(&mut self) {
        let floor = self.floor_at(self.now());
        self.floor = self.window.and(Some(floor)).or(self.floor);
        while self.older.pop_if(|(time, ..)| *time <= floor).is_some() {
            if self.older.is_empty() {
                let mut after = S::default();
                for (time, summary) in self.newer.drain(..).rev() {
                    let with_this = summary.merge(&after);
                    self.older.push((time, summary, std::mem::replace(&mut after, with_this)));
                }
                self.newer_total = S::default();
            }
        }
    }
}
