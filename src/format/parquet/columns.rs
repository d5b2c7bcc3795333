//! Turns Arrow arrays into columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Decimal256Type, DecimalType, Float16Type, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, Time32MillisecondType, Time64MicrosecondType, Time64NanosecondType,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, UInt8Type, UInt16Type, UInt32Type,
    UInt64Type,
};
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, TimeUnit};
use jiff::SignedDuration;
use jiff::civil::{Time, date};
use weir_operators::data::{Cell, Column, Name, Strings, Value};

/// The column of an array, or why its type has none.
pub(super) fn column(array: ArrayRef) -> Result<Column, String> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    if nulls.as_ref().is_some_and(|nulls| nulls.null_count() == array.len()) {
        return Ok(Column::NULL);
    }
    let values = values(array)?;
    let Some(nulls) = nulls else { return Ok(values) };
    Ok(nulls.iter().enumerate().map(|(row, valid)| if valid { values.value(row) } else { Value::Null }).collect())
}

/// Like [`column`], but bytes always become their hexadecimal digits.
pub(super) fn bytes(array: ArrayRef) -> Result<Column, String> {
    let digits = |bytes: Option<&[u8]>| Value::from(bytes.map(hexadecimal));
    match array.data_type() {
        DataType::Binary => Ok(array.as_binary::<i32>().iter().map(digits).collect()),
        DataType::FixedSizeBinary(_) => Ok(array.as_fixed_size_binary().iter().map(digits).collect()),
        _ => column(array),
    }
}

/// The column of an array, with anything at all where it is null.
fn values(array: ArrayRef) -> Result<Column, String> {
    Ok(match array.data_type().clone() {
        DataType::Null => Column::NULL,
        DataType::Boolean => Column::Bool(array.as_boolean().values().iter().collect()),
        DataType::Int8 => integers::<Int8Type>(&array, i64::from),
        DataType::Int16 => integers::<Int16Type>(&array, i64::from),
        DataType::Int32 => integers::<Int32Type>(&array, i64::from),
        DataType::Int64 => Column::Int(taken::<Int64Type>(array).into()),
        DataType::UInt8 => integers::<UInt8Type>(&array, i64::from),
        DataType::UInt16 => integers::<UInt16Type>(&array, i64::from),
        DataType::UInt32 => integers::<UInt32Type>(&array, i64::from),
        DataType::UInt64 => each::<UInt64Type>(&array, |int| whole(int.into())),
        DataType::Float16 => each::<Float16Type>(&array, |float| float.to_f64().into()),
        DataType::Float32 => each::<Float32Type>(&array, widened),
        DataType::Float64 => Column::Float(taken::<Float64Type>(array).into()),
        DataType::Decimal128(_, scale) => each::<Decimal128Type>(&array, |units| decimal(units, scale)),
        DataType::Decimal256(precision, scale) => each::<Decimal256Type>(&array, |units| {
            written_decimal(&Decimal256Type::format_decimal(units, precision, scale), scale)
        }),
        DataType::Timestamp(TimeUnit::Millisecond, _) => Column::Int(taken::<TimestampMillisecondType>(array).into()),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            integers::<TimestampMicrosecondType>(&array, |time| time.div_euclid(1000))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            integers::<TimestampNanosecondType>(&array, |time| time.div_euclid(1_000_000))
        }
        DataType::Date32 => each::<Date32Type>(&array, day),
        DataType::Time32(TimeUnit::Millisecond) => {
            each::<Time32MillisecondType>(&array, |time| time_of_day(SignedDuration::from_millis(time.into())))
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            each::<Time64MicrosecondType>(&array, |time| time_of_day(SignedDuration::from_micros(time)))
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            each::<Time64NanosecondType>(&array, |time| time_of_day(SignedDuration::from_nanos(time)))
        }
        DataType::Utf8 => strings(array.as_string())?,
        DataType::Binary => array.as_binary::<i32>().iter().map(|bytes| binary(bytes.unwrap_or_default())).collect(),
        DataType::FixedSizeBinary(_) => {
            array.as_fixed_size_binary().iter().map(|bytes| fixed(bytes.unwrap_or_default())).collect()
        }
        DataType::Dictionary(..) => dictionary(&array)?,
        DataType::List(_) | DataType::Map(..) | DataType::Struct(_) => nested(&array)?,
        other => return Err(format!("the Parquet type {other} is not supported")),
    })
}

/// The numbers of an array, in its own allocation if nothing shares that.
fn taken<T: ArrowPrimitiveType>(array: ArrayRef) -> Vec<T::Native> {
    let numbers = array.as_primitive::<T>().values().clone();
    drop(array);
    numbers.into()
}

