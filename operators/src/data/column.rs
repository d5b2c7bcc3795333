//! Typed columns. A field whose type varies, or that is null in some rows, takes the mixed form: nothing is coerced.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Buffer, Cell, Strings, Value, rows_where, wire};

/// The values of one field over the rows of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Column {
    /// One value for any number of rows.
    Same(Value),
    /// Booleans.
    Bool(Buffer<bool>),
    /// Integers.
    Int(#[serde(with = "wire::integers")] Buffer<i64>),
    /// Floats.
    Float(#[serde(with = "wire::floats")] Buffer<f64>),
    /// Strings.
    Str(Strings),
    /// Anything.
    Mixed(Buffer<Value>),
}

/// A column as a loop over its rows reads it best: numbers need no look at the storage under them.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    /// Integers.
    Int(&'a [i64]),
    /// Floats.
    Float(&'a [f64]),
    /// Booleans.
    Bool(&'a [bool]),
    /// One value for all rows.
    Same(Cell<'a>),
    /// Any other column.
    Other(&'a Column),
}

impl<'a> Cells<'a> {
    /// The value of a row.
    #[inline(always)]
    pub fn cell(self, row: usize) -> Cell<'a> {
        match self {
            Cells::Int(items) => Cell::Int(items[row]),
            Cells::Float(items) => Cell::Float(items[row]),
            Cells::Bool(items) => Cell::Bool(items[row]),
            Cells::Same(cell) => cell,
            Cells::Other(column) => column.cell(row),
        }
    }
}

impl Column {
    /// Readies the column for a loop over its rows.
    pub fn cells(&self) -> Cells<'_> {
        match self {
            Column::Int(items) => Cells::Int(items),
            Column::Float(items) => Cells::Float(items),
            Column::Bool(items) => Cells::Bool(items),
            Column::Same(value) => Cells::Same(value.cell()),
            _ => Cells::Other(self),
        }
    }

    /// Null in every row.
    pub const NULL: Column = Column::Same(Value::Null);

    /// The number of rows, unless it has one value for any number.
    pub(crate) fn stored_len(&self) -> Option<usize> {
        match self {
            Column::Same(_) => None,
            Column::Bool(items) => Some(items.len()),
            Column::Int(items) => Some(items.len()),
            Column::Float(items) => Some(items.len()),
            Column::Str(strings) => Some(strings.spans.len()),
            Column::Mixed(items) => Some(items.len()),
        }
    }

    /// Borrows the value of a row.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Column::Same(value) => value.cell(),
            Column::Bool(items) => Cell::Bool(items[row]),
            Column::Int(items) => Cell::Int(items[row]),
            Column::Float(items) => Cell::Float(items[row]),
            Column::Str(strings) => Cell::Str(strings.get(row)),
            Column::Mixed(items) => items[row].cell(),
        }
    }

    /// Copies the value of a row, sharing what can be shared.
    #[inline]
    pub fn value(&self, row: usize) -> Value {
        match self {
            Column::Same(value) => value.clone(),
            Column::Mixed(items) => items[row].clone(),
            _ => self.cell(row).to_value(),
        }
    }

    /// The rows in `range`.
    pub fn slice(&self, range: Range<usize>) -> Column {
        match self {
            Column::Same(_) => self.clone(),
            Column::Bool(items) => Column::Bool(items.slice(range)),
            Column::Int(items) => Column::Int(items.slice(range)),
            Column::Float(items) => Column::Float(items.slice(range)),
            Column::Str(s) => Column::Str(Strings { text: s.text.clone(), spans: s.spans.slice(range) }),
            Column::Mixed(items) => Column::Mixed(items.slice(range)),
        }
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Column {
        match self {
            Column::Same(_) => self.clone(),
            Column::Bool(items) => Column::Bool(items.take(rows)),
            Column::Int(items) => Column::Int(items.take(rows)),
            Column::Float(items) => Column::Float(items.take(rows)),
            Column::Str(s) => Column::Str(Strings { text: s.text.clone(), spans: s.spans.take(rows) }),
            Column::Mixed(items) => Column::Mixed(items.take(rows)),
        }
    }

    /// The rows, out of `len`, that hold `true`.
    pub fn true_rows(&self, len: usize) -> Vec<u32> {
        match self {
            Column::Bool(flags) => rows_where(flags, |flag| flag),
            _ => (0..len as u32).filter(|&row| self.cell(row as usize).is_true()).collect(),
        }
    }

    /// Whether the two are clones of one column of strings or integers.
    pub(super) fn is_clone_of(&self, other: &Column) -> bool {
        match (self, other) {
            (Column::Str(a), Column::Str(b)) => Arc::ptr_eq(&a.text, &b.text) && std::ptr::eq(&*a.spans, &*b.spans),
            (Column::Int(a), Column::Int(b)) => std::ptr::eq(&**a, &**b),
            _ => false,
        }
    }
}
