//! Turns a piece of a CSV file into columns.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use weir_operators::data::{Cell, Column, ColumnBuilder, Name, Records};

use super::scan::Index;
use super::{Dialect, Header, scan};
use crate::format::cells::{self, Cells};
use crate::format::simd::count_lines;
use crate::format::split::{Flaws, NOT_UTF8, Piece, text_of};
use crate::format::{BadRow, Chunk, Wanted, spare};

/// The rows of a piece, cut into cells that have not been read.
#[derive(Debug)]
struct Rows {
    header: Arc<Header>,
    bytes: Vec<u8>,
    /// The offset of every cell, and that of the end.
    starts: Vec<u32>,
    /// For each row, the index in `starts` of its first cell.
    firsts: Vec<u32>,
    /// Whether there is any quote.
    quoted: bool,
}

pub(in crate::format) fn decode(piece: Piece, header: Arc<Header>, wanted: &Wanted) -> Chunk {
    let index = scan::cells(&piece.bytes, header.dialect.separator);
    decode_indexed(piece, index, header, wanted)
}

/// Decodes lines that start with a record, and counts them; or gives none unless they also end with one.
pub(in crate::format) fn decode_whole(
    mut bytes: Vec<u8>,
    header: Arc<Header>,
    wanted: &Wanted,
) -> Option<(Chunk, u64)> {
    header.mend_line_ends(&mut bytes);
    let index = scan::cells(&bytes, header.dialect.separator);
    // A quote that is still open at the end makes its record look broken, so only then is there any doubt.
    let end = match index.broken.is_empty() {
        true => *index.starts.last()? as usize,
        false => header.whole_records(&mut bytes, false),
    };
    let lines = (end == bytes.len()).then(|| count_lines(&bytes))?;
    Some((decode_indexed(Piece { bytes, first_line: 0, lines }, index, header, wanted), lines))
}

fn decode_indexed(
    piece: Piece,
    Index { starts, broken, quoted }: Index,
    header: Arc<Header>,
    wanted: &Wanted,
) -> Chunk {
    let mut rows = Rows { header: header.clone(), bytes: piece.bytes, starts, firsts: Vec::new(), quoted };
    let (text, flaws) = text_of(&rows.bytes);
    let (mut lines, mut bad) = (Vec::new(), Vec::new());
    let mixes_marks = rows.mixes_marks();
    let plain = broken.is_empty() && flaws.is_empty() && !mixes_marks;
    rows.firsts = match plain && rows.is_rectangular(piece.lines as usize) {
        true => cells::multiples(header.names.len(), piece.lines as usize),
        false => rows.sift(piece.first_line, &broken, flaws, mixes_marks, &mut lines, &mut bad),
    };
    let places: Vec<_> = wanted.needs.fields.iter().map(|name| wanted.position(&header.names, name)).collect();
    let columns = rows.columns_at(&text, 0, &places, &rows.firsts);
    let chunk = Chunk::new(wanted, rows.firsts.len(), piece.first_line, columns);
    let sample = if chunk.present.len() < wanted.needs.fields.len() { header.names.clone() } else { Vec::new() };
    Chunk { bad, sample, ..chunk.on_lines(lines).with_records(wanted, rows) }
}

impl Rows {
    /// Whether each of so many lines is a row with as many cells as the header, and none of them could be blank.
    fn is_rectangular(&self, lines: usize) -> bool {
        let width = self.header.names.len();
        if self.starts.len() != lines * width + 1 || self.bytes.last().is_some_and(|&last| last != b'\n') {
            return false;
        }
        let (bytes, separator) = (&*self.bytes, self.header.dialect.separator);
        let is_plain = |cells: &[u32]| {
            let around = bytes.array_windows().nth(cells[0].wrapping_sub(1) as usize);
            around.is_some_and(|&[last, first]| (last == b'\n') & (first > b' ') & (first != separator))
        };
        let is_row = |first: usize| {
            let (start, end) = (self.starts[first] as usize, self.starts[first + width] as usize);
            bytes[..start].last().is_none_or(|&last| last == b'\n') && !self.is_blank(start..end)
        };
        let rows = self.starts[..lines * width].chunks_exact(width.max(1));
        rows.enumerate().all(|(row, cells)| is_plain(cells) || is_row(row * width))
    }

