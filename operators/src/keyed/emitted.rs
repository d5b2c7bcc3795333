//! The rows that keyed logic makes anew. They nearly always have the same fields, and then go straight into columns.

use crate::data::{Batch, Cell, ColumnBuilder, Name, Row, Value};

#[derive(Default)]
pub(super) struct Emitted {
    /// How many rows are in the columns.
    len: usize,
    fields: Vec<(Name, ColumnBuilder)>,
    added: Vec<(Name, ColumnBuilder)>,
    /// The original records, up to the last row that has one.
    rests: Vec<Value>,
    /// The first row with other fields, and all after it.
    others: Vec<Row>,
}

/// The names of some fields.
pub(crate) trait Names<'a>: Iterator<Item = &'a Name> + Clone {}

impl<'a, T: Iterator<Item = &'a Name> + Clone> Names<'a> for T {}

fn fits<'a>(columns: &[(Name, ColumnBuilder)], mut names: impl Names<'a>) -> bool {
    columns.iter().all(|(own, _)| names.next() == Some(own)) && names.next().is_none()
}

fn columns_for<'a>(names: impl Names<'a>) -> Vec<(Name, ColumnBuilder)> {
    names.map(|name| (name.clone(), ColumnBuilder::default())).collect()
}

impl Emitted {
    /// Adds a copy of `row` in which the `added` fields are assigned.
    pub fn push(&mut self, row: &Row, added: &[(Name, Value)]) {
        let (names, cells) =
            (row.fields.iter().map(|(name, _)| name), row.fields.iter().map(|(_, value)| value.cell()));
        self.push_cells(names, cells, &row.rest, added);
    }

    /// Like [`Emitted::push`], for a row that is given by its parts.
    pub fn push_cells<'a>(
        &mut self,
        names: impl Names<'a>,
        cells: impl Iterator<Item = Cell<'a>>,
        rest: &Value,
        added: &[(Name, Value)],
    ) {
        let added_names = added.iter().map(|(name, _)| name);
        if self.len == 0 {
            (self.fields, self.added) = (columns_for(names), columns_for(added_names));
        } else if !(self.others.is_empty() && fits(&self.fields, names.clone()) && fits(&self.added, added_names)) {
            let fields = names.cloned().zip(cells.map(Cell::to_value)).collect();
            let row = self.others.push_mut(Row { fields, rest: rest.clone() });
            return added.iter().for_each(|(name, value)| row.set(name, value.clone()));
        }
        for ((_, column), cell) in self.fields.iter_mut().zip(cells) {
            column.push(cell);
        }
        self.added.iter_mut().zip(added).for_each(|((_, column), (_, value))| column.push_from(value));
        if !rest.is_null() {
            self.rests.resize(self.len, Value::Null);
            self.rests.push(rest.clone());
        }
        self.len += 1;
    }

    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.len + self.others.len()
    }

    /// The rows, as single input events.
    pub fn finish(mut self) -> Batch {
        let rest = (!self.rests.is_empty()).then(|| {
            self.rests.resize(self.len, Value::Null);
            self.rests.into()
        });
        let fields = self.fields.into_iter().map(|(name, column)| (name, column.finish())).collect();
        let mut batch = Batch::new(self.len, fields, rest);
        self.added.into_iter().for_each(|(name, column)| batch.set(&name, column.finish()));
        if self.others.is_empty() {
            return batch;
        }
        Batch::from_rows((0..self.len).map(|row| batch.row(row)).chain(self.others).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_batch_of_the_same_rows() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let (mut emitted, mut rows) = (Emitted::default(), Vec::new());
            for number in 0..rng.i64(1..6) {
                let mut name = |usual| Name::from(if rng.u8(..8) == 0 { "a.b" } else { usual });
                let (mut row, added) = (Row::new(vec![(name("x"), number.into())]), (name("a"), Value::from("new")));
                row.rest = rng.bool().then(|| vec![(Name::from("x"), Value::from(-number))]).into();
                emitted.push(&row, std::slice::from_ref(&added));
                row.set(&added.0, added.1);
                rows.push(row);
            }
            let (found, expected) = (emitted.finish(), Batch::from_rows(rows));
            (0..expected.len()).for_each(|row| assert_eq!(found.row(row), expected.row(row)));
        }
    }
}
