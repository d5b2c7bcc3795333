//! Decodes lines of a log. Events are checked and stay text: what is needed of them is known only when they run,
//! since an earlier line may deploy a program.

use std::borrow::Cow;
use std::sync::Arc;

use hashbrown::HashMap;
use weir_operators::data::{Batch, Cell, Clock, Json, Lines, Name, Rest};

use super::{Content, parse_line};
use crate::format::json::{Objects, Scanner, Selector};
use crate::format::split::{NOT_UTF8, text_of};
use crate::host::{Command, Entry, Segment};
use crate::runtime::{Arrivals, Line, Part};

/// The events of one stream.
#[derive(Default)]
struct Events {
    numbers: Vec<u64>,
    lines: Vec<u64>,
    spans: Vec<(u32, u32)>,
}

/// Decodes whole lines of a log, the first of which is line `first_line` of `file`. The clock starts at the time of the
/// log's first line, or at 0.
pub fn decode(bytes: &[u8], file: &Name, first_line: u64) -> Segment {
    decode_timed(bytes.to_vec(), file, first_line, (first_line == 1).then_some(0))
}

/// Like [`decode`], with `start` as the time of the first line that is not blank, if that has none of its own.
pub fn decode_timed(mut bytes: Vec<u8>, file: &Name, first_line: u64, mut start: Option<i64>) -> Segment {
    let (text, mut flaws) = text_of(&bytes);
    let (mut scanner, mut selector) = (Scanner::new(&text, false), Selector::new([].iter(), false, 0));
    let (mut streams, mut times, mut entries) = (HashMap::<Name, Events>::new(), Vec::new(), Vec::new());
    // The events of unusual lines are written again, after the log's own text.
    let mut rewritten = String::new();
    let mut from = 0;
    for (end, number) in memchr::memchr_iter(b'\n', &bytes).chain([bytes.len()]).zip(first_line..) {
        scanner.at = std::mem::replace(&mut from, end + 1);
        let line = text[scanner.at..end].trim_ascii();
        if line.is_empty() {
            continue;
        }
        let (start, flawed) = (start.take(), flaws.before(end));
        let plain = plain_event(&mut scanner, &mut selector).filter(|_| !flawed && scanner.at == end);
        let (time, stream, span) = match plain {
            Some(event) => event,
            None => match read(line, flawed) {
                (time, Content::Event(stream, event)) => {
                    let from = bytes.len() + rewritten.len();
                    rewritten += &Json(event.cell()).to_string();
                    (time, stream.to_string().into(), (from as u32, (bytes.len() + rewritten.len()) as u32))
                }
                (time, Content::Command(command)) => {
                    let (text, line) = (line.into(), Some(Line { file: file.clone(), number }));
                    entries.push(Entry { before: times.len(), time: time.or(start), command, line, text });
                    continue;
                }
            },
        };
        let events = streams.entry(Name::new(stream)).or_default();
        events.numbers.push(times.len() as u64);
        events.lines.push(number);
        events.spans.push(span);
        times.push(time.or(start).unwrap_or(Clock::UNSET));
    }
    bytes.extend_from_slice(rewritten.as_bytes());
    let bytes = Arc::new(bytes);
    let mut parts: Vec<_> =
        streams.into_iter().map(|(stream, events)| events.into_part(stream, file, &bytes)).collect();
    parts.sort_by_key(|part| part.batch.positions[0]);
    Segment { arrivals: Arrivals { len: times.len(), parts, times: Some(times.into()), in_order: false }, entries }
}

fn read(line: &str, flawed: bool) -> (Option<i64>, Content) {
    let content = if flawed { Err(NOT_UTF8.into()) } else { parse_line(line.as_bytes()) };
    content.unwrap_or_else(|cause| (None, Content::Command(Command::Unreadable(cause))))
}

/// The time of a line, its stream, and the span of its event.
type PlainEvent<'a> = (Option<i64>, Cow<'a, str>, (u32, u32));

/// The event of a line, if a line has nothing else and its event repeats no key.
fn plain_event<'a>(scanner: &mut Scanner<'a>, selector: &mut Selector<'a>) -> Option<PlainEvent<'a>> {
    let (mut time, mut stream, mut event) = (None, None, None);
    scanner.skip_space();
    scanner.members(0, |key, scanner| {
        let start = scanner.at as u32;
        let is_first = match key {
            "time" => time
                .replace(scanner.cell(1, |cell| if let Cell::Int(time) = cell { Some(time) } else { None })??)
                .is_none(),
            "stream" => stream.replace(scanner.string()?).is_none(),
            "event" => selector.add(scanner, |_| true) && event.replace((start, scanner.at as u32)).is_none(),
            _ => false,
        };
        is_first.then_some(())
    })?;
    scanner.skip_space();
    Some((time, stream?, event?))
}

impl Events {
    fn into_part(self, stream: Name, file: &Name, bytes: &Arc<Vec<u8>>) -> Part {
        let objects = Objects { bytes: bytes.clone(), spans: self.spans, unusual: Vec::new() };
        let rest = Some(Rest::new(Arc::new(objects), self.numbers.len()));
        let origin = Some((file.clone(), Lines { first: 0, offsets: Some(self.lines.into()) }));
        Part { origin, ..Part::new(stream, Batch { rest, ..Batch::at(self.numbers.into()) }) }
    }
}
