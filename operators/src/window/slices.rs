//! `timeBatch`: slices of the clock, counted from each key's first event.
//!
//! The slices go on while a key is silent, but an empty one has no deadline: `start` catches up when the next row or
//! change comes. A change moves the end of the present slice; if that is past, the next slice starts at the release.

use serde::{Deserialize, Serialize};

use super::held::{Held, Keeper};
use crate::data::{Batch, Stamp};
use crate::keyed::{Activation, Deadline, Logic, Setup};

pub(super) struct Slices(pub Keeper);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    held: Held,
    start: i64,
    /// The duration in force; 0 before the first event.
    duration: i64,
    /// Whether a change has put the end of the slice in the past.
    overdue: bool,
    first_event: Stamp,
}

impl State {
    fn end(&self) -> Deadline<'_> {
        Deadline { time: self.start.saturating_add(self.duration), set_at: &self.first_event }
    }

    /// Skips the empty slices that have ended.
    fn catch_up(&mut self, activation: &Activation<'_>) {
        let now = activation.now();
        if self.end().time <= now {
            self.start = now - (now.abs_diff(self.start) % self.duration as u64) as i64;
            // A row that one deadline releases is still in time for an equal deadline that fires later.
            if !activation.is_past(Deadline { time: self.start, set_at: &self.first_event }) {
                self.start -= self.duration;
            }
        }
    }

    #[inline]
    fn tune(&mut self, duration: i64, activation: &Activation<'_>) {
        if self.duration == 0 {
            (self.start, self.first_event) = (activation.now(), activation.stamp().to_stamp());
        } else if self.held.len == 0 && !self.overdue {
            self.catch_up(activation);
        }
        if self.duration != duration {
            self.duration = duration;
            self.overdue = self.end().time <= activation.now();
        }
    }
}

impl Logic for Slices {
    type State = State;

    fn setup(&self) -> Setup {
        self.0.setup()
    }

    #[inline]
    fn row(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        if let Some((duration, _)) = self.0.lengths(activation) {
            state.tune(duration, activation);
            self.0.add(&mut state.held, activation);
        }
    }

    #[inline]
    fn deadline<'s>(&self, state: &'s State, _end: bool) -> Option<Deadline<'s>> {
        (state.held.len > 0 || state.overdue).then(|| state.end())
    }

    fn timer(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        (state.start, state.overdue) = (activation.now(), false);
        self.0.release(&mut state.held, None, activation);
    }

    fn retune(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        if let Some((duration, _)) = self.0.lengths(activation).filter(|_| !self.is_fresh(state)) {
            state.tune(duration, activation);
        }
    }

    fn settle(&mut self, state: &mut State, inputs: &[Batch]) {
        self.0.recent.keep(&mut state.held.latest, inputs);
    }

    fn settled(&mut self) {
        self.0.recent.turn();
    }

    fn is_fresh(&self, state: &State) -> bool {
        state.duration == 0
    }
}
