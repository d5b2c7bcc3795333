//! Parquet output.
//!
//! A schema must come before the rows, and is known only after them. So rows wait in a scratch file, and are written at
//! the end, in runs of a fixed length: the bytes then do not depend on how they were batched.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use weir_operators::data::{Column, ColumnBuilder, Name, Shape};

use super::file::Output;
use super::table::{Names, Table};
use crate::format::parquet::Kind;

const RUN_ROWS: usize = 2048;
const GROUP_ROWS: usize = 60 * RUN_ROWS;
const GROUP_BYTES: usize = 32 << 20;

pub(super) struct ParquetFile {
    scratch: BufWriter<File>,
    /// The columns if no row comes.
    assigned: Vec<Name>,
    names: Names,
    kinds: Vec<Kind>,
}

impl ParquetFile {
    pub(super) fn new(scratch: File, shape: &Shape) -> ParquetFile {
        let assigned = shape.names.clone();
        ParquetFile { scratch: BufWriter::new(scratch), assigned, names: Names::default(), kinds: Vec::new() }
    }

    pub(super) fn write(&mut self, table: &Table) -> io::Result<()> {
        if table.len == 0 {
            return Ok(());
        }
        for (name, column) in table.names.iter().zip(&table.columns) {
            let kind = self.kind(name);
            (0..table.len).for_each(|row| kind.admit(column.cell(row)));
        }
        let bytes = postcard::to_stdvec(table).map_err(io::Error::other)?;
        self.scratch.write_all(&bytes.len().to_le_bytes())?;
        self.scratch.write_all(&bytes)
    }

    fn kind(&mut self, name: &str) -> &mut Kind {
        let place = self.names.place(name);
        self.kinds.resize(self.names.list.len(), Kind::Null);
        &mut self.kinds[place]
    }

    pub(super) fn finish(mut self, output: &mut Output) -> io::Result<()> {
        std::mem::take(&mut self.assigned).iter().for_each(|name| _ = self.kind(name));
        if self.kinds.is_empty() {
            // Other programs refuse a file without columns.
            self.kind("column_1");
        }
        let ParquetFile { scratch, names, kinds, .. } = self;
        let schema = Arc::new(Schema::new(
            names.list.iter().zip(&kinds).map(|(name, kind)| kind.field(name)).collect::<Vec<_>>(),
        ));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_max_row_group_bytes(Some(GROUP_BYTES));
        let mut writer = ArrowWriter::try_new(output, schema.clone(), Some(properties.build()))?;
        runs(scratch.into_inner()?, &names, |columns, len| {
            let array = |(kind, column): (&Kind, &Column)| {
                kind.array(&(0..len).map(|row| column.cell(row)).collect::<Vec<_>>())
            };
            let arrays = kinds.iter().zip(&columns).map(array).collect();
            Ok(writer.write(&RecordBatch::try_new(schema.clone(), arrays).map_err(io::Error::other)?)?)
        })?;
        writer.close()?;
        Ok(())
    }
}

/// Calls `each` with the columns and the length of each run of the rows in `scratch`.
fn runs(
    mut scratch: File,
    names: &Names,
    mut each: impl FnMut(Vec<Column>, usize) -> io::Result<()>,
) -> io::Result<()> {
    scratch.rewind()?;
    let mut scratch = BufReader::new(scratch);
    let mut run: Vec<ColumnBuilder> = names.list.iter().map(|_| ColumnBuilder::default()).collect();
    let mut close = |run: &mut [ColumnBuilder]| match run[0].len() {
        0 => Ok(()),
        len => each(run.iter_mut().map(|builder| std::mem::take(builder).finish()).collect(), len),
    };
    while !scratch.fill_buf()?.is_empty() {
        let table = read_table(&mut scratch)?;
        let (columns, mut row) = (table.arranged(names), 0);
        while row < table.len {
            let count = (table.len - row).min(RUN_ROWS - run[0].len());
            run.iter_mut()
                .zip(&columns)
                .for_each(|(builder, column)| builder.extend(&column.slice(row..row + count), count));
            row += count;
            if run[0].len() == RUN_ROWS {
                close(&mut run)?;
            }
        }
    }
    close(&mut run)
}

fn read_table(scratch: &mut impl Read) -> io::Result<Table> {
    let mut length = [0; size_of::<usize>()];
    scratch.read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    scratch.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
