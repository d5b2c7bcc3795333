//! Functions of arrays and objects, and the `in` operator.

use super::Function;
use super::argument::{bounded, mismatch, position, strict};
use crate::data::{Cell, Column, Value, descend, key_hash};

/// `[a, b, ...]`.
pub static ARRAY: Function = Function::new("array", 0..=usize::MAX, |cells| {
    bounded(Value::Array(cells.iter().map(|cell| cell.to_value()).collect()))
});

/// `a in b`: a part of a string, an element of an array, or several elements of one. It is never null.
pub static IN: Function = Function::new("in", 2..=2, |cells| Ok(is_in(cells[0], cells[1]).into())).with_kernel(look_up);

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

/// Hashes an array that all rows share, such as a long list in a variable, instead of scanning it for each.
fn look_up(columns: &[Column], len: usize) -> Option<Column> {
    const WORTH_HASHING: usize = 16;
    let [parts, Column::Same(whole @ Value::Array(items))] = columns else { return None };
    if len.min(items.len()) < WORTH_HASHING {
        return None;
    }
    let hash = |cell: &Cell<'_>| key_hash(0, *cell);
    let mut table = hashbrown::HashTable::with_capacity(items.len());
    for item in items.iter().map(Value::cell) {
        table.entry(hash(&item), |known| *known == item, hash).or_insert(item);
    }
    let found = |row| match parts.cell(row) {
        several @ Cell::Array(_) => is_in(several, whole.cell()),
        part => table.find(hash(&part), |item| *item == part).is_some(),
    };
    Some(Column::Bool((0..len).map(found).collect()))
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
