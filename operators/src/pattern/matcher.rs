//! Offers events and deadlines to the runs of a key.
//!
//! A key without runs stands for one blank run, so it is freed whenever nothing is under way. Counts and `within`s are
//! read anew at every event and change: what is matched stays matched, and a run that was discarded never returns.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::amount_of;
use super::automaton::Automaton;
use super::clause::Matches;
use super::run::{Event, Rules, Run};
use super::runs::Runs;
use crate::data::{Stamp, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Deadline, Logic, Setup};

/// One `every` inside another can double the runs at each match. A key of such a pattern has at most this many.
const MOST_MULTIPLIED_RUNS: usize = 100_000;

/// A key of any other pattern has at most this many, which take about a gigabyte.
const MOST_RUNS: usize = 2_000_000;

pub(super) struct Matcher {
    automaton: Arc<Automaton>,
    /// Whether counts and `within`s change only when keys are retuned.
    steady: bool,
    matches: Matches,
    amounts: Vec<i64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    runs: Runs,
    /// The first deadline of any run.
    due: Option<i64>,
    /// For an absence, the stamp of the event that it counts from.
    set_at: Stamp,
}

/// Runs that take a row: the order and the slot of each, and the leaf that takes it.
type Takers = SmallVec<[(u64, u32, usize); 4]>;

/// The work on one key in one activation.
struct Turn<'a, 'b> {
    rules: Rules<'a>,
    runs: &'a mut Runs,
    activation: &'a mut Activation<'b>,
    now: i64,
    completed: SmallVec<[Run; 2]>,
}

impl Matcher {
    pub fn new(automaton: Arc<Automaton>) -> Matcher {
        let steady = !automaton.parameters.iter().any(Expr::reads_rows);
        Matcher { automaton, steady, matches: Matches::default(), amounts: Vec::new() }
    }

    /// Discards the runs that are too late, does `work`, puts out the matches, and works out the next deadline. It first
    /// `retunes` the runs if a variable has changed.
    fn turn(
        &mut self,
        state: &mut State,
        activation: &mut Activation<'_>,
        retunes: bool,
        work: impl FnOnce(&mut Turn<'_, '_>),
    ) {
        self.amounts.clear();
        for value in activation.parameters() {
            match amount_of(value.cell()) {
                Ok(amount) => self.amounts.push(amount),
                Err(cause) => {
                    state.due = None;
                    return activation.reject(cause);
                }
            }
        }
        let automaton = &*self.automaton;
        let rules = Rules { automaton, amounts: &self.amounts };
        let now = activation.now();
        if retunes && automaton.by_run {
            state.runs.retune(rules, activation);
        }
        state.runs.prepare(rules);
        if !self.steady || !activation.has_row() {
            state.schedule(rules);
        }
        let mut turn = Turn { rules, runs: &mut state.runs, activation, now, completed: SmallVec::new() };
        if state.due.is_some_and(|due| due <= now) {
            turn.expire();
        }
        work(&mut turn);
        let completed = turn.completed;
        if !completed.is_empty() {
            self.matches.emit(automaton, &completed, activation);
            let ends = [0, automaton.stages.len() - 1];
            if !automaton.repeats.iter().any(|stages| ends.iter().any(|end| stages.contains(end))) {
                state.runs.clear();
            }
        }
        if state.runs.len() <= 1 && state.runs.iter().all(|(_, run)| run.is_blank()) {
            state.runs.clear();
        }
        if state.runs.changed {
            state.schedule(rules);
        }
    }
}

impl State {
    /// Works out the first deadline.
    fn schedule(&mut self, rules: Rules<'_>) {
        let first =
            [true, false].into_iter().filter_map(|absence| Some((absence, self.runs.first_due(absence, rules)?)));
        let first = first.min_by_key(|(_, (time, _))| *time);
        self.due = first.map(|(_, (time, _))| time);
        let stamp = first.filter(|(absence, _)| *absence).and_then(|(_, (_, slot))| self.runs.waits_since(slot, rules));
        self.set_at = stamp.cloned().unwrap_or_default();
        self.runs.changed = false;
    }
}

impl Turn<'_, '_> {
    fn expire(&mut self) {
        while let Some((_, slot)) = self.runs.first_due(false, self.rules).filter(|(time, _)| *time <= self.now) {
            if let Some(run) = self.runs.remove(slot, self.rules) {
                self.discard(&run);
            }
        }
    }

    /// Completes the runs whose absence counts from the event at `stamp`.
    fn prove_absence(&mut self, stamp: &Stamp) {
        let mut runs = Vec::new();
        while let Some((_, slot)) = self.runs.first_due(true, self.rules).filter(|(time, _)| *time <= self.now)
            && self.runs.waits_since(slot, self.rules) == Some(stamp)
        {
            runs.extend(self.runs.remove(slot, self.rules));
        }
        for run in runs {
            if run.spoiled { self.discard(&run) } else { self.complete(run) }
        }
    }

