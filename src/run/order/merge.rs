//! Numbers the items of several runs in merged order. No event is moved.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_operators::data::Buffer;

use super::{Items, Run};
use crate::host::{Entry, Segment};
use crate::runtime::Arrivals;

/// Merges runs, each given with its input, by time, then input, then line.
pub fn merge(mut runs: Vec<(usize, Run)>) -> Segment {
    if let [(_, Run { times, items: Items::Events(part), .. })] = &mut runs[..] {
        part.batch.positions = Buffer::counting(times.len());
        let arrivals = Arrivals { times: Some(times.clone()), in_order: true, ..part.clone().into() };
        return Segment { arrivals, entries: Vec::new() };
    }
    let key = |runs: &[(usize, Run)], index: usize, item: usize| {
        let (input, run) = &runs[index];
        (run.times[item], *input, run.line(item), index)
    };
    let mut heads: BinaryHeap<_> = (0..runs.len()).map(|index| Reverse(key(&runs, index, 0))).collect();
    // For events, their numbers; for commands, the number of the event that each comes before.
    let mut numbers: Vec<Vec<u64>> = runs.iter().map(|(_, run)| Vec::with_capacity(run.times.len())).collect();
    let mut times = Vec::with_capacity(numbers.iter().map(Vec::capacity).sum());
    let mut entry_runs = Vec::new();
    while let Some(Reverse((_, _, _, index))) = heads.pop() {
        let (run, start) = (&runs[index].1, numbers[index].len());
        let goes_first = |item| heads.peek().is_none_or(|Reverse(rival)| key(&runs, index, item) < *rival);
        let end = gallop(start + 1, run.times.len(), goes_first);
        let next = times.len() as u64;
        if let Items::Events(_) = run.items {
            numbers[index].extend(next..next + (end - start) as u64);
            times.extend_from_slice(&run.times[start..end]);
        } else {
            numbers[index].resize(end, next);
            entry_runs.extend((start..end).map(|item| (index, item)));
        }
        if end < run.times.len() {
            heads.push(Reverse(key(&runs, index, end)));
        }
    }
    let mut segment = Segment::default();
    for (index, item) in entry_runs {
        if let Items::Entries(entries) = &mut runs[index].1.items {
            segment
                .entries
                .extend(entries.pop_front().map(|entry| Entry { before: numbers[index][item] as usize, ..entry }));
        }
    }
    for ((_, run), numbers) in runs.into_iter().zip(numbers) {
        if let Items::Events(mut part) = run.items {
            part.batch.positions = numbers.into();
            segment.arrivals.parts.push(part);
        }
    }
    segment.arrivals = Arrivals { len: times.len(), times: Some(times.into()), in_order: true, ..segment.arrivals };
    segment
}

/// The first index in `start..end` for which `holds` is false, or `end`, at a cost that follows its distance.
fn gallop(mut start: usize, end: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while start + step <= end && holds(start + step - 1) {
        (start, step) = (start + step, step * 2);
    }
    while step > 1 {
        step /= 2;
        if start + step <= end && holds(start + step - 1) {
            start += step;
        }
    }
    start
}
