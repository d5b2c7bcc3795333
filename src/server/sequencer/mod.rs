//! The thread that owns the host and the journal. The order in which it takes requests is the total order.
//!
//! It takes all the requests that are waiting, and for each checks it, writes it and applies it. Then it hands the
//! epoch to the workers, syncs the journal once for them all, and replies. A record is written before it is applied, so
//! a full disk refuses a request that has changed nothing.

mod apply;
mod check;
mod checkpoint;
mod handover;
mod start;
mod ticks;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use tokio::sync::oneshot;
use weir_operators::data::Name;
use weir_operators::dataflow::Failed;

pub(super) use start::{STACK_BYTES, spawn, start};

use super::cluster::Team;
use super::decode::{Step, decode};
use super::ledger::Ledger;
use super::publisher::{Note, Post, SharedBoard};
use super::{Outline, Reason, Receipt, Refusal, Server, Submission, wall_clock};
use crate::format::Wanted;
use crate::host::Host;
use crate::journal::{self, Author, Item, Journal, Record, Token};

/// The most requests, and about the most bytes, that share a sync.
const GROUP: (usize, u64) = (4096, 16 << 20);

pub(super) enum Message {
    /// A request, the moment at which it came, and where to reply.
    Submit(Box<Request>, Instant, Reply),
    Inspect(Inspection),
    /// The cluster has formed.
    Join(Team),
    /// The deadlines have changed, or the cluster has broken up.
    Wake,
    Stop,
}

type Reply = oneshot::Sender<Result<Receipt, Refusal>>;

type Inspection = Box<dyn FnOnce(&mut Sequencer) + Send>;

pub(super) struct Request {
    pub submission: Submission,
    pub steps: Vec<Step>,
    pub token: Option<Token>,
}

pub(super) struct Sequencer {
    pub host: Host,
    /// The helpers, while the host spans a cluster. They are dropped after it.
    team: Option<Team>,
    pub ledger: Ledger,
    server: Server,
    journal: Journal,
    board: SharedBoard,
    posts: Sender<Post>,
    /// The replies that wait for the next sync. A refusal waits too, since it may tell of what came before it.
    replies: Vec<(Instant, Reply, Result<Receipt, Refusal>)>,
    /// Whether the apps may have changed since the outline was made.
    restructured: bool,
    /// Whether the last write to the journal failed.
    pub full: bool,
    silences: ticks::Silences,
    checkpoints: checkpoint::Schedule,
}

/// Why a request went no further.
enum Halt {
    Refused(Refusal),
    /// The server cannot go on.
    Failed(Failed),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Halt {
        Halt::Refused(refusal)
    }
}

impl From<Failed> for Halt {
    fn from(failed: Failed) -> Halt {
        Halt::Failed(failed)
    }
}

impl From<crate::Error> for Halt {
    fn from(error: crate::Error) -> Halt {
        match error {
            crate::Error::Failed(failed) => failed.into(),
            refused => Halt::Refused(refused.into()),
        }
    }
}

/// Sets apart a failure, after which nothing can go on, from an answer.
fn answer<T>(outcome: Result<T, Halt>) -> Result<Result<T, Refusal>, Failed> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Refused(refusal)) => Ok(Err(refusal)),
        Err(Halt::Failed(failed)) => Err(failed),
    }
}

impl Sequencer {
    /// Serves until it is told to stop, and then writes a checkpoint.
    fn run(&mut self, inbox: &Receiver<Message>) -> Result<(), Failed> {
        let mut stopped = false;
        while !stopped {
            let first = inbox.recv_timeout(self.time_to_tick()).ok();
            let (start, mut inspections, mut team) = (self.journal.segment_bytes(), Vec::new(), None);
            for message in first.into_iter().chain(inbox.try_iter()).take(GROUP.0) {
                match message {
                    Message::Submit(request, received, reply) => {
                        let outcome = answer(self.accept(*request))?;
                        self.replies.push((received, reply, outcome));
                    }
                    Message::Inspect(inspection) => inspections.push(inspection),
                    Message::Join(formed) => team = Some(formed),
                    Message::Wake => {}
                    Message::Stop => stopped = true,
                }
                if self.journal.segment_bytes() - start >= GROUP.1 {
                    break;
                }
            }
            self.tick_what_is_due()?;
            self.commit()?;
            for inspection in inspections {
                inspection(self);
                if self.loss().is_some() {
                    self.commit()?;
                }
            }
            team.map_or(Ok(()), |team| self.join(team))?;
            self.despite_loss(0, Sequencer::checkpoint_if_due)?;
        }
        self.despite_loss(0, Sequencer::last_checkpoint)
    }

