//! How readers on different servers hand a partition over, through the offsets of their consumer group.
//!
//! A reader commits its offset with a note that names it, and renews the note while it reads. When it lets go, it commits
//! its last offset with no note. The next reader waits for that, or until the note has stopped changing.

use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{FindCoordinatorRequest, GroupId, OffsetCommitRequest, OffsetFetchRequest};

use super::link::Link;
use super::{Topic, address, only, succeeded};
use crate::connector::context::{Context, Outcome};

const HELD_BY: &str = "held by ";

/// What the group has stored for a partition.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Committed {
    pub offset: Option<i64>,
    note: String,
}

impl Committed {
    /// The reader that has not let go of the partition.
    pub fn holder(&self) -> Option<&str> {
        self.note.strip_prefix(HELD_BY)?.split(' ').next()
    }
}

/// A partition's entry in a consumer group.
pub struct Claim<'a> {
    coordinator: Link,
    topic: &'a Topic,
    group: &'a GroupId,
    partition: i32,
}

impl<'a> Claim<'a> {
    pub async fn open(
        (topic, group, partition): (&'a Topic, &'a GroupId, i32),
        broker: &mut Link,
        context: &Context,
    ) -> Outcome<Claim<'a>> {
        let found = broker.ask(FindCoordinatorRequest::default().with_key(group.0.clone())).await?;
        succeeded(found.error_code)?;
        let coordinator = topic.connect(&address(&found.host, found.port), context.reach()).await?;
        Ok(Claim { coordinator, topic, group, partition })
    }

    pub async fn committed(&mut self) -> Outcome<Committed> {
        let topic = OffsetFetchRequestTopic::default().with_name(self.topic.name.clone());
        let topics = Some(vec![topic.with_partition_indexes(vec![self.partition])]);
        let request = OffsetFetchRequest::default().with_group_id(self.group.clone()).with_topics(topics);
        let answer = self.coordinator.ask(request).await?;
        succeeded(answer.error_code)?;
        let entry = only(only(answer.topics)?.partitions)?;
        succeeded(entry.error_code)?;
        let offset = Some(entry.committed_offset).filter(|&offset| offset >= 0);
        Ok(Committed { offset, note: entry.metadata.unwrap_or_default().to_string() })
    }

    /// Commits an offset, and holds the partition for a reader or lets go of it.
    pub async fn commit(&mut self, offset: i64, holder: Option<&str>) -> Outcome<()> {
        let note = holder.map(|holder| format!("{HELD_BY}{holder} at {}", jiff::Timestamp::now())).unwrap_or_default();
        let entry = OffsetCommitRequestPartition::default().with_partition_index(self.partition);
        let entry = entry.with_committed_offset(offset).with_committed_metadata(Some(note.into()));
        let topic = OffsetCommitRequestTopic::default().with_name(self.topic.name.clone()).with_partitions(vec![entry]);
        let request = OffsetCommitRequest::default().with_group_id(self.group.clone()).with_topics(vec![topic]);
        succeeded(only(only(self.coordinator.ask(request).await?.topics)?.partitions)?.error_code)
    }
}
