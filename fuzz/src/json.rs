//! The JSON decoders against `serde_json`, and the log's fast path against its parser of single lines.

use serde_json::Value as Library;
use weir::format::{DEEPEST_NESTING, Format, parse_json};
use weir::host::Segment;
use weir::log::{Content, parse_line};
use weir::operators::data::Clock;

use crate::chunks::{among_copies, decode, shown, wanting};

/// Reads the bytes as JSON Lines, as an array, and as one value.
pub fn check(data: &[u8]) {
    // The library takes no byte order mark.
    if data.starts_with(&[0xef, 0xbb, 0xbf]) || matches!(data, [0xfe | 0xff, ..]) {
        return;
    }
    let data = &*among_copies(data);
    for names in [&["a", "b", "a key that is longer than a word"][..], &["a.b", "b[1]", "b"]] {
        let (rows, bad) = decode(data, Format::JsonLines, &wanting(names)).expect("lines are rejected one by one");
        let mut rows = rows.iter().peekable();
        for (line, number) in data.split(|&byte| byte == b'\n').zip(1..) {
            let found = rows.next_if(|row| row.line == number).map(|row| &*row.record);
            assert_agrees(found, library(line).filter(Library::is_object), line);
            assert!(found.is_some() != bad.contains(&number) || line.trim_ascii().is_empty(), "line {number}");
        }
        let document = decode(data, Format::Json, &wanting(names));
        if let Some(Library::Array(items)) = library(data).filter(|_| !is_deep(data))
            && items.iter().all(Library::is_object)
        {
            let records: Vec<_> = document.expect("it is an array").0.into_iter().map(|row| row.record).collect();
            assert_agrees(Some(&format!("[{}]", records.join(","))), Some(items.into()), data);
        }
    }
    if let Ok(text) = str::from_utf8(data) {
        assert_agrees(parse_json(text).ok().map(|value| shown(value.cell())).as_deref(), library(data), data);
    }
}

fn library(text: &[u8]) -> Option<Library> {
    serde_json::from_slice(text).ok()
}

/// Whether a text could pass weir's limit of nesting, which is below the library's.
fn is_deep(text: &[u8]) -> bool {
    text.iter().filter(|byte| b"[{".contains(byte)).count() > DEEPEST_NESTING
}

/// weir alone keeps the digits of an integer that no float can hold, and reads `-0` as an integer.
fn assert_agrees(found: Option<&str>, expected: Option<Library>, text: &[u8]) {
    let has_huge_integer =
        text.split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() > f64::MAX_10_EXP as usize);
    if !has_huge_integer && (found.is_some() || !is_deep(text)) {
        let found = found.map(|json| library(json.as_bytes()).expect("weir writes JSON"));
        let written = |value: Option<Library>| value.map(|value| value.to_string().replace("-0.0", "0"));
        assert_eq!(written(found), written(expected), "{}", text.escape_ascii());
    }
}

/// Every line of a log is an event or an entry, and the same one that it is when it is parsed alone.
pub fn log(data: &[u8]) {
    const FIRST: u64 = 2;
    let Segment { arrivals, entries } = weir::log::decode(data, &"log".into(), FIRST);
    let (mut events, mut entries) = (arrivals.places().into_iter().enumerate(), entries.iter());
    for (line, number) in data.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).zip(FIRST..) {
        match str::from_utf8(line).map_err(|error| error.to_string()).and_then(|_| parse_line(line)) {
            _ if line.is_empty() => {}
            Ok((time, Content::Event(stream, event))) => {
                let (index, (part, row)) = events.next().expect("the line is an event");
                let (part, row) = (&arrivals.parts[part], row as usize);
                assert_eq!((&part.stream, part.origin.as_ref().unwrap().1.get(row)), (&stream, number));
                assert_eq!(shown(part.batch.row(row).rest.cell()), shown(event.cell()));
                assert_eq!(arrivals.times.as_ref().unwrap()[index], time.unwrap_or(Clock::UNSET));
            }
            _ => assert_eq!(entries.next().and_then(|entry| Some(entry.line.as_ref()?.number)), Some(number)),
        }
    }
    assert!(events.next().is_none() && entries.next().is_none());
}
