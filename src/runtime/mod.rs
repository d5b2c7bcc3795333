//! The sequencer: gives every event and change its position, keeps the clocks, and drives the engine.
//!
//! One thread owns a [`Runtime`], and the order of its calls is the total order. What it is given gathers in an open
//! epoch until [`Runtime::flush`]. It knows neither language: front ends hand it [`App`]s and [`Setting`]s.

mod arrivals;
mod changes;
mod checkpoint;
mod clocks;
mod events;
mod heirs;
mod held;
mod ports;
mod structure;
mod witness;

use std::sync::Arc;

use weir_operators::broker::Wiring;
use weir_operators::candidate::Candidates;
use weir_operators::control::{Change, Setting};
use weir_operators::data::{Batch, Each, Epoch, Lines, Name, Origin, Places, Rejection, Stamp};
use weir_operators::dataflow::{
    Delivery, Engine, Entering, Failed, Input, Pending, Pool, Save, Settings, Snapshot, errors_batch,
};
use weir_operators::plan::{ERRORS, Graph};

pub use arrivals::{Arrivals, Holder, Part};
pub use checkpoint::{Checkpoint, PendingCheckpoint};
pub use heirs::heirs;
pub use witness::{Call, Witness};

use crate::catalog::{App, Catalog, Directory, Exits, StreamDef};
use crate::diagnostic::Diagnostic;
use clocks::Clocks;
use events::Staged;
use held::Held;
use structure::Restructuring;

/// A running system of apps.
pub struct Runtime {
    catalog: Catalog,
    exits: Exits,
    engine: Engine,
    graph: Arc<Graph>,
    /// The ports of the graph.
    wiring: Wiring,
    /// Those that run side by side; none in an ordinary run.
    candidates: Candidates,
    /// Empty while the catalog is ahead of the graph.
    directory: Directory,
    /// Present while the catalog is ahead of the graph. No event passes, and no clock moves, until it has caught up.
    restructuring: Option<Restructuring>,
    clocks: Clocks,
    /// The open epoch. Its end is the next position.
    open: Input,
    rejections: Vec<Rejection>,
    staged: Staged,
    /// The changes that [`Runtime::take_changes`] has yet to give, if changes are reported.
    noted: Option<Vec<(Option<i64>, Setting)>>,
    /// See [`Runtime::hold`].
    held: Held,
    witness: Option<Witness>,
}

/// The place in a file that something came from.
#[derive(Clone, Debug)]
pub struct Line {
    /// The file, as the user named it.
    pub file: Name,
    /// The line, from 1.
    pub number: u64,
}

impl Runtime {
    /// Starts the workers, with no apps. `deliver` is called on one of them for each epoch, and must not block.
    pub fn start(settings: &Settings, deliver: impl FnMut(Delivery) + Send + 'static) -> Result<Runtime, Failed> {
        Ok(Runtime {
            catalog: Catalog::default(),
            exits: Exits::default(),
            engine: Engine::start(settings, deliver)?,
            graph: Arc::default(),
            wiring: Wiring::default(),
            candidates: Candidates::default(),
            directory: Directory::default(),
            restructuring: Some(Restructuring::default()),
            clocks: Clocks::default(),
            open: Input::default(),
            rejections: Vec::new(),
            staged: Staged::default(),
            noted: settings.report_changes.then(Vec::new),
            held: Held::default(),
            witness: None,
        })
    }

    /// The deployed apps.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// [`Catalog::find_stream`], at a cost that does not grow with the number of streams.
    pub fn find_stream(&self, name: &str) -> Result<(&App, &StreamDef), Diagnostic> {
        self.directory.find_stream(&self.catalog, name)
    }

    /// A handle for running jobs on the workers.
    pub fn pool(&self) -> &Pool {
        self.engine.pool()
    }

    /// The position that the next input gets. Positions ascend, but not all are used.
    pub fn position(&self) -> u64 {
        self.open.epoch.positions.end
    }

    /// How many positions the open epoch has.
    pub fn unflushed(&self) -> u64 {
        self.position() - self.open.epoch.positions.start
    }

    /// How many epochs have been handed to the workers. Each is delivered once.
    pub fn epochs(&self) -> usize {
        self.engine.epochs()
    }

    /// The time on an app's clock, or on the shared one; none if it has not started.
    pub fn now(&self, app: Option<&str>) -> Option<i64> {
        self.clocks.now(app)
    }

    /// Applies settings, all at one position.
    pub fn set(&mut self, settings: impl IntoIterator<Item = Setting>) {
        let stamp = Stamp::input(self.take_positions(1));
        match self.restructuring.as_mut().filter(|restructuring| restructuring.takes_settings) {
            Some(first) => first.settings.push(settings.into_iter().collect()),
            None => {
                self.open.changes.extend(settings.into_iter().map(|setting| Change { stamp: stamp.clone(), setting }))
            }
        }
    }

