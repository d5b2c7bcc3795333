//! Moves the clocks when no input does. A tick is journaled like any other entry, and only when something is due.
//!
//! The shared clock follows the wall clock. The clock of an app on event time starts to run by itself, from where it
//! stood, once the app has heard nothing for its idle time. Time for which the server was down is not silence,
//! and no clock moves while a cluster is not whole.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use weir_operators::data::Name;
use weir_operators::dataflow::Failed;

use super::{Sequencer, answer};
use crate::server::wall_clock;

/// The longest that the sequencer sleeps, so that it notices a wall clock that has been set forward.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The shortest time between two ticks.
const SHORTEST_GAP: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Silences {
    apps: HashMap<Name, Silence>,
    last_tick: Option<Instant>,
}

/// When an app on event time last heard something.
#[derive(Clone, Copy)]
struct Silence {
    heard: u64,
    since: Instant,
    clock: i64,
}

/// A tick that some clock needs.
struct Due {
    /// How many milliseconds from now.
    wait: i64,
    /// The app and the time, unless it is for the shared clock.
    own: Option<(Name, i64)>,
}

impl Sequencer {
    pub(super) fn time_to_tick(&mut self) -> Duration {
        let first = self.due_ticks().iter().map(|due| due.wait.max(0)).min();
        let wait = first.map_or(LONGEST_SLEEP, |millis| Duration::from_millis(millis as u64));
        wait.max(self.gap_left()).min(LONGEST_SLEEP)
    }

    pub(super) fn tick_what_is_due(&mut self) -> Result<(), Failed> {
        if !self.gap_left().is_zero() {
            return Ok(());
        }
        for Due { own, .. } in self.due_ticks().into_iter().filter(|due| due.wait <= 0) {
            self.silences.last_tick = Some(Instant::now());
            // A tick that cannot be written is tried again.
            _ = answer(self.tick(self.arrival_time(), own.as_ref().map(|(app, time)| (app, *time))))?;
        }
        Ok(())
    }

    fn gap_left(&self) -> Duration {
        let gap = if self.full { LONGEST_SLEEP } else { SHORTEST_GAP };
        self.silences.last_tick.map_or(Duration::ZERO, |last| gap.saturating_sub(last.elapsed()))
    }

    fn due_ticks(&mut self) -> Vec<Due> {
        if self.server.outage().is_some() {
            return Vec::new();
        }
        let (runtime, board) = (&self.host.runtime, self.board.lock());
        // A deadline that the clock has passed is being handled, and the delivery of that will bring the next.
        let ahead = |app: Option<&str>, time: &i64| runtime.now(app).is_some_and(|now| now < *time);
        let scheduled = |app| runtime.scheduled(app).next().map(|(time, _)| time);
        let shared = board.deadlines.iter().filter(|(app, _)| !runtime.has_own_clock(app)).map(|(_, time)| *time);
        let shared = shared.filter(|time| ahead(None, time)).chain(scheduled(None)).min();
        let mut ticks = Vec::from_iter(shared.map(|time| Due { wait: time.saturating_sub(wall_clock()), own: None }));
        let mut known = std::mem::take(&mut self.silences.apps);
        for pace in self.host.paces() {
            let Some(clock) = runtime.now(Some(pace.app)) else { continue };
            // While nothing can be written, nothing can be heard either.
            let silence = known.remove(pace.app).filter(|silence| silence.heard == pace.heard && !self.full);
            let silence = silence.unwrap_or(Silence { heard: pace.heard, since: Instant::now(), clock });
            self.silences.apps.insert(pace.app.clone(), silence);
            let running = (silence.since.elapsed().as_millis() as i64).saturating_sub(pace.idle);
            let reach = silence.clock.saturating_add(running);
            // Each step of the clock makes some times late, so it goes no further than what is due calls for.
            let deadline = board.deadlines.get(pace.app).copied().filter(|time| ahead(Some(pace.app), time));
            let wants = [
                deadline.map(|time| (time, reach)),
                scheduled(Some(pace.app)).map(|time| (time, time)),
                pace.first_held.map(|time| (time, reach.min(pace.newest).max(time))),
            ];
            let due =
                |(time, to): (i64, i64)| Due { wait: time.saturating_sub(reach), own: Some((pace.app.clone(), to)) };
            ticks.extend(wants.into_iter().flatten().map(due));
        }
        ticks
    }
}
