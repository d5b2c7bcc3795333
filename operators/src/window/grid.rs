//! Where `tumbling` and `hopping` windows start and end.
//!
//! At first a window starts at every multiple of the hop. A change leaves the windows that have started as they are,
//! and begins a new stretch at the next start.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, de};

/// The windows of one clause, past the ones that have ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grid(Vec<Stretch>);

/// Windows of one length, from one start up to that of the next stretch. Times are wide, so that none overflows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Stretch {
    from: i128,
    #[serde(deserialize_with = "duration")]
    length: i128,
    #[serde(deserialize_with = "duration")]
    hop: i128,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i128, D::Error> {
    let found = Some(i128::deserialize(deserializer)?).filter(|found| (1..=i64::MAX.into()).contains(found));
    found.ok_or_else(|| de::Error::custom("a window's length or hop is out of range"))
}

impl Stretch {
    /// The first start at or after `time`.
    fn next_start(&self, time: i128) -> i128 {
        self.from.max(time + (self.from - time).rem_euclid(self.hop))
    }

    fn has(&self, (length, hop): (i64, i64)) -> bool {
        (self.length, self.hop) == (length.into(), hop.into())
    }
}

fn narrow(time: i128) -> i64 {
    time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Grid {
    /// Windows that are aligned to the epoch.
    pub fn new((length, hop): (i64, i64)) -> Grid {
        let (length, hop) = (i128::from(length), i128::from(hop));
        Grid(vec![Stretch { from: (i128::from(i64::MIN) - length).div_euclid(hop) * hop, length, hop }])
    }

    /// Whether windows will have this length and hop from some start on.
    pub fn leads_to(&self, lengths: (i64, i64)) -> bool {
        self.0.last().is_some_and(|last| last.has(lengths))
    }

    /// The first start at or after `time`.
    pub fn next_start(&self, time: i64) -> i64 {
        narrow(
            self.0
                .iter()
                .rfind(|stretch| stretch.from <= time.into())
                .map_or(self.0[0].from, |stretch| stretch.next_start(time.into())),
        )
    }

    /// Gives a new length and hop to the windows that start at or after `earliest`.
    pub fn change(&mut self, earliest: i64, lengths: (i64, i64)) {
        let from = i128::from(self.next_start(earliest));
        self.0.retain(|stretch| stretch.from < from);
        if !self.leads_to(lengths) {
            self.0.push(Stretch { from, length: lengths.0.into(), hop: lengths.1.into() });
        }
        let has_ended = |pair: &&[Stretch]| pair[1].from + pair[0].length < earliest.into();
        self.0.drain(..self.0.windows(2).take_while(has_ended).count());
    }

    /// The windows that `now` is in, in order of their starts; only those that start later than `after`, if given.
    pub fn covering(&self, now: i64, after: Option<i64>) -> impl Iterator<Item = Range<i64>> {
        let (now, after) = (i128::from(now), after.map_or(i128::MIN, i128::from));
        self.0.iter().enumerate().flat_map(move |(index, stretch)| {
            let limit = self.0.get(index + 1).map_or(now + 1, |next| next.from.min(now + 1));
            let first = stretch.next_start(after.max(now - stretch.length) + 1);
            let starts = std::iter::successors(Some(first), |start| Some(start + stretch.hop));
            starts.take_while(move |&start| start < limit).map(|start| narrow(start)..narrow(start + stretch.length))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covering(grid: &Grid, now: i64) -> Vec<(i64, i64)> {
        grid.covering(now, None).map(|window| (window.start, window.end)).collect()
    }

    #[test]
    fn a_change_begins_at_the_next_start() {
        let mut grid = Grid::new((10, 10));
        assert_eq!(covering(&grid, -1), [(-10, 0)]);
        grid.change(13, (25, 25));
        assert_eq!([19, 20, 45].map(|now| covering(&grid, now)), [[(10, 20)], [(20, 45)], [(45, 70)]]);
        grid.change(14, (10, 10));
        assert_eq!(covering(&grid, 45), [(40, 50)]);
    }

    #[test]
    fn windows_that_have_started_keep_their_ends() {
        let mut grid = Grid::new((15, 5));
        grid.change(11, (4, 2));
        assert_eq!(covering(&grid, 17), [(5, 20), (10, 25), (15, 19), (17, 21)]);
    }

    #[test]
    fn extreme_times_do_not_overflow() {
        let grid = Grid::new((i64::MAX, i64::MAX));
        assert_eq!(covering(&grid, i64::MAX - 1), [(0, i64::MAX)]);
        assert_eq!(covering(&grid, i64::MIN + 2), [(-i64::MAX, 0)]);
    }
}
