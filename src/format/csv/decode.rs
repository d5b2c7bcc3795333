//! Turns a piece of a CSV file into columns.

use std::ops::Range;
use std::sync::Arc;

use weir_operators::data::{Cell, Column, ColumnBuilder, Records};

use super::header::Header;
use super::scan;
use crate::format::simd::count_lines;
use crate::format::split::{Flaws, NOT_UTF8, Piece, text_of};
use crate::format::{BadRow, Chunk, Wanted};

/// The rows of a piece, cut into cells that have not been read.
#[derive(Debug)]
struct Rows {
    header: Arc<Header>,
    bytes: Vec<u8>,
    /// The offset of every cell, and that of the end.
    starts: Vec<u32>,
    /// For each row, the index in `starts` of its first cell.
    firsts: Vec<u32>,
}

pub(super) fn decode(piece: Piece, header: Arc<Header>, wanted: &Wanted) -> Chunk {
    let (starts, broken) = scan::cells(&piece.bytes, header.dialect.separator);
    let mut rows = Rows { header: header.clone(), bytes: piece.bytes, starts, firsts: Vec::new() };
    let (text, flaws) = text_of(&rows.bytes);
    let (mut lines, mut bad) = (Vec::new(), Vec::new());
    rows.firsts = match broken.is_empty() && flaws.is_empty() && rows.is_rectangular(piece.lines as usize) {
        true => (0..piece.lines as u32).map(|row| row * header.names.len() as u32).collect(),
        false => rows.sift(piece.first_line, &broken, flaws, &mut lines, &mut bad),
    };
    let column = |name: &str| Some(rows.column(&text, wanted.position(&header.names, name)?));
    let columns = wanted.needs.fields.iter().map(|name| column(name));
    let chunk = Chunk::new(wanted, rows.firsts.len(), piece.first_line, columns);
    let sample = if chunk.present.len() < wanted.needs.fields.len() { header.names.clone() } else { Vec::new() };
    Chunk { bad, sample, ..chunk.on_lines(lines).with_records(wanted, rows) }
}

impl Rows {
    /// Whether each of so many lines is a row with as many cells as the header, and none of them could be blank.
    fn is_rectangular(&self, lines: usize) -> bool {
        let width = self.header.names.len();
        let is_row = |first: usize| {
            let (start, end) = (self.starts[first] as usize, self.starts[first + width] as usize);
            self.bytes[end - 1] == b'\n' && !self.is_blank(start..end)
        };
        self.starts.len() == lines * width + 1 && (0..lines).all(|row| is_row(row * width))
    }

    #[inline]
    fn is_blank(&self, cells: Range<usize>) -> bool {
        self.bytes[cells].iter().all(|&byte| byte == self.header.dialect.separator || byte.is_ascii_whitespace())
    }

    /// The first cell of each record that is a row. Notes the lines of those, and what is wrong with the others.
    fn sift(
        &self,
        mut line: u64,
        broken: &[u32],
        mut flaws: Flaws,
        lines: &mut Vec<u64>,
        bad: &mut Vec<BadRow>,
    ) -> Vec<u32> {
        let (width, mut first, mut firsts) = (self.header.names.len(), 0, Vec::new());
        let offset = |cell: usize| self.starts[cell] as usize;
        for next in (1..self.starts.len()).filter(|&cell| self.bytes[offset(cell) - 1] == b'\n') {
            let (record, cells) = (offset(first)..offset(next), next - first);
            let mut reject =
                |cause: &str| bad.push(BadRow::new(firsts.len(), line, &self.bytes[record.clone()], cause));
            if flaws.before(record.end) {
                reject(NOT_UTF8);
            } else if broken.binary_search(&self.starts[first]).is_ok() {
                reject("a quoted cell does not end with a closing quote; a quote inside one is written twice");
            } else if !self.is_blank(record.clone()) {
                if cells >= width && self.is_blank(offset(first + width)..record.end) {
                    firsts.push(first as u32);
                    lines.push(line);
                } else {
                    let plural = if cells == 1 { "" } else { "s" };
                    reject(&format!("the row has {cells} cell{plural}, and the header has {width}"));
                }
            }
            line += count_lines(&self.bytes[record]);
            first = next;
        }
        firsts
    }

    /// The value of a row's cell. `text` is the piece from the offset `base` on.
    #[inline(always)]
    fn cell<'a>(&self, text: &'a str, base: usize, first: u32, column: usize, scratch: &'a mut String) -> Cell<'a> {
        let cell = first as usize + column;
        let (start, mut end) = (self.starts[cell] as usize, self.starts[cell + 1] as usize - 1);
        if column + 1 == self.header.names.len() && self.bytes[start..end].ends_with(b"\r") {
            end -= 1;
        }
        let raw = &text[start - base..end - base];
        if !self.header.text[column] {
            return self.header.dialect.typed(raw, &self.bytes[start..], scratch);
        }
        Some(self.header.dialect.text(raw, scratch)).filter(|text| !text.is_empty()).map_or(Cell::Null, Cell::Str)
    }

    fn column(&self, text: &str, column: usize) -> Column {
        let (mut builder, mut scratch) = (ColumnBuilder::with_capacity(self.firsts.len()), String::new());
        for &first in &self.firsts {
            builder.push(self.cell(text, 0, first, column, &mut scratch));
        }
        builder.finish()
    }
}

impl Records for Rows {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        let (first, names, mut scratch) = (self.firsts[record], &self.header.names, String::new());
        let (start, end) = (self.starts[first as usize] as usize, self.starts[first as usize + names.len()] as usize);
        let (text, _) = text_of(&self.bytes[start..end]);
        for (column, name) in names.iter().enumerate() {
            field(name, self.cell(&text, start, first, column, &mut scratch));
        }
    }
}
