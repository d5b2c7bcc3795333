//! The `@source` and `@sink` annotations that a run over files can serve. A server reads those of files the same way.

use std::path::PathBuf;

use weir_operators::data::{Batch, Cell, Column, Name, Rest, Value};

use super::inputs::Input;
use super::sinks::Target;
use super::{Error, progress};
use crate::catalog::{Options, StreamDef};
use crate::diagnostic::Diagnostic;
use crate::format::{BadRow, Chunk, Format, Wanted};

/// The type that a `file.csv` source gives a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ColumnType {
    Integer,
    Float,
    Boolean,
    Text,
}

/// The only columns to load, with their types, if a source names any.
#[derive(Clone, Debug, Default)]
pub(crate) struct Columns(Vec<(Name, ColumnType)>);

/// A file, its format if the annotation says, and the columns that it names.
pub(super) type FileSource = (PathBuf, Option<Format>, Columns);

/// The keys of a file source that do not name columns.
const SOURCE_KEYS: [&str; 4] = ["type", "path", "format", "follow"];

/// The files that a stream's `@source`s name. A source of another type is only warned of: nothing is lost without it.
pub(super) fn file_sources(stream: &StreamDef) -> Result<Vec<FileSource>, Error> {
    let mut files = Vec::new();
    for options in stream.annotated("source") {
        let kind = options.text("type").unwrap_or_default();
        let Some((path, format)) = file_of(stream, options)? else {
            let message = format!("the {kind} source of {} runs only under `weir serve`", stream.name);
            progress::say(&Diagnostic::warning(message).hint(format!("--input {}=FILE replaces it", stream.name)));
            continue;
        };
        files.push((path, format, Columns::of(options)));
    }
    Ok(files)
}

/// Where a stream's `@sink`s write. A sink of another type is refused: its rows would be lost.
pub(super) fn sinks(stream: &StreamDef) -> Result<Vec<Target>, Error> {
    let target = |options: &Options| match (options.text("type").unwrap_or_default().as_str(), file_of(stream, options))
    {
        ("console", _) => Ok(Target::Stdout),
        ("file.text", file) => Ok(file?.map_or(Target::Stdout, |(path, _)| Target::Append(path))),
        (kind, file) => file?.map(|(path, format)| Target::File(path, format)).ok_or_else(|| {
            let message = format!("the {kind} sink of {} runs only under `weir serve`", stream.name);
            Error::usage(message, format!("--output {}=FILE replaces it", stream.name))
        }),
    };
    stream.annotated("sink").map(target).collect()
}

fn file_of(stream: &StreamDef, options: &Options) -> Result<Option<(PathBuf, Option<Format>)>, Error> {
    let kind = options.text("type").unwrap_or_default();
    let wrong = |cause| Diagnostic::error(format!("the {kind} annotation of {}: {cause}", stream.name));
    Ok(named_file(options).map_err(wrong)?)
}

/// The path and format of a source or sink of type `file` or `file.FORMAT`.
pub(crate) fn named_file(options: &Options) -> Result<Option<(PathBuf, Option<Format>)>, String> {
    let kind = options.text("type").unwrap_or_default();
    let format = match kind.split_once('.') {
        None if kind == "file" => options.text("format"),
        Some(("file", "text")) => Some("lines".into()),
        Some(("file", format)) => Some(format.into()),
        _ => return Ok(None),
    };
    let path = options.text("path").ok_or("it needs a `path`")?;
    Ok(Some((path.into(), format.map(|format| format.parse()).transpose()?)))
}

impl Input {
    /// Restricts the input to the columns that its source names, if it names any.
    pub(super) fn with_columns(mut self, columns: Columns) -> Input {
        columns.restrict(&mut self.wanted, self.time.as_ref());
        Input { columns, ..self }
    }
}

impl Columns {
    /// The columns that the keys of a `file.csv` source name.
    pub fn of(options: &Options) -> Columns {
        let kind = options.text("type").unwrap_or_default();
        let named = options.0.iter().filter(|(key, _)| kind == "file.csv" && !SOURCE_KEYS.contains(&key.as_str()));
        let column = |(name, _): &(Name, _)| match options.text(name).unwrap_or_default().as_str() {
            "int" | "long" => (name.clone(), ColumnType::Integer),
            "float" | "double" => (name.clone(), ColumnType::Float),
            "bool" => (name.clone(), ColumnType::Boolean),
            _ => (name.clone(), ColumnType::Text),
        };
        Columns(named.map(column).collect())
    }

    /// Their names.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().map(|(name, _)| name)
    }

    /// If there are any, asks a decoder for them and for the field that holds the `time`.
    pub fn restrict(&self, wanted: &mut Wanted, time: Option<&Name>) {
        if !self.0.is_empty() {
            wanted.needs.fields = self.names().chain(time).cloned().collect();
            wanted.text =
                self.0.iter().filter(|(_, kind)| *kind == ColumnType::Text).map(|(name, _)| name.clone()).collect();
        }
    }

    /// Gives the named columns their types, and leaves out the others. Returns the rows that do not fit.
    pub fn convert(&self, Chunk { batch, lines, .. }: &mut Chunk) -> Vec<BadRow> {
        let mut bad: Vec<BadRow> = Vec::new();
        for (name, kind) in &self.0 {
            let column = batch.column(name);
            let converted = (0..batch.len()).map(|row| {
                kind.convert(column.cell(row)).unwrap_or_else(|| {
                    let cause = format!("`{name}` is declared as {kind:?}, and is `{}`", column.cell(row));
                    bad.push(BadRow {
                        before: row,
                        line: lines.get(row),
                        text: batch.rejection(row, String::new()).text,
                        cause,
                    });
                    Cell::Null
                })
            });
            let converted: Column = converted.collect();
            batch.set(name, converted);
        }
        if !self.0.is_empty() && batch.rest.is_some() {
            batch.rest = Some(self.named_only(batch));
        }
        bad
    }

    fn named_only(&self, batch: &Batch) -> Rest {
        let object = |row| Value::Object(self.names().map(|name| (name.clone(), batch.value(row, name))).collect());
        (0..batch.len()).map(object).collect::<Vec<_>>().into()
    }
}

impl ColumnType {
    fn convert(self, cell: Cell<'_>) -> Option<Cell<'_>> {
        match (self, cell) {
            (ColumnType::Text, _) | (_, Cell::Null) | (ColumnType::Boolean, Cell::Bool(_)) => Some(cell),
            (ColumnType::Integer, Cell::Str(text)) => text.trim().parse().ok().map(Cell::Int),
            (ColumnType::Float, Cell::Str(text)) => text.trim().parse().ok().map(Cell::Float),
            (ColumnType::Integer, _) => cell.as_whole().map(Cell::Int),
            (ColumnType::Float, _) => cell.as_f64().map(Cell::Float),
            (ColumnType::Boolean, Cell::Int(flag @ (0 | 1))) => Some(Cell::Bool(flag == 1)),
            (ColumnType::Boolean, _) => None,
        }
    }
}
