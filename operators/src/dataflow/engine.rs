//! The handle through which one thread drives the workers of a process.

use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use timely::CommunicationConfig;

use super::flight::{Delivery, Flight, Save};
use super::gate::Gate;
use super::render::Recipient;
use super::worker::{Crew, Order};
use super::{Network, Pending, Pool, Snapshot};
use crate::control::{Change, Setting};
use crate::data::{Batch, Epoch, Name, Places};
use crate::plan::Graph;

/// The engine has stopped for good, and why.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failed(pub String);

impl Failed {
    pub(super) fn stopped() -> Failed {
        Failed("the workers have stopped".into())
    }
}

/// How to run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The number of worker threads.
    pub workers: usize,
    /// Whether deliveries list the changes that took effect, those made by queries among them.
    pub report_changes: bool,
    /// Whether deliveries say when the clocks next matter.
    pub report_deadlines: bool,
    /// The other processes, if there are any. Only the first process is delivered rows.
    pub network: Option<Arc<dyn Network>>,
}

impl Default for Settings {
    /// A worker for each core.
    fn default() -> Self {
        Settings {
            workers: std::thread::available_parallelism().map_or(1, Into::into),
            report_changes: false,
            report_deadlines: false,
            network: None,
        }
    }
}

/// Events of one stream, on their way in.
#[derive(Debug)]
pub struct Entering {
    /// The [entry node](Graph::entries) of the stream.
    pub node: usize,
    /// The events, with numbers in place of positions.
    pub batch: Batch,
    /// The positions that the numbers stand for.
    pub places: Places,
    /// The [worker](Pool::current_worker) that made the batch, if one did. It has it in its cache, so it takes it.
    pub maker: Option<usize>,
}

impl Entering {
    /// Events that have their positions already.
    pub fn new(node: usize, batch: Batch) -> Entering {
        Entering { node, batch, places: Places::default(), maker: None }
    }
}

/// The input of one epoch.
#[derive(Debug, Default)]
pub struct Input {
    /// The epoch. It starts where the last one ended, or later.
    pub epoch: Epoch,
    /// The events.
    pub events: Vec<Entering>,
    /// More events, which in a cluster only this process has. All processes are given the same `events` and `changes`.
    pub own_events: Vec<Entering>,
    /// Changes from outside.
    pub changes: Vec<Change>,
}

/// A graph, and the state that it starts from.
#[derive(Debug, Default)]
pub struct Rendering {
    /// The graph. Nodes that [continue](crate::plan::Node::continues) keep their operators.
    pub graph: Arc<Graph>,
    /// The state for the other nodes, and values for variables.
    pub snapshot: Snapshot,
    /// More values for variables, which are set after those, list by list.
    pub settings: Vec<Vec<Setting>>,
    /// The variables that lose their values. A name that ends in a dot stands for all that start with it.
    pub forgotten: Vec<Name>,
}

/// Worker threads that run a graph. Dropping it lets them finish what they have, and waits for them.
pub struct Engine {
    orders: Vec<Sender<Order>>,
    threads: Vec<JoinHandle<()>>,
    pool: Pool,
    gate: Arc<Gate>,
    submitted: usize,
    reports_deadlines: bool,
    process: usize,
    processes: usize,
}

/// A worker's stack. Expressions and values are nested no deeper than their parsers allow, which this holds easily.
const STACK_BYTES: usize = 16 << 20;

