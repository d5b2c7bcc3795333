//! Builds columns row by row.

use std::iter::repeat_n;
use std::sync::Arc;

use super::strings::MOST_TEXT;
use super::{Cell, Column, Name, Strings, Value};

impl<'a> FromIterator<Cell<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let cells = cells.into_iter();
        let mut builder = ColumnBuilder::with_capacity(cells.size_hint().0);
        cells.for_each(|cell| builder.push(cell));
        builder.finish()
    }
}

impl FromIterator<Value> for Column {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let values = values.into_iter();
        let mut builder = ColumnBuilder::with_capacity(values.size_hint().0);
        values.for_each(|value| builder.push_value(value));
        builder.finish()
    }
}

/// Builds a column in the narrowest form that holds its values unchanged.
#[derive(Clone, Debug)]
pub enum ColumnBuilder {
    /// Nothing but nulls so far.
    Null {
        /// How many.
        len: usize,
        /// The number of rows expected.
        capacity: usize,
    },
    /// Booleans.
    Bool(Vec<bool>),
    /// Integers.
    Int(Vec<i64>),
    /// Floats.
    Float(Vec<f64>),
    /// A text and the spans of its rows.
    Str(String, Vec<(u32, u32)>),
    /// Anything.
    Mixed(Vec<Value>),
}

impl Default for ColumnBuilder {
    fn default() -> Self {
        ColumnBuilder::with_capacity(0)
    }
}

impl ColumnBuilder {
    /// An empty builder that expects about `capacity` rows.
    pub fn with_capacity(capacity: usize) -> Self {
        ColumnBuilder::Null { len: 0, capacity }
    }

    /// The number of rows so far.
    pub fn len(&self) -> usize {
        match self {
            ColumnBuilder::Null { len, .. } => *len,
            ColumnBuilder::Bool(items) => items.len(),
            ColumnBuilder::Int(items) => items.len(),
            ColumnBuilder::Float(items) => items.len(),
            ColumnBuilder::Str(_, spans) => spans.len(),
            ColumnBuilder::Mixed(items) => items.len(),
        }
    }

