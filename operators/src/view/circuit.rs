//! A view's differential dataflow, on a timely worker that it has to itself.
//!
//! While the changes of the view are wanted, each position is a time of its own. Otherwise all that is fed has one
//! time, rows that go straight into a group are added up by key first, and the worker runs only when enough has gathered
//! or the contents are read. The contents come out the same.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use differential_dataflow::input::InputSession;
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashTable};
use timely::communication::Allocator;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use super::hashed::Hashed;
use super::input::{Input, Table};
use super::render::Builder;
use super::tally::Tally;
use super::{Measure, Row, View, canonical};
use crate::data::{Column, tuple_hash};

/// How many rows and keys may gather before the worker runs.
const MOST_GATHERED: usize = 1 << 15;

/// A change to a row, at a time or a position.
pub(super) type Update = (Row, u64, isize);

/// Why rows are left out: each cause with its count, which goes down again when such a row is retracted.
#[derive(Clone, Default)]
pub(super) struct Faults(Rc<RefCell<BTreeMap<String, isize>>>);

impl Faults {
    pub fn add(&self, cause: String, diff: isize) {
        let mut counts = self.0.borrow_mut();
        let count = counts.remove(&cause).unwrap_or(0) + diff;
        counts.extend((count != 0).then_some((cause, count)));
    }

    pub fn list(&self) -> Vec<(String, isize)> {
        self.0.borrow().clone().into_iter().collect()
    }
}

/// A way into the dataflow: as rows, as tallies for the group that follows, or as both.
#[derive(Default)]
pub(super) struct Inlet {
    pub rows: Option<InputSession<u64, Row, isize>>,
    pub summary: Option<Summary>,
}

/// The tallies of rows that go straight into a group.
pub(super) struct Summary {
    pub session: InputSession<u64, Row, Tally>,
    measures: Vec<Measure>,
    /// Those that the session has not been given yet, each with the hash of its key.
    gathered: HashTable<(u64, Row, Tally)>,
}

fn row_of(columns: &[Column], row: usize) -> Row {
    columns.iter().map(|column| canonical(column.value(row))).collect()
}

impl Summary {
    pub fn new(measures: &[Measure]) -> Summary {
        Summary { session: InputSession::new(), measures: measures.to_vec(), gathered: HashTable::new() }
    }

    /// Adds rows to those that are gathered. Returns how many keys are new.
    fn gather(&mut self, columns: &[Column], len: usize, diff: isize) -> usize {
        let ((keys, arguments), known) = (columns.split_at(columns.len() - self.measures.len()), self.gathered.len());
        for row in 0..len {
            let hash = tuple_hash(keys.iter().map(|key| key.cell(row)));
            let is_own = |(_, key, _): &(u64, Row, Tally)| key.iter().zip(keys).all(|(a, b)| a.cell() == b.cell(row));
            let entry = self.gathered.entry(hash, is_own, |(hash, ..)| *hash);
            let (_, _, tally) = entry.or_insert_with(|| (hash, row_of(keys, row), Tally::default())).into_mut();
            tally.add_row(&self.measures, |index| arguments[index].cell(row), diff as i64);
        }
        self.gathered.len() - known
    }

    fn send(&mut self, time: u64) {
        self.gathered.drain().for_each(|(_, key, tally)| self.session.update_at(key, time, tally));
    }

    /// Sends rows, each at its time.
    fn send_each(&mut self, columns: &[Column], times: impl Iterator<Item = u64>, diff: isize) {
        let (keys, arguments) = columns.split_at(columns.len() - self.measures.len());
        for (row, time) in times.enumerate() {
            let tally = Tally::of_row(&self.measures, |index| arguments[index].cell(row), diff as i64);
            self.session.update_at(row_of(keys, row), time, tally);
        }
    }
}

/// The dataflow, and what has come out of it.
pub(super) struct Circuit {
    options: InputSession<u64, Row, isize>,
    inlets: Vec<Inlet>,
    worker: Worker,
    probe: ProbeHandle<u64>,
    output: Rc<RefCell<Vec<Update>>>,
    pub faults: Faults,
    /// The result, up to the last [`Circuit::settle`].
    pub contents: HashMap<Hashed, isize>,
    /// The first time that is not complete, and the last that has been used.
    time: u64,
    latest: u64,
    /// The position that `time` stands for, while each position has a time of its own.
    origin: Option<u64>,
    gathered: usize,
}

