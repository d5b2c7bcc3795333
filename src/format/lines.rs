//! Plain text: each line is an event with the field `line`.

use weir_operators::data::{Cell, Column, ColumnBuilder, Records};

use super::chunk::same_name;
use super::split::{NOT_UTF8, Piece, text_of};
use super::{BadRow, Chunk, Wanted};

/// The one field.
pub(super) const FIELD: &str = "line";

#[derive(Debug)]
struct Texts(Column);

impl Records for Texts {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        field(FIELD, self.0.cell(record));
    }
}

pub(super) fn decode(piece: Piece, wanted: &Wanted) -> Chunk {
    let (text, mut flaws) = text_of(&piece.bytes);
    let mut column = ColumnBuilder::with_capacity(piece.lines as usize);
    let (mut lines, mut bad, mut start) = (Vec::new(), Vec::new(), 0);
    for (end, line) in memchr::memchr_iter(b'\n', &piece.bytes).zip(piece.first_line..) {
        let record = &text[std::mem::replace(&mut start, end + 1)..end];
        if flaws.before(end) {
            bad.push(BadRow::new(lines.len(), line, record.as_bytes(), NOT_UTF8));
        } else {
            column.push(Cell::Str(record.strip_suffix('\r').unwrap_or(record)));
            lines.push(line);
        }
    }
    let column = column.finish();
    let columns =
        wanted.needs.fields.iter().map(|name| same_name(name, FIELD, wanted.any_case).then(|| column.clone()));
    let chunk = Chunk { bad, ..Chunk::new(wanted, lines.len(), piece.first_line, columns) };
    chunk.on_lines(lines).with_records(wanted, Texts(column))
}
