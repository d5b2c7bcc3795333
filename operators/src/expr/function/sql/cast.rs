//! Conversions to the numeric, boolean and text types of SQL. Null stays null.

use smol_str::{StrExt, ToSmolStr};

use crate::data::{Cell, Column, Value, rows_where};
use crate::expr::Function;
use crate::expr::function::argument::{mismatch, strict, string, whole};
use crate::expr::function::math;

/// The significant decimal digits that a float always holds exactly.
pub const EXACT_DIGITS: i64 = 15;

/// Defines a conversion. Unlike `strict!`, it leaves the function's name out of messages, since users never write it.
macro_rules! conversion {
    ($name:literal, $arity:expr, |$cells:ident| $body:expr) => {
        Function::new($name, $arity, |$cells| if $cells[0].is_null() { Ok(Value::Null) } else { Ok($body.into()) })
    };
}
pub(super) use conversion;

/// `(x, largest)`: rounds to an integer from `-largest - 1` to `largest`. Halves go away from zero.
pub static INTEGER: Function = conversion!("to_integer", 2..=2, |cells| match number(cells[0])? {
    Cell::Float(float) => fit(Cell::Float(float.round()), cells)?,
    other => fit(other, cells)?,
})
.with_kernel(fitting_ints);

/// Like [`INTEGER`], but a number with a fraction is refused.
pub static WHOLE: Function = conversion!("to_whole", 2..=2, |cells| match number(cells[0])? {
    Cell::Float(float) if float.fract() != 0.0 => return Err(format!("{float} is not a whole number")),
    other => fit(other, cells)?,
})
.with_kernel(fitting_ints);

/// A float.
pub static DOUBLE: Function = conversion!("to_double", 1..=1, |cells| number(cells[0])?.as_f64()).with_kernel(doubles);

/// `(x, precision, scale)`: the float nearest to a decimal with `scale` digits after the point.
pub static DECIMAL: Function = conversion!("to_decimal", 3..=3, |cells| {
    let (precision, scale) = (whole(cells[1])?, whole(cells[2])?);
    let rounded = round_to(number(cells[0])?.as_f64().unwrap_or_default(), scale);
    if rounded.abs() >= power_of_ten(precision - scale) {
        return Err(format!("{} is out of range for DECIMAL({precision}, {scale})", cells[0]));
    }
    let is_long = || format!("{:e}", rounded.abs()).find('e').is_some_and(|end| end as i64 > EXACT_DIGITS + 1);
    if rounded.abs() >= power_of_ten(EXACT_DIGITS - scale) && is_long() {
        return Err(format!("{} has more than the {EXACT_DIGITS} digits that a DECIMAL with a scale holds", cells[0]));
    }
    rounded
})
.with_kernel(|columns, _| {
    let [Column::Float(floats), Column::Same(Value::Int(precision)), Column::Same(Value::Int(scale))] = columns else {
        return None;
    };
    let (rounded, limit) = (round_all(floats, *scale), power_of_ten(EXACT_DIGITS.min(*precision) - scale));
    rounded.iter().fold(true, |fits, float| fits & (float.abs() < limit)).then(|| Column::Float(rounded.into()))
});

/// `(x, scale)`: takes the error of binary arithmetic out of a result that has `scale` digits after the point.
pub static RESCALE: Function = conversion!("rescale", 2..=2, |cells| match cells[0] {
    Cell::Float(float) => round_to(float, whole(cells[1])?).into(),
    other => other.to_value(),
})
.with_kernel(|columns, _| {
    let [Column::Float(floats), Column::Same(Value::Int(scale))] = columns else { return None };
    Some(Column::Float(round_all(floats, *scale).into()))
});

/// `(x, digits)`: `round` for a decimal, whose float may lie just below a half.
pub static ROUND: Function = strict!("round", 2..=2, |cells| match (cells[0], whole(cells[1])?) {
    (Cell::Float(float), digits @ 1..=EXACT_DIGITS) => round_to(float, digits).into(),
    _ => math::round(cells)?,
});

/// `(x, scale)`: a decimal as text, with all its digits after the point.
pub static DECIMAL_TEXT: Function = conversion!("decimal_text", 2..=2, |cells| {
    format!("{:.*}", whole(cells[1])? as usize, number(cells[0])?.as_f64().unwrap_or_default())
});

