//! Rendering a graph to timely, and the worker threads that run it.
//!
//! ```text
//!  events ──────> stage 1 ══exchange══> stage 2 ══ ... ══> delivery (first worker)
//!  changes ─broadcast─┘ └──broadcast──────┘ └── ... ───────────┘
//! ```
//!
//! Each stage is one timely operator with two inputs: parcels of rows, and the differential collection of changes. It
//! runs an epoch when both frontiers have passed it, so it has every row and every change of that epoch, and runs
//! epochs in order. The clauses within a stage are called directly: progress traffic does not grow with the program.

mod cycle;
mod engine;
mod flight;
mod gate;
mod network;
mod pool;
mod render;
mod route;
mod site;
mod snapshot;
mod speculate;
mod worker;

pub use cycle::MOST_CYCLE_DEPTH;
pub use engine::{Engine, Entering, Failed, Input, Rendering, Settings};
pub use flight::{Delivery, Save};
pub use network::Network;
pub use pool::{Pending, Pool};
pub(crate) use route::worker_of_key;
pub use route::{error_row, errors_batch};
pub use snapshot::{SavedKey, SavedState, Snapshot};
