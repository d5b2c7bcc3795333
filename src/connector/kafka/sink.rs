//! Produces rows to a topic. The cursor passes a row once all the replicas that are in sync have it.

use std::collections::BTreeMap;

use bytes::Bytes;
use hashbrown::HashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::records::{
    Compression, NO_PARTITION_LEADER_EPOCH, NO_PRODUCER_EPOCH, NO_PRODUCER_ID, NO_SEQUENCE, Record, RecordBatchEncoder,
    RecordEncodeOptions, TimestampType,
};
use weir_operators::data::descend;

use super::link::{Link, TIMEOUT};
use super::{Layout, Topic, only, succeeded};
use crate::connector::context::{Context, Outcome};
use crate::connector::delivery::{ID_HEADER, Outlet, Parcel, runs};
use crate::connector::keys::{Keys, wrong};
use crate::connector::progress::Progress;
use crate::server::Refusal;

const ALL_REPLICAS: i16 = -1;

/// A Kafka sink.
pub struct Sink {
    topic: Topic,
    /// The field that is a record's key, if that is not the name of the stream.
    key: Option<String>,
}

/// A Kafka sink that knows its partitions.
pub struct Producer {
    sink: Sink,
    layout: Layout,
    leaders: HashMap<String, Link>,
}

/// A parcel, and the key of its record.
type Keyed<'a> = (&'a Parcel<'a>, Bytes);

impl Sink {
    pub fn new(keys: &mut Keys<'_>) -> Result<Sink, Refusal> {
        let key = keys.text("key")?;
        if key.is_some() && keys.flag("batch")? == Some(true) {
            return Err(wrong("key", "cannot go with `batch`, whose rows share a record"));
        }
        Ok(Sink { topic: Topic::new(keys)?, key })
    }

    pub async fn connect(self, context: &Context) -> Outcome<Producer> {
        let layout = self.topic.layout(&mut self.topic.any_broker(context).await?).await?;
        Ok(Producer { sink: self, layout, leaders: HashMap::new() })
    }
}

/// The record at a place in a batch.
pub fn record(place: i32, key: Bytes, value: Bytes, id: String) -> Record {
    Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: NO_PARTITION_LEADER_EPOCH,
        producer_id: NO_PRODUCER_ID,
        producer_epoch: NO_PRODUCER_EPOCH,
        timestamp_type: TimestampType::Creation,
        offset: place.into(),
        // The encoder keeps records in one batch while their sequence numbers follow their offsets.
        sequence: NO_SEQUENCE + place,
        timestamp: jiff::Timestamp::now().as_millisecond(),
        key: Some(key),
        value: Some(value),
        headers: [(ID_HEADER.into(), Some(id.into()))].into_iter().collect(),
    }
}

/// The hash by which Kafka's own producer picks a key's partition.
fn murmur2(key: &[u8]) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (word ^ word >> 24).wrapping_mul(M)
    });
    if !rest.is_empty() {
        hash = (hash ^ rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))).wrapping_mul(M);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(M);
    (hash ^ hash >> 15) & 0x7fff_ffff
}

impl Producer {
    /// Sends one batch, and returns whether the broker found it too large.
    async fn produce(&mut self, partition: i32, parcels: &[Keyed<'_>], context: &Context) -> Outcome<bool> {
        let records = parcels.iter().zip(0..);
        let records =
            records.map(|((parcel, key), place)| record(place, key.clone(), parcel.body(), parcel.first().id()));
        let (mut batch, options) = (Vec::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
        RecordBatchEncoder::encode(&mut batch, &records.collect::<Vec<_>>(), &options)?;
        let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch.into()));
        let topic = TopicProduceData::default().with_name(self.sink.topic.name.clone()).with_partition_data(vec![data]);
        let request = ProduceRequest::default().with_acks(ALL_REPLICAS).with_timeout_ms(TIMEOUT.as_millis() as i32 / 2);
        let address = self.layout.leader(partition)?;
        let mut leader = match self.leaders.remove(address) {
            Some(leader) => leader,
            None => self.sink.topic.connect(address, context.reach()).await?,
        };
        let answer = leader.ask(request.with_topic_data(vec![topic])).await?;
        self.leaders.insert(address.into(), leader);
        let code = only(only(answer.responses)?.partition_responses)?.error_code;
        match ResponseError::try_from_code(code) {
            Some(ResponseError::MessageTooLarge | ResponseError::RecordListTooLarge) => Ok(true),
            _ => succeeded(code).map(|()| false),
        }
    }

    fn by_partition<'a>(&self, parcels: &'a [Parcel<'a>], stream: &str) -> Outcome<BTreeMap<i32, Vec<Keyed<'a>>>> {
        let (stream, mut partitions) = (Bytes::from(stream.to_owned()), BTreeMap::<_, Vec<_>>::new());
        for parcel in parcels {
            let key = match &self.sink.key {
                Some(field) => descend(parcel.first().value()?.cell(), field).to_string().into(),
                None => stream.clone(),
            };
            let partition =
                murmur2(&key).checked_rem(self.layout.leaders.len() as u32).ok_or("the topic has no partition")?;
            partitions.entry(partition as i32).or_default().push((parcel, key));
        }
        Ok(partitions)
    }
}

impl Outlet for Producer {
    async fn send(&mut self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()> {
        let context = progress.context;
        let runs: Vec<_> = runs(parcels, |parcel| parcel.rows.iter().map(|row| row.event.len()).sum()).collect();
        for run in runs {
            for (partition, keyed) in self.by_partition(run, context.connector.stream_name())? {
                if self.produce(partition, &keyed, context).await? {
                    for one in keyed.chunks(1) {
                        if self.produce(partition, one, context).await? {
                            progress.reject(&one[0].0.refused("the record is larger than the broker allows")).await?;
                        }
                    }
                }
            }
            progress.pass(run)?;
        }
        Ok(())
    }
}
