//! The operator that keeps a view up to date.
//!
//! A view has no partition key, so one worker gets all its rows. What is saved is the retained rows: the first run
//! after a restore sends them through the dataflow again.

use std::sync::Arc;

use differential_dataflow::consolidation::consolidate;

use super::circuit::{Circuit, Update};
use super::input::{Input, Options, Table};
use super::rank::Ranked;
use super::retained::Rows;
use super::{Contents, DIFF, Row, TIME, View, canonical};
use crate::data::{Batch, Cell, Column, Each, Name, Path, Rejection, Stamp, StampRef, Value};
use crate::dataflow::{SavedKey, SavedState, worker_of_key};
use crate::operator::{Context, Effects, Operator};

/// The phase in which a view puts out rows: after all else that happens at the position.
const LAST_PHASE: u64 = 1 << 32;

/// The output ports.
const CONTENTS: usize = 0;
const CHANGES: usize = 1;

pub(super) struct Maintainer {
    view: Arc<View>,
    circuit: Circuit,
    inputs: Vec<Input>,
    tables: Vec<Table>,
    options: Options,
    /// Changes to variables up to this stamp have been taken in; none before the first run.
    seen: Option<Stamp>,
}

/// The positions at which a variable changes after `seen`, in this run.
fn changes<'a>(name: &Name, seen: &Stamp, context: &Context<'a>) -> impl Iterator<Item = u64> + use<'a> {
    let (all, until) = (context.control.variable(name).changes_after(seen.borrow()), context.until);
    all.take_while(move |(stamp, _)| stamp.borrow() <= until).map(|(stamp, _)| stamp.position)
}

fn output_path(context: &Context<'_>) -> Path {
    Path::default().with(LAST_PHASE).with(context.node.index as u64)
}

impl Maintainer {
    pub fn new(view: Arc<View>) -> Maintainer {
        let (circuit, inputs, tables) = Circuit::new(&view);
        let options = Options { names: view.options(), values: Vec::new() };
        Maintainer { view, circuit, inputs, tables, options, seen: None }
    }

    fn values_at(&self, stamp: StampRef<'_>, context: &Context<'_>) -> Row {
        let value = |name: &Name| context.control.variable(name).at(stamp, self.view.instance, None).clone();
        self.options.names.iter().map(value).map(canonical).collect()
    }

    /// Gives the dataflow all that was there before this epoch. Returns the stamp that it is then as of.
    fn start(&mut self, context: &Context<'_>) -> Stamp {
        let stamp = Stamp { position: context.epoch.positions.start, path: Path::default() };
        self.options.values = self.values_at(stamp.borrow(), context);
        self.circuit.set_options(None, self.options.values.clone(), stamp.position);
        self.inputs.iter_mut().for_each(|input| input.start(&self.options, stamp.position, &mut self.circuit, context));
        self.tables.iter_mut().for_each(|table| table.start(stamp.borrow(), &mut self.circuit, context));
        stamp
    }

    /// Takes in the rows of each port that come before the position `end`, and leaves the others.
    fn advance(&mut self, batches: &mut [Batch], end: u64, context: &Context<'_>) {
        for (input, batch) in self.inputs.iter_mut().zip(batches) {
            let count = batch.positions.partition_point(|&position| position < end);
            input.advance(&batch.slice(0..count), end, &mut self.circuit, context);
            *batch = batch.slice(count..batch.len());
        }
    }

    /// Takes the options as they are at the end of a position.
    fn revise(&mut self, position: u64, context: &Context<'_>) {
        let values = self.values_at(StampRef { position, path: &Path::last() }.min(context.until), context);
        let old = std::mem::replace(&mut self.options.values, values.clone());
        self.circuit.set_options(Some(old), values, position);
        self.inputs.iter_mut().for_each(|input| input.revise(&self.options, position, &mut self.circuit, context));
    }

    fn read(&mut self) -> Contents {
        self.circuit.settle();
        let (width, order) = (self.view.columns.len(), &self.view.order);
        let keys_first = |row: &Row| Ranked::new(row[width..].iter().chain(&row[..width]).cloned(), order);
        let mut sorted: Vec<_> =
            self.circuit.contents.iter().map(|(key, &count)| (keys_first(&key.row), count)).collect();
        sorted.sort_unstable();
        let copies = |(row, count): (Ranked, isize)| {
            std::iter::repeat_n(row.values().skip(order.len()).collect(), count.max(0) as usize)
        };
        let mut faults = self.circuit.faults.list();
        faults.extend(self.inputs.iter().flat_map(Input::faults).map(|cause| (cause.clone(), 1)));
        Contents { rows: sorted.into_iter().flat_map(copies).collect(), faults }
    }

