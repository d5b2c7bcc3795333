//! Turns the output of an epoch into bytes for the places that it goes to.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use weir_operators::clause::same_letters;
use weir_operators::data::{Batch, Cell, Events, Json, Name, Shape, StampRef, Value};
use weir_operators::dataflow::Delivery;
use weir_operators::plan::ERRORS;

use crate::catalog::RESULTS;
use crate::format::{Encoded, Format, encode, json_event};

/// How many rejected rows standard error shows.
pub(crate) const SHOWN_ERRORS: usize = 5;
/// How many characters of a rejected row it shows.
const SHOWN_TEXT: usize = 200;

/// One place that a stream goes to.
pub(super) struct Rule {
    /// The stream's full name or, if it was not deployed at the start, the name that the user gave.
    pub stream: Name,
    /// The index of an open sink; none for standard output.
    pub sink: Option<usize>,
    /// The format; none for `{"stream":...,"event":...}` lines.
    pub format: Option<Format>,
    /// Whether any row has gone there.
    pub used: AtomicBool,
}

/// The output of one epoch, with all that it takes to write it: each stream's full name, label, shape and rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Delivered(Vec<(Name, Name, Shape, Batch)>);

impl Delivered {
    pub fn take(Delivery { graph, streams, .. }: &mut Delivery) -> Delivered {
        let describe = |(stream, batch): (Name, Batch)| {
            let (label, shape) = (graph.labels[&stream].clone(), graph.shape_of(&stream).cloned().unwrap_or_default());
            (stream, label, shape, batch)
        };
        Delivered(streams.drain(..).map(describe).collect())
    }
}

/// Where streams go. One without a rule goes to standard output.
#[derive(Default)]
pub(super) struct Routes {
    pub rules: Vec<Rule>,
    /// Whether the results of queries are shown as tables.
    pub tables: bool,
}

/// The bytes of one epoch.
#[derive(Default)]
pub(super) struct Rendered {
    pub stdout: Vec<u8>,
    pub lines: Vec<(usize, Vec<u8>)>,
    pub tables: Vec<(usize, Encoded)>,
    /// The first rejected rows, as they are shown.
    pub errors: Vec<String>,
    pub error_count: u64,
}

/// Lines of several streams, to be put in position order.
#[derive(Default)]
struct Lines<'a> {
    bytes: Vec<u8>,
    /// The stamp and the start of each line.
    starts: Vec<(StampRef<'a>, usize)>,
}

/// Whether a name that a user gave can mean the stream with this full name.
pub(crate) fn means_stream(name: &str, stream: &str) -> bool {
    let own_name = || stream.split_once('.').is_some_and(|(_, own)| own == name || same_letters(own, name));
    stream == name || own_name() || !stream.contains(char::is_lowercase) && same_letters(stream, name)
}

impl Routes {
    /// The streams that have a rule and have had no row.
    pub fn unused(&self) -> impl Iterator<Item = &Name> {
        self.rules.iter().filter(|rule| !rule.used.load(Relaxed) && rule.stream != ERRORS).map(|rule| &rule.stream)
    }

    pub fn render(&self, Delivered(streams): &Delivered) -> Rendered {
        let (mut rendered, mut stdout) = (Rendered::default(), Lines::default());
        for (stream, label, shape, batch) in streams {
            let mut rules = self.rules.iter().filter(|rule| means_stream(&rule.stream, stream)).peekable();
            if stream == ERRORS {
                rendered.errors = (0..batch.len().min(SHOWN_ERRORS)).map(|row| show_error(batch, row)).collect();
                rendered.error_count = batch.len() as u64;
            } else if stream == RESULTS {
                stdout.add_results(batch, self.tables);
            } else if rules.peek().is_none() {
                stdout.add_events(label, batch, shape);
            }
            for rule in rules {
                rule.used.store(true, Relaxed);
                match (rule.sink, rule.format) {
                    (None, _) => stdout.add_events(label, batch, shape),
                    (Some(sink), Some(format)) => rendered.tables.push((sink, encode(format, batch, shape))),
                    (Some(sink), None) => {
                        let mut lines = Lines::default();
                        lines.add_events(label, batch, shape);
                        rendered.lines.push((sink, lines.bytes));
                    }
                }
            }
        }
        Rendered { stdout: stdout.in_order(), ..rendered }
    }
}

