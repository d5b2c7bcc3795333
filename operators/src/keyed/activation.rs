//! What keyed logic can see and do while it handles one row, deadline or change.

use std::borrow::Borrow;

use super::emitted::{Emitted, Names};
use super::output::Output;
use super::stored::Storing;
use super::{Deadline, Stored};
use crate::control::{Change, Setting};
use crate::data::{Batch, Cell, Column, Name, Path, Phase, Rejection, Row, Stamp, StampRef, Value};
use crate::expr::Moment;
use crate::operator::Context;

/// The row being handled.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub port: usize,
    pub batch: &'a Batch,
    pub arguments: &'a [Column],
    pub index: usize,
}

/// One call to a [`Logic`](super::Logic), for one key at one stamp.
pub struct Activation<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) inputs: &'a [Batch],
    pub(super) arrival: Option<Arrival<'a>>,
    pub(super) stamp: StampRef<'a>,
    pub(super) instance: u32,
    pub(super) key: &'a Value,
    pub(super) parameters: &'a [Value],
    pub(super) output: &'a mut Output,
    /// How many events and groups this activation has put out.
    pub(super) emissions: u64,
}

impl<'a> Activation<'a> {
    /// The surroundings: the node, with its shapes and needs, and the epoch.
    pub fn context(&self) -> &'a Context<'a> {
        self.context
    }

