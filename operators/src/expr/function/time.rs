//! Dates and times. An instant is a number of epoch milliseconds, and the zone is UTC unless one is given.

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan, Zoned};

use super::Function;
use super::argument::{mismatch, strict, string, text};
use super::kernel::by_second;
use crate::data::{Cell, Column, Value};

/// The spellings that are understood besides ISO 8601 and RFC 2822.
const SPELLINGS: [&str; 3] = ["%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%d %H:%M:%S%.f %z", "%Y-%m-%d %H:%M:%S%.f %:z"];

/// More spellings: one of these dates, and one of these times.
const DATES: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const TIMES: [&str; 5] = [" %H:%M:%S%.f", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p"];

/// The whole numbers that are the years 2001 to 2286 as epoch seconds, and the first months of 1970 as milliseconds.
pub const EPOCH_SECONDS: std::ops::Range<i64> = 1_000_000_000..10_000_000_000;

/// Which comes first in a date such as `03/04/2025`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// It is the third of April.
    DayFirst,
    /// It is the fourth of March.
    MonthFirst,
}

impl DateOrder {
    /// The two orders.
    pub const BOTH: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

    /// A date or date-time that is written in this order, as ISO 8601. A year of two digits is one of 1969 to 2068.
    pub fn to_iso(self, text: &str) -> Option<String> {
        let short_year = if self == DateOrder::DayFirst { "%d/%m/%y" } else { "%m/%d/%y" };
        let time = dated(bare(text), self.dates().into_iter().chain([short_year]))?;
        Some(time.strftime(if text.contains(':') { "%Y-%m-%d %H:%M:%S%.f" } else { "%Y-%m-%d" }).to_string())
    }

    /// Whether a text is a date in one order or the other.
    pub fn any_reads(text: &str) -> bool {
        DateOrder::BOTH.iter().any(|order| order.to_iso(text).is_some())
    }

    fn dates(self) -> [&'static str; 2] {
        if self == DateOrder::DayFirst { ["%d/%m/%Y", "%d-%m-%Y"] } else { ["%m/%d/%Y", "%m-%d-%Y"] }
    }
}

/// Defines a function of an instant and a zone.
macro_rules! part {
    ($name:literal, $read:expr, finer than a second) => {
        strict!($name, 1..=2, |cells| i64::from($read(&local(cells[0], cells.get(1))?))).with_check(1, check_zone)
    };
    ($name:literal, $read:expr) => {
        part!($name, $read, finer than a second)
            .with_kernel(|columns, _| by_second(columns, part!($name, $read, finer than a second).apply))
    };
}

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("format_time", 1..=3, |cells| Ok(format(cells).map_err(|why| format!("format_time: {why}"))?.into()))
        .with_check(1, check_zone)
        .with_check(2, |layout| {
            if layout.is_null() { Ok(()) } else { format(&[Cell::Int(0), Cell::Str("UTC"), layout]).map(drop) }
        })
        .with_kernel(format_column),
    strict!("parse_time", 1..=3, |cells| parse(cells)?).with_check(2, check_zone),
    strict!("truncate_time", 2..=3, |cells| truncate(&local(cells[0], cells.get(2))?, string(cells[1])?)?)
        .with_check(1, |unit| unit.as_str().map_or(Ok(()), |unit| truncate(&Zoned::default(), unit).map(drop)))
        .with_check(2, check_zone),
    part!("year", Zoned::year),
    part!("month", Zoned::month),
    part!("day", Zoned::day),
    part!("hour", Zoned::hour),
    part!("minute", Zoned::minute),
    part!("second", Zoned::second),
    part!("millisecond", Zoned::millisecond, finer than a second),
    part!("day_of_week", |time: &Zoned| time.weekday().to_monday_one_offset()),
    part!("day_of_year", Zoned::day_of_year),
];

/// The instant that a value stands for: a number of milliseconds, cut toward zero, or a date-time.
#[inline]
pub fn instant(cell: Cell<'_>) -> Option<i64> {
    cell.as_i64().or_else(|| parse_instant(cell.as_str()?))
}

/// The instant that a value from outside stands for, or else what it is and what to do. A fraction that would fall
/// early in 1970 is far more likely to be in another unit.
pub fn given_instant(cell: Cell<'_>) -> Result<i64, String> {
    let wrong = |what| format!("{what}; write epoch milliseconds or a date-time such as 2024-03-01 14:30:00");
    match cell {
        Cell::Float(2e4..8e4) => Err(wrong("looks like a spreadsheet's day number")),
        Cell::Float(time) if EPOCH_SECONDS.contains(&(time as i64)) => Err(wrong("looks like epoch seconds")),
        _ => instant(cell).ok_or_else(|| match cell.as_str().is_some_and(DateOrder::any_reads) {
            true => {
                "is ambiguous; write the year first, or for a table add --dates day-first or --dates month-first".into()
            }
            false => wrong("is no time"),
        }),
    }
}

