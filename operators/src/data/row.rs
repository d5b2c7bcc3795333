//! One event apart from its batch: the form in which state holds events.

use serde::{Deserialize, Serialize};

use super::path::{assign, locate};
use super::{Cell, Name, Value, descend};

/// An event: named fields laid over the original record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The fields that clauses name. A null here hides the field of that name in `rest`.
    pub fields: Vec<(Name, Value)>,
    /// The original record as an object, if anything further on needs all of it; otherwise null.
    pub rest: Value,
}

impl Row {
    /// A row with just these fields.
    pub fn new(fields: Vec<(Name, Value)>) -> Row {
        Row { fields, rest: Value::Null }
    }

    /// Reads a field, which may be a nested one.
    pub fn get(&self, name: &str) -> Cell<'_> {
        match locate(&self.fields, name) {
            Some((value, None)) => value.cell(),
            Some((value, Some(tail))) => descend(value.cell(), tail),
            None => descend(self.rest.cell(), name),
        }
    }

    /// Assigns a field.
    pub fn set(&mut self, name: &Name, value: Value) {
        assign(&mut self.fields, name, value);
    }
}