    fn accept(&mut self, Request { mut submission, steps, token }: Request) -> Result<Receipt, Halt> {
        if let Some(place) = self.ledger.recall(token)? {
            return Ok(Receipt { place, repeated: true, ..Receipt::default() });
        }
        if submission.only_if.take().is_some_and(|condition| !condition.0(&mut self.host)) {
            return Err(Reason::Conflict.because("the condition of the submission does not hold").into());
        }
        let time = self.arrival_time();
        if steps.is_empty() {
            let (submission, steps) =
                (Submission { items: vec![tick_line(None, time)], ..submission }, tick_steps(None, time)?);
            return self.accept(Request { submission, steps, token });
        }
        self.despite_loss(0, |sequencer| sequencer.check(&mut submission, &steps, time))?;
        let Submission { author, items, offsets, .. } = submission;
        let receipt = self.write(Record { positions: 0..0, time, author, token, offsets, items }, steps)?;
        self.server.0.metrics.events.fetch_add(receipt.place.events, Relaxed);
        Ok(receipt)
    }

    /// The time for a record: the wall clock's, unless the shared clock is ahead of that.
    fn arrival_time(&self) -> i64 {
        wall_clock().max(self.host.runtime.now(None).unwrap_or(i64::MIN))
    }

    /// Journals a move of the shared clock to `arrival`, and of an app's own to a time.
    fn tick(&mut self, arrival: i64, own: Option<(&Name, i64)>) -> Result<(), Halt> {
        let (app, time) = own.map_or((None, arrival), |(app, time)| (Some(app), time));
        let (author, items) = (Author::default(), vec![tick_line(app, time)]);
        let record = Record { positions: 0..0, time: arrival, author, token: None, offsets: Vec::new(), items };
        self.write(record, tick_steps(app, time)?).map(drop)
    }

    /// Gives a record its positions, journals it and applies it. If its first step is refused, it is taken back.
    fn write(&mut self, mut record: Record, steps: Vec<Step>) -> Result<Receipt, Halt> {
        if self.server.output().is_stalled() {
            self.server.output().retry().map_err(|error| self.cannot_write(&error))?;
        }
        let first = self.journal.position();
        record.positions = first..first + steps.iter().map(Step::len).sum::<u64>();
        let outcome = match self.journal.append(&record) {
            Ok(()) => {
                if std::mem::take(&mut self.full) {
                    tracing::info!("the state folder can be written again");
                }
                let mut steps = Some(steps);
                self.despite_loss(record.positions.end - first, |sequencer| {
                    let steps = steps.take().map_or_else(|| start::reread(&record, &sequencer.server.outline()), Ok)?;
                    sequencer.apply_live(&record, steps)
                })
            }
            Err(error) => Err(self.cannot_write(&error).into()),
        };
        if let Err(Halt::Refused(_)) = outcome {
            self.journal.take_back().map_err(Failed::from)?;
        }
        outcome
    }

    fn cannot_write(&mut self, error: &journal::Error) -> Refusal {
        if !std::mem::replace(&mut self.full, true) {
            tracing::error!(%error, "refusing writes until the state folder can be written");
        }
        Reason::Storage.because(format!("the state folder cannot be written, so nothing was applied: {error}"))
    }

    /// Makes what has been written durable while the workers run it, and then lets it be known.
    fn commit(&mut self) -> Result<(), Failed> {
        let server = self.server.clone();
        let metrics = &server.0.metrics;
        self.despite_loss(0, |sequencer| sequencer.host.runtime.flush())?;
        let has_news = self.journal.is_dirty() || self.restructured;
        if self.journal.is_dirty() {
            let began = Instant::now();
            self.journal.sync()?;
            metrics.fsync.record([began.elapsed()]);
        }
        if has_news {
            self.announce()?;
        }
        metrics.acknowledge.record(self.replies.iter().map(|(received, ..)| received.elapsed()));
        for (_, reply, outcome) in self.replies.drain(..) {
            metrics.refused.fetch_add(outcome.is_err().into(), Relaxed);
            _ = reply.send(outcome);
        }
        Ok(())
    }

    /// Says that the whole journal is durable, and what is deployed now.
    fn announce(&mut self) -> Result<(), Failed> {
        let position = self.journal.position() - 1;
        self.update_outline()?;
        self.server.0.durable.store(position, Release);
        self.note(Note::Durable(position, self.replies.first().map(|(received, ..)| *received)))
    }

    fn update_outline(&mut self) -> Result<(), Failed> {
        let graph = self.host.runtime.graph()?.clone();
        if std::mem::take(&mut self.restructured) || !Arc::ptr_eq(&graph, &self.server.outline().graph) {
            let catalog = self.host.runtime.catalog().clone();
            let connectors = self.ledger.connectors(&catalog);
            self.server.0.outline.send_replace(Arc::new(Outline::new(catalog, graph, connectors)));
        }
        Ok(())
    }

    fn note(&self, note: Note) -> Result<(), Failed> {
        self.post(Post::Note(self.host.runtime.epochs(), note))
    }

    fn post(&self, post: Post) -> Result<(), Failed> {
        self.posts.send(post).map_err(|_| Failed("the thread that writes output has stopped".into()))
    }
}

fn tick_line(app: Option<&Name>, time: i64) -> Item {
    Item::line([("time", time.into()), ("app", app.cloned().into())])
}

fn tick_steps(app: Option<&Name>, time: i64) -> Result<Vec<Step>, Refusal> {
    decode(&[tick_line(app, time)], |_| Wanted::all())
}