/// Reads a time of day. Without a colon, digits could as well be a number of milliseconds.
pub(super) fn parse_time_of_day(text: &str) -> Option<Time> {
    let text = Some(text.trim()).filter(|text| text.contains(':'))?;
    let spelt = |spelling: &str| strtime::parse(spelling.trim(), text).ok()?.to_time().ok();
    text.parse().ok().or_else(|| TIMES.into_iter().find_map(spelt))
}

/// Reads a date or a date-time in one of the usual spellings. One without a zone is in UTC. One that starts with its
/// day and month is read only if their order is beyond doubt, as in `25/12/2025`.
pub fn parse_instant(text: &str) -> Option<i64> {
    let text = bare(text);
    let in_either_order = || match DateOrder::BOTH.map(|order| dated(text, order.dates())) {
        [Some(one), Some(other)] if one != other => None,
        [one, other] => one.or(other),
    };
    let mail = || jiff::fmt::rfc2822::parse(text).ok().map(|time| time.timestamp());
    iso(text)
        .or_else(|| SPELLINGS.into_iter().find_map(|spelling| spelt(text, spelling)))
        .or_else(|| dated(text, DATES))
        .or_else(in_either_order)
        .or_else(mail)
        .map(millis)
}

fn bare(text: &str) -> &str {
    text.trim().strip_suffix(" UTC").unwrap_or(text.trim())
}

/// `%Y` also takes a year of two digits, which says neither its century nor even which of the numbers it is.
fn spelt(text: &str, spelling: &str) -> Option<Timestamp> {
    resolve(&strtime::parse(spelling, text).ok().filter(|fields| fields.year() >= Some(1000))?, &TimeZone::UTC).ok()
}

/// Reads one of `dates`, and then one of [`TIMES`].
fn dated<'a>(text: &str, dates: impl IntoIterator<Item = &'a str>) -> Option<Timestamp> {
    let mut dates = dates.into_iter().filter(|date| BrokenDownTime::parse_prefix(date, text).is_ok());
    dates.find_map(|date| TIMES.into_iter().find_map(|time| spelt(text, &[date, time].concat())))
}

/// Rounds down, also before 1970.
fn millis(time: Timestamp) -> i64 {
    time.as_millisecond() - i64::from(time.subsec_nanosecond() % 1_000_000 < 0)
}

fn iso(text: &str) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    match pieces.to_numeric_offset() {
        Some(offset) => offset.to_timestamp(civil).ok(),
        None => pieces.to_time_zone().ok()?.unwrap_or(TimeZone::UTC).to_timestamp(civil).ok(),
    }
}

/// The instant of parsed fields. `zone` counts only if they name neither an offset nor a zone.
fn resolve(fields: &BrokenDownTime, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    if let Some(time) = fields.timestamp() {
        let fraction = SignedDuration::from_nanos(fields.subsec_nanosecond().unwrap_or(0).into());
        return time.checked_add(if time.signum() < 0 { -fraction } else { fraction });
    }
    let named = fields.iana_time_zone().map(TimeZone::get).transpose()?;
    fields.offset().map(Offset::to_time_zone).or(named).as_ref().unwrap_or(zone).to_timestamp(fields.to_datetime()?)
}

fn zone(name: Option<&Cell<'_>>) -> Result<TimeZone, String> {
    match name.map_or(Ok("UTC"), |&name| string(name))? {
        "UTC" | "Z" => Ok(TimeZone::UTC),
        name => (DateTimeParser::new().parse_time_zone(offset_in(name).as_deref().unwrap_or(name)))
            .map_err(|_| format!("`{name:.80}` is not a time zone such as UTC, +05:30 or Europe/Paris")),
    }
}

/// The offset in a zone such as `UTC+2`, which the library would read as POSIX does: two hours behind.
fn offset_in(name: &str) -> Option<String> {
    let (start, offset) = name.split_at_checked(3)?;
    let (sign, digits) = offset.split_at_checked(1).filter(|(sign, _)| ["+", "-"].contains(sign))?;
    let padding = if digits.split(':').next()?.len() == 1 { "0" } else { "" };
    ["UTC", "GMT"].iter().any(|known| start.eq_ignore_ascii_case(known)).then(|| [sign, padding, digits].concat())
}

fn check_zone(name: Cell<'_>) -> Result<(), String> {
    if name.is_null() { Ok(()) } else { zone(Some(&name)).map(drop) }
}

fn local(time: Cell<'_>, zone_name: Option<&Cell<'_>>) -> Result<Zoned, String> {
    let millis = instant(time).ok_or_else(|| mismatch("epoch milliseconds or a date-time", time))?;
    let time = Timestamp::from_millisecond(millis).map_err(|_| format!("{millis} is beyond the year 9999"))?;
    Ok(time.to_zoned(zone(zone_name)?))
}

