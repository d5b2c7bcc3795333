//! The rows that keyed logic makes anew. They nearly always have the same fields, and then go straight into columns.

use crate::data::{Batch, ColumnBuilder, Name, Row, Value};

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

fn fits(columns: &[(Name, ColumnBuilder)], fields: &[(Name, Value)]) -> bool {
    columns.len() == fields.len() && columns.iter().zip(fields).all(|(column, field)| column.0 == field.0)
}

fn columns_for(fields: &[(Name, Value)]) -> Vec<(Name, ColumnBuilder)> {
    fields.iter().map(|(name, _)| (name.clone(), ColumnBuilder::default())).collect()
}

impl Emitted {
    /// Adds a copy of `row` in which the `added` fields are assigned.
    pub fn push(&mut self, row: &Row, added: &[(Name, Value)]) {
        if self.len == 0 {
            (self.fields, self.added) = (columns_for(&row.fields), columns_for(added));
        } else if !(self.others.is_empty() && fits(&self.fields, &row.fields) && fits(&self.added, added)) {
            let row = self.others.push_mut(row.clone());
            return added.iter().for_each(|(name, value)| row.set(name, value.clone()));
        }
        for (columns, fields) in [(&mut self.fields, &row.fields[..]), (&mut self.added, added)] {
            columns.iter_mut().zip(fields).for_each(|((_, column), (_, value))| column.push_value(value.clone()));
        }
        if !row.rest.is_null() {
            self.rests.resize(self.len, Value::Null);
            self.rests.push(row.rest.clone());
        }
        self.len += 1;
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
