//! Reading retained output, at the reader's own pace. A reader holds a place, never rows.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_operators::data::Name;

use super::folder::ROWS;
use super::frame::{Frames, SIGNATURE};
use super::output::Stream;
use super::{Error, Output};

const BEFORE_POSITION: &[u8] = br#"{"position":"#;
const BEFORE_EVENT: &[u8] = br#","event":"#;

/// Begins the line for a row. The event follows, then `}` and a newline.
pub fn start_line(lines: &mut Vec<u8>, position: u64) {
    lines.extend_from_slice(BEFORE_POSITION);
    lines.extend_from_slice(itoa::Buffer::new().format(position).as_bytes());
    lines.extend_from_slice(BEFORE_EVENT);
}

/// Where to start reading a stream.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    /// At the oldest row that is retained.
    Oldest,
    /// After the rows of this position.
    After(u64),
    /// At the row with this number.
    Row(u64),
}

/// Consecutive rows of a stream.
#[derive(Debug, Default)]
pub struct Rows {
    /// The number of the first.
    pub first: u64,
    /// A `{"position":...,"event":{...}}` line for each.
    pub lines: Vec<u8>,
}

/// A row of a stream.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// Its number in the stream, from 0. It is the same after a restart, so it tells a repeat.
    pub number: u64,
    /// The position of the journal entry that caused it.
    pub position: u64,
    /// The event, as a JSON object.
    pub event: &'a [u8],
    /// The whole line, with its newline.
    pub line: &'a [u8],
}

impl Rows {
    /// The rows.
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', &self.lines).zip(self.first..).map(move |(end, number)| {
            let line = &self.lines[std::mem::replace(&mut start, end + 1)..=end];
            let after = line.get(BEFORE_POSITION.len()..).unwrap_or_default();
            let digits = &after[..after.iter().take_while(|byte| byte.is_ascii_digit()).count()];
            let position = digits.iter().fold(0u64, |sum, digit| sum.wrapping_mul(10) + u64::from(digit - b'0'));
            let event = after.get(digits.len() + BEFORE_EVENT.len()..after.len().saturating_sub(2));
            Row { number, position, event: event.unwrap_or_default(), line }
        })
    }
}

/// A place in the output of a stream.
pub struct RowReader {
    stream: Arc<Mutex<Stream>>,
    start: Start,
    /// The first row of the piece, the offset of the block in it, and how many bytes of that have been read.
    piece: u64,
    block: u64,
    read: usize,
    row: u64,
}

impl Output {
    /// A reader of the stream with this full name. It fails if rows after `start` are no longer retained.
    pub fn read(&self, stream: &Name, start: Start) -> Result<RowReader, Error> {
        let stream = self.stream(stream);
        let written = stream.lock().written.clone();
        let oldest = written.pieces().next();
        let piece = match start {
            Start::Oldest => oldest,
            Start::After(position) if position < written.trimmed => None,
            Start::After(position) => {
                written.pieces().find(|piece| piece.last_position > position).or(Some(&written.open))
            }
            Start::Row(row) => written.pieces().take_while(|piece| piece.first_row <= row).last(),
        };
        let piece = piece.ok_or(Error::Trimmed(written.trimmed))?.first_row;
        Ok(RowReader { stream, start, piece, block: SIGNATURE, read: 0, row: piece })
    }
}

impl RowReader {
    /// Whether the next rows are in memory, so that reading them does not wait for the disk.
    pub fn is_at_tail(&self) -> bool {
        let open = self.stream.lock().written.open;
        open.first_row == self.piece && open.bytes <= self.block
    }

    /// The next rows whose position is `until` or less; none if there are no more yet.
    pub fn next(&mut self, until: u64) -> Result<Option<Rows>, Error> {
        loop {
            let (mut rows, next_block) = self.rest_of_block()?;
            let (mut skipped, mut taken) = ((0, 0), (0, 0));
            for row in rows.iter().take_while(|row| row.position <= until) {
                taken = (taken.0 + 1, taken.1 + row.line.len());
                match self.start {
                    Start::After(position) if row.position <= position => skipped = taken,
                    Start::Row(number) if row.number < number => skipped = taken,
                    _ => {}
                }
            }
            let next_block = next_block.filter(|_| taken.1 == rows.lines.len());
            self.row += taken.0;
            (self.block, self.read) = next_block.map_or((self.block, self.read + taken.1), |block| (block, 0));
            if taken != skipped {
                rows.lines.truncate(taken.1);
                rows.lines.drain(..skipped.1);
                return Ok(Some(Rows { first: rows.first + skipped.0, lines: rows.lines }));
            } else if next_block.is_none() {
                return Ok(None);
            }
        }
    }

    /// The unread rows of the block, and the offset of the next block unless this is the tail.
    fn rest_of_block(&mut self) -> Result<(Rows, Option<u64>), Error> {
        let stream = self.stream.lock();
        let written = &stream.written;
        let mut pieces = written.pieces().skip_while(|piece| piece.first_row < self.piece);
        let mut piece =
            *pieces.next().filter(|piece| piece.first_row <= self.row).ok_or(Error::Trimmed(written.trimmed))?;
        if let Some(next) = pieces.next().filter(|next| next.first_row == self.row) {
            piece = *next;
        }
        drop(pieces);
        if piece.first_row != self.piece {
            (self.piece, self.block, self.read) = (piece.first_row, SIGNATURE, 0);
        }
        if self.block >= piece.bytes {
            return Ok((
                Rows { first: self.row, lines: stream.tail.get(self.read..).unwrap_or_default().into() },
                None,
            ));
        }
        let mut frames = Frames::open(&stream.path(&piece), ROWS)?;
        drop(stream);
        frames.seek(self.block)?;
        let mut lines = frames.expect()?;
        lines.drain(..self.read.min(lines.len()));
        Ok((Rows { first: self.row, lines }, Some(frames.offset)))
    }
}
