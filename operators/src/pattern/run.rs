//! A run, which is a partial match, and the rules that say where it waits and for how long.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::amount_of;
use super::automaton::{Automaton, Part, Stage};
use super::condition::Reference;
use crate::data::{Cell, Row, Stamp, Value};
use crate::keyed::Activation;

/// An event that some run has taken.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Event {
    pub time: i64,
    /// Its stamp, if the pattern has deadlines whose order shows.
    pub stamp: Option<Box<Stamp>>,
    pub row: Row,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    /// The first stage that it waits at.
    pub stage: usize,
    /// Tells which of two runs got to its stage first.
    pub order: u64,
    pub spoiled: bool,
    /// What it has taken, by leaf and then in order of arrival.
    pub events: SmallVec<[(usize, Rc<Event>); 1]>,
    /// Its own values of the parameters, if they go [by run](Automaton::by_run).
    #[serde(skip)]
    pub amounts: Option<Rc<[i64]>>,
}

impl Run {
    /// The places in `events` of those that some leaves have taken.
    fn span(&self, leaves: Range<usize>) -> Range<usize> {
        let place = |first| self.events.partition_point(|(leaf, _)| *leaf < first);
        place(leaves.start)..place(leaves.end)
    }

    pub fn taken(&self, leaf: usize) -> &[(usize, Rc<Event>)] {
        &self.events[self.span(leaf..leaf + 1)]
    }

    pub fn take(&mut self, leaf: usize, event: Rc<Event>) {
        self.events.insert(self.span(leaf..leaf + 1).end, (leaf, event));
    }

    pub fn forget(&mut self, leaves: Range<usize>) {
        self.events.drain(self.span(leaves));
    }

    pub fn read(&self, reference: &Reference) -> Cell<'_> {
        self.taken(reference.leaf).get(reference.nth).map_or(Cell::Null, |(_, event)| event.row.get(&reference.field))
    }

    /// Whether it is as every run begins.
    pub fn is_blank(&self) -> bool {
        self.stage == 0 && self.events.is_empty() && !self.spoiled
    }
}

/// An automaton with the present values of its parameters.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub automaton: &'a Automaton,
    pub amounts: &'a [i64],
}

