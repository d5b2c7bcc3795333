//! Reads a log as a series of decoding jobs.

use std::io;
use std::path::Path;

use weir_operators::data::Name;

use crate::format::source::Source;
use crate::format::split::{Cut, Splitter};
use crate::host::Segment;

/// Cuts a log into jobs that can run in parallel.
pub struct Reader {
    splitter: Splitter,
    file: Name,
    size: Option<u64>,
}

impl Reader {
    /// Opens `path`; `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Reader> {
        let source = Source::open(path)?;
        Ok(Reader { size: source.size, splitter: Splitter::new(source), file: path.display().to_string().into() })
    }

    /// For lines that are merged with other input.
    pub fn without_clock_start(self) -> Reader {
        self
    }

    /// The size of the file; none for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.size
    }
}

impl Iterator for Reader {
    type Item = io::Result<Box<dyn FnOnce() -> Segment + Send>>;

    fn next(&mut self) -> Option<Self::Item> {
        let file = self.file.clone();
        Some(self.splitter.next_lines().transpose()?.and_then(|cut| match cut {
            Cut::Piece(piece) => Ok(Box::new(move || super::decode(&piece.bytes, &file, piece.first_line)) as _),
            Cut::TooLong(bad) => Err(io::Error::other(bad.cause)),
        }))
    }
}
