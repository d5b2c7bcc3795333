//! Batches: rows stored by column, in stamp order.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::path::{assign, locate};
use super::{Buffer, Column, Each, Name, Needs, Path, Rest, Row, Stamp, StampRef, Value, descend};

/// Rows in ascending order of their stamps. Cloning copies no row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "super::wire::Unchecked")]
pub struct Batch {
    /// The position of each row.
    #[serde(with = "super::wire::ascending")]
    pub positions: Buffer<u64>,
    /// The path of each row.
    pub paths: Each<Path>,
    /// Whether a row belongs to a *group*, which is what the Wisdom language calls a batch: a run of rows with one
    /// stamp. A group of one row differs from a single event only by this flag.
    pub grouped: Each<bool>,
    /// Which of the rules that share this part of the graph a row is for; 0 where nothing is shared.
    pub instances: Each<u32>,
    /// The partition that a row is in; null outside any.
    pub keys: Column,
    /// The fields that clauses name. A null here hides the field of that name in `rest`.
    pub fields: Vec<(Name, Column)>,
    /// The original records, if anything further on needs whole events.
    pub rest: Option<Rest>,
}

/// A row that could not be handled.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// Where in the order it failed.
    pub stamp: Stamp,
    /// The row, as far as it was decoded.
    pub text: String,
    /// Why it failed.
    pub cause: String,
}

impl Batch {
    /// Single input events at `positions`, without fields.
    pub fn at(positions: Buffer<u64>) -> Batch {
        Batch {
            positions,
            paths: Each::Same(Path::input()),
            grouped: Each::Same(false),
            instances: Each::Same(0),
            keys: Column::NULL,
            fields: Vec::new(),
            rest: None,
        }
    }

    /// `len` single input events, at positions that count from 0.
    pub fn new(len: usize, fields: Vec<(Name, Column)>, rest: Option<Rest>) -> Batch {
        Batch { fields, rest, ..Batch::at(Buffer::counting(len)) }
    }

    /// Single input events, at positions that count from 0.
    pub fn from_rows(mut rows: Vec<Row>) -> Batch {
        let same_names = |a: &Row, b: &Row| a.fields.iter().map(|f| &f.0).eq(b.fields.iter().map(|f| &f.0));
        let mut fields: Vec<(Name, Column)> = Vec::new();
        if rows.windows(2).all(|pair| same_names(&pair[0], &pair[1])) {
            for index in 0..rows.first().map_or(0, |row| row.fields.len()) {
                let column = rows.iter_mut().map(|row| std::mem::take(&mut row.fields[index].1)).collect();
                fields.push((rows[0].fields[index].0.clone(), column));
            }
        } else {
            for (name, _) in rows.iter().flat_map(|row| &row.fields) {
                if fields.iter().all(|(known, _)| known != name) {
                    fields.push((name.clone(), rows.iter().map(|row| row.get(name)).collect()));
                }
            }
        }
        let len = rows.len();
        let any_rest = rows.iter().any(|row| !row.rest.is_null());
        Batch::new(len, fields, any_rest.then(|| rows.into_iter().map(|row| row.rest).collect::<Vec<_>>().into()))
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// The stamp of a row.
    #[inline]
    pub fn stamp(&self, row: usize) -> StampRef<'_> {
        StampRef { position: self.positions[row], path: self.paths.get(row) }
    }

    /// How many rows come before `stamp`, given that those before `from` do.
    pub fn rows_before(&self, from: usize, stamp: StampRef<'_>) -> usize {
        // Doubling steps make a walk over many stamps cost no more than a walk over the rows.
        let positions = &self.positions[from..];
        let mut reach = 1;
        while positions.get(reach).is_some_and(|&position| position < stamp.position) {
            reach *= 2;
        }
        let near = &positions[reach / 2..positions.len().min(reach + 1)];
        let mut row = from + reach / 2 + near.partition_point(|&position| position < stamp.position);
        while row < self.len() && self.stamp(row) < stamp {
            row += 1;
        }
        row
    }

    /// The end of the group or single event that `row` is in.
    pub fn group_end(&self, row: usize) -> usize {
        if !self.grouped.get(row) {
            return row + 1;
        }
        (row + 1..self.len()).find(|&next| self.stamp(next) != self.stamp(row)).unwrap_or(self.len())
    }