    /// How many changes wait for the next [`Runtime::flush`].
    pub fn unflushed_changes(&self) -> usize {
        self.open.changes.len()
    }

    /// Gives an app a clock of its own, which only [`Part::times`] and [`Runtime::advance`] for that app move.
    pub fn separate_clock(&mut self, app: &Name) {
        self.clocks.separate(app);
    }

    /// Whether an app has a clock of its own.
    pub fn has_own_clock(&self, app: &str) -> bool {
        self.clocks.index(Some(app)) != Clocks::SHARED
    }

    /// Puts an app on the shared clock again. The changes that waited for its own apply now.
    pub fn share_clock(&mut self, app: &str) -> Result<(), Failed> {
        self.flush()?;
        self.clocks.share(app).for_each(|settings| self.set(settings));
        Ok(())
    }

    /// Moves an app's clock, or the shared one, forward to `time`. An earlier time does nothing.
    pub fn advance(&mut self, app: Option<&str>, time: i64) -> Result<(), Failed> {
        self.advance_clock(self.clocks.index(app), time)
    }

    /// Sends something that could not be read or applied to `_errors`, at a position of its own.
    pub fn reject(&mut self, line: Option<Line>, text: String, cause: String) {
        let position = self.take_positions(1);
        self.rejections.push(Rejection { stamp: Stamp::input(position), text, cause });
        let origin = |Line { file, number }| Origin {
            file,
            numbers: vec![position].into(),
            places: Places::default(),
            lines: Lines { first: number, offsets: None },
        };
        self.open.epoch.origins.extend(line.map(origin));
    }

    /// Sends rows to a stream, given by its full name, as one group at one position.
    pub fn send_group(&mut self, stream: &str, rows: Batch) -> Result<(), Failed> {
        let entry = self.graph()?.entries.get(stream).copied();
        let positions = vec![self.take_positions(1); rows.len()].into();
        self.open
            .events
            .extend(entry.map(|entry| Entering::new(entry, Batch { positions, grouped: Each::Same(true), ..rows })));
        Ok(())
    }

    /// Ends the input: open time windows are released.
    pub fn end(&mut self) -> Result<(), Failed> {
        self.flush()?;
        self.take_positions(1);
        self.open.epoch.end = true;
        self.flush()
    }

    /// Hands the open epoch to the workers.
    pub fn flush(&mut self) -> Result<(), Failed> {
        self.graph()?;
        match self.open.epoch.positions.is_empty() {
            true => self.engine.failure().map_or(Ok(()), Err),
            false => {
                self.tell_witness(|| Call::Flush);
                let input = self.close_epoch();
                self.engine.submit(input)
            }
        }
    }

    /// Waits until all that has been given so far is delivered, and the deliveries are dropped.
    pub fn drain(&mut self) -> Result<(), Failed> {
        self.flush()?;
        self.engine.drain()
    }

    /// Stops the workers at once, whatever is in flight. The runtime is of no further use.
    pub fn abort(&mut self) {
        self.engine.abort();
    }

    /// The present values of a variable, in all its scopes, with the changes that queries have made.
    pub fn values(&mut self, variable: &Name) -> Result<Vec<Setting>, Failed> {
        Ok(self.flush_and_save(Save::Variable(variable.clone()))?.wait()?.settings)
    }

    /// Flushes, and saves state as of the last position.
    pub fn flush_and_save(&mut self, save: Save) -> Result<Pending<Snapshot>, Failed> {
        self.graph()?;
        self.tell_witness(|| Call::Save(save.clone()));
        self.take_positions(self.open.epoch.positions.is_empty().into());
        let input = self.close_epoch();
        self.engine.submit_and_save(input, save)
    }

    /// Uses up `count` positions, and returns the first.
    fn take_positions(&mut self, count: usize) -> u64 {
        self.open.epoch.positions.end += count as u64;
        self.position() - count as u64
    }

    fn advance_clock(&mut self, clock: usize, time: i64) -> Result<(), Failed> {
        if self.clocks.is_before(clock, time) {
            self.graph()?;
        }
        while self.clocks.is_before(clock, time) {
            let (step, due) = self.clocks.take_due(clock, time);
            let offset = self.take_positions(1) - self.open.epoch.positions.start;
            self.clocks.tick(clock, offset as usize, vec![step].into(), true);
            due.into_iter().try_for_each(|settings| self.set_due(settings))?;
        }
        Ok(())
    }

    fn close_epoch(&mut self) -> Input {
        self.admit_played();
        let next = Epoch { positions: self.position()..self.position(), ..Epoch::default() };
        let mut input = std::mem::replace(&mut self.open, Input { epoch: next, ..Input::default() });
        self.clocks.close(&mut input.epoch);
        if !self.rejections.is_empty() {
            let errors = errors_batch(std::mem::take(&mut self.rejections), None, &input.epoch);
            input.events.push(Entering::new(self.graph.entries[ERRORS], errors));
        }
        input
    }
}
