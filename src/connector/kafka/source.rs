//! Keeps a reader on each partition that a source is assigned, as the topic grows and the assignment changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::GroupId;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::Topic;
use super::partition::Partition;
use crate::catalog::Partitions;
use crate::connector::context::{Context, Outcome, POLL};
use crate::connector::intake::Payload;
use crate::connector::keys::Keys;
use crate::server::{Refusal, State};

/// How long the claim of a reader that has gone silent is respected.
const TAKEOVER: Duration = Duration::from_secs(30);

/// How often the topic is looked at for new partitions.
const DISCOVERY: Duration = Duration::from_secs(30);

/// A Kafka source.
pub struct Source {
    pub(super) topic: Topic,
    pub(super) group: GroupId,
    pub(super) payload: Payload,
    /// Whether a partition that the group has never read starts at its end.
    pub(super) from_latest: bool,
    pub(super) takeover: Duration,
}

impl Source {
    pub fn new(keys: &mut Keys<'_>) -> Result<Source, Refusal> {
        Ok(Source {
            topic: Topic::new(keys)?,
            group: GroupId(keys.text("group")?.unwrap_or_else(|| keys.connector.app.to_string()).into()),
            payload: Payload::new(keys)?,
            from_latest: keys.choice("start", &["earliest", "latest"])? == Some("latest"),
            takeover: keys.duration("takeover", TAKEOVER)?,
        })
    }

    /// Reads until the end, and then lets go of the partitions.
    pub async fn read(self, context: &Context) -> Outcome<()> {
        let (source, mut readers) = (Arc::new(self), JoinSet::new());
        let assignment = watch::Sender::default();
        let outcome = context.unless_ending(assign(&source, context, &assignment, &mut readers)).await;
        if outcome.is_err() {
            readers.abort_all();
        }
        drop(assignment);
        while readers.join_next().await.is_some() {}
        outcome
    }
}

async fn assign(
    source: &Arc<Source>,
    context: &Context,
    assignment: &watch::Sender<Partitions>,
    readers: &mut JoinSet<()>,
) -> Outcome<()> {
    let (reader, mut known) = (context.identity(&source.topic.name.0).await?, BTreeSet::new());
    loop {
        let layout = source.topic.layout(&mut source.topic.any_broker(context).await?).await?;
        for number in layout.leaders.into_keys().filter(|&number| known.insert(number)) {
            let (source, reader, assignment) = (source.clone(), reader.clone(), assignment.subscribe());
            let part = Part(Context { partition: Some(number), ..context.clone() });
            readers.spawn(async move { part.tend(&source, &reader, number, assignment).await });
        }
        let discovered = Instant::now();
        while discovered.elapsed() < DISCOVERY {
            let demand = context.demand().await?;
            let wanted = demand.clone().unwrap_or_default();
            context.set(match demand {
                Ok(_) if known.iter().any(|&number| wanted.contains(number)) => State::Running,
                Ok(_) => State::Waiting("no partition of the topic is assigned to it".into()),
                Err(reason) => State::Waiting(reason),
            });
            assignment.send_replace(wanted);
            sleep(POLL).await;
        }
    }
}

/// The context of one partition. Its state is shown only while it is assigned.
struct Part(Context);

impl Drop for Part {
    fn drop(&mut self) {
        self.0.status.set(self.0.partition, None);
    }
}

impl Part {
    /// Reads a partition whenever it is assigned, for as long as there is an assignment.
    async fn tend(&self, source: &Source, reader: &str, number: i32, mut assignment: watch::Receiver<Partitions>) {
        let context = &self.0;
        let open = || Partition::open(source, reader, number, context);
        while assignment.wait_for(|it| it.contains(number)).await.is_ok() {
            context.set(State::Starting);
            tokio::select! {
                () = context.keep_trying(|| async { open().await?.read().await }) => {}
                () = async { _ = assignment.wait_for(|it| !it.contains(number)).await } => {}
            }
            context.keep_trying(|| async { open().await?.release().await }).await;
            context.status.set(context.partition, None);
            if context.end.borrow().is_some() {
                return;
            }
        }
    }
}
