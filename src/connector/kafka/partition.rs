//! Reads one partition. Its records are journaled with the offset after them, which is then committed to the group.

use std::time::Instant;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest};
use tokio::task::block_in_place;
use tokio::time::sleep;
use weir_operators::data::Name;

use super::claim::{Claim, Committed};
use super::link::Link;
use super::{Layout, Source, batches, only, succeeded};
use crate::connector::context::{Context, Outcome, POLL};
use crate::connector::intake::Intake;
use crate::server::State;

/// The times that stand for the two ends of a partition.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

const READ_COMMITTED: i8 = 1;

/// About how many bytes a fetch brings, and how long it waits for any.
const FETCH_BYTES: i32 = 1 << 20;
const FETCH_MILLIS: i32 = 250;

/// How many times a claim is renewed in the time after which another reader would take over.
const RENEWALS: u32 = 6;

/// A reader of one partition.
pub struct Partition<'a> {
    source: &'a Source,
    context: &'a Context,
    /// The name under which it holds the partition.
    reader: &'a str,
    number: i32,
    layout: Layout,
    claim: Claim<'a>,
    /// The name of its offset in the journal, which the readers of one group share.
    name: Name,
}

impl<'a> Partition<'a> {
    pub async fn open(
        source: &'a Source,
        reader: &'a str,
        number: i32,
        context: &'a Context,
    ) -> Outcome<Partition<'a>> {
        let Source { topic, group, .. } = source;
        let mut broker = topic.any_broker(context).await?;
        let layout = topic.layout(&mut broker).await?;
        let claim = Claim::open((topic, group, number), &mut broker, context).await?;
        let name = format!("kafka {} {} {number} {}", layout.cluster, topic.name.0, group.0).into();
        Ok(Partition { source, context, reader, number, layout, claim, name })
    }

    /// Takes the partition when it is free, and reads it until something fails.
    pub async fn read(mut self) -> Outcome<()> {
        let committed = self.until_free().await?;
        let mut leader = self.source.topic.connect(self.layout.leader(self.number)?, self.context).await?;
        let mut offset = match self.resume_at(&committed).await? {
            Some(offset) => offset,
            None => self.end(&mut leader, if self.source.from_latest { LATEST } else { EARLIEST }).await?,
        };
        self.claim.commit(offset, Some(self.reader)).await?;
        // Of two readers that took it at the same moment, the later one's claim stands.
        sleep(POLL).await;
        let mut renewed = Instant::now();
        loop {
            let (intake, next) = self.fetch(&mut leader, offset).await?;
            if next != offset || renewed.elapsed() >= self.source.takeover / RENEWALS {
                if self.claim.committed().await?.holder() != Some(self.reader) {
                    return Err(format!("another reader of the group has taken partition {}", self.number).into());
                } else if next != offset {
                    intake.submit_at(&self.name, &next).await?;
                }
                self.claim.commit(next, Some(self.reader)).await?;
                (offset, renewed) = (next, Instant::now());
            }
            self.context.set(State::Running);
        }
    }

    /// Lets go of the partition, if it holds it, at the offset that is in the journal.
    pub async fn release(mut self) -> Outcome<()> {
        let committed = self.claim.committed().await?;
        match self.resume_at(&committed).await? {
            Some(offset) if committed.holder() == Some(self.reader) => self.claim.commit(offset, None).await,
            _ => Ok(()),
        }
    }

    async fn until_free(&mut self) -> Outcome<Committed> {
        let (mut last, mut changed) = (Committed::default(), Instant::now());
        loop {
            let committed = self.claim.committed().await?;
            if committed != last {
                (last, changed) = (committed, Instant::now());
            }
            if last.holder().is_none_or(|holder| holder == self.reader) || changed.elapsed() >= self.source.takeover {
                return Ok(last);
            }
            let (number, group) = (self.number, &self.source.group.0);
            self.context.set(State::Waiting(format!("another reader of the group {group} holds partition {number}")));
            sleep(POLL).await;
        }
    }

    /// The journal is ahead of the group after a crash, and behind it if another server has read the partition since.
    async fn resume_at(&self, committed: &Committed) -> Outcome<Option<i64>> {
        Ok(self.context.offset(&self.name).await?.max(committed.offset))
    }

    async fn end(&self, leader: &mut Link, end: i64) -> Outcome<i64> {
        let partition = ListOffsetsPartition::default().with_partition_index(self.number).with_timestamp(end);
        let topic =
            ListOffsetsTopic::default().with_name(self.source.topic.name.clone()).with_partitions(vec![partition]);
        let request = ListOffsetsRequest::default().with_replica_id((-1).into()).with_isolation_level(READ_COMMITTED);
        let found = only(only(leader.ask(request.with_topics(vec![topic])).await?.topics)?.partitions)?;
        succeeded(found.error_code).map(|()| found.offset)
    }

    /// What there is from an offset on, and the offset after it.
    async fn fetch(&self, leader: &mut Link, offset: i64) -> Outcome<(Intake<'a>, i64)> {
        let (topic, number, mut intake) = (&self.source.topic.name, self.number, Intake::new(self.context));
        let partition = FetchPartition::default().with_partition(number).with_fetch_offset(offset);
        let partitions = vec![partition.with_partition_max_bytes(FETCH_BYTES)];
        let request = FetchRequest::default().with_max_wait_ms(FETCH_MILLIS).with_min_bytes(1);
        let topics = vec![FetchTopic::default().with_topic(topic.clone()).with_partitions(partitions)];
        let answer = leader.ask(request.with_isolation_level(READ_COMMITTED).with_topics(topics)).await?;
        succeeded(answer.error_code)?;
        let PartitionData { error_code, records, aborted_transactions, .. } = only(only(answer.responses)?.partitions)?;
        if error_code == ResponseError::OffsetOutOfRange.code() {
            let earliest = self.end(leader, EARLIEST).await?;
            let cause = format!("the broker no longer has this offset; reading goes on at {earliest}");
            intake.reject(&format!("{} partition {number} offset {offset}", topic.0), cause);
            return Ok((intake, earliest));
        }
        succeeded(error_code)?;
        let Some(bytes) = records.filter(|bytes| !bytes.is_empty()) else { return Ok((intake, offset)) };
        block_in_place(|| {
            let (records, next) = batches::unpack(bytes, offset, aborted_transactions.unwrap_or_default())?;
            for (value, offset) in records.iter().filter_map(|record| Some((record.value.as_ref()?, record.offset))) {
                intake.message(
                    self.source.payload,
                    value,
                    format_args!("{} partition {number} offset {offset}", topic.0),
                );
            }
            Ok((intake, next))
        })
    }
}
