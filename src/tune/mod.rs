//! `weir tune`: chooses values for the trainable variables on the first part of the input, and tests them on the rest.
//!
//! The values for all keys are chosen first. Then, with the others fixed, each key has a search of its own for the
//! keyed variables; a candidate carries one proposal for every key, so they all share the passes.

mod goal;
mod knob;
mod report;
mod score;
mod search;
mod windows;

use std::collections::BTreeMap;

use fastrand::Rng;
use weir_operators::data::Name;

pub use goal::{Goal, Rate};
pub use report::{Choice, Report, Scores};
pub use score::Score;

use crate::catalog::Catalog;
use crate::diagnostic::Diagnostic;
use crate::run::Error;
use crate::whatif::{Candidate, Experiment, Trial};
use knob::{Knob, Point};
use score::{Judge, Scorer, TUNING};
use search::Search;
use windows::Windows;

/// The most combinations of values in an exhaustive search.
const MOST_IN_GRID: u64 = 1_000_000;
/// How many proposals, over all keys, are tried together.
const MOST_PROPOSALS: usize = 200_000;

/// What to tune for, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// What makes one output better than another.
    pub goal: Goal,
    /// The field that says which key an event or alert is of, if that is not the one that the variables are keyed by.
    pub key: Option<Name>,
    /// The share of the input events, at the end, that has no say in the choice.
    pub holdout: f64,
    /// How to search.
    pub strategy: Strategy,
}

/// Which combinations of values are tried.
#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    /// All of them.
    Grid,
    /// Some: at first from all over the bounds, and then near the best so far.
    Search {
        /// The seed of its random choices.
        seed: u64,
        /// The number of rounds, each of which is a pass over the input.
        rounds: u32,
        /// The number of candidates in a round.
        candidates: u32,
    },
}

/// Chooses values for the trainable variables.
pub fn tune(experiment: &Experiment, options: &Options) -> Result<Report, Error> {
    let mut tuner = Tuner::survey(experiment, options)?;
    let knobs = knob::trainable(&tuner.trial.catalog)?;
    let everyone = tuner.search(&knobs, knobs.iter().map(Knob::first).collect(), vec![None], &[])?.remove(0);
    let mut choices: Vec<_> = knob::choices(&knobs, &everyone, None).collect();
    let (keyed, home): (Vec<_>, Point) =
        knobs.iter().cloned().zip(everyone).filter(|(knob, _)| knob.key.is_some()).unzip();
    if !keyed.is_empty() {
        let keys: Vec<_> = tuner.keys.iter().cloned().map(Some).collect();
        for (key, own) in keys.iter().zip(tuner.search(&keyed, home, keys.clone(), &choices)?) {
            choices.extend(knob::choices(&keyed, &own, key.as_ref()));
        }
    }
    tuner.report(choices)
}

struct Tuner<'a> {
    trial: Trial<'a>,
    options: &'a Options,
    judge: Judge<'a>,
    /// The keys of the tuning part.
    keys: Vec<Name>,
    tried: u64,
}

/// The full names of the streams that only outside events come to.
fn input_streams(catalog: &Catalog) -> Vec<Name> {
    let written: Vec<_> = catalog.apps.iter().flat_map(|app| &app.queries).flat_map(|query| &query.into).collect();
    let streams = catalog.streams().filter(|(_, stream)| !stream.internal && stream.import.is_none());
    streams.map(|(app, stream)| app.full_name(&stream.name)).filter(|name| !written.contains(&name)).collect()
}

