//! The time types of SQL, all held as milliseconds: a timestamp and a date since 1970, a time since midnight.

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::Offset;

use super::cast::{conversion, number};
use crate::data::{Cell, Column, Value};
use crate::expr::Function;
use crate::expr::function::argument::{mismatch, strict, string, whole};
use crate::expr::function::kernel::written;
use crate::expr::function::math::floor_as_written;
use crate::expr::function::time::{given_instant, parse_instant, parse_time_of_day};

/// The milliseconds in a day.
pub const DAY: i64 = 86_400_000;

/// The instant of a date-time, or of a number of milliseconds.
pub static TIMESTAMP: Function =
    conversion!("to_timestamp", 1..=1, |cells| read_instant(cells[0])?).with_kernel(|columns, _| {
        let Column::Int(times) = &columns[0] else { return None };
        let valid = Timestamp::MIN.as_millisecond()..=Timestamp::MAX.as_second() * 1000;
        times.iter().fold(true, |all, time| all & valid.contains(time)).then(|| columns[0].clone())
    });

/// Like [`TIMESTAMP`], for text that must have a date, hours, minutes and seconds.
pub static FULL_TIMESTAMP: Function = conversion!("to_full_timestamp", 1..=1, |cells| match string(cells[0])? {
    text if text.matches(':').count() >= 2 => read_instant(cells[0])?,
    _ => return Err(mismatch("a timestamp such as 2031-05-06 07:08:09", cells[0])),
});

/// Like [`TIMESTAMP`], for a date. A number of milliseconds within the first day of 1970 is surely something else.
pub static DATE: Function = conversion!("to_timestamp", 1..=1, |cells| match number(cells[0]) {
    Ok(Cell::Int(digits @ 1..DAY)) => parse_instant(&digits.to_string())
        .ok_or_else(|| format!("`{digits}` looks like a day number; write a date such as 2024-03-01"))?,
    _ => read_instant(cells[0])?,
});

/// The time of day of a text such as `07:08:09`, or of a number of milliseconds.
pub static TIME: Function = conversion!("to_time", 1..=1, |cells| match cells[0] {
    Cell::Int(millis) => millis.rem_euclid(DAY),
    cell => {
        let time = parse_time_of_day(string(cell)?).ok_or_else(|| mismatch("a time such as 07:08:09", cell))?;
        time.duration_since(Time::midnight()).as_millis() as i64
    }
});

/// `(x, unit)`: the length of `x` units, or of a text such as `1 02:30` whose first field is in that unit.
pub static INTERVAL: Function = conversion!("to_interval", 2..=2, |cells| {
    let unit = whole(cells[1])?;
    let count = number(cells[0]).ok().and_then(Cell::as_f64);
    let length = count.map(|count| count * unit as f64).or_else(|| fields(cells[0].as_str()?, unit));
    length.and_then(|length| Cell::Float(length.round()).as_i64()).ok_or_else(|| mismatch("an interval", cells[0]))?
});

/// A timestamp as `2031-05-06 07:08:09`, with milliseconds if it has any.
pub static TIMESTAMP_TEXT: Function =
    conversion!("timestamp_text", 1..=1, |cells| spell(cells[0], "%F %T", true)?).with_kernel(spell_timestamps);

/// A date as `2031-05-06`.
pub static DATE_TEXT: Function = conversion!("date_text", 1..=1, |cells| spell(cells[0], "%F", false)?);

/// A time as `07:08:09`, with milliseconds if it has any.
pub static TIME_TEXT: Function = conversion!("time_text", 1..=1, |cells| spell(cells[0], "%T", true)?);

/// `(x, step)`: rounds down to a multiple of the step.
pub static STEP: Function = strict!("step", 2..=2, |cells| step(cells[0], cells[1], f64::floor)?)
    .with_check(1, check_step)
    .with_kernel(|columns, _| match columns {
        [Column::Int(ints), Column::Same(Value::Int(step @ 1..))] => {
            ints.iter().map(|int| int.checked_sub(int.rem_euclid(*step))).collect::<Option<_>>().map(Column::Int)
        }
        _ => None,
    });

/// [`STEP`] for decimals.
pub static DECIMAL_STEP: Function =
    strict!("step", 2..=2, |cells| step(cells[0], cells[1], floor_as_written)?).with_check(1, check_step);

/// A date pattern of Java, such as `yyyy-MM-dd`, in the `%` form.
pub static JAVA_PATTERN: Function = strict!("java_pattern", 1..=1, |cells| from_java(string(cells[0])?)?)
    .with_check(0, |pattern| pattern.as_str().map_or(Ok(()), |pattern| from_java(pattern).map(drop)));

