//! What is sent to the sequencer, and what comes back once it is durable.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use weir_operators::data::{Json, Name, Value};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::Host;
use crate::journal::{Author, Item, Token};
use crate::sql::Reply;

/// Events and changes that are to happen together, or not at all.
#[derive(Debug, Default)]
pub struct Submission {
    /// Who sends it.
    pub author: Author,
    /// The events and changes. [`Outline::events`](super::Outline::events) and [`Item::line`] make them.
    pub items: Vec<Item>,
    /// Named values to store with it, all or none; [`Server::offset`](super::Server::offset) reads them. An empty one is
    /// removed.
    pub offsets: Vec<(Name, Bytes)>,
    /// A key under which it applies only once.
    pub idempotency_key: Option<String>,
    /// Whether rows that cannot be read go to `_errors`, as suits a source. Otherwise one of them refuses it all.
    pub keep_bad_rows: bool,
    /// Whether to refuse a value of another type than its variable has.
    pub keep_types: bool,
    /// What must hold at its place in the order. If it does not, the submission is refused as a conflict.
    pub only_if: Option<Condition>,
}

/// A test of the host. Like an inspection, it must change nothing that a result could depend on.
pub struct Condition(pub Box<dyn FnOnce(&mut Host) -> bool + Send + Sync>);

impl std::fmt::Debug for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("condition")
    }
}

impl Submission {
    /// One item.
    pub fn new(author: Author, item: Item) -> Submission {
        Submission { author, items: vec![item], ..Submission::default() }
    }

    pub(super) fn token(&self) -> Option<Token> {
        let (key, mut fingerprint) = (xxh3_128(self.idempotency_key.as_ref()?.as_bytes()), Xxh3Default::new());
        for item in &self.items {
            if let Item::Events { stream, .. } = item {
                fingerprint.update(stream.as_bytes());
            }
            fingerprint.update(item.body());
        }
        Some(Token { key, fingerprint: fingerprint.digest() })
    }
}

impl Item {
    /// The line of a log that has these keys, less those whose value is null.
    pub fn line<const N: usize>(keys: [(&str, Value); N]) -> Item {
        let keys = keys.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (Name::from(key), value));
        Item::Log(Json(Value::from(keys.collect::<Vec<_>>()).cell()).to_string().into())
    }
}

/// Says that a submission is durable.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Receipt {
    /// Where and when it happened.
    #[serde(flatten)]
    pub place: Place,
    /// Whether it had applied before, under the same idempotency key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
    /// What the sender should know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    /// For SQL in a named session, the outcome of each statement up to the first that was refused.
    #[serde(skip)]
    pub replies: Vec<Result<Reply, Diagnostics>>,
}

/// Where and when a submission happened.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// The position of its last entry.
    pub position: u64,
    /// The position of its first.
    pub first: u64,
    /// The number of events among them.
    pub events: u64,
    /// The time at which its last change applies, if that has a time of its own; otherwise the time of its arrival.
    pub time: i64,
}
