//! Judges each candidate's alerts, in each part of the input, for each key and for all together.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use serde::Serialize;
use weir_operators::candidate::Span;
use weir_operators::data::{Cell, Clock, Column, Name, Path};

use super::Goal;
use super::windows::{Window, Windows};
use crate::diagnostic::Diagnostic;
use crate::run::Error;
use crate::whatif::{Observer, Output, Totals};

/// The index of the part that values are chosen on. The other is held out.
pub(super) const TUNING: usize = 0;
/// The most keys that are scored apart.
const MOST_KEYS: usize = 20_000;

/// How a candidate does on one part of the input.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Score {
    /// The input events.
    pub events: u64,
    /// The time from the part's first event to its last, if there is a clock.
    pub millis: Option<u64>,
    /// The rows that the candidate puts out.
    pub alerts: u64,
    /// The alerts that are for a target.
    pub right: u64,
    /// The windows or labelled events; none when tuning for a rate.
    pub targets: Option<u64>,
    /// The targets that have an alert.
    pub found: u64,
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Score {
    /// The share of the alerts that are for a target, if there are any alerts.
    pub fn precision(&self) -> Option<f64> {
        self.targets.and(share(self.right, self.alerts))
    }

    /// The share of the targets that have an alert, if there are any targets.
    pub fn recall(&self) -> Option<f64> {
        share(self.found, self.targets?)
    }

    /// The harmonic mean of precision and recall, if there are any targets.
    pub fn f1(&self) -> Option<f64> {
        let (precision, recall) = (self.precision().unwrap_or(0.0), self.recall()?);
        Some(if recall == 0.0 { 0.0 } else { 2.0 * precision * recall / (precision + recall) })
    }
}

/// What alerts are judged by.
pub(super) struct Judge<'a> {
    pub goal: &'a Goal,
    /// The field that has the key of an event or an alert.
    pub key: Option<Name>,
    /// The full names of the input streams.
    pub inputs: Vec<Name>,
    pub windows: Windows,
    /// How many input events the tuning part has.
    pub split: u64,
}

/// The counts for one key, or for all, in one part.
struct Counts {
    events: u64,
    labelled: u64,
    alerts: Totals,
    right: Totals,
    found: Totals,
    /// For each target that may get more alerts, which candidates have found it.
    finders: HashMap<u64, Vec<bool>>,
}

impl Counts {
    fn parts(count: u32) -> [Counts; 2] {
        let totals = || Totals::new(count);
        [(); 2].map(|()| Counts {
            events: 0,
            labelled: 0,
            alerts: totals(),
            right: totals(),
            found: totals(),
            finders: HashMap::new(),
        })
    }

    fn add_alert(&mut self, span: &Span, targets: &[u64], count: u32) {
        self.alerts.add(span.clone(), 1);
        self.right.add(span.clone(), u64::from(!targets.is_empty()));
        for &target in targets {
            let finders = self.finders.entry(target).or_insert_with(|| vec![false; count as usize]);
            let first_time =
                span.clone().filter(|&candidate| !std::mem::replace(&mut finders[candidate as usize], true));
            first_time.for_each(|candidate| self.found.add(candidate..candidate + 1, 1));
        }
    }
}

pub(super) struct Scorer<'a> {
    judge: &'a Judge<'a>,
    count: u32,
    whole: [Counts; 2],
    by_key: BTreeMap<Name, [Counts; 2]>,
    /// The times of the first and the last event of each part.
    times: [Option<(i64, i64)>; 2],
    /// The position of the first event that is held out, once it has come.
    boundary: u64,
    /// The positions of the epoch's labelled events.
    labelled: HashSet<u64>,
    /// A window after each labelled event, if the goal allows alerts some time.
    followed: Vec<Window>,
}

