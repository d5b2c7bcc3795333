//! Functions of arrays and objects, and the `in` operator.

use super::Function;
use super::argument::{bounded, mismatch, position, strict};
use crate::data::{Cell, Value, descend};

/// `[a, b, ...]`.
pub static ARRAY: Function = Function::new("array", 0..=usize::MAX, |cells| {
    bounded(Value::Array(cells.iter().map(|cell| cell.to_value()).collect()))
});

/// `a in b`: a part of a string, an element of an array, or several elements of one. It is never null.
pub static IN: Function = Function::new("in", 2..=2, |cells| Ok(is_in(cells[0], cells[1]).into()));

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("len", 1..=1, |cells| length(cells[0]).map(Value::Int).map_err(|cause| format!("len: {cause}"))),
    strict!("get", 2..=2, |cells| get(cells[0], cells[1])?),
];

pub(super) fn is_in(part: Cell<'_>, whole: Cell<'_>) -> bool {
    match (part, whole) {
        (Cell::Str(part), Cell::Str(whole)) => whole.contains(part),
        (Cell::Array(parts), Cell::Array(items)) => parts.iter().all(|part| items.contains(part)),
        (_, Cell::Array(items)) => items.iter().any(|item| item.cell() == part),
        _ => false,
    }
}

pub(super) fn length(cell: Cell<'_>) -> Result<i64, String> {
    match cell {
        Cell::Str(text) => Ok(text.chars().count() as i64),
        Cell::Array(items) => Ok(items.len() as i64),
        _ => Err(mismatch("a string or an array", cell)),
    }
}

fn get(container: Cell<'_>, key: Cell<'_>) -> Result<Value, String> {
    match container {
        Cell::Array(items) => {
            let index = usize::try_from(position(key, items.len())?).ok();
            Ok(index.and_then(|index| items.get(index)).cloned().into())
        }
        Cell::Object(_) => Ok(descend(container, &key.key_text()).to_value()),
        _ => Err(mismatch("an array or an object", container)),
    }
}
