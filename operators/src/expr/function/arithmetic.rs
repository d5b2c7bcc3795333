//! The arithmetic operators. Null gives null; overflow, division by zero and anything but a number reject the row.

use std::borrow::Cow;

use super::Function;
use crate::data::{Cell, Column, Value};

macro_rules! operator {
    ($name:literal, $on_ints:expr, $on_floats:expr) => {
        Function::new($name, 2..=2, |cells| on_cells($name, cells, $on_ints, $on_floats))
            .with_kernel(|columns, len| on_columns(columns, len, $on_ints, $on_floats))
    };
}

/// For an operator that treats integers as floats.
const AS_FLOATS: Option<fn(i64, i64) -> Option<i64>> = None;

/// `a + b`.
pub static ADD: Function = operator!("add", Some(i64::checked_add), |a, b| a + b);
/// `a - b`.
pub static SUBTRACT: Function = operator!("subtract", Some(i64::checked_sub), |a, b| a - b);
/// `a * b`.
pub static MULTIPLY: Function = operator!("multiply", Some(i64::checked_mul), |a, b| a * b);
/// `a / b`, always a float.
pub static DIVIDE: Function = operator!("divide", AS_FLOATS, |a, b| a / b);
/// `a / b`, cut toward zero if both are integers.
pub static QUOTIENT: Function = operator!("quotient", Some(i64::checked_div), |a, b| a / b);
/// `a % b`, with the sign of `a`.
pub static REMAINDER: Function = operator!("remainder", Some(i64::checked_rem), |a, b| a % b);

#[inline]
fn on_cells(
    name: &str,
    cells: &[Cell<'_>],
    on_ints: Option<impl Fn(i64, i64) -> Option<i64>>,
    on_floats: impl Fn(f64, f64) -> f64,
) -> Result<Value, String> {
    let (left, right) = (cells[0], cells[1]);
    let result = match (left, right, on_ints) {
        (Cell::Null, _, _) | (_, Cell::Null, _) => return Ok(Value::Null),
        (Cell::Int(a), Cell::Int(b), Some(on_ints)) => on_ints(a, b).map(Value::Int),
        _ => {
            let number = |cell: Cell<'_>| {
                cell.as_f64().ok_or_else(|| format!("{name} needs numbers, but `{cell}` is {}", cell.kind()))
            };
            Some(on_floats(number(left)?, number(right)?)).filter(|float| float.is_finite()).map(Value::Float)
        }
    };
    result.ok_or_else(|| match right == Cell::Int(0) {
        true => "division by zero".into(),
        false => format!("{name}({left}, {right}) is out of range"),
    })
}

#[inline]
fn on_columns(
    columns: &[Column],
    len: usize,
    on_ints: Option<impl Fn(i64, i64) -> Option<i64>>,
    on_floats: impl Fn(f64, f64) -> f64,
) -> Option<Column> {
    let is_int = |column: &Column| matches!(column, Column::Int(_) | Column::Same(Value::Int(_)));
    if let Some(on_ints) = on_ints.filter(|_| columns.iter().all(is_int)) {
        let (left, right) = (ints(&columns[0], len)?, ints(&columns[1], len)?);
        return left.iter().zip(right.iter()).map(|(&a, &b)| on_ints(a, b)).collect::<Option<_>>().map(Column::Int);
    }
    let (left, right) = (floats(&columns[0], len)?, floats(&columns[1], len)?);
    let results: Vec<f64> = left.iter().zip(right.iter()).map(|(&a, &b)| on_floats(a, b)).collect();
    results.iter().fold(true, |finite, float| finite & float.is_finite()).then(|| Column::Float(results.into()))
}

/// The `len` rows of a column that holds only integers.
pub fn ints(column: &Column, len: usize) -> Option<Cow<'_, [i64]>> {
    match column {
        Column::Int(ints) => Some(Cow::Borrowed(ints)),
        Column::Same(Value::Int(int)) => Some(vec![*int; len].into()),
        _ => None,
    }
}

/// The `len` rows of a column that holds only integers or only floats, as floats.
pub fn floats(column: &Column, len: usize) -> Option<Cow<'_, [f64]>> {
    match column {
        Column::Float(floats) => Some(Cow::Borrowed(floats)),
        Column::Int(ints) => Some(ints.iter().map(|&int| int as f64).collect()),
        Column::Same(value) => Some(vec![value.cell().as_f64()?; len].into()),
        _ => None,
    }
}
