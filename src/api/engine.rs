//! A running program.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use hashbrown::HashMap;
use parking_lot::Mutex;
use weir_operators::data::{Name, Value};
use weir_operators::dataflow::{Delivery, Failed, Settings};
use weir_operators::plan::ERRORS;

use super::intake::{EPOCH_EVENTS, Intake, Queue};
use super::listeners::Listeners;
use super::{Columns, Event};
use crate::Error;
use crate::catalog::Exits;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Host, Set};
use crate::runtime::Part;
use crate::wisdom::Compiled;

/// A running [`Program`](super::Program), which threads can share.
///
/// Calls take effect in the order in which they are made, and sending waits when the workers fall behind. Dropping
/// the engine delivers what was sent and stops the workers; [`Engine::finish`] also releases open time windows.
pub struct Engine {
    intake: Arc<Intake>,
    thread: Option<JoinHandle<()>>,
    listeners: Arc<Mutex<Listeners>>,
    /// The full name of each stream.
    streams: HashMap<Name, Name>,
    warnings: Vec<Diagnostic>,
}

impl Engine {
    pub(super) fn start(compiled: Compiled, settings: &Settings, start_time: Option<i64>) -> Result<Engine, Error> {
        let listeners = Arc::new(Mutex::new(Listeners::default()));
        let recipients = listeners.clone();
        let mut host = Host::start(settings, move |delivery: Delivery| recipients.lock().deliver(&delivery))?;
        let app = &compiled.app;
        let streams = app.streams.iter().map(|stream| (stream.name.clone(), app.full_name(&stream.name))).collect();
        let event_time = app.playback.is_some() || app.streams.iter().any(|stream| stream.config("time").is_some());
        let wall_clock = start_time.is_none() && !event_time;
        host.install(compiled, false)?;
        host.order_by_event_time()?;
        start_time.map(|time| host.runtime.advance(None, time)).transpose()?;
        let ticks = host.runtime.graph()?.nodes.iter().any(|node| node.clause.needs_clock()) && wall_clock;
        let warnings = std::mem::take(&mut host.warnings);
        let intake = Arc::new(Intake::new(host, wall_clock));
        let served = intake.clone();
        let thread = std::thread::Builder::new().name("intake".into()).spawn(move || served.serve(ticks));
        let thread = Some(thread.map_err(|error| Failed(format!("cannot start a thread: {error}")))?);
        Ok(Engine { intake, thread, listeners, streams, warnings })
    }

    /// What the author of the program should know.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Sends an event. It is on its way when this returns: nothing needs to be flushed.
    pub fn send(&self, stream: &str, event: Event) -> Result<(), Error> {
        if let Some(failure) = self.intake.failure.get() {
            return Err(failure.clone().into());
        }
        let stream = self.stream(stream)?;
        let mut queue = self.intake.queue.lock();
        queue.push(stream, event);
        let waiting = queue.len;
        drop(queue);
        match waiting {
            1 => self.thread.iter().for_each(|thread| thread.thread().unpark()),
            EPOCH_EVENTS.. => self.intake.turn(|_| Ok(()))?,
            _ => {}
        }
        Ok(())
    }

    /// Sends events, in order, thousands at a time.
    pub fn send_all(&self, stream: &str, events: impl IntoIterator<Item = Event>) -> Result<(), Error> {
        let (stream, mut events) = (self.stream(stream)?, events.into_iter().peekable());
        while events.peek().is_some() {
            let mut queue = Queue::default();
            events.by_ref().take(EPOCH_EVENTS).for_each(|event| queue.push(stream, event));
            self.intake.turn(|host| Ok(host.send(queue.into())?))?;
        }
        Ok(())
    }

    /// Sends events that are given by column.
    pub fn send_columns(&self, stream: &str, columns: Columns) -> Result<(), Error> {
        let part = Part::new(self.stream(stream)?.clone(), columns.into_batch()?);
        self.intake.turn(|host| Ok(host.send(part.into())?))
    }

    /// Sets a variable, or the default of a keyed one. A value that its readers cannot use is refused.
    pub fn set(&self, variable: &str, value: impl Into<Value>) -> Result<(), Error> {
        self.set_all([(variable, value.into())])
    }

