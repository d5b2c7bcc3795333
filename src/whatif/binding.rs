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
    /// The Wisdom variables that have had their values, with their full names. Those of an app that is removed wait
    /// again, but need not return.
    declared: BTreeMap<&'a Name, Name>,
    /// Why the last of those had to wait.
    refusal: Diagnostics,
    /// A varied variable that the log has set.
    overridden: Option<&'a Name>,
    /// Why the candidates cannot be instances, if that has come to light here.
    pub obstacle: Option<&'static str>,
}

/// The full name of a Wisdom variable, if just one answers to `name`.
fn full_name(host: &Host, name: &str) -> Option<Name> {
    host.runtime.catalog().find_variable(None, name).ok().map(|(app, it)| app.full_name(&it.name))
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
            declared: BTreeMap::new(),
            refusal: Diagnostics::default(),
            overridden: None,
            obstacle: None,
        }
    }

    /// Assigns the variables that have come to exist. With `--hold`, it holds them.
    pub fn bind(&mut self, host: &mut Host) -> Result<(), Error> {
        let gone: Vec<_> =
            self.declared.iter().filter(|(_, full)| full_name(host, full).is_none()).map(|(name, _)| *name).collect();
        self.unbound.extend(gone.iter().filter(|name| self.varied.contains_key(*name)));
        self.unset.retain(|assignment| !gone.contains(&&assignment.name));
        self.unset.extend(self.experiment.sets.iter().filter(|assignment| gone.contains(&&assignment.name)));
        let names = self.varied.keys().copied().chain(self.experiment.sets.iter().map(|assignment| &assignment.name));
        self.declared.extend(names.filter_map(|name| Some((name, full_name(host, name)?))));
        for assignment in std::mem::take(&mut self.unset) {
            if !self.offer(host, assignment)? {
                self.unset.push(assignment);
            }
        }
        if self.experiment.hold {
            host.runtime.hold(true);
            // SQL may have made more pumps that read an option, or have dropped the only one.
            let bound =
                self.varied.keys().filter(|name| !self.unbound.contains(*name) && !self.declared.contains_key(*name));
            for name in bound {
                if let Err(crate::Error::Failed(failed)) = self.assign(host, name) {
                    return Err(failed.into());
                }
            }
        }
        let bound = std::mem::take(&mut self.unbound).into_iter().try_for_each(|name| self.bind_one(host, name));
        host.runtime.hold(false);
        bound
    }

    fn bind_one(&mut self, host: &mut Host, name: &'a Name) -> Result<(), Error> {
        let declared = full_name(host, name);
        if let Some((count, variable)) = self.instances.zip(declared.as_ref()) {
            host.runtime.vary(count, variable.clone())?;
        } else if declared.is_none() && !self.offer(host, self.varied[name][0].1)? {
            self.unbound.insert(name);
            return Ok(());
        } else if self.instances.is_some() {
            return Err(Error::failure(*self.obstacle.insert("a pump's option is varied")));
        }
        Ok(self.assign(host, name)?)
    }

    /// Fails if a value has never found its variable.
    pub fn check(&mut self) -> Result<(), Error> {
        let mut waiting = self.unset.iter().map(|assignment| &assignment.name).chain(self.unbound.iter().copied());
        if waiting.all(|name| self.declared.contains_key(name)) {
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

    fn assign(&self, host: &mut Host, name: &Name) -> Result<(), crate::Error> {
        let (mut settings, mut kinds) = (Vec::new(), BTreeSet::new());
        for &(instance, assignment) in &self.varied[name] {
            let mut set = assignment.to_set(host, self.experiment.force);
            // Checking a type waits for the workers, so it is done once for each.
            set.keep_type &= set.values.iter().flat_map(|(_, value)| value).any(|it| kinds.insert(it.cell().kind()));
            if self.instances.is_none() {
                host.set(&set)?;
                continue;
            }
            let (_, mut checked) = host.check_set(&set)?;
            checked.iter_mut().for_each(|setting| setting.scope.instance = instance);
            settings.append(&mut checked);
        }
        if !settings.is_empty() {
            host.runtime.change(settings);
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
            let binds = self.binds_after(&entry.command);
            waiting.push(Entry { before: end - start, ..entry });
            if binds {
                play(host, std::mem::replace(&mut start, end)..end, &mut waiting)?;
                self.bind(host)?;
            }
        }
        Ok(play(host, start..arrivals.len, &mut waiting)?)
    }

    /// Takes note of a command, and says whether it can change which variables there are to assign.
    fn binds_after(&mut self, command: &Command) -> bool {
        let waits = !(self.unset.is_empty() && self.unbound.is_empty());
        match command {
            Command::Snapshot(_) => {
                (self.unset, self.unbound) =
                    (self.experiment.sets.iter().collect(), self.varied.keys().copied().collect());
                true
            }
            Command::Deploy { .. } | Command::Undeploy(_) => true,
            Command::Sql(_) => waits || self.experiment.hold && self.instances.is_none(),
            Command::Set(Set { values, key, .. }) if !self.experiment.hold => {
                let is_set = |name: &&Name| {
                    !self.unbound.contains(name)
                        && values.iter().any(|(set, _)| same_letters(own_name(set), own_name(name)))
                        && self.varied[*name].iter().any(|(_, assignment)| assignment.key == *key)
                };
                self.overridden = self.varied.keys().copied().find(is_set).or(self.overridden);
                false
            }
            _ => false,
        }
    }
}
