//! The runs of one key.
//!
//! A few runs are simply searched. Many get an index, from each leaf to the runs that have room at it, ordered by
//! their side of its probe, and from each `within` to the runs that it limits. An event or a deadline then costs what
//! it affects. The index only narrows the search, so having it changes no result, and it is not saved.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::run::{Event, Rules, Run};
use crate::data::{Cell, Value};
use crate::expr::Comparison;

/// With more runs than this, there is an index.
const MOST_SEARCHED: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Runs {
    slots: Vec<Option<Run>>,
    vacant: SmallVec<[u32; 4]>,
    issued: u64,
    #[serde(skip)]
    index: Option<Box<Index>>,
}

struct Index {
    /// The counts that it was built for.
    counts: Vec<i64>,
    /// For each leaf, the sound runs and then the spoiled ones, each with its side of the probe.
    open: Vec<[BTreeSet<(Value, u32)>; 2]>,
    /// For each stage, the runs that its `within` limits, by when they began to wait and then by their order.
    waiting: Vec<BTreeSet<(i64, u64, u32)>>,
}

fn counts(rules: Rules<'_>) -> impl Iterator<Item = i64> {
    rules
        .automaton
        .leaves
        .iter()
        .filter_map(|leaf| leaf.count)
        .flat_map(move |at| [at, at + 1].map(|at| rules.amounts[at]))
}

impl Index {
    /// Enters a run, or takes it out again.
    fn mark(&mut self, slot: u32, run: &Run, rules: Rules<'_>, present: bool) {
        fn mark<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) -> bool {
            if present { set.insert(item) } else { set.remove(&item) }
        }
        for stage in rules.reach(run) {
            rules.find_leaf(run, stage, &mut |leaf| {
                mark(&mut self.open[leaf][usize::from(run.spoiled)], (rules.probe_value(run, leaf), slot), present);
                false
            });
        }
        if let Some((stage, since)) = rules.wait(run) {
            mark(&mut self.waiting[stage], (since.time, run.order, slot), present);
        }
    }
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
        self.slots[slot as usize] = Some(run);
    }

    pub fn remove(&mut self, slot: u32, rules: Rules<'_>) -> Option<Run> {
        let run = self.slots[slot as usize].take()?;
        self.index.iter_mut().for_each(|index| index.mark(slot, &run, rules, false));
        self.vacant.push(slot);
        Some(run)
    }

    pub fn clear(&mut self) {
        self.slots.clear();
        self.vacant.clear();
        self.index = None;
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
        let fits = self.index.as_ref().is_some_and(|index| counts(rules).eq(index.counts.iter().copied()));
        if !fits && self.slots.len() > MOST_SEARCHED {
            let mut index = Index {
                counts: counts(rules).collect(),
                open: vec![Default::default(); rules.automaton.leaves.len()],
                waiting: vec![BTreeSet::new(); rules.automaton.stages.len()],
            };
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
        let (comparison, value) = probe.unwrap_or((Comparison::Equal, Cell::Null));
        let (first, last) = ((value.to_value(), 0), (value.to_value(), u32::MAX));
        let open = &index.open[leaf][usize::from(spoiled)];
        let passes = |(own, _): &&(Value, u32)| comparison.holds(own.cell(), value);
        let visit = |&(_, slot): &(Value, u32)| self.slots[slot as usize].as_ref().is_some_and(|run| visit(slot, run));
        let unbounded = std::ops::Bound::Unbounded;
        match comparison {
            Comparison::Less => open.range(..first).rev().take_while(passes).any(visit),
            Comparison::LessEqual => open.range(..=last).rev().take_while(passes).any(visit),
            Comparison::Greater => open.range((Excluded(last), unbounded)).take_while(passes).any(visit),
            _ => open.range((Included(first), unbounded)).take_while(passes).any(visit),
        }
    }

    /// Of the runs that wait for an absence, or else of the others, the one whose time is up first; with that time and
    /// the event that it counts from.
    pub fn first_due(&self, absence: bool, rules: Rules<'_>) -> Option<(i64, u32, &Event)> {
        let due = |slot: u32| {
            let run = self.slots[slot as usize].as_ref()?;
            let (stage, since) = rules.wait(run).filter(|(stage, _)| rules.automaton.is_absence(*stage) == absence)?;
            Some(((rules.due(stage, since.time), run.order), slot, since))
        };
        let first = match &self.index {
            Some(index) => index.waiting.iter().filter_map(|runs| due(runs.first()?.2)).min_by_key(|due| due.0),
            None => (0..self.slots.len() as u32).filter_map(due).min_by_key(|due| due.0),
        };
        first.map(|((time, _), slot, since)| (time, slot, since))
    }
}
