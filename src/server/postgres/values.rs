//! SQL values in Postgres's text and binary forms.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use weir_operators::data::Value;

use super::wire::Fault;
use crate::sql::Type;

const BOOL: u32 = 16;
const BYTEA: u32 = 17;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
pub(super) const TEXT: u32 = 25;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const UNKNOWN: u32 = 705;
const BPCHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
const DATE: u32 = 1082;
const TIME: u32 = 1083;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
const NUMERIC: u32 = 1700;

/// What binary dates and times count from.
const EPOCH: DateTime = date(2000, 1, 1).at(0, 0, 0, 0);

/// The Postgres type of a column. An interval is its milliseconds.
pub(super) fn oid(ty: Type) -> u32 {
    match ty {
        Type::Null | Type::Any | Type::Varchar(_) => TEXT,
        Type::Char(_) => BPCHAR,
        Type::Boolean => BOOL,
        Type::SmallInt => INT2,
        Type::Integer => INT4,
        Type::BigInt | Type::Interval => INT8,
        Type::Decimal(..) => NUMERIC,
        Type::Double => FLOAT8,
        Type::Binary => BYTEA,
        Type::Date => DATE,
        Type::Time => TIME,
        Type::Timestamp => TIMESTAMP,
    }
}

/// A value that is not null, as text.
pub(super) fn text(ty: Type, value: &Value) -> String {
    match (ty, value) {
        (Type::Boolean, Value::Bool(flag)) => if *flag { "t" } else { "f" }.into(),
        (Type::Decimal(_, scale), Value::Float(number)) => format!("{number:.*}", scale as usize),
        (Type::Binary, hex) => format!("\\x{hex}"),
        _ => value.to_string(),
    }
}

/// A value that is not null, in binary.
pub(super) fn binary(ty: Type, value: &Value) -> Result<Vec<u8>, Fault> {
    let (cell, shown) = (value.cell(), value.to_string());
    let micros = |since: SignedDuration| (since.as_micros() as i64).to_be_bytes().to_vec();
    let bytes = match oid(ty) {
        TEXT | BPCHAR => Some(shown.into_bytes()),
        BOOL => Some(vec![cell.is_true().into()]),
        INT2 => cell.as_i64().and_then(|int| i16::try_from(int).ok()).map(|int| int.to_be_bytes().into()),
        INT4 => cell.as_i64().and_then(|int| i32::try_from(int).ok()).map(|int| int.to_be_bytes().into()),
        INT8 => cell.as_i64().map(|int| int.to_be_bytes().into()),
        FLOAT8 => cell.as_f64().map(|float| float.to_be_bytes().into()),
        DATE => shown
            .parse::<Date>()
            .ok()
            .map(|day| ((day.duration_since(EPOCH.date()).as_hours() / 24) as i32).to_be_bytes().into()),
        TIME => shown.parse::<Time>().ok().map(|time| micros(time.duration_since(Time::midnight()))),
        TIMESTAMP => shown.parse::<DateTime>().ok().map(|time| micros(time.duration_since(EPOCH))),
        _ => None,
    };
    bytes.ok_or_else(|| Fault::error("0A000", format!("`{value}` cannot be sent as a binary {ty}; ask for text")))
}

/// What stands for a parameter of a type before it has a value.
pub(super) fn stand_in(oid: u32) -> Value {
    matches!(oid, INT2 | INT4 | INT8).then_some(1).into()
}

/// A parameter as an integer if it is declared as one, and otherwise as the text that SQL reads it from.
pub(super) fn parameter(oid: u32, is_binary: bool, bytes: &[u8]) -> Result<Value, Fault> {
    let integer = || match *bytes {
        [a, b] => Some(i16::from_be_bytes([a, b]).into()),
        [a, b, c, d] => Some(i32::from_be_bytes([a, b, c, d]).into()),
        _ => bytes.try_into().ok().map(i64::from_be_bytes),
    };
    let after = |micros: Option<i64>| EPOCH.checked_add(SignedDuration::from_micros(micros?)).ok();
    let unreadable = || {
        Fault::error("22P03", format!("a parameter whose type has the OID {oid} cannot be read; send it as a string"))
    };
    let text = match (oid, is_binary) {
        (INT2 | INT4 | INT8, _) => {
            let written = || str::from_utf8(bytes).ok()?.trim().parse().ok();
            return if is_binary { integer() } else { written() }.map(Value::Int).ok_or_else(unreadable);
        }
        (BOOL, _) => Some(matches!(bytes, [1] | [b't' | b'T' | b'1' | b'y' | b'Y', ..]).to_string()),
        (BYTEA, false) => str::from_utf8(bytes).ok().and_then(|text| text.strip_prefix("\\x")).map(Into::into),
        (_, false) | (TEXT | VARCHAR | BPCHAR | UNKNOWN, _) => String::from_utf8(bytes.into()).ok(),
        (BYTEA, _) => Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
        (FLOAT4, _) => bytes.try_into().ok().map(|bytes| f32::from_be_bytes(bytes).to_string()),
        (FLOAT8, _) => bytes.try_into().ok().map(|bytes| f64::from_be_bytes(bytes).to_string()),
        (DATE, _) => {
            after(integer().and_then(|days| days.checked_mul(86_400_000_000))).map(|time| time.date().to_string())
        }
        (TIME, _) => after(integer()).map(|time| time.time().to_string()),
        (TIMESTAMP | TIMESTAMPTZ, _) => after(integer()).map(|time| format!("{} {}", time.date(), time.time())),
        _ => None,
    };
    text.map(Value::from).ok_or_else(unreadable)
}