    fn fields<'r>(&self, rows: impl Iterator<Item = &'r Row> + Clone) -> Vec<(Name, Column)> {
        let column = |index: usize| rows.clone().map(|row| row[index].cell()).collect();
        self.view.columns.iter().enumerate().map(|(index, name)| (name.clone(), column(index))).collect()
    }

    /// Puts out the contents, as one group.
    fn publish(&mut self, position: u64, context: &Context<'_>, effects: &mut Effects) {
        let (contents, stamp) = (self.read(), Stamp { position, path: output_path(context) });
        effects.rejections.extend(contents.rejections(&stamp));
        let (fields, positions) = (self.fields(contents.rows.iter()), vec![position; contents.rows.len()].into());
        let batch = Batch { fields, paths: Each::Same(stamp.path), grouped: Each::Same(true), ..Batch::at(positions) };
        effects.batches.push((CONTENTS, batch));
    }

    /// The net changes of each position: first the retractions, and each kind in the order of the rows.
    fn net_changes(&self, updates: Vec<Update>, context: &Context<'_>) -> Batch {
        let shown = |(mut row, position, diff): Update| {
            row.truncate(self.view.columns.len());
            ((position, row), diff)
        };
        let mut changes: Vec<_> = updates.into_iter().map(shown).collect();
        consolidate(&mut changes);
        changes.sort_by_key(|((position, _), diff)| (*position, *diff > 0));
        let (path, mut batch) = (output_path(context), Batch::at(changes.iter().map(|((at, _), _)| *at).collect()));
        let paths = batch.positions.chunk_by(u64::eq).flat_map(|same| 0..same.len() as u64).map(|nth| path.with(nth));
        batch.paths = Each::Rows(paths.collect());
        let diffs = Column::Int(changes.iter().map(|(_, diff)| *diff as i64).collect());
        let times = Column::Int((0..batch.len()).map(|row| context.now(batch.stamp(row))).collect());
        batch.fields = self.fields(changes.iter().map(|((_, row), _)| row));
        batch.fields.extend([(DIFF.into(), diffs), (TIME.into(), times)]);
        batch
    }
}

impl Contents {
    /// A rejection for each cause for which rows are left out.
    pub fn rejections(&self, stamp: &Stamp) -> impl Iterator<Item = Rejection> {
        self.faults.iter().map(|(cause, count)| Rejection {
            stamp: stamp.clone(),
            text: format!("rows left out of a materialized view: {count}"),
            cause: cause.clone(),
        })
    }
}

impl Operator for Maintainer {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        if worker_of_key(&context.node.route, 0, Cell::Null, context.peers) != context.worker {
            return;
        }
        let seen = self.seen.replace(context.until.to_stamp()).unwrap_or_else(|| self.start(context));
        let is_followed = context.node.outputs.len() > CHANGES;
        if is_followed {
            self.circuit.tell_positions_apart(context.epoch.positions.start);
        }
        let mut ports = vec![Vec::new(); self.inputs.len()];
        inputs.into_iter().for_each(|(port, batch)| ports[port].push(batch));
        let mut batches: Vec<_> = ports.into_iter().map(Batch::merge).collect();
        let mut revisions: Vec<_> = self.options.names.iter().flat_map(|name| changes(name, &seen, context)).collect();
        revisions.sort_unstable();
        revisions.dedup();
        for position in revisions {
            self.advance(&mut batches, position, context);
            self.revise(position, context);
        }
        self.advance(&mut batches, context.until.position + 1, context);
        self.tables.iter_mut().for_each(|table| table.advance(seen.borrow(), &mut self.circuit, context));
        if is_followed {
            let updates = self.circuit.settle();
            effects.batches.push((CHANGES, self.net_changes(updates, context)));
        }
        if let Some(position) = changes(&self.view.request, &seen, context).last() {
            self.publish(position, context, effects);
        }
    }

    fn next_deadline(&self) -> Option<i64> {
        self.inputs.iter().filter_map(Input::next_deadline).min()
    }

    fn save(&self, state: &mut SavedState) -> Result<(), String> {
        for (port, input) in self.inputs.iter().enumerate().filter(|(_, input)| !input.retained.is_empty()) {
            input.retained.copies().try_for_each(|rows| state.push(0, &Value::Null, &(port, input.newest, rows)))?;
        }
        Ok(())
    }

    fn restore(&mut self, _version: u32, key: SavedKey<'_>) -> Result<(), String> {
        let (port, newest, rows): (usize, i64, Rows) = postcard::from_bytes(key.bytes).map_err(|it| it.to_string())?;
        let input = self.inputs.get_mut(port).ok_or("it has rows of an input that the view lacks")?;
        if !input.retained.fits(&rows) {
            return Err("its rows do not fit the columns of the view".into());
        }
        input.newest = newest;
        input.retained.push(&rows);
        Ok(())
    }

    fn report(&mut self, state: &mut SavedState) -> Result<(), String> {
        if self.seen.is_some() { state.push(0, &Value::Null, &self.read()) } else { Ok(()) }
    }
}
