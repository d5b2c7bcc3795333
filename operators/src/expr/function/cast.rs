//! Conversions between types, and the functions that deal with null.

use smol_str::ToSmolStr;

use super::Function;
use super::argument::{mismatch, room_for, strict, text};
use crate::data::{Cell, Column, Json, Name, Value};

/// Whether the numeric casts act on a value. They leave strings and booleans alone.
pub static CASTABLE: Function =
    Function::new("castable", 1..=1, |cells| Ok((!matches!(cells[0], Cell::Str(_) | Cell::Bool(_))).into()))
        .with_kernel(|columns, _| {
            matches!(columns[0], Column::Int(_) | Column::Float(_)).then(|| Column::Same(true.into()))
        });

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("int", 1..=1, |cells| numeric(cells[0], to_integer)),
    Function::new("long", 1..=1, |cells| numeric(cells[0], to_integer)),
    Function::new("double", 1..=1, |cells| numeric(cells[0], |cell| cell.as_f64().map(Value::Float))),
    Function::new("float", 1..=1, |cells| numeric(cells[0], to_single)),
    Function::new("bool", 1..=1, |cells| Ok(truth(cells[0]).into())),
    strict!("string", 1..=1, |cells| within_limit(cells[0].to_smolstr())?),
    strict!("number", 1..=1, |cells| parse_number(cells[0])?),
    strict!("to_json", 1..=1, |cells| within_limit(Json(cells[0]).to_smolstr())?),
    strict!("parse_json", 1..=1, |cells| parse_json(&text(cells[0])?)?),
    Function::new("type_of", 1..=1, |cells| Ok(cells[0].kind().rsplit(' ').next().into())),
    Function::new("is_null", 1..=1, |cells| Ok(cells[0].is_null().into())),
    Function::new("null_if", 2..=2, |cells| Ok((cells[0] != cells[1]).then(|| cells[0].to_value()).into())),
    Function::new("coalesce", 1..=usize::MAX, |cells| {
        Ok(cells.iter().find(|cell| !cell.is_null()).map(|cell| cell.to_value()).into())
    }),
];

/// Converts a number, or each number of an array.
fn numeric(cell: Cell<'_>, convert: fn(Cell<'_>) -> Option<Value>) -> Result<Value, String> {
    match cell {
        Cell::Null | Cell::Object(_) => Err(mismatch("a number to convert", cell)),
        Cell::Str(_) | Cell::Bool(_) => Ok(cell.to_value()),
        Cell::Array(items) => {
            let each = |item: &Value| if item.is_null() { Ok(Value::Null) } else { numeric(item.cell(), convert) };
            items.iter().map(each).collect::<Result<_, _>>().map(Value::Array)
        }
        _ => convert(cell).ok_or_else(|| format!("{cell} is too large to convert")),
    }
}

fn within_limit(text: Name) -> Result<Name, String> {
    room_for(text.len()).map(|()| text)
}

fn to_integer(cell: Cell<'_>) -> Option<Value> {
    cell.as_i64().map(Value::Int)
}

fn to_single(cell: Cell<'_>) -> Option<Value> {
    cell.as_f64().map(|float| f64::from(float as f32)).filter(|float| float.is_finite()).map(Value::Float)
}

fn truth(cell: Cell<'_>) -> bool {
    !matches!(cell, Cell::Null | Cell::Bool(false) | Cell::Int(0) | Cell::Float(0.0) | Cell::Str(""))
}

fn parse_number(cell: Cell<'_>) -> Result<Value, String> {
    let parsed = match cell {
        Cell::Int(_) | Cell::Float(_) | Cell::Big(_) => Some(cell.to_value()),
        Cell::Bool(flag) => Some(i64::from(flag).into()),
        Cell::Str(text) => text
            .trim()
            .parse()
            .map(Value::Int)
            .ok()
            .or_else(|| text.trim().parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)),
        _ => None,
    };
    parsed.ok_or_else(|| mismatch("the text of a number", cell))
}

fn parse_json(text: &str) -> Result<serde_json::Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}