/// A boolean.
pub static BOOLEAN: Function = conversion!("to_boolean", 1..=1, |cells| match cells[0] {
    Cell::Bool(flag) => Some(flag),
    cell => match cell.to_smolstr().trim().to_ascii_lowercase_smolstr().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        "unknown" => None,
        _ => return Err(mismatch("TRUE or FALSE", cell)),
    },
});

/// `(x, length)`: text, which is refused if it has more characters than that. Arrays and objects become JSON.
pub static TEXT: Function = conversion!("to_text", 2..=2, |cells| {
    let (text, length) = (cells[0].to_smolstr(), whole(cells[1])?);
    if text.len() as i64 > length && text.chars().count() as i64 > length {
        return Err(format!("`{text:.80}` is longer than {length} characters"));
    }
    text
})
.with_kernel(|columns, _| {
    let [texts @ Column::Str(strings), Column::Same(Value::Int(length))] = columns else { return None };
    let longest = strings.spans.iter().fold(0, |longest, (start, end)| longest.max(end - start));
    (i64::from(longest) <= *length).then(|| texts.clone())
});

/// Bytes, which are held as their hexadecimal digits in lower case.
pub static BINARY: Function = conversion!("to_binary", 1..=1, |cells| match string(cells[0])? {
    digits if digits.len() % 2 == 0 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
        digits.to_ascii_lowercase_smolstr()
    }
    _ => return Err(mismatch("pairs of hexadecimal digits", cells[0])),
});

/// The number that a value is or spells.
pub(super) fn number(cell: Cell<'_>) -> Result<Cell<'static>, String> {
    let found = match cell {
        Cell::Int(int) => Some(Cell::Int(int)),
        Cell::Float(float) => Some(Cell::Float(float)),
        Cell::Str(text) | Cell::Big(text) => {
            text.trim().parse().map(Cell::Int).or_else(|_| text.trim().parse().map(Cell::Float)).ok()
        }
        _ => None,
    };
    match found.ok_or_else(|| mismatch("a number", cell))? {
        Cell::Float(float) if !float.is_finite() => Err(format!("expected a finite number, not `{cell}`")),
        number => Ok(number),
    }
}

fn fit(number: Cell<'_>, cells: &[Cell<'_>]) -> Result<i64, String> {
    let largest = whole(cells[1])?;
    let fitting = number.as_i64().filter(|int| (!largest..=largest).contains(int));
    fitting.ok_or_else(|| format!("{} is out of range: the type goes up to {largest}", cells[0]))
}

fn fitting_ints(columns: &[Column], _: usize) -> Option<Column> {
    let [column @ Column::Int(ints), Column::Same(Value::Int(largest))] = columns else { return None };
    let fits = || ints.iter().fold(true, |fits, int| fits & (!largest..=*largest).contains(int));
    (*largest == i64::MAX || fits()).then(|| column.clone())
}

fn doubles(columns: &[Column], _: usize) -> Option<Column> {
    match &columns[0] {
        Column::Float(floats) if rows_where(floats, |float| !float.is_finite()).is_empty() => Some(columns[0].clone()),
        Column::Int(ints) => Some(Column::Float(ints.iter().map(|&int| int as f64).collect())),
        _ => None,
    }
}

fn power_of_ten(exponent: i64) -> f64 {
    10_f64.powi(exponent as i32)
}

fn round_to(float: f64, scale: i64) -> f64 {
    round_by(float, power_of_ten(scale))
}

fn round_all(floats: &[f64], scale: i64) -> Vec<f64> {
    let factor = power_of_ten(scale);
    floats.iter().map(|&float| round_by(float, factor)).collect()
}

/// Rounds halves away from zero, as they are written: 1.005 is a half, though its float lies just below one.
#[inline]
fn round_by(float: f64, factor: f64) -> f64 {
    let scaled = float * factor;
    match scaled.abs() < power_of_ten(EXACT_DIGITS) {
        true => (scaled * (1.0 + f64::EPSILON)).round() / factor + 0.0,
        false => float,
    }
}