impl Rules<'_> {
    /// A run's own parameters, if it needs any. A key is read from the first of its steps that has it.
    pub fn own_amounts(&self, run: &Run, activation: &Activation<'_>) -> Option<Rc<[i64]>> {
        let automaton = Some(self.automaton).filter(|automaton| automaton.by_run)?;
        let matched = run.events.iter().filter(|(leaf, _)| !automaton.stages[automaton.leaves[*leaf].stage].negated);
        let field = |name: &str| {
            let mut cells = matched.clone().map(|(_, event)| event.row.get(name));
            cells.find(|cell| !cell.is_null()).map_or(Value::Null, Cell::to_value)
        };
        let amount = |(index, shared): (usize, &i64)| {
            let own =
                automaton.is_own[index].then(|| automaton.parameters[index].eval_row(&activation.moment(), &field));
            own.and_then(|value| amount_of(value.ok()?.cell()).ok()).unwrap_or(*shared)
        };
        Some(self.amounts.iter().enumerate().map(amount).collect())
    }

    /// The rules for one run.
    pub fn of<'r>(&'r self, run: &'r Run) -> Rules<'r> {
        Rules { amounts: run.amounts.as_deref().unwrap_or(self.amounts), ..*self }
    }

    /// The fewest and the most events that a leaf takes. The maximum gives way to a minimum above it.
    fn bounds(&self, run: &Run, leaf: usize) -> (usize, usize) {
        let Some(count) = self.automaton.leaves[leaf].count else { return (1, 1) };
        let amounts = self.of(run).amounts;
        let (least, most) = (amounts[count] as usize, amounts[count + 1] as usize);
        (least, most.max(least).max(1))
    }

    /// Whether a stage is a counted step whose minimum the run has reached, or several steps that a lower count has
    /// made complete.
    pub fn has_enough(&self, run: &Run, stage: usize) -> bool {
        match &self.automaton.stages[stage] {
            Stage { negated: true, .. } => false,
            &Stage { part: Part::Leaf(leaf), .. } => {
                self.automaton.leaves[leaf].count.is_some() && run.taken(leaf).len() >= self.bounds(run, leaf).0
            }
            Stage { part, .. } => self.is_complete(run, part),
        }
    }

    /// The stages that a run waits at.
    pub fn reach(&self, run: &Run) -> Range<usize> {
        let stages = &self.automaton.stages;
        let blocks = |&stage: &usize| !stages[stage].negated && !self.has_enough(run, stage);
        run.stage..(run.stage..stages.len()).find(blocks).map_or(stages.len(), |stage| stage + 1)
    }

    /// Whether a stage has all the events that it can take.
    pub fn is_full(&self, run: &Run, stage: usize) -> bool {
        match self.automaton.counted_leaf(stage) {
            Some(leaf) => run.taken(leaf).len() >= self.bounds(run, leaf).1,
            None => self.is_complete(run, &self.automaton.stages[stage].part),
        }
    }

    fn is_complete(&self, run: &Run, part: &Part) -> bool {
        match part {
            Part::Leaf(leaf) => run.taken(*leaf).len() >= self.bounds(run, *leaf).0.max(1),
            Part::All(parts) | Part::InOrder(parts) => parts.iter().all(|part| self.is_complete(run, part)),
            Part::Any(parts) => parts.iter().any(|part| self.is_complete(run, part)),
        }
    }

    /// The leftmost leaf of a stage that has room for another event, and that `fits`.
    ///
    /// A lower count can leave a run at a stage that is full. If no later step can move it on, it takes one event more.
    pub fn find_leaf(&self, run: &Run, stage: usize, fits: &mut impl FnMut(usize) -> bool) -> Option<usize> {
        let (automaton, Stage { part, leaves, negated, .. }) = (self.automaton, &self.automaton.stages[stage]);
        match automaton.counted_leaf(stage) {
            _ if self.is_full(run, stage) => {
                let is_stuck = *negated || stage + 1 == automaton.stages.len();
                leaves.clone().find(|&leaf| is_stuck && automaton.leaves[leaf].count.is_some() && fits(leaf))
            }
            Some(leaf) => fits(leaf).then_some(leaf),
            None => self.find_in(run, part, fits),
        }
    }

    fn find_in(&self, run: &Run, part: &Part, fits: &mut impl FnMut(usize) -> bool) -> Option<usize> {
        match part {
            _ if self.is_complete(run, part) => None,
            Part::Leaf(leaf) => fits(*leaf).then_some(*leaf),
            Part::All(parts) | Part::Any(parts) => parts.iter().find_map(|part| self.find_in(run, part, fits)),
            Part::InOrder(parts) => self.find_in(run, parts.iter().find(|part| !self.is_complete(run, part))?, fits),
        }
    }

    /// Drops the events of the sides that have lost an `or`; of all of `part`, if it is one of them.
    pub fn drop_losers(&self, run: &mut Run, part: &Part, lost: bool) {
        match part {
            Part::Leaf(leaf) if lost => run.forget(*leaf..leaf + 1),
            Part::Leaf(_) => {}
            Part::All(parts) | Part::InOrder(parts) => parts.iter().for_each(|part| self.drop_losers(run, part, lost)),
            Part::Any(parts) => {
                let winner = parts.iter().position(|part| self.is_complete(run, part));
                for (index, part) in parts.iter().enumerate() {
                    self.drop_losers(run, part, lost || winner.is_some_and(|winner| winner != index));
                }
            }
        }
    }

    /// The stage whose `within` is running for a run, if any, and the event that it runs from.
    pub fn wait<'r>(&self, run: &'r Run) -> Option<(usize, &'r Event)> {
        let (automaton, stage) = (self.automaton, self.reach(run).end - 1);
        let is_optional = || self.has_enough(run, stage) && run.span(automaton.stages[stage].leaves.clone()).is_empty();
        if automaton.stages[stage].within.is_empty() || is_optional() {
            return None;
        }
        let earlier = &run.events[run.span(0..automaton.stages[stage].leaves.start)];
        let mut matched =
            earlier.iter().rev().filter(|(leaf, _)| !automaton.stages[automaton.leaves[*leaf].stage].negated);
        let (leaf, latest) = matched.next()?;
        let previous = &automaton.stages[automaton.leaves[*leaf].stage];
        if previous.leaves.len() == 1 {
            return Some((stage, latest));
        }
        let events = run.events[run.span(previous.leaves.clone())].iter().map(|(_, event)| &**event);
        Some((stage, events.max_by_key(|event| (event.time, &event.stamp))?))
    }

    /// When a wait for `stage` that began at `since` is over: an absence is proven, and any other run is too late.
    pub fn due(&self, stage: usize, since: i64) -> i64 {
        let limit = self.automaton.stages[stage].within.iter().map(|&within| self.amounts[within]).min();
        since.saturating_add(limit.unwrap_or(i64::MAX)).saturating_add((!self.automaton.is_absence(stage)).into())
    }

    /// The run's side of a leaf's probe; null if there is none, or it fails.
    pub fn probe_value(&self, run: &Run, leaf: usize) -> Value {
        let condition = &self.automaton.leaves[leaf].condition;
        let Some(probe) = &condition.probe else { return Value::Null };
        let field = |name: &str| condition.reference(name).map_or(Value::Null, |it| run.read(it).to_value());
        probe.of_run.eval_alone(&field).unwrap_or_default()
    }
}