    /// The rows of each group or single event.
    pub fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        let group = |start: usize| (start < self.len()).then(|| start..self.group_end(start));
        std::iter::successors(group(0), move |previous| group(previous.end))
    }

    /// Turns the rows of each group into single events, one after another.
    pub fn ungroup(mut self) -> Batch {
        if !matches!(self.grouped, Each::Same(false)) {
            let rows = self.groups().flat_map(|group| group.clone().map(move |row| (row, row - group.start)));
            let paths = rows.map(|(row, index)| match self.grouped.get(row) {
                true => self.paths.get(row).with(index as u64),
                false => self.paths.get(row).clone(),
            });
            self.paths = Each::Rows(paths.collect());
            self.grouped = Each::Same(false);
        }
        self
    }

    /// Appends `tail` to the path of every row.
    pub fn extend_paths(&mut self, tail: &Path) {
        if !tail.is_empty() {
            self.paths = match &self.paths {
                Each::Same(path) => Each::Same(path.join(tail)),
                Each::Rows(paths) => Each::Rows(paths.iter().map(|path| path.join(tail)).collect()),
            };
        }
    }

    /// The column of exactly this name, if the batch has one.
    pub fn own_column(&self, name: &str) -> Option<&Column> {
        self.fields.iter().find(|(field, _)| field == name).map(|(_, column)| column)
    }

    /// Reads a field, which may be a nested one. One that is not a column yet is decoded from the original records.
    pub fn column(&self, name: &str) -> Column {
        let rows = 0..self.len();
        match (locate(&self.fields, name), &self.rest) {
            (Some((column, None)), _) => column.clone(),
            (Some((column, Some(tail))), _) => rows.map(|row| descend(column.cell(row), tail)).collect(),
            (None, Some(rest)) => rest.columns(&[name.into()]).remove(0),
            (None, None) => Column::NULL,
        }
    }

    /// Reads a field of one row.
    pub fn value(&self, row: usize, name: &str) -> Value {
        match self.own_column(name) {
            Some(column) => column.value(row),
            None => self.slice(row..row + 1).column(name).value(0),
        }
    }

    /// Assigns a field.
    pub fn set(&mut self, name: &Name, column: Column) {
        assign(&mut self.fields, name, column);
    }

    /// Drops what nothing needs, and makes sure that what is needed can be read without the original records.
    pub fn prune(&mut self, needs: &Needs) {
        if let Some(rest) = &self.rest {
            let missing = needs.fields.iter().filter(|name| locate(&self.fields, name).is_none());
            let missing: Vec<_> = missing.cloned().collect();
            let columns = rest.columns(&missing);
            self.fields.extend(missing.into_iter().zip(columns));
        }
        if !needs.all {
            self.fields.retain(|(name, _)| needs.includes(name));
            self.rest = None;
        }
    }

    /// Copies a row.
    pub fn row(&self, row: usize) -> Row {
        Row {
            fields: self.fields.iter().map(|(name, column)| (name.clone(), column.value(row))).collect(),
            rest: self.rest.as_ref().map_or(Value::Null, |rest| rest.object(row)),
        }
    }

    /// Says that a row failed.
    pub fn rejection(&self, row: usize, cause: String) -> Rejection {
        let Row { mut fields, rest } = self.row(row);
        if let Value::Object(original) = rest {
            let hidden = |name: &Name| self.own_column(name).is_some();
            fields.extend(original.iter().filter(|(name, _)| !hidden(name)).cloned());
        }
        fields.retain(|(_, value)| !value.is_null());
        fields.sort();
        Rejection { stamp: self.stamp(row).to_stamp(), text: Value::from(fields).to_string(), cause }
    }

    /// The rows in `range`.
    pub fn slice(&self, range: Range<usize>) -> Batch {
        Batch {
            positions: self.positions.slice(range.clone()),
            paths: self.paths.slice(range.clone()),
            grouped: self.grouped.slice(range.clone()),
            instances: self.instances.slice(range.clone()),
            keys: self.keys.slice(range.clone()),
            fields: self.fields.iter().map(|(name, column)| (name.clone(), column.slice(range.clone()))).collect(),
            rest: self.rest.as_ref().map(|rest| rest.slice(range)),
        }
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Batch {
        let keys = self.keys.take(rows);
        let take = |column: &Column| if column.is_clone_of(&self.keys) { keys.clone() } else { column.take(rows) };
        Batch {
            positions: self.positions.take(rows),
            paths: self.paths.take(rows),
            grouped: self.grouped.take(rows),
            instances: self.instances.take(rows),
            fields: self.fields.iter().map(|(name, column)| (name.clone(), take(column))).collect(),
            keys,
            rest: self.rest.as_ref().map(|rest| rest.take(rows)),
        }
    }

    /// Keeps `rows`, which ascend and do not repeat.
    pub fn keep(self, rows: &[u32]) -> Batch {
        if rows.len() == self.len() { self } else { self.take(rows) }
    }
}
