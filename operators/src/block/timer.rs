//! The timers of one partition, which share the single deadline that the keyed facility gives a key.
//!
//! Timers that are due together fire in the order of the events that they go back to. That holds for one that a timer
//! or a change of a variable set too: it takes the stamp of its partition's latest event, which no other has.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::data::{Name, Row, Stamp, Value};
use crate::keyed::Deadline;

/// How often one move of the clock fires a partition's timers before those that they set skip to the present.
const LONGEST_CATCH_UP: u32 = 10_000;

/// A request for a call of [`Block::timer`](super::Block::timer). Times are in milliseconds on the app's clock.
///
/// A timer fires before an event of the same time, and the end of the input fires none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timer {
    when: When,
    name: Option<Name>,
    payload: Value,
    keeps_event: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum When {
    At(i64),
    After(i64),
    Every(i64),
}

impl Timer {
    /// A timer for a time that is not past.
    pub fn at(time: i64) -> Timer {
        Timer::new(When::At(time))
    }

    /// A timer for `delay` from now.
    pub fn after(delay: i64) -> Timer {
        Timer::new(When::After(delay))
    }

    /// A timer for each `period` from now, until it is cancelled.
    pub fn every(period: i64) -> Timer {
        Timer::new(When::Every(period))
    }

    /// Gives the timer a name by which to cancel it. Setting it replaces the timer that had the name.
    pub fn named(self, name: impl Into<Name>) -> Timer {
        Timer { name: Some(name.into()), ..self }
    }

    /// Gives the timer a value to bring back.
    pub fn carrying(self, payload: impl Into<Value>) -> Timer {
        Timer { payload: payload.into(), ..self }
    }

    /// Has the timer's outputs added to the event that set it, rather than to the partition's latest.
    pub fn keeping_event(self) -> Timer {
        Timer { keeps_event: true, ..self }
    }

    /// The name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The value that it carries, or null.
    pub fn payload(&self) -> &Value {
        &self.payload
    }

    fn new(when: When) -> Timer {
        Timer { when, name: None, payload: Value::Null, keeps_event: false }
    }

    /// When it first fires, if it is set at `now`.
    pub(super) fn first_time(&self, now: i64) -> Result<i64, String> {
        match self.when {
            When::At(time) if time >= now => Ok(time),
            When::At(time) => Err(format!("a timer cannot be set for {time}, which is before {now}")),
            When::After(wait @ 0..) | When::Every(wait @ 1..) => Ok(now.saturating_add(wait)),
            When::After(wait) | When::Every(wait) => Err(format!("a timer cannot wait for {wait} ms")),
        }
    }
}

/// What a step asks for. It is done only if the step succeeds.
pub(super) enum Order {
    Set(i64, Timer),
    Cancel(Name),
    CancelAll,
}

/// A timer that has been set.
#[derive(Serialize, Deserialize)]
pub(super) struct Pending {
    time: i64,
    set_at: Stamp,
    pub timer: Timer,
    pub event: Option<Row>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Timers {
    /// In the order in which they fire.
    pending: VecDeque<Pending>,
    /// The block's own [deadline](super::Block::deadline).
    deadline: Option<i64>,
    /// The stamp of the partition's latest event.
    pub latest: Stamp,
    /// The position at which timers last fired, and how many did.
    #[serde(skip)]
    fired: (u64, u32),
}

impl Timers {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.deadline.is_none()
    }

    pub fn next(&self) -> Option<Deadline<'_>> {
        let pending = self.pending.front().map(|first| (first.time, &first.set_at));
        let first = pending.into_iter().chain(self.deadline.map(|time| (time, &self.latest))).min();
        first.map(|(time, set_at)| Deadline { time, set_at })
    }

    /// Takes a timer that is `due`, in the input at `position`, which moved the clock to `clock`. It also returns the
    /// earliest time for which that timer may set another.
    pub fn pop(&mut self, due: (i64, &Stamp), position: u64, clock: i64) -> Option<(Pending, i64)> {
        let (time, set_at) = due;
        let fired = self.pending.pop_front_if(|first| (first.time, &first.set_at) == due).or_else(|| {
            self.deadline.take_if(|deadline| (*deadline, &self.latest) == due)?;
            Some(Pending { time, set_at: set_at.clone(), timer: Timer::at(time), event: None })
        })?;
        self.fired = (position, if self.fired.0 == position { self.fired.1.saturating_add(1) } else { 1 });
        let earliest = if self.fired.1 < LONGEST_CATCH_UP { time } else { clock.max(time.saturating_add(1)) };
        if let When::Every(period) = fired.timer.when {
            let periods = (earliest.saturating_sub(time) / period).max(1);
            let time = time.saturating_add(periods * period);
            self.insert(Pending {
                time,
                set_at: set_at.clone(),
                timer: fired.timer.clone(),
                event: fired.event.clone(),
            });
        }
        Some((fired, earliest))
    }

    /// Sets the block's own deadline, for no time before `earliest`.
    pub fn set_deadline(&mut self, deadline: Option<i64>, earliest: i64) {
        self.deadline = deadline.map(|time| time.max(earliest)).filter(|&time| time < i64::MAX);
    }

    /// Carries out an order, for no time before `earliest`. `event` gives the event of the step.
    pub fn obey(&mut self, order: Order, earliest: i64, event: impl FnOnce() -> Row) {
        match order {
            Order::Set(time, timer) => {
                timer.name.iter().for_each(|name| self.cancel(name));
                let event = timer.keeps_event.then(event);
                self.insert(Pending { time: time.max(earliest), set_at: self.latest.clone(), timer, event });
            }
            Order::Cancel(name) => self.cancel(&name),
            Order::CancelAll => self.pending.clear(),
        }
    }

    fn cancel(&mut self, name: &str) {
        self.pending.retain(|pending| pending.timer.name() != Some(name));
    }

    /// Adds a timer, unless its time has saturated: that one could recur for ever without moving on.
    fn insert(&mut self, new: Pending) {
        if new.time < i64::MAX {
            let is_earlier = |old: &Pending| (old.time, &old.set_at) <= (new.time, &new.set_at);
            let is_last = self.pending.back().is_none_or(is_earlier);
            let place = if is_last { self.pending.len() } else { self.pending.partition_point(is_earlier) };
            self.pending.insert(place, new);
        }
    }
}