    /// Sets several variables at one position: no event sees some of the new values without the others.
    pub fn set_all<'a>(&self, values: impl IntoIterator<Item = (&'a str, Value)>) -> Result<(), Error> {
        let values = values.into_iter().map(|(name, value)| (name.into(), Some(value))).collect();
        self.intake.turn(|host| host.set(&Set { values, ..Set::default() }))
    }

    /// Sets a keyed variable for one key.
    pub fn set_for(&self, variable: &str, key: impl Into<Value>, value: impl Into<Value>) -> Result<(), Error> {
        self.assign_key(variable, key.into(), Some(value.into()))
    }

    /// Returns one key of a keyed variable to the default.
    pub fn unset_for(&self, variable: &str, key: impl Into<Value>) -> Result<(), Error> {
        self.assign_key(variable, key.into(), None)
    }

    /// The value of a variable after all that has been sent.
    pub fn get(&self, variable: &str) -> Result<Value, Error> {
        self.value(variable, None)
    }

    /// The value of a keyed variable for one key, after all that has been sent.
    pub fn get_for(&self, variable: &str, key: impl Into<Value>) -> Result<Value, Error> {
        self.value(variable, Some(&key.into().cell().key_text()))
    }

    /// Moves a [manual clock](super::Program::manual_clock), or one that is on event time, forward to `time`.
    pub fn advance(&self, time: i64) -> Result<(), Error> {
        if self.intake.wall_clock {
            return Err(Diagnostic::error("the wall clock cannot be moved").hint("use `manual_clock`").into());
        }
        self.intake.turn(|host| {
            let app = host.runtime.catalog().apps.first().map(|app| app.name.clone());
            Ok(host.advance(app.as_deref(), time)?)
        })
    }

    /// Calls `listener` with each event that a stream, or `_errors`, gets from now on.
    ///
    /// It runs on a worker: a slow listener slows the input, and one that calls this engine can deadlock.
    pub fn listen(&self, stream: &str, listener: impl FnMut(Event) + Send + 'static) -> Result<(), Error> {
        let stream = if stream == ERRORS { ERRORS.into() } else { self.stream(stream)?.clone() };
        self.intake.turn(|host| {
            host.runtime.drain()?;
            let mut listeners = self.listeners.lock();
            listeners.all.push((stream, Box::new(listener)));
            let named = listeners.all.iter().map(|(stream, _)| stream.clone()).collect();
            drop(listeners);
            Ok(host.runtime.set_exits(Exits::LooseEnds { named, sinks: false })?)
        })
    }

    /// A channel of the events that a stream gets from now on. It has no bound, and ends when the engine does.
    pub fn receiver(&self, stream: &str) -> Result<mpsc::Receiver<Event>, Error> {
        let (sender, receiver) = mpsc::channel();
        self.listen(stream, move |event| _ = sender.send(event)).map(|()| receiver)
    }

    /// Waits until the listeners have had all that the calls so far have caused.
    pub fn drain(&self) -> Result<(), Error> {
        self.intake.turn(|host| Ok(host.runtime.drain()?))
    }

    /// Ends the input, which releases open time windows, and stops. Gives the number of rows that went to `_errors`.
    pub fn finish(mut self) -> Result<u64, Error> {
        self.stop_intake();
        self.intake.turn(|host| host.execute(None, &Command::End))?;
        self.drain()?;
        Ok(self.listeners.lock().rejected)
    }

    fn stream(&self, name: &str) -> Result<&Name, Diagnostic> {
        self.streams.get(name).ok_or_else(|| {
            Diagnostic::error(format!("there is no stream `{name}`"))
                .suggest(name, self.streams.keys().map(Name::as_str))
        })
    }

    fn assign_key(&self, variable: &str, key: Value, value: Option<Value>) -> Result<(), Error> {
        let set = Set { values: vec![(variable.into(), value)], key: Some(key.cell().key_text()), ..Set::default() };
        self.intake.turn(|host| host.set(&set))
    }

    fn value(&self, variable: &str, key: Option<&str>) -> Result<Value, Error> {
        self.intake.turn(|host| {
            let (app, variable) = host.runtime.catalog().find_variable(None, variable)?;
            let name = app.full_name(&variable.name);
            host.value(&name, key)
        })
    }

    /// Stops the intake's thread, and says whether it was still there.
    fn stop_intake(&mut self) -> bool {
        self.intake.closed.store(true, Ordering::Release);
        self.thread.take().inspect(|thread| thread.thread().unpark()).map(JoinHandle::join).is_some()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.stop_intake() {
            // Whoever wants to hear of a failure calls `finish`.
            _ = self.drain();
        }
    }
}
