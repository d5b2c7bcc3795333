//! Runs: events or commands from one input, sorted by time.

use std::collections::VecDeque;
use std::ops::Range;

use weir_operators::data::{Batch, Buffer, Lines, ascends};

use crate::host::Entry;
use crate::runtime::Part;

/// Items in order of time and then of line.
#[derive(Debug)]
pub struct Run {
    /// The time of each item.
    pub(super) times: Buffer<i64>,
    /// The items.
    pub(super) items: Items,
    /// The times in the order of the file, if that was another.
    pub(super) unsorted: Option<Buffer<i64>>,
    /// How many items the storage behind the run holds.
    stored: usize,
}

/// What a run holds.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all runs hold events, and there is one for a whole chunk")]
pub enum Items {
    /// Events of one stream.
    Events(Part),
    /// Commands.
    Entries(VecDeque<Entry>),
}

impl Run {
    /// Sorts events, which have these times.
    pub fn of_events(part: Part, times: Buffer<i64>) -> Run {
        let stored = times.len();
        if ascends(&times) {
            return Run { times, items: Items::Events(part), unsorted: None, stored };
        }
        let rows = rows_by_time(&times);
        Run { times: times.take(&rows), items: Items::Events(take(&part, &rows)), unsorted: Some(times), stored }
    }

    /// Sorts commands, each of which is given with its time.
    pub fn of_entries(mut entries: Vec<(i64, Entry)>) -> Run {
        let times = |entries: &[(i64, Entry)]| entries.iter().map(|(time, _)| *time).collect::<Buffer<_>>();
        let unsorted = Some(times(&entries)).filter(|times| !times.is_sorted());
        entries.sort_by_key(|(time, _)| *time);
        let (times, stored) = (times(&entries), entries.len());
        Run { times, items: Items::Entries(entries.into_iter().map(|(_, entry)| entry).collect()), unsorted, stored }
    }

    /// The events, if that is what it holds.
    pub fn events_mut(&mut self) -> Option<&mut Part> {
        if let Items::Events(part) = &mut self.items { Some(part) } else { None }
    }

    /// The line of an item.
    pub(super) fn line(&self, item: usize) -> u64 {
        match &self.items {
            Items::Events(part) => part.origin.as_ref().map_or(0, |(_, lines)| lines.get(item)),
            Items::Entries(entries) => entries[item].line.as_ref().map_or(0, |line| line.number),
        }
    }

    /// The index of each item, in the order of the file.
    pub(super) fn file_order(&self) -> Vec<usize> {
        let Some(times) = &self.unsorted else { return (0..self.times.len()).collect() };
        let mut by_time: Vec<usize> = (0..times.len()).collect();
        by_time.sort_by_key(|&place| times[place]);
        let mut order = vec![0; times.len()];
        by_time.into_iter().enumerate().for_each(|(item, place)| order[place] = item);
        order
    }

    /// How many items are at `time` or before.
    pub(super) fn count_until(&self, time: i64) -> usize {
        match *self.times {
            [.., last] if last <= time => self.times.len(),
            [first, ..] if first > time => 0,
            _ => self.times.partition_point(|&other| other <= time),
        }
    }

    /// Keeps only the events at `rows`, which ascend.
    pub(super) fn keep_events(&mut self, rows: &[u32]) {
        if let Items::Events(part) = &mut self.items {
            (*part, self.times) = (take(part, rows), self.times.take(rows));
        }
    }

    /// Takes the first `count` items.
    pub(super) fn split_off_front(&mut self, count: usize) -> Run {
        let (front, back) = (0..count, count..self.times.len());
        let items = match &mut self.items {
            Items::Entries(entries) => Items::Entries(entries.drain(front.clone()).collect()),
            Items::Events(part) => {
                Items::Events(slice(&std::mem::replace(part, slice(part, back.clone())), front.clone()))
            }
        };
        let taken = Run { times: self.times.slice(front), items, unsorted: None, stored: self.stored };
        self.times = self.times.slice(back);
        taken
    }

    /// Copies a few remaining events out of their chunk. Rows dated far ahead would otherwise keep every chunk alive.
    pub(super) fn shrink(&mut self) {
        let len = self.times.len();
        if let Items::Events(part) = &mut self.items
            && len * 256 < self.stored
        {
            part.batch = Batch::from_rows((0..len).map(|row| part.batch.row(row)).collect());
            self.keep_events(&(0..len as u32).collect::<Vec<_>>());
            self.stored = len;
        }
    }
}

/// The rows in order of their times, and then of themselves.
fn rows_by_time(times: &[i64]) -> Vec<u32> {
    let (least, most) =
        times.iter().fold((i64::MAX, i64::MIN), |(least, most), &time| (least.min(time), most.max(time)));
    if u32::try_from(most.abs_diff(least)).is_err() {
        let mut rows: Vec<u32> = (0..times.len() as u32).collect();
        rows.sort_by_key(|&row| times[row as usize]);
        return rows;
    }
    // Single words sort twice as fast as pairs.
    let mut words: Vec<u64> = times.iter().zip(0..).map(|(time, row)| time.abs_diff(least) << 32 | row).collect();
    words.sort_unstable();
    words.into_iter().map(|word| word as u32).collect()
}

fn take(part: &Part, rows: &[u32]) -> Part {
    with_rows(part, part.batch.take(rows), |lines| lines.take(rows))
}

fn slice(part: &Part, rows: Range<usize>) -> Part {
    with_rows(part, part.batch.slice(rows.clone()), |lines| lines.slice(rows))
}

fn with_rows(part: &Part, batch: Batch, lines: impl FnOnce(&Lines) -> Lines) -> Part {
    Part {
        origin: part.origin.as_ref().map(|(file, all)| (file.clone(), lines(all))),
        holder: part.holder,
        maker: part.maker,
        ..Part::new(part.stream.clone(), batch)
    }
}
