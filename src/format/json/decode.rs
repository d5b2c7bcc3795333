//! Turns a piece of JSON text into columns.

use std::sync::Arc;

use weir_operators::data::Value;

use super::document::value_end;
use super::records::Objects;
use super::select::Selector;
use super::{Scanner, layout, parse_json};
use crate::format::simd::count_lines;
use crate::format::split::{NOT_UTF8, Piece, text_of};
use crate::format::{BadRow, Chunk, Wanted};

/// Decodes JSON Lines.
pub(in crate::format) fn decode_lines(piece: Piece, wanted: &Wanted) -> Chunk {
    decode(piece, wanted, false)
}

/// Decodes objects that each have a line to themselves or, if `multiline`, have any white space in and between them.
pub(super) fn decode(piece: Piece, wanted: &Wanted, multiline: bool) -> Chunk {
    let (bytes, expected) = (&piece.bytes, piece.lines as usize);
    let (text, mut flaws) = text_of(bytes);
    if let Some((columns, spans)) =
        (!multiline && flaws.is_empty()).then(|| layout::decode(&text, expected, wanted)).flatten()
    {
        let objects = Objects { bytes: Arc::new(piece.bytes), spans, unusual: Vec::new() };
        return Chunk::new(wanted, expected, piece.first_line, columns).with_records(wanted, objects);
    }
    let mut scanner = Scanner::new(&text, multiline);
    let mut selector = Selector::new(wanted.needs.fields.iter(), wanted.any_case, expected);
    let (mut spans, mut lines) = (Vec::with_capacity(expected), Vec::with_capacity(expected));
    let (mut unusual, mut bad) = (Vec::new(), Vec::new());
    let (mut line, mut counted) = (piece.first_line, 0);
    loop {
        while scanner.eat(b'\n') {
            line += u64::from(!multiline);
        }
        let start = scanner.at;
        if start == bytes.len() {
            break;
        }
        if multiline {
            line += count_lines(&bytes[std::mem::replace(&mut counted, start)..start]);
        }
        let mut flawed = false;
        let added = selector.add(&mut scanner, |scanner| {
            flawed = flaws.before(scanner.at);
            !flawed && (multiline || at_line_end(scanner))
        });
        if !added {
            let rest = &bytes[start..];
            let length = if multiline { value_end(rest) } else { memchr::memchr(b'\n', rest) };
            scanner.at = start + length.unwrap_or(rest.len());
            let record = &text[start..scanner.at];
            match if flaws.before(scanner.at) || flawed { Err(NOT_UTF8.into()) } else { object(record) } {
                Ok(object) => selector.add_value(&object),
                Err(cause) => {
                    bad.push(BadRow::new(lines.len(), line, record.as_bytes(), cause));
                    continue;
                }
            }
            unusual.push(lines.len());
        }
        spans.push((start as u32, scanner.at as u32));
        lines.push(line);
    }
    let chunk = Chunk { bad, ..Chunk::new(wanted, lines.len(), piece.first_line, selector.finish()) };
    chunk.on_lines(lines).with_records(wanted, Objects { bytes: Arc::new(piece.bytes), spans, unusual })
}

#[inline(always)]
fn at_line_end(scanner: &mut Scanner<'_>) -> bool {
    scanner.skip_space();
    scanner.peek() == b'\n'
}

fn object(record: &str) -> Result<Value, String> {
    match parse_json(record)? {
        object @ Value::Object(_) => Ok(object),
        other => Err(format!("an event is a JSON object, and this is {}", other.cell().kind())),
    }
}
