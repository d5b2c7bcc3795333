//! Gives the steps of a record to a host. Every process of a cluster does it with this code, and so stays in step.

use std::collections::VecDeque;
use std::ops::Range;

use weir_operators::data::{Lines, Name};
use weir_operators::dataflow::{Delivery, Failed, Settings};

use super::decode::Step;
use crate::Error;
use crate::catalog::Exits;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Entry, Host};
use crate::runtime::{Arrivals, Line, Part, Runtime};

/// What `_errors` gives as the file of a row. Its line is its position.
const JOURNAL: Name = Name::new_static("journal");

/// About how many positions make an epoch.
const EPOCH_POSITIONS: u64 = 4096;

/// A record on its way into a host.
pub(super) struct Playing {
    steps: VecDeque<Step>,
    /// The positions of the step in hand.
    positions: Range<u64>,
    /// The position of the step whose refusal is that of the record, if there is one.
    decisive: Option<u64>,
}

/// What has come of a step.
pub(super) enum Played {
    Events,
    Changed(Box<Entry>),
    /// It went to `_errors`, and this is what the sender should know.
    Rejected(Option<Diagnostic>),
}

/// Starts a host that delivers all that a server keeps.
pub(super) fn start_host(settings: Settings, deliver: impl FnMut(Delivery) + Send + 'static) -> Result<Host, Failed> {
    let mut host = Host::start(&Settings { report_changes: true, report_deadlines: true, ..settings }, deliver)?;
    host.runtime.set_exits(Exits::All)?;
    Ok(host)
}

/// Whether the events of a stream wait for, or move, a clock of their app's own.
pub(super) fn is_on_own_clock(runtime: &Runtime, stream: &str) -> bool {
    runtime.find_stream(stream).is_ok_and(|(app, _)| runtime.has_own_clock(&app.name))
}

impl Playing {
    /// Begins a record at the position `first`. If it is `live` and its first step is refused, so is the record, and
    /// nothing has changed. Any other step that is refused goes to `_errors`, as in a log.
    pub fn begin(host: &mut Host, first: u64, time: i64, steps: Vec<Step>, live: bool) -> Result<Playing, Failed> {
        host.advance(None, time)?;
        Ok(Playing { steps: steps.into(), positions: first..first, decisive: live.then_some(first) })
    }

    /// The next step for [`Playing::play`], with its positions.
    pub fn next(&mut self, host: &Host) -> Option<(Range<u64>, Step)> {
        let step = self.steps.pop_front()?;
        if let Some(runs) = runs_by_clock(&host.runtime, &step) {
            runs.into_iter().rev().for_each(|run| self.steps.push_front(run));
            return self.next(host);
        }
        self.positions = self.positions.end..self.positions.end + step.len();
        Some((self.positions.clone(), step))
    }

    /// Lets the step in hand happen.
    pub fn play(&self, host: &mut Host, step: Step) -> Result<Played, Error> {
        let position = self.positions.start;
        let entry = match step {
            Step::Events(arrivals) => return Ok(send(host, arrivals, position).map(|()| Played::Events)?),
            Step::Command(entry) => entry,
        };
        let diagnostics = match host.execute(entry.time, &entry.command) {
            Err(Error::Refused(diagnostics)) => diagnostics,
            outcome => return outcome.map(|()| Played::Changed(entry)),
        };
        forget_news(host);
        let is_bad_row = matches!(entry.command, Command::Rejected { .. });
        if self.decisive == Some(position) && !is_bad_row {
            return Err(Error::Refused(diagnostics));
        }
        let cause = diagnostics.brief();
        let warning = (!is_bad_row).then(|| format!("position {position} went to `_errors`: {cause}"));
        host.reject(Entry { line: Some(Line { file: JOURNAL, number: position }), ..*entry }, cause);
        Ok(Played::Rejected(warning.map(Diagnostic::warning)))
    }
}

/// Drops what the last command has left for the sender and for the history.
pub(super) fn forget_news(host: &mut Host) {
    host.warnings.clear();
    host.runtime.take_changes();
    host.sql.take_assignments();
}

/// Parts the events for the shared clock from those for an app's own, if a step has both. The former take one engine
/// position each, which is how their rows find their journal positions; the latter take any number.
fn runs_by_clock(runtime: &Runtime, step: &Step) -> Option<Vec<Step>> {
    let Step::Events(arrivals @ Arrivals { parts, .. }) = step else { return None };
    let has_own = |part: &Part| is_on_own_clock(runtime, &part.stream);
    let own = (parts.len() > 1).then(|| parts.iter().map(has_own).collect::<Vec<_>>());
    let own = own.filter(|own| own.contains(&!own[0]))?;
    let (places, mut done) = (arrivals.places(), 0);
    let run = |run: &[(usize, u32)]| {
        done += run.len();
        Step::Events(arrivals.slice(done - run.len()..done))
    };
    Some(places.chunk_by(|a, b| own[a.0] == own[b.0]).map(run).collect())
}

fn send(host: &mut Host, mut arrivals: Arrivals, first: u64) -> Result<(), Failed> {
    for part in &mut arrivals.parts {
        part.origin = Some((JOURNAL, Lines { first, offsets: Some(part.batch.positions.clone()) }));
    }
    host.send(arrivals)?;
    if host.runtime.unflushed() >= EPOCH_POSITIONS { host.runtime.flush() } else { Ok(()) }
}
