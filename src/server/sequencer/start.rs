//! Recovery, and the life of the sequencer's and the publisher's threads.

use std::fs::File;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use tokio::sync::watch;
use weir_operators::dataflow::{Failed, Settings};

use super::{Message, Sequencer, answer, checkpoint};
use crate::catalog::Exits;
use crate::host::{Checkpoint, Host};
use crate::journal::{FIRST_POSITION, Folder, Journal, Output, Reader, Stored};
use crate::run::Error;
use crate::server::decode::decode;
use crate::server::handle::Shared;
use crate::server::metrics::Metrics;
use crate::server::publisher::{Post, Publisher, SharedBoard};
use crate::server::{Config, Server};

/// The stack of a thread that compiles programs or walks values, which are nested no deeper than their parsers allow.
const STACK_BYTES: usize = 16 << 20;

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

fn spawn<T: Send + 'static>(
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
        let ledger = stored.as_ref().map(Stored::ledger).transpose()?.unwrap_or_default();
        let saved_output = stored.as_mut().map(|stored| std::mem::take(&mut stored.output)).unwrap_or_default();
        let output = Output::open(&folder, saved_output, config.retain)?;
        let (settings, deliveries) =
            (Settings { report_changes: true, report_deadlines: true, ..config.settings.clone() }, posts.clone());
        let mut host = Host::start(&settings, move |delivery| _ = deliveries.send(Post::Delivery(delivery)))?;
        host.runtime.set_exits(Exits::All)?;
        let (inbox, messages) = crossbeam_channel::unbounded();
        let server = Server(Arc::new(Shared {
            config,
            folder,
            output,
            metrics: Metrics::new(),
            statuses: Default::default(),
            inbox,
            pool: host.runtime.pool().clone(),
            outline: watch::Sender::default(),
            durable: 0.into(),
            visible: watch::Sender::default(),
            stopping: watch::Sender::default(),
        }));
        let sequencer = Sequencer {
            host,
            ledger,
            server,
            journal,
            board: SharedBoard::default(),
            posts,
            replies: Vec::new(),
            unflushed: 0,
            restructured: true,
            full: false,
            silences: Default::default(),
            checkpoints: checkpoint::Schedule::new(),
        };
        Ok((sequencer, messages, stored))
    }

    /// Restores the checkpoint, and applies the records after it. Returns how many positions those had.
    fn recover(&mut self, stored: Option<Stored>) -> Result<u64, Failed> {
        let positions = stored.as_ref().map_or(FIRST_POSITION, |stored| stored.position)..self.journal.position();
        self.mark(positions.start - 1..positions.start);
        if let Some(Stored { host, position, .. }) = stored {
            let restored = Checkpoint::from_bytes(&host).and_then(|checkpoint| self.host.restore(checkpoint));
            restored.map_err(|error| {
                Failed(format!("the checkpoint at position {position} cannot be restored: {error}"))
            })?;
        }
        self.host.order_by_event_time()?;
        for record in Reader::open(&self.server.0.folder, positions.clone())? {
            let record = record?;
            if self.restructured && record.items.iter().any(|item| item.body().len() > 1 << 12) {
                self.update_outline()?;
            }
            let outline = self.server.outline();
            let steps = decode(&record.items, |stream| outline.wanted(stream));
            let steps = steps.ok().filter(|steps| {
                steps.iter().map(|step| step.len()).sum::<u64>() == record.positions.end - record.positions.start
            });
            let unreadable =
                || Failed(format!("the record at position {} no longer reads as it did", record.positions.start));
            answer(self.apply(&record, steps.ok_or_else(unreadable)?, false))?.map_err(|_| unreadable())?;
        }
        self.flush()?;
        self.announce()?;
        self.host.runtime.drain()?;
        Ok(positions.end - positions.start)
    }
}
