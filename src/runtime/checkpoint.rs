//! All that a runtime holds apart from its apps, as of one position.

use serde::{Deserialize, Serialize};
use weir_operators::broker::Wiring;
use weir_operators::dataflow::{Failed, Pending, Save, Snapshot};

use super::Runtime;
use super::clocks::Clocks;
use crate::catalog::Catalog;

/// The clocks, scheduled changes, variables and keyed state of a runtime.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    position: u64,
    clocks: Clocks,
    snapshot: Snapshot,
}

/// A checkpoint whose state is still on its way through the dataflow. Any thread can wait for it.
pub struct PendingCheckpoint {
    position: u64,
    clocks: Clocks,
    snapshot: Pending<Snapshot>,
}

impl PendingCheckpoint {
    /// Waits for the checkpoint. By then, all output from before it has been delivered.
    pub fn wait(self) -> Result<Checkpoint, Failed> {
        Ok(Checkpoint { position: self.position, clocks: self.clocks, snapshot: self.snapshot.wait()? })
    }
}

impl Checkpoint {
    /// The variables and the keyed state.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Runtime {
    /// Begins a checkpoint as of the last position. Input can go on at once.
    pub fn checkpoint(&mut self) -> Result<PendingCheckpoint, Failed> {
        self.checkpoint_of(Save::All)
    }

    /// Like [`Runtime::checkpoint`], with only some of the state.
    pub fn checkpoint_of(&mut self, save: Save) -> Result<PendingCheckpoint, Failed> {
        let snapshot = self.flush_and_save(save)?;
        Ok(PendingCheckpoint { position: self.position(), clocks: self.clocks.clone(), snapshot })
    }

    /// Makes a runtime that has no apps and has had no input go on from a checkpoint, on any number of workers.
    /// `catalog` has the apps that the checkpoint was taken of.
    pub fn restore(&mut self, catalog: Catalog, checkpoint: Checkpoint) -> Result<(), Failed> {
        self.set_exits(self.exits.clone())?;
        let position = checkpoint.position.max(self.position());
        self.open.epoch.positions = position..position;
        (self.catalog, self.clocks) = (catalog, checkpoint.clocks);
        self.wiring = Wiring::restored(&checkpoint.snapshot.settings);
        let first = self.restructuring.get_or_insert_default();
        (first.restored, first.settings) = (checkpoint.snapshot, Vec::new());
        self.graph().map(drop)
    }
}
