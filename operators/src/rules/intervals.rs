//! Intervals of floats, and the search for those around a point.
//!
//! They are sorted by start within *lanes* of like width, the widest at most twice the narrowest. Of the intervals in
//! a lane that start within the widest's reach of a point, about half hold it, so a search costs what it finds.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::data::{Cell, Sortable};

/// The bits of a float that hold its exponent.
const EXPONENT: u64 = 0x7FF << 52;

/// A float as a key. Adding zero turns -0 into 0.
pub(super) fn point(float: f64) -> Sortable {
    Sortable::new(float + 0.0)
}

/// A finite float for a value that has an order. A greater value of the same kind never gets a smaller one.
#[inline]
pub(super) fn coordinate(cell: Cell<'_>) -> Option<f64> {
    match cell {
        Cell::Bool(flag) => Some(u8::from(flag).into()),
        Cell::Str(text) => {
            let byte = |index| u64::from(text.as_bytes().get(index).copied().unwrap_or(0));
            Some((0..8).fold(0, |prefix, index| prefix << 8 | byte(index)) as f64)
        }
        _ => cell.as_f64().filter(|float| !float.is_nan()).map(|float| float.clamp(f64::MIN, f64::MAX)),
    }
}

/// The coordinates of a rule's bounds, both included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub start: f64,
    pub end: f64,
    /// Whether the bounds are numbers.
    pub numeric: bool,
}

impl Interval {
    /// A power of two above the width.
    fn reach(self) -> f64 {
        let width = (self.end - self.start).max(f64::MIN_POSITIVE);
        2.0 * f64::from_bits(width.to_bits() & EXPONENT)
    }
}

/// The interval of each of some rules.
#[derive(Debug, Default)]
pub(super) struct Intervals {
    lanes: SmallVec<[Lane; 1]>,
}

#[derive(Debug)]
struct Lane {
    reach: f64,
    by_start: BTreeMap<(Sortable, u32), Interval>,
}

impl Intervals {
    pub fn insert(&mut self, rule: u32, interval: Interval) {
        let reach = interval.reach();
        let lane = self.lanes.iter().position(|lane| lane.reach == reach).unwrap_or_else(|| {
            self.lanes.push(Lane { reach, by_start: BTreeMap::new() });
            self.lanes.len() - 1
        });
        self.lanes[lane].by_start.insert((point(interval.start), rule), interval);
    }

    pub fn remove(&mut self, rule: u32, interval: Interval) {
        self.lanes.retain_mut(|lane| {
            lane.by_start.remove(&(point(interval.start), rule));
            !lane.by_start.is_empty()
        });
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    /// Calls `found` with each rule whose interval holds `at`, and whether it is of numbers and `at` is not on its edge.
    #[inline]
    pub fn around(&self, at: f64, mut found: impl FnMut(u32, bool)) {
        for Lane { reach, by_start } in &self.lanes {
            let near = by_start.range((point((at - reach).next_down()), 0)..);
            for (&(_, rule), interval) in near.take_while(|(_, interval)| interval.start <= at) {
                if at <= interval.end {
                    found(rule, interval.numeric && interval.start < at && at < interval.end);
                }
            }
        }
    }
}
