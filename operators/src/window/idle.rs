//! `idleTimeLengthBatch` and `session`: windows that a pause on the clock closes.
//!
//! A change of the pause moves the deadline at once. A change of the length waits for the next arrival.

use serde::{Deserialize, Serialize};

use super::Window;
use super::held::{Held, Keeper};
use crate::data::{Batch, Stamp};
use crate::keyed::{Activation, Deadline, Logic, Setup};

pub(super) struct Idle(pub Keeper);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    held: Held,
    /// The times of the first and the latest event that are held.
    first: i64,
    latest: i64,
    latest_event: Stamp,
    pause: i64,
}

impl State {
    fn end(&self) -> i64 {
        self.latest.saturating_add(self.pause)
    }
}

impl Logic for Idle {
    type State = State;

    fn setup(&self) -> Setup {
        self.0.setup()
    }

    #[inline]
    fn row(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        let Some((pause, length)) = self.0.lengths(activation) else { return };
        (state.latest, state.latest_event, state.pause) = (activation.now(), activation.stamp().to_stamp(), pause);
        if state.held.len == 0 {
            state.first = state.latest;
        }
        self.0.add(&mut state.held, activation);
        if matches!(self.0.window, Window::Idle { .. }) && state.held.len as i64 >= length {
            self.0.release(&mut state.held, None, activation);
        }
    }

    #[inline]
    fn deadline<'s>(&self, state: &'s State, _end: bool) -> Option<Deadline<'s>> {
        (state.held.len > 0).then(|| Deadline { time: state.end(), set_at: &state.latest_event })
    }

    fn timer(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        let bounds = self.0.window.has_bounds().then(|| state.first..state.end());
        self.0.release(&mut state.held, bounds, activation);
    }

    fn retune(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        state.pause = self.0.lengths(activation).map_or(state.pause, |(pause, _)| pause);
    }

    fn settle(&mut self, state: &mut State, inputs: &[Batch]) {
        self.0.recent.keep(&mut state.held.latest, inputs);
    }

    fn settled(&mut self) {
        self.0.recent.turn();
    }

    fn is_fresh(&self, state: &State) -> bool {
        state.held.len == 0
    }
}
