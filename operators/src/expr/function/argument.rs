//! Reading a function's arguments as the types that it needs.

use crate::data::{Cell, Value};

/// The longest string that a function may make, in bytes.
pub const MAX_TEXT: usize = 64 << 20;

/// Says that `cell` is not what was `wanted`.
pub fn mismatch(wanted: &str, cell: Cell<'_>) -> String {
    match cell {
        Cell::Null => format!("expected {wanted}, but the value is missing"),
        _ => format!("expected {wanted}, but `{:.80}` is {}", cell.to_string(), cell.kind()),
    }
}

/// Any number.
pub fn number(cell: Cell<'_>) -> Result<f64, String> {
    cell.as_f64().ok_or_else(|| mismatch("a number", cell))
}

/// A number with no fraction.
pub fn whole(cell: Cell<'_>) -> Result<i64, String> {
    cell.as_whole().ok_or_else(|| mismatch("a whole number", cell))
}

/// A string.
pub fn string(cell: Cell<'_>) -> Result<&str, String> {
    cell.as_str().ok_or_else(|| mismatch("a string", cell))
}

/// A string, or a number or boolean as it is written: a file's `404` may be meant as text.
pub fn text(cell: Cell<'_>) -> Result<std::borrow::Cow<'_, str>, String> {
    match cell {
        Cell::Str(text) | Cell::Big(text) => Ok(text.into()),
        Cell::Bool(_) | Cell::Int(_) | Cell::Float(_) => Ok(cell.to_string().into()),
        _ => Err(mismatch("text", cell)),
    }
}

/// The elements of an array.
pub fn array(cell: Cell<'_>) -> Result<&[Value], String> {
    if let Cell::Array(items) = cell { Ok(items) } else { Err(mismatch("an array", cell)) }
}

/// A position among `len` items, counted from the end if it is negative. It may lie outside them.
pub fn position(cell: Cell<'_>, len: usize) -> Result<i64, String> {
    whole(cell).map(|index| if index < 0 { index + len as i64 } else { index })
}

/// Refuses to make a string of more than [`MAX_TEXT`] bytes.
pub fn room_for(bytes: usize) -> Result<(), String> {
    if bytes > MAX_TEXT { Err(format!("the text would be longer than {} MiB", MAX_TEXT >> 20)) } else { Ok(()) }
}

/// Refuses a value that is too deep or too large. One that is fed back into itself would grow without bound.
pub fn bounded(value: Value) -> Result<Value, String> {
    const DEEPEST: usize = 64;
    const LARGEST: usize = 1 << 24;
    match room_after(&value, LARGEST, DEEPEST) {
        Some(_) => Ok(value),
        None => Err(format!("the value is over {DEEPEST} deep or {LARGEST} items and bytes")),
    }
}

/// What is left of `room` after a value, if it fits there and in `depth` levels.
fn room_after(value: &Value, room: usize, depth: usize) -> Option<usize> {
    let inner = |room: usize, item| room_after(item, room.checked_sub(1)?, depth.checked_sub(1)?);
    match value {
        Value::Str(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, inner),
        Value::Object(fields) => fields.iter().map(|(_, item)| item).try_fold(room, inner),
        _ => Some(room),
    }
}

/// Defines a function that gives null if any argument is null. The body gives anything that converts to a value.
macro_rules! strict {
    ($name:literal, $arity:expr, |$cells:ident| $body:expr) => {
        $crate::expr::Function::new($name, $arity, |$cells| {
            if $cells.iter().any(|cell| cell.is_null()) {
                return Ok($crate::data::Value::Null);
            }
            let apply = |$cells: &[$crate::data::Cell<'_>]| -> Result<$crate::data::Value, String> { Ok($body.into()) };
            apply($cells).map_err(|cause| format!("{}: {cause}", $name))
        })
    };
}
pub(crate) use strict;
