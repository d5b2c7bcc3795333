//! Gives the candidates of a pass their values. A log may deploy its own apps, so a value waits for its variable.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use weir_operators::clause::same_letters;
use weir_operators::data::Name;

use super::{Candidate, Experiment};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::{Command, Entry, Host, Segment, Set};
use crate::run::{Assignment, Error};

/// How many rows an epoch may come to if each candidate has a copy of each.
const MOST_COPIES: usize = 1 << 20;

pub(super) struct Binding<'a> {
    experiment: &'a Experiment,
    /// The assignments to each varied variable, each with its candidate's instance.
    varied: BTreeMap<&'a Name, Vec<(u32, &'a Assignment)>>,
    /// The number of candidates, if they are instances in one graph. Otherwise the only one sets the variables.
    instances: Option<u32>,
    /// The values for all candidates that wait for their variables.
    unset: Vec<&'a Assignment>,
    /// The varied variables that do not exist yet.
    unbound: BTreeSet<&'a Name>,
    /// Why the last of those had to wait.
    refusal: Diagnostics,
    /// A varied variable that the log has set.
    overridden: Option<&'a Name>,
    /// Why the candidates cannot be instances, if that has come to light here.
    pub obstacle: Option<&'static str>,
}

/// What must follow a command.
enum Cue<'a> {
    Bind,
    /// Giving variables their candidates' values again, at once or at a time.
    Hold(Vec<&'a Name>, Option<i64>),
}

