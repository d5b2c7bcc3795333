//! What the plan knows about the fields of events, and how a row becomes the event that users see.
//!
//! Streams have no schema, but a program names only so many fields. [`Needs`] flows backwards through the plan and
//! says which to decode; [`Shape`] flows forwards and says in which order to write them. Since that order comes from
//! the plan and the row alone, it cannot depend on which rows happened to share a batch.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{Batch, Cell, Column, Name, Row, Value, inside};

/// The fields that something reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Fields wanted as columns.
    pub fields: BTreeSet<Name>,
    /// Whether whole events are wanted too.
    pub all: bool,
}

impl Needs {
    /// Whole events.
    pub fn all() -> Needs {
        Needs { fields: BTreeSet::new(), all: true }
    }

    /// Adds what another reader needs.
    pub fn add(&mut self, other: &Needs) {
        self.all |= other.all;
        self.fields.extend(other.fields.iter().cloned());
    }

    /// Whether the field `name`, or something inside it, is needed.
    pub fn includes(&self, name: &str) -> bool {
        self.all || self.fields.iter().any(|field| field == name || inside(field, name).is_some())
    }

    /// Notes that a clause supplies `name`, so that its input does not have to.
    pub fn supply(&mut self, name: &str) {
        self.fields.retain(|field| field != name && inside(field, name).is_none());
    }
}

/// The fields that events may have at some point of the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Whether events also have the fields of their original records. Those come first, in their own order.
    pub open: bool,
    /// The fields that clauses assigned or selected, in the order in which they are written.
    pub names: Vec<Name>,
    /// Fields that a clause may have removed from the original record.
    pub removed: Vec<Name>,
    /// Those of `names`, such as `n.k`, that one event may have together with a field that they reach into.
    #[serde(skip)]
    pub beside_field: Vec<Name>,
    /// Those of them that one event may have together with an original record.
    #[serde(skip)]
    pub beside_record: Vec<Name>,
}

impl Shape {
    /// The shape of input events.
    pub fn open() -> Shape {
        Shape { open: true, ..Shape::default() }
    }

    /// Events with only these fields.
    pub fn closed(names: impl IntoIterator<Item = Name>) -> Shape {
        Shape::default().with(names)
    }

    /// Whether a clause has left out or removed a field, and none has assigned it since.
    pub fn lacks(&self, name: &str) -> bool {
        let is_there = self.names.iter().any(|own| own == name || inside(name, own).is_some());
        !is_there && (!self.open || self.removed.iter().any(|removed| removed == name))
    }

    /// This shape after a clause has assigned `names`.
    pub fn with(mut self, names: impl IntoIterator<Item = Name>) -> Shape {
        let names: Vec<_> = names.into_iter().collect();
        extend_distinct(&mut self.names, names.iter().cloned());
        let reaches = |name: &str, outers: &[Name]| outers.iter().any(|outer| inside(name, outer).is_some());
        let is_beside = |name: &&Name| match names.contains(name) {
            true => self.open || reaches(name, &self.names),
            false => reaches(name, &names),
        };
        extend_distinct(&mut self.beside_record, names.iter().filter(|name| self.open && is_nested(name)).cloned());
        extend_distinct(
            &mut self.beside_field,
            self.names.iter().filter(|name| is_nested(name)).filter(is_beside).cloned(),
        );
        self
    }

    /// Notes that every event loses the field `name`.
    pub fn remove(&mut self, name: &Name) {
        self.names.retain(|known| known != name);
        extend_distinct(&mut self.removed, [name.clone()]);
    }

    /// Allows events of another shape as well.
    pub fn add(&mut self, other: &Shape) {
        self.open |= other.open;
        extend_distinct(&mut self.names, other.names.iter().cloned());
        extend_distinct(&mut self.removed, other.removed.iter().cloned());
        extend_distinct(&mut self.beside_field, other.beside_field.iter().cloned());
        extend_distinct(&mut self.beside_record, other.beside_record.iter().cloned());
    }

