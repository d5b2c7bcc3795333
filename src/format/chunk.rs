//! What a decoder is asked for, and what it gives.

use std::sync::Arc;

use hashbrown::HashMap;
use weir_operators::clause::same_letters;
use weir_operators::data::{Batch, Cell, Column, Lines, Name, Needs, Records, Rest, Value, descend, inside};
use weir_operators::plan::Graph;

use crate::catalog::{App, Dialect, FileLayout, StreamDef};

/// What to decode.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// The fields that become columns, and whether whole records are kept as well.
    pub needs: Needs,
    /// Fields of a CSV file that stay text, whatever they look like.
    pub text: Vec<Name>,
    /// Fields of a Parquet file whose bytes become hexadecimal digits, even if they are text.
    pub binary: Vec<Name>,
    /// Whether a line of several cells that names no wanted field may be a title above the header of a CSV file.
    pub seeks_header: bool,
    /// Whether a name also matches in another letter case, if nothing matches it exactly.
    pub any_case: bool,
    /// Whether a column of a CSV file takes the name of a wanted field that only it spells, in another letter case.
    pub respell: bool,
    /// The columns of a CSV file, in case its first line does not name them.
    pub layout: Option<FileLayout>,
}

impl Wanted {
    /// Whole records, and no columns.
    pub fn all() -> Wanted {
        Wanted { needs: Needs::all(), ..Wanted::default() }
    }

    /// What a `graph` reads of the events of a stream, and the fields that have their times.
    pub(crate) fn for_stream(graph: &Graph, app: &App, stream: &StreamDef, time: Option<Name>) -> Wanted {
        let mut needs = graph.needs_of(&app.full_name(&stream.name)).cloned().unwrap_or_default();
        let any_case = app.dialect == Dialect::Sql;
        // A decoder would fill two columns that differ only in case from one field, so the graph's entry reads those.
        let mut spellings = HashMap::<_, Vec<_>>::new();
        for field in needs.fields.iter().filter(|_| any_case) {
            spellings.entry(field.to_uppercase()).or_default().push(field.clone());
        }
        for twin in spellings.into_values().filter(|names| names.len() > 1).flatten() {
            needs.all |= needs.fields.remove(&twin);
        }
        needs.fields.extend(time.into_iter().chain(app.playback.clone()));
        Wanted {
            needs,
            text: stream.text_fields.clone(),
            binary: stream.binary_fields.clone(),
            any_case,
            ..Wanted::default()
        }
    }

    /// Which of `names` answers for the wanted `name`.
    pub(super) fn position(&self, names: &[Name], name: &str) -> Option<usize> {
        let exact = names.iter().position(|known| known == name);
        exact.or_else(|| names.iter().position(|known| same_name(known, name, self.any_case)))
    }
}

pub(super) fn same_name(a: &str, b: &str, any_case: bool) -> bool {
    a == b || any_case && same_letters(a, b)
}

/// If `name` reaches inside the field `outer`, the part of it that follows.
pub(super) fn reaches<'n>(name: &'n str, outer: &str, any_case: bool) -> Option<&'n str> {
    inside(name, name.get(..outer.len()).filter(|start| same_name(start, outer, any_case))?)
}

/// What `name` reaches inside a value, by an exact match first.
pub(super) fn look_up<'a>(value: Cell<'a>, name: &str, any_case: bool) -> Cell<'a> {
    match (descend(value, name), value) {
        (Cell::Null, Cell::Object(fields)) if any_case && fields.iter().all(|(field, _)| field != name) => {
            let flat = fields.iter().find(|(field, _)| same_name(field, name, true)).map(|(_, value)| value.cell());
            let nested =
                |(field, value): &'a (Name, Value)| Some(look_up(value.cell(), reaches(name, field, true)?, true));
            flat.or_else(|| fields.iter().filter_map(nested).find(|found| !found.is_null())).unwrap_or(Cell::Null)
        }
        (found, _) => found,
    }
}

