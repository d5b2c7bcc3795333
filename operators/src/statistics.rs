//! The statistics stream: how many events a second some streams have carried, once in each period of the clock.
//!
//! A new period takes effect after the next report.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Name, Needs, Row, Shape, Stamp, Value};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Deadline, Keyed, Logic, Setup};
use crate::operator::Operator;
use crate::plan::{Clause, Flow, Layout};
use crate::window::length_of;

/// The most periods without events that one move of the clock reports. Earlier ones are skipped.
const MOST_IDLE_PERIODS: u64 = 10_000;

const FIELDS: [&str; 4] = ["app", "name", "throughput", "timestamp"];

/// Makes an event for each of some streams, once in each period since the clock started.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// The app's name.
    pub app: Name,
    /// The period, in milliseconds.
    pub period: Expr,
    /// The full name of each stream, and the name under which it is reported.
    pub streams: Vec<(Name, Name)>,
    /// Further fields for every event.
    pub extras: Vec<(Name, Expr)>,
}

impl Statistics {
    /// The flow of its events.
    pub fn flow(self) -> Flow {
        let reads = self.streams.iter().map(|(stream, _)| Flow::Read(stream.clone())).collect();
        Flow::Apply(Arc::new(self), reads)
    }

    fn names(&self) -> impl Iterator<Item = Name> {
        FIELDS.into_iter().map(Name::from).chain(self.extras.iter().map(|(name, _)| name.clone()))
    }
}

impl Clause for Statistics {
    fn describe(&self) -> String {
        format!("statistics every {} ms", self.period)
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Keyed::start(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        [&self.period].into_iter().chain(self.extras.iter().map(|(_, value)| value)).collect()
    }

    fn needs(&self, _port: usize, _after: &Needs) -> Needs {
        Needs::default()
    }

    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::closed(self.names())
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::new(format!("statistics of {}", list(self.streams.iter().map(|(_, shown)| shown)))))
    }
}

/// The period that is being counted.
#[derive(Default, Serialize, Deserialize)]
pub struct Period {
    /// Its start and end, once the clock has started.
    bounds: Option<(i64, i64)>,
    counts: Vec<u64>,
    set_at: Stamp,
}

impl Logic for Arc<Statistics> {
    type State = Period;

    fn setup(&self) -> Setup {
        Setup { parameters: self.expressions().into_iter().cloned().collect(), starts_itself: true, ..Setup::default() }
    }

    fn row(&mut self, period: &mut Period, activation: &mut Activation<'_>) {
        period.counts.resize(self.streams.len(), 0);
        period.counts[activation.port()] += 1;
    }

    fn deadline<'s>(&self, period: &'s Period, end: bool) -> Option<Deadline<'s>> {
        let time = period.bounds.map_or(Deadline::AT_ONCE, |(_, end)| end);
        (!end && time < i64::MAX).then_some(Deadline { time, set_at: &period.set_at })
    }

    fn timer(&mut self, period: &mut Period, activation: &mut Activation<'_>) {
        let now = activation.now();
        if let Some((start, _)) = period.bounds {
            let counts = std::mem::take(&mut period.counts).into_iter().chain(std::iter::repeat(0));
            for ((_, name), count) in self.streams.iter().zip(counts) {
                let throughput = count as f64 * 1000.0 / now.abs_diff(start) as f64;
                let own: [Value; 4] = [self.app.clone().into(), name.clone().into(), throughput.into(), now.into()];
                let mut row = Row::default();
                let values = own.into_iter().chain(activation.parameters()[1..].iter().cloned());
                self.names().zip(values).for_each(|(name, value)| row.set(&name, value));
                activation.emit(row);
            }
        }
        let length = length_of(activation.parameter(0).cell()).unwrap_or(i64::MAX);
        let target = activation.context().clock.at(activation.stamp().position);
        let skipped = (target.abs_diff(now) / length as u64).saturating_sub(MOST_IDLE_PERIODS);
        let start = now.saturating_add_unsigned(skipped * length as u64);
        period.bounds = Some((start, start.saturating_add(length)));
    }

    fn is_fresh(&self, _period: &Period) -> bool {
        false
    }
}
