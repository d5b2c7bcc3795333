//! Parquet input, and the Arrow arrays of Parquet output.
//!
//! A row group can only be unpacked from its start. If they are many and small, each is one job. Otherwise a few groups are
//! unpacked at once, each on a thread of its own and a bounded number of slices ahead, and the jobs turn those slices
//! into columns.

mod arrays;
mod columns;
mod pages;

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_column};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use weir_operators::data::{Cell, Column, Name, Records};

pub(super) use self::arrays::Kind;
use super::chunk::{look_up, reaches, same_name};
use super::reader::Jobs;
use super::shared::SharedFile;
use super::source::Source;
use super::{BadRow, Chunk, Job, Wanted, invalid};

/// The most bytes in a row group that is one job.
const WHOLE_BYTES: usize = 5 << 20;
/// With fewer groups than this, workers would have none. It is fixed, as chunks must not depend on the workers.
const LEAST_WHOLE: usize = 8;
/// The most rows, and about the most bytes, in a slice.
const SLICE_ROWS: usize = 32 << 10;
const SLICE_BYTES: usize = 1 << 20;

/// How many slices of a row group may wait.
const SLICES_AHEAD: usize = 4;

/// The most row groups that are unpacked at once.
const MOST_GROUPS: usize = 4;

/// So many rows of a row group, or why they cannot be read.
type Slice = (usize, Result<RecordBatch, ParquetError>);

/// So many rows, and what gives them.
type Unpacking = (usize, Box<dyn FnOnce() -> Result<RecordBatch, ParquetError> + Send>);

/// An open file, and what to read of it.
struct Input {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
    /// The columns that are read: by their places in the schema, and as a mask of leaves.
    roots: Vec<usize>,
    mask: ProjectionMask,
    wanted: Arc<Wanted>,
}

pub(super) fn jobs(mut source: Source, wanted: Arc<Wanted>) -> Jobs {
    let mut jobs: Option<Box<dyn Iterator<Item = Job> + Send>> = None;
    Box::new(move || {
        if jobs.is_none() {
            let input = Input::open(source.seekable()?, wanted.clone())?;
            jobs = Some(Box::new(Arc::new(input).jobs(source.size.unwrap_or(0))));
        }
        Ok(jobs.as_mut().and_then(Iterator::next))
    })
}

