//! The formats whose records end with lines: CSV, JSON Lines and plain text.

use std::io;
use std::sync::Arc;

use super::csv::Header;
use super::reader::job;
use super::simd::count_lines;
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
    /// Decodes bytes that start with a record, and counts their lines from 0; or gives none unless they end with one.
    pub fn decode_whole(&self, bytes: Vec<u8>, wanted: &Wanted) -> Option<(Chunk, u64)> {
        if let Grammar::Csv(header) = self {
            return csv::decode_whole(bytes, header.clone(), wanted);
        }
        let lines = bytes.last().is_none_or(|&last| last == b'\n').then(|| count_lines(&bytes))?;
        Some((self.decode(Piece { bytes, first_line: 0, lines }, wanted), lines))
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
            Some(Grammar::Csv(header)) => self.splitter.next(|bytes, ended| header.whole_records(bytes, ended))?,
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
