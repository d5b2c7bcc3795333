//! Epochs: the runs of positions in which input moves through the dataflow.
//!
//! The timely timestamp of everything in an epoch is its first position. Where one epoch ends and the next begins
//! has no effect on any result.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Buffer, Name, Places, StampRef};

/// A run of positions, with what is known about them apart from their events.
#[derive(Clone, Debug, Default)]
pub struct Epoch {
    /// The positions; never empty.
    pub positions: Range<u64>,
    /// The clock of every app that has none of its own.
    pub clock: Clock,
    /// The clocks of the other apps, by app.
    pub app_clocks: Vec<(Name, Clock)>,
    /// Whether this is the end of the input: a single position at which open time windows are released.
    pub end: bool,
    /// Where the inputs came from.
    pub origins: Vec<Origin>,
}

impl Epoch {
    /// The clock of an app.
    pub fn clock_of(&self, app: &str) -> &Clock {
        self.app_clocks.iter().find(|(name, _)| name == app).map_or(&self.clock, |(_, clock)| clock)
    }

    /// The file and line of the input at a position.
    pub fn origin_of(&self, position: u64) -> Option<(&Name, u64)> {
        self.origins.iter().find_map(|origin| {
            let row = origin.numbers.binary_search(&origin.places.number_at(position)?).ok()?;
            Some((&origin.file, origin.lines.get(row)))
        })
    }
}

/// The lines of one file that some positions came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The file, as the user named it.
    pub file: Name,
    /// The numbers of the inputs, ascending.
    pub numbers: Buffer<u64>,
    /// The positions that the numbers stand for.
    pub places: Places,
    /// The line of each.
    pub lines: Lines,
}

/// The line number of each of some rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lines {
    /// The line that offsets count from.
    pub first: u64,
    /// Each row's distance from `first`. Without them, rows are on consecutive lines.
    pub offsets: Option<Buffer<u64>>,
}

impl Lines {
    /// The line of a row.
    #[inline]
    pub fn get(&self, row: usize) -> u64 {
        self.first + self.offsets.as_ref().map_or(row as u64, |offsets| offsets[row])
    }

    /// The lines of the rows in `range`.
    pub fn slice(&self, range: Range<usize>) -> Lines {
        match &self.offsets {
            None => Lines { first: self.first + range.start as u64, offsets: None },
            Some(offsets) => Lines { first: self.first, offsets: Some(offsets.slice(range)) },
        }
    }

    /// The lines of `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Lines {
        Lines { first: 0, offsets: Some(rows.iter().map(|&row| self.get(row as usize)).collect()) }
    }
}

/// The time, in epoch milliseconds, at each position of an epoch. It never goes back.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The epoch's first position.
    pub first: u64,
    /// The time before the epoch.
    pub before: i64,
    /// The time at each position; empty if the clock stands still.
    pub ticks: Buffer<i64>,
}

impl Clock {
    /// The time of a clock that has not started. It reads as 0 and reaches no deadline.
    pub const UNSET: i64 = i64::MIN;

    /// The time at a position.
    #[inline]
    pub fn at(&self, position: u64) -> i64 {
        self.ticks.get((position - self.first) as usize).copied().unwrap_or(self.before)
    }

    /// Brings the times around some positions into the cache, all at once. Many need no help.
    pub fn fetch(&self, positions: &[u64]) {
        /// How many times share a line of the cache.
        const LINE: usize = 8;
        std::hint::black_box(match self.ticks.len() / positions.len().max(1) {
            0..LINE => 0,
            // Deadlines fall between the positions, so unless those are very few, every line is worth having.
            LINE..256 => self.ticks.iter().step_by(LINE).fold(0, |bits, time| bits ^ time),
            _ => positions.iter().fold(0, |bits, &position| bits ^ self.at(position)),
        });
    }

    /// The time at the end of the epoch.
    pub fn last(&self) -> i64 {
        self.ticks.last().copied().unwrap_or(self.before)
    }

    /// The first position of the epoch at which the time is `deadline` or later.
    pub fn reaches(&self, deadline: i64) -> Option<u64> {
        let (ticks, last) = (&*self.ticks, self.last());
        if last < deadline {
            return None;
        }
        let Some(&first) = ticks.first().filter(|&&first| first < deadline) else { return Some(self.first) };
        // The ticks are in another core's cache, so every probe is slow. On a steady clock, a guess needs only two.
        let share = deadline.abs_diff(first) as f64 / last.abs_diff(first) as f64;
        let guess = (share * (ticks.len() - 1) as f64) as usize;
        let near = guess.saturating_sub(4)..(guess + 4).min(ticks.len() - 1);
        let within = if ticks[near.start] < deadline && ticks[near.end] >= deadline { near } else { 0..ticks.len() };
        Some(self.first + (within.start + ticks[within].partition_point(|&time| time < deadline)) as u64)
    }

    /// The time that something at `stamp` sees. What a deadline causes sees the deadline's own time, which at the
    /// `end` of the input may be one that the clock never reached.
    #[inline]
    pub fn now(&self, stamp: StampRef<'_>, end: bool) -> i64 {
        let at = self.at(stamp.position);
        let now = match stamp.path.deadline_reached() {
            None => at,
            Some(deadline) if end => deadline.max(at),
            Some(deadline) => {
                match if stamp.position == self.first { self.before } else { self.at(stamp.position - 1) } {
                    Clock::UNSET => at,
                    previous => deadline.clamp(previous, at),
                }
            }
        };
        if now == Clock::UNSET { 0 } else { now }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_is_reached_at_the_first_tick_that_is_not_before_it() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let mut ticks: Vec<i64> = (0..rng.usize(1..60)).map(|_| rng.i64(-9..90)).collect();
            ticks.sort_unstable();
            let clock = Clock { first: 7, before: Clock::UNSET, ticks: ticks.clone().into() };
            for deadline in -10..91 {
                assert_eq!(
                    clock.reaches(deadline),
                    ticks.iter().position(|&time| time >= deadline).map(|at| 7 + at as u64)
                );
            }
        }
    }
}
