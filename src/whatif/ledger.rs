//! A multiset of numbers that is read back in order. It holds a fixed number in memory, and the others on disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::run::Error;

/// How many numbers are held in memory.
const HELD: usize = 1 << 20;
/// The bytes of a number and its count on disk.
const RECORD: usize = 20;
/// How many records of a run are read at a time.
const READ_TOGETHER: usize = 1024;

/// Says that the ledger's file cannot be used.
pub(super) fn failure(error: io::Error) -> Error {
    Error::failure(format!("cannot keep the rows to compare in {}: {error}", std::env::temp_dir().display()))
}

#[derive(Default)]
pub(super) struct Ledger {
    held: Vec<u128>,
    file: Option<File>,
    /// The bytes of each sorted run in the file.
    runs: Vec<Range<u64>>,
}

/// Sorts numbers, and gives each with how often it occurs.
fn counted(numbers: &mut [u128]) -> impl Iterator<Item = (u128, u32)> {
    numbers.sort_unstable();
    numbers.chunk_by(u128::eq).map(|same| (same[0], same.len() as u32))
}

impl Ledger {
    #[inline]
    pub fn add(&mut self, number: u128) -> io::Result<()> {
        self.held.push(number);
        if self.held.len() < HELD { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut writer = BufWriter::with_capacity(RECORD * READ_TOGETHER, self.file.insert(file));
        let start = writer.stream_position()?;
        for (number, count) in counted(&mut self.held) {
            writer.write_all(&number.to_le_bytes())?;
            writer.write_all(&count.to_le_bytes())?;
        }
        writer.flush()?;
        self.runs.push(start..writer.stream_position()?);
        self.held.clear();
        Ok(())
    }

    /// Shows the numbers in ascending order, each with a count. A number may come several times.
    pub fn read(mut self, mut visit: impl FnMut(u128, u32)) -> io::Result<()> {
        let mut held = counted(&mut self.held).peekable();
        if let Some(file) = &mut self.file {
            let mut runs: Vec<_> = self.runs.into_iter().map(|unread| Run { unread, records: Vec::new() }).collect();
            let mut heads = BinaryHeap::new();
            for (index, run) in runs.iter_mut().enumerate() {
                heads.extend(run.next(file)?.map(|record| Reverse((record, index))));
            }
            while let Some(Reverse(((number, count), index))) = heads.pop() {
                while let Some((lower, count)) = held.next_if(|(lower, _)| *lower < number) {
                    visit(lower, count);
                }
                visit(number, count);
                heads.extend(runs[index].next(file)?.map(|record| Reverse((record, index))));
            }
        }
        held.for_each(|(number, count)| visit(number, count));
        Ok(())
    }
}

struct Run {
    unread: Range<u64>,
    /// Those that have been read, last first.
    records: Vec<(u128, u32)>,
}

impl Run {
    fn next(&mut self, file: &mut File) -> io::Result<Option<(u128, u32)>> {
        if self.records.is_empty() && !self.unread.is_empty() {
            let mut bytes =
                vec![0; (self.unread.end - self.unread.start).min((RECORD * READ_TOGETHER) as u64) as usize];
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut bytes)?;
            self.unread.start += bytes.len() as u64;
            let record = |&[number @ .., a, b, c, d]: &[u8; RECORD]| {
                (u128::from_le_bytes(number), u32::from_le_bytes([a, b, c, d]))
            };
            self.records.extend(bytes.as_chunks().0.iter().rev().map(record));
        }
        Ok(self.records.pop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_spilled_comes_back_in_order() {
        let (mut ledger, mut rng) = (Ledger::default(), fastrand::Rng::with_seed(1));
        let mut numbers: Vec<u128> = (0..10_000).map(|_| rng.u128(..4000) << 100).collect();
        for (index, &number) in numbers.iter().enumerate() {
            ledger.add(number).unwrap();
            if index % 3000 == 2999 {
                ledger.spill().unwrap();
            }
        }
        let mut read = Vec::new();
        ledger.read(|number, count| read.extend((0..count).map(|_| number))).unwrap();
        numbers.sort_unstable();
        assert_eq!(read, numbers);
    }
}
