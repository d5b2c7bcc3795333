//! What the engine needs of a cluster. Opening and watching the connections is the caller's business.

use std::fmt::Debug;

use timely::communication::AllocatorBuilder;

use super::Failed;

/// The connections of one process to the others. All of them drive their engines with the same calls.
pub trait Network: Debug + Send + Sync {
    /// The index of this process.
    fn process(&self) -> usize;

    /// The number of processes.
    fn processes(&self) -> usize;

    /// The communication for each of this process's `workers`. If a peer is lost from now on, `fail` is called.
    fn connect(&self, workers: usize, fail: Box<dyn Fn(Failed) + Send + Sync>)
    -> Result<Vec<AllocatorBuilder>, Failed>;
}
