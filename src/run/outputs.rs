//! Writes what the dataflow delivers: the workers encode it, and one thread writes it in order.

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender};
use weir_operators::dataflow::{Delivery, Pending, Pool};

use super::Error;
use super::render::{Delivered, Rendered, Routes};
use super::resume::{Mark, StateFolder};
use super::sinks::{Sinks, Stop};

enum Queued {
    /// What a script put out before the files were open.
    Early(Delivered),
    /// The delivery is kept until it is written, so that a slow file slows the input.
    Rendering(Pending<(Rendered, Delivered, Delivery)>),
    /// A checkpoint of all that was queued before.
    Mark(Mark),
    /// Nothing more is to be written.
    End,
}

/// The outputs of a run, before they are open.
pub(super) struct Outputs {
    sender: Sender<Queued>,
    queue: Receiver<Queued>,
    routes: Arc<OnceLock<(Arc<Routes>, Pool)>>,
}

/// The open outputs of a run.
pub(super) struct Writing {
    thread: JoinHandle<Result<Writer, Stop>>,
    sender: Sender<Queued>,
    stopped: Receiver<()>,
}

/// What the writing thread has.
struct Writer {
    sinks: Sinks,
    state: Option<StateFolder>,
}

impl Outputs {
    /// The outputs, and the function that takes the deliveries.
    pub fn new() -> (Outputs, impl FnMut(Delivery) + Send + 'static) {
        let (sender, queue) = crossbeam_channel::unbounded();
        let outputs = Outputs { sender: sender.clone(), queue, routes: Arc::default() };
        let routes = outputs.routes.clone();
        let deliver = move |mut delivery: Delivery| {
            let queued = match routes.get().cloned() {
                _ if delivery.streams.is_empty() => return,
                None => Queued::Early(Delivered::take(&mut delivery)),
                Some((routes, pool)) => Queued::Rendering(pool.spawn_urgent(move || {
                    let delivered = Delivered::take(&mut delivery);
                    (routes.render(&delivered), delivered, delivery)
                })),
            };
            _ = sender.send(queued);
        };
        (outputs, deliver)
    }

    /// Forgets what has been delivered so far. A resumed run has it in its state folder.
    pub fn discard(&self) {
        self.queue.try_iter().for_each(drop);
    }

    /// Starts writing: first the output that `state` has from before, if any.
    pub fn start(self, sinks: Sinks, state: Option<StateFolder>, pool: &Pool) -> Writing {
        _ = self.routes.set((sinks.routes.clone(), pool.clone()));
        let (running, stopped) = crossbeam_channel::bounded(0);
        let thread = std::thread::spawn(move || {
            let _running: Sender<()> = running;
            Writer { sinks, state }.write_all(self.queue)
        });
        Writing { thread, sender: self.sender, stopped }
    }
}

impl Writer {
    fn write_all(mut self, queue: Receiver<Queued>) -> Result<Writer, Stop> {
        for delivered in self.state.as_ref().map(StateFolder::earlier_output).transpose()?.into_iter().flatten() {
            self.sinks.write(self.sinks.routes.render(&delivered?))?;
        }
        for queued in queue {
            match queued {
                Queued::Early(delivered) => self.write(self.sinks.routes.render(&delivered), &delivered)?,
                Queued::Rendering(pending) => {
                    // If the workers have stopped, whoever feeds them has the cause.
                    let Ok((rendered, delivered, _delivery)) = pending.wait() else { break };
                    self.write(rendered, &delivered)?;
                }
                Queued::Mark(mark) => self.state.as_mut().map_or(Ok(()), |state| state.save(mark))?,
                Queued::End => break,
            }
        }
        Ok(self)
    }

    fn write(&mut self, rendered: Rendered, delivered: &Delivered) -> Result<(), Stop> {
        self.state.as_mut().map_or(Ok(()), |state| state.add_output(delivered))?;
        self.sinks.write(rendered)
    }
}

impl Writing {
    /// A channel that is closed when writing has stopped.
    pub fn stopped(&self) -> &Receiver<()> {
        &self.stopped
    }

    /// Has a checkpoint saved, once all that was delivered before it is.
    pub fn save(&self, mark: Mark) {
        _ = self.sender.send(Queued::Mark(mark));
    }

    /// Waits for the last write. Only if the input was `fed` to its end do the files get their names. Returns the
    /// number of rejected rows.
    pub fn finish(self, fed: Result<(), Error>) -> Result<u64, Error> {
        _ = self.sender.send(Queued::End);
        let Writer { sinks, state } =
            match self.thread.join().unwrap_or_else(|_| Err(Error::failure("the writer panicked").into())) {
                Ok(writer) => writer,
                Err(Stop::Satisfied) => return Ok(0),
                Err(Stop::Failed(error)) => return Err(error),
            };
        let rejected = fed.and_then(|()| sinks.finish())?;
        state.map_or(Ok(()), StateFolder::clear).map(|()| rejected)
    }
}
