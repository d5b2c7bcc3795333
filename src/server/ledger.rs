//! What the server remembers beyond the host. It follows from the journal, and is part of every checkpoint.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use weir_operators::data::Name;

use super::submission::Place;
use super::{Connector, Reason, Refusal};
use crate::catalog::Catalog;
use crate::journal::{Record, Token};

/// How many idempotency keys are remembered.
const MOST_KEYS: usize = 100_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The fingerprint and the receipt for each idempotency key.
    receipts: HashMap<u128, (u64, Place)>,
    /// Those keys, oldest first.
    keys: VecDeque<u128>,
    pub offsets: BTreeMap<Name, Bytes>,
    /// For each source and sink, the position that added it, and whether the operator did.
    connectors: BTreeMap<Name, (u64, bool)>,
}

impl Ledger {
    /// Where a request happened, if it has.
    pub fn recall(&self, token: Option<Token>) -> Result<Option<Place>, Refusal> {
        match token.and_then(|token| Some((token.fingerprint, self.receipts.get(&token.key)?))) {
            None => Ok(None),
            Some((fingerprint, (known, place))) if fingerprint == *known => Ok(Some(*place)),
            Some(_) => Err(Reason::Conflict.because("this idempotency key was used for another request")),
        }
    }

    /// Takes note of a record that has applied.
    pub fn enter(&mut self, record: &Record, place: Place) {
        if let Some(Token { key, fingerprint }) = record.token {
            self.receipts.insert(key, (fingerprint, place));
            self.keys.push_back(key);
            if self.keys.len() > MOST_KEYS {
                self.keys.pop_front().map(|oldest| self.receipts.remove(&oldest));
            }
        }
        for (name, offset) in &record.offsets {
            match offset.is_empty() {
                true => self.offsets.remove(name),
                false => self.offsets.insert(name.clone(), offset.clone()),
            };
        }
    }

    /// Takes note of the sources and sinks that a change has added and removed.
    pub fn restructure(&mut self, catalog: &Catalog, position: u64, trusted: bool) {
        let origin = |id: &Name| self.connectors.get(id).copied().unwrap_or((position, trusted));
        let connectors = catalog.apps.iter().flat_map(Connector::all);
        self.connectors = connectors.map(|Connector { id, .. }| (id.clone(), origin(&id))).collect();
    }

    /// Whether a source or sink is deployed already.
    pub fn has(&self, connector: &Connector) -> bool {
        self.connectors.contains_key(&connector.id)
    }

    pub fn connectors(&self, catalog: &Catalog) -> Vec<Connector> {
        let with_origin = |connector: Connector| {
            let (since, trusted) = self.connectors.get(&connector.id).copied().unwrap_or_default();
            Connector { since, trusted, ..connector }
        };
        catalog.apps.iter().flat_map(Connector::all).map(with_origin).collect()
    }
}
