//! One automaton of a pattern: a list of runs, each of which is shown every event.

use super::machine::{Deadline, World};
use super::program::{Event, Pattern, Stage, Step};

#[derive(Clone)]
struct Taken {
    stage: usize,
    alias: String,
    event: Event,
    time: i64,
    turn: u64,
}

#[derive(Clone, Default)]
struct Run {
    at: usize,
    taken: Vec<Taken>,
    spoiled: bool,
}

/// The runs, in the order in which they got to their stages.
#[derive(Default)]
pub struct Instance {
    runs: Vec<Run>,
    latest: Event,
}

/// The work on one event, deadline or change.
struct Work<'a> {
    pattern: &'a Pattern,
    world: &'a World,
    latest: &'a Event,
    matches: Vec<Event>,
}

impl Run {
    fn count(&self, stage: usize) -> i64 {
        self.taken.iter().filter(|taken| taken.stage == stage).count() as i64
    }

    fn has(&self, step: &Step) -> bool {
        self.taken.iter().any(|taken| taken.alias == step.alias)
    }
}

impl Work<'_> {
    /// The event whose key a keyed `within` reads: that of the run's first step that has one.
    fn keyed_by(&self, run: &Run) -> Event {
        let matched = run.taken.iter().filter(|taken| !self.pattern.stages[taken.stage].negated);
        let first = matched
            .filter(|taken| taken.event.get("k").is_some_and(|key| !key.is_null()))
            .min_by_key(|taken| (taken.stage, &taken.alias));
        first.map(|taken| taken.event.clone()).unwrap_or_default()
    }

    fn bounds(&self, stage: usize) -> Option<(i64, i64)> {
        let (least, most) = self.pattern.stages[stage].count.as_ref()?;
        let least = least.amount(self.latest, &self.world.variables);
        Some((least, most.unwrap_or(i64::MAX).max(least)))
    }

    fn has_enough(&self, run: &Run, stage: usize) -> bool {
        self.bounds(stage).is_some_and(|(least, _)| run.count(stage) >= least)
    }

    fn waits_at(&self, run: &Run, stage: usize) -> bool {
        stage >= run.at && (run.at..stage).all(|at| self.pattern.stages[at].negated || self.has_enough(run, at))
    }

    fn is_absence(&self, stage: usize) -> bool {
        stage + 1 == self.pattern.stages.len() && self.pattern.stages[stage].negated
    }

    /// When the run's time is up, and whether that proves an absence.
    fn limit(&self, run: &Run) -> Option<(Deadline, bool)> {
        let stages = &self.pattern.stages;
        let must_wait = |stage| !self.has_enough(run, stage) || stage + 1 == stages.len() && run.count(stage) > 0;
        let stage = (0..stages.len()).rfind(|&stage| self.waits_at(run, stage) && must_wait(stage))?;
        let within = stages[stage].within.as_ref()?.amount(&self.keyed_by(run), &self.world.variables);
        let since = run.taken.iter().rfind(|taken| taken.stage < stage && !stages[taken.stage].negated)?;
        Some(match self.is_absence(stage) {
            true => ((since.time + within, since.turn), true),
            false => ((since.time + within + 1, 0), false),
        })
    }

    fn attributes(&self, run: &Run) -> Event {
        let mut all = Event::new();
        for (index, Taken { stage, alias, event, .. }) in run.taken.iter().enumerate() {
            let nth = run.taken[..index].iter().filter(|earlier| earlier.stage == *stage).count();
            let prefix = if self.bounds(*stage).is_some() { format!("{alias}[{nth}]") } else { alias.clone() };
            if !self.pattern.stages[*stage].negated {
                all.extend(event.iter().map(|(name, value)| (format!("{prefix}.{name}"), value.clone())));
            }
        }
        all
    }

    /// The step at which a run takes the latest event.
    fn step_for(&self, run: &Run, stage: usize, stream: usize) -> Option<&Step> {
        let mut scope = self.attributes(run);
        scope.extend(self.latest.clone().into_iter().filter(|(name, _)| !name.contains('.')));
        let is_last = stage + 1 == self.pattern.stages.len();
        self.pattern.stages[stage].sides.iter().flatten().find(|step| {
            let has_room = self.bounds(stage).map_or(!run.has(step), |(_, most)| run.count(stage) < most || is_last);
            let meets =
                step.condition.iter().all(|it| it.holds(&scope, &self.world.variables).is_ok_and(|holds| holds));
            self.waits_at(run, stage) && step.stream == stream && has_room && meets
        })
    }

    /// Adds a copy of the run for each `every` that is `chosen`.
    fn leave_copies(&self, run: &Run, chosen: impl Fn(usize, usize) -> bool, runs: &mut Vec<Run>) {
        for every in self.pattern.everys.iter().filter(|every| chosen(*every.start(), *every.end())) {
            let earlier = |taken: &&Taken| taken.stage < *every.start() && !self.pattern.stages[taken.stage].negated;
            let copy =
                Run { at: *every.start(), taken: run.taken.iter().filter(earlier).cloned().collect(), spoiled: false };
            if self.limit(&copy).is_none_or(|((time, _), _)| time > self.world.now) {
                runs.push(copy);
            }
        }
    }

    fn discard(&self, run: &Run, runs: &mut Vec<Run>) {
        self.leave_copies(run, |first, last| (first..=last).contains(&run.at), runs);
    }

    fn move_on(&mut self, mut run: Run, to: usize, runs: &mut Vec<Run>) {
        self.leave_copies(&run, |_, last| (run.at..to).contains(&last), runs);
        run.at = to;
        if to == self.pattern.stages.len() { self.matches.push(self.attributes(&run)) } else { runs.push(run) }
    }

    /// Gives a run the latest event. Returns the run if it keeps its place, and otherwise adds it to `moved`.
    fn give(&mut self, mut run: Run, stage: usize, alias: String, moved: &mut Vec<Run>) -> Option<Run> {
        let (stages, World { now, turn, .. }) = (&self.pattern.stages, self.world);
        let Stage { sides, negated, .. } = &stages[stage];
        let only_spoils = *negated && !self.is_absence(stage);
        if run.spoiled {
            return if only_spoils {
                Some(run)
            } else {
                self.discard(&run, moved);
                None
            };
        }
        run.taken.push(Taken { stage, alias, event: self.latest.clone(), time: *now, turn: *turn });
        let winner = sides.iter().find(|side| side.iter().all(|step| run.has(step)));
        if let Some(side) = winner {
            let stays = |taken: &Taken| !negated && side.iter().any(|step| step.alias == taken.alias);
            run.taken.retain(|taken| taken.stage != stage || stays(taken));
        }
        let full = self.bounds(stage).map_or(winner.is_some(), |(_, most)| run.count(stage) >= most);
        run.spoiled = full && *negated;
        let to = if *negated { (run.at..=stage).find(|&at| stages[at].negated)? } else { stage + usize::from(full) };
        let last = stages.len() - 1;
        if run.spoiled && !only_spoils {
            self.leave_copies(&run, |_, last| (run.at..to).contains(&last), moved);
            self.discard(&Run { at: to, ..run }, moved);
        } else if !run.spoiled && self.waits_at(&Run { at: to, ..run.clone() }, last) && self.has_enough(&run, last) {
            self.move_on(run, last + 1, moved);
        } else if to == run.at {
            return Some(run);
        } else {
            self.move_on(run, to, moved);
        }
        None
    }

    fn offer(&mut self, runs: &mut Vec<Run>, stream: usize) {
        if runs.is_empty() {
            runs.push(Run::default());
        }
        let taken_at = |&stage: &usize| runs.iter().any(|run| self.step_for(run, stage, stream).is_some());
        let Some(stage) = (0..self.pattern.stages.len()).find(taken_at) else { return };
        let mut moved = Vec::new();
        for run in std::mem::take(runs) {
            runs.extend(match self.step_for(&run, stage, stream).map(|step| step.alias.clone()) {
                Some(alias) => self.give(run, stage, alias, &mut moved),
                None => Some(run),
            });
        }
        runs.append(&mut moved);
    }

    fn expire(&self, runs: &mut Vec<Run>) {
        let late = |(index, run): (usize, &Run)| Some((self.limit(run).filter(|(_, absence)| !absence)?.0.0, index));
        while let Some((_, index)) = runs.iter().enumerate().filter_map(late).min().filter(|it| it.0 <= self.world.now)
        {
            let run = runs.remove(index);
            self.discard(&run, runs);
        }
    }
}

