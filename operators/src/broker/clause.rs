//! The broker: hands each exported event to the readers that are connected to its export and whose filters pass it.
//!
//! A reader sees the event as the exporting stream would have written it, so nothing about one app's plan leaks into
//! another's. Its path is extended by the place of its import, so imports have their turns in order of definition.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::connections::Connections;
use super::filters::Filters;
use super::{Ports, Reader};
use crate::clause::same_letters;
use crate::control::Scope;
use crate::data::{Batch, Cell, Column, Events, Name, Needs, Path, Records, Rest, Shape, Stamp, StampRef};
use crate::operator::{Context, Effects, Operator};
use crate::plan::Clause;
use crate::port::{Export, ORIGIN, Term};
use crate::rules::{Derived, Follower};
use crate::subscription::Schema;

/// Connects some exports to some readers.
#[derive(Debug)]
pub(super) struct Broker {
    pub ports: Arc<Ports>,
    /// The export on each input port, ascending.
    pub exports: Vec<usize>,
    /// The reader on each output port, ascending.
    pub readers: Vec<usize>,
    /// The attributes that filters read at present. A later filter gets others from the original records.
    pub attributes: Vec<Name>,
    /// What stands for the [steering](super::steering) of its ports among its dependencies.
    pub steered_by: Vec<Name>,
}

impl Clause for Broker {
    fn describe(&self) -> String {
        let count = |number: usize, thing| format!("{number} {thing}{}", if number == 1 { "" } else { "s" });
        format!("broker from {} to {}", count(self.exports.len(), "export"), count(self.readers.len(), "reader"))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let follower = Follower::new(Term::ALL.map(Term::variable).into());
        let connections = Connections::new(self.ports.clone());
        let board = Board { broker: self, connections, filters: HashMap::new() };
        Box::new(Running { board, follower, shapes: None })
    }

    fn reads(&self) -> Vec<Name> {
        Term::ALL.map(Term::variable).into_iter().chain(self.steered_by.iter().cloned()).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let fields = after.fields.iter().chain(&self.attributes).filter(|name| !is_origin(name));
        Needs { fields: fields.cloned().collect(), all: true }
    }

    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::open()
    }

    fn always_runs(&self) -> bool {
        true
    }
}

/// The connections and filters as of one stamp.
struct Board {
    broker: Arc<Broker>,
    connections: Connections,
    /// The filters of each audience, by output port.
    filters: HashMap<u64, Filters>,
}

impl Derived for Board {
    fn refresh(&mut self, scope: &Scope, stamp: StampRef<'_>, context: &Context<'_>) {
        let (Some(key), broker) = (&scope.key, self.broker.clone()) else { return };
        if let Some(export) = broker.ports.export(key).filter(|export| broker.exports.binary_search(export).is_ok()) {
            self.connections.offer(export, Term::Properties.at(key, context.control, stamp));
        }
        let ports = broker.ports.readers_of(key).filter_map(|reader| broker.readers.binary_search(&reader).ok());
        ports.for_each(|port| self.connect(port, stamp, context));
    }
}

/// An output port, and a run of rows for it.
type Match = (usize, usize, usize);

impl Board {
    fn connect(&mut self, port: usize, stamp: StampRef<'_>, context: &Context<'_>) {
        let reader = self.broker.readers[port];
        let Reader { import, key, .. } = &self.broker.ports.readers[reader];
        let term = |term: Term| term.of_reader(import, key.as_ref(), |key| term.at(key, context.control, stamp));
        if let Some(before) = self.connections.audience_of(reader)
            && self.filters.get_mut(&before).is_some_and(|filters| filters.remove(port))
        {
            self.filters.remove(&before);
        }
        let audience = self.connections.subscribe(reader, term(Term::Subscription));
        self.filters
            .entry(audience)
            .or_default()
            .insert(port, Term::Filter.parse(term(Term::Filter)).unwrap_or_default());
    }

    fn find(&self, input: &mut Input, rows: Range<usize>) {
        let Input { port, batch, matches } = input;
        let number = self.broker.exports[*port];
        let export = &self.broker.ports.exports[number];
        for filters in self.connections.audiences_of(number).map(|audience| &self.filters[audience]) {
            matches.extend(filters.unfiltered.iter().map(|&port| (port, rows.start, rows.end)));
            if export.allows_filter {
                filters.matches(
                    &rows,
                    |name| attribute(batch, export, name),
                    |row, port| matches.push((port, row, row + 1)),
                );
            }
        }
    }
}

/// SQL reads it in upper case.
fn is_origin(name: &str) -> bool {
    name.eq_ignore_ascii_case(ORIGIN)
}

/// Reads an attribute of exported events, and keeps it as a column if it was not one.
fn attribute(batch: &mut Batch, export: &Export, name: &Name) -> Column {
    if is_origin(name) {
        return Column::Same(export.stream.clone().into());
    }
    if let Some(column) = batch.own_column(name) {
        return column.clone();
    }
    let declared = export.schema.iter().flat_map(|schema| &schema.0).find(|(declared, _)| same_letters(declared, name));
    let column = batch.column(declared.map_or(name, |(declared, _)| declared));
    batch.fields.push((name.clone(), column.clone()));
    column
}

