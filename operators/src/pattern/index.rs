//! The index of a key's runs: from each leaf to the runs that have room at it, and from each `within` to those that it
//! limits. It only narrows a search, so having it changes no result, and it is not saved.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::run::{Rules, Run};
use crate::data::{Cell, Value};
use crate::expr::Comparison;

pub(super) struct Index {
    /// The counts that it was built for.
    counts: Vec<i64>,
    /// For each leaf, the sound runs and then the spoiled ones.
    open: Vec<[Open; 2]>,
    /// For each stage, the runs that its `within` limits: when each began to wait, its order and its slot. With a
    /// limit for each run, the time is that at which its wait ends.
    waiting: Vec<BTreeSet<(i64, u64, u32)>>,
}

/// The slots of the runs that have room at a leaf.
enum Open {
    /// Without a probe, in any order. `places` says where in `slots` each slot is.
    Plain { slots: Vec<u32>, places: Vec<u32> },
    /// By their side of the probe.
    Probed(BTreeSet<(Value, u32)>),
}

/// The counts that all runs share.
fn counts(rules: Rules<'_>) -> impl Iterator<Item = i64> {
    let counted = rules.automaton.leaves.iter().filter_map(|leaf| leaf.count).filter(move |_| !rules.automaton.by_run);
    counted.flat_map(move |at| [at, at + 1].map(|at| rules.amounts[at]))
}

fn mark<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    _ = if present { set.insert(item) } else { set.remove(&item) };
}

impl Open {
    fn mark(&mut self, slot: u32, probe: impl FnOnce() -> Value, present: bool) {
        match self {
            Open::Probed(runs) => mark(runs, (probe(), slot), present),
            Open::Plain { slots, places } if present => {
                places.resize(places.len().max(slot as usize + 1), 0);
                places[slot as usize] = slots.len() as u32;
                slots.push(slot);
            }
            Open::Plain { slots, places } => {
                let place = places[slot as usize];
                places[slots[slots.len() - 1] as usize] = place;
                slots.swap_remove(place as usize);
            }
        }
    }
}

impl Index {
    /// An index without runs.
    pub fn new(rules: Rules<'_>) -> Index {
        let open = |has_probe| match has_probe {
            true => Open::Probed(BTreeSet::new()),
            false => Open::Plain { slots: Vec::new(), places: Vec::new() },
        };
        Index {
            counts: counts(rules).collect(),
            open: rules.automaton.leaves.iter().map(|leaf| [leaf.condition.probe.is_some(); 2].map(open)).collect(),
            waiting: vec![BTreeSet::new(); rules.automaton.stages.len()],
        }
    }

    /// Whether it was built for the present counts. Only then may it be used.
    pub fn fits(&self, rules: Rules<'_>) -> bool {
        counts(rules).eq(self.counts.iter().copied())
    }

    /// Enters a run, or takes it out again.
    pub fn mark(&mut self, slot: u32, run: &Run, rules: Rules<'_>, present: bool) {
        for stage in rules.reach(run) {
            rules.find_leaf(run, stage, &mut |leaf| {
                self.open[leaf][usize::from(run.spoiled)].mark(slot, || rules.probe_value(run, leaf), present);
                false
            });
        }
        if let Some((stage, since)) = rules.wait(run) {
            let time = if rules.automaton.by_run { rules.of(run).due(stage, since.time) } else { since.time };
            mark(&mut self.waiting[stage], (time, run.order, slot), present);
        }
    }

    /// Calls `visit` with the slots of the runs, spoiled or sound, that have room at `leaf` and pass its probe; until it
    /// returns true, which this then does too.
    pub fn search(
        &self,
        leaf: usize,
        spoiled: bool,
        probe: Option<(Comparison, Cell<'_>)>,
        mut visit: impl FnMut(u32) -> bool,
    ) -> bool {
        let runs = match &self.open[leaf][usize::from(spoiled)] {
            Open::Plain { slots, .. } => return slots.iter().copied().any(visit),
            Open::Probed(runs) => runs,
        };
        let (comparison, value) = probe.unwrap_or((Comparison::Equal, Cell::Null));
        let (first, last) = ((value.to_value(), 0), (value.to_value(), u32::MAX));
        let passes = |(own, _): &&(Value, u32)| comparison.holds(own.cell(), value);
        let visit = |&(_, slot): &(Value, u32)| visit(slot);
        match comparison {
            Comparison::Less => runs.range(..first).rev().take_while(passes).any(visit),
            Comparison::LessEqual => runs.range(..=last).rev().take_while(passes).any(visit),
            Comparison::Greater => runs.range((Excluded(last), Unbounded)).take_while(passes).any(visit),
            _ => runs.range((Included(first), Unbounded)).take_while(passes).any(visit),
        }
    }

    /// Of the runs that the `within` of a stage limits, the first: when its time is up, its order and its slot.
    pub fn first_due(&self, stage: usize, rules: Rules<'_>) -> Option<(i64, u64, u32)> {
        let &(time, order, slot) = self.waiting[stage].first()?;
        Some((if rules.automaton.by_run { time } else { rules.due(stage, time) }, order, slot))
    }
}