impl Instance {
    /// Discards the runs that are too late, does `job`, and returns the matches.
    fn work(&mut self, pattern: &Pattern, world: &World, job: impl FnOnce(&mut Work, &mut Vec<Run>)) -> Vec<Event> {
        let mut work = Work { pattern, world, latest: &self.latest, matches: Vec::new() };
        work.expire(&mut self.runs);
        job(&mut work, &mut self.runs);
        let goes_on =
            pattern.everys.iter().any(|every| every.contains(&0) || every.contains(&(pattern.stages.len() - 1)));
        if !work.matches.is_empty() && !goes_on {
            self.runs.clear();
        }
        work.matches
    }

    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn arrive(&mut self, pattern: &Pattern, stream: usize, event: Event, world: &World) -> Vec<Event> {
        self.latest = event;
        self.work(pattern, world, |work, runs| work.offer(runs, stream))
    }

    pub fn tune(&mut self, pattern: &Pattern, world: &World) {
        self.work(pattern, world, |_, _| {});
    }

    pub fn deadline(&self, pattern: &Pattern, world: &World) -> Option<Deadline> {
        let work = Work { pattern, world, latest: &self.latest, matches: Vec::new() };
        let limits = self.runs.iter().filter_map(|run| work.limit(run));
        limits.min_by_key(|&((time, set_at), absence)| (time, !absence, set_at)).map(|(deadline, _)| deadline)
    }

    pub fn fire(&mut self, pattern: &Pattern, deadline: Deadline, world: &World) -> Vec<Event> {
        self.work(pattern, world, |work, runs| {
            let proven: Vec<_> = runs.extract_if(.., |run| work.limit(run) == Some((deadline, true))).collect();
            for run in proven {
                if run.spoiled { work.discard(&run, runs) } else { work.move_on(run, pattern.stages.len(), runs) }
            }
        })
    }
}