struct Input {
    port: usize,
    batch: Batch,
    matches: Vec<Match>,
}

struct Running {
    board: Board,
    follower: Follower,
    /// The shape on each input port, once the first call has shown them.
    shapes: Option<Vec<Arc<Shape>>>,
}

impl Running {
    /// Goes through the rows of all the inputs and the changes of terms, in stamp order.
    fn find_matches(&mut self, inputs: &mut [Input], context: &Context<'_>) {
        let mut waiting = BinaryHeap::<Reverse<(Stamp, usize, usize)>>::new();
        let mut runs: Vec<_> = (0..inputs.len()).map(|index| (index, 0)).collect();
        while let Some(first) = runs.iter().map(|&(index, row)| inputs[index].batch.stamp(row)).min() {
            self.follower.catch_up(&mut self.board, first, context);
            let change = self.follower.next_change(first, context);
            for (index, start) in runs.drain(..) {
                let input = &mut inputs[index];
                let end = change.map_or(input.batch.len(), |change| input.batch.rows_before(start, change.borrow()));
                if start < end {
                    self.board.find(input, start..end);
                }
                waiting.extend(
                    (end < input.batch.len()).then(|| Reverse((input.batch.stamp(end).to_stamp(), index, end))),
                );
            }
            runs.extend(waiting.pop().map(|Reverse((_, index, row))| (index, row)));
        }
        self.follower.catch_up(&mut self.board, context.until, context);
    }
}

impl Operator for Running {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        let shapes = self.shapes.take().unwrap_or_else(|| {
            let first = inputs.iter().map(|(_, batch)| batch.stamp(0)).min().unwrap_or(context.until);
            (0..self.board.broker.readers.len()).for_each(|port| self.board.connect(port, first, context));
            context.node.shapes.iter().cloned().map(Arc::new).collect()
        });
        let mut inputs: Vec<_> =
            inputs.into_iter().map(|(port, batch)| Input { port, batch, matches: Vec::new() }).collect();
        self.find_matches(&mut inputs, context);
        let broker = &self.board.broker;
        for Input { port, batch, matches } in inputs.into_iter().filter(|input| !input.matches.is_empty()) {
            let export = &broker.ports.exports[broker.exports[port]];
            broker.deliver(imported(batch, export, &shapes[port], &context.node.needs_after), export, matches, effects);
        }
        self.shapes = Some(shapes);
    }
}

impl Broker {
    fn deliver(&self, batch: Batch, export: &Export, mut matches: Vec<Match>, effects: &mut Effects) {
        matches.sort_unstable();
        matches.dedup();
        for runs in matches.chunk_by(|a, b| a.0 == b.0) {
            let ((port, start, _), (_, _, end)) = (runs[0], runs[runs.len() - 1]);
            let mut share = match runs.windows(2).all(|pair| pair[0].2 == pair[1].1) {
                true => batch.slice(start..end),
                false => batch.take(&runs.iter().flat_map(|run| run.1 as u32..run.2 as u32).collect::<Vec<_>>()),
            };
            let reader = &self.ports.readers[self.readers[port]];
            if reader.import.schema.is_some() && export.schema.is_none() {
                // The columns were read by exact name, and the import reads its own in any letter case.
                share.fields.retain(|(name, _)| is_origin(name));
            }
            share.extend_paths(&Path::default().with(reader.turn));
            effects.batches.push((port, share));
        }
    }
}

/// Exported events as importers get them.
fn imported(mut batch: Batch, export: &Export, shape: &Arc<Shape>, needs: &Needs) -> Batch {
    if !(shape.open && shape.names.is_empty() && shape.removed.is_empty()) {
        batch.rest = Some(Rest::new(
            Arc::new(Written { batch: shape.without_readings(batch.clone()), shape: shape.clone() }),
            batch.len(),
        ));
    }
    if let Some(Schema(declared)) = &export.schema {
        needs.fields.iter().for_each(|name| drop(attribute(&mut batch, export, name)));
        batch.fields.retain(|(name, _)| declared.iter().any(|(declared, _)| same_letters(declared, name)));
    }
    batch.fields.retain(|(name, _)| needs.fields.contains(name));
    let whole = needs.all.then(|| Name::new_static(ORIGIN));
    for name in needs.fields.iter().filter(|name| is_origin(name)).chain(&whole) {
        batch.set(name, Column::Same(export.stream.clone().into()));
    }
    batch
}

/// Events as their stream would write them.
#[derive(Debug)]
struct Written {
    batch: Batch,
    shape: Arc<Shape>,
}

impl Records for Written {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        Events::new(&self.batch, &self.shape).visit(record, field);
    }
}
