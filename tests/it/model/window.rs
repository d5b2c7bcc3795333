//! One partition of a window. It keeps every event whole, and steps through every slice of the clock.

use std::ops::Range;

use super::machine::{Deadline, World};
use super::program::{Event, Window};
use super::value::{Rejected, equal, get};

/// The windows of `tumbling` and `hopping`, started one by one.
#[derive(Clone)]
pub struct Schedule {
    next: i64,
    length: i64,
    hop: i64,
    started: Vec<Range<i64>>,
}

impl Schedule {
    pub fn aligned(now: i64, (length, hop): (i64, i64)) -> Schedule {
        Schedule { next: (now - length).div_euclid(hop) * hop, length, hop, started: Vec::new() }
    }

    fn start_before(&mut self, time: i64) {
        while self.next < time {
            self.started.push(self.next..self.next + self.length);
            self.next += self.hop;
        }
    }

    pub fn tune(&mut self, now: i64, lengths: (i64, i64)) {
        self.start_before(now);
        (self.length, self.hop) = lengths;
    }
}

#[derive(Default)]
pub struct Instance {
    /// Each event with the time of its arrival.
    held: Vec<(i64, Event)>,
    /// The latest event, whose key a keyed length reads.
    latest: Event,
    mark: Option<i64>,
    set_at: u64,
    duration: i64,
    schedule: Option<Schedule>,
    /// The windows of the schedule that have events, each with the turn of the first.
    open: Vec<(Range<i64>, u64, Vec<Event>)>,
}

impl Window {
    /// Its first length and its last.
    pub fn lengths(&self, event: &Event, world: &World) -> (i64, i64) {
        let amounts: Vec<_> = self.lengths.iter().map(|length| length.amount(event, &world.variables)).collect();
        (amounts[0], amounts[amounts.len() - 1])
    }

    pub fn is_aligned(&self) -> bool {
        matches!(self.name, "tumbling" | "hopping")
    }
}

fn bounded(mut events: Vec<Event>, bounds: &Range<i64>) -> Vec<Event> {
    for event in &mut events {
        event.extend([("window_start".into(), bounds.start.into()), ("window_end".into(), bounds.end.into())]);
    }
    events
}

impl Instance {
    fn release(&mut self) -> Vec<Event> {
        self.held.drain(..).map(|(_, event)| event).collect()
    }

    /// The batches that an event releases. `shared` is the schedule that all partitions follow, if they do.
    pub fn arrive(
        &mut self,
        window: &Window,
        event: Event,
        shared: Option<&Schedule>,
        world: &World,
    ) -> Result<Vec<Vec<Event>>, Rejected> {
        let ((duration, length), now) = (window.lengths(&event, world), world.now);
        let mut batches = Vec::new();
        self.latest = event.clone();
        if window.is_aligned() {
            self.enter_windows(event, (duration, length), shared, world);
            return Ok(batches);
        }
        if window.is_external() {
            let time = get(&event, "t").as_f64().ok_or(Rejected)? as i64;
            batches.extend(self.passes(window, time, duration).then(|| self.release()));
        }
        self.tune(window, None, world);
        match window.name {
            "timeBatch" if self.mark.is_none() => (self.mark, self.set_at) = (Some(now), world.turn),
            "idleTimeLengthBatch" | "session" => (self.mark, self.set_at) = (Some(now), world.turn),
            _ if !window.is_on_clock() && self.held.is_empty() => self.set_at = world.turn,
            _ => {}
        }
        let same_key = |(_, old): &&mut (i64, Event)| equal(&get(old, "j"), &get(&event, "j"));
        match self.held.iter_mut().find(same_key).filter(|_| window.name.starts_with("unique")) {
            Some((_, old)) => *old = event,
            None => self.held.push((now, event)),
        }
        if window.name == "sliding" {
            batches.push(bounded(self.held.iter().map(|(_, event)| event.clone()).collect(), &(now - duration..now)));
        } else if window.name.ends_with("engthBatch") && self.held.len() as i64 >= length {
            batches.push(self.release());
        }
        Ok(batches)
    }

    /// Whether an external time closes the window.
    fn passes(&mut self, window: &Window, time: i64, duration: i64) -> bool {
        let mark = self.mark.get_or_insert(time);
        let passes = time >= *mark + duration;
        while time >= *mark + duration {
            *mark += duration;
        }
        if window.name.contains("Idle") {
            *mark = time;
        }
        passes
    }

    fn enter_windows(&mut self, event: Event, lengths: (i64, i64), shared: Option<&Schedule>, world: &World) {
        let mut passing = shared.filter(|_| self.schedule.is_none()).cloned();
        let own = || Schedule::aligned(world.now, lengths);
        let schedule = passing.as_mut().unwrap_or_else(|| self.schedule.get_or_insert_with(own));
        schedule.tune(world.now, lengths);
        schedule.start_before(world.now + 1);
        for bounds in schedule.started.iter().filter(|bounds| bounds.contains(&world.now)) {
            match self.open.iter_mut().find(|(open, ..)| open == bounds) {
                Some((.., events)) => events.push(event.clone()),
                None => self.open.push((bounds.clone(), world.turn, vec![event.clone()])),
            }
        }
    }

    /// Follows the present lengths. `shared` has not heard of the change yet.
    pub fn tune(&mut self, window: &Window, shared: Option<&Schedule>, world: &World) {
        let (lengths, now) = (window.lengths(&self.latest, world), world.now);
        if window.name == "sliding" {
            self.held.retain(|(time, _)| now - time < self.duration.min(lengths.0));
        }
        self.duration = lengths.0;
        let just_started = self.open.iter().any(|(bounds, ..)| bounds.start == now);
        if let Some(shared) = shared.filter(|shared| just_started && (shared.length, shared.hop) != lengths) {
            self.schedule.get_or_insert(shared.clone()).start_before(now + 1);
        }
        self.schedule.iter_mut().for_each(|schedule| schedule.tune(now, lengths));
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.open.is_empty()
    }

    pub fn deadline(&self, window: &Window) -> Option<Deadline> {
        match window.name {
            "tumbling" | "hopping" => self.open.iter().map(|(bounds, set_at, _)| (bounds.end, *set_at)).min(),
            "idleTimeLengthBatch" | "session" if self.held.is_empty() => None,
            "idleTimeLengthBatch" | "session" | "timeBatch" => Some((self.mark? + self.duration, self.set_at)),
            _ => None,
        }
    }

    /// The turn at which an external window got the first of its events, if it has any.
    pub fn opened_at(&self) -> Option<u64> {
        (!self.held.is_empty()).then_some(self.set_at)
    }

    /// The batches that the deadline, or for an external window the end of the input, releases.
    pub fn fire(&mut self, window: &Window, now: i64) -> Vec<Vec<Event>> {
        let deadline = self.deadline(window);
        match window.name {
            "tumbling" | "hopping" => {
                let due = self.open.extract_if(.., |(bounds, set_at, _)| Some((bounds.end, *set_at)) == deadline);
                due.map(|(bounds, _, events)| bounded(events, &bounds)).collect()
            }
            "session" => {
                let bounds = self.held[0].0..deadline.unwrap().0;
                vec![bounded(self.release(), &bounds)]
            }
            name => {
                self.mark = if name == "timeBatch" { Some(now) } else { self.mark };
                vec![self.release()]
            }
        }
    }
}
