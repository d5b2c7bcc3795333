//! `sliding`: at each event, all the events that are less than a length old.
//!
//! Rows expire when the key is next looked at, and always before a new length takes effect, so that a longer one never
//! brings any back. The only deadline is that of the newest row, which frees the key.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::held::{Keeper, fields_of};
use super::{WINDOW_END, WINDOW_START};
use crate::aggregate::{Aggregate, Moving};
use crate::data::{Row, Stamp};
use crate::keyed::{Activation, Deadline, Logic, Setup};

pub(super) struct Sliding(pub Keeper);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    length: i64,
    /// The time of each event, oldest first.
    times: VecDeque<i64>,
    /// The events, unless the window folds them.
    rows: VecDeque<Row>,
    folds: Vec<Moving>,
    first_event: Stamp,
}

impl State {
    /// Drops what has expired by `now` under the old length or the new one.
    fn expire(&mut self, now: i64, length: i64) {
        let shortest = length.min(std::mem::replace(&mut self.length, length));
        while self.times.pop_front_if(|time| time.saturating_add(shortest) <= now).is_some() {
            self.rows.pop_front();
            self.folds.iter_mut().for_each(Moving::pop);
        }
    }
}

impl Logic for Sliding {
    type State = State;

    fn setup(&self) -> Setup {
        let measures = self.0.aggregate.iter().flat_map(Aggregate::names).cloned();
        let results = [WINDOW_START.into(), WINDOW_END.into()].into_iter().chain(measures).collect();
        Setup { results, ..self.0.setup() }
    }

    fn row(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        let Some((length, _)) = self.0.lengths(activation) else { return };
        let now = activation.now();
        state.expire(now, length);
        if state.times.is_empty() {
            state.first_event = activation.stamp().to_stamp();
        }
        state.times.push_back(now);
        let bounds = now.saturating_sub(length)..now;
        let Some(aggregate) = &self.0.aggregate else {
            state.rows.push_back(activation.row());
            return activation.emit_group(&state.rows, &fields_of(bounds));
        };
        if state.folds.is_empty() {
            state.folds = aggregate.0.iter().map(|measure| Moving::new(measure.function)).collect();
        }
        state.folds.iter_mut().enumerate().for_each(|(index, fold)| fold.push(activation.argument(index)));
        let folds = state.folds.iter_mut().zip(&aggregate.0).zip(activation.parameters());
        let results = folds.map(|((fold, measure), percent)| fold.result(measure.function, percent.cell()));
        activation.pass([bounds.start.into(), bounds.end.into()].into_iter().chain(results));
    }

    fn deadline<'s>(&self, state: &'s State, end: bool) -> Option<Deadline<'s>> {
        let newest = state.times.back().filter(|_| !end)?;
        Some(Deadline { time: newest.saturating_add(state.length), set_at: &state.first_event })
    }

    fn timer(&mut self, state: &mut State, _activation: &mut Activation<'_>) {
        *state = State::default();
    }

    fn retune(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        if let Some((length, _)) = self.0.lengths(activation) {
            state.expire(activation.now(), length);
        }
    }

    fn is_fresh(&self, state: &State) -> bool {
        state.times.is_empty()
    }
}
