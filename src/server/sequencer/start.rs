//! Recovery, and the life of the sequencer's and the publisher's threads.

use std::fs::File;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use tokio::sync::watch;
use weir_operators::dataflow::{Failed, Settings};

use super::{Message, Sequencer, answer, checkpoint};
use crate::host::{Checkpoint, Host};
use crate::journal::{FIRST_POSITION, Folder, Journal, Output, Reader, Record, Stored};
use crate::run::Error;
use crate::server::decode::{Step, decode};
use crate::server::handle::Shared;
use crate::server::metrics::Metrics;
use crate::server::publisher::{Post, Publisher, SharedBoard};
use crate::server::{Config, Outline, Server, play};

/// The stack of a thread that compiles programs or walks values, which are nested no deeper than their parsers allow.
pub const STACK_BYTES: usize = 16 << 20;

/// The threads of a running server.
pub struct Threads {
    sequencer: JoinHandle<Result<(), Failed>>,
    publisher: JoinHandle<()>,
    posts: Sender<Post>,
    _lock: File,
}

/// Stops the server when a thread that it cannot do without ends, however it ends.
struct Vital(Server);

impl Drop for Vital {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Takes the state folder, recovers from it, and starts the threads.
pub fn start(config: Config) -> Result<(Server, Threads), Error> {
    let (began, folder) = (Instant::now(), Folder::new(&config.state));
    let lock = folder.lock().map_err(Failed::from)?;
    let (posts, post_queue) = crossbeam_channel::unbounded();
    let (mut sequencer, inbox, stored) = Sequencer::open(config, folder, posts.clone())?;
    let (server, publisher) =
        (sequencer.server.clone(), Publisher::new(sequencer.server.clone(), sequencer.board.clone()));
    let publisher = spawn("publisher", &server, move || publisher.run(&post_queue))?;
    let (recovered, recovery) = crossbeam_channel::bounded(1);
    let sequencer = spawn("sequencer", &server, move || {
        _ = recovered.send(sequencer.recover(stored)?);
        let outcome = sequencer.run(&inbox);
        sequencer.checkpoints.wait();
        outcome
    })?;
    let threads = Threads { sequencer, publisher, posts, _lock: lock };
    let Ok(replayed) = recovery.recv() else {
        return Err(threads.finish(&server).err().unwrap_or_else(|| Error::failure("the recovery stopped")));
    };
    let millis = began.elapsed().as_millis() as u64;
    tracing::info!(state = %server.config().state.display(), replayed, millis, "recovered");
    Ok((server, threads))
}

/// Starts a thread that the server cannot do without.
pub fn spawn<T: Send + 'static>(
    name: &str,
    server: &Server,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let vital = Vital(server.clone());
    let thread = std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || {
        let _vital = vital;
        work()
    });
    thread.map_err(|error| Error::failure(format!("cannot start the {name}: {error}")))
}

impl Threads {
    /// Lets the sequencer finish what it has been given, and waits for the threads.
    pub fn finish(self, server: &Server) -> Result<(), Error> {
        _ = server.tell(Message::Stop);
        let outcome = self.sequencer.join();
        _ = self.posts.send(Post::Stop);
        match (outcome, self.publisher.join()) {
            (Ok(outcome), Ok(())) => Ok(outcome?),
            _ => Err(Error::failure("a thread of the server panicked")),
        }
    }
}

