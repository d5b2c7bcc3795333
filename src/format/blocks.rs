//! Reads a plain file of text in blocks, any of which any thread or process can read without the others.
//!
//! A block runs from the first line that starts in its share of the file to the first that starts in the next share.
//! That a record starts there too is only a guess, as a quoted cell may hold line ends. It is proved if every block
//! before it held whole records, so whoever takes the blocks in order goes back to the [`Reader`](super::Reader) at
//! the first that does not.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shared::SharedFile;
use super::text::Grammar;
use super::{Chunk, Wanted, spare};

/// The bytes of a file for each block. Smaller blocks cost more messages, and larger ones leave a core's cache.
pub(super) const SHARE: u64 = 512 << 10;

/// The part of a file that a [`Reader`](super::Reader) has yet to read.
#[derive(Clone)]
pub struct Blocks {
    pub(super) file: SharedFile,
    /// The offset of a record.
    pub(super) start: u64,
    /// The line on which that record starts.
    pub first_line: u64,
    pub(super) grammar: Grammar,
    pub(super) wanted: Arc<Wanted>,
}

/// How much of a file some blocks take up.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    /// The bytes.
    pub bytes: u64,
    /// The lines.
    pub lines: u64,
}

impl Blocks {
    /// How many blocks there are.
    pub fn count(&self) -> u64 {
        self.file.len.saturating_sub(self.start).div_ceil(SHARE)
    }

    /// Reads and decodes a block, with its lines counted from 0. Gives none unless it holds whole records: an error, too,
    /// is left for the reader to meet in its place.
    pub fn decode(&self, number: u64) -> Option<(Chunk, Extent)> {
        let (start, end) = (self.line_start(number).ok()?, self.line_start(number + 1).ok()?);
        let mut bytes = spare::bytes(end.checked_sub(start)? as usize);
        self.file.at(start).read_exact(&mut bytes).ok()?;
        let (chunk, lines) = self.grammar.decode_whole(bytes, &self.wanted)?;
        let extent = Extent { bytes: end - start, lines };
        Some((Chunk { bytes: extent.bytes, ..chunk }, extent))
    }

    /// The offset of the first line that starts in a share.
    fn line_start(&self, share: u64) -> io::Result<u64> {
        let Some(before) = (share * SHARE).checked_sub(1) else { return Ok(self.start) };
        let (from, mut line) = (self.start + before, Vec::new());
        if from + 1 >= self.file.len {
            return Ok(self.file.len);
        }
        BufReader::with_capacity(512, self.file.at(from).take(SHARE)).read_until(b'\n', &mut line)?;
        line.ends_with(b"\n").then_some(from + line.len() as u64).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}
