//! Holds the rows of one input until no earlier row can come.

use weir_operators::data::{Batch, Lines};
use weir_operators::dataflow::error_row;
use weir_operators::plan::ERRORS;

use super::{Items, Run, first_time};
use crate::host::Entry;
use crate::runtime::Part;

/// How many rows with later times may come before a row, when no lateness is given.
pub const MOST_OUT_OF_PLACE: usize = 100_000;

/// How far out of order an input may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lateness {
    /// By [`MOST_OUT_OF_PLACE`] rows. One that is further out stops the run.
    #[default]
    Rows,
    /// By this long behind the newest time before it. A later row is rejected.
    Millis(i64),
    /// Without limit: the whole input is sorted.
    All,
}

/// A row that is more than [`MOST_OUT_OF_PLACE`] rows out of place.
#[derive(Debug)]
pub struct OutOfPlace {
    /// Its line.
    pub line: u64,
    /// How many milliseconds it is behind the newest time before it.
    pub behind: u64,
}

/// The rows of one input that have been read and not yet merged.
pub struct Sorter {
    lateness: Lateness,
    runs: Vec<Run>,
    /// What stands for rejected rows. They keep their place, but are not rows that can be out of place.
    rejected: Vec<Run>,
    /// The newest time so far.
    newest: i64,
    /// No row that is still to come and will be accepted is before this.
    floor: i64,
    closed: bool,
}

impl Sorter {
    /// A sorter that has seen nothing.
    pub fn new(lateness: Lateness) -> Sorter {
        Sorter { lateness, runs: Vec::new(), rejected: Vec::new(), newest: i64::MIN, floor: i64::MIN, closed: false }
    }

    /// Takes in the next chunk.
    pub fn push(&mut self, mut run: Run) -> Result<(), OutOfPlace> {
        let (Some(&first), Some(&last)) = (run.times.first(), run.times.last()) else { return Ok(()) };
        let in_order = run.unsorted.is_none() && first >= self.newest;
        let newest = self.newest.max(last);
        match self.lateness {
            Lateness::All => {}
            Lateness::Millis(lateness) => {
                self.floor = newest.saturating_sub(lateness);
                if !in_order && first < self.floor {
                    self.reject_late(&mut run, lateness);
                }
            }
            Lateness::Rows => {
                let later_than = |time| {
                    self.runs.iter().chain([&run]).map(|run| run.times.len() - run.count_until(time)).sum::<usize>()
                };
                let lowest = self.floor.max(self.earliest().unwrap_or(first).min(first) - 1);
                let floor = match self.time_behind(&run) {
                    Some(time) => time.max(lowest),
                    None => first_time(lowest, newest, |time| later_than(time) <= MOST_OUT_OF_PLACE),
                };
                if !in_order && first < floor {
                    self.check_places(&run, floor)?;
                }
                if later_than(floor - 1) > MOST_OUT_OF_PLACE {
                    self.floor = floor;
                }
            }
        }
        self.newest = newest;
        run.unsorted = None;
        self.runs.extend(Some(run).filter(|run| !run.times.is_empty()));
        Ok(())
    }

    /// The time of the row that [`MOST_OUT_OF_PLACE`] others follow, if the runs and this `next` one do not overlap.
    fn time_behind(&self, next: &Run) -> Option<i64> {
        let runs = || self.runs.iter().chain([next]).map(|run| &*run.times);
        runs().is_sorted_by(|one, next| one.last() <= next.first()).then_some(())?;
        runs().flatten().nth_back(MOST_OUT_OF_PLACE).copied()
    }

    /// Takes in rows that could not be read, before their chunk. Each comes with the newest time before it in the chunk.
    pub fn push_rejected(&mut self, entries: Vec<(i64, Entry)>) {
        let placed = entries.into_iter().map(|(time, entry)| (time.max(self.newest), entry));
        self.hold_rejected(Run::of_entries(placed.collect()));
    }

    fn hold_rejected(&mut self, run: Run) {
        self.rejected.extend(Some(run).filter(|run| !run.times.is_empty()));
        // An input that turns bad for good never moves the watermark, so its errors do not wait for that without limit.
        if self.rejected.iter().map(|run| run.times.len()).sum::<usize>() > MOST_OUT_OF_PLACE {
            self.rejected.iter_mut().for_each(|run| run.times = vec![i64::MIN; run.times.len()].into());
        }
    }