    /// Where this is in the order.
    #[inline]
    pub fn stamp(&self) -> StampRef<'a> {
        self.stamp
    }

    /// The clock. A deadline that the clock reached sees its own time.
    #[inline]
    pub fn now(&self) -> i64 {
        self.context.now(self.stamp)
    }

    /// What [`Expr::eval_row`](crate::expr::Expr::eval_row) needs to evaluate here.
    pub fn moment(&self) -> Moment<'a> {
        self.context.moment(self.stamp, self.instance)
    }

    /// Whether a deadline that was set long ago would have fired by now.
    pub fn is_past(&self, Deadline { time, set_at }: Deadline<'_>) -> bool {
        match self.stamp.path.deadline_reached().filter(|_| !self.stamp.path.is_empty()) {
            Some(reached) if reached == time => {
                Path::deadline(Phase::DEADLINES, time, self.context.node.index, set_at) < *self.stamp.path
            }
            _ => time <= self.now(),
        }
    }

    /// Which of the rules that share the clause this is for; 0 if none share it.
    pub fn instance(&self) -> u32 {
        self.instance
    }

    /// Whether this is for a row, rather than a deadline or a change.
    pub fn has_row(&self) -> bool {
        self.arrival.is_some()
    }

    /// The partition's key.
    pub fn key(&self) -> &'a Value {
        self.key
    }

    /// The value of one of [`Setup::parameters`](super::Setup::parameters); null if it failed.
    #[inline]
    pub fn parameter(&self, index: usize) -> &'a Value {
        &self.parameters[index]
    }

    /// The value of all [`Setup::parameters`](super::Setup::parameters).
    #[inline]
    pub fn parameters(&self) -> &'a [Value] {
        self.parameters
    }

    /// The input port of the row; 0 without one.
    #[inline]
    pub fn port(&self) -> usize {
        self.arrival.map_or(0, |arrival| arrival.port)
    }

    /// The batch of each input port. They last until [`Logic::settle`](super::Logic::settle).
    #[inline]
    pub fn inputs(&self) -> &'a [Batch] {
        self.inputs
    }

    /// The index of the row in the batch of its port; 0 without one.
    #[inline]
    pub fn index(&self) -> usize {
        self.arrival.map_or(0, |arrival| arrival.index)
    }

    /// The row's value for one of its port's [`Setup::arguments`](super::Setup::arguments); null without a row.
    #[inline(always)]
    pub fn argument(&self, index: usize) -> Cell<'a> {
        let Some(arrival) = &self.arrival else { return Cell::Null };
        arrival.arguments[index].cell(arrival.index)
    }

    /// A copy of the row, with the fields that the clause [needs](crate::plan::Clause::needs); empty without one.
    pub fn row(&self) -> Row {
        self.arrival.map_or_else(Row::default, |arrival| arrival.batch.row(arrival.index))
    }

    /// A compact copy of the row, with the columns that `choose` takes from its batch. That is asked once for a batch.
    pub(crate) fn store(&mut self, choose: impl FnOnce(&Batch) -> Vec<(Name, Column)>) -> Stored {
        let Some(Arrival { port, batch, index, .. }) = self.arrival else { return Stored::default() };
        self.output.storing.resize_with(self.inputs.len(), || None);
        self.output.storing[port].get_or_insert_with(|| Storing::new(choose(batch))).row(index)
    }

    /// Passes the row on as a single event, with a value for each of [`Setup::results`](super::Setup::results). On
    /// the first port this copies nothing. Without a row, the event has the results alone.
    #[inline]
    pub fn pass(&mut self, results: impl IntoIterator<Item = Value>) {
        match self.arrival {
            Some(Arrival { port: 0, index, .. }) if self.emissions == 0 => {
                self.output.pass(index, results);
                self.emissions = 1;
            }
            _ => {
                let mut row = self.row();
                self.output.names.iter().zip(results).for_each(|(name, value)| row.set(name, value));
                self.emit(row);
            }
        }
    }

    /// Puts out a single event.
    pub fn emit(&mut self, row: Row) {
        self.emit_with(&row, &[]);
    }

    /// Puts out a single event: `row`, with the `added` fields assigned.
    pub fn emit_with(&mut self, row: &Row, added: &[(Name, Value)]) {
        self.put(false, |emitted| emitted.push(row, added));
    }

    /// Puts out a single event: a row of a batch, with the `added` fields assigned.
    pub(crate) fn emit_from(&mut self, batch: &Batch, row: usize, added: &[(Name, Value)]) {
        let (names, columns) = (batch.fields.iter().map(|field| &field.0), batch.fields.iter().map(|field| &field.1));
        let rest = batch.rest.as_ref().map_or(Value::Null, |rest| rest.object(row));
        self.put(false, |emitted| emitted.push_cells(names, columns.map(|column| column.cell(row)), &rest, added));
    }

    /// Puts out a single event that has a cell for each name, with the `added` fields assigned.
    pub(crate) fn emit_cells<'c>(
        &mut self,
        names: impl Names<'c>,
        cells: impl Iterator<Item = Cell<'c>>,
        added: &[(Name, Value)],
    ) {
        self.put(false, |emitted| emitted.push_cells(names, cells, &Value::Null, added));
    }

    /// Puts out a group, with the `added` fields assigned in each row. An empty one is nothing.
    pub fn emit_group(&mut self, rows: impl IntoIterator<Item: Borrow<Row>>, added: &[(Name, Value)]) {
        self.put(true, |emitted| rows.into_iter().for_each(|row| emitted.push(row.borrow(), added)));
    }

    /// Changes, at this stamp, a variable that the clause [writes](crate::plan::Clause::writes).
    pub fn change(&mut self, setting: Setting) {
        self.output.changes.push(Change { stamp: self.stamp.to_stamp(), setting });
    }

    /// Sends the row to `_errors`; without a row, the key.
    #[cold]
    pub fn reject(&mut self, cause: impl Into<String>) {
        self.output.rejections.push(match self.arrival {
            Some(arrival) => arrival.batch.rejection(arrival.index, cause.into()),
            None => Rejection { stamp: self.stamp.to_stamp(), text: self.key.to_string(), cause: cause.into() },
        });
    }

    fn put(&mut self, grouped: bool, add: impl FnOnce(&mut Emitted)) {
        let stamp = Stamp { position: self.stamp.position, path: self.stamp.path.emission(self.emissions) };
        self.emissions += 1;
        self.output.emit(stamp, grouped, (self.instance, self.key), add);
    }
}
