//! The sources and sinks of a server.
//!
//! ```text
//!  file, Kafka, MQTT ─> Intake ─ events and offsets, one record ─> journal ┄> retained output
//!                                                                                   │ from a cursor
//!                                       file, HTTP, Kafka, MQTT, console <─ Outlet <┘
//! ```
//!
//! Each is a task that makes *attempts*. An attempt starts from what is durable, a source's offsets or a sink's cursor,
//! and keeps nothing for the next. So a lost connection, a full disk and `kill -9` all take the same path. A sink
//! holds one block of rows at a time: its backlog is the retained output, which is never trimmed past a cursor.

mod console;
mod context;
mod delivery;
mod demand;
mod file;
mod http;
mod intake;
mod kafka;
mod keys;
mod mqtt;
mod plan;
mod progress;
mod security;
mod supervisor;

use futures_util::future::BoxFuture;

use crate::server::{Access, Connector, Refusal, Requests, Server, Transports};

/// All the types of sources and sinks that weir has.
pub struct BuiltIn;

impl Transports for BuiltIn {
    fn check(&self, connector: &Connector, access: &Access) -> Result<(), Refusal> {
        plan::check(connector, access)
    }

    fn serve(&self, server: Server) -> BoxFuture<'static, ()> {
        Box::pin(supervisor::serve(server))
    }

    fn run_errand<'a>(&self, source: &'a Connector, access: &'a Access, requests: Requests) -> BoxFuture<'a, ()> {
        Box::pin(plan::run_errand(source, access, requests))
    }
}
