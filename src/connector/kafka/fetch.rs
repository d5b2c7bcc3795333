//! Fetches the records of one partition. In a cluster the processes take the partitions in turn.
//!
//! A fetch names its offset and keeps none, so whichever process makes it, the journal alone says how far a partition
//! has been read.

use std::fmt::Display;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use xxhash_rust::xxh3::xxh3_64;

use super::link::Link;
use super::{Source, Topic, batches, only, succeeded};
use crate::connector::context::{Context, Failure, Outcome, conceal, guarded};
use crate::connector::keys::Reach;
use crate::server::{Access, Connector, Errand, Requests};

/// The times that stand for the two ends of a partition.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

const READ_COMMITTED: i8 = 1;

/// About how many bytes a fetch brings, and how long it waits for any.
const FETCH_BYTES: i32 = 1 << 20;
const FETCH_MILLIS: i32 = 250;

/// Where to fetch from. A fetch from an end brings only its offset.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Start {
    Earliest,
    Latest,
    At(i64),
}

/// What a fetch has brought, by offset, and the offset at which to go on.
#[derive(Serialize, Deserialize)]
pub struct Fetched {
    pub found: Vec<(i64, Found)>,
    pub next: i64,
}

#[derive(Serialize, Deserialize)]
pub enum Found {
    Value(Bytes),
    /// Records that can never be read, and why.
    Gap(String),
}

impl Fetched {
    pub fn gap(from: i64, next: i64, cause: impl Display) -> Fetched {
        Fetched { found: vec![(from, Found::Gap(format!("{cause}; reading goes on at {next}")))], next }
    }

    fn is_gap(&self) -> bool {
        matches!(self.found[..], [(_, Found::Gap(_))])
    }
}

#[derive(Serialize, Deserialize)]
struct Question {
    /// The address of the partition's leader.
    leader: String,
    partition: i32,
    start: Start,
}

/// The way to a partition's records, here or through another process. After a failure it is of no further use.
pub struct Fetcher<'a> {
    topic: &'a Topic,
    reach: Reach<'a>,
    question: Question,
    errand: Option<Errand>,
    link: Option<Link>,
}

impl<'a> Fetcher<'a> {
    pub fn open(source: &'a Source, partition: i32, leader: &str, context: &'a Context) -> Outcome<Fetcher<'a>> {
        let (topic, reach) = (&source.topic, context.reach());
        reach.host(leader)?;
        // Topics of few partitions should not all start at one process.
        let turn = usize::from(xxh3_64(topic.name.as_bytes()) as u16) + partition.unsigned_abs() as usize;
        let errand = context.server.errand(&context.connector, turn)?;
        let question = Question { leader: leader.into(), partition, start: Start::Earliest };
        Ok(Fetcher { topic, reach, question, errand, link: None })
    }

    pub async fn fetch(&mut self, start: Start) -> Outcome<Fetched> {
        self.question.start = start;
        match &mut self.errand {
            Some(errand) => Ok(errand.ask(&self.question).await?),
            None => self.question.answer(self.topic, self.reach, &mut self.link).await,
        }
    }
}

/// Answers the questions of a [`Fetcher`] on process 0.
pub async fn fetch_for_lead(
    source: Result<Source, String>,
    connector: &Connector,
    access: &Access,
    mut requests: Requests,
) {
    let (reach, mut link) = (Reach::of(connector, access), None);
    while let Some(question) = requests.next::<Question>().await {
        let answer = guarded(async { question?.answer(&source.as_ref()?.topic, reach, &mut link).await }).await;
        requests.answer(answer.map_err(|failure| match failure {
            Failure::Fault(cause) => conceal(connector, cause),
            Failure::Unwanted => "it is no longer wanted".into(),
        }));
    }
}

impl Question {
    async fn answer(&self, topic: &Topic, reach: Reach<'_>, link: &mut Option<Link>) -> Outcome<Fetched> {
        let leader = match link {
            Some(link) => link,
            None => {
                let opened = topic.connect(&self.leader, reach).await?;
                tracing::info!(topic = %topic.name.0, partition = self.partition, "fetching");
                link.insert(opened)
            }
        };
        let end = match self.start {
            Start::Earliest => EARLIEST,
            Start::Latest => LATEST,
            Start::At(offset) => {
                let fetched = self.fetch(topic, leader, offset).await?;
                // Records are given up only if they are lost or damaged at the broker, and not just on their way.
                return if fetched.is_gap() { self.fetch(topic, leader, offset).await } else { Ok(fetched) };
            }
        };
        Ok(Fetched { found: Vec::new(), next: self.end(topic, leader, end).await? })
    }

    async fn end(&self, topic: &Topic, leader: &mut Link, end: i64) -> Outcome<i64> {
        let partition = ListOffsetsPartition::default().with_partition_index(self.partition).with_timestamp(end);
        let topic = ListOffsetsTopic::default().with_name(topic.name.clone()).with_partitions(vec![partition]);
        let request = ListOffsetsRequest::default().with_replica_id((-1).into()).with_isolation_level(READ_COMMITTED);
        let found = only(only(leader.ask(request.with_topics(vec![topic])).await?.topics)?.partitions)?;
        succeeded(found.error_code).map(|()| found.offset)
    }

    async fn fetch(&self, topic: &Topic, leader: &mut Link, offset: i64) -> Outcome<Fetched> {
        let partition = FetchPartition::default().with_partition(self.partition).with_fetch_offset(offset);
        let partitions = vec![partition.with_partition_max_bytes(FETCH_BYTES)];
        let request = FetchRequest::default().with_max_wait_ms(FETCH_MILLIS).with_min_bytes(1);
        let topics = vec![FetchTopic::default().with_topic(topic.name.clone()).with_partitions(partitions)];
        let answer = leader.ask(request.with_isolation_level(READ_COMMITTED).with_topics(topics)).await?;
        succeeded(answer.error_code)?;
        let PartitionData { error_code, records, aborted_transactions, .. } = only(only(answer.responses)?.partitions)?;
        if error_code == ResponseError::OffsetOutOfRange.code() {
            let earliest = self.end(topic, leader, EARLIEST).await?;
            return Ok(Fetched::gap(offset, earliest, "the broker no longer has this offset"));
        }
        succeeded(error_code)?;
        block_in_place(|| {
            batches::unpack(records.unwrap_or_default(), offset, aborted_transactions.unwrap_or_default())
        })
    }
}
