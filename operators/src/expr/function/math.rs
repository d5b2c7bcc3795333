//! Mathematical functions. A result that is not a finite number rejects the row.

use super::Function;
use super::argument::{mismatch, number, strict, whole};
use crate::data::{Cell, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    strict!("abs", 1..=1, |cells| abs(cells[0])?),
    strict!("sign", 1..=1, |cells| number(cells[0])?.partial_cmp(&0.0).map(|order| order as i64)),
    strict!("floor", 1..=1, |cells| to_whole(cells[0], f64::floor)?),
    strict!("ceil", 1..=1, |cells| to_whole(cells[0], f64::ceil)?),
    strict!("round", 1..=2, |cells| round(cells)?),
    strict!("sqrt", 1..=1, |cells| real(cells[0], f64::sqrt)?),
    strict!("exp", 1..=1, |cells| real(cells[0], f64::exp)?),
    strict!("ln", 1..=1, |cells| real(cells[0], f64::ln)?),
    strict!("log2", 1..=1, |cells| real(cells[0], f64::log2)?),
    strict!("log10", 1..=1, |cells| real(cells[0], f64::log10)?),
    strict!("sin", 1..=1, |cells| real(cells[0], f64::sin)?),
    strict!("cos", 1..=1, |cells| real(cells[0], f64::cos)?),
    strict!("tan", 1..=1, |cells| real(cells[0], f64::tan)?),
    strict!("asin", 1..=1, |cells| real(cells[0], f64::asin)?),
    strict!("acos", 1..=1, |cells| real(cells[0], f64::acos)?),
    strict!("atan", 1..=1, |cells| real(cells[0], f64::atan)?),
    strict!("radians", 1..=1, |cells| real(cells[0], f64::to_radians)?),
    strict!("degrees", 1..=1, |cells| real(cells[0], f64::to_degrees)?),
    strict!("atan2", 2..=2, |cells| number(cells[1]).and_then(|x| real(cells[0], |y| y.atan2(x)))?),
    strict!("pow", 2..=2, |cells| number(cells[1]).and_then(|power| real(cells[0], |x| x.powf(power)))?),
    strict!("clamp", 3..=3, |cells| clamp(cells)?),
    Function::new("pi", 0..=0, |_| Ok(std::f64::consts::PI.into())),
    Function::new("least", 1..=usize::MAX, |cells| extreme(cells, true)),
    Function::new("greatest", 1..=usize::MAX, |cells| extreme(cells, false)),
];

/// `floor` of the milliseconds in a duration.
pub static WHOLE_MILLIS: Function = strict!("floor", 1..=1, |cells| to_whole(cells[0], floor_as_written)?);

/// Rounds down a product or a quotient of decimals. As floats, 0.3 / 0.1 falls just short of 3.
pub(super) fn floor_as_written(float: f64) -> f64 {
    let is_whole = (float.round() - float).abs() <= 2.0 * f64::EPSILON * float.abs();
    if is_whole { float.round() } else { float.floor() }
}

fn real(cell: Cell<'_>, apply: impl Fn(f64) -> f64) -> Result<f64, String> {
    Some(apply(number(cell)?)).filter(|result| result.is_finite()).ok_or_else(|| format!("no result for {cell}"))
}

fn abs(cell: Cell<'_>) -> Result<Value, String> {
    match cell {
        Cell::Int(int) if int != i64::MIN => Ok(int.abs().into()),
        _ => real(cell, f64::abs).map(Value::from),
    }
}

/// Rounds by `rule`, to an integer if the result fits in one.
fn to_whole(cell: Cell<'_>, rule: impl Fn(f64) -> f64) -> Result<Value, String> {
    if let Cell::Int(_) | Cell::Big(_) = cell {
        return Ok(cell.to_value());
    }
    let rounded = real(cell, rule)?;
    Ok(Cell::Float(rounded).as_i64().map_or(rounded.into(), Value::Int))
}

/// Halves go away from zero.
pub(super) fn round(cells: &[Cell<'_>]) -> Result<Value, String> {
    let digits = cells.get(1).map_or(Ok(0), |&digits| whole(digits))?.clamp(-308, 308) as i32;
    let scale = 10_f64.powi(digits.abs());
    match (cells[0], digits) {
        (_, 0) | (Cell::Int(_), 1..) => to_whole(cells[0], f64::round),
        (Cell::Int(int), -18..0) => {
            let (int, unit) = (i128::from(int), 10_i128.pow(digits.unsigned_abs()));
            let rounded = (int + int.signum() * unit / 2) / unit * unit;
            Ok(i64::try_from(rounded).map_or(Value::Float(rounded as f64), Value::Int))
        }
        (cell, ..0) => to_whole(Cell::Float(number(cell)?), |x| (x / scale).round() * scale),
        (cell, _) => {
            let float = number(cell)?;
            // One with no digit that far down stays as it is.
            Ok(if (float * scale).abs() < 1e16 { (float * scale).round() / scale } else { float }.into())
        }
    }
}

fn clamp(cells: &[Cell<'_>]) -> Result<Value, String> {
    extreme(&[extreme(&cells[..2], false)?.cell(), cells[2]], true)
}

/// The least or the greatest of the values that are not null.
fn extreme(cells: &[Cell<'_>], least: bool) -> Result<Value, String> {
    let mut present = cells.iter().copied().filter(|cell| !cell.is_null());
    let first = present.next().unwrap_or(Cell::Null);
    let pick = present.try_fold(first, |best, cell| match cell.compare(best) {
        Some(order) => Ok(if order.is_ne() && order.is_lt() == least { cell } else { best }),
        None => Err(mismatch(best.kind(), cell)),
    });
    pick.map(Cell::to_value)
}
