//! Turns a piece of a CSV file into columns.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use weir_operators::data::{Cell, Column, ColumnBuilder, Name, Records};

use super::cell::is_plain_text;
use super::header::Header;
use super::scan;
use crate::format::simd::{count_lines, window};
use crate::format::split::{Flaws, NOT_UTF8, Piece, text_of};
use crate::format::{BadRow, Chunk, Wanted, number};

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
    let plain = broken.is_empty() && flaws.is_empty() && !header.dialect.may_mix_marks(&rows.bytes);
    rows.firsts = match plain && rows.is_rectangular(piece.lines as usize) {
        true => (0..piece.lines as u32).map(|row| row * header.names.len() as u32).collect(),
        false => rows.sift(piece.first_line, &broken, flaws, &mut lines, &mut bad),
    };
    let column = |name: &str| Some(rows.column(&text, 0, &rows.firsts, wanted.position(&header.names, name)?));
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
            } else if let Some(cell) = self.header.dialect.ambiguous(&self.bytes[record.clone()]) {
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
            first = next;
        }
        firsts
    }

    /// The text from one row to another, each given by its first cell, and its offset.
    fn text(&self, from: u32, to: u32) -> (Cow<'_, str>, usize) {
        let (start, end) =
            (self.starts[from as usize] as usize, self.starts[to as usize + self.header.names.len()] as usize);
        (text_of(&self.bytes[start..end]).0, start)
    }

    /// Gives the start and end of a column's cell, for the first cell of any row.
    #[inline(always)]
    fn spans(&self, column: usize) -> impl Fn(u32) -> Range<usize> + Copy {
        let (starts, bytes, is_last) =
            (self.starts.get(column..).unwrap_or_default(), &*self.bytes, column + 1 == self.header.names.len());
        move |first| {
            let (end, start) = (starts[first as usize + 1] as usize - 1, starts[first as usize] as usize);
            start..end - usize::from(is_last && bytes[start..end].ends_with(b"\r"))
        }
    }

    /// The value of a row's cell. `text` is the piece from the offset `base` on.
    #[inline(always)]
    fn cell<'a>(&self, text: &'a str, base: usize, first: u32, column: usize, scratch: &'a mut String) -> Cell<'a> {
        let Range { start, end } = self.spans(column)(first);
        let raw = &text[start - base..end - base];
        if !self.header.text[column] {
            return self.header.dialect.typed(raw, &self.bytes[start..], scratch);
        }
        Some(self.header.dialect.text(raw, scratch)).filter(|text| !text.is_empty()).map_or(Cell::Null, Cell::Str)
    }

    /// Reads a column of some rows. After each cell, those that are of the same plain kind are read in a loop for that kind alone.
    fn column(&self, text: &str, base: usize, firsts: &[u32], column: usize) -> Column {
        let (mut builder, mut scratch) = (ColumnBuilder::with_capacity(firsts.len()), String::new());
        while let Some((&first, later)) = firsts[builder.len()..].split_first() {
            builder.push(self.cell(text, base, first, column, &mut scratch));
            let cells = later.iter().copied().map(self.spans(column));
            match &mut builder {
                ColumnBuilder::Int(items) => {
                    numbers(&self.bytes, cells, items, |cell| if let Cell::Int(int) = cell { Some(int) } else { None })
                }
                ColumnBuilder::Float(items) => {
                    numbers(
                        &self.bytes,
                        cells,
                        items,
                        |cell| if let Cell::Float(float) = cell { Some(float) } else { None },
                    )
                }
                ColumnBuilder::Str(all, spans) if !self.header.dialect.padded => words(&self.bytes, cells, all, spans),
                _ => {}
            }
        }
        builder.finish()
    }
}

/// Adds cells for as long as they are plain numbers of the `kind`.
#[inline(never)]
fn numbers<T>(
    bytes: &[u8],
    cells: impl Iterator<Item = Range<usize>>,
    items: &mut Vec<T>,
    kind: impl Fn(Cell<'_>) -> Option<T>,
) {
    for cell in cells {
        match number::plain(bytes, cell.start).filter(|(_, end)| *end == cell.end).and_then(|(number, _)| kind(number))
        {
            Some(number) => items.push(number),
            None => return,
        }
    }
}

/// Adds cells for as long as they are plain text.
#[inline(never)]
fn words(bytes: &[u8], cells: impl Iterator<Item = Range<usize>>, text: &mut String, spans: &mut Vec<(u32, u32)>) {
    let (mut more, mut end) = (Vec::new(), text.len() as u32);
    for cell in cells.take_while(|cell| is_plain_text(&bytes[cell.clone()])) {
        // A copy of a fixed length is a single instruction.
        let length = more.len() + cell.len();
        more.extend_from_slice(&window::<16>(bytes, cell.start));
        if cell.len() > 16 {
            more.extend_from_slice(&bytes[cell.start + 16..cell.end]);
        }
        more.truncate(length);
        spans.push((end, end + cell.len() as u32));
        end += cell.len() as u32;
    }
    text.push_str(&text_of(&more).0);
}

impl Records for Rows {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        let (first, names, mut scratch) = (self.firsts[record], &self.header.names, String::new());
        let (text, start) = self.text(first, first);
        for (column, name) in names.iter().enumerate() {
            field(name, self.cell(&text, start, first, column, &mut scratch));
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
        let column =
            |place: Option<usize>| place.map_or(Column::NULL, |place| self.column(&text, base, &firsts, place));
        names.iter().enumerate().map(place).map(column).collect()
    }
}