/// The names of an object's fields, and those of the objects inside it with dots.
pub(super) fn dotted_names(value: &Value) -> Vec<Name> {
    let Value::Object(fields) = value else { return Vec::new() };
    let mut names = Vec::new();
    for (name, value) in fields.iter() {
        names.push(name.clone());
        names.extend(dotted_names(value).iter().map(|inner| Name::from(format!("{name}.{inner}"))));
    }
    names
}

/// Decodes one piece of an input. It never blocks, and may be dropped without being run.
pub type Job = Box<dyn FnOnce() -> Chunk + Send>;

/// A decoded piece of an input.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The rows, at positions that count from 0, with a column for every wanted field.
    pub batch: Batch,
    /// The line on which each row starts; in a format without lines, its number.
    pub lines: Lines,
    /// The records that could not be read.
    pub bad: Vec<BadRow>,
    /// How many bytes of the file this stands for.
    pub bytes: u64,
    /// The wanted fields that the header or some row has.
    pub present: Vec<Name>,
    /// The names in the header or the first record, if a wanted field is absent.
    pub sample: Vec<Name>,
}

/// A record that could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRow {
    /// The row of the batch that it comes before.
    pub before: usize,
    /// The line on which it starts.
    pub line: u64,
    /// Its text, cut short if it is very long.
    pub text: String,
    /// What is wrong with it.
    pub cause: String,
}

impl BadRow {
    /// The most bytes of a bad record that are kept.
    const LONGEST_TEXT: usize = 4096;

    pub(crate) fn new(before: usize, line: u64, record: &[u8], cause: impl Into<String>) -> BadRow {
        let record = record.trim_ascii_end();
        let mut text = String::from_utf8_lossy(&record[..record.len().min(Self::LONGEST_TEXT)]).into_owned();
        if record.len() > Self::LONGEST_TEXT {
            text.push_str("...");
        }
        BadRow { before, line, text, cause: cause.into() }
    }
}

impl Chunk {
    /// `len` rows on consecutive lines. There is a column for each wanted field, or none if the input lacks it.
    pub(super) fn new(
        wanted: &Wanted,
        len: usize,
        first_line: u64,
        columns: impl IntoIterator<Item = Option<Column>>,
    ) -> Chunk {
        let (mut fields, mut present) = (Vec::new(), Vec::new());
        for (name, column) in wanted.needs.fields.iter().zip(columns) {
            present.extend(column.is_some().then(|| name.clone()));
            fields.push((name.clone(), column.unwrap_or(Column::NULL)));
        }
        let lines = Lines { first: first_line, offsets: None };
        Chunk { batch: Batch::new(len, fields, None), lines, bad: Vec::new(), bytes: 0, present, sample: Vec::new() }
    }

    /// No rows, and one record that could not be read.
    pub(super) fn rejecting(wanted: &Wanted, bad: BadRow) -> Chunk {
        let chunk = Chunk::new(wanted, 0, bad.line, std::iter::repeat(None));
        Chunk { bad: vec![bad], ..chunk }
    }

    /// Gives the rows their lines, if those are known and not consecutive.
    pub(super) fn on_lines(mut self, lines: Vec<u64>) -> Chunk {
        if let Some(&first) = lines.first() {
            let consecutive = lines.iter().zip(first..).all(|(&line, expected)| line == expected);
            self.lines = match consecutive {
                true => Lines { first, offsets: None },
                false => Lines { first: 0, offsets: Some(lines.into()) },
            };
        }
        self
    }

    /// Takes a sample of names if a wanted field is absent, and keeps the records if they are wanted.
    pub(super) fn with_records(mut self, wanted: &Wanted, records: impl Records + 'static) -> Chunk {
        if self.present.len() < wanted.needs.fields.len() && !self.batch.is_empty() {
            self.sample = dotted_names(&records.object(0));
        }
        self.batch.rest = wanted.needs.all.then(|| Rest::new(Arc::new(records), self.batch.len()));
        self
    }
}
