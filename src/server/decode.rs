//! Turns the items of a record into steps. Requests, recovery and `GET /v1/log` all read them this way.

use weir_operators::data::{Name, Value};

use super::{Reason, Refusal};
use crate::format::{BadRow, Chunk, Wanted, decode_bytes};
use crate::host::{Command, Entry, Segment};
use crate::journal::Item;
use crate::runtime::{Arrivals, Holder, Line, Part};
use crate::{log, text};

/// Some entries of the journal.
#[derive(Clone)]
pub(super) enum Step {
    /// Events; at least one.
    Events(Arrivals),
    /// A command. Its text is its line of a log.
    Command(Box<Entry>),
}

impl Step {
    /// How many positions it takes.
    pub fn len(&self) -> u64 {
        if let Step::Events(arrivals) = self { arrivals.len as u64 } else { 1 }
    }

    /// Says which processes have its events.
    pub fn held_by(&mut self, holder: Holder) {
        if let Step::Events(arrivals) = self {
            arrivals.parts.iter_mut().for_each(|part| part.holder = holder);
        }
    }

    pub fn command(&self) -> Option<&Command> {
        if let Step::Command(entry) = self { Some(&entry.command) } else { None }
    }
}

/// Decodes items. `wanted` gives the columns worth making for a stream; the choice changes no result.
pub(super) fn decode(items: &[Item], wanted: impl Fn(&Name) -> Wanted) -> Result<Vec<Step>, Refusal> {
    let mut steps = Vec::new();
    for item in items {
        match item {
            Item::Log(body) => {
                let lines = text::without_mark(body).map_err(|error| Reason::Invalid.because(error.to_string()))?;
                split(log::decode_timed(lines, &Name::default(), 1, None), &mut steps);
            }
            Item::Events { stream, format, text_fields, body } => {
                let wanted = Wanted { text: text_fields.clone(), ..wanted(stream) };
                let format = format.parse().map_err(|cause: String| Reason::Invalid.because(cause))?;
                let chunks = decode_bytes(body.to_vec(), format, &wanted);
                for Chunk { batch, bad, .. } in chunks.map_err(|error| Reason::Invalid.because(error.to_string()))? {
                    let entries = bad.into_iter().map(rejected).collect();
                    split(Segment { arrivals: Part::new(stream.clone(), batch).into(), entries }, &mut steps);
                }
            }
        }
    }
    Ok(steps)
}

fn split(Segment { arrivals, entries }: Segment, steps: &mut Vec<Step>) {
    let mut done = 0;
    for entry in entries {
        steps.extend((done < entry.before).then(|| Step::Events(arrivals.slice(done..entry.before))));
        done = entry.before;
        steps.push(Step::Command(entry.into()));
    }
    steps.extend((done < arrivals.len).then(|| Step::Events(arrivals.slice(done..arrivals.len))));
}

fn rejected(BadRow { before, line, text, cause }: BadRow) -> Entry {
    let keys = [("rejected", Value::from(text.as_str())), ("cause", cause.as_str().into())];
    let log_line = String::from_utf8_lossy(Item::line(keys).body()).into();
    let line = Some(Line { file: Name::default(), number: line });
    Entry { before, time: None, command: Command::Rejected { text, cause }, line, text: log_line }
}
