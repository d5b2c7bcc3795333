//! Takes the committed records out of what a fetch has brought.

use std::io::{self, Read};

use bytes::Bytes;
use kafka_protocol::compression::{Decompressor, Snappy};
use kafka_protocol::messages::fetch_response::AbortedTransaction;
use kafka_protocol::records::{Compression, Record, RecordBatchDecoder};

use crate::connector::context::{Failure, Outcome};

/// The most bytes that a batch may expand to.
const LARGEST_BATCH: u64 = 128 << 20;

/// The bytes of records after which the rest of a fetch is left for the next.
const ENOUGH: usize = 4 << 20;

/// The records from offset `from` on that a reader should see, and the offset at which to go on.
pub fn unpack(mut bytes: Bytes, from: i64, mut aborted: Vec<AbortedTransaction>) -> Outcome<(Vec<Record>, i64)> {
    let (mut visible, mut next, mut size) = (Vec::new(), from, 0);
    while let Some((length, end)) = extent(&bytes).filter(|_| size < ENOUGH) {
        let expand = |bytes: &mut Bytes, compression| Ok(decompress(bytes, compression)?);
        let batch = RecordBatchDecoder::decode_with_custom_compression(&mut bytes.split_to(length), Some(expand));
        for record in batch.map_err(|error| Failure::from(error).at(format_args!("offset {next}")))?.records {
            // A transaction lasts from its first offset to its producer's next marker.
            let is_in =
                |it: &AbortedTransaction| it.producer_id.0 == record.producer_id && it.first_offset <= record.offset;
            if record.control {
                aborted.retain(|transaction| !is_in(transaction));
            } else if record.offset >= from && !(record.transactional && aborted.iter().any(is_in)) {
                size += record.value.as_ref().map_or(0, Bytes::len);
                visible.push(record);
            }
        }
        next = next.max(end);
    }
    Ok((visible, next))
}

/// The length of the first batch, if all of it is there, and the offset after it. The decoder does not give that
/// offset, and compaction may have removed the records that would show it.
fn extent(bytes: &[u8]) -> Option<(usize, i64)> {
    let base_offset = i64::from_be_bytes(*bytes.first_chunk()?);
    let length = 12 + u32::from_be_bytes(*bytes.get(8..)?.first_chunk()?) as usize;
    let last_offset_delta = i32::from_be_bytes(*bytes.get(23..)?.first_chunk()?);
    (length <= bytes.len()).then_some((length, base_offset.saturating_add(i64::from(last_offset_delta) + 1)))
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
    use kafka_protocol::records::{RecordBatchEncoder, RecordEncodeOptions};

    use super::super::sink::record;
    use super::*;

    #[test]
    fn aborted_records_markers_and_a_cut_batch_are_left_out() {
        let producers = [(-1, false), (7, false), (8, false), (7, true), (7, false), (8, true), (7, true), (-1, false)];
        let records = producers.into_iter().zip(0..).map(|((producer_id, control), offset)| Record {
            producer_id,
            control,
            transactional: producer_id >= 0,
            ..record(offset, Bytes::new(), "{}".into(), String::new())
        });
        let (mut bytes, options) = (Vec::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
        RecordBatchEncoder::encode(&mut bytes, &records.collect::<Vec<_>>(), &options).unwrap();
        bytes.pop();
        let aborted = AbortedTransaction::default().with_producer_id(7.into()).with_first_offset(1);
        let (visible, next) = unpack(bytes.into(), 1, vec![aborted]).unwrap();
        assert_eq!((visible.iter().map(|record| record.offset).collect::<Vec<_>>(), next), (vec![2, 4], 7));
    }
}