impl Input {
    fn open(file: SharedFile, wanted: Arc<Wanted>) -> io::Result<Input> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true).with_column_stats_policy(SkipAll);
        let plain = ArrowReaderMetadata::load(&file, options).map_err(invalid)?;
        let hints = Schema::new(plain.schema().fields().iter().map(|field| hint(&plain, field)).collect::<Vec<_>>());
        let options = ArrowReaderOptions::new().with_schema(Arc::new(hints));
        let metadata = ArrowReaderMetadata::try_new(plain.metadata().clone(), options).map_err(invalid)?;
        let answers = |field: &str, name| {
            same_name(name, field, wanted.any_case) || reaches(name, field, wanted.any_case).is_some()
        };
        let is_needed =
            |field: &Field| wanted.needs.all || wanted.needs.fields.iter().any(|name| answers(field.name(), name));
        let needed = metadata.schema().fields().iter().enumerate().filter(|(_, field)| is_needed(field));
        for (_, field) in needed.clone() {
            let empty = arrow_array::new_empty_array(field.data_type());
            columns::column(empty).map_err(|cause| invalid(format!("the column `{}`: {cause}", field.name())))?;
        }
        let roots: Vec<_> = needed.map(|(index, _)| index).collect();
        let mask = ProjectionMask::roots(metadata.parquet_schema(), roots.iter().copied());
        Ok(Input { file, metadata, roots, mask, wanted })
    }

    /// The jobs of a file of `size` bytes. The first has no rows, and reports the schema's names.
    fn jobs(self: Arc<Self>, size: u64) -> impl Iterator<Item = Job> + Send {
        let schema = RecordBatch::new_empty(self.metadata.schema().clone());
        let sample = schema.schema().fields().iter().flat_map(|field| dotted_names(field)).collect();
        let names = Chunk { sample, ..self.chunk(schema.project(&self.roots).map_err(ParquetError::from), 1, 0) };
        let all_rows = self.metadata.metadata().file_metadata().num_rows().max(1) as u128;
        let share = move |rows: u64| (u128::from(size) * u128::from(rows) / all_rows) as u64;
        let mut done = 0;
        let rows = self.clone().unpackings().map(move |(count, unpack)| {
            let (input, before) = (self.clone(), done);
            done += count as u64;
            let bytes = share(done) - share(before);
            Box::new(move || Chunk { bytes, ..input.chunk(unpack(), before + 1, count) }) as Job
        });
        std::iter::once(Box::new(|| names) as Job).chain(rows)
    }

    /// The work for each job, in order.
    fn unpackings(self: Arc<Self>) -> Box<dyn Iterator<Item = Unpacking> + Send> {
        let groups = 0..self.metadata.metadata().num_row_groups();
        if groups.len() < LEAST_WHOLE || groups.clone().any(|group| self.size(group).1 > WHOLE_BYTES) {
            return Box::new(self.slices().map(|(count, batch)| (count, Box::new(|| batch) as _)));
        }
        Box::new(groups.filter_map(move |group| {
            let (input, (rows, _)) = (self.clone(), self.size(group));
            (rows > 0).then(|| (rows, Box::new(move || input.next_batch(&mut None, group, rows)) as _))
        }))
    }

    /// The slices of all row groups, in order.
    fn slices(self: Arc<Self>) -> impl Iterator<Item = Slice> + Send {
        let at_once = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_GROUPS);
        let mut groups = (0..self.metadata.metadata().num_row_groups()).map(move |group| {
            let (input, (sender, slices)) = (self.clone(), crossbeam_channel::bounded(SLICES_AHEAD));
            std::thread::spawn(move || input.unpack(group).try_for_each(|slice| sender.send(slice).ok()));
            slices
        });
        let mut open = VecDeque::new();
        let next_group = move || {
            open.extend(groups.by_ref().take(at_once - open.len()));
            open.pop_front()
        };
        std::iter::from_fn(next_group).flatten()
    }

    /// The rows of a group, and about how many bytes they take once they are unpacked.
    fn size(&self, group: usize) -> (usize, usize) {
        let metadata = self.metadata.metadata().row_group(group);
        let leaves = metadata.columns().iter().enumerate().filter(|(leaf, _)| self.mask.leaf_included(*leaf));
        // A value takes at least a word in memory, however well it is packed in the file.
        let sizes = leaves.map(|(_, leaf)| leaf.uncompressed_size().max(leaf.num_values().saturating_mul(8)));
        let (rows, bytes) = (metadata.num_rows().max(0), sizes.fold(0, i64::saturating_add));
        (rows as usize, bytes.max(rows.saturating_mul(8)) as usize)
    }

    /// The slices of a row group.
    fn unpack(&self, group: usize) -> impl Iterator<Item = Slice> {
        let ((mut left, bytes), mut reader) = (self.size(group), None);
        let step = (left / bytes.div_ceil(SLICE_BYTES).max(1)).clamp(1, SLICE_ROWS);
        std::iter::from_fn(move || {
            let batch = (left > 0).then(|| self.next_batch(&mut reader, group, step))?;
            let count = if batch.is_ok() { step.min(left) } else { left };
            left -= count;
            Some((count, batch))
        })
    }

    /// The next `rows` of a group, from a `reader` that is made if there is none yet.
    fn next_batch(
        &self,
        reader: &mut Option<ParquetRecordBatchReader>,
        group: usize,
        rows: usize,
    ) -> Result<RecordBatch, ParquetError> {
        let next = || {
            let reader = match reader {
                Some(reader) => reader,
                None => reader.insert(self.reader(group, rows)?),
            };
            Ok(reader.next().ok_or_else(|| ParquetError::EOF("the row group ends early".into()))??)
        };
        // The library may panic on a damaged file. That costs the group's rows, with a word, and nothing more.
        catch_unwind(AssertUnwindSafe(next)).unwrap_or_else(|_| Err(ParquetError::General("it is damaged".into())))
    }

    fn reader(&self, group: usize, batch_rows: usize) -> Result<ParquetRecordBatchReader, ParquetError> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone());
        builder.with_row_groups(vec![group]).with_projection(self.mask.clone()).with_batch_size(batch_rows).build()
    }

    /// The chunk for `count` rows from number `first` on.
    fn chunk(&self, batch: Result<RecordBatch, ParquetError>, first: u64, count: usize) -> Chunk {
        let whole = |batch: RecordBatch| {
            if batch.num_rows() == count { Ok(batch) } else { Err("some are missing".to_string()) }
        };
        match batch.map_err(|error| error.to_string()).and_then(whole).and_then(|batch| Fields::of(batch, &self.wanted))
        {
            Ok(fields) => {
                let columns = self.wanted.needs.fields.iter().map(|name| fields.column(name, count, &self.wanted));
                Chunk::new(&self.wanted, count, first, columns).with_records(&self.wanted, fields)
            }
            Err(cause) => {
                let cause = format!("the {count} rows from here on cannot be read: {cause}");
                Chunk::rejecting(&self.wanted, BadRow::new(0, first, b"", cause))
            }
        }
    }
}

