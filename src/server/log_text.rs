//! The journal as a log, on which `weir run --log` does what the server did.

use std::io::Write;

use serde_json::value::RawValue;
use weir_operators::data::{Clock, Json};

use super::decode::{Step, decode};
use super::{Refusal, Server};
use crate::format::Wanted;
use crate::host::{Checkpoint, Entry};
use crate::journal::{Reader, Record};
use crate::runtime::Arrivals;

/// About how many bytes make a piece.
const PIECE_BYTES: usize = 256 << 10;

impl Server {
    /// The lines of the retained journal, as far as it is durable now, in pieces. Reading them waits for the disk.
    pub fn log_text(&self) -> Result<impl Iterator<Item = Result<Vec<u8>, Refusal>> + use<>, Refusal> {
        let (checkpoint, mut records) = Reader::retained(&self.0.folder, || self.durable() + 1)?;
        let snapshot = checkpoint.map(|checkpoint| Ok(Checkpoint::log_line(&checkpoint.host).into_bytes()));
        let mut piece = move || {
            let mut lines = Vec::new();
            while let Some(record) = (lines.len() < PIECE_BYTES).then(|| records.next()).flatten() {
                write_record(&record?, &mut lines)?;
            }
            Ok((!lines.is_empty()).then_some(lines))
        };
        Ok(snapshot.into_iter().chain(std::iter::from_fn(move || piece().transpose())))
    }
}

// A vector takes any write, and every value has a JSON form: so the results of writes are not looked at.

fn write_record(record: &Record, lines: &mut Vec<u8>) -> Result<(), Refusal> {
    let (steps, mut position) = (decode(&record.items, |_| Wanted::all())?, record.positions.start);
    let first_time = match steps.first() {
        Some(Step::Events(arrivals)) => own_time(arrivals, 0),
        Some(Step::Command(entry)) => entry.time,
        None => None,
    };
    // A line has room for one time.
    if first_time.is_some_and(|time| time != record.time) {
        _ = writeln!(lines, r#"{{"time":{}}}"#, record.time);
    }
    for step in steps {
        match &step {
            Step::Events(arrivals) => write_events(arrivals, position, record.time, lines),
            Step::Command(entry) => write_command(entry, position, record.time, lines),
        }
        position += step.len();
    }
    Ok(())
}

fn own_time(arrivals: &Arrivals, number: usize) -> Option<i64> {
    arrivals.times.as_ref().map(|times| times[number]).filter(|&time| time != Clock::UNSET)
}

fn write_events(arrivals: &Arrivals, first: u64, time: i64, lines: &mut Vec<u8>) {
    for (number, (part, row)) in arrivals.places().into_iter().enumerate() {
        let (part, position) = (&arrivals.parts[part], first + number as u64);
        _ = write!(lines, r#"{{"time":{},"stream":"#, own_time(arrivals, number).unwrap_or(time));
        _ = serde_json::to_writer(&mut *lines, &part.stream);
        lines.extend_from_slice(br#","event":"#);
        // Null fields stay: they have a place in the order of fields, which a clause may fill.
        let event = part.batch.rest.as_ref().map(|rest| rest.object(row as usize)).unwrap_or_default();
        _ = serde_json::to_writer(&mut *lines, &Json(event.cell()));
        _ = writeln!(lines, r#","position":{position}}}"#);
    }
}

fn write_command(entry: &Entry, position: u64, time: i64, lines: &mut Vec<u8>) {
    let keys: std::collections::BTreeMap<String, &RawValue> = serde_json::from_str(&entry.text).unwrap_or_default();
    _ = write!(lines, r#"{{"time":{},"#, entry.time.unwrap_or(time));
    for (key, value) in keys.iter().filter(|(key, _)| *key != "time" && *key != "position") {
        _ = write!(lines, r#""{key}":{value},"#);
    }
    _ = writeln!(lines, r#""position":{position}}}"#);
}
