//! Sharing the reading and decoding of an input among the processes of a cluster.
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
use crate::format::{BadRow, Chunk, Extent};
use crate::runtime::Holder;

/// A chunk without its fields, but for the one that plays the clock back.
#[derive(Serialize, Deserialize)]
struct Outline {
    len: usize,
    playback: Option<Batch>,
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
        let (len, only) = (clean.batch.len(), |field: &Name| vec![(field.clone(), clean.batch.column(field))]);
        Outline {
            len,
            playback: input.playback.as_ref().map(|field| Batch::new(len, only(field), None)),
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
    fn from(Outline { len, playback, times, lines, bad, rows, bytes, present, sample }: Outline) -> Clean {
        let times = if let Some(Column::Int(times)) = times { Some(times) } else { None };
        let bad = bad.into_iter().map(|(before, line, text, cause)| BadRow { before, line, text, cause }).collect();
        let batch = playback.unwrap_or_else(|| Batch::new(len, Vec::new(), None));
        Clean { batch, times, lines, bad, rows, bytes, present, sample }
    }
}

/// A chunk that is being decoded, and its extent if it is a block; none for a block that declines.
pub(super) type Decoding = Ahead<Option<(Prepared, Extent)>>;

/// Where the chunks of one input are decoded.
#[derive(Clone)]
pub(super) struct Sharing {
    pub input: Arc<Input>,
    /// Which of the run's inputs it is.
    pub index: usize,
    pub cluster: Option<Arc<Cluster>>,
    pub pool: Pool,
}

impl Sharing {
    /// The number of workers in all processes.
    pub fn workers(&self) -> usize {
        self.pool.workers() * self.cluster.as_ref().map_or(1, |cluster| cluster.processes())
    }

    /// Has the `number`th chunk decoded, here or by the process whose turn it is.
    pub fn decode(&self, number: u64, job: impl FnOnce() -> Option<(Chunk, Extent)> + Send + 'static) -> Decoding {
        let (input, topic, cluster) = (self.input.clone(), Topic::Chunks(self.index), self.cluster.clone());
        let is_ours =
            |cluster: &Arc<Cluster>| (self.index + number as usize) % cluster.processes() == cluster.process();
        if let Some(cluster) = cluster.clone().filter(|cluster| !is_ours(cluster)) {
            return Box::new(move || {
                let told: Option<(Outline, Extent)> = cluster.receive(topic, number)?;
                Ok(told.map(|(outline, extent)| (Prepared::of_rows(&input, outline.into(), Holder::Other), extent)))
            });
        }
        on_workers(&self.pool, move || {
            let clean = job().map(|(chunk, extent)| (Clean::new(&input, chunk), extent));
            if let Some(cluster) = &cluster {
                let outline = clean.as_ref().map(|(clean, extent)| (Outline::of(&input, clean), extent));
                cluster.publish(topic, number, &outline);
            }
            let holder = if cluster.is_some() { Holder::This } else { Holder::All };
            clean.map(|(clean, extent)| (Prepared::of_rows(&input, clean, holder), extent))
        })
    }
}