impl<'a> Lines<'a> {
    fn add_events(&mut self, label: &str, batch: &'a Batch, shape: &Shape) {
        let (opening, events) =
            (format!(r#"{{"stream":{},"event":"#, Json(Cell::Str(label))), Events::new(batch, shape));
        for row in 0..batch.len() {
            self.starts.push((batch.stamp(row), self.bytes.len()));
            self.bytes.extend_from_slice(opening.as_bytes());
            json_event(&events, row, &mut self.bytes);
            self.bytes.extend_from_slice(b"}\n");
        }
    }

    fn add_results(&mut self, batch: &'a Batch, as_tables: bool) {
        let Some(rest) = &batch.rest else { return };
        for group in batch.groups() {
            self.starts.push((batch.stamp(group.start), self.bytes.len()));
            let rows: Vec<_> = group.map(|row| rest.object(row)).collect();
            let text = if as_tables {
                table(&rows)
            } else {
                rows.iter().map(|row| format!("{{\"result\":{row}}}\n")).collect()
            };
            self.bytes.extend_from_slice(text.as_bytes());
        }
    }

    fn in_order(self) -> Vec<u8> {
        if self.starts.is_sorted() {
            return self.bytes;
        }
        let ends = self.starts.iter().skip(1).map(|(_, start)| *start).chain([self.bytes.len()]);
        let mut lines: Vec<_> =
            self.starts.iter().zip(ends).map(|(&(stamp, start), end)| (stamp, &self.bytes[start..end])).collect();
        lines.sort_by_key(|(stamp, _)| *stamp);
        lines.into_iter().flat_map(|(_, line)| line).copied().collect()
    }
}

/// Text that a terminal shows and does not obey.
fn printable(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}

/// An event of `_errors` as standard error shows it.
pub(crate) fn show_error(errors: &Batch, row: usize) -> String {
    let field = |name| Some(errors.value(row, name)).filter(|value| !value.is_null()).map(|value| value.to_string());
    let place = match (field("file"), field("line")) {
        (Some(file), Some(line)) => format!("{file}:{line}: "),
        _ => field("query").map_or(String::new(), |query| format!("{query}: ")),
    };
    show_rejected(&(place + &field("cause").unwrap_or_default()), &field("text").unwrap_or_default())
}

/// A rejected row as standard error shows it.
pub(super) fn show_rejected(cause: &str, text: &str) -> String {
    let shown = |text: &str, most| printable(&text.chars().take(most).collect::<String>());
    format!("rejected: {}\n  {}", shown(cause, 4 * SHOWN_TEXT), shown(text, SHOWN_TEXT))
}

/// Objects with the same fields, as a table with a heading.
pub(crate) fn table(rows: &[Value]) -> String {
    let fields = |row: &Value| if let Value::Object(fields) = row { fields.to_vec() } else { Vec::new() };
    let show = |value: &Value| if value.is_null() { String::new() } else { printable(&value.to_string()) };
    let heading = rows.first().map(|row| fields(row).iter().map(|(name, _)| printable(name)).collect::<Vec<_>>());
    let mut lines: Vec<Vec<_>> = heading
        .into_iter()
        .chain(rows.iter().map(|row| fields(row).iter().map(|(_, value)| show(value)).collect()))
        .collect();
    let width = |column: usize| {
        lines.iter().filter_map(|line| line.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    lines.insert(lines.len().min(1), widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |cells: &Vec<String>| {
        cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect::<String>()
    };
    lines.iter().map(|cells| line(cells).trim_end().to_owned() + "\n").chain(["\n".to_owned()]).collect()
}