impl<'a> Tuner<'a> {
    /// Finds out what the apps are, how long the input is, and what its tuning part has.
    fn survey(experiment: &'a Experiment, options: &'a Options) -> Result<Tuner<'a>, Error> {
        let windows = match &options.goal {
            Goal::Windows(path) => Windows::read(path, &experiment.feed)?,
            Goal::Label { .. } | Goal::Rate(_) => Windows::default(),
        };
        let (mut trial, present) = (Trial::new(experiment), [Candidate::new()]);
        trial.run(&present, || ())?;
        let key = knob::key_field(&knob::trainable(&trial.catalog)?, options.key.as_ref())?;
        if key.is_none() && windows.have_keys() {
            return Err(Diagnostic::error("the windows have keys")
                .hint("name the events' field for them with --key")
                .into());
        }
        trial.watched = input_streams(&trial.catalog);
        let mut judge = Judge { goal: &options.goal, key, inputs: trial.watched.clone(), windows, split: u64::MAX };
        let whole = trial.run(&present, || Scorer::new(&judge, 1))?;
        let (events, labelled) = (whole.scores(None, TUNING)[0].events, whole.labelled_windows());
        judge.split = (events as f64 * (1.0 - options.holdout)).round() as u64;
        judge.windows = labelled.unwrap_or(judge.windows);
        let parts = trial.run(&present, || Scorer::new(&judge, 1))?;
        options.goal.check(&parts.scores(None, TUNING)[0])?;
        let keys = parts.keys().filter(|key| parts.scores(Some(key), TUNING)[0].events > 0).cloned().collect();
        Ok(Tuner { trial, options, judge, keys, tried: 0 })
    }

    /// The best point for each of `keys`, or for all keys together, with `fixed` set first.
    fn search(
        &mut self,
        knobs: &[Knob],
        home: Point,
        keys: Vec<Option<Name>>,
        fixed: &[Choice],
    ) -> Result<Vec<Point>, Error> {
        let size = knobs.iter().fold(1, |size: u64, knob| size.saturating_mul(knob.len()));
        let (seed, budget, together) = match self.options.strategy {
            Strategy::Grid if size > MOST_IN_GRID => {
                let message = format!("the grid has more than {MOST_IN_GRID} combinations of values");
                return Err(Diagnostic::error(message).hint("use larger steps, or leave out --grid").into());
            }
            Strategy::Grid => (0, size, 1000),
            Strategy::Search { seed, rounds, candidates } => {
                (seed, u64::from(rounds) * u64::from(candidates), candidates)
            }
        };
        let together = (together as usize).min(MOST_PROPOSALS / keys.len().max(1));
        let mut seeds = Rng::with_seed(seed);
        let mut searches: Vec<_> = keys.iter().map(|_| Search::new(knobs, &home, size, budget, seeds.fork())).collect();
        loop {
            let proposals: Vec<_> = searches.iter_mut().map(|search| search.propose(together)).collect();
            let count = proposals.iter().map(Vec::len).max().unwrap_or(0);
            if count == 0 {
                return Ok(searches.into_iter().map(Search::best).collect());
            }
            let candidate = |index: usize| {
                let own = keys.iter().zip(&proposals).filter_map(|(key, points)| Some((key, points.get(index)?)));
                let own = own.flat_map(|(key, point)| knob::choices(knobs, point, key.as_ref()));
                fixed.iter().cloned().chain(own).map(|choice| choice.assignment()).collect()
            };
            let candidates: Vec<Candidate> = (0..count).map(candidate).collect();
            let scorer = self.trial.run(&candidates, || Scorer::new(&self.judge, count as u32))?;
            self.tried += count as u64;
            let is_keyed = knobs.iter().any(|knob| knob.key.is_some());
            for ((key, search), points) in keys.iter().zip(&mut searches).zip(proposals) {
                let sharers = if key.is_none() && is_keyed { self.keys.len() } else { 1 };
                for (point, score) in points.into_iter().zip(scorer.scores(key.as_ref(), TUNING)) {
                    search.learn(point, self.options.goal.loss(&score, sharers), score.targets != Some(0));
                }
            }
        }
    }

    fn report(mut self, values: Vec<Choice>) -> Result<Report, Error> {
        let candidates = [Candidate::new(), values.iter().map(Choice::assignment).collect()];
        let scorer = self.trial.run(&candidates, || Scorer::new(&self.judge, 2))?;
        let scores = |key: Option<&Name>, candidate: usize| {
            let [tuning, held_out] = [0, 1].map(|part| scorer.scores(key, part)[candidate]);
            Scores { tuning, held_out }
        };
        let keys: BTreeMap<_, _> = scorer.keys().map(|key| (key.clone(), scores(Some(key), 1))).collect();
        let (present, tuned) = (scores(None, 0), scores(None, 1));
        Ok(Report { values, present, tuned, keys, candidates: self.tried, notes: self.trial.notes })
    }
}
