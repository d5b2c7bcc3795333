//! The integration tests, as one binary.

mod api;
mod apps;
mod blocks;
mod cli;
mod conformance;
mod connectors;
mod feedback;
mod formats;
mod fuzzed;
mod harness;
mod model;
mod patterns;
mod server;
#[cfg(feature = "sql")]
mod sql;
mod whatif;
mod windows;
mod wisdom;
