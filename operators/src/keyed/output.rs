//! Collects what keyed logic puts out, and turns it into batches.

use crate::control::Change;
use crate::data::{Batch, ColumnBuilder, Each, Name, Path, Rejection, Row, StampRef, Value};
use crate::operator::{Context, Effects};

#[derive(Default)]
pub(super) struct Output {
    /// The names of the results.
    pub names: Vec<Name>,
    pub rejections: Vec<Rejection>,
    pub changes: Vec<Change>,
    /// The rows of the first input that were passed on, and their results.
    passed: Vec<u32>,
    results: Vec<ColumnBuilder>,
    /// The rows that were made anew.
    emitted: Vec<Row>,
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
        let passed = Vec::with_capacity(if names.is_empty() { 0 } else { rows });
        Output { names: names.to_vec(), results, passed, ..Output::default() }
    }

    #[inline]
    pub fn pass(&mut self, index: usize, results: impl IntoIterator<Item = Value>) {
        self.passed.push(index as u32);
        let mut results = results.into_iter();
        self.results.iter_mut().for_each(|column| column.push_value(results.next().unwrap_or_default()));
    }

    /// Passes on the first rows, one for each item of the only result, and says how many they are.
    pub fn pass_leading(&mut self, result: ColumnBuilder) -> usize {
        self.passed.extend(0..result.len() as u32);
        self.results = vec![result];
        self.passed.len()
    }

    pub fn emit(&mut self, stamp: StampRef<'_>, grouped: bool, instance: u32, key: &Value, row: Row) {
        self.emitted.push(row);
        self.positions.push(stamp.position);
        self.paths.push(stamp.path.clone());
        self.grouped.push(grouped);
        self.instances.push(instance);
        self.keys.push_value(key.clone());
    }

    /// Hands everything over. `first` is the batch of the first input port.
    pub fn finish(self, first: Option<Batch>, context: &Context<'_>, effects: &mut Effects) {
        effects.rejections.extend(self.rejections);
        effects.changes.extend(self.changes);
        if let Some(mut batch) = first.filter(|_| !self.passed.is_empty()) {
            batch.prune(&context.node.needs_after);
            let mut batch = Batch { grouped: Each::Same(false), ..batch.keep(&self.passed) };
            self.names.iter().zip(self.results).for_each(|(name, column)| batch.set(name, column.finish()));
            effects.emit(batch);
        }
        if !self.emitted.is_empty() {
            effects.emit(Batch {
                positions: self.positions.into(),
                paths: self.paths.into(),
                grouped: self.grouped.into(),
                instances: self.instances.into(),
                keys: self.keys.finish(),
                ..Batch::from_rows(self.emitted)
            });
        }
    }
}
