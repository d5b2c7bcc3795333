//! The deadlines of one operator on one worker, and the stamps at which they fire.
//!
//! A key has at most one live entry, which is never later than its true deadline. A deadline that moves later costs
//! nothing until the old entry comes up; the key is then asked again.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::num::NonZeroU64;

use super::Deadline;
use crate::data::{Path, Phase, Stamp, StampRef};
use crate::operator::Context;

/// The time and identity of a key's live entry.
pub(super) type Armed = Option<(i64, NonZeroU64)>;

/// How often, within one position, a deadline may make another one overdue.
const MOST_OVERDUE_ROUNDS: u64 = 10_000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub time: i64,
    pub set_at: Stamp,
    pub slot: u32,
    pub id: NonZeroU64,
}

/// A priority queue. Most deadlines are set in the order in which they fire, and those cost a constant time.
struct Queue<T> {
    in_order: VecDeque<T>,
    others: BinaryHeap<Reverse<T>>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue { in_order: VecDeque::new(), others: BinaryHeap::new() }
    }
}

impl<T: Ord> Queue<T> {
    fn push(&mut self, item: T) {
        // The last may be the one that is out of order, and would then keep all later ones out.
        self.others.extend(self.in_order.pop_back_if(|last| *last > item).map(Reverse));
        if self.in_order.back().is_none_or(|last| *last <= item) {
            self.in_order.push_back(item);
        } else {
            self.others.push(Reverse(item));
        }
    }

    fn first(&self) -> Option<&T> {
        self.in_order.front().into_iter().chain(self.others.peek().map(|Reverse(item)| item)).min()
    }

    fn pop(&mut self) -> Option<T> {
        let other = self.others.peek();
        let in_order = self.in_order.pop_front_if(|first| other.is_none_or(|Reverse(other)| *first <= *other));
        in_order.or_else(|| self.others.pop().map(|Reverse(item)| item))
    }
}

#[derive(Default)]
pub(super) struct Timers {
    /// Deadlines that wait for the clock.
    waiting: Queue<Entry>,
    /// Deadlines that were already past when they were set, with the stamps at which they fire.
    overdue: Queue<(Stamp, Entry)>,
    issued: u64,
    /// The first position of an epoch, a time, and where in that epoch the clock reaches it. Many keys ask in a row.
    reached: Option<(u64, i64, Option<u64>)>,
}

impl Timers {
    /// Adds an entry for a deadline that became known at `now`. It fails if deadlines keep making each other overdue.
    pub fn arm(&mut self, slot: u32, deadline: Deadline<'_>, now: StampRef<'_>, context: &Context<'_>) -> Armed {
        self.issued += 1;
        let id = NonZeroU64::new(self.issued)?;
        let entry = Entry { time: deadline.time, set_at: deadline.set_at.clone(), slot, id };
        let at = |phase| Stamp { position: now.position, path: entry.path(phase, context) };
        let reached = context.epoch.end || context.clock.at(now.position) >= deadline.time;
        let last_to_fire = context.epoch.end && deadline.time == Deadline::AT_ONCE && context.node.follows_clock;
        if !reached || !last_to_fire && at(Phase::DEADLINES).borrow() > now {
            self.waiting.push(entry);
            return Some((deadline.time, id));
        }
        // At the end of the input, whatever feeds this clause is released before it is.
        let first = if context.epoch.end { Phase(Phase::INPUT.0 + 1 + context.node.unit as u64) } else { Phase(1) };
        let mut phase = now.path.phase().max(first);
        if phase == Phase::INPUT || at(phase).borrow() <= now {
            phase = phase.next();
        }
        if phase.0 > first.0 + MOST_OVERDUE_ROUNDS {
            return None;
        }
        self.overdue.push((at(phase), entry));
        // Any new deadline replaces this entry, since even a later one may fire in an earlier phase.
        Some((i64::MAX, id))
    }

    /// Whether an entry that was just added may be the next to fire.
    pub fn may_be_first(&self, armed: Armed) -> bool {
        self.overdue.first().is_some() || self.waiting.first().map(|first| first.id) == armed.map(|(_, id)| id)
    }

    /// The stamp of the first entry that fires in this epoch.
    pub fn next(&mut self, context: &Context<'_>) -> Option<Stamp> {
        let overdue = self.overdue.first().map(|(stamp, _)| stamp.clone());
        let waiting = self.waiting.first().and_then(|entry| {
            let start = context.epoch.positions.start;
            let position = match self.reached {
                _ if context.epoch.end => start,
                Some((epoch, time, position)) if (epoch, time) == (start, entry.time) => position?,
                _ => self.reached.insert((start, entry.time, context.clock.reaches(entry.time))).2?,
            };
            Some(Stamp { position, path: entry.path(Phase::DEADLINES, context) })
        });
        waiting.into_iter().chain(overdue).min()
    }

    /// The time of the first entry that waits for the clock.
    pub fn earliest(&self) -> Option<i64> {
        self.waiting.first().map(|entry| entry.time)
    }

    /// Takes the entry whose stamp [`Timers::next`] gave.
    pub fn pop(&mut self, stamp: &Stamp) -> Option<Entry> {
        match stamp.path.phase() {
            Phase::DEADLINES => self.waiting.pop(),
            _ => self.overdue.pop().map(|(_, entry)| entry),
        }
    }

    /// Drops dead entries once they outnumber the `keys` that could have live ones.
    pub fn tidy(&mut self, keys: usize, is_live: impl Fn(&Entry) -> bool) {
        let Queue { in_order, others } = &mut self.waiting;
        if in_order.len() + others.len() > 2 * keys + 1024 {
            in_order.retain(&is_live);
            others.retain(|Reverse(entry)| is_live(entry));
        }
    }
}

impl Entry {
    fn path(&self, phase: Phase, context: &Context<'_>) -> Path {
        let in_order_of_flow = context.epoch.end && self.time == Deadline::AT_ONCE;
        let time = if in_order_of_flow { self.time + context.node.unit as i64 } else { self.time };
        Path::deadline(phase, time, context.node.index, &self.set_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_gives_the_least_first() {
        let (mut rng, mut queue, mut heap) = (fastrand::Rng::with_seed(4), Queue::default(), BinaryHeap::new());
        for step in 0..5000 {
            if rng.u8(..5) < 3 {
                let item = if rng.u8(..4) == 0 { rng.i32(0..6000) } else { step };
                queue.push(item);
                heap.push(Reverse(item));
            } else {
                assert_eq!(queue.first().copied().map(Reverse), heap.peek().copied());
                assert_eq!(queue.pop().map(Reverse), heap.pop());
            }
        }
    }
}
