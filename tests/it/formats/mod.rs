//! Decoders and encoders.

mod csv;
mod files;
mod groups;
mod json;
mod log;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod pcap;

use std::path::Path;

use weir::format::{Chunk, Format, Reader, Refused, Wanted, Writer, decode_bytes, encode, json_event};
use weir::operators::data::{Batch, Events, Json, Needs, Shape};

/// Whole records, and these fields as columns.
fn wanting(fields: &[&str]) -> Wanted {
    Wanted { needs: Needs { fields: fields.iter().map(|&name| name.into()).collect(), all: true }, ..Wanted::default() }
}

fn decode(text: impl AsRef<[u8]>, format: Format, fields: &[&str]) -> Vec<Chunk> {
    decode_bytes(text.as_ref(), format, &wanting(fields)).unwrap()
}

fn read(path: &Path, fields: &[&str]) -> Vec<Chunk> {
    Reader::open(path, Format::from_path(path).unwrap(), wanting(fields)).unwrap().map(|job| job.unwrap()()).collect()
}

fn each_row<T>(chunks: &[Chunk], of: impl Fn(&Chunk, usize) -> T) -> Vec<T> {
    chunks.iter().flat_map(|chunk| (0..chunk.batch.len()).map(|row| of(chunk, row))).collect()
}

/// Each row's record, as JSON.
fn events(chunks: &[Chunk]) -> Vec<String> {
    each_row(chunks, |chunk, row| {
        let mut text = Vec::new();
        json_event(&Events::new(&chunk.batch, &Shape::open()), row, &mut text);
        String::from_utf8(text).unwrap()
    })
}

/// Each value of a column, as JSON.
fn column(chunks: &[Chunk], name: &str) -> Vec<String> {
    each_row(chunks, |chunk, row| Json(chunk.batch.own_column(name).unwrap().cell(row)).to_string())
}

fn lines(chunks: &[Chunk]) -> Vec<u64> {
    each_row(chunks, |chunk, row| chunk.lines.get(row))
}

/// Asserts the line of each bad row, and a part of its cause.
#[track_caller]
fn assert_bad(chunks: &[Chunk], expected: &[(u64, &str)]) {
    let bad: Vec<_> = chunks.iter().flat_map(|chunk| &chunk.bad).collect();
    let agree = bad.iter().zip(expected).all(|(bad, (line, cause))| bad.line == *line && bad.cause.contains(cause));
    assert!(agree && bad.len() == expected.len(), "{bad:?}");
}

/// The batch of some JSON Lines.
fn batch(json: &str, fields: &[&str]) -> Batch {
    decode(format!("{json}\n"), Format::JsonLines, fields).remove(0).batch
}

/// Writes a batch, `step` rows at a time.
fn write(path: &Path, batch: &Batch, shape: &Shape, step: usize) -> Vec<Refused> {
    let format = Format::from_path(path).unwrap();
    let mut writer = Writer::create(path, format, shape).unwrap();
    let parts = (0..batch.len()).step_by(step).map(|start| batch.slice(start..batch.len().min(start + step)));
    let refused = parts.flat_map(|part| writer.write(encode(format, &part, shape)).unwrap()).collect();
    writer.finish().unwrap();
    refused
}
