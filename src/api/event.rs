//! Events as Rust code makes and reads them: one at a time, or by column.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use weir_operators::data::{Batch, Cell, Column, Json, Name, Records, Rest, Row, Value};

use crate::Error;

/// Named values. An attribute that is null and one that is missing are the same.
#[derive(Clone, Debug, Default)]
pub struct Event(pub(super) Row);

impl Event {
    /// An event without attributes.
    pub fn new() -> Event {
        Event::default()
    }

    /// This event with an attribute set.
    pub fn with(mut self, name: impl Into<Name>, value: impl Into<Value>) -> Event {
        self.0.set(&name.into(), value.into());
        self
    }

    /// Reads an attribute, which may be a nested one such as `user.name` or `tags[0]`.
    pub fn get(&self, name: &str) -> Cell<'_> {
        self.0.get(name)
    }

    /// The attributes that are not null.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Cell<'_>)> {
        let Row { fields, rest } = &self.0;
        let original = if let Value::Object(original) = rest { &original[..] } else { &[] };
        let visible = original.iter().filter(|(name, _)| fields.iter().all(|(own, _)| own != name));
        visible.chain(fields).filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.as_str(), value.cell()))
    }
}

/// Events are equal if their attributes are, in any order.
impl PartialEq for Event {
    fn eq(&self, other: &Event) -> bool {
        self.iter().count() == other.iter().count() && self.iter().all(|(name, cell)| other.get(name) == cell)
    }
}

impl<N: Into<Name>, V: Into<Value>> FromIterator<(N, V)> for Event {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(attributes: I) -> Event {
        attributes.into_iter().fold(Event::new(), |event, (name, value)| event.with(name, value))
    }
}

impl TryFrom<serde_json::Value> for Event {
    type Error = Error;

    fn try_from(json: serde_json::Value) -> Result<Event, Error> {
        match json {
            serde_json::Value::Object(attributes) => Ok(attributes.into_iter().collect()),
            _ => Err(Error::refused("an event is a JSON object")),
        }
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, cell)| (name, Json(cell))))
    }
}

/// An event shows as a JSON object.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// Events that the workers take their fields from.
#[derive(Debug)]
pub(super) struct Sent(pub Vec<Event>);

impl Records for Sent {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        self.0[record].iter().for_each(|(name, cell)| field(name, cell));
    }
}

/// Many events of one stream, as a column for each attribute. This is the quickest way to send them.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    fields: Vec<(Name, Column)>,
    lengths: Vec<usize>,
}

impl Columns {
    /// No columns yet.
    pub fn new() -> Columns {
        Columns::default()
    }

    /// These columns and one more, which replaces any of that name. All must have the same length.
    pub fn with(mut self, name: impl Into<Name>, values: impl IntoIterator<Item: Into<Value>>) -> Columns {
        let (name, mut length) = (name.into(), 0);
        let column = values.into_iter().inspect(|_| length += 1).map(Into::<Value>::into).collect();
        self.fields.retain(|(known, _)| *known != name);
        self.fields.push((name, column));
        self.lengths.push(length);
        self
    }

    pub(super) fn into_batch(self) -> Result<Batch, Error> {
        let length = self.lengths.first().copied().unwrap_or(0);
        if self.lengths.iter().any(|&other| other != length) {
            return Err(Error::refused(format!("the columns differ in length: {:?}", self.lengths)));
        }
        Ok(Batch::new(length, self.fields.clone(), Some(Rest::new(Arc::new(self), length))))
    }
}

impl Records for Columns {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        self.fields.iter().for_each(|(name, column)| field(name, column.cell(record)));
    }
}
