//! The functions that only SQL has, or that it defines in its own way. They have no names of their own in programs.

pub mod cast;
pub mod text;
pub mod time;

use super::Function;
use crate::data::{Cell, Value};

/// `x IN (...)`, for a sorted array of constants: null if `x` is, or if it is not found and the array has a null.
pub static IN_SORTED: Function = Function::new("in", 2..=2, |cells| {
    let items = super::argument::array(cells[1])?;
    let found = items.binary_search_by(|item| item.cell().total_order(cells[0])).is_ok();
    let unknown = cells[0].is_null() || !found && items.first().is_some_and(Value::is_null);
    Ok((!unknown).then_some(found).into())
});

/// Its argument, which must not be null.
pub static NOT_NULL: Function = Function::new("not_null", 1..=1, |cells| match cells[0] {
    Cell::Null => Err("it is NOT NULL, and the row has no value for it".into()),
    cell => Ok(cell.to_value()),
})
.with_kernel(|columns, _| {
    use crate::data::Column::{Mixed, Same};
    (!matches!(columns[0], Mixed(_) | Same(_))).then(|| columns[0].clone())
});
