//! Gathers single rows, in the order in which they are to happen, into batches again.

use std::sync::Arc;

use hashbrown::HashMap;
use weir_operators::data::{Clock, Name};
use weir_operators::dataflow::Failed;

use super::lane::{Held, Lane};
use crate::runtime::{Arrivals, Line, Part, Runtime};

/// Events, with the moves of clocks and the rejections between them.
#[derive(Default)]
pub(super) struct Released {
    shares: Vec<Share>,
    /// The share of each part, by the part's address. The shares keep the parts alive.
    index: HashMap<*const Part, usize>,
    /// For each event, the time to which the shared clock moves.
    shared_times: Vec<i64>,
    steps: Vec<(usize, Step)>,
    /// The app that had the last event, and its watermark. The clock need get there only before something else happens.
    owed: Option<(Name, i64)>,
}

/// The rows that come from one part.
struct Share {
    part: Arc<Part>,
    rows: Vec<u32>,
    numbers: Vec<u64>,
    /// The time of each on its app's own clock, if they were held.
    times: Vec<i64>,
}

enum Step {
    Tick(Option<Name>, i64),
    Reject(Option<Line>, String, String),
}

impl Released {
    /// Adds an event that does not wait for its time.
    pub fn pass(&mut self, part: &Arc<Part>, row: u32, shared_time: i64) {
        self.settle();
        self.push(part, row, shared_time);
    }

    /// Adds the events of a lane up to the time `until`, and moves its clock to its watermark.
    pub fn release(&mut self, lane: &mut Lane, until: i64) {
        if self.owed.as_ref().is_some_and(|(app, _)| *app != lane.app) {
            self.settle();
        }
        while let Some(held) = lane.release(until) {
            let (time, Held { row: (part, row), .. }) = (held.time(), held);
            self.push(&part, row, Clock::UNSET).times.push(time);
        }
        self.owed.get_or_insert_with(|| (lane.app.clone(), Clock::UNSET)).1 = lane.times.watermark;
    }

    /// The same events, for an app that has no clock any more.
    pub fn without_clocks(self) -> Released {
        Released { owed: None, ..self }
    }

    /// Moves the shared clock.
    pub fn tick(&mut self, time: i64) {
        self.step(Step::Tick(None, time));
    }

    pub fn reject(&mut self, part: &Part, row: u32, cause: String) {
        let line =
            part.origin.as_ref().map(|(file, lines)| Line { file: file.clone(), number: lines.get(row as usize) });
        let rejection = part.batch.rejection(row as usize, cause);
        self.step(Step::Reject(line, rejection.text, rejection.cause));
    }

    /// Moves the clock that is behind its watermark.
    pub fn settle(&mut self) {
        let tick = self.owed.take().map(|(app, time)| Step::Tick(Some(app), time));
        self.steps.extend(tick.map(|tick| (self.shared_times.len(), tick)));
    }

    fn step(&mut self, step: Step) {
        self.settle();
        self.steps.push((self.shared_times.len(), step));
    }

    fn push(&mut self, part: &Arc<Part>, row: u32, shared_time: i64) -> &mut Share {
        let index = *self.index.entry(Arc::as_ptr(part)).or_insert_with(|| {
            self.shares.push(Share { part: part.clone(), rows: Vec::new(), numbers: Vec::new(), times: Vec::new() });
            self.shares.len() - 1
        });
        let share = &mut self.shares[index];
        share.rows.push(row);
        share.numbers.push(self.shared_times.len() as u64);
        self.shared_times.push(shared_time);
        share
    }

    /// Lets it all happen.
    pub fn play(mut self, runtime: &mut Runtime) -> Result<(), Failed> {
        self.settle();
        let (len, parts) = (self.shared_times.len(), self.shares.into_iter().map(Share::into_part).collect());
        runtime.stage(Arrivals { len, parts, times: Some(self.shared_times.into()), in_order: false });
        for (before, step) in self.steps {
            runtime.play_to(before)?;
            match step {
                Step::Tick(app, time) => runtime.advance(app.as_deref(), time)?,
                Step::Reject(line, text, cause) => runtime.reject(line, text, cause),
            }
        }
        runtime.play_to(len)
    }
}

impl Share {
    fn into_part(self) -> Part {
        let Share { part, rows, numbers, times } = self;
        let mut batch = part.batch.take(&rows);
        batch.positions = numbers.into();
        let origin = part.origin.as_ref().map(|(file, lines)| (file.clone(), lines.take(&rows)));
        let times = if times.is_empty() { part.times.as_ref().map(|own| own.take(&rows)) } else { Some(times.into()) };
        Part { stream: part.stream.clone(), batch, origin, times, holder: part.holder, maker: None }
    }
}
