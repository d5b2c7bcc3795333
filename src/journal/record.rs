//! What the journal holds: one record for each request, with its body as it came.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use weir_operators::data::Name;

/// Events and changes that happen together, or not at all. Each has a position of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The positions; at least one.
    pub positions: Range<u64>,
    /// The time of arrival, to which the shared clock moves first.
    pub time: i64,
    /// Who sent it.
    pub author: Author,
    /// What tells a repeat of the request.
    pub token: Option<Token>,
    /// Named values that are stored with it, such as how far a source has read. An empty one is removed.
    pub offsets: Vec<(Name, Bytes)>,
    /// The events and changes, in order.
    pub items: Vec<Item>,
}

/// Where a change came from, for the history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Author {
    /// The way in, such as `http 127.0.0.1:50312`.
    pub origin: Name,
    /// Who the sender says that they are.
    pub by: Option<String>,
    /// Why.
    pub reason: Option<String>,
    /// Whether it is the operator's own, as a program on the command line is.
    pub trusted: bool,
}

/// An idempotency key, and a fingerprint of the request that had it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Token {
    /// The hash of the key.
    pub key: u128,
    /// The hash of the request.
    pub fingerprint: u64,
}

/// Events or changes in the form in which they came. An item decodes the same whatever is deployed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    /// Events of one stream.
    Events {
        /// The stream.
        stream: Name,
        /// The name of the format.
        format: Name,
        /// The fields that were declared as text when they came.
        text_fields: Vec<Name>,
        /// The events.
        body: Bytes,
    },
    /// Lines of a log.
    Log(Bytes),
}

impl Item {
    /// The events or the lines.
    pub fn body(&self) -> &Bytes {
        let (Item::Events { body, .. } | Item::Log(body)) = self;
        body
    }
}