impl Circuit {
    /// Renders a view. Its inputs are in the order of their ports.
    pub fn new(view: &View) -> (Circuit, Vec<Input>, Vec<Table>) {
        let mut worker = Worker::new(Default::default(), Allocator::Thread(Default::default()), None);
        let (mut options, probe, faults) = (InputSession::new(), ProbeHandle::new(), Faults::default());
        let output = Rc::new(RefCell::new(Vec::new()));
        let collected = output.clone();
        let (inlets, inputs, tables) = worker.dataflow::<u64, _, _>(|scope| {
            let mut builder = Builder::new(options.to_collection(scope), view.options(), faults.clone());
            let result = builder.relation(&view.relation);
            result.inspect(move |update: &Update| collected.borrow_mut().push(update.clone())).probe_with(&probe);
            (builder.inlets, builder.inputs, builder.tables)
        });
        let (contents, time, latest, origin, gathered) = Default::default();
        let circuit =
            Circuit { options, inlets, worker, probe, output, faults, contents, time, latest, origin, gathered };
        (circuit, inputs, tables)
    }

    /// Gives each position from `first` on a time of its own, until the next [`Circuit::settle`].
    pub fn tell_positions_apart(&mut self, first: u64) {
        self.settle();
        self.origin = Some(first);
    }

    /// What gives the time of a position. `last` is the last that it will be asked for.
    fn timer(&mut self, last: u64) -> impl Fn(u64) -> u64 + use<> {
        let (time, origin) = (self.time, self.origin);
        let timer = move |position: u64| time + origin.map_or(0, |origin| position.saturating_sub(origin));
        self.latest = self.latest.max(timer(last));
        timer
    }

    /// Replaces the values of the options, or gives the first.
    pub fn set_options(&mut self, old: Option<Row>, new: Row, position: u64) {
        let time = self.timer(position)(position);
        old.into_iter().for_each(|old| self.options.update_at(old, time, -1));
        self.options.update_at(new, time, 1);
        self.note(1);
    }

    /// Inserts or retracts rows, each at its position. The positions ascend.
    pub fn feed(&mut self, inlet: usize, columns: &[Column], positions: &[u64], diff: isize) {
        let Some(&last) = positions.last() else { return };
        let (timer, mut count) = (self.timer(last), 0);
        let times = positions.iter().map(|&position| timer(position));
        let Inlet { rows, summary } = &mut self.inlets[inlet];
        if let Some(session) = rows {
            times.clone().enumerate().for_each(|(row, time)| session.update_at(row_of(columns, row), time, diff));
            count += positions.len();
        }
        match summary {
            Some(summary) if self.origin.is_none() => count += summary.gather(columns, positions.len(), diff),
            Some(summary) if positions[0] == last => {
                count += summary.gather(columns, positions.len(), diff);
                summary.send(timer(last));
            }
            Some(summary) => {
                summary.send_each(columns, times, diff);
                count += positions.len();
            }
            None => {}
        }
        self.note(count);
    }

    /// Inserts or retracts a row of a table.
    pub fn feed_row(&mut self, inlet: usize, row: Row, position: u64, diff: isize) {
        let time = self.timer(position)(position);
        if let Some(session) = &mut self.inlets[inlet].rows {
            session.update_at(row, time, diff);
        }
        self.note(1);
    }

    fn note(&mut self, count: usize) {
        self.gathered += count;
        if self.gathered > MOST_GATHERED && self.origin.is_none() {
            self.settle();
        }
    }

    /// Brings the contents up to date. If positions were told apart, it returns the changes, each with its position.
    pub fn settle(&mut self) -> Vec<Update> {
        let (first, origin) = (self.time, self.origin.take());
        if std::mem::take(&mut self.gathered) == 0 {
            return Vec::new();
        }
        self.time = self.latest.max(first) + 1;
        let rows = self.inlets.iter_mut().filter_map(|inlet| inlet.rows.as_mut());
        for session in rows.chain([&mut self.options]) {
            session.advance_to(self.time);
            session.flush();
        }
        for summary in self.inlets.iter_mut().filter_map(|inlet| inlet.summary.as_mut()) {
            summary.send(first);
            summary.session.advance_to(self.time);
            summary.session.flush();
        }
        self.worker.step_while(|| self.probe.less_than(&self.time));
        let mut changes = Vec::new();
        for (row, time, diff) in self.output.take() {
            changes.extend(origin.map(|origin| (row.clone(), origin + (time - first), diff)));
            match self.contents.entry(row.into()) {
                Entry::Occupied(entry) if *entry.get() == -diff => drop(entry.remove()),
                entry => *entry.or_default() += diff,
            }
        }
        changes
    }
}
