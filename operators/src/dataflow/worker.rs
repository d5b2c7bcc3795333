//! The loop of one worker thread.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use crossbeam_channel::{Receiver, TryRecvError};
use timely::communication::{Allocator, AllocatorBuilder};
use timely::worker::Worker;

use super::flight::{Content, Flight, Parcel};
use super::gate::Gate;
use super::pool::{Job, WORKER};
use super::render::{Inputs, Recipient, Shared, render};
use super::site::Site;
use super::{Entering, Failed, Rendering};
use crate::control::Change;
use crate::data::Batch;
use crate::operator::panic_message;

/// What the engine tells a worker. Every worker gets the same sequence, but for its share of the input.
pub(super) enum Order {
    /// Finish what is in flight, and go on with another graph.
    Render(Arc<Rendering>),
    /// Run an epoch, with these events and these changes.
    Epoch(Arc<Flight>, Vec<Entering>, Vec<Change>),
}

/// All that a worker thread starts with.
pub(super) struct Crew {
    pub allocator: AllocatorBuilder,
    pub orders: Receiver<Order>,
    /// The urgent jobs, and the others.
    pub jobs: [Receiver<Job>; 2],
    pub recipient: Option<Recipient>,
    pub gate: Arc<Gate>,
    /// The number of workers in each process.
    pub local_workers: usize,
}

/// How many steps the dataflow may take before a waiting job has its turn.
const STEPS_BETWEEN_JOBS: usize = 16;

impl Crew {
    /// Works until the engine is dropped or something fails. A panic becomes the engine's failure.
    pub fn work(self) {
        // Epochs that wait in the queue keep their seats until the failure is known.
        let (gate, _queue) = (self.gate.clone(), self.orders.clone());
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run()))
            .unwrap_or_else(|panic| Err(Failed(format!("a worker panicked: {}", panic_message(&*panic)))));
        if let Err(failed) = outcome {
            gate.fail(failed);
        }
    }

    fn run(self) -> Result<(), Failed> {
        let Crew { allocator, orders, jobs, recipient, gate, local_workers } = self;
        let allocator = match allocator {
            AllocatorBuilder::Thread(_) => Allocator::Thread(Default::default()),
            AllocatorBuilder::Process(builder) => Allocator::Process(builder.build()),
            AllocatorBuilder::Tcp(builder) => Allocator::Tcp(builder.build()),
        };
        // Without a timer, timely takes a worker to be busy always, and never parks it.
        let mut worker = Worker::new(Default::default(), allocator, Some(std::time::Instant::now()));
        WORKER.set(Some(worker.index() % local_workers));
        let site = Rc::new(RefCell::new(Site::new(worker.index(), worker.peers(), local_workers)));
        let shared = Shared { site, recipient: Rc::new(RefCell::new(recipient)), gate };
        let mut inputs = None;
        loop {
            match orders.try_recv() {
                Ok(Order::Epoch(flight, events, changes)) => {
                    if let Some(inputs) = &mut inputs {
                        feed(inputs, worker.index(), flight, events, changes);
                    }
                    continue;
                }
                Ok(Order::Render(order)) => {
                    finish(&mut worker, inputs.take(), &shared)?;
                    shared.site.borrow_mut().load(&order)?;
                    inputs = Some(worker.dataflow(|scope| render(scope, &shared)));
                    continue;
                }
                Err(TryRecvError::Disconnected) => return finish(&mut worker, inputs, &shared),
                Err(TryRecvError::Empty) => {}
            }
            shared.gate.failure().map_or(Ok(()), Err)?;
            for _ in 0..STEPS_BETWEEN_JOBS {
                worker.step();
                if worker.activations().borrow().empty_for().is_none() {
                    break;
                }
            }
            match jobs.iter().find_map(|jobs| jobs.try_recv().ok()) {
                Some(job) => job(),
                None if orders.is_empty() => _ = worker.step_or_park(None),
                None => {}
            }
        }
    }
}

fn feed(inputs: &mut Inputs, worker: usize, flight: Arc<Flight>, events: Vec<Entering>, changes: Vec<Change>) {
    let positions = flight.epoch.positions.clone();
    inputs.parcels.advance_to(positions.start);
    let contents = events.into_iter().map(|Entering { node, batch, places, .. }| Content::Rows {
        node,
        port: 0,
        batch: Batch { positions: places.positions(&batch.positions), ..batch },
    });
    inputs
        .parcels
        .send_batch(&mut contents.chain([Content::Flight(flight)]).map(|content| Parcel { worker, content }).collect());
    inputs.parcels.advance_to(positions.end);
    changes.into_iter().for_each(|change| inputs.changes.update_at(change, positions.start, 1));
    inputs.changes.advance_to(positions.end);
    inputs.changes.flush();
}

/// Closes the inputs, and steps until the dataflow has ended on every worker.
fn finish(worker: &mut Worker, inputs: Option<Inputs>, shared: &Shared) -> Result<(), Failed> {
    drop(inputs);
    while worker.has_dataflows() {
        shared.gate.failure().map_or(Ok(()), Err)?;
        worker.step_or_park(None);
    }
    Ok(())
}
