//! The log: events and changes as JSON Lines, in position order.

mod line;
mod reader;

use weir_operators::data::{Batch, Clock, Lines, Name, Value};

pub use line::{Content, parse_line};
pub use reader::Reader;

use crate::host::{Command, Entry, Segment};
use crate::runtime::{Line, Part};

/// Decodes whole lines of a log, the first of which is line `first_line` of `file`.
pub fn decode(bytes: &[u8], file: &Name, first_line: u64) -> Segment {
    let mut segment = Segment::default();
    let mut streams: hashbrown::HashMap<Name, (Vec<u64>, Vec<u64>, Vec<Value>)> = Default::default();
    let mut times = Vec::new();
    for (text, number) in bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).zip(first_line..) {
        if text.is_empty() {
            continue;
        }
        let (time, content) =
            parse_line(text).unwrap_or_else(|cause| (None, Content::Command(Command::Unreadable(cause))));
        // The clock starts at the first line's time, or at 0.
        let time = time.or((number == 1).then_some(0));
        match content {
            Content::Event(stream, event) => {
                let (numbers, lines, events) = streams.entry(stream).or_default();
                numbers.push(times.len() as u64);
                lines.push(number);
                events.push(event);
                times.push(time.unwrap_or(Clock::UNSET));
            }
            Content::Command(command) => {
                let (line, text) = (Some(Line { file: file.clone(), number }), String::from_utf8_lossy(text).into());
                segment.entries.push(Entry { before: times.len(), time, command, line, text });
            }
        }
    }
    segment.arrivals.parts.extend(streams.into_iter().map(|(stream, (numbers, lines, events))| Part {
        origin: Some((file.clone(), Lines { first: 0, offsets: Some(lines.into()) })),
        ..Part::new(stream, Batch { rest: Some(events.into()), ..Batch::at(numbers.into()) })
    }));
    segment.arrivals.len = times.len();
    segment.arrivals.times = Some(times.into());
    segment
}
