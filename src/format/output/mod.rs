//! Writing: [`encode`] turns batches into bytes on any thread, and a [`Writer`] puts them in a file in order.

mod csv;
mod draft;
mod file;
#[cfg(feature = "parquet")]
mod parquet;
mod table;

use std::io::{self, Write};
use std::path::Path;

use weir_operators::data::{Batch, Events, Shape};

use self::csv::CsvFile;
use self::file::Output;
use self::table::Table;
use super::csv::Dialect;
use super::{Format, json_event, lines};

/// Room for most cells of a CSV file.
const USUAL_CELL: usize = 12;

/// A batch that is ready for a [`Writer`] of the same format.
#[derive(Debug, Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    /// The rows by column, for a format that has a header or a schema.
    table: Table,
    refused: Vec<Refused>,
}

/// A row that an output cannot hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    /// Its place in its batch.
    pub row: usize,
    /// The row, as JSON.
    pub text: String,
    /// Why it was left out.
    pub cause: String,
}

/// Encodes the rows of a batch, which have `shape`.
pub fn encode(format: Format, batch: &Batch, shape: &Shape) -> Encoded {
    let (events, mut encoded) = (Events::new(batch, shape), Encoded::default());
    let bytes = &mut encoded.bytes;
    match format {
        Format::JsonLines => (0..batch.len()).for_each(|row| {
            json_event(&events, row, bytes);
            bytes.push(b'\n');
        }),
        Format::Json => (0..batch.len()).for_each(|row| {
            bytes.extend_from_slice(b",\n");
            json_event(&events, row, bytes);
        }),
        Format::Lines => encoded.refused.extend((0..batch.len()).filter_map(|row| encode_line(&events, row, bytes))),
        Format::Csv | Format::RawCsv | Format::Tsv => {
            let table = Table::new(batch, shape);
            bytes.reserve(table.len * table.names.len() * USUAL_CELL);
            (0..table.len).for_each(|row| Dialect::of(format).write_row(table.row(row), bytes));
            encoded.table = table;
        }
        Format::Parquet => encoded.table = Table::new(batch, shape),
        Format::Pcap => {}
    }
    encoded
}

fn encode_line(events: &Events<'_>, row: usize, bytes: &mut Vec<u8>) -> Option<Refused> {
    let fields = events.fields(row);
    let line = match &fields[..] {
        [(_, only)] => Some(only.to_string()).filter(|line| !line.contains('\n')),
        _ => None,
    };
    let Some(line) = line else {
        let cause = format!("a `lines` output takes events of one field, such as `{}`, with no line end", lines::FIELD);
        return Some(Refused { row, text: weir_operators::data::Value::from(fields).to_string(), cause });
    };
    bytes.extend(line.bytes().chain([b'\n']));
    None
}

/// Writes one output. A regular file appears under its name only when [`Writer::finish`] succeeds.
pub struct Writer {
    output: Output,
    layout: Layout,
}

enum Layout {
    Lines,
    Array {
        empty: bool,
    },
    Csv(CsvFile),
    #[cfg(feature = "parquet")]
    Parquet(parquet::ParquetFile),
}

impl Writer {
    /// Starts the output at `path`, for rows that have `shape`; `-` is standard output.
    pub fn create(path: &Path, format: Format, shape: &Shape) -> io::Result<Writer> {
        let output = Output::create(path)?;
        let layout = match format {
            Format::JsonLines | Format::Lines => Layout::Lines,
            Format::Json => Layout::Array { empty: true },
            Format::Csv | Format::RawCsv | Format::Tsv => Layout::Csv(CsvFile::new(Dialect::of(format), shape)),
            #[cfg(feature = "parquet")]
            Format::Parquet => Layout::Parquet(parquet::ParquetFile::new(output.scratch()?, shape)),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => return Err(super::without_parquet()),
            Format::Pcap => return Err(io::Error::new(io::ErrorKind::Unsupported, "pcap can be read but not written")),
        };
        Ok(Writer { output, layout })
    }

    /// Appends rows, and returns those that the output cannot hold. A pipe gets them at once.
    pub fn write(&mut self, mut encoded: Encoded) -> io::Result<Vec<Refused>> {
        match &mut self.layout {
            Layout::Lines => self.output.write_all(&encoded.bytes)?,
            Layout::Array { empty } => {
                if let Some(comma) = encoded.bytes.first_mut().filter(|_| *empty) {
                    (*comma, *empty) = (b'[', false);
                }
                self.output.write_all(&encoded.bytes)?;
            }
            Layout::Csv(file) => file.write(&mut self.output, &mut encoded)?,
            #[cfg(feature = "parquet")]
            Layout::Parquet(file) => file.write(&encoded.table)?,
        }
        self.output.flush()?;
        Ok(encoded.refused)
    }

    /// Completes the output.
    pub fn finish(self) -> io::Result<()> {
        let Writer { mut output, layout } = self;
        match layout {
            Layout::Lines => {}
            Layout::Array { empty } => output.write_all(if empty { b"[]\n" } else { b"\n]\n" })?,
            Layout::Csv(file) => output = file.finish(output)?,
            #[cfg(feature = "parquet")]
            Layout::Parquet(file) => file.finish(&mut output)?,
        }
        output.finish()
    }
}