impl Sequencer {
    fn open(
        config: Config,
        folder: Folder,
        posts: Sender<Post>,
    ) -> Result<(Sequencer, Receiver<Message>, Option<Stored>), Failed> {
        let ((journal, torn), mut stored) = (Journal::open(&folder)?, Stored::latest(&folder)?);
        if torn > 0 {
            tracing::warn!(bytes = torn, "cut a torn tail off the journal; it had not been acknowledged");
        }
        stored.iter().try_for_each(|stored| stored.check_journal(&folder, journal.position()))?;
        let saved_output = stored.as_mut().map(|stored| std::mem::take(&mut stored.output)).unwrap_or_default();
        let output = Output::open(&folder, saved_output, config.retain)?;
        let host = start_host(config.settings.clone(), &posts)?;
        let (inbox, messages) = crossbeam_channel::unbounded();
        let server = Server(Arc::new(Shared {
            config,
            folder,
            output,
            metrics: Metrics::new(),
            statuses: Default::default(),
            inbox,
            pool: watch::Sender::new(host.runtime.pool().clone()),
            standing: watch::Sender::default(),
            outline: watch::Sender::default(),
            durable: 0.into(),
            visible: watch::Sender::default(),
            stopping: watch::Sender::default(),
        }));
        let sequencer = Sequencer {
            host,
            team: None,
            ledger: Default::default(),
            server,
            journal,
            board: SharedBoard::default(),
            posts,
            replies: Vec::new(),
            restructured: true,
            full: false,
            silences: Default::default(),
            checkpoints: checkpoint::Schedule::new(),
        };
        Ok((sequencer, messages, stored))
    }

    /// Returns how many positions were replayed.
    fn recover(&mut self, stored: Option<Stored>) -> Result<u64, Failed> {
        let replayed = self.replay(stored, self.journal.position())?;
        self.announce()?;
        Ok(replayed)
    }

    /// Has a new host restore a checkpoint, and apply the records from there to `end`. Returns how many positions those had.
    pub(super) fn replay(&mut self, stored: Option<Stored>, end: u64) -> Result<u64, Failed> {
        let start = stored.as_ref().map_or(FIRST_POSITION, |stored| stored.position);
        self.ledger = stored.as_ref().map(Stored::ledger).transpose()?.unwrap_or_default();
        self.restore(stored.map(|stored| stored.host).as_deref(), start)?;
        // Others must not see what was deployed in the past.
        let mut outline = Outline::default();
        for record in Reader::open(&self.server.0.folder, start..end)? {
            let record = record?;
            let is_large = record.items.iter().any(|item| item.body().len() > 1 << 12);
            if is_large && std::mem::take(&mut self.restructured) {
                let graph = self.host.runtime.graph()?.clone();
                outline = Outline::new(self.host.runtime.catalog().clone(), graph, Vec::new());
            }
            answer(self.apply(&record, reread(&record, &outline)?, false))?.map_err(|_| unreadable(&record))?;
        }
        self.restructured = true;
        self.host.runtime.drain()?;
        Ok(end - start)
    }

    /// Has a new host go on from the state before `position`, if there is any.
    pub(super) fn restore(&mut self, checkpoint: Option<&[u8]>, position: u64) -> Result<(), Failed> {
        self.mark(position - 1..position);
        let restored = checkpoint.map_or(Ok(()), |bytes| self.host.restore(Checkpoint::from_bytes(bytes)?));
        restored
            .map_err(|error| Failed(format!("the checkpoint at position {position} cannot be restored: {error}")))?;
        self.host.order_by_event_time()
    }
}

/// Starts a host whose deliveries go to the publisher.
pub(super) fn start_host(settings: Settings, posts: &Sender<Post>) -> Result<Host, Failed> {
    let posts = posts.clone();
    play::start_host(settings, move |delivery| _ = posts.send(Post::Delivery(delivery)))
}

/// The steps of a record that is in the journal.
pub(super) fn reread(record: &Record, outline: &Outline) -> Result<Vec<Step>, Failed> {
    let fits =
        |steps: &Vec<Step>| record.positions.start + steps.iter().map(Step::len).sum::<u64>() == record.positions.end;
    decode(&record.items, |stream| outline.wanted(stream)).ok().filter(fits).ok_or_else(|| unreadable(record))
}

fn unreadable(record: &Record) -> Failed {
    Failed(format!("the record at position {} no longer reads as it did", record.positions.start))
}
