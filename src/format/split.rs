//! The serial half of reading text: cuts an input into pieces that hold whole records.

use std::borrow::Cow;
use std::io::{self, Read};

use super::shared::SharedFile;
use super::simd::count_lines;
use super::source::Source;
use super::{BadRow, Extent, LONGEST_RECORD};

/// The size of a piece: small enough to stay in a core's cache, together with its columns.
pub(crate) const PIECE: usize = 384 << 10;

/// The most that a pipe gives at once.
const PIPE_READ: usize = 64 << 10;

/// Whole records.
pub(crate) struct Piece {
    /// Their bytes. The last line of an input has a line end too.
    pub(crate) bytes: Vec<u8>,
    /// The line on which they start.
    pub(crate) first_line: u64,
    /// How many lines end in them.
    pub(crate) lines: u64,
}

/// The cause given for a record with a flaw.
pub(crate) const NOT_UTF8: &str = "the text is not UTF-8; save the file as UTF-8, or convert it with `iconv`";

/// The offsets of the bytes that are not UTF-8, last first.
pub(crate) struct Flaws(Vec<usize>);

impl Flaws {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there is one before `end` that an earlier call did not cover.
    #[inline]
    pub(crate) fn before(&mut self, end: usize) -> bool {
        let count = self.0.len();
        while self.0.pop_if(|flaw| *flaw < end).is_some() {}
        self.0.len() < count
    }
}

/// `bytes` as text of the same length, with `?` for each flaw.
pub(crate) fn text_of(bytes: &[u8]) -> (Cow<'_, str>, Flaws) {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return (text.into(), Flaws(Vec::new()));
    }
    let (mut text, mut flaws) = (String::with_capacity(bytes.len()), Vec::new());
    for part in bytes.utf8_chunks() {
        text.push_str(part.valid());
        for _ in part.invalid() {
            flaws.push(text.len());
            text.push('?');
        }
    }
    flaws.reverse();
    (text.into(), Flaws(flaws))
}

/// What comes next in an input.
pub(crate) enum Cut {
    /// Whole records.
    Piece(Piece),
    /// A record over the limit, which was skipped up to the end of its first line.
    TooLong(BadRow),
}

/// Reads an input and hands it out in pieces.
pub(crate) struct Splitter {
    source: Source,
    /// What has been read and not handed out. It starts with a record.
    pending: Vec<u8>,
    /// The offset and the line at which that is.
    offset: u64,
    line: u64,
    /// Whether the input may have a byte order mark, and is to end in a line end.
    is_text: bool,
    started: bool,
    ended: bool,
    /// The bytes handed out or skipped since progress was last asked for.
    taken: usize,
    /// The most bytes that a record may have.
    pub(crate) limit: usize,
    /// The size of the next pieces of a file.
    pub(crate) piece: usize,
}

impl Splitter {
    pub(crate) fn new(source: Source) -> Splitter {
        // A short input, such as the body of a request, should not keep the room for a whole piece.
        let piece = source.most_bytes().map_or(PIECE, |most| PIECE.min(most + 1));
        Splitter {
            source,
            pending: Vec::new(),
            offset: 0,
            line: 1,
            is_text: true,
            started: false,
            ended: false,
            taken: 0,
            limit: LONGEST_RECORD,
            piece,
        }
    }

    pub(super) fn binary(source: Source) -> Splitter {
        Splitter { is_text: false, ..Splitter::new(source) }
    }

    /// The next whole lines.
    pub(crate) fn next_lines(&mut self) -> io::Result<Option<Cut>> {
        let mut searched = 0;
        self.next(|bytes, _| {
            let from = std::mem::replace(&mut searched, bytes.len());
            memchr::memrchr(b'\n', &bytes[from..]).map_or(0, |last| from + last + 1)
        })
    }

    /// The next piece. `whole` says how many of some bytes are whole records, and is told if no more will follow.
    pub(crate) fn next(&mut self, mut whole: impl FnMut(&mut [u8], bool) -> usize) -> io::Result<Option<Cut>> {
        if !std::mem::replace(&mut self.started, true) && self.is_text {
            self.start()?;
        }
        loop {
            match whole(&mut self.pending, self.ended) {
                0 if self.ended && self.pending.is_empty() => return Ok(None),
                0 if self.ended => return Ok(Some(Cut::Piece(self.take(self.pending.len())))),
                0 if self.pending.len() >= self.limit => return self.skip_line().map(|bad| Some(Cut::TooLong(bad))),
                0 => self.fill()?,
                length => return Ok(Some(Cut::Piece(self.take(length)))),
            }
        }
    }

    /// How many bytes of the file were dealt with since the last call.
    pub(crate) fn progress(&mut self) -> u64 {
        self.source.progress(std::mem::take(&mut self.taken))
    }

    /// The file, if it is a plain one and past any byte order mark, and the offset and line of its next record.
    pub(super) fn place(&self) -> Option<(SharedFile, u64, u64)> {
        Some((self.source.file.clone().filter(|_| self.started)?, self.offset, self.line))
    }

    /// Moves on from that place, past records that were read in another way.
    pub(super) fn pass(&mut self, Extent { bytes, lines }: Extent) {
        if let Some(file) = self.source.file.as_ref().filter(|_| bytes > 0) {
            (self.offset, self.line, self.ended) = (self.offset + bytes, self.line + lines, false);
            self.source.bytes = Box::new(file.at(self.offset));
            self.pending.clear();
        }
    }

    /// Deals with a byte order mark.
    fn start(&mut self) -> io::Result<()> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        while !self.ended && self.pending.len() < MARK.len() && !self.pending.contains(&b'\n') {
            self.fill()?;
        }
        if self.pending.starts_with(MARK) {
            self.take(MARK.len());
        } else if matches!(self.pending[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) && !self.ended {
            self.source.transcode(std::mem::take(&mut self.pending));
            return self.start();
        }
        Ok(())
    }

    /// Reads more: a piece's worth of a file, or what has arrived on a pipe.
    fn fill(&mut self) -> io::Result<()> {
        let held = self.pending.len();
        let room = self.limit - held;
        if self.source.size.is_some() {
            let wanted = self.piece.saturating_sub(held).max(held).min(room);
            self.pending.reserve_exact(wanted);
            self.source.bytes.by_ref().take(wanted as u64).read_to_end(&mut self.pending)?;
        } else {
            let mut buffer = [0; PIPE_READ];
            match self.source.bytes.read(&mut buffer[..PIPE_READ.min(room)]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
                count => self.pending.extend_from_slice(&buffer[..count?]),
            }
        }
        self.ended = self.pending.len() == held;
        if self.ended && self.is_text && self.pending.last().is_some_and(|&last| last != b'\n') {
            self.pending.push(b'\n');
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> Piece {
        let later = self.pending.split_off(length);
        let bytes = std::mem::replace(&mut self.pending, later);
        let piece = Piece { first_line: self.line, lines: count_lines(&bytes), bytes };
        self.line += piece.lines;
        self.offset += length as u64;
        self.taken += length;
        piece
    }

    fn skip_line(&mut self) -> io::Result<BadRow> {
        let first_line = self.pending.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let unclosed = if first_line.len() < self.pending.len() { ", or has a quote that is never closed" } else { "" };
        let cause = format!("the record is longer than the limit of {} MiB{unclosed}", self.limit >> 20);
        let bad = BadRow::new(0, self.line, first_line, cause);
        loop {
            let end = memchr::memchr(b'\n', &self.pending);
            self.take(end.map_or(self.pending.len(), |end| end + 1));
            if end.is_some() || self.ended {
                return Ok(bad);
            }
            self.fill()?;
        }
    }
}
