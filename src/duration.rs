//! Durations as users write them in flags and options.

use jiff::{Span, SpanRelativeTo};
use weir_operators::data::Value;

/// The milliseconds in a duration such as `250ms`, `90s`, `1h30m` or `2 days`. Only `0` needs no unit.
pub fn parse_millis(text: &str) -> Result<i64, String> {
    if text == "0" {
        return Ok(0);
    }
    let duration = text.trim().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let millis =
        duration.ok().and_then(|duration| i64::try_from(duration.as_millis()).ok()).filter(|millis| *millis >= 0);
    millis.ok_or_else(|| {
        format!("`{text}` is not a duration; write one with its unit, such as 500ms, 90s, 15m, 1h or 2d")
    })
}

/// The milliseconds that an option gives: a number of them, a duration, or `all` or `never` for the most there are.
pub fn of_option(value: &Value) -> Result<i64, String> {
    match (value, value.to_string()) {
        (Value::Int(millis @ 0..), _) => Ok(*millis),
        (_, text) if ["all", "never"].iter().any(|word| word.eq_ignore_ascii_case(&text)) => Ok(i64::MAX),
        (_, text) => parse_millis(&text),
    }
}

/// A duration of at least `millis`, rounded up to a unit that suits its size.
pub fn at_least(millis: u64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) = units.into_iter().find(|(size, _)| millis >= 10 * size).unwrap_or((1, "ms"));
    format!("{}{unit}", millis.div_ceil(size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_duration_reads_back_as_enough() {
        for millis in [1, 9_999, 59_000, 3_300_001, 90_000_000, 40 * 86_400_000 + 1] {
            let read = parse_millis(&at_least(millis)).unwrap() as u64;
            assert!((millis..=millis + millis / 10).contains(&read), "{millis} gave {read}");
        }
        assert!(parse_millis("90").is_err() && parse_millis("-1s").is_err());
    }
}
