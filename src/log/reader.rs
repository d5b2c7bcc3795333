//! Reads a log as a series of decoding jobs.

use std::io;
use std::path::Path;

use weir_operators::data::Name;

use super::decode_timed;
use crate::format::LONGEST_RECORD;
use crate::format::source::Source;
use crate::format::split::{Cut, PIECE, Splitter};
use crate::host::{Command, Entry, Segment};
use crate::runtime::Line;

/// The most bytes in the first line of a log, which may be a snapshot of all state.
const LONGEST_FIRST_LINE: usize = 1 << 30;

/// Decodes some lines of a log. It never blocks.
pub type Job = Box<dyn FnOnce() -> Segment + Send>;

/// Cuts a log into [`Job`]s. On a pipe, whole lines are yielded as soon as they have arrived.
pub struct Reader {
    splitter: Splitter,
    file: Name,
    size: Option<u64>,
    /// Whether the next line that is not blank starts the clock.
    starts_clock: bool,
}

impl Reader {
    /// Opens `path`, which may be compressed; `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Reader> {
        let source = Source::open(path)?;
        let (size, mut splitter) = (source.size, Splitter::new(source));
        splitter.limit = LONGEST_FIRST_LINE;
        Ok(Reader { splitter, file: path.to_string_lossy().into(), size, starts_clock: true })
    }

    /// Leaves a first line without a time as it is. Otherwise its time is 0.
    pub fn without_clock_start(self) -> Reader {
        Reader { starts_clock: false, ..self }
    }

    /// The size of the file; none for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// How many bytes of the file were read since the last call.
    pub fn progress(&mut self) -> u64 {
        self.splitter.progress()
    }

    fn job(&mut self, cut: Cut) -> Job {
        let file = self.file.clone();
        self.splitter.limit = LONGEST_RECORD;
        match cut {
            Cut::Piece(piece) => {
                self.splitter.piece = piece_size(&piece.bytes);
                let start = self.starts_clock.then_some(0);
                self.starts_clock &= piece.bytes.trim_ascii().is_empty();
                Box::new(move || decode_timed(piece.bytes, &file, piece.first_line, start))
            }
            Cut::TooLong(bad) => {
                let (line, command) = (Some(Line { file, number: bad.line }), Command::Unreadable(bad.cause));
                let entries = vec![Entry { before: 0, time: None, command, line, text: bad.text }];
                Box::new(|| Segment { entries, ..Segment::default() })
            }
        }
    }
}

/// The size for the pieces after this one. Each stream in a piece is a batch, which costs as much as a dozen events, so
/// a log of hundreds of streams is cut into larger ones. Only a sample is looked at, and results do not depend on it.
fn piece_size(bytes: &[u8]) -> usize {
    const KEY: &[u8] = b"\"stream\"";
    const SAMPLE: usize = 256;
    let name = |at: usize| bytes[at + KEY.len()..].split(|&byte| byte == b'"').nth(1);
    let streams: hashbrown::HashSet<_> = memchr::memmem::find_iter(bytes, KEY).take(SAMPLE).map(name).collect();
    PIECE * (streams.len() * 8 / SAMPLE).max(1)
}

impl Iterator for Reader {
    type Item = io::Result<Job>;

    fn next(&mut self) -> Option<io::Result<Job>> {
        Some(self.splitter.next_lines().transpose()?.map(|cut| self.job(cut)))
    }
}
