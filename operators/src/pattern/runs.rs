//! The runs of one key.
//!
//! A few runs are simply searched. Many get an [`Index`], so that an event or a deadline costs what it affects.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::index::Index;
use super::run::{Rules, Run};
use crate::data::{Cell, Stamp};
use crate::expr::Comparison;
use crate::keyed::Activation;

/// With more runs than this, there is an index.
const MOST_SEARCHED: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Runs {
    slots: Vec<Option<Run>>,
    vacant: SmallVec<[u32; 4]>,
    issued: u64,
    #[serde(skip)]
    index: Option<Box<Index>>,
    /// Whether a run has come or gone since this was last reset.
    #[serde(skip)]
    pub changed: bool,
}

impl Runs {
    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Run)> {
        (0..).zip(&self.slots).filter_map(|(slot, run)| Some((slot, run.as_ref()?)))
    }

    /// The next number for [`Run::order`].
    pub fn next_order(&mut self) -> u64 {
        self.issued += 1;
        self.issued
    }

    pub fn insert(&mut self, run: Run, rules: Rules<'_>) {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.index.iter_mut().for_each(|index| index.mark(slot, &run, rules, true));
        (self.slots[slot as usize], self.changed) = (Some(run), true);
    }

    pub fn remove(&mut self, slot: u32, rules: Rules<'_>) -> Option<Run> {
        let run = self.slots[slot as usize].take()?;
        self.index.iter_mut().for_each(|index| index.mark(slot, &run, rules, false));
        self.vacant.push(slot);
        self.changed = true;
        Some(run)
    }

    pub fn clear(&mut self) {
        self.slots.clear();
        self.vacant.clear();
        (self.index, self.changed) = (None, true);
    }

    /// Has every run work out its own parameters again.
    pub fn retune(&mut self, rules: Rules<'_>, activation: &Activation<'_>) {
        for (slot, run) in (0..).zip(&mut self.slots).filter_map(|(slot, run)| Some((slot, run.as_mut()?))) {
            let amounts = rules.own_amounts(run, activation);
            if amounts != run.amounts {
                self.index.iter_mut().for_each(|index| index.mark(slot, run, rules, false));
                (run.amounts, self.changed) = (amounts, true);
                self.index.iter_mut().for_each(|index| index.mark(slot, run, rules, true));
            }
        }
    }

    /// Gives back the room of runs that have gone, and sees to it that many runs have an index for the present counts.
    pub fn prepare(&mut self, rules: Rules<'_>) {
        if self.slots.len() <= MOST_SEARCHED {
            return;
        }
        if self.len() < self.slots.len() / 4 {
            self.slots.retain(Option::is_some);
            self.slots.shrink_to_fit();
            (self.vacant, self.index) = Default::default();
        }
        let fits = self.index.as_ref().is_some_and(|index| index.fits(rules));
        if !fits && self.slots.len() > MOST_SEARCHED {
            let mut index = Index::new(rules);
            self.iter().for_each(|(slot, run)| index.mark(slot, run, rules, true));
            self.index = Some(Box::new(index));
        }
    }

    /// Calls `visit` with at least all the runs, spoiled or sound, that have room at `leaf` and pass its probe; until it
    /// returns true, which this then does too.
    pub fn search(
        &self,
        leaf: usize,
        spoiled: bool,
        probe: Option<(Comparison, Cell<'_>)>,
        mut visit: impl FnMut(u32, &Run) -> bool,
    ) -> bool {
        let Some(index) = &self.index else {
            return self.iter().any(|(slot, run)| run.spoiled == spoiled && visit(slot, run));
        };
        index
            .search(leaf, spoiled, probe, |slot| self.slots[slot as usize].as_ref().is_some_and(|run| visit(slot, run)))
    }

    /// Of the runs that wait for an absence, or else of the others, the slot of the one whose time is up first, and that
    /// time.
    pub fn first_due(&self, absence: bool, rules: Rules<'_>) -> Option<(i64, u32)> {
        let automaton = rules.automaton;
        let counts =
            |stage: usize| automaton.is_absence(stage) == absence && !automaton.stages[stage].within.is_empty();
        let mut stages = (0..automaton.stages.len()).filter(|&stage| counts(stage));
        let first = match &self.index {
            Some(index) => stages.filter_map(|stage| index.first_due(stage, rules)).min(),
            None => stages.next().and_then(|_| {
                let due = |(slot, run)| {
                    let (stage, since) = rules.wait(run).filter(|(stage, _)| counts(*stage))?;
                    Some((rules.of(run).due(stage, since.time), run.order, slot))
                };
                self.iter().filter_map(due).min()
            }),
        };
        first.map(|(time, _, slot)| (time, slot))
    }

    /// The stamp of the event that the wait of a run counts from, if the pattern keeps stamps.
    pub fn waits_since(&self, slot: u32, rules: Rules<'_>) -> Option<&Stamp> {
        rules.wait(self.slots[slot as usize].as_ref()?)?.1.stamp.as_deref()
    }
}