    #[inline]
    fn is_blank(&self, cells: Range<usize>) -> bool {
        self.bytes[cells].iter().all(|&byte| byte == self.header.dialect.separator || byte.is_ascii_whitespace())
    }

    /// The cells of each record.
    fn records(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = (1..self.starts.len()).filter(|&cell| self.bytes[self.starts[cell] as usize - 1] == b'\n');
        ends.scan(0, |first, next| Some(std::mem::replace(first, next)..next))
    }

    /// Those of a record's cells that are not declared as text, without spaces and quotes around them.
    fn untyped(&self, cells: Range<usize>) -> impl Iterator<Item = &str> {
        let cells = cells.zip(&self.header.text).filter(|(_, is_text)| !**is_text);
        let raw = cells.map(|(cell, _)| &self.bytes[self.starts[cell] as usize..self.starts[cell + 1] as usize - 1]);
        raw.filter_map(|raw| Some(std::str::from_utf8(raw.trim_ascii()).ok()?.trim_matches('"')))
    }

    /// Whether there are both points and a number with a decimal comma.
    fn mixes_marks(&self) -> bool {
        let (dialect, mut cells) = (self.header.dialect, self.records().flat_map(|record| self.untyped(record)));
        dialect.may_mix_marks(&self.bytes) && cells.any(|cell| dialect.has_decimal_comma(cell))
    }

    /// The first cell of each record that is a row. Notes the lines of those, and what is wrong with the others.
    fn sift(
        &self,
        mut line: u64,
        broken: &[u32],
        mut flaws: Flaws,
        mixes_marks: bool,
        lines: &mut Vec<u64>,
        bad: &mut Vec<BadRow>,
    ) -> Vec<u32> {
        let (width, mut firsts) = (self.header.names.len(), Vec::new());
        let is_grouped = |cell: &&str| self.header.dialect.looks_grouped(cell);
        let offset = |cell: usize| self.starts[cell] as usize;
        for Range { start: first, end: next } in self.records() {
            let (record, cells) = (offset(first)..offset(next), next - first);
            let mut reject =
                |cause: &str| bad.push(BadRow::new(firsts.len(), line, &self.bytes[record.clone()], cause));
            if flaws.before(record.end) {
                reject(NOT_UTF8);
            } else if broken.binary_search(&self.starts[first]).is_ok() {
                reject("a quoted cell does not end with a closing quote; a quote inside one is written twice");
            } else if mixes_marks && let Some(cell) = self.untyped(first..next).find(is_grouped) {
                reject(&format!(
                    "`{cell}` is ambiguous beside a decimal comma; write numbers without thousands separators"
                ));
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
        }
        firsts
    }

    /// The text from one row to another, each given by its first cell, and its offset.
    fn text(&self, from: u32, to: u32) -> (Cow<'_, str>, usize) {
        let (start, end) =
            (self.starts[from as usize] as usize, self.starts[to as usize + self.header.names.len()] as usize);
        (text_of(&self.bytes[start..end]).0, start)
    }

    /// For each of `places` that is one, that column of the rows with these first cells.
    fn columns_at(&self, text: &str, base: usize, places: &[Option<usize>], firsts: &[u32]) -> Vec<Option<Column>> {
        let fields: Vec<_> = places.iter().flatten().map(|&place| self.field(text, base, place)).collect();
        let mut columns = cells::columns(&fields, firsts).into_iter().flatten();
        places.iter().map(|place| place.and_then(|_| columns.next())).collect()
    }

    /// The cells of a column. `text` is the piece from the offset `base` on.
    fn field<'a>(&'a self, text: &'a str, base: usize, column: usize) -> Field<'a> {
        let Rows { header, bytes, starts, quoted, .. } = self;
        let (is_text, is_last) = (header.text[column], column + 1 == header.names.len());
        let starts = starts.get(column..).unwrap_or_default();
        Field { dialect: header.dialect, bytes, text, base, starts, is_text, is_last, wrapped: is_last || *quoted }
    }
}

/// The cells of one column. A row is named by its first cell.
#[derive(Clone, Copy)]
struct Field<'a> {
    dialect: Dialect,
    bytes: &'a [u8],
    /// The same as `bytes`, from the offset `base` on.
    text: &'a str,
    base: usize,
    /// The offsets of the cells, from the column's first on.
    starts: &'a [u32],
    is_text: bool,
    is_last: bool,
    /// Whether a cell may have quotes or a carriage return around it.
    wrapped: bool,
}

