//! weir is a stream processor in which a change is data with a position in the stream: it applies to every later
//! event and to no earlier one, on any number of workers, across a crash, and again on replay.

pub mod api;
pub mod catalog;
pub mod cluster;
#[cfg(feature = "connectors")]
pub mod connector;
pub mod diagnostic;
pub mod duration;
mod error;
pub mod format;
pub mod host;
mod instant;
#[cfg(feature = "server")]
pub mod journal;
pub mod log;
pub mod run;
pub mod runtime;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "sql")]
pub mod sql;
pub mod text;
pub mod tune;
pub mod whatif;
pub mod wisdom;

pub use error::Error;
pub use weir_operators as operators;
