//! Bounds what is in flight, and holds the first failure.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::Thread;

use super::Failed;

/// How many epochs, and how many positions, may be in flight for each worker. Two epochs for each always may.
const EPOCHS_A_WORKER: usize = 6;
const POSITIONS_A_WORKER: u64 = 160 << 10;

#[derive(Default)]
pub(super) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
    workers: OnceLock<Arc<[Thread]>>,
}

#[derive(Default)]
struct State {
    epochs: usize,
    positions: u64,
    failure: Option<Failed>,
}

/// One epoch's place in the [`Gate`], with its number of positions.
pub(super) struct Seat(Arc<Gate>, u64);

impl Gate {
    /// Waits until there is room for another epoch among so many `workers`.
    pub fn seat(self: &Arc<Self>, positions: u64, workers: usize) -> Result<Seat, Failed> {
        let crowded =
            |state: &State| state.epochs >= 2 * workers && state.positions >= POSITIONS_A_WORKER * workers as u64;
        let mut state = self.wait_while(|state| crowded(state) || state.epochs >= EPOCHS_A_WORKER * workers)?;
        state.epochs += 1;
        state.positions += positions;
        Ok(Seat(self.clone(), positions))
    }

    /// Waits until nothing is in flight.
    pub fn drain(&self) -> Result<(), Failed> {
        self.wait_while(|state| state.epochs > 0).map(drop)
    }

    pub fn fail(&self, failed: Failed) {
        self.lock().failure.get_or_insert(failed);
        self.changed.notify_all();
        self.workers().for_each(Thread::unpark);
    }

    /// Names the threads that a failure must wake.
    pub fn watch(&self, workers: Arc<[Thread]>) {
        _ = self.workers.set(workers);
    }

    pub fn failure(&self) -> Option<Failed> {
        self.lock().failure.clone()
    }

    fn workers(&self) -> impl Iterator<Item = &Thread> {
        self.workers.get().into_iter().flat_map(|workers| workers.iter())
    }

    fn wait_while(&self, condition: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>, Failed> {
        let state = self.changed.wait_while(self.lock(), |state| condition(state) && state.failure.is_none());
        let state = state.unwrap_or_else(PoisonError::into_inner);
        state.failure.clone().map_or(Ok(state), Err)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        // A worker that unwinds has not finished the epoch: whoever waits must go on waiting, for its failure.
        let is_current = |worker: &Thread| worker.id() == std::thread::current().id();
        if std::thread::panicking() && self.0.workers().any(is_current) {
            return;
        }
        let mut state = self.0.lock();
        state.epochs -= 1;
        state.positions -= self.1;
        drop(state);
        self.0.changed.notify_all();
    }
}
