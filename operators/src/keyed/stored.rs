//! Rows that state holds in large numbers. Those of one batch share their names, and each has its text in one piece.

use std::rc::Rc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{Cell, Column, Name, Row, Value};

/// Some fields of a row. It is saved as a [`Row`].
#[derive(Default)]
pub(crate) struct Stored {
    names: Rc<[Name]>,
    fields: Box<[Field]>,
    text: Box<str>,
}

enum Field {
    Null,
    Int(i64),
    Float(f64),
    Bool(bool),
    /// A span of the row's text.
    Text(u32, u32),
    Other(Box<Value>),
}

/// The columns of a batch from which rows are stored.
pub(super) struct Storing {
    names: Rc<[Name]>,
    columns: Vec<Column>,
}

impl Storing {
    pub fn new(fields: Vec<(Name, Column)>) -> Storing {
        let (names, columns): (Vec<_>, _) = fields.into_iter().unzip();
        Storing { names: names.into(), columns }
    }

    pub fn row(&self, row: usize) -> Stored {
        Stored::new(self.names.clone(), self.columns.iter().map(|column| column.cell(row)))
    }
}

impl Stored {
    fn new<'a>(names: Rc<[Name]>, cells: impl Iterator<Item = Cell<'a>> + Clone) -> Stored {
        let mut text = String::with_capacity(cells.clone().filter_map(Cell::as_str).map(str::len).sum());
        let field = |cell| match cell {
            Cell::Null => Field::Null,
            Cell::Int(int) => Field::Int(int),
            Cell::Float(float) => Field::Float(float),
            Cell::Bool(flag) => Field::Bool(flag),
            Cell::Str(string) if let Ok(end) = u32::try_from(text.len() + string.len()) => {
                text.push_str(string);
                Field::Text(end - string.len() as u32, end)
            }
            other => Field::Other(Box::new(other.to_value())),
        };
        Stored { names, fields: cells.map(field).collect(), text: text.into() }
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    /// The value that goes with one of the names.
    #[inline]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        match self.fields[index] {
            Field::Null => Cell::Null,
            Field::Int(int) => Cell::Int(int),
            Field::Float(float) => Cell::Float(float),
            Field::Bool(flag) => Cell::Bool(flag),
            Field::Text(start, end) => Cell::Str(&self.text[start as usize..end as usize]),
            Field::Other(ref value) => value.cell(),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.fields.len()).map(|index| self.cell(index))
    }

    /// The field with exactly this name, unless it is absent or null.
    #[inline]
    pub fn get(&self, name: &str) -> Option<Cell<'_>> {
        // Names are short, and most differ in their length or their first byte. That spares a call to compare them.
        let is_it = |own: &str| own.len() == name.len() && own.bytes().eq(name.bytes());
        Some(self.cell(self.names.iter().position(|own| is_it(own))?)).filter(|cell| !cell.is_null())
    }
}

impl Serialize for Stored {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Row::new(self.names.iter().cloned().zip(self.cells().map(Cell::to_value)).collect()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Stored, D::Error> {
        let Row { fields, .. } = Row::deserialize(deserializer)?;
        let names = fields.iter().map(|(name, _)| name.clone()).collect();
        Ok(Stored::new(names, fields.iter().map(|(_, value)| value.cell())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_back_every_kind_of_value_and_is_saved_as_a_row() {
        let values =
            [Value::Null, "é".into(), 2.into(), 2.0.into(), "".into(), true.into(), vec![Value::from("x")].into()];
        let row =
            Row::new(values.into_iter().zip('a'..).map(|(value, name)| (name.to_string().into(), value)).collect());
        let saved = postcard::to_stdvec(&row).unwrap();
        let stored: Stored = postcard::from_bytes(&saved).unwrap();
        assert_eq!([stored.get("a"), stored.get("b"), stored.get("z")], [None, Some(Cell::Str("é")), None]);
        assert_eq!(postcard::to_stdvec(&stored).unwrap(), saved);
    }
}
