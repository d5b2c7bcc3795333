//! Events in the order in which they are to happen, before they have positions.

use std::ops::Range;

use weir_operators::data::{Batch, Buffer, Lines, Name};
use weir_operators::dataflow::Pool;

/// Events of any streams, numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Arrivals {
    /// How many there are.
    pub len: usize,
    /// The events. The positions in the batches are the events' numbers, and each number occurs once.
    pub parts: Vec<Part>,
    /// For each event, the time to which the shared clock moves first. An earlier time, or
    /// [`Clock::UNSET`](weir_operators::data::Clock::UNSET), leaves it where it is.
    pub times: Option<Buffer<i64>>,
    /// Whether those times are known to ascend, so that the sequencer need not read them.
    pub in_order: bool,
}

/// Events of one stream.
#[derive(Clone, Debug)]
pub struct Part {
    /// The stream, by any name that [`Catalog::find_stream`](crate::catalog::Catalog::find_stream) takes.
    pub stream: Name,
    /// The events.
    pub batch: Batch,
    /// The file that they came from, and the line of each.
    pub origin: Option<(Name, Lines)>,
    /// For each event, the time to which its app's [own clock](super::Runtime::separate_clock) moves first.
    pub times: Option<Buffer<i64>>,
    /// Which processes of a cluster have the events' fields.
    pub holder: Holder,
    /// The [worker](Pool::current_worker) that decoded them, if one did.
    pub maker: Option<usize>,
}

/// Which processes of a cluster have some events. All know how many there are, and their times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Holder {
    /// All of them.
    #[default]
    All,
    /// Only this one.
    This,
    /// Only another one.
    Other,
}

impl Part {
    /// Events without origin or times.
    pub fn new(stream: impl Into<Name>, batch: Batch) -> Part {
        Part {
            stream: stream.into(),
            batch,
            origin: None,
            times: None,
            holder: Holder::All,
            maker: Pool::current_worker(),
        }
    }
}

impl Arrivals {
    /// For each event in order, its part and its row there.
    pub fn places(&self) -> Vec<(usize, u32)> {
        let mut places = vec![(0, 0); self.len];
        for (index, part) in self.parts.iter().enumerate() {
            part.batch.positions.iter().zip(0..).for_each(|(&number, row)| places[number as usize] = (index, row));
        }
        places
    }

    /// The events with these numbers, numbered from 0 again.
    pub fn slice(&self, numbers: Range<usize>) -> Arrivals {
        if numbers.len() == self.len {
            return self.clone();
        }
        let part = |part: &Part| {
            let rows_before = |number: usize| part.batch.positions.partition_point(|&other| other < number as u64);
            let rows = Some(rows_before(numbers.start)..rows_before(numbers.end)).filter(|rows| !rows.is_empty())?;
            let mut batch = part.batch.slice(rows.clone());
            batch.positions = batch.positions.iter().map(|number| number - numbers.start as u64).collect();
            let origin = part.origin.as_ref().map(|(file, lines)| (file.clone(), lines.slice(rows.clone())));
            let times = part.times.as_ref().map(|times| times.slice(rows));
            Some(Part { stream: part.stream.clone(), batch, origin, times, ..*part })
        };
        let parts = self.parts.iter().filter_map(part).collect();
        Arrivals { len: numbers.len(), parts, times: self.times.as_ref().map(|times| times.slice(numbers)), ..*self }
    }
}

impl From<Part> for Arrivals {
    /// The events of a part whose positions count from 0.
    fn from(part: Part) -> Arrivals {
        Arrivals { len: part.batch.len(), parts: vec![part], ..Arrivals::default() }
    }
}
