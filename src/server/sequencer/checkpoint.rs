//! When checkpoints are taken. The sequencer only begins one; a thread of its own waits for the state and writes it.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use weir_operators::dataflow::Failed;

use super::Sequencer;
use crate::host::Checkpoint;
use crate::journal::{self, Record, SavedOutput, Stored};
use crate::server::ledger::Ledger;
use crate::server::publisher::Note;
use crate::server::{Config, Server};

/// The bytes that a record counts as, beyond its body.
const RECORD_WORK: u64 = 256;

/// How long the journal may be ahead of the last checkpoint.
const PERIOD: Duration = Duration::from_secs(60);

/// How long to wait after a checkpoint has failed.
const RETRY: Duration = Duration::from_secs(5);

/// Into how many segments the retained journal is cut.
const SEGMENTS: u64 = 8;

pub(super) struct Schedule {
    /// The work of a recovery from the last checkpoint, in bytes of journal.
    work: u64,
    began: Instant,
    /// The size of the last checkpoint; none if it failed.
    size: Option<u64>,
    writer: Option<JoinHandle<Option<u64>>>,
}

impl Schedule {
    pub fn new() -> Schedule {
        Schedule { work: 0, began: Instant::now(), size: Some(0), writer: None }
    }

    pub fn count(&mut self, record: &Record) {
        self.work += RECORD_WORK + record.items.iter().map(|item| item.body().len() as u64).sum::<u64>();
    }

    pub fn wait(&mut self) {
        if let Some(writer) = self.writer.take() {
            self.size = writer.join().ok().flatten();
        }
    }
}

impl Sequencer {
    /// Begins a checkpoint, if one is due and none is being written. The journal has been synced.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<(), Failed> {
        let schedule = &mut self.checkpoints;
        if schedule.writer.as_ref().is_some_and(|writer| !writer.is_finished()) {
            return Ok(());
        }
        schedule.wait();
        let &Config { retain, checkpoint_every: every, .. } = self.server.config();
        let roll = self.journal.segment_bytes() >= retain / SEGMENTS;
        let due = match (schedule.size, schedule.began.elapsed()) {
            (None, waited) => waited >= RETRY,
            (Some(size), waited) => {
                schedule.work > 0 && (roll || waited >= PERIOD || schedule.work >= every.max(2 * size))
            }
        };
        if let Some(Err(error)) = (due && roll).then(|| self.journal.roll()) {
            tracing::warn!(%error, "cannot start a new segment of the journal");
        }
        if due { self.checkpoint() } else { Ok(()) }
    }

    /// Writes a checkpoint, so that the next start has nothing to replay.
    pub(super) fn last_checkpoint(&mut self) -> Result<(), Failed> {
        self.checkpoints.wait();
        if self.checkpoints.work > 0 || self.checkpoints.size.is_none() {
            self.checkpoint()?;
        }
        self.checkpoints.wait();
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<(), Failed> {
        let (host, (reply, output)) = (self.host.checkpoint()?, crossbeam_channel::bounded(1));
        self.note(Note::Save(reply))?;
        let (server, position, ledger) = (self.server.clone(), self.journal.position(), self.ledger.clone());
        let writer = std::thread::Builder::new().name("checkpoint".into()).spawn(move || {
            // Whatever stops the workers before they have given their state is reported by the sequencer.
            let (host, output) = (host.wait().ok()?, output.recv().ok()?);
            let written = write(&server, position, &host, output, &ledger);
            let metrics = &server.0.metrics;
            if written.is_ok() { &metrics.checkpoints } else { &metrics.failed_checkpoints }.fetch_add(1, Relaxed);
            written.inspect_err(|error| tracing::error!(%error, position, "cannot write a checkpoint")).ok()
        });
        self.checkpoints = Schedule { writer: writer.ok(), size: None, ..Schedule::new() };
        Ok(())
    }
}

/// Writes a checkpoint, trims the journal, and returns the checkpoint's size.
fn write(
    server: &Server,
    position: u64,
    host: &Checkpoint,
    output: Result<SavedOutput, journal::Error>,
    ledger: &Ledger,
) -> Result<u64, Box<dyn std::error::Error>> {
    let (host, output) = (host.to_bytes()?, output?);
    Stored::write(&server.0.folder, position, &output, ledger, &host)?;
    server.output().saved(&output);
    server.0.folder.trim(server.config().retain)?;
    tracing::debug!(position, bytes = host.len(), "wrote a checkpoint");
    Ok(host.len() as u64)
}
