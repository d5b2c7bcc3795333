//! The events of one app that wait for their time.
//!
//! The *watermark* is the app's clock: the newest time less the lateness, or later if a tick has moved it. Events are
//! held until it reaches them, and one that comes from before it is late.
//!
//! An event far ahead of the others is held like any other, but it counts as the newest only if the next event is far
//! ahead too. So one wrong date moves nothing, and a real gap in the data costs the delay of one event. No
//! gap leads into the future, though: any number of events that are over a day ahead of their arrival move nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_operators::data::{Clock, Name};

use crate::runtime::Part;

/// How far beyond the newest time and the lateness an event may be, and still be believed on its own.
const FAR_MILLIS: i64 = 30 * 60_000;

/// How far beyond its arrival an event may be, and still end a gap.
const FUTURE_MILLIS: i64 = 86_400_000;

/// How many events may wait far ahead of the others.
const MOST_FAR_AHEAD: usize = 10_000;

/// An app on event time. `R` is the form in which its events are held.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "R: Deserialize<'de>"))]
pub(super) struct Lane<R = (Arc<Part>, u32)> {
    pub app: Name,
    pub times: Times,
    pub held: BinaryHeap<Held<R>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Times {
    /// The largest lateness of the app's streams.
    pub lateness: i64,
    /// How long a silence may be before the clock runs by itself.
    pub idle: i64,
    pub newest: i64,
    pub watermark: i64,
    /// How many events have been believed.
    pub heard: u64,
    /// The time of the last event, if it was far ahead.
    suspect: Option<i64>,
    far_ahead: BinaryHeap<Reverse<i64>>,
    arrivals: u64,
}

/// A held event. The greatest is the first to be released.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Held<R> {
    /// Its time, the rank of its stream, and its number in order of arrival.
    pub order: Reverse<(i64, u32, u64)>,
    pub row: R,
}

impl<R> PartialEq for Held<R> {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl<R> Eq for Held<R> {}

impl<R> PartialOrd for Held<R> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<R> Ord for Held<R> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.order.cmp(&other.order)
    }
}

impl<R> Held<R> {
    pub fn time(&self) -> i64 {
        self.order.0.0
    }
}

/// What becomes of an event.
pub(super) enum Verdict {
    Believed,
    FarAhead,
    Late(String),
    Refused(String),
}

impl<R> Lane<R> {
    pub fn new(app: Name) -> Self {
        let (newest, watermark, far_ahead) = (Clock::UNSET, Clock::UNSET, BinaryHeap::new());
        let times = Times { lateness: 0, idle: 0, newest, watermark, heard: 0, suspect: None, far_ahead, arrivals: 0 };
        Lane { app, times, held: BinaryHeap::new() }
    }

    pub fn hold(&mut self, time: i64, rank: u32, row: R) {
        self.times.arrivals += 1;
        self.held.push(Held { order: Reverse((time, rank, self.times.arrivals)), row });
    }

    /// Takes the first event, if its time is `until` or earlier.
    pub fn release(&mut self, until: i64) -> Option<Held<R>> {
        self.held.peek_mut().filter(|first| first.time() <= until).map(PeekMut::pop)
    }

    /// The same lane, with its events in another form.
    pub fn map<S>(self, mut convert: impl FnMut(R) -> S) -> Lane<S> {
        let held = self.held.into_iter().map(|Held { order, row }| Held { order, row: convert(row) }).collect();
        Lane { app: self.app, times: self.times, held }
    }
}

impl Times {
    /// Takes note of an event of a stream that allows `lateness`. `arrival` is the time on the shared clock.
    pub fn judge(&mut self, time: i64, lateness: i64, arrival: i64) -> Verdict {
        let earliest = self.watermark.max(self.newest.saturating_sub(lateness));
        if time < earliest {
            let by = earliest.abs_diff(time);
            return Verdict::Late(format!("the row is late by {by} ms: its time is {time}, and {earliest} has passed"));
        }
        let front = match self.newest {
            // A log without times has a clock of 0, which says nothing about its first event.
            Clock::UNSET if arrival <= 0 => time,
            Clock::UNSET => arrival,
            newest => newest.max(self.watermark.saturating_add(self.lateness)),
        };
        // A stream that has begun in the future keeps a calendar of its own, as does a log without times.
        let future = arrival.saturating_add(FUTURE_MILLIS);
        let keeps_calendar = arrival > 0 && self.newest != Clock::UNSET && self.newest <= future;
        if keeps_calendar && time > future && !self.is_near(time, front) {
            return self.note_far_ahead(time);
        }
        let suspect = self.suspect.take();
        if self.is_near(time, front) {
            self.believe(time);
            return Verdict::Believed;
        }
        let (earlier, later) = suspect.map_or((time, time), |suspect| (suspect.min(time), suspect.max(time)));
        let believed = suspect.map(|_| if self.is_near(later, earlier) { later } else { earlier });
        believed.into_iter().for_each(|time| self.believe(time));
        self.suspect = (believed != Some(later)).then_some(later);
        if time <= self.newest { Verdict::Believed } else { self.note_far_ahead(time) }
    }

    fn is_near(&self, time: i64, front: i64) -> bool {
        time <= front.saturating_add(self.lateness).saturating_add(FAR_MILLIS)
    }

    fn believe(&mut self, time: i64) {
        self.heard += 1;
        self.newest = self.newest.max(time);
        if self.lateness < i64::MAX {
            self.watermark = self.watermark.max(self.newest.saturating_sub(self.lateness));
        }
    }

    fn note_far_ahead(&mut self, time: i64) -> Verdict {
        while self.far_ahead.peek().is_some_and(|Reverse(first)| *first <= self.newest.max(self.watermark)) {
            self.far_ahead.pop();
        }
        if self.far_ahead.len() >= MOST_FAR_AHEAD {
            return Verdict::Refused(format!(
                "the time {time} is far ahead, and {MOST_FAR_AHEAD} such rows wait already"
            ));
        }
        self.far_ahead.push(Reverse(time));
        Verdict::FarAhead
    }
}
