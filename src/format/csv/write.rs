//! Writes CSV rows.

use std::io::{self, BufRead, Write};

use weir_operators::data::Cell;

use super::Dialect;
use super::cell::needs_guard;
use crate::format::Format;
use crate::format::json::write_value;

/// The first cell of a row that has only empty ones, so that it is not taken for a blank row.
const EMPTY_CELL: &[u8; 2] = b"\"\"";

/// Appends one row of a file in a format that [is CSV](Format::is_csv).
pub fn csv_row<'a>(format: Format, cells: impl Iterator<Item = Cell<'a>>, out: &mut Vec<u8>) {
    Dialect::of(format).write_row(cells, out);
}

impl Dialect {
    /// Appends one row. Null and a float that is not finite are empty, and an array or object is its JSON.
    #[inline]
    pub(in crate::format) fn write_row<'a>(self, cells: impl Iterator<Item = Cell<'a>>, out: &mut Vec<u8>) {
        let start = out.len();
        for cell in cells {
            match cell {
                Cell::Null => {}
                Cell::Float(float) if !float.is_finite() => {}
                Cell::Str(text) => self.write_text(text, out),
                Cell::Array(_) | Cell::Object(_) => self.write_text(&cell.to_value().to_string(), out),
                _ => write_value(cell, out),
            }
            out.push(self.separator);
        }
        out.truncate(out.len().saturating_sub(1).max(start));
        if out[start..].iter().all(|&byte| byte == self.separator) {
            out.splice(start..start, *EMPTY_CELL);
        }
        out.push(b'\n');
    }

    fn write_text(self, text: &str, out: &mut Vec<u8>) {
        let guard: &[u8] = if self.guarded && needs_guard(text) { b"'" } else { b"" };
        let special = |byte: u8| (byte == self.separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        let any_special = |bytes: &[u8]| bytes.iter().fold(false, |any, &byte| any | special(byte));
        // A last block that overlaps the others spares a long text its tail of single bytes.
        let needs_quotes = match text.as_bytes().last_chunk::<16>() {
            Some(last) => text.as_bytes().as_chunks::<16>().0.iter().chain([last]).any(|block| any_special(block)),
            None => any_special(text.as_bytes()),
        };
        if guard.is_empty() && !needs_quotes {
            return out.extend_from_slice(text.as_bytes());
        }
        out.push(b'"');
        out.extend_from_slice(guard);
        let mut from = 0;
        for quote in memchr::memchr_iter(b'"', text.as_bytes()) {
            out.extend_from_slice(&text.as_bytes()[from..=quote]);
            from = quote;
        }
        out.extend_from_slice(&text.as_bytes()[from..]);
        out.push(b'"');
    }
}

/// Copies the rows of a file that [`Dialect::write_row`] wrote, without its header, and pads each to `width` cells.
pub(in crate::format) fn widen(
    mut old: impl BufRead,
    new: &mut impl Write,
    dialect: Dialect,
    width: usize,
) -> io::Result<()> {
    let (mut record, mut cells, mut quoted, mut is_header) = (Vec::new(), 1, false, true);
    loop {
        let from = record.len();
        if old.read_until(b'\n', &mut record)? == 0 {
            return Ok(());
        }
        for &byte in &record[from..] {
            quoted ^= byte == b'"';
            cells += usize::from(byte == dialect.separator && !quoted);
        }
        if quoted {
            continue;
        }
        record.pop();
        record.extend(std::iter::repeat_n(dialect.separator, width.saturating_sub(cells)).chain([b'\n']));
        if !std::mem::take(&mut is_header) {
            new.write_all(&record)?;
        }
        record.clear();
        cells = 1;
    }
}
