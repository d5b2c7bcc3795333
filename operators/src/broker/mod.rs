//! The brokers, which connect the exports and imports of apps.
//!
//! ```text
//!  log line, Rust API ──────────────┐
//!  variables, blocks ─> Steering ───┴─> terms: rows of the control collection
//!                                         │ joined incrementally
//!  exports of one layer ──────────────> Broker ──> each reader of each import
//! ```
//!
//! An event crosses under the properties, subscriptions and filters that hold at its own stamp, so a change of terms
//! has a position like any other. A broker holds nothing that the terms do not imply, and saves no state.
//!
//! Every pair of export and reader that is connected meets in exactly one broker. Which one affects only speed:
//! [`Wiring`] divides the pairs so that a pipeline of apps is not a cycle of the graph.

mod clause;
mod connections;
mod filters;
mod layers;
mod ports;
mod steering;
mod terms;
mod wiring;

pub use ports::{Ports, Reader};
pub use terms::Terms;
pub use wiring::Wiring;
