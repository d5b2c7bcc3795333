//! The formats whose records end with lines: CSV, JSON Lines and plain text.

use std::io;
use std::sync::Arc;

use super::csv::Header;
use super::reader::job;
use super::source::Source;
use super::split::{Piece, Splitter};
use super::{Blocks, Chunk, Extent, Format, Job, Wanted, csv, json, lines};

/// How the records of an input are cut and decoded.
#[derive(Clone)]
pub(super) enum Grammar {
    Csv(Arc<Header>),
    JsonLines,
    Lines,
}

impl Grammar {
    /// How many of `bytes`, which start with a record, are whole records.
    pub fn whole_records(&self, bytes: &mut [u8], ended: bool) -> usize {
        match self {
            Grammar::Csv(header) => header.whole_records(bytes, ended),
            _ => memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1),
        }
    }

    pub fn decode(&self, piece: Piece, wanted: &Wanted) -> Chunk {
        match self {
            Grammar::Csv(header) => csv::decode(piece, header.clone(), wanted),
            Grammar::JsonLines => json::decode_lines(piece, wanted),
            Grammar::Lines => lines::decode(piece, wanted),
        }
    }
}

/// The serial half of a decoder of such a format.
pub(super) struct Text {
    splitter: Splitter,
    format: Format,
    wanted: Arc<Wanted>,
    /// None until the header of a CSV file has been read.
    grammar: Option<Grammar>,
}

impl Text {
    pub fn new(source: Source, format: Format, wanted: Arc<Wanted>) -> Text {
        let grammar = match format {
            Format::JsonLines => Some(Grammar::JsonLines),
            Format::Lines => Some(Grammar::Lines),
            _ => None,
        };
        Text { splitter: Splitter::new(source), format, wanted, grammar }
    }

    pub fn next(&mut self) -> io::Result<Option<Job>> {
        let cut = match &self.grammar {
            Some(grammar @ Grammar::Csv(_)) => {
                self.splitter.next(|bytes, ended| grammar.whole_records(bytes, ended))?
            }
            Some(_) => self.splitter.next_lines()?,
            // A piece without rows reports the header's names, even if no row follows.
            None => Header::read(&mut self.splitter, self.format, &self.wanted)?.map(|(header, first)| {
                self.grammar = Some(Grammar::Csv(Arc::new(header)));
                first
            }),
        };
        Ok(cut.zip(self.grammar.clone()).map(|(cut, grammar)| {
            job(cut, self.splitter.progress(), &self.wanted, move |piece, wanted| grammar.decode(piece, wanted))
        }))
    }

    pub fn blocks(&self) -> Option<Blocks> {
        let (file, start, first_line) = self.splitter.place()?;
        Some(Blocks { file, start, first_line, grammar: self.grammar.clone()?, wanted: self.wanted.clone() })
    }

    pub fn pass(&mut self, extent: Extent) {
        self.splitter.pass(extent);
    }
}