impl<'a> Field<'a> {
    /// Where a row's cell is, with its quotes.
    #[inline(always)]
    fn raw(&self, row: u32) -> Range<usize> {
        let (end, start) = (self.starts[row as usize + 1] as usize - 1, self.starts[row as usize] as usize);
        start..end - usize::from(self.is_last && self.bytes[start..end].ends_with(b"\r"))
    }

    #[inline(always)]
    fn cell(&self, row: u32, scratch: &'a mut String) -> Cell<'a> {
        let Range { start, end } = self.raw(row);
        let raw = &self.text[start - self.base..end - self.base];
        if !self.is_text {
            return self.dialect.typed(raw, &self.bytes[start..], scratch);
        }
        Some(self.dialect.text(raw, scratch)).filter(|text| !text.is_empty()).map_or(Cell::Null, Cell::Str)
    }
}

impl Cells for Field<'_> {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    #[inline(always)]
    fn span(&self, row: u32) -> Option<Range<u32>> {
        let &[start, next] = self.starts.get(row as usize..row as usize + 2)? else { return None };
        if !self.wrapped {
            return Some(start..next - 1);
        }
        let Range { start, end } = self.raw(row);
        let quotes = u32::from(self.bytes[start] == b'"');
        Some(start as u32 + quotes..(end as u32).wrapping_sub(quotes))
    }

    #[inline(always)]
    fn is_word(&self, head: u64) -> bool {
        self.dialect.is_plain_text(head) | self.is_text & !self.dialect.padded & (head as u8 != b'\'')
    }

    #[inline]
    fn add(&self, row: u32, column: &mut ColumnBuilder) -> Option<()> {
        column.push(self.cell(row, &mut String::new()));
        Some(())
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        spare::keep_marks(&self.bytes, std::mem::take(&mut self.starts));
        spare::keep_bytes(std::mem::take(&mut self.bytes));
    }
}

impl Records for Rows {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        let (first, names, mut scratch) = (self.firsts[record], &self.header.names, String::new());
        let (text, start) = self.text(first, first);
        for (column, name) in names.iter().enumerate() {
            field(name, self.field(&text, start, column).cell(first, &mut scratch));
        }
    }

    fn names(&self) -> Option<&[Name]> {
        Some(&self.header.names)
    }

    fn columns(&self, records: &[u32], names: &[Name]) -> Vec<Column> {
        let firsts: Vec<_> = records.iter().map(|&record| self.firsts[record as usize]).collect();
        let Some((&least, &most)) = firsts.iter().min().zip(firsts.iter().max()) else {
            return vec![Column::NULL; names.len()];
        };
        let ((text, base), known) = (self.text(least, most), &self.header.names);
        let place = |(hint, name)| {
            if known.get(hint) == Some(name) { Some(hint) } else { known.iter().position(|known| known == name) }
        };
        let places: Vec<_> = names.iter().enumerate().map(place).collect();
        self.columns_at(&text, base, &places, &firsts)
            .into_iter()
            .map(|column| column.unwrap_or(Column::NULL))
            .collect()
    }
}