/// Whether the value of a label field marks its event.
fn is_mark(cell: Cell<'_>) -> bool {
    match cell {
        Cell::Null | Cell::Bool(false) => false,
        Cell::Str(text) => !["", "0", "false", "no"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        other => other.as_f64() != Some(0.0),
    }
}

fn key_at(keys: &Column, row: usize) -> Option<Name> {
    Some(keys.cell(row)).filter(|key| !key.is_null()).map(Cell::key_text)
}

impl<'a> Scorer<'a> {
    pub fn new(judge: &'a Judge<'a>, count: u32) -> Scorer<'a> {
        let (whole, by_key, labelled) = (Counts::parts(count), BTreeMap::new(), HashSet::new());
        Scorer { judge, count, whole, by_key, times: [None; 2], boundary: u64::MAX, labelled, followed: Vec::new() }
    }

    /// The keys that events or alerts have had, in order.
    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.by_key.keys()
    }

    /// The windows that the labelled events make, if the goal has any.
    pub fn labelled_windows(self) -> Option<Windows> {
        matches!(self.judge.goal, Goal::Label { within: Some(_), .. }).then(|| Windows::new(self.followed))
    }

    /// The score of each candidate on a part, for one of the [keys](Scorer::keys) or for all.
    pub fn scores(&self, key: Option<&Name>, part: usize) -> Vec<Score> {
        let (counts, windows) = (&key.map_or(&self.whole, |key| &self.by_key[key])[part], &self.judge.windows);
        let targets = match (self.judge.goal, self.times[part]) {
            (Goal::Rate(_), _) => None,
            (Goal::Label { within: None, .. }, _) => Some(counts.labelled),
            (_, None) => Some(0),
            (_, Some((from, to))) if key.is_some() => Some(windows.meeting(key, from, to).count() as u64),
            (_, Some((from, to))) => Some(windows.count(from, to) as u64),
        };
        let (events, millis) = (counts.events, self.times[part].map(|(from, to)| to.abs_diff(from)));
        let score = |((alerts, right), found): (_, u64)| {
            // An alert that comes after the part's last event can be in a window that no event of the part is in.
            Score { events, millis, alerts, right, targets, found: found.min(targets.unwrap_or(0)) }
        };
        counts.alerts.counts().into_iter().zip(counts.right.counts()).zip(counts.found.counts()).map(score).collect()
    }

    /// Applies `change` to the counts of a part for all keys, and to those for `key`.
    fn count(&mut self, key: Option<Name>, part: usize, change: impl Fn(&mut Counts)) {
        change(&mut self.whole[part]);
        if let Some(key) = key {
            change(&mut self.by_key.entry(key).or_insert_with(|| Counts::parts(self.count))[part]);
        }
    }

    fn all_counts(&mut self) -> impl Iterator<Item = &mut Counts> {
        self.by_key.values_mut().flatten().chain(&mut self.whole)
    }

    fn keys_of(&self, output: &Output<'_>) -> Column {
        self.judge.key.as_ref().map_or(Column::NULL, |field| output.batch.column(field))
    }

    fn part_at(&self, position: u64) -> usize {
        usize::from(position >= self.boundary)
    }

    /// Finds where the tuning part ends, if it does among these events.
    fn find_boundary<'o>(&mut self, inputs: impl Iterator<Item = &'o Output<'o>> + Clone) {
        let left = self.judge.split - self.whole[TUNING].events;
        if self.boundary == u64::MAX && inputs.clone().map(|input| input.batch.len() as u64).sum::<u64>() > left {
            let mut positions: Vec<u64> = inputs.flat_map(|input| input.batch.positions.iter().copied()).collect();
            self.boundary = *positions.select_nth_unstable(left as usize).1;
        }
    }

    fn add_events(&mut self, input: &Output<'_>) {
        let (marks, within) = match self.judge.goal {
            Goal::Label { field, within } => (input.batch.column(field), *within),
            Goal::Windows(_) | Goal::Rate(_) => (Column::NULL, None),
        };
        let keys = self.keys_of(input);
        for (row, &position) in input.batch.positions.iter().enumerate() {
            let (part, time, marked) = (self.part_at(position), input.clock.at(position), is_mark(marks.cell(row)));
            if time != Clock::UNSET {
                self.times[part] =
                    Some(self.times[part].map_or((time, time), |(from, to)| (from.min(time), to.max(time))));
            }
            match within.filter(|_| marked) {
                Some(within) => self.followed.push(Window {
                    key: key_at(&keys, row),
                    start: time,
                    end: time.saturating_add(within),
                }),
                None => self.labelled.extend(marked.then_some(position)),
            }
            self.count(key_at(&keys, row), part, |counts| {
                counts.events += 1;
                counts.labelled += u64::from(marked);
            });
        }
    }

    fn add_alerts(&mut self, output: &Output<'_>) -> Result<(), Diagnostic> {
        if let Some(field) = self.judge.key.as_ref().filter(|field| {
            !output.shape.open && !output.shape.names.iter().any(|name| field.starts_with(name.as_str()))
        }) {
            let message = format!("the events of {} lack `{field}`, which says whose alerts they are", output.label);
            return Err(
                Diagnostic::error(message).hint(format!("select `{field}` too, or choose the alerts with --stream"))
            );
        }
        let (keys, count, input, mut targets) = (self.keys_of(output), self.count, Path::input(), Vec::new());
        for row in 0..output.batch.len() {
            let (stamp, key, span) = (output.batch.stamp(row), key_at(&keys, row), output.span(row));
            let time = output.clock.now(stamp, output.end);
            targets.clear();
            targets.extend(self.judge.windows.meeting(key.as_ref(), time, time));
            // What a deadline releases was not caused by the event that happened to move the clock.
            targets.extend(self.labelled.get(&stamp.position).filter(|_| *stamp.path >= input));
            self.count(key, self.part_at(stamp.position), |counts| counts.add_alert(&span, &targets, count));
        }
        Ok(())
    }
}

impl Observer for Scorer<'_> {
    fn rewind(&mut self) {
        self.all_counts().for_each(|counts| (counts.events, counts.labelled) = (0, 0));
        (self.boundary, self.followed) = (u64::MAX, Vec::new());
    }

    fn observe(&mut self, outputs: &[Output<'_>]) -> Result<(), Error> {
        let judge = self.judge;
        let inputs = outputs.iter().filter(|output| judge.inputs.contains(output.stream));
        self.find_boundary(inputs.clone());
        inputs.for_each(|input| self.add_events(input));
        outputs.iter().filter(|output| output.counts).try_for_each(|output| self.add_alerts(output))?;
        if !self.labelled.is_empty() {
            self.labelled.clear();
            self.all_counts().for_each(|counts| counts.finders.clear());
        }
        match self.by_key.len() {
            ..=MOST_KEYS => Ok(()),
            _ => Err(Error::failure(format!("there are more than {MOST_KEYS} keys to tune for"))),
        }
    }
}
