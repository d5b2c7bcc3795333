//! Jobs, such as decoding a chunk of a file, that the workers take on between steps of the dataflow.

use std::cell::Cell;
use std::sync::Arc;
use std::thread::Thread;

use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::Failed;

pub(super) type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    /// On a worker's thread, its index within the process.
    pub(super) static WORKER: Cell<Option<usize>> = const { Cell::new(None) };
}

/// A handle for giving jobs to the workers. Whichever is free first takes the next one.
#[derive(Clone)]
pub struct Pool {
    /// The urgent jobs, and the others.
    pub(super) jobs: [Sender<Job>; 2],
    pub(super) threads: Arc<[Thread]>,
}

/// The result of a job that may not have run yet.
pub struct Pending<T>(Receiver<T>);

impl Pool {
    /// Runs `job` on a worker. It must not block.
    pub fn spawn<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        self.queue(&self.jobs[1], job)
    }

    /// Like [`Pool::spawn`], ahead of the jobs that wait there. It is for work that holds up an epoch.
    pub fn spawn_urgent<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        self.queue(&self.jobs[0], job)
    }

    fn queue<T: Send + 'static>(&self, jobs: &Sender<Job>, job: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        let (result, pending) = crossbeam_channel::bounded(1);
        // If the workers have stopped, the job is dropped, and waiting for it says so.
        _ = jobs.send(Box::new(move || _ = result.send(job())));
        self.threads.iter().for_each(Thread::unpark);
        Pending(pending)
    }

    /// Within a job, the worker of this process that runs it.
    pub fn current_worker() -> Option<usize> {
        WORKER.get()
    }

    /// The number of workers in this process.
    pub fn workers(&self) -> usize {
        self.threads.len()
    }
}

impl<T> Pending<T> {
    pub(super) fn new(result: Receiver<T>) -> Pending<T> {
        Pending(result)
    }

    /// A result that is there already.
    pub fn ready(value: T) -> Pending<T> {
        let (result, pending) = crossbeam_channel::bounded(1);
        _ = result.send(value);
        Pending(pending)
    }

    /// Waits for the result.
    pub fn wait(self) -> Result<T, Failed> {
        self.0.recv().map_err(|_| Failed::stopped())
    }

    /// Takes the result if it is there.
    pub fn poll(&self) -> Result<Option<T>, Failed> {
        match self.0.try_recv() {
            Ok(value) => Ok(Some(value)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(Failed::stopped()),
        }
    }
}
