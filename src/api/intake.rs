//! Puts what many threads send into one order, and into epochs.
//!
//! An epoch costs far more than an event, so single events wait in a queue, and a thread of the intake's own submits
//! whatever has gathered. An idle engine thus gets each event at once, and a busy one gets larger
//! epochs. Everything else takes the host's turn, which first admits the queue; that keeps the order of the calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use weir_operators::data::{Batch, Name, Rest};
use weir_operators::dataflow::Failed;

use super::Event;
use super::event::Sent;
use crate::Error;
use crate::host::Host;
use crate::runtime::{Arrivals, Part};

/// How many events make an epoch at most. A sender that finds so many waiting submits them itself, and so waits for
/// the workers.
pub const EPOCH_EVENTS: usize = 8192;

/// How often the wall clock is read while no events come, if anything waits for it.
const TICK: Duration = Duration::from_millis(5);

/// How long events gather once they come faster than one an epoch. Without this pause, tiny epochs would keep every
/// thread busy, and threads that never sleep wait whole time slices for a core.
const LINGER: Duration = Duration::from_micros(100);

/// Events in the order in which they were sent.
#[derive(Default)]
pub struct Queue {
    pub len: usize,
    /// For each stream that has any: its full name, its events' numbers, and the events.
    streams: Vec<(Name, Vec<u64>, Vec<Event>)>,
}

impl Queue {
    pub fn push(&mut self, stream: &Name, event: Event) {
        let (_, numbers, events) = match self.streams.iter().position(|(known, ..)| known == stream) {
            Some(index) => &mut self.streams[index],
            None => self.streams.push_mut((stream.clone(), Vec::new(), Vec::new())),
        };
        numbers.push(self.len as u64);
        events.push(event);
        self.len += 1;
    }
}

impl From<Queue> for Arrivals {
    fn from(Queue { len, streams }: Queue) -> Arrivals {
        let part = |(stream, numbers, events): (Name, Vec<u64>, Vec<Event>)| {
            let rest = Some(Rest::new(Arc::new(Sent(events)), numbers.len()));
            Part::new(stream, Batch { rest, ..Batch::at(numbers.into()) })
        };
        Arrivals { len, parts: streams.into_iter().map(part).collect(), ..Arrivals::default() }
    }
}

/// A host that threads share.
pub struct Intake {
    host: Mutex<Host>,
    pub queue: Mutex<Queue>,
    pub wall_clock: bool,
    pub closed: AtomicBool,
    /// What stopped the intake's own thread.
    pub failure: OnceLock<Failed>,
}

impl Intake {
    pub fn new(host: Host, wall_clock: bool) -> Intake {
        let (queue, closed, failure) = Default::default();
        Intake { host: Mutex::new(host), queue, wall_clock, closed, failure }
    }

    /// Runs `act` after all the events that have been sent, and hands everything to the workers.
    pub fn turn<T>(&self, act: impl FnOnce(&mut Host) -> Result<T, Error>) -> Result<T, Error> {
        let mut host = self.host.lock();
        if self.wall_clock {
            host.runtime.advance(None, jiff::Timestamp::now().as_millisecond())?;
        }
        let waiting = std::mem::take(&mut *self.queue.lock());
        host.send(waiting.into())?;
        let outcome = act(&mut host);
        host.runtime.flush()?;
        outcome
    }

    /// Submits waiting events each time that this thread is unparked, and if it `ticks` also in between.
    pub fn serve(&self, ticks: bool) {
        while !self.closed.load(Ordering::Acquire) {
            let busy = self.queue.lock().len > 1;
            if let Err(Error::Failed(failure)) = self.turn(|_| Ok(())) {
                self.failure.get_or_init(|| failure);
                return;
            }
            if busy {
                std::thread::sleep(LINGER);
            }
            if ticks { std::thread::park_timeout(TICK) } else { std::thread::park() }
        }
    }
}