fn own_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl<'a> Binding<'a> {
    pub fn new(experiment: &'a Experiment, candidates: &'a [Candidate], side_by_side: bool) -> Binding<'a> {
        let mut varied = BTreeMap::<_, Vec<_>>::new();
        for (instance, candidate) in (1..).zip(candidates) {
            candidate
                .iter()
                .for_each(|assignment| varied.entry(&assignment.name).or_default().push((instance, assignment)));
        }
        Binding {
            experiment,
            instances: side_by_side.then_some(candidates.len() as u32),
            unset: experiment.sets.iter().collect(),
            unbound: varied.keys().copied().collect(),
            varied,
            refusal: Diagnostics::default(),
            overridden: None,
            obstacle: None,
        }
    }

    /// Assigns the variables that have come to exist.
    pub fn bind(&mut self, host: &mut Host) -> Result<(), Error> {
        for assignment in std::mem::take(&mut self.unset) {
            if !self.offer(host, assignment)? {
                self.unset.push(assignment);
            }
        }
        for name in std::mem::take(&mut self.unbound) {
            let declared = host.runtime.catalog().find_variable(None, name).map(|(app, it)| app.full_name(&it.name));
            if let Some((count, variable)) = self.instances.zip(declared.as_ref().ok()) {
                host.runtime.vary(count, variable.clone())?;
            } else if declared.is_err() && !self.offer(host, self.varied[name][0].1)? {
                self.unbound.insert(name);
                continue;
            } else if self.instances.is_some() {
                return Err(Error::failure(*self.obstacle.insert("a pump's option is varied")));
            }
            self.assign(host, name, None)?;
        }
        Ok(())
    }

    /// Fails if a value is still waiting for its variable.
    pub fn check(&mut self) -> Result<(), Error> {
        if self.unset.is_empty() && self.unbound.is_empty() {
            Ok(())
        } else {
            Err(std::mem::take(&mut self.refusal).into())
        }
    }

    /// Says if the log has made the candidates alike.
    pub fn warning(&self) -> Option<Diagnostic> {
        let message = format!("the log sets `{}`, which replaces the value of every candidate", self.overridden?);
        Some(Diagnostic::warning(message).hint("with --hold, candidates keep their values"))
    }

    /// Makes an assignment if something is there to read it, and says whether something is.
    fn offer(&mut self, host: &mut Host, assignment: &Assignment) -> Result<bool, Error> {
        let declared = host.runtime.catalog().find_variable(None, &assignment.name).is_ok();
        let earlier = host.warnings.len();
        // Setting an option that no pump reads succeeds, with a warning.
        self.refusal = match assignment.apply(host, self.experiment.force) {
            Ok(()) if declared || host.warnings.len() == earlier => return Ok(true),
            Ok(()) => Diagnostics(host.warnings.drain(earlier..).map(|it| Diagnostic::error(it.brief())).collect()),
            Err(crate::Error::Refused(refusal)) if !declared => refusal,
            Err(error) => return Err(error.into()),
        };
        Ok(false)
    }

    fn assign(&self, host: &mut Host, name: &Name, at: Option<i64>) -> Result<(), crate::Error> {
        let (mut app, mut settings, mut kinds) = (None, Vec::new(), BTreeSet::new());
        for &(instance, assignment) in &self.varied[name] {
            let mut set = Set { at, ..assignment.to_set(host, self.experiment.force) };
            // Checking a type waits for the workers, so it is done once for each.
            set.keep_type &= set.values.iter().flat_map(|(_, value)| value).any(|it| kinds.insert(it.cell().kind()));
            if self.instances.is_none() {
                host.set(&set)?;
                continue;
            }
            let (owner, mut checked) = host.check_set(&set)?;
            checked.iter_mut().for_each(|setting| setting.scope.instance = instance);
            settings.append(&mut checked);
            app = owner;
        }
        match at {
            _ if settings.is_empty() => {}
            Some(time) => host.runtime.schedule(app.as_deref(), time, settings),
            None => host.runtime.change(settings),
        }
        Ok(())
    }

    /// Lets a segment happen, in epochs that are small enough to be copied for every candidate.
    pub fn feed(&mut self, host: &mut Host, Segment { arrivals, entries }: Segment) -> Result<(), Error> {
        let candidates = &host.runtime.graph()?.candidates;
        let most = if candidates.run_apart { MOST_COPIES / candidates.count as usize } else { usize::MAX };
        let play = |host: &mut Host, events: Range<usize>, entries: &mut Vec<Entry>| {
            host.feed(Segment { arrivals: arrivals.slice(events), entries: std::mem::take(entries) })?;
            host.runtime.flush()
        };
        let (mut start, mut waiting) = (0, Vec::new());
        for entry in entries.into_iter().map(Some).chain([None]) {
            let end = entry.as_ref().map_or(arrivals.len, |entry| entry.before);
            while end - start > most {
                play(host, start..start + most, &mut waiting)?;
                start += most;
            }
            let Some(entry) = entry else { break };
            let cue = self.cue(&entry.command);
            waiting.push(Entry { before: end - start, ..entry });
            if let Some(cue) = cue {
                play(host, std::mem::replace(&mut start, end)..end, &mut waiting)?;
                self.follow(host, cue)?;
            }
        }
        Ok(play(host, start..arrivals.len, &mut waiting)?)
    }

    fn cue(&mut self, command: &Command) -> Option<Cue<'a>> {
        let waits = !(self.unset.is_empty() && self.unbound.is_empty());
        let bound = self.varied.keys().copied().filter(|name| !self.unbound.contains(name));
        match command {
            Command::Snapshot(_) => {
                (self.unset, self.unbound) =
                    (self.experiment.sets.iter().collect(), self.varied.keys().copied().collect());
                Some(Cue::Bind)
            }
            Command::Deploy { .. } | Command::Sql(_) if waits => Some(Cue::Bind),
            Command::Sql(_) if self.experiment.hold && self.instances.is_none() => {
                Some(Cue::Hold(bound.collect(), None))
            }
            Command::Set(Set { values, key, at, .. }) => {
                let is_set = |name: &&Name| {
                    values.iter().any(|(set, _)| same_letters(own_name(set), own_name(name)))
                        && self.varied[*name].iter().any(|(_, assignment)| assignment.key == *key)
                };
                let names: Vec<_> = bound.filter(is_set).collect();
                let first = *names.first()?;
                if !self.experiment.hold {
                    self.overridden = Some(first);
                }
                self.experiment.hold.then_some(Cue::Hold(names, *at))
            }
            _ => None,
        }
    }

    fn follow(&mut self, host: &mut Host, cue: Cue<'_>) -> Result<(), Error> {
        let Cue::Hold(names, at) = cue else { return self.bind(host) };
        names.into_iter().try_for_each(|name| match self.assign(host, name, at) {
            Err(crate::Error::Failed(failed)) => Err(failed.into()),
            // The line itself was refused as well, or has taken the variable away.
            Ok(()) | Err(crate::Error::Refused(_)) => Ok(()),
        })
    }
}