    /// Offers the activation's row to the stages from left to right.
    fn offer(&mut self) {
        let automaton = self.rules.automaton;
        if self.runs.len() == 0 {
            let blank = Run { amounts: self.rules.own_amounts(&Run::default(), self.activation), ..Run::default() };
            let mut open = automaton.stages[self.rules.reach(&blank)].iter().flat_map(|it| it.leaves.clone());
            if !open.any(|leaf| self.passes_test(leaf)) {
                return;
            }
            self.runs.insert(blank, self.rules);
        }
        if automaton.repeats.len() > 1 && self.runs.len() > MOST_MULTIPLIED_RUNS && self.nests() {
            self.runs.clear();
            let cause = format!("one `every` inside another made over {MOST_MULTIPLIED_RUNS} runs, which were dropped");
            return self.activation.reject(cause);
        }
        for stage in 0..automaton.stages.len() {
            let takers = match self.takers(stage) {
                Ok(takers) => takers,
                Err(cause) => return self.activation.reject(cause),
            };
            if !takers.is_empty() && self.runs.len() > MOST_RUNS && self.may_add_runs(stage) {
                let cause = format!("{MOST_RUNS} runs are already waiting for this key: limit the wait with `within`");
                return self.activation.reject(cause);
            }
            if !takers.is_empty() {
                let has_absence = automaton.is_absence(automaton.stages.len() - 1);
                let stamp = has_absence.then(|| Box::new(self.activation.stamp().to_stamp()));
                let event = Rc::new(Event { time: self.now, stamp, row: self.activation.row() });
                for (_, slot, leaf) in takers {
                    if let Some(run) = self.runs.remove(slot, self.rules) {
                        self.take(run, leaf, &event);
                    }
                }
                return;
            }
            // A run that is already spoiled uses the event up as well, and is none the worse.
            if self.only_spoils(stage)
                && self.search(stage, true, |_, run| self.leaf_for(run, stage).is_ok_and(|leaf| leaf.is_some()))
            {
                return;
            }
        }
    }

    /// Whether a run that takes an event at a stage may leave a copy behind, and go on waiting itself.
    fn may_add_runs(&self, stage: usize) -> bool {
        let automaton = self.rules.automaton;
        let ends = |end: usize| end == stage || end + 1 == stage && automaton.counted_leaf(end).is_some();
        stage + 1 < automaton.stages.len() && automaton.repeats.iter().any(|stages| ends(*stages.end()))
    }

    fn nests(&self) -> bool {
        self.rules.automaton.repeats.windows(2).any(|pair| pair[1].contains(pair[0].end()))
    }

    /// Whether a stage is a `not` before another step.
    fn only_spoils(&self, stage: usize) -> bool {
        self.rules.automaton.stages[stage].negated && !self.rules.automaton.is_absence(stage)
    }

    /// The runs that take the row at a stage, in order.
    fn takers(&self, stage: usize) -> Result<Takers, String> {
        let (mut takers, mut failure) = (Takers::new(), None::<(u64, String)>);
        let may_spoil = self.rules.automaton.stages[..stage].iter().any(|stage| stage.negated);
        for spoiled in [false, true].into_iter().take(1 + usize::from(may_spoil && !self.only_spoils(stage))) {
            self.search(stage, spoiled, |slot, run| {
                match self.leaf_for(run, stage) {
                    Ok(leaf) => takers.extend(leaf.map(|leaf| (run.order, slot, leaf))),
                    Err(cause) => failure = failure.take().into_iter().chain([(run.order, cause)]).min(),
                }
                false
            });
        }
        takers.sort_unstable();
        takers.dedup();
        failure.map_or(Ok(takers), |(_, cause)| Err(cause))
    }

    /// Shows `visit` the runs that might take the row at a stage, until it returns true.
    fn search(&self, stage: usize, spoiled: bool, mut visit: impl FnMut(u32, &Run) -> bool) -> bool {
        let automaton = self.rules.automaton;
        automaton.stages[stage].leaves.clone().filter(|&leaf| self.passes_test(leaf)).any(|leaf| {
            let probe = automaton.leaves[leaf].condition.probe.as_ref();
            let probe = probe.map(|probe| (probe.comparison, self.activation.argument(probe.of_event)));
            self.runs.search(leaf, spoiled, probe, &mut visit)
        })
    }

    fn passes_test(&self, leaf: usize) -> bool {
        let leaf = &self.rules.automaton.leaves[leaf];
        leaf.port == self.activation.port()
            && leaf.condition.test.is_none_or(|test| self.activation.argument(test).is_true())
    }

    /// The leaf at which a run takes the row, if it waits at this stage.
    fn leaf_for(&self, run: &Run, stage: usize) -> Result<Option<usize>, String> {
        if !self.rules.reach(run).contains(&stage) {
            return Ok(None);
        }
        let mut outcome = Ok(false);
        let leaf = self.rules.find_leaf(run, stage, &mut |leaf| {
            outcome = self.fits(run, leaf);
            outcome != Ok(false)
        });
        outcome.map(|_| leaf)
    }

