//! Keeps the header of a CSV output true to its rows.

use std::io::{self, Write};

use weir_operators::data::{Cell, Name, Shape, Value};

use super::file::Output;
use super::table::{Names, Table};
use super::{Encoded, Refused};
use crate::format::csv::{Dialect, widen};

pub(super) struct CsvFile {
    dialect: Dialect,
    /// The header if no row comes.
    assigned: Vec<Name>,
    header: Names,
    /// How many names the header in the file has, once it is there.
    written: Option<usize>,
}

impl CsvFile {
    pub(super) fn new(dialect: Dialect, shape: &Shape) -> CsvFile {
        CsvFile { dialect, assigned: shape.names.clone(), header: Names::default(), written: None }
    }

    pub(super) fn write(&mut self, output: &mut Output, encoded: &mut Encoded) -> io::Result<()> {
        let Encoded { table, bytes, refused } = encoded;
        if table.len == 0 {
            return Ok(());
        }
        let admitted = match (output.is_file(), self.written) {
            (true, _) => table.names.len(),
            (false, None) => table.first_width,
            (false, Some(_)) => 0,
        };
        table.names[..admitted].iter().for_each(|name| _ = self.header.place(name));
        if self.written.is_none() {
            self.write_header(output, &self.header.list)?;
            self.written = Some(self.header.list.len());
        }
        if table.names != self.header.list {
            bytes.clear();
            let columns = table.arranged(&self.header);
            let strangers: Vec<_> =
                (0..table.names.len()).filter(|&at| self.header.get(&table.names[at]).is_none()).collect();
            for row in 0..table.len {
                let extra = strangers.iter().filter(|&&column| !table.columns[column].cell(row).is_null());
                match extra.min_by_key(|&&column| &table.names[column]) {
                    Some(&column) => refused.push(refusal(table, row, column)),
                    None => self.dialect.write_row(columns.iter().map(|column| column.cell(row)), bytes),
                }
            }
        }
        output.write_all(bytes)
    }

    /// Writes the file again if its header has grown.
    pub(super) fn finish(self, mut output: Output) -> io::Result<Output> {
        match self.written {
            None if !self.assigned.is_empty() => self.write_header(&mut output, &self.assigned)?,
            Some(width) if width < self.header.list.len() => {
                let old = output.restart()?;
                self.write_header(&mut output, &self.header.list)?;
                widen(old, &mut output, self.dialect, self.header.list.len())?;
            }
            _ => {}
        }
        Ok(output)
    }

    fn write_header(&self, output: &mut Output, names: &[Name]) -> io::Result<()> {
        let mut line = Vec::new();
        self.dialect.write_row(names.iter().map(|name| Cell::Str(name)), &mut line);
        output.write_all(&line)
    }
}

fn refusal(table: &Table, row: usize, column: usize) -> Refused {
    let fields = table.names.iter().cloned().zip(table.row(row).map(Cell::to_value));
    let mut fields: Vec<_> = fields.filter(|(_, value)| !value.is_null()).collect();
    fields.sort();
    let name = &table.names[column];
    let cause =
        format!("the CSV header has gone out without `{name}`; `select` the fields, or write JSON Lines or a file");
    Refused { row, text: Value::from(fields).to_string(), cause }
}