fn integers<T: ArrowPrimitiveType>(array: &ArrayRef, convert: impl Fn(T::Native) -> i64) -> Column {
    Column::Int(array.as_primitive::<T>().values().iter().map(|&number| convert(number)).collect())
}

fn each<T: ArrowPrimitiveType>(array: &ArrayRef, convert: impl Fn(T::Native) -> Value) -> Column {
    array.as_primitive::<T>().values().iter().map(|&number| convert(number)).collect()
}

fn whole(int: i128) -> Value {
    i64::try_from(int).map_or_else(|_| Value::Big(int.to_string().into()), Value::Int)
}

/// The float that is written as this one is, so that 0.1 does not become 0.10000000149.
fn widened(float: f32) -> Value {
    fast_float2::parse(zmij::Buffer::new().format(float)).unwrap_or(f64::from(float)).into()
}

fn decimal(units: i128, scale: i8) -> Value {
    match scale {
        0 => whole(units),
        // Both numbers are exact as floats, so the quotient is the nearest float.
        1..=18 if units.unsigned_abs() < 1 << 53 => (units as i64 as f64 / 10_i64.pow(scale as u32) as f64).into(),
        _ => format!("{units}e{}", -i32::from(scale)).parse::<f64>().ok().into(),
    }
}

fn written_decimal(text: &str, scale: i8) -> Value {
    match scale {
        0 => text.parse().map_or_else(|_| Value::Big(text.into()), Value::Int),
        _ => text.parse::<f64>().ok().into(),
    }
}

/// A date as its text. One beyond the year 9999 stays a number of days.
fn day(days: i32) -> Value {
    let day = date(1970, 1, 1).checked_add(SignedDuration::from_hours(24 * i64::from(days)));
    day.map_or(days.into(), |day| day.to_string().into())
}

fn time_of_day(since_midnight: SignedDuration) -> Value {
    Time::midnight().wrapping_add(since_midnight).to_string().into()
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// Old writers store text as plain bytes.
fn binary(bytes: &[u8]) -> Value {
    std::str::from_utf8(bytes).map_or_else(|_| hexadecimal(bytes).into(), Value::from)
}

/// Sixteen bytes are a UUID.
fn fixed(bytes: &[u8]) -> Value {
    match bytes.len() {
        16 => [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hexadecimal(&bytes[part])).join("-").into(),
        _ => binary(bytes),
    }
}

fn strings(array: &StringArray) -> Result<Column, String> {
    let text = simdutf8::basic::from_utf8(array.value_data()).map_err(|_| "a string is not UTF-8")?;
    let spans = array.value_offsets().windows(2).map(|ends| (ends[0] as u32, ends[1] as u32)).collect();
    Ok(Column::Str(Strings { text: Arc::new(text.into()), spans }))
}

fn dictionary(array: &ArrayRef) -> Result<Column, String> {
    let array = array.as_dictionary_opt::<Int32Type>().ok_or("a dictionary has keys of an unknown type")?;
    let Column::Str(Strings { text, spans }) = values(array.values().clone())? else {
        return Err("a dictionary holds something other than text".into());
    };
    let words = &*spans;
    let spans = array.keys().values().iter().map(|&key| words.get(key as usize).copied().unwrap_or_default()).collect();
    Ok(Column::Str(Strings { text, spans }))
}

/// Lists become arrays; structs and maps become objects.
fn nested(array: &ArrayRef) -> Result<Column, String> {
    let spans = |offsets: &[i32]| {
        offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize).collect::<Vec<_>>().into_iter()
    };
    if let Some(list) = array.as_list_opt::<i32>() {
        let items = column(list.values().clone())?;
        return Ok(spans(list.value_offsets())
            .map(|span| Value::Array(span.map(|item| items.value(item)).collect()))
            .collect());
    }
    if let Some(map) = array.as_map_opt() {
        let (keys, values) = (column(map.keys().clone())?, column(map.values().clone())?);
        let entry = |entry: usize| (Cell::key_text(keys.cell(entry)), values.value(entry));
        return Ok(spans(map.value_offsets()).map(|span| Value::Object(span.map(entry).collect())).collect());
    }
    let (names, arrays) = (array.as_struct().column_names(), array.as_struct().columns());
    let names: Vec<Name> = names.into_iter().map(Name::from).collect();
    let columns = arrays.iter().cloned().map(column).collect::<Result<Vec<_>, _>>()?;
    let object =
        |row| Value::Object(names.iter().cloned().zip(columns.iter().map(|column| column.value(row))).collect());
    Ok((0..array.len()).map(object).collect())
}
