//! A [`Logic`] together with the state of each slot. Only this is compiled once for each logic.

use std::ops::Range;

use super::table::Slot;
use super::{Activation, Deadline, Leading, Logic, Quiet};
use crate::data::{Batch, Column, StampRef, Value};
use crate::dataflow::SavedState;
use crate::operator::Context;

/// The state for each row of a batch.
pub struct States<'a, S> {
    all: &'a mut [S],
    slots: &'a [u32],
}

/// Consecutive rows of a batch, with their keys as small numbers.
pub struct KeyedRows<'a> {
    /// The index of the first in the batch.
    pub first: usize,
    /// The key of each.
    pub keys: &'a [u32],
    /// What each key has among them.
    pub tallies: Vec<Tally>,
}

/// The rows of one key.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// How many they are.
    pub count: u32,
    /// The index of the last in its batch.
    pub last: u32,
}

impl<S> States<'_, S> {
    /// The state of a row's key.
    #[inline(always)]
    pub fn of(&mut self, row: usize) -> &mut S {
        &mut self.all[self.slots[row] as usize]
    }

    /// How many keys there may be.
    pub fn most_keys(&self) -> usize {
        self.all.len()
    }

    /// The first of `rows` whose state passes a test, which each key is given once.
    pub fn first_where(&mut self, rows: Range<usize>, test: impl FnMut(&mut S) -> bool) -> Option<usize> {
        let passes: Vec<bool> = self.all.iter_mut().map(test).collect();
        passes.contains(&true).then_some(())?;
        Some(rows.start + self.slots[rows].iter().position(|&slot| passes[slot as usize])?)
    }

    /// The state of every key, and some rows by the places of their keys among those.
    pub fn tally(&mut self, rows: Range<usize>) -> (&mut [S], KeyedRows<'_>) {
        let (first, keys, mut tallies) = (rows.start, &self.slots[rows], vec![Tally::default(); self.all.len()]);
        for (&key, last) in keys.iter().zip(first as u32..) {
            let tally = &mut tallies[key as usize];
            *tally = Tally { count: tally.count + 1, last };
        }
        (self.all, KeyedRows { first, keys, tallies })
    }

    /// How many of the first rows have one key.
    pub fn first_run(&self) -> usize {
        self.slots.chunk_by(PartialEq::eq).next().map_or(0, <[u32]>::len)
    }
}

/// What an activation is for.
#[derive(Clone, Copy)]
pub(super) enum Call {
    Row,
    Timer,
    Retune,
    /// Only to learn the deadline.
    Nothing,
}

/// The methods of a [`Logic`], with slots in place of states.
pub(super) trait Machine {
    /// Sees to it that so many slots have a state.
    fn grow(&mut self, slots: usize);
    /// Brings the states of some slots into the cache, all at once.
    fn fetch(&self, slots: &[u32]);
    /// Makes a call, and returns the deadline after it.
    fn call(&mut self, call: Call, slot: u32, activation: &mut Activation<'_>) -> Option<Deadline<'_>>;
    fn leading_rows(&mut self, arguments: &[Column], slots: &[u32]) -> Option<Leading>;
    fn quiet_rows(&mut self, rows: Quiet<'_>, slots: &[u32]) -> usize;
    fn deadline(&self, slot: u32, end: bool) -> Option<Deadline<'_>>;
    fn observe(&mut self, instance: u32, stamp: StampRef<'_>, context: &Context<'_>);
    fn is_fresh(&self, slot: u32) -> bool;
    fn reset(&mut self, slot: u32);
    /// Settles the `active` slots. Those that are left in it are fresh, and have been reset.
    fn settle(&mut self, active: &mut Vec<u32>, inputs: &[Batch]);
    fn save_shared(&self, saved: &mut SavedState) -> Result<(), String>;
    fn restore_shared(&mut self, bytes: &[u8]) -> Result<(), String>;
    fn save(&self, index: usize, slot: &Slot, saved: &mut SavedState) -> Result<(), String>;
    fn restore(&mut self, slot: u32, version: u32, bytes: &[u8]) -> Result<(), String>;
}

/// The machine for `logic`.
pub(super) fn of<L: Logic>(logic: L) -> Box<dyn Machine> {
    Box::new(WithStates { logic, states: Vec::new() })
}

struct WithStates<L: Logic> {
    logic: L,
    states: Vec<L::State>,
}

impl<L: Logic> Machine for WithStates<L> {
    fn grow(&mut self, slots: usize) {
        self.states.resize_with(slots, Default::default);
    }

    fn fetch(&self, slots: &[u32]) {
        std::hint::black_box(slots.iter().filter(|&&slot| self.is_fresh(slot)).count());
    }

    fn call(&mut self, call: Call, slot: u32, activation: &mut Activation<'_>) -> Option<Deadline<'_>> {
        let state = &mut self.states[slot as usize];
        match call {
            Call::Row => self.logic.row(state, activation),
            Call::Timer => self.logic.timer(state, activation),
            Call::Retune => self.logic.retune(state, activation),
            Call::Nothing => {}
        }
        self.logic.deadline(state, activation.context.epoch.end)
    }

    fn leading_rows(&mut self, arguments: &[Column], slots: &[u32]) -> Option<Leading> {
        self.logic.leading_rows(arguments, States { all: &mut self.states, slots })
    }

    fn quiet_rows(&mut self, rows: Quiet<'_>, slots: &[u32]) -> usize {
        self.logic.quiet_rows(rows, States { all: &mut self.states, slots })
    }

    fn deadline(&self, slot: u32, end: bool) -> Option<Deadline<'_>> {
        self.logic.deadline(&self.states[slot as usize], end)
    }

    fn observe(&mut self, instance: u32, stamp: StampRef<'_>, context: &Context<'_>) {
        self.logic.observe(instance, stamp, context);
    }

    fn is_fresh(&self, slot: u32) -> bool {
        self.logic.is_fresh(&self.states[slot as usize])
    }

    fn reset(&mut self, slot: u32) {
        self.states[slot as usize] = Default::default();
    }

    fn settle(&mut self, active: &mut Vec<u32>, inputs: &[Batch]) {
        active.retain(|&slot| {
            self.logic.settle(&mut self.states[slot as usize], inputs);
            self.is_fresh(slot).then(|| self.reset(slot)).is_some()
        });
        self.logic.settled();
    }

    fn save_shared(&self, saved: &mut SavedState) -> Result<(), String> {
        self.logic.save_shared().map_or(Ok(()), |shared| saved.push(SavedState::SHARED, &Value::Null, &shared))
    }

    fn restore_shared(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.logic.restore_shared(bytes)
    }

    fn save(&self, index: usize, slot: &Slot, saved: &mut SavedState) -> Result<(), String> {
        saved.push(slot.instance, &slot.key, &(&slot.scope, &self.states[index]))
    }

    fn restore(&mut self, slot: u32, version: u32, bytes: &[u8]) -> Result<(), String> {
        self.logic.decode(version, bytes).map(|state| self.states[slot as usize] = state)
    }
}
