//! The windows that only an arrival closes: by length, and by a timestamp in the events.
//!
//! They read their lengths at each arrival, so a change does nothing by itself. Those with a timestamp are also
//! released at the end of the input.

use std::rc::Rc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::Window;
use super::held::{Held, Keeper};
use crate::data::{Batch, Json, Stamp, Value};
use crate::expr::function::time::instant;
use crate::keyed::{Activation, Deadline, Logic, Setup};

pub(super) struct OnArrival(pub Keeper);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    held: Held,
    /// The start of the present slice, or for the idle windows the previous event's timestamp.
    mark: Option<i64>,
    /// The stamp of the first event that is held.
    opened_at: Stamp,
    /// For a unique window, the place of each key among the held rows.
    places: HashMap<Value, usize>,
}

impl OnArrival {
    fn release(&self, state: &mut State, activation: &mut Activation<'_>) {
        state.places.clear();
        self.0.release(&mut state.held, None, activation);
    }

    /// Moves the mark for an event at `time`, and says whether that closes the window.
    #[inline]
    fn passes(&self, state: &mut State, time: i64, duration: i64) -> bool {
        let mark = state.mark.get_or_insert(time);
        let elapsed = time.abs_diff(*mark);
        let passed = time > *mark && elapsed >= duration as u64;
        match self.0.window {
            Window::ExternalIdle { .. } => *mark = time,
            _ if passed => *mark = time - (elapsed % duration as u64) as i64,
            _ => {}
        }
        passed
    }

    #[inline]
    fn add(&self, state: &mut State, activation: &Activation<'_>) {
        if state.held.len == 0 {
            state.opened_at = activation.stamp().to_stamp();
        }
        if self.0.window.unique().is_some() {
            let key = activation.argument(usize::from(self.0.window.time().is_some())).to_value();
            let place = *state.places.entry(key).or_insert(state.held.len);
            if let Some(replaced) = state.held.rows.get_mut(place) {
                return *replaced = Rc::new(activation.row());
            }
        }
        self.0.add(&mut state.held, activation);
    }
}

impl Logic for OnArrival {
    type State = State;

    fn setup(&self) -> Setup {
        self.0.setup()
    }

    #[inline]
    fn row(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        let Some((duration, length)) = self.0.lengths(activation) else { return };
        if let Some(field) = self.0.window.time() {
            let cell = activation.argument(self.0.measures);
            let Some(time) = instant(cell) else {
                return activation.reject(format!("the window needs a time in `{field}`, not {}", Json(cell)));
            };
            if self.passes(state, time, duration) {
                self.release(state, activation);
            }
        }
        self.add(state, activation);
        let counts = matches!(self.0.window, Window::Length { .. } | Window::ExternalIdle { length: Some(_), .. });
        if counts && state.held.len as i64 >= length {
            self.release(state, activation);
        }
    }

    #[inline]
    fn deadline<'s>(&self, state: &'s State, end: bool) -> Option<Deadline<'s>> {
        let due = end && state.held.len > 0 && self.0.window.time().is_some();
        due.then_some(Deadline { time: Deadline::AT_ONCE, set_at: &state.opened_at })
    }

    fn timer(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        self.release(state, activation);
    }

    fn settle(&mut self, state: &mut State, inputs: &[Batch]) {
        self.0.recent.keep(&mut state.held.latest, inputs);
    }

    fn settled(&mut self) {
        self.0.recent.turn();
    }

    fn is_fresh(&self, state: &State) -> bool {
        state.held.len == 0 && (state.mark.is_none() || matches!(self.0.window, Window::ExternalIdle { .. }))
    }
}
