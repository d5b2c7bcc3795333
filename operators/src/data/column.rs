//! Typed columns. A field whose type varies, or that is null in some rows, takes the mixed form: nothing is coerced.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Buffer, Cell, Name, Value, ascends, rows_where, wire};

/// The values of one field over the rows of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Column {
    /// One value for any number of rows.
    Same(Value),
    /// Booleans.
    Bool(Buffer<bool>),
    /// Integers.
    Int(#[serde(with = "wire::integers")] Buffer<i64>),
    /// Floats.
    Float(#[serde(with = "wire::floats")] Buffer<f64>),
    /// Strings.
    Str(Strings),
    /// Anything.
    Mixed(Buffer<Value>),
}

/// Strings, as spans of one shared text. Spans may overlap and repeat, so a dictionary needs no copying.
#[derive(Clone, Debug)]
pub struct Strings {
    /// The text that the spans point into.
    pub text: Arc<String>,
    /// The start and end of each row, in bytes, on character boundaries.
    pub spans: Buffer<(u32, u32)>,
}

impl Strings {
    /// The string of a row.
    #[inline]
    pub fn get(&self, row: usize) -> &str {
        let (start, end) = self.spans[row];
        &self.text[start as usize..end as usize]
    }

    /// The part of the text that holds all the strings, unless it is much longer than they are.
    fn stretch(&self) -> Option<Range<usize>> {
        let (first, last, used) = self.spans.iter().fold((u32::MAX, 0, 0), |(first, last, used), &(start, end)| {
            (first.min(start), last.max(end), used + u64::from(end - start))
        });
        (u64::from(last.checked_sub(first)?) <= 3 * used).then_some(first as usize..last as usize)
    }

    /// Whether the rows outnumber the bytes of their text, and so must repeat a few words.
    pub fn is_dictionary(&self) -> bool {
        self.text.len() < self.spans.len()
    }

    /// What `of` gives for the string of each row. For a [dictionary](Strings::is_dictionary), it is asked about each
    /// word about once.
    #[inline]
    pub fn by_word(&self, mut of: impl FnMut(&str) -> u32) -> Vec<u32> {
        // For each start, the end of the last span that had it, and the answer for that span.
        let mut known = vec![(u32::MAX, 0); self.text.len() + 1];
        let mut answers = vec![0; self.spans.len()];
        for (answer, &(start, end)) in answers.iter_mut().zip(self.spans.iter()) {
            let known = &mut known[start as usize];
            if known.0 != end {
                std::hint::cold_path();
                *known = (end, of(&self.text[start as usize..end as usize]));
            }
            *answer = known.1;
        }
        answers
    }

    /// The strings in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        let text = self.text.as_str();
        self.spans.iter().map(move |&(start, end)| &text[start as usize..end as usize])
    }
}

/// Strings as they cross the wire: one after another, and the end of each.
#[derive(Serialize, Deserialize)]
struct Packed(String, #[serde(with = "wire::integers")] Buffer<i64>);

impl Serialize for Strings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// A copy of a fixed length is a single instruction.
        const SHORT: usize = 16;
        let mut all = 0;
        let ends = self.spans.iter().map(|(start, end)| {
            all += i64::from(end - start);
            all
        });
        let ends = ends.collect();
        let (from, mut text, mut at) = (self.text.as_bytes(), vec![0; all as usize + SHORT], 0);
        for &(start, end) in self.spans.iter() {
            let (start, length) = (start as usize, (end - start) as usize);
            match from.get(start..start + SHORT).filter(|_| length <= SHORT) {
                Some(word) => text[at..at + SHORT].copy_from_slice(word),
                None => text[at..at + length].copy_from_slice(&from[start..start + length]),
            }
            at += length;
        }
        text.truncate(at);
        let text = String::from_utf8(text).map_err(serde::ser::Error::custom)?;
        Packed(text, ends).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Packed(text, ends) = Packed::deserialize(deserializer)?;
        if text.len() > MOST_TEXT || !ascends(&ends) || !ends.iter().all(|&end| text.is_char_boundary(end as usize)) {
            return Err(serde::de::Error::custom("a string lies outside its column's text"));
        }
        let mut start = 0;
        let spans = ends.iter().map(|&end| (std::mem::replace(&mut start, end as u32), end as u32)).collect();
        Ok(Strings { text: Arc::new(text), spans })
    }
}

