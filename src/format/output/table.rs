//! Events as a table, for formats whose rows all have the same columns.
//!
//! The columns are the fields of the first row's record, then those that the program assigns, then the others as rows
//! bring them. Joining the tables of batches in that way gives the order of one table over all of them.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use weir_operators::data::{Batch, Cell, Column, ColumnBuilder, Events, Name, Rest, Shape, Value};

/// Names in the order in which they turned up.
#[derive(Debug, Default)]
pub(super) struct Names {
    pub(super) list: Vec<Name>,
    places: HashMap<Name, usize>,
}

impl Names {
    /// The place of `name`, which is added if it is new.
    pub(super) fn place(&mut self, name: &str) -> usize {
        self.get(name).unwrap_or_else(|| {
            self.places.insert(name.into(), self.list.len());
            self.list.push(name.into());
            self.list.len() - 1
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }
}

/// Rows by column.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Table {
    pub(super) len: usize,
    pub(super) names: Vec<Name>,
    pub(super) columns: Vec<Column>,
    /// How many of the columns the first row brought.
    pub(super) first_width: usize,
}

impl Table {
    pub(super) fn new(batch: &Batch, shape: &Shape) -> Table {
        let len = batch.len();
        let Some(rest) = batch.rest.as_ref().filter(|_| shape.open && len > 0) else {
            let columns = shape.names.iter().map(|name| batch.own_column(name).cloned().unwrap_or(Column::NULL));
            return Table {
                len,
                names: shape.names.clone(),
                columns: columns.collect(),
                first_width: shape.names.len(),
            };
        };
        match rest.records.names().filter(|_| shape.removed.is_empty()) {
            Some(names) => Table::by_column(batch, shape, rest, names),
            None => Table::by_row(batch, shape, rest),
        }
    }

    /// The table of records that all have the fields `original`.
    fn by_column(batch: &Batch, shape: &Shape, rest: &Rest, original: &[Name]) -> Table {
        let mut names = Names::default();
        original.iter().chain(&shape.names).for_each(|name| _ = names.place(name));
        let mut columns = rest.columns(original);
        columns.resize(names.list.len(), Column::NULL);
        for (name, column) in batch.fields.iter().filter(|(name, _)| shape.names.contains(name)) {
            columns[names.place(name)] = column.clone();
        }
        Table { len: batch.len(), first_width: columns.len(), names: names.list, columns }
    }

    fn by_row(batch: &Batch, shape: &Shape, rest: &Rest) -> Table {
        let len = batch.len();
        let (events, mut names, mut original) = (Events::new(batch, shape), Names::default(), Names::default());
        rest.visit(0, &mut |name, _| _ = original.place(name));
        events.visit(0, &mut |name, _| _ = original.get(name).map(|_| names.place(name)));
        shape.names.iter().for_each(|name| _ = names.place(name));
        let first_width = names.list.len();
        let mut builders: Vec<_> = (0..first_width).map(|_| ColumnBuilder::with_capacity(len)).collect();
        let fill = |builder: &mut ColumnBuilder, rows: usize| {
            if builder.len() < rows {
                builder.push_repeated(&Value::Null, rows - builder.len());
            }
        };
        for row in 0..len {
            let mut next = 0;
            events.visit(row, &mut |name, cell| {
                let place =
                    if names.list.get(next).is_some_and(|known| known == name) { next } else { names.place(name) };
                if place == builders.len() {
                    builders.push(ColumnBuilder::default());
                }
                fill(&mut builders[place], row);
                builders[place].push(cell);
                next = place + 1;
            });
        }
        builders.iter_mut().for_each(|builder| fill(builder, len));
        Table {
            len,
            names: names.list,
            columns: builders.into_iter().map(ColumnBuilder::finish).collect(),
            first_width,
        }
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = Cell<'_>> {
        self.columns.iter().map(
            #[inline(always)]
            move |column| column.cell(row),
        )
    }

    /// The column for each of `names`.
    pub(super) fn arranged(&self, names: &Names) -> Vec<Column> {
        let mut columns = vec![Column::NULL; names.list.len()];
        for (name, column) in self.names.iter().zip(&self.columns) {
            if let Some(place) = names.get(name) {
                columns[place] = column.clone();
            }
        }
        columns
    }
}
