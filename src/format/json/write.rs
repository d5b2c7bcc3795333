//! Writes events as JSON.

use weir_operators::data::{Cell, Events, Json};

/// Appends a row as a JSON object, without its null fields.
pub fn json_event(events: &Events<'_>, row: usize, out: &mut Vec<u8>) {
    out.push(b'{');
    events.visit(row, &mut |name, cell| {
        if !cell.is_null() {
            write_value(Cell::Str(name), out);
            out.push(b':');
            write_value(cell, out);
            out.push(b',');
        }
    });
    out.pop_if(|last| *last == b',');
    out.push(b'}');
}

/// Appends a value.
#[inline(always)]
pub(in crate::format) fn write_value(cell: Cell<'_>, out: &mut Vec<u8>) {
    match cell {
        Cell::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
        Cell::Str(text)
            if !text.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\')) =>
        {
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
        }
        // A vector takes any write, and every cell has a JSON form.
        Cell::Float(float) => _ = serde_json::to_writer(out, &float),
        _ => _ = serde_json::to_writer(out, &Json(cell)),
    }
}