fn read_instant(cell: Cell<'_>) -> Result<i64, String> {
    let millis =
        given_instant(number(cell).unwrap_or(cell)).map_err(|wrong| format!("`{:.80}` {wrong}", cell.to_string()))?;
    Timestamp::from_millisecond(millis).map(|_| millis).map_err(|_| format!("{millis} is beyond the year 9999"))
}

fn fields(text: &str, unit: i64) -> Option<f64> {
    let (sign, digits) = text.trim().strip_prefix('-').map_or((1.0, text.trim()), |digits| (-1.0, digits));
    let mut units = [DAY, 3_600_000, 60_000, 1000].into_iter().skip_while(|&known| known != unit);
    let length = |field: &str| Some(field.parse::<f64>().ok().filter(|count| *count >= 0.0)? * units.next()? as f64);
    Some(sign * digits.split([' ', ':']).map(length).sum::<Option<f64>>()?)
}

fn spell(cell: Cell<'_>, layout: &str, fraction: bool) -> Result<String, String> {
    let time = Timestamp::from_millisecond(whole(cell)?).map_err(|_| format!("{cell} is beyond the year 9999"))?;
    let time = Offset::UTC.to_datetime(time);
    Ok(match time.millisecond() {
        millis @ 1.. if fraction => format!("{}.{millis:03}", time.strftime(layout)),
        _ => time.strftime(layout).to_string(),
    })
}

/// Spells the date and the time only when the second changes.
fn spell_timestamps(columns: &[Column], _: usize) -> Option<Column> {
    let Column::Int(times) = &columns[0] else { return None };
    let (mut second, mut spelt) = (None, String::new());
    written(times.iter(), |&time, text| {
        let millis = time.rem_euclid(1000);
        if second.replace(time.div_euclid(1000)) != second {
            spelt = spell(Cell::Int(time.checked_sub(millis)?), "%F %T", false).ok()?;
        }
        text.push_str(&spelt);
        if millis > 0 {
            text.push('.');
            text.extend([millis / 100, millis / 10 % 10, millis % 10].map(|digit| char::from(b'0' + digit as u8)));
        }
        Some(())
    })
}

fn check_step(step: Cell<'_>) -> Result<(), String> {
    match step.as_f64() {
        Some(..=0.0) => Err(format!("a step must be positive, not {step}")),
        _ => Ok(()),
    }
}

fn step(value: Cell<'_>, step: Cell<'_>, floor: fn(f64) -> f64) -> Result<Value, String> {
    check_step(step)?;
    let stepped = match (value, step) {
        (Cell::Int(value), Cell::Int(step)) => value.checked_sub(value.rem_euclid(step)).map(Value::Int),
        _ => value.as_f64().zip(step.as_f64()).map(|(value, step)| Value::Float(floor(value / step) * step)),
    };
    stepped.ok_or_else(|| format!("{value} is out of range"))
}

fn from_java(pattern: &str) -> Result<String, String> {
    let (mut layout, mut rest, mut quoted) = (String::new(), pattern, false);
    while let Some(letter) = rest.chars().next() {
        let after = rest.trim_start_matches(letter);
        let count = (rest.len() - after.len()) / letter.len_utf8();
        rest = after;
        match letter {
            '\'' => {
                layout += &"'".repeat(count / 2);
                quoted ^= count % 2 == 1;
            }
            '%' => layout += &"%%".repeat(count),
            _ if quoted || !letter.is_ascii_alphabetic() => layout.extend(std::iter::repeat_n(letter, count)),
            _ => {
                layout += directive(letter, count).ok_or_else(|| format!("`{letter}` is not supported in a pattern"))?
            }
        }
    }
    Ok(layout)
}

fn directive(letter: char, count: usize) -> Option<&'static str> {
    Some(match (letter, count) {
        ('y', 2) => "%y",
        ('y', _) => "%Y",
        ('M', 1) => "%-m",
        ('M', 2) => "%m",
        ('M', 3) => "%b",
        ('M', _) => "%B",
        ('d', 1) => "%-d",
        ('d', _) => "%d",
        ('D', _) => "%j",
        ('E', ..4) => "%a",
        ('E', _) => "%A",
        ('H', 1) => "%-H",
        ('H', _) => "%H",
        ('h', 1) => "%-I",
        ('h', _) => "%I",
        ('a', _) => "%p",
        ('m', _) => "%M",
        ('s', _) => "%S",
        ('S', _) => "%3f",
        ('Z', _) | ('X', ..3) => "%z",
        ('X', _) => "%:z",
        _ => return None,
    })
}
