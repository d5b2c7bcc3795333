//! Collects what keyed logic puts out, and turns it into batches.

use std::iter::repeat_n;

use super::Leading;
use super::emitted::Emitted;
use super::stored::Storing;
use crate::control::Change;
use crate::data::{Batch, Column, ColumnBuilder, Each, Name, Path, Rejection, Stamp, Value};
use crate::operator::{Context, Effects};

#[derive(Default)]
pub(super) struct Output {
    /// The names of the results.
    pub names: Vec<Name>,
    pub rejections: Vec<Rejection>,
    pub changes: Vec<Change>,
    /// For each port from which a row has been stored, the columns that are.
    pub storing: Vec<Option<Storing>>,
    /// The rows of the first input that were passed on, and their results.
    passed: Vec<u32>,
    results: Vec<ColumnBuilder>,
    /// The results, in place of those two, if all the rows were passed on at once.
    all_passed: Option<Vec<Column>>,
    /// The rows that were made anew.
    emitted: Emitted,
    positions: Vec<u64>,
    paths: Vec<Path>,
    grouped: Vec<bool>,
    instances: Vec<u32>,
    keys: ColumnBuilder,
}

impl Output {
    /// An output with these results, for about `rows` rows of input.
    pub fn new(names: &[Name], rows: usize) -> Output {
        let results = names.iter().map(|_| ColumnBuilder::with_capacity(rows)).collect();
        Output { names: names.to_vec(), results, ..Output::default() }
    }

    #[inline]
    pub fn pass(&mut self, index: usize, results: impl IntoIterator<Item = Value>) {
        self.passed.push(index as u32);
        let mut results = results.into_iter();
        self.results.iter_mut().for_each(|column| column.push_value(results.next().unwrap_or_default()));
    }

    /// Passes on the first of `all` rows.
    pub fn pass_leading(&mut self, Leading { rows, results }: Leading, all: usize) {
        if rows == all {
            return self.all_passed = Some(results);
        }
        self.passed.extend(0..rows as u32);
        self.results.iter_mut().zip(&results).for_each(|(builder, column)| builder.extend(column, rows));
    }

    /// Adds the rows that `add` makes, which have one stamp.
    pub fn emit(
        &mut self,
        Stamp { position, path }: Stamp,
        grouped: bool,
        (instance, key): (u32, &Value),
        add: impl FnOnce(&mut Emitted),
    ) {
        add(&mut self.emitted);
        let count = self.emitted.count() - self.paths.len();
        self.positions.extend(repeat_n(position, count));
        match count {
            1 => self.paths.push(path),
            _ => self.paths.extend(repeat_n(path, count)),
        }
        self.grouped.extend(repeat_n(grouped, count));
        self.instances.extend(repeat_n(instance, count));
        self.keys.push_repeated(key, count);
    }

    /// Hands everything over. `first` is the batch of the first input port.
    pub fn finish(self, first: Option<Batch>, context: &Context<'_>, effects: &mut Effects) {
        effects.rejections.extend(self.rejections);
        effects.changes.extend(self.changes);
        if let Some(mut batch) = first.filter(|_| !self.passed.is_empty() || self.all_passed.is_some()) {
            batch.prune(&context.node.needs_after);
            let (batch, results) = match self.all_passed {
                Some(results) => (batch, results),
                None => (batch.keep(&self.passed), self.results.into_iter().map(ColumnBuilder::finish).collect()),
            };
            let mut batch = Batch { grouped: Each::Same(false), ..batch };
            self.names.iter().zip(results).for_each(|(name, column)| batch.set(name, column));
            effects.emit(batch);
        }
        if !self.positions.is_empty() {
            effects.emit(Batch {
                positions: self.positions.into(),
                paths: self.paths.into(),
                grouped: self.grouped.into(),
                instances: self.instances.into(),
                keys: self.keys.finish(),
                ..self.emitted.finish()
            });
        }
    }
}
