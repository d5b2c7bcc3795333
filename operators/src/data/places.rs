//! The positions that numbered events have been given.
//!
//! The sequencer only notes runs of numbers. The worker that has the events works out a position for each, so that
//! nothing with an item for each row passes through another core's cache.

use std::ops::Range;
use std::sync::Arc;

use super::Buffer;

/// Ascending runs of numbers, each with the position of its first. Without any, numbers are positions.
#[derive(Clone, Debug, Default)]
pub struct Places(Arc<[(Range<u64>, u64)]>);

impl FromIterator<(Range<u64>, u64)> for Places {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, u64)>>(runs: I) -> Places {
        Places(runs.into_iter().collect())
    }
}

impl Places {
    /// The positions of the events with these ascending numbers, all of which are in a run.
    pub fn positions(&self, numbers: &Buffer<u64>) -> Buffer<u64> {
        if self.0.is_empty() {
            return numbers.clone();
        }
        let (mut numbers, mut positions) = (&**numbers, Vec::with_capacity(numbers.len()));
        for (run, first) in self.0.iter() {
            let reach = &numbers[..numbers.len().min((run.end - run.start) as usize)];
            let (inside, later) = numbers.split_at(reach.partition_point(|&number| number < run.end));
            positions.extend(inside.iter().map(|number| number - run.start + first));
            numbers = later;
        }
        positions.into()
    }

    /// The number of the event at a position, if there is one.
    pub(super) fn number_at(&self, position: u64) -> Option<u64> {
        if self.0.is_empty() {
            return Some(position);
        }
        let (run, first) = self.0[..self.0.partition_point(|(_, first)| *first <= position)].last()?;
        Some(run.start + (position - first)).filter(|number| run.contains(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_leads_back_to_its_number() {
        let places = Places::from_iter([(2..4, 10), (4..5, 13), (5..8, 20)]);
        assert_eq!(*places.positions(&vec![2, 4, 6, 7].into()), [10, 13, 21, 22]);
        let found: Vec<_> = (0..30).filter_map(|position| Some((position, places.number_at(position)?))).collect();
        assert_eq!(found, [(10, 2), (11, 3), (13, 4), (20, 5), (21, 6), (22, 7)]);
    }
}