    /// Whether there are no rows yet.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a row.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        match (&mut *self, cell) {
            (ColumnBuilder::Int(items), Cell::Int(int)) => items.push(int),
            (ColumnBuilder::Float(items), Cell::Float(float)) => items.push(float),
            (ColumnBuilder::Str(text, spans), Cell::Str(string)) if text.len() + string.len() <= MOST_TEXT => {
                spans.push((text.len() as u32, (text.len() + string.len()) as u32));
                text.push_str(string);
            }
            _ => self.push_other(cell),
        }
    }

    /// Adds a row, keeping the allocation of a long string, array or object.
    #[inline]
    pub fn push_value(&mut self, value: Value) {
        match (&mut *self, &value) {
            (ColumnBuilder::Mixed(items), _) => items.push(value),
            (_, Value::Array(_) | Value::Object(_)) => self.mixed().push(value),
            _ => self.push(value.cell()),
        }
    }

    /// Adds a row with a copy of a value, which shares what can be shared.
    #[inline(always)]
    pub fn push_from(&mut self, value: &Value) {
        match (&*self, value) {
            (ColumnBuilder::Mixed(_), _) | (_, Value::Array(_) | Value::Object(_)) => self.push_value(value.clone()),
            _ => self.push(value.cell()),
        }
    }

    /// Adds `count` rows with one value.
    pub fn push_repeated(&mut self, value: &Value, count: usize) {
        let Some(more) = count.checked_sub(1) else { return };
        self.push_from(value);
        if more == 0 {
            return;
        }
        fn repeat_last<T: Clone>(items: &mut Vec<T>, more: usize) {
            let last = items[items.len() - 1].clone();
            items.extend(repeat_n(last, more));
        }
        match self {
            ColumnBuilder::Null { len, .. } => *len += more,
            ColumnBuilder::Bool(items) => repeat_last(items, more),
            ColumnBuilder::Int(items) => repeat_last(items, more),
            ColumnBuilder::Float(items) => repeat_last(items, more),
            ColumnBuilder::Str(_, spans) => repeat_last(spans, more),
            ColumnBuilder::Mixed(items) => repeat_last(items, more),
        }
    }

    /// Adds the `len` rows of a column.
    pub fn extend(&mut self, column: &Column, len: usize) {
        if len == 0 {
            return;
        }
        self.push_value(column.value(0));
        match (&mut *self, column) {
            (_, Column::Same(value)) => self.push_repeated(value, len - 1),
            (ColumnBuilder::Int(items), Column::Int(more)) => items.extend_from_slice(&more[1..]),
            (ColumnBuilder::Float(items), Column::Float(more)) => items.extend_from_slice(&more[1..]),
            (ColumnBuilder::Str(text, spans), Column::Str(more))
                if let Some(stretch) = more.stretch().filter(|stretch| text.len() + stretch.len() <= MOST_TEXT) =>
            {
                let shift = (text.len() as u32).wrapping_sub(stretch.start as u32);
                spans.extend(
                    more.spans[1..].iter().map(|(start, end)| (start.wrapping_add(shift), end.wrapping_add(shift))),
                );
                text.push_str(&more.text[stretch]);
            }
            (_, Column::Mixed(more)) => more[1..].iter().for_each(|value| self.push_from(value)),
            _ => (1..len).for_each(|row| self.push(column.cell(row))),
        }
    }

    /// Drops the rows from `rows` on.
    pub fn truncate(&mut self, rows: usize) {
        match self {
            ColumnBuilder::Null { len, .. } => *len = rows.min(*len),
            ColumnBuilder::Bool(items) => items.truncate(rows),
            ColumnBuilder::Int(items) => items.truncate(rows),
            ColumnBuilder::Float(items) => items.truncate(rows),
            ColumnBuilder::Str(_, spans) => spans.truncate(rows),
            ColumnBuilder::Mixed(items) => items.truncate(rows),
        }
    }

    /// The column.
    pub fn finish(self) -> Column {
        match self {
            ColumnBuilder::Null { .. } => Column::NULL,
            ColumnBuilder::Bool(items) => Column::Bool(items.into()),
            ColumnBuilder::Int(items) => Column::Int(items.into()),
            ColumnBuilder::Float(items) => Column::Float(items.into()),
            ColumnBuilder::Str(text, spans) => Column::Str(Strings { text: Arc::new(text), spans: spans.into() }),
            ColumnBuilder::Mixed(items) => Column::Mixed(items.into()),
        }
    }

    fn push_other(&mut self, cell: Cell<'_>) {
        match (&mut *self, cell) {
            (ColumnBuilder::Mixed(items), _) => items.push(cell.to_value()),
            (ColumnBuilder::Bool(items), Cell::Bool(flag)) => items.push(flag),
            (ColumnBuilder::Null { len, .. }, Cell::Null) => *len += 1,
            (&mut ColumnBuilder::Null { len: 0, capacity }, _) => {
                *self = match cell {
                    Cell::Bool(_) => ColumnBuilder::Bool(Vec::with_capacity(capacity)),
                    Cell::Int(_) => ColumnBuilder::Int(Vec::with_capacity(capacity)),
                    Cell::Float(_) => ColumnBuilder::Float(Vec::with_capacity(capacity)),
                    Cell::Str(_) => {
                        ColumnBuilder::Str(String::with_capacity(8 * capacity), Vec::with_capacity(capacity))
                    }
                    _ => ColumnBuilder::Mixed(Vec::with_capacity(capacity)),
                };
                self.push(cell);
            }
            _ => self.mixed().push(cell.to_value()),
        }
    }

    /// Changes to the mixed form.
    fn mixed(&mut self) -> &mut Vec<Value> {
        *self = ColumnBuilder::Mixed(match std::mem::take(self) {
            ColumnBuilder::Null { len, .. } => vec![Value::Null; len],
            ColumnBuilder::Bool(items) => items.into_iter().map(Value::Bool).collect(),
            ColumnBuilder::Int(items) => items.into_iter().map(Value::Int).collect(),
            ColumnBuilder::Float(items) => items.into_iter().map(Value::Float).collect(),
            ColumnBuilder::Str(text, spans) => {
                spans.iter().map(|&(start, end)| Name::from(&text[start as usize..end as usize]).into()).collect()
            }
            ColumnBuilder::Mixed(items) => items,
        });
        let ColumnBuilder::Mixed(items) = self else { unreachable!("the mixed form was just assigned") };
        items
    }
}
