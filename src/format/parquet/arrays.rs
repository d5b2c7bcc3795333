//! Chooses an Arrow type that holds all the values of a field, and builds arrays of it.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields};
use weir_operators::data::{Cell, Name, Value};

/// Objects with more keys than this between them are written as text.
const MOST_KEYS: usize = 1000;

/// The narrowest type for the values that have been seen.
#[derive(Clone, Debug, Default)]
pub(in crate::format) enum Kind {
    #[default]
    Null,
    Bool,
    /// Integers, and whether a float holds each exactly.
    Int {
        exact: bool,
    },
    Float,
    List(Box<Kind>),
    Struct(Vec<(Name, Kind)>),
    /// Strings, or values that have no type in common, as their text.
    Text,
}

impl Kind {
    /// Widens the type to hold `cell`.
    pub(in crate::format) fn admit(&mut self, cell: Cell<'_>) {
        let is_exact = |int: i64| int.unsigned_abs() <= 1 << 53;
        match (&mut *self, cell) {
            (_, Cell::Null) | (Kind::Text, _) => {}
            (Kind::Null | Kind::Bool, Cell::Bool(_)) => *self = Kind::Bool,
            (Kind::Null, Cell::Int(int)) => *self = Kind::Int { exact: is_exact(int) },
            (Kind::Int { exact }, Cell::Int(int)) => *exact &= is_exact(int),
            (Kind::Float, Cell::Int(int)) if is_exact(int) => {}
            (Kind::Null | Kind::Int { exact: true } | Kind::Float, Cell::Float(_)) => *self = Kind::Float,
            (Kind::Null, Cell::Array(_) | Cell::Object(_)) => {
                *self = if let Cell::Array(_) = cell { Kind::List(Box::default()) } else { Kind::Struct(Vec::new()) };
                self.admit(cell);
            }
            (Kind::List(kind), Cell::Array(items)) => items.iter().for_each(|item| kind.admit(item.cell())),
            (Kind::Struct(kinds), Cell::Object(fields)) => {
                for (hint, (name, value)) in fields.iter().enumerate() {
                    let place = place(kinds, name, hint).unwrap_or_else(|| {
                        kinds.push((name.clone(), Kind::Null));
                        kinds.len() - 1
                    });
                    kinds[place].1.admit(value.cell());
                    if kinds.len() > MOST_KEYS {
                        return *self = Kind::Text;
                    }
                }
            }
            _ => *self = Kind::Text,
        }
    }

    /// A field of this type.
    pub(in crate::format) fn field(&self, name: &str) -> Field {
        let data_type = match self {
            Kind::Bool => DataType::Boolean,
            Kind::Int { .. } => DataType::Int64,
            Kind::Float => DataType::Float64,
            Kind::List(kind) => DataType::List(Arc::new(kind.field("element"))),
            Kind::Struct(kinds) if !kinds.is_empty() => DataType::Struct(fields(kinds)),
            Kind::Null | Kind::Struct(_) | Kind::Text => DataType::Utf8,
        };
        Field::new(name, data_type, true)
    }

    /// The array of cells that have all been admitted.
    pub(in crate::format) fn array(&self, cells: &[Cell<'_>]) -> ArrayRef {
        let each = cells.iter().copied();
        let nulls = || Some(cells.iter().map(|cell| !cell.is_null()).collect());
        match self {
            Kind::Bool => {
                Arc::new(each.map(|cell| (!cell.is_null()).then(|| cell.is_true())).collect::<BooleanArray>())
            }
            Kind::Int { .. } => Arc::new(each.map(Cell::as_i64).collect::<Int64Array>()),
            Kind::Float => Arc::new(each.map(Cell::as_f64).collect::<Float64Array>()),
            Kind::List(kind) => {
                let lists = each.map(|cell| if let Cell::Array(items) = cell { items } else { &[] });
                let items = kind.array(&lists.clone().flatten().map(Value::cell).collect::<Vec<_>>());
                let offsets = OffsetBuffer::from_lengths(lists.map(<[Value]>::len));
                Arc::new(ListArray::new(Arc::new(kind.field("element")), offsets, items, nulls()))
            }
            Kind::Struct(kinds) if !kinds.is_empty() => {
                let array = |(hint, (name, kind)): (usize, &(Name, Kind))| {
                    kind.array(&cells.iter().map(|&cell| member(cell, name, hint)).collect::<Vec<_>>())
                };
                Arc::new(StructArray::new(fields(kinds), kinds.iter().enumerate().map(array).collect(), nulls()))
            }
            Kind::Null | Kind::Struct(_) | Kind::Text => {
                let text = each.map(|cell| match cell {
                    Cell::Null => None,
                    Cell::Str(text) => Some(std::borrow::Cow::from(text)),
                    other => Some(other.to_string().into()),
                });
                Arc::new(text.collect::<StringArray>())
            }
        }
    }
}

fn fields(kinds: &[(Name, Kind)]) -> Fields {
    kinds.iter().map(|(name, kind)| kind.field(name)).collect()
}

/// The place of `name`, which is probably `hint`.
fn place<T>(entries: &[(Name, T)], name: &Name, hint: usize) -> Option<usize> {
    let is_it = |entry: &(Name, T)| entry.0 == *name;
    if entries.get(hint).is_some_and(is_it) { Some(hint) } else { entries.iter().position(is_it) }
}

fn member<'a>(object: Cell<'a>, name: &Name, hint: usize) -> Cell<'a> {
    let Cell::Object(fields) = object else { return Cell::Null };
    place(fields, name, hint).map_or(Cell::Null, |place| fields[place].1.cell())
}
