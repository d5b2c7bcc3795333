//! The fields that no clause names. They travel undecoded, and are read only for rows that reach an output.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Buffer, Cell, Column, ColumnBuilder, Name, Value, descend};

/// Whole input rows, in whatever form their decoder finds cheapest to keep.
pub trait Records: Debug + Send + Sync {
    /// Calls `field` with each field of a record, once for each name, in the order in which they were written.
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>));

    /// A record as an object.
    fn object(&self, record: usize) -> Value {
        let mut fields: Vec<(Name, Value)> = Vec::new();
        self.visit(record, &mut |name, cell| fields.push((name.into(), cell.to_value())));
        fields.into()
    }

    /// The fields, if every record has the same ones.
    fn names(&self) -> Option<&[Name]> {
        None
    }

    /// Some fields of some records, as a column for each name. A name may reach into nested values.
    fn columns(&self, records: &[u32], names: &[Name]) -> Vec<Column> {
        let mut columns: Vec<_> = names.iter().map(|_| ColumnBuilder::with_capacity(records.len())).collect();
        for object in records.iter().map(|&record| self.object(record as usize)) {
            columns.iter_mut().zip(names).for_each(|(column, name)| column.push(descend(object.cell(), name)));
        }
        columns.into_iter().map(ColumnBuilder::finish).collect()
    }
}

/// Objects are records; any other value is a record without fields.
impl Records for Vec<Value> {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        if let Value::Object(fields) = &self[record] {
            fields.iter().for_each(|(name, value)| field(name, value.cell()));
        }
    }

    fn object(&self, record: usize) -> Value {
        self[record].clone()
    }
}

/// The original record of each row of a batch. The batch's columns override it, field by field.
#[derive(Clone, Debug)]
pub struct Rest {
    /// The records.
    pub records: Arc<dyn Records>,
    /// The record of each row.
    pub rows: Buffer<u32>,
}

impl Rest {
    /// The first `len` records, one a row.
    pub fn new(records: Arc<dyn Records>, len: usize) -> Rest {
        Rest { records, rows: (0..len as u32).collect() }
    }

    /// Calls `field` with each field of a row.
    pub fn visit(&self, row: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        self.records.visit(self.rows[row] as usize, field);
    }

    /// A row as an object.
    pub fn object(&self, row: usize) -> Value {
        self.records.object(self.rows[row] as usize)
    }

    /// A column for each of `names`.
    pub fn columns(&self, names: &[Name]) -> Vec<Column> {
        if names.is_empty() { Vec::new() } else { self.records.columns(&self.rows, names) }
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Rest {
        Rest { records: self.records.clone(), rows: self.rows.slice(range) }
    }

    pub(super) fn take(&self, rows: &[u32]) -> Rest {
        Rest { records: self.records.clone(), rows: self.rows.take(rows) }
    }

    /// Joins parts, each given with its number of rows, without decoding them.
    pub(super) fn concat<'a>(parts: impl Iterator<Item = (&'a Option<Rest>, usize)>) -> Option<Rest> {
        let mut len = 0;
        let chain: Vec<_> = parts
            .map(|(rest, rows)| {
                len += rows;
                (len - rows, rest.clone())
            })
            .collect();
        chain.iter().any(|(_, rest)| rest.is_some()).then(|| Rest::new(Arc::new(Chain(chain)), len))
    }
}

/// Parts, each with the number of its first record.
#[derive(Debug)]
struct Chain(Vec<(usize, Option<Rest>)>);

impl Chain {
    fn part_of(&self, record: usize) -> usize {
        self.0.partition_point(|(first, _)| *first <= record) - 1
    }
}

impl Records for Chain {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        if let (first, Some(rest)) = &self.0[self.part_of(record)] {
            rest.visit(record - first, field);
        }
    }

    fn names(&self) -> Option<&[Name]> {
        let mut names = self.0.iter().map(|(_, rest)| rest.as_ref()?.records.names());
        names.next()?.filter(|&first| names.all(|other| other == Some(first)))
    }

    fn columns(&self, records: &[u32], names: &[Name]) -> Vec<Column> {
        // Each part is asked once for all its rows, however they are interleaved with those of the others.
        let mut rows = vec![Vec::new(); self.0.len()];
        let place = |&record: &u32| {
            let part = self.part_of(record as usize);
            rows[part].push(record - self.0[part].0 as u32);
            (part, rows[part].len() - 1)
        };
        let places: Vec<_> = records.iter().map(place).collect();
        let read = |((_, rest), rows): (&(usize, Option<Rest>), &Vec<u32>)| match rest {
            Some(rest) if !rows.is_empty() => rest.take(rows).columns(names),
            _ => vec![Column::NULL; names.len()],
        };
        let parts: Vec<_> = self.0.iter().zip(&rows).map(read).collect();
        (0..names.len()).map(|name| places.iter().map(|&(part, row)| parts[part][name].cell(row)).collect()).collect()
    }
}

impl From<Vec<Value>> for Rest {
    fn from(objects: Vec<Value>) -> Rest {
        let len = objects.len();
        Rest::new(Arc::new(objects), len)
    }
}

impl Serialize for Rest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.rows.len()).map(|row| self.object(row)))
    }
}

impl<'de> Deserialize<'de> for Rest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Value>::deserialize(deserializer).map(Rest::from)
    }
}
