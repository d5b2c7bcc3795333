//! Keeps the runtimes of a cluster in step when only one of them is asked questions.
//!
//! Reading a variable runs an epoch, and every process must run the same epochs. So a runtime can tell a witness of
//! each call that moves its workers and is no input, and the others [repeat](Runtime::repeat) those.

use serde::{Deserialize, Serialize};
use weir_operators::dataflow::{Failed, Save};

use super::Runtime;

/// A call that changes no result, but that every process has to make at the same position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// [`Runtime::graph`], when the graph is behind the catalog.
    Render,
    /// [`Runtime::flush`], when the open epoch has something.
    Flush,
    /// [`Runtime::flush_and_save`].
    Save(Save),
    /// [`Runtime::terms`], when a term follows a variable.
    Terms,
}

/// Is told of each call, with the runtime's position, before the call can wait for the workers.
pub type Witness = Box<dyn Fn(u64, Call) + Send>;

impl Runtime {
    /// Sets or removes the witness, and returns the one before.
    pub fn replace_witness(&mut self, witness: Option<Witness>) -> Option<Witness> {
        std::mem::replace(&mut self.witness, witness)
    }

    /// Makes a call that the runtime of another process has made.
    pub fn repeat(&mut self, call: Call) -> Result<(), Failed> {
        match call {
            Call::Render => self.graph().map(drop),
            Call::Flush => self.flush(),
            Call::Save(save) => self.flush_and_save(save).map(drop),
            Call::Terms => self.terms().map(drop),
        }
    }

    pub(super) fn tell_witness(&self, call: impl FnOnce() -> Call) {
        if let Some(witness) = &self.witness {
            witness(self.position(), call());
        }
    }
}
