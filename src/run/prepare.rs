//! Readies a decoded chunk for the sequencer, on the worker that decoded it.

use weir_operators::data::{Batch, Buffer, Clock, Column, Lines, Name};

use super::inputs::Input;
use super::mistyped::Mistyped;
use super::order::Run;
use crate::format::{BadRow, Chunk};
use crate::host::{Command, Entry, Segment};
use crate::instant;
use crate::runtime::{Holder, Line, Part};

/// A chunk of an input, ready for the sequencer.
#[derive(Default)]
pub(super) struct Prepared {
    /// For an input without a time: its rows as they are.
    pub segment: Option<Segment>,
    /// For one with a time: its rows, sorted.
    pub runs: Vec<Run>,
    /// For one with a time: its bad rows, each with the newest time before it in the chunk.
    pub rejected: Vec<(i64, Entry)>,
    pub rows: usize,
    pub bytes: u64,
    /// The wanted fields that it has.
    pub present: Vec<Name>,
    /// Some of the names that it has.
    pub sample: Vec<Name>,
    pub mistyped: Vec<Mistyped>,
}

/// A chunk whose rows have their declared types and their times. Those that could not have them are among the bad.
pub(super) struct Clean {
    pub batch: Batch,
    pub times: Option<Buffer<i64>>,
    pub lines: Lines,
    pub bad: Vec<BadRow>,
    /// How many rows were decoded.
    pub rows: usize,
    pub bytes: u64,
    pub present: Vec<Name>,
    pub sample: Vec<Name>,
}

impl Clean {
    pub fn new(input: &Input, mut chunk: Chunk) -> Clean {
        let rows = chunk.batch.len();
        let mut unusable = input.columns.convert(&mut chunk);
        if let Some(order) = input.dates {
            unusable.extend(instant::rewrite_dates(&mut chunk, order, &input.wanted.text));
        }
        let mut times = input.time.as_ref().map(|field| times(&chunk, field, &mut unusable));
        let Chunk { mut batch, mut lines, mut bad, bytes, present, sample } = chunk;
        if !unusable.is_empty() {
            unusable.sort_by_key(|row| row.before);
            unusable.dedup_by_key(|row| row.before);
            let kept: Vec<u32> = (0..rows as u32)
                .filter(|&row| unusable.binary_search_by_key(&(row as usize), |bad| bad.before).is_err())
                .collect();
            (batch, lines, times) = (batch.take(&kept), lines.take(&kept), times.map(|times| times.take(&kept)));
            batch.positions = (0..kept.len() as u64).collect();
            bad.extend(unusable);
            bad.iter_mut().for_each(|bad| bad.before = kept.partition_point(|&row| (row as usize) < bad.before));
            bad.sort_by_key(|bad| (bad.before, bad.line));
        }
        Clean { batch, times, lines, bad, rows, bytes, present, sample }
    }
}

impl Prepared {
    /// Sorts the rows of a chunk, if they have times.
    pub fn of_rows(
        input: &Input,
        Clean { batch, times, lines, bad, rows, bytes, present, sample }: Clean,
        holder: Holder,
    ) -> Prepared {
        let file = input.file();
        let entries = bad.into_iter().map(|BadRow { before, line, text, cause }| Entry {
            before,
            time: None,
            command: Command::Unreadable(cause),
            line: Some(Line { file: file.clone(), number: line }),
            text,
        });
        let mistyped = Mistyped::find(&batch, &lines, &input.numeric);
        let part = Part { origin: Some((file.clone(), lines)), holder, ..Part::new(input.stream.clone(), batch) };
        let prepared = Prepared { rows, bytes, present, sample, mistyped, ..Prepared::default() };
        let Some(times) = times else {
            return Prepared {
                segment: Some(Segment { arrivals: part.into(), entries: entries.collect() }),
                ..prepared
            };
        };
        let dated = entries.scan((0, i64::MIN), |(seen, newest), entry| {
            *newest = times[*seen..entry.before].iter().copied().fold(*newest, i64::max);
            *seen = entry.before;
            Some((*newest, entry))
        });
        Prepared { rejected: dated.collect(), runs: vec![Run::of_events(part, times)], ..prepared }
    }

    /// Moves the rows of a chunk so many lines down the file.
    pub fn add_to_lines(&mut self, lines: u64) {
        let (parts, entries) = self.segment.as_mut().map(|it| (&mut it.arrivals.parts, &mut it.entries)).unzip();
        let parts = parts.into_iter().flatten().chain(self.runs.iter_mut().filter_map(Run::events_mut));
        let entries = entries.into_iter().flatten().chain(self.rejected.iter_mut().map(|(_, entry)| entry));
        let of_rows = parts.filter_map(|part| Some(&mut part.origin.as_mut()?.1.first));
        let of_bad_rows = entries.filter_map(|entry| Some(&mut entry.line.as_mut()?.number));
        of_rows.chain(of_bad_rows).chain(self.mistyped.iter_mut().map(|it| &mut it.line)).for_each(|it| *it += lines);
    }

    /// Makes runs of a chunk of `--changes`, every line of which needs a time.
    pub fn of_changes(Segment { arrivals, entries }: Segment) -> Prepared {
        const UNDATED: &str = "a line of --changes needs a `time`: epoch milliseconds or a date-time";
        let mut prepared = Prepared::default();
        let (mut dated, mut newest) = (Vec::new(), i64::MIN);
        for mut entry in entries {
            newest = newest.max(entry.time.unwrap_or(i64::MIN));
            match (entry.time, &entry.command) {
                (Some(time), _) => dated.push((time, entry)),
                (None, Command::Unreadable(_)) => prepared.rejected.push((newest, entry)),
                (None, _) => {
                    entry.command = Command::Unreadable(UNDATED.into());
                    prepared.rejected.push((newest, entry));
                }
            }
        }
        prepared.runs.push(Run::of_entries(dated));
        for Part { stream, batch, origin, .. } in arrivals.parts {
            let time = |row: u32| {
                arrivals.times.as_ref().map_or(Clock::UNSET, |times| times[batch.positions[row as usize] as usize])
            };
            let (kept, undated): (Vec<u32>, Vec<u32>) =
                (0..batch.len() as u32).partition(|&row| time(row) != Clock::UNSET);
            prepared.rejected.extend(undated.into_iter().map(|row| {
                let line =
                    origin.as_ref().map(|(file, lines)| Line { file: file.clone(), number: lines.get(row as usize) });
                let text = batch.rejection(row as usize, String::new()).text;
                (i64::MIN, Entry { before: 0, time: None, command: Command::Unreadable(UNDATED.into()), line, text })
            }));
            let origin = origin.map(|(file, lines)| (file, lines.take(&kept)));
            let part = Part { origin, ..Part::new(stream, batch.take(&kept)) };
            prepared.runs.push(Run::of_events(part, kept.iter().map(|&row| time(row)).collect()));
        }
        prepared
    }
}

/// The time of each row. The rows that have none are added to `unusable`.
fn times(chunk: &Chunk, field: &Name, unusable: &mut Vec<BadRow>) -> Buffer<i64> {
    let column = chunk.batch.column(field);
    if let Column::Int(times) = column {
        return times;
    }
    let time = |row| {
        instant::read(field, column.cell(row)).unwrap_or_else(|cause| {
            let text = chunk.batch.rejection(row, String::new()).text;
            unusable.push(BadRow { before: row, line: chunk.lines.get(row), text, cause });
            0
        })
    };
    (0..chunk.batch.len()).map(time).collect()
}
