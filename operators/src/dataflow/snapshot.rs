//! Saved state. It names keys, never workers, so it can be restored on any number of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::control::Setting;
use crate::data::{Name, Value};
use crate::plan::Layout;

/// The state of a dataflow between two positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The state of each node, by [id](crate::plan::Node::id).
    pub states: BTreeMap<Name, SavedState>,
    /// The value of every variable.
    pub settings: Vec<Setting>,
}

/// The state of one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedState {
    /// How the states are laid out.
    pub layout: Layout,
    /// The keys, one after another.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    #[serde(skip)]
    scratch: Vec<u8>,
}

/// The state of one key.
#[derive(Debug)]
pub struct SavedKey<'a> {
    /// The instance.
    pub instance: u32,
    /// The partition.
    pub key: Value,
    /// What the operator wrote, in postcard's encoding.
    pub bytes: &'a [u8],
}

impl SavedState {
    /// The instance under which state is saved that every worker needs.
    pub const SHARED: u32 = u32::MAX;

    /// A state without keys.
    pub fn new(layout: Layout) -> SavedState {
        SavedState { layout, ..SavedState::default() }
    }

    /// Adds the state of a key.
    pub fn push(&mut self, instance: u32, key: &Value, state: &impl Serialize) -> Result<(), String> {
        self.scratch.clear();
        postcard::to_io(state, &mut self.scratch)
            .and_then(|state| postcard::to_io(&(instance, key, serde_bytes::Bytes::new(state)), &mut self.bytes))
            .map(drop)
            .map_err(|error| format!("the state of key `{key}` cannot be saved: {error}"))
    }

    /// The keys that can be read, without what is [shared](SavedState::SHARED).
    pub fn own_keys(&self) -> impl Iterator<Item = SavedKey<'_>> {
        self.keys().flatten().filter(|key| key.instance != SavedState::SHARED)
    }

    /// The keys, in the order in which they were added.
    pub fn keys(&self) -> impl Iterator<Item = Result<SavedKey<'_>, String>> {
        let mut unread = &self.bytes[..];
        std::iter::from_fn(move || {
            let next = Some(std::mem::take(&mut unread)).filter(|unread| !unread.is_empty())?;
            Some(postcard::take_from_bytes(next).map_err(|error| error.to_string()).map(
                |((instance, key, bytes), rest)| {
                    unread = rest;
                    SavedKey { instance, key, bytes }
                },
            ))
        })
    }
}