    fn fits(&self, run: &Run, leaf: usize) -> Result<bool, String> {
        let (condition, activation) = (&self.rules.automaton.leaves[leaf].condition, &*self.activation);
        let passes = self.passes_test(leaf)
            && condition.probe.as_ref().is_none_or(|probe| {
                probe.comparison.holds(self.rules.probe_value(run, leaf).cell(), activation.argument(probe.of_event))
            });
        let Some(remainder) = condition.remainder.as_ref().filter(|_| passes) else { return Ok(passes) };
        let field = |name: &str| match condition.reference(name) {
            Some(reference) => run.read(reference).to_value(),
            None => activation.inputs()[activation.port()].value(activation.index(), name),
        };
        Ok(remainder.eval_row(&activation.moment(), &field)? == Value::Bool(true))
    }

    fn take(&mut self, mut run: Run, leaf: usize, event: &Rc<Event>) {
        let (rules, stages) = (self.rules, &self.rules.automaton.stages);
        let stage = rules.automaton.leaves[leaf].stage;
        if run.spoiled {
            return self.discard(&run);
        }
        let first_not = (run.stage..stage).find(|&earlier| stages[earlier].negated && stages[stage].negated);
        self.advance(&mut run, first_not.unwrap_or(stage));
        run.take(leaf, event.clone());
        rules.drop_losers(&mut run, &stages[stage].part, false);
        run.amounts = rules.own_amounts(&run, self.activation);
        match (rules.is_full(&run, stage), stages[stage].negated) {
            (true, true) if rules.automaton.is_absence(stage) => return self.discard(&run),
            (true, true) => {
                run.forget(stages[stage].leaves.clone());
                run.spoiled = true;
            }
            (true, false) => self.advance(&mut run, stage + 1),
            (false, _) => {}
        }
        let last = stages.len() - 1;
        let at_end = run.stage > last || rules.reach(&run).contains(&last) && rules.has_enough(&run, last);
        if at_end && !run.spoiled { self.complete(run) } else { self.runs.insert(run, rules) }
    }

    /// Moves a run on to a stage. Each `every` that it leaves gets its copy.
    fn advance(&mut self, run: &mut Run, to: usize) {
        let (automaton, left) = (self.rules.automaton, run.stage..to);
        if left.is_empty() {
            return;
        }
        for stage in &automaton.stages[left.clone()] {
            self.rules.drop_losers(run, &stage.part, stage.negated);
        }
        for stages in automaton.repeats.iter().filter(|stages| left.contains(stages.end())) {
            self.put_back(run, *stages.start());
        }
        (run.stage, run.order) = (to, self.runs.next_order());
    }

    fn complete(&mut self, mut run: Run) {
        self.advance(&mut run, self.rules.automaton.stages.len());
        self.completed.push(run);
    }

    fn discard(&mut self, run: &Run) {
        for stages in self.rules.automaton.repeats.iter().filter(|stages| stages.contains(&run.stage)) {
            self.put_back(run, *stages.start());
        }
    }

    /// Adds a copy of a run as it was on reaching a stage, unless its time there is already up.
    fn put_back(&mut self, run: &Run, stage: usize) {
        let first_leaf = self.rules.automaton.stages[stage].leaves.start;
        let events = run.events.iter().take_while(|(leaf, _)| *leaf < first_leaf).cloned().collect();
        let mut copy = Run { stage, order: self.runs.next_order(), events, ..Run::default() };
        copy.amounts = self.rules.own_amounts(&copy, self.activation);
        if self.rules.wait(&copy).is_none_or(|(stage, since)| self.rules.of(&copy).due(stage, since.time) > self.now) {
            self.runs.insert(copy, self.rules);
        }
    }
}

impl Logic for Matcher {
    type State = State;

    fn setup(&self) -> Setup {
        let (arguments, parameters) = (self.automaton.arguments.clone(), self.automaton.parameters.clone());
        Setup { arguments, parameters, retunes: true, ..Setup::default() }
    }

    fn row(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        self.turn(state, activation, false, |turn| turn.offer());
    }

    fn deadline<'s>(&self, state: &'s State, end: bool) -> Option<Deadline<'s>> {
        state.due.filter(|_| !end).map(|time| Deadline { time, set_at: &state.set_at })
    }

    fn timer(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        let set_at = std::mem::take(&mut state.set_at);
        self.turn(state, activation, false, |turn| turn.prove_absence(&set_at));
    }

    fn retune(&mut self, state: &mut State, activation: &mut Activation<'_>) {
        self.turn(state, activation, true, |_| {});
    }

    fn is_fresh(&self, state: &State) -> bool {
        state.runs.len() == 0
    }
}