    /// Notes the end of the input.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// A time before which no more rows will come; none once the input has ended.
    pub(super) fn watermark(&self) -> Option<i64> {
        (!self.closed).then(|| match self.lateness {
            Lateness::Rows => {
                // Stopping at the end of a chunk lets sorted input through in whole chunks.
                let ends = self.runs.iter().filter_map(|run| run.times.last().copied());
                let before_all = || self.floor.min(self.earliest().map_or(i64::MAX, |first| first - 1));
                let stop = ends.filter(|&last| last <= self.floor).max().unwrap_or_else(before_all);
                let crowded = self.count_until(self.floor) - self.count_until(stop) > MOST_OUT_OF_PLACE;
                if crowded { self.floor } else { stop }
            }
            _ => self.floor,
        })
    }

    /// The earliest time held.
    pub(super) fn earliest(&self) -> Option<i64> {
        self.runs.iter().filter_map(|run| run.times.first().copied()).min()
    }

    /// How many rows are held at `time` or before.
    pub(super) fn count_until(&self, time: i64) -> usize {
        self.runs.iter().map(|run| run.count_until(time)).sum()
    }

    /// Takes all that is held at `time` or before.
    pub(super) fn take_until(&mut self, time: i64) -> Vec<Run> {
        let mut taken = Vec::new();
        for runs in [&mut self.runs, &mut self.rejected] {
            runs.retain_mut(|run| {
                let count = run.count_until(time);
                if count > 0 {
                    taken.push(run.split_off_front(count));
                } else {
                    run.shrink();
                }
                !run.times.is_empty()
            });
        }
        taken
    }

    /// Each item of a run in the order of the file, with its time and the newest time before it.
    fn arrivals<'r>(&self, run: &'r Run) -> impl Iterator<Item = (usize, i64, i64)> + use<'r> {
        run.file_order().into_iter().scan(self.newest, |newest, item| {
            Some((item, run.times[item], std::mem::replace(newest, run.times[item].max(*newest))))
        })
    }

    fn reject_late(&mut self, run: &mut Run, lateness: i64) {
        let Items::Events(part) = &run.items else { return };
        let (mut on_time, mut errors, mut times, mut lines) =
            (vec![true; run.times.len()], Vec::new(), Vec::new(), Vec::new());
        let file = part.origin.as_ref().map(|(file, _)| file.clone()).unwrap_or_default();
        for (item, time, newest) in
            self.arrivals(run).filter(|(_, time, newest)| *time < newest.saturating_sub(lateness))
        {
            let cause = format!(
                "late: the row is {} ms behind the newest time, and the lateness is {lateness} ms",
                newest.abs_diff(time)
            );
            errors.push(error_row(part.batch.rejection(item, cause), Some((&file, run.line(item))), None));
            times.push(newest);
            lines.push(run.line(item));
            on_time[item] = false;
        }
        // As events of `_errors`, they are submitted by whichever process of a cluster has their text.
        let origin = Some((file, Lines { first: 0, offsets: Some(lines.into()) }));
        let errors = Part { origin, holder: part.holder, ..Part::new(ERRORS, Batch::from_rows(errors)) };
        self.hold_rejected(Run::of_events(errors, times.into()));
        run.keep_events(&(0..).zip(on_time).filter_map(|(row, keep)| keep.then_some(row)).collect::<Vec<_>>());
    }

    /// Finds the first row that has too many later times before it. Only rows before `floor` can.
    fn check_places(&self, run: &Run, floor: i64) -> Result<(), OutOfPlace> {
        let held = self.count_until(i64::MAX);
        let mut earlier: Vec<i64> = Vec::new();
        for (item, time, newest) in self.arrivals(run) {
            let place = earlier.partition_point(|&other| other <= time);
            let overtaken_by = || held - self.count_until(time) + earlier.len() - place;
            if time < self.floor || time < floor && overtaken_by() > MOST_OUT_OF_PLACE {
                return Err(OutOfPlace { line: run.line(item), behind: newest.abs_diff(time) });
            }
            earlier.insert(place, time);
        }
        Ok(())
    }
}