impl Engine {
    /// Starts the workers. The first of them calls `deliver` for each epoch, in order; it must not block.
    pub fn start(settings: &Settings, deliver: impl FnMut(Delivery) + Send + 'static) -> Result<Engine, Failed> {
        let (gate, workers) = (Arc::new(Gate::default()), settings.workers.max(1));
        let failing = gate.clone();
        let allocators = match &settings.network {
            Some(network) => network.connect(workers, Box::new(move |failed| failing.fail(failed)))?,
            None => CommunicationConfig::Process(workers).try_build().map_err(Failed)?.0,
        };
        let (process, processes) =
            settings.network.as_ref().map_or((0, 1), |network| (network.process(), network.processes()));
        let mut recipient = Some(Recipient { deliver: Box::new(deliver), report_changes: settings.report_changes });
        let [(urgent, urgent_queue), (other, other_queue)] = [(); 2].map(|()| crossbeam_channel::unbounded());
        let (jobs, job_queues) = ([urgent, other], [urgent_queue, other_queue]);
        let (mut orders, mut threads) = (Vec::new(), Vec::new());
        for (index, allocator) in allocators.into_iter().enumerate() {
            let (sender, receiver) = crossbeam_channel::unbounded();
            let crew = Crew {
                allocator,
                orders: receiver,
                jobs: job_queues.clone(),
                recipient: recipient.take(),
                gate: gate.clone(),
                local_workers: workers,
            };
            let thread = std::thread::Builder::new()
                .name(format!("worker-{index}"))
                .stack_size(STACK_BYTES)
                .spawn(|| crew.work());
            threads.push(thread.map_err(|error| Failed(format!("cannot start worker {index}: {error}")))?);
            orders.push(sender);
        }
        let pool = Pool { jobs, threads: threads.iter().map(|thread| thread.thread().clone()).collect() };
        gate.watch(pool.threads.clone());
        Ok(Engine {
            orders,
            threads,
            pool,
            gate,
            submitted: 0,
            reports_deadlines: settings.report_deadlines,
            process,
            processes,
        })
    }

    /// A handle for running jobs on the workers.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// How many epochs have been submitted. Each is delivered once.
    pub fn epochs(&self) -> usize {
        self.submitted
    }

    /// Runs another graph from the next epoch on.
    pub fn render(&mut self, rendering: Rendering) {
        let order = Arc::new(rendering);
        self.tell(|_| Order::Render(order.clone()));
    }

    /// Hands an epoch to the workers, after waiting until few enough are in flight.
    pub fn submit(&mut self, input: Input) -> Result<(), Failed> {
        self.launch(input, None)
    }

    /// Like [`Engine::submit`], and saves state as of the end of the epoch. Each stage saves its own as the epoch
    /// passes through, so the stream does not stop.
    pub fn submit_and_save(&mut self, input: Input, save: Save) -> Result<Pending<Snapshot>, Failed> {
        let (reply, snapshot) = crossbeam_channel::bounded(1);
        self.launch(input, Some((save, reply)))?;
        Ok(Pending::new(snapshot))
    }

    /// Waits until every epoch has been delivered, and its delivery dropped.
    pub fn drain(&self) -> Result<(), Failed> {
        self.gate.drain()
    }

    /// Stops the workers at once, whatever is in flight.
    pub fn abort(&mut self) {
        self.gate.fail(Failed::stopped());
    }

    /// What has stopped the engine, if anything has.
    pub fn failure(&self) -> Option<Failed> {
        self.gate.failure()
    }

    fn launch(&mut self, input: Input, save: Option<(Save, Sender<Snapshot>)>) -> Result<(), Failed> {
        let Input { epoch, mut events, own_events, mut changes } = input;
        // In a cluster an epoch spends as long again between processes, so twice as many keep the workers busy.
        let workers = self.orders.len() * self.processes * self.processes.min(2);
        let seat = self.gate.seat(epoch.positions.end - epoch.positions.start, workers)?;
        let flight = Arc::new(Flight { epoch, save, reports_deadlines: self.reports_deadlines, _seat: seat });
        self.submitted += 1;
        if self.submitted % self.processes != self.process {
            (events, changes) = Default::default();
        }
        events.extend(own_events);
        let taker = self.submitted / self.processes % self.orders.len();
        self.tell(|worker| {
            let is_its = |part: &mut Entering| part.maker.map_or(taker, |maker| maker % self.orders.len()) == worker;
            let changes = if worker == taker { std::mem::take(&mut changes) } else { Vec::new() };
            Order::Epoch(flight.clone(), events.extract_if(.., is_its).collect(), changes)
        });
        Ok(())
    }

    fn tell(&self, mut order: impl FnMut(usize) -> Order) {
        // A worker that has stopped has said why at the gate.
        self.orders.iter().enumerate().for_each(|(worker, orders)| _ = orders.send(order(worker)));
        self.threads.iter().for_each(|thread| thread.thread().unpark());
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.orders.clear();
        self.threads.iter().for_each(|thread| thread.thread().unpark());
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
