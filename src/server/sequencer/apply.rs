//! Applies a record to the host. Recovery does it with the same code, and so gives each row the same position.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use weir_operators::control::Setting;
use weir_operators::data::Name;
use weir_operators::dataflow::Failed;

use super::{Halt, Sequencer};
use crate::host::{Command, Entry};
use crate::journal::Record;
use crate::server::Receipt;
use crate::server::decode::Step;
use crate::server::history::Change;
use crate::server::play::{Played, Playing};
use crate::server::publisher::{Mark, Note};
use crate::server::submission::Place;

impl Sequencer {
    /// Applies a record that has just been written, on every process.
    pub(super) fn apply_live(&mut self, record: &Record, mut steps: Vec<Step>) -> Result<Receipt, Halt> {
        self.team.iter_mut().for_each(|team| team.deal(&self.host.runtime, record, &mut steps));
        self.as_ordered(|sequencer| sequencer.apply(record, steps, true))
    }

    /// Applies a record: see [`Playing::begin`].
    pub(super) fn apply(&mut self, record: &Record, steps: Vec<Step>, live: bool) -> Result<Receipt, Halt> {
        let Range { start: first, end } = record.positions;
        let place = Place { position: end - 1, first, events: 0, time: record.time };
        let mut receipt = Receipt { place, ..Receipt::default() };
        self.mark(first..first + 1);
        let mut playing = Playing::begin(&mut self.host, first, record.time, steps, live)?;
        while let Some((positions, step)) = playing.next(&self.host) {
            self.mark(positions.clone());
            match playing.play(&mut self.host, step)? {
                Played::Events => receipt.place.events += positions.end - positions.start,
                Played::Changed(entry) => self.changed(record, &entry, positions.start, live, &mut receipt)?,
                Played::Rejected(warning) => receipt.warnings.extend(warning),
            }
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
        let (author, mut settings, mut options) =
            (&record.author, self.host.runtime.take_changes(), self.host.sql.take_assignments());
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

    /// The app that a deployment was of.
    fn deployed_by(&self, command: &Command) -> Option<Name> {
        let Command::Deploy { app, text, .. } = command else { return None };
        let with_text = || self.host.runtime.catalog().apps.iter().find(|app| app.text.as_deref() == Some(text));
        app.clone().or_else(|| with_text().map(|app| app.name.clone()))
    }
}