/// A column as a loop over its rows reads it best: numbers need no look at the storage under them.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    /// Integers.
    Int(&'a [i64]),
    /// Floats.
    Float(&'a [f64]),
    /// Booleans.
    Bool(&'a [bool]),
    /// One value for all rows.
    Same(Cell<'a>),
    /// Any other column.
    Other(&'a Column),
}

impl<'a> Cells<'a> {
    /// The value of a row.
    #[inline(always)]
    pub fn cell(self, row: usize) -> Cell<'a> {
        match self {
            Cells::Int(items) => Cell::Int(items[row]),
            Cells::Float(items) => Cell::Float(items[row]),
            Cells::Bool(items) => Cell::Bool(items[row]),
            Cells::Same(cell) => cell,
            Cells::Other(column) => column.cell(row),
        }
    }
}

impl Column {
    /// Readies the column for a loop over its rows.
    pub fn cells(&self) -> Cells<'_> {
        match self {
            Column::Int(items) => Cells::Int(items),
            Column::Float(items) => Cells::Float(items),
            Column::Bool(items) => Cells::Bool(items),
            Column::Same(value) => Cells::Same(value.cell()),
            _ => Cells::Other(self),
        }
    }

    /// Null in every row.
    pub const NULL: Column = Column::Same(Value::Null);

    /// The number of rows, unless it has one value for any number.
    pub(crate) fn stored_len(&self) -> Option<usize> {
        match self {
            Column::Same(_) => None,
            Column::Bool(items) => Some(items.len()),
            Column::Int(items) => Some(items.len()),
            Column::Float(items) => Some(items.len()),
            Column::Str(strings) => Some(strings.spans.len()),
            Column::Mixed(items) => Some(items.len()),
        }
    }

    /// Borrows the value of a row.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Column::Same(value) => value.cell(),
            Column::Bool(items) => Cell::Bool(items[row]),
            Column::Int(items) => Cell::Int(items[row]),
            Column::Float(items) => Cell::Float(items[row]),
            Column::Str(strings) => Cell::Str(strings.get(row)),
            Column::Mixed(items) => items[row].cell(),
        }
    }

    /// Copies the value of a row, sharing what can be shared.
    #[inline]
    pub fn value(&self, row: usize) -> Value {
        match self {
            Column::Same(value) => value.clone(),
            Column::Mixed(items) => items[row].clone(),
            _ => self.cell(row).to_value(),
        }
    }

    /// The rows in `range`.
    pub fn slice(&self, range: Range<usize>) -> Column {
        match self {
            Column::Same(_) => self.clone(),
            Column::Bool(items) => Column::Bool(items.slice(range)),
            Column::Int(items) => Column::Int(items.slice(range)),
            Column::Float(items) => Column::Float(items.slice(range)),
            Column::Str(s) => Column::Str(Strings { text: s.text.clone(), spans: s.spans.slice(range) }),
            Column::Mixed(items) => Column::Mixed(items.slice(range)),
        }
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Column {
        match self {
            Column::Same(_) => self.clone(),
            Column::Bool(items) => Column::Bool(items.take(rows)),
            Column::Int(items) => Column::Int(items.take(rows)),
            Column::Float(items) => Column::Float(items.take(rows)),
            Column::Str(s) => Column::Str(Strings { text: s.text.clone(), spans: s.spans.take(rows) }),
            Column::Mixed(items) => Column::Mixed(items.take(rows)),
        }
    }

    /// The rows, out of `len`, that hold `true`.
    pub fn true_rows(&self, len: usize) -> Vec<u32> {
        match self {
            Column::Bool(flags) => rows_where(flags, |flag| flag),
            _ => (0..len as u32).filter(|&row| self.cell(row as usize).is_true()).collect(),
        }
    }

    /// Whether the two are clones of one column of strings or integers.
    pub(super) fn is_clone_of(&self, other: &Column) -> bool {
        match (self, other) {
            (Column::Str(a), Column::Str(b)) => Arc::ptr_eq(&a.text, &b.text) && std::ptr::eq(&*a.spans, &*b.spans),
            (Column::Int(a), Column::Int(b)) => std::ptr::eq(&**a, &**b),
            _ => false,
        }
    }
}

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

/// Spans are 32 bits wide; a column with more text than this takes the mixed form.
const MOST_TEXT: usize = u32::MAX as usize;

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
