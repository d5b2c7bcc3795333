//! Sharing the decoding of an input among the processes of a cluster.
//!
//! The chunks are dealt out in turn. Whoever decodes one keeps its rows, and tells the others only what the sequencer
//! needs: how many there are, their times and lines, and which were bad.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_operators::data::{Batch, Column, Lines, Name};
use weir_operators::dataflow::{Network, Pool};

use super::inputs::Input;
use super::prepare::{Clean, Prepared};
use super::source::{Ahead, on_workers};
use crate::cluster::{Cluster, Topic};
use crate::format::{BadRow, Job};
use crate::runtime::Holder;

/// A chunk without its fields, but for the one that plays the clock back.
#[derive(Serialize, Deserialize)]
struct Outline {
    batch: Batch,
    times: Option<Column>,
    lines: Lines,
    bad: Vec<(usize, u64, String, String)>,
    rows: usize,
    bytes: u64,
    present: Vec<Name>,
    sample: Vec<Name>,
}

impl Outline {
    fn of(input: &Input, clean: &Clean) -> Outline {
        let fields = input.playback.iter().map(|field| (field.clone(), clean.batch.column(field))).collect();
        Outline {
            batch: Batch { fields, ..Batch::at(clean.batch.positions.clone()) },
            times: clean.times.clone().map(Column::Int),
            lines: clean.lines.clone(),
            bad: clean.bad.iter().map(|bad| (bad.before, bad.line, bad.text.clone(), bad.cause.clone())).collect(),
            rows: clean.rows,
            bytes: clean.bytes,
            present: clean.present.clone(),
            sample: clean.sample.clone(),
        }
    }
}

impl From<Outline> for Clean {
    fn from(Outline { batch, times, lines, bad, rows, bytes, present, sample }: Outline) -> Clean {
        let times = if let Some(Column::Int(times)) = times { Some(times) } else { None };
        let bad = bad.into_iter().map(|(before, line, text, cause)| BadRow { before, line, text, cause }).collect();
        Clean { batch, times, lines, bad, rows, bytes, present, sample }
    }
}

/// Has the `number`th chunk of the input with `index` decoded, here or by the process whose turn it is.
pub(super) fn decode(
    job: Job,
    input: Arc<Input>,
    (index, number): (usize, u64),
    cluster: Option<Arc<Cluster>>,
    pool: &Pool,
) -> Ahead<Prepared> {
    let Some(cluster) = cluster else {
        return on_workers(pool, move || Prepared::of_rows(&input, Clean::new(&input, job()), Holder::All));
    };
    if (index + number as usize) % cluster.processes() != cluster.process() {
        return Box::new(move || {
            let outline: Outline = cluster.receive(Topic::Chunks(index), number)?;
            Ok(Prepared::of_rows(&input, outline.into(), Holder::Other))
        });
    }
    on_workers(pool, move || {
        let clean = Clean::new(&input, job());
        cluster.publish(Topic::Chunks(index), number, &Outline::of(&input, &clean));
        Prepared::of_rows(&input, clean, Holder::This)
    })
}