    /// Readies rows to be shown. Where one writer of a stream selects `n.k` and another has `n`, a column `n.k` also
    /// holds what was merely read out of `n`. That is no field of the event, and becomes null.
    pub fn without_readings(&self, mut batch: Batch) -> Batch {
        for name in self.names.iter().filter(|name| is_nested(name) && !self.beside_record.contains(name)) {
            let is_outer = |outer: &str| !self.beside_field.contains(name) && inside(name, outer).is_some();
            let outers: Vec<_> = batch.fields.iter().filter(|(outer, _)| is_outer(outer)).collect();
            let Some(place) = batch.fields.iter().position(|(own, _)| own == name) else { continue };
            if outers.is_empty() && batch.rest.is_none() {
                continue;
            }
            let is_reading = |row: usize| {
                let (mut has_outer, mut has_own) = (outers.iter().any(|(_, outer)| !outer.cell(row).is_null()), false);
                if let Some(rest) = &batch.rest {
                    rest.visit(row, &mut |field, _| {
                        has_outer |= inside(name, field).is_some();
                        has_own |= name == field;
                    });
                }
                has_outer && !has_own
            };
            let own = |row| if is_reading(row) { Cell::Null } else { batch.fields[place].1.cell(row) };
            batch.fields[place].1 = (0..batch.len()).map(own).collect();
        }
        batch
    }

    /// The fields of a held row, in order, without nulls.
    pub fn fields_of(&self, row: &Row) -> Vec<(Name, Value)> {
        let batch = self.without_readings(Batch::from_rows(vec![row.clone()]));
        Events::new(&batch, self).fields(0)
    }
}

/// Whether a name could reach into another field.
fn is_nested(name: &str) -> bool {
    name.contains(['.', '['])
}

fn extend_distinct(names: &mut Vec<Name>, more: impl IntoIterator<Item = Name>) {
    for name in more {
        if !names.contains(&name) {
            names.push(name);
        }
    }
}

/// The rows of a batch as events.
pub struct Events<'a> {
    batch: &'a Batch,
    open: bool,
    /// The columns that override the original record: those of `Shape::names`, then those of `Shape::removed`.
    columns: Vec<(&'a Name, &'a Column)>,
    /// How many of `columns` are written even if the original record lacks them.
    written: usize,
    removed: &'a [Name],
}

impl<'a> Events<'a> {
    /// Views `batch`, whose rows have `shape`.
    pub fn new(batch: &'a Batch, shape: &'a Shape) -> Events<'a> {
        let column = |name: &'a Name| Some((name, batch.own_column(name)?));
        let mut columns: Vec<_> = shape.names.iter().filter_map(column).collect();
        let written = columns.len();
        columns.extend(shape.removed.iter().filter_map(column));
        Events { batch, open: shape.open, columns, written, removed: &shape.removed }
    }

    /// Calls `field` with each field of an event, in order. Null fields are among them, unless a clause removed them.
    pub fn visit(&self, row: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        let mut pending: SmallVec<[bool; 32]> = smallvec![true; self.columns.len()];
        if let Some(rest) = self.batch.rest.as_ref().filter(|_| self.open) {
            rest.visit(row, &mut |name, original| match self.columns.iter().position(|(known, _)| *known == name) {
                None => field(name, original),
                Some(index) => {
                    let cell = self.columns[index].1.cell(row);
                    pending[index] = false;
                    if !(cell.is_null() && self.removed.iter().any(|removed| removed == name)) {
                        field(name, cell);
                    }
                }
            });
        }
        for ((name, column), pending) in self.columns[..self.written].iter().zip(pending) {
            let cell = column.cell(row);
            if pending && !cell.is_null() {
                field(name, cell);
            }
        }
    }

    /// The fields of an event, in order, without nulls.
    pub fn fields(&self, row: usize) -> Vec<(Name, Value)> {
        let mut fields = Vec::new();
        self.visit(row, &mut |name, cell| {
            if !cell.is_null() {
                fields.push((name.into(), cell.to_value()));
            }
        });
        fields
    }
}
