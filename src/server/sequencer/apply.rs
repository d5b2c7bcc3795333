//! Applies a record to the host. Recovery does it with the same code, and so gives each row the same position.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use weir_operators::control::Setting;
use weir_operators::data::{Lines, Name};
use weir_operators::dataflow::Failed;

use super::{Halt, Sequencer};
use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Entry};
use crate::journal::Record;
use crate::runtime::{Arrivals, Line, Part};
use crate::server::decode::Step;
use crate::server::history::Change;
use crate::server::publisher::{Mark, Note};
use crate::server::submission::Place;
use crate::server::{Reason, Receipt};

/// What `_errors` gives as the file of a row. Its line is its position.
const JOURNAL: Name = Name::new_static("journal");

/// About how many events make an epoch.
const EPOCH_EVENTS: u64 = 4096;

type Dated = Vec<(Option<i64>, Setting)>;

impl Sequencer {
    /// Applies a record. If it is `live` and its first step is refused, so is the record, and nothing has changed. Any
    /// other step that is refused goes to `_errors`, as in a log.
    pub(super) fn apply(&mut self, record: &Record, steps: Vec<Step>, live: bool) -> Result<Receipt, Halt> {
        let Range { start: first, end } = record.positions;
        let place = Place { position: end - 1, first, events: 0, time: record.time };
        let mut receipt = Receipt { place, ..Receipt::default() };
        self.mark(first..first + 1);
        self.host.advance(None, record.time)?;
        let mut position = first;
        let mut steps = VecDeque::from(steps);
        while let Some(step) = steps.pop_front() {
            if let Some(runs) = self.runs_by_clock(&step) {
                runs.into_iter().rev().for_each(|run| steps.push_front(run));
                continue;
            }
            let positions = position..position + step.len();
            self.mark(positions.clone());
            match step {
                Step::Events(arrivals) => {
                    receipt.place.events += arrivals.len as u64;
                    self.send(arrivals, position)?;
                }
                Step::Command(entry) => match self.host.execute(entry.time, &entry.command) {
                    Ok(()) => self.changed(record, &entry, position, live, &mut receipt)?,
                    Err(Error::Failed(failed)) => return Err(failed.into()),
                    Err(Error::Refused(diagnostics)) => {
                        let is_bad_row = matches!(entry.command, Command::Rejected { .. });
                        self.host.warnings.clear();
                        self.take_settings();
                        if live && position == first && !is_bad_row {
                            return Err(Reason::Invalid.with(diagnostics).into());
                        }
                        let warning = format!("position {position} went to `_errors`: {}", diagnostics.brief());
                        receipt.warnings.extend((!is_bad_row).then(|| Diagnostic::warning(warning)));
                        let line = Some(Line { file: JOURNAL, number: position });
                        self.host.reject(Entry { line, ..*entry }, diagnostics.brief());
                    }
                },
            }
            position = positions.end;
        }
        self.ledger.enter(record, receipt.place);
        self.checkpoints.count(record);
        Ok(receipt)
    }

    /// Says that what happens next belongs to these positions of the journal.
    pub(super) fn mark(&self, positions: Range<u64>) {
        let (engine, marks) = (self.host.runtime.position(), &mut self.board.lock().marks);
        marks.pop_if(|last| last.engine == engine);
        marks.push(Mark { engine, positions });
    }

    /// Parts the events for the shared clock from those for an app's own, if a step has both. The former take one engine
    /// position each, which is how their rows find their journal positions; the latter take any number.
    fn runs_by_clock(&self, step: &Step) -> Option<Vec<Step>> {
        let Step::Events(arrivals @ Arrivals { parts, .. }) = step else { return None };
        let runtime = Some(&self.host.runtime).filter(|_| parts.len() > 1)?;
        let has_own =
            |part: &Part| runtime.find_stream(&part.stream).is_ok_and(|(app, _)| runtime.has_own_clock(&app.name));
        let own = Some(parts.iter().map(has_own).collect::<Vec<_>>()).filter(|own| own.contains(&!own[0]))?;
        let (places, mut done) = (arrivals.places(), 0);
        let run = |run: &[(usize, u32)]| {
            done += run.len();
            Step::Events(arrivals.slice(done - run.len()..done))
        };
        Some(places.chunk_by(|a, b| own[a.0] == own[b.0]).map(run).collect())
    }

    fn send(&mut self, mut arrivals: Arrivals, first: u64) -> Result<(), Failed> {
        for part in &mut arrivals.parts {
            part.origin = Some((JOURNAL, Lines { first, offsets: Some(part.batch.positions.clone()) }));
        }
        self.unflushed += arrivals.len as u64;
        self.host.send(arrivals)?;
        if self.unflushed >= EPOCH_EVENTS { self.flush() } else { Ok(()) }
    }

    /// Takes note of a command that has applied.
    fn changed(
        &mut self,
        record: &Record,
        entry: &Entry,
        position: u64,
        live: bool,
        receipt: &mut Receipt,
    ) -> Result<(), Failed> {
        receipt.warnings.append(&mut self.host.warnings);
        if matches!(entry.command, Command::Tick(_)) {
            return Ok(());
        }
        if entry.command.restructures() {
            self.restructured = true;
            self.ledger.restructure(self.host.runtime.catalog(), position, record.author.trusted);
        }
        let (author, (mut settings, mut options)) = (&record.author, self.take_settings());
        let date = settings.last().and_then(|(at, _)| *at);
        receipt.place.time = date.unwrap_or(record.time);
        receipt.replies.append(&mut self.host.replies);
        // The other settings are how options and terms are kept.
        let catalog = self.host.runtime.catalog();
        let is_declared = |it: &Setting| it.scope.instance == 0 && catalog.find_variable(None, &it.variable).is_ok();
        settings.retain(|(_, setting)| is_declared(setting));
        options.iter_mut().for_each(|(at, _)| *at = at.or(date));
        settings.append(&mut options);
        let app = self.deployed_by(&entry.command);
        let of_command = Change::by(author, record.time).of_command(entry, app.as_deref());
        let of_settings =
            settings.iter().map(|(at, it)| Change { at: *at, ..Change::by(author, record.time).of_setting(it) });
        let (mut lines, mut count) = (Vec::new(), 0);
        for change in of_command.into_iter().chain(of_settings) {
            change.write(position, &mut lines);
            count += 1;
        }
        if live {
            self.server.0.metrics.changes.fetch_add(1, Relaxed);
            if let Some(app) = app {
                tracing::info!(%app, position, origin = %author.origin, "deployed");
            }
        }
        if count > 0 { self.note(Note::History(lines, count, position)) } else { Ok(()) }
    }

    /// The settings of variables and of pump options that the last command made, each with its time if it has one.
    fn take_settings(&mut self) -> (Dated, Dated) {
        (self.host.runtime.take_changes(), self.host.sql.take_assignments())
    }

    /// The app that a deployment was of.
    fn deployed_by(&self, command: &Command) -> Option<Name> {
        let Command::Deploy { app, text, .. } = command else { return None };
        let with_text = || self.host.runtime.catalog().apps.iter().find(|app| app.text.as_deref() == Some(text));
        app.clone().or_else(|| with_text().map(|app| app.name.clone()))
    }
}