fn format(cells: &[Cell<'_>]) -> Result<String, String> {
    let time = local(cells[0], cells.get(1))?;
    let shortest = match (time.second(), time.millisecond()) {
        (0, 0) => "%Y-%m-%dT%H:%M",
        (_, 0) => "%Y-%m-%dT%H:%M:%S",
        _ => "%Y-%m-%dT%H:%M:%S%.3f",
    };
    let layout = cells.get(2).map_or(Ok(shortest), |&layout| string(layout))?;
    strtime::format(layout, &time).map_err(|error| error.to_string())
}

/// Every directive for a fraction of a second ends in `f` or `N`.
fn format_column(columns: &[Column], _: usize) -> Option<Column> {
    let Some(Column::Same(Value::Str(layout))) = columns.get(2) else { return None };
    (!layout.contains(['f', 'N'])).then(|| by_second(columns, |cells| format(cells).map(Value::from)))?
}

fn parse(cells: &[Cell<'_>]) -> Result<i64, String> {
    let Some(&layout) = cells.get(1) else {
        return instant(cells[0]).ok_or_else(|| mismatch("a date-time", cells[0]));
    };
    let (source, zone) = (text(cells[0])?, zone(cells.get(2))?);
    let layout = string(layout)?;
    let utc = [("%z", "+0000"), ("%:z", "+00:00")].into_iter().find(|(offset, _)| layout.ends_with(offset));
    let spelt_out = utc.and_then(|(_, utc)| Some([source.strip_suffix('Z')?, utc].concat()));
    let parsed = strtime::parse(layout, spelt_out.as_deref().unwrap_or(&source)).and_then(|mut fields| {
        if fields.month().is_some() && fields.day().is_none() {
            fields.set_day(Some(1))?;
        }
        resolve(&fields, &zone)
    });
    parsed.map(millis).map_err(|error| format!("cannot read `{source:.80}`: {error}"))
}

/// The start of the `unit` that `time` lies in. A week starts on Monday.
fn truncate(time: &Zoned, unit: &str) -> Result<i64, String> {
    let into_hour = i64::from(time.minute()) * 60_000 + i64::from(time.second()) * 1000 + i64::from(time.millisecond());
    let back = |length: i64| Ok(millis(time.timestamp()) - into_hour % length);
    let day = match unit {
        "second" => return back(1000),
        "minute" => return back(60_000),
        "hour" => return back(3_600_000),
        "day" => time.date(),
        "week" => time.date().saturating_sub(time.weekday().to_monday_zero_offset().days()),
        "month" => time.date().first_of_month(),
        "year" => time.date().first_of_year(),
        _ => return Err(format!("`{unit:.80}` is not one of second, minute, hour, day, week, month and year")),
    };
    time.time_zone().to_timestamp(DateTime::from(day)).map(millis).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for text in [
            "2025-10-09T08:53:20Z",
            "2025-10-09 08:53:20",
            "2025-10-09 08:53:20.0004 UTC",
            "2025-10-09T14:23:20+05:30",
            "2025-10-09 10:53:20+02",
            "2025-10-09 01:53:20 -0700",
            "2025-10-09 08:53:20,000",
            "2025-10-09 8:53:20",
            "2025/10/09 08:53:20",
            "09.10.2025 08:53:20",
            "9 Oct 2025 08:53:20",
            "October 9, 2025 8:53:20 AM",
            "09/Oct/2025:01:53:20 -0700",
            "Thu, 09 Oct 2025 08:53:20 GMT",
        ] {
            assert_eq!(parse_instant(text), Some(1_760_000_000_000), "{text}");
        }
        assert_eq!(parse_instant("1970-01-02"), Some(86_400_000));
        assert_eq!(parse_instant("1969-12-31T23:59:59.9995Z"), Some(-1));
        assert_eq!(["03/04/2025", "03/04/25", "03.04.25"].map(parse_instant), [None; 3]);
    }

    #[test]
    fn day_and_month_are_read_if_their_order_is_certain_or_given() {
        for text in ["25/12/2025", "12/25/2025", "25-12-2025 00:00"] {
            assert_eq!(parse_instant(text), parse_instant("2025-12-25"), "{text}");
        }
        assert_eq!(parse_instant("4/4/2025"), parse_instant("2025-04-04"));
        let both = |text| DateOrder::BOTH.map(|order| order.to_iso(text).unwrap_or_default());
        assert_eq!(both("3/4/25 1:02 PM"), ["2025-04-03 13:02:00", "2025-03-04 13:02:00"]);
        assert_eq!(both("13/04/2025"), ["2025-04-13", ""]);
        assert_eq!(both("2025/04/03"), ["", ""]);
    }
}