/// The type in which a column is best read: repetitive text as a dictionary, and INT96 times in a unit that holds them.
fn hint(metadata: &ArrowReaderMetadata, field: &Field) -> Field {
    let leaf = parquet_column(metadata.parquet_schema(), metadata.schema(), field.name());
    let leaf =
        leaf.zip(metadata.metadata().row_groups().first()).and_then(|((leaf, _), group)| group.columns().get(leaf));
    let data_type = match (field.data_type(), leaf) {
        // Without a dictionary, each string takes four bytes for its length alone.
        (DataType::Utf8, Some(leaf)) if leaf.uncompressed_size() / 4 < leaf.num_values() => {
            DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
        }
        (DataType::Timestamp(..), Some(leaf)) if leaf.column_type() == Type::INT96 => {
            DataType::Timestamp(TimeUnit::Millisecond, None)
        }
        (other, _) => other.clone(),
    };
    field.clone().with_data_type(data_type)
}

fn dotted_names(field: &Field) -> Vec<Name> {
    let mut names = vec![field.name().into()];
    if let DataType::Struct(fields) = field.data_type() {
        let inner = fields.iter().flat_map(|inner| dotted_names(inner));
        names.extend(inner.map(|inner| format!("{}.{inner}", field.name()).into()));
    }
    names
}

/// The columns that were read.
#[derive(Debug)]
struct Fields {
    names: Vec<Name>,
    columns: Vec<Column>,
}

impl Fields {
    fn of(batch: RecordBatch, wanted: &Wanted) -> Result<Fields, String> {
        let (schema, arrays, _) = batch.into_parts();
        let names: Vec<Name> = schema.fields().iter().map(|field| field.name().into()).collect();
        let column = |(array, name): (_, &Name)| match wanted.position(&wanted.binary, name) {
            Some(_) => columns::bytes(array),
            None => columns::column(array),
        };
        let columns = arrays.into_iter().zip(&names).map(column).collect::<Result<_, _>>()?;
        Ok(Fields { names, columns })
    }

    fn column(&self, name: &str, len: usize, wanted: &Wanted) -> Option<Column> {
        if let Some(own) = wanted.position(&self.names, name) {
            return Some(self.columns[own].clone());
        }
        let outer = self.names.iter().zip(&self.columns);
        let mut nested = outer
            .filter_map(|(outer, column)| Some((column, reaches(name, outer, wanted.any_case)?)))
            .map(|(column, tail)| {
                (0..len).map(|row| look_up(column.cell(row), tail, wanted.any_case)).collect::<Column>()
            });
        nested.find(|column| !matches!(column, Column::Same(_)))
    }
}

impl Records for Fields {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        self.names.iter().zip(&self.columns).for_each(|(name, column)| field(name, column.cell(record)));
    }

    fn names(&self) -> Option<&[Name]> {
        Some(&self.names)
    }

    fn columns(&self, records: &[u32], names: &[Name]) -> Vec<Column> {
        let taken = Fields {
            names: self.names.clone(),
            columns: self.columns.iter().map(|column| column.take(records)).collect(),
        };
        names.iter().map(|name| taken.column(name, records.len(), &Wanted::default()).unwrap_or(Column::NULL)).collect()
    }
}
