//! Takes the committed records out of what a fetch has brought.

use std::io::{self, Read};

use bytes::Bytes;
use kafka_protocol::compression::{Decompressor, Snappy};
use kafka_protocol::messages::fetch_response::AbortedTransaction;
use kafka_protocol::records::{Compression, RecordBatchDecoder};

use super::fetch::{Fetched, Found};
use crate::connector::context::Outcome;

/// The most bytes that a batch may expand to.
const LARGEST_BATCH: u64 = 128 << 20;

/// The bytes of records after which the rest of a fetch is left for the next.
const ENOUGH: usize = 4 << 20;

/// Where the header of a batch has the version of its format, its last offset and its count of records.
const MAGIC_AT: usize = 16;
const LAST_OFFSET_AT: usize = 23;
const COUNT_AT: usize = 57;

/// The records from offset `from` on that a reader should see. They stop before a batch that cannot be read, and if that
/// is the first, it is a [`Found::Gap`].
pub fn unpack(mut bytes: Bytes, from: i64, mut aborted: Vec<AbortedTransaction>) -> Outcome<Fetched> {
    let (mut found, mut next, mut size) = (Vec::new(), from, 0);
    if let Some(format @ (0 | 1)) = bytes.get(MAGIC_AT) {
        return Err(format!("offset {from} is in message format {format}, from before Kafka 0.11").into());
    } else if !bytes.is_empty() && Header::read(&bytes).is_none() {
        return Err(format!("the broker sent only a part of the batch at offset {from}").into());
    }
    while let Some(header) = Header::read(&bytes).filter(|_| size < ENOUGH) {
        let expand = |bytes: &mut Bytes, compression| Ok(decompress(bytes, compression)?);
        let batch =
            RecordBatchDecoder::decode_with_custom_compression(&mut bytes.split_to(header.length), Some(expand));
        let records = match batch {
            Ok(batch) => batch.records,
            Err(_) if next > from => break,
            Err(error) => {
                let next = header.least_end.max(from.saturating_add(1));
                return Ok(Fetched::gap(from, next, format_args!("the batch cannot be read: {error}")));
            }
        };
        for record in records {
            // A transaction lasts from its first offset to its producer's next marker.
            let is_in =
                |it: &AbortedTransaction| it.producer_id.0 == record.producer_id && it.first_offset <= record.offset;
            if record.control {
                aborted.retain(|transaction| !is_in(transaction));
            } else if record.offset >= from && !(record.transactional && aborted.iter().any(is_in)) {
                size += record.value.as_ref().map_or(0, Bytes::len);
                found.extend(record.value.map(|value| (record.offset, Found::Value(value))));
            }
        }
        next = next.max(header.end);
    }
    Ok(Fetched { found, next })
}

/// What the decoder does not tell of a batch.
struct Header {
    length: usize,
    /// The offset after it. Compaction may have removed the records that would show it.
    end: i64,
    /// An offset that is not beyond it, even if one of the two numbers that say how far it goes is damaged.
    least_end: i64,
}

impl Header {
    /// That of the first batch, if all of the batch is there.
    fn read(bytes: &[u8]) -> Option<Header> {
        let number = |at: usize| Some(i64::from(i32::from_be_bytes(*bytes.get(at..)?.first_chunk()?)));
        let (base_offset, length) = (i64::from_be_bytes(*bytes.first_chunk()?), 12 + number(8)? as u32 as usize);
        let (span, count) = (number(LAST_OFFSET_AT)? + 1, number(COUNT_AT)?);
        let (end, least_end) = (base_offset.saturating_add(span), base_offset.saturating_add(span.min(count)));
        (length <= bytes.len()).then_some(Header { length, end, least_end })
    }
}

fn decompress(bytes: &mut Bytes, compression: Compression) -> io::Result<Bytes> {
    let reader: Box<dyn Read> = match compression {
        Compression::None => return Ok(bytes.clone()),
        Compression::Snappy => return Snappy::decompress(bytes, |plain| Ok(plain.clone())).map_err(io::Error::other),
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(&bytes[..])),
        Compression::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(&bytes[..])),
        Compression::Zstd => Box::new(zstd::Decoder::new(&bytes[..])?),
    };
    let mut plain = Vec::new();
    match reader.take(LARGEST_BATCH + 1).read_to_end(&mut plain)? as u64 {
        ..=LARGEST_BATCH => Ok(plain.into()),
        _ => Err(io::Error::other(format!("a batch expands to more than {} MiB", LARGEST_BATCH >> 20))),
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::records::{Record, RecordBatchEncoder, RecordEncodeOptions};

    use super::super::sink::record;
    use super::*;

    fn encode(records: impl Iterator<Item = Record>) -> Vec<u8> {
        let (mut bytes, options) = (Vec::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
        RecordBatchEncoder::encode(&mut bytes, &records.collect::<Vec<_>>(), &options).unwrap();
        bytes
    }

    /// The offsets of the values, those of the gaps, and the next.
    fn offsets(Fetched { found, next }: Fetched) -> (Vec<i64>, Vec<i64>, i64) {
        let of = |gap| found.iter().filter(|it| matches!(it.1, Found::Gap(_)) == gap).map(|it| it.0).collect();
        (of(false), of(true), next)
    }

    #[test]
    fn a_damaged_batch_is_a_gap_that_takes_no_other_record_with_it() {
        let batch = |offsets: std::ops::Range<i32>| {
            encode(offsets.map(|offset| record(offset, Bytes::new(), "{}".into(), String::new())))
        };
        for place in MAGIC_AT + 1..batch(2..5).len() {
            let mut damaged = batch(2..5);
            damaged[place] ^= 0x40;
            let read = |batches: &[&[u8]], from| offsets(unpack(batches.concat().into(), from, Vec::new()).unwrap());
            assert_eq!(read(&[&batch(0..2), &damaged, &batch(5..6)], 0), (vec![0, 1], vec![], 2));
            assert_eq!(read(&[&damaged, &batch(5..6)], 2), (vec![], vec![2], 5), "byte {place}");
        }
    }

    #[test]
    fn aborted_records_markers_and_a_cut_batch_are_left_out() {
        let producers = [(-1, false), (7, false), (8, false), (7, true), (7, false), (8, true), (7, true), (-1, false)];
        let records = producers.into_iter().zip(0..).map(|((producer_id, control), offset)| Record {
            producer_id,
            control,
            transactional: producer_id >= 0,
            ..record(offset, Bytes::new(), "{}".into(), String::new())
        });
        let mut bytes = encode(records);
        bytes.pop();
        let aborted = AbortedTransaction::default().with_producer_id(7.into()).with_first_offset(1);
        assert_eq!(offsets(unpack(bytes.into(), 1, vec![aborted]).unwrap()), (vec![2, 4], vec![], 7));
    }
}
