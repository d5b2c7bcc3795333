//! The handle through which routes, connections, sources and sinks use the server.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;
use std::time::Instant;

use bytes::Bytes;
use crossbeam_channel::Sender;
use tokio::sync::{oneshot, watch};
use weir_operators::data::Name;
use weir_operators::dataflow::Pool;

use super::cluster::Standing;
use super::decode::{Step, decode};
use super::listen::stopped;
use super::metrics::Metrics;
use super::sequencer::{Message, Request, Sequencer};
use super::{Config, Outline, Reason, Receipt, Refusal, Submission};
use crate::host::{Command, Host, SessionAction};
use crate::journal::{Folder, Item, Output};

/// The size from which a body is decoded by a worker, so that it does not hold up the network threads.
const LARGE_BODY: usize = 16 << 10;

/// A running server.
#[derive(Clone)]
pub struct Server(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub config: Config,
    pub folder: Folder,
    pub output: Output,
    pub metrics: Metrics,
    pub statuses: super::status::Statuses,
    pub inbox: Sender<Message>,
    /// The workers. They are replaced when a cluster forms or breaks up.
    pub pool: watch::Sender<Pool>,
    pub standing: watch::Sender<Standing>,
    pub outline: watch::Sender<Arc<Outline>>,
    /// The last position that is on disk.
    pub durable: AtomicU64,
    /// The last position that is on disk and whose output is complete.
    pub visible: watch::Sender<u64>,
    pub stopping: watch::Sender<bool>,
}

impl Server {
    /// The settings.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Lets events and changes happen, and waits until they are durable.
    pub async fn submit(&self, submission: Submission) -> Result<Receipt, Refusal> {
        self.enqueue(submission).await?.await
    }

    /// Gives a submission its place in the queue, and returns the wait for its receipt. A sender may have a few on
    /// their way; they happen in order, but a later one may succeed where an earlier one is refused.
    pub async fn enqueue(
        &self,
        submission: Submission,
    ) -> Result<impl Future<Output = Result<Receipt, Refusal>> + use<>, Refusal> {
        let (received, (reply, receipt)) = (Instant::now(), oneshot::channel());
        let (steps, token) = (self.decode(&submission.items).await?, submission.token());
        // The end of a SQL session is no input, and nobody would send it again.
        let is_leave = |step: &Step| {
            matches!(step.command(), Some(Command::Session(_, SessionAction::Cancel | SessionAction::Close)))
        };
        if let Some(outage) = self.outage().filter(|_| !matches!(&steps[..], [step] if is_leave(step))) {
            return Err(outage.refusal());
        }
        self.tell(Message::Submit(Box::new(Request { submission, steps, token }), received, reply))?;
        Ok(async { receipt.await.map_err(|_| Refusal::stopped())? })
    }

    async fn decode(&self, items: &[Item]) -> Result<Vec<Step>, Refusal> {
        let outline = self.outline();
        if items.iter().map(|item| item.body().len()).sum::<usize>() < LARGE_BODY {
            return decode(items, |stream| outline.wanted(stream));
        }
        let (items, (reply, steps)) = (items.to_vec(), oneshot::channel());
        self.0.pool.borrow().spawn(move || _ = reply.send(decode(&items, |stream| outline.wanted(stream))));
        let dropped = || Reason::Unavailable.because("the workers have stopped, so nothing was applied");
        steps.await.map_err(|_| self.outage().map_or_else(dropped, |outage| outage.refusal()))?
    }

    /// Looks at the host between two records, when all that it has been given is durable. `look` holds up all input,
    /// and must change nothing that a result could depend on, since it is not journaled.
    pub async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Host) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        self.ask(|sequencer| look(&mut sequencer.host)).await
    }

    /// The value that was last stored under a name in [`Submission::offsets`].
    pub async fn offset(&self, name: Name) -> Result<Option<Bytes>, Refusal> {
        self.ask(move |sequencer| sequencer.ledger.offsets.get(&name).cloned()).await
    }

    /// Whether the last write to the state folder succeeded.
    pub async fn is_writable(&self) -> Result<bool, Refusal> {
        self.ask(|sequencer| !sequencer.full).await
    }

    /// Like [`Server::inspect`], with all of the sequencer. What is seen while the cluster breaks up is not believed.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Sequencer) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        self.tell(Message::Inspect(Box::new(|sequencer| {
            let seen = look(sequencer);
            _ = reply.send(sequencer.loss().map_or(Ok(seen), Err));
        })))?;
        Ok(answer.await.map_err(|_| Refusal::stopped())??)
    }

    pub(super) fn tell(&self, message: Message) -> Result<(), Refusal> {
        self.0.inbox.send(message).map_err(|_| Refusal::stopped())
    }

    /// What is deployed. It includes every change that has been acknowledged.
    pub fn outline(&self) -> Arc<Outline> {
        self.0.outline.borrow().clone()
    }

    /// Says when what is deployed changes.
    pub fn outlines(&self) -> watch::Receiver<Arc<Outline>> {
        self.0.outline.subscribe()
    }

    /// The retained output: its extents, and the cursors of sinks. [`Server::follow`] reads it.
    pub fn output(&self) -> &Output {
        &self.0.output
    }

    /// The last position that is on disk.
    pub fn durable(&self) -> u64 {
        self.0.durable.load(Acquire)
    }

    /// Waits until the output of all that has been acknowledged can be read, and returns its last position.
    pub async fn settled(&self) -> Result<u64, Refusal> {
        let (durable, mut visible) = (self.durable(), self.0.visible.subscribe());
        tokio::select! {
            biased;
            _ = visible.wait_for(|&visible| visible >= durable) => Ok(durable),
            () = self.stopping() => Err(Refusal::stopped()),
        }
    }

    /// Like [`Server::settled`], but it includes every deployment that has been seen, and goes on waiting during a stop.
    pub async fn caught_up(&self) -> Result<u64, Refusal> {
        self.ask(|_| ()).await?;
        let durable = self.durable();
        _ = self.0.visible.subscribe().wait_for(|&visible| visible >= durable).await;
        Ok(durable)
    }

    /// Begins a clean stop.
    pub fn stop(&self) {
        self.0.stopping.send_replace(true);
    }

    /// Waits until the server begins to stop. Submissions are still taken for a few seconds.
    pub async fn stopping(&self) {
        stopped(self.0.stopping.subscribe()).await;
    }
}
