//! Ports: the exports and imports by which streams cross between apps, and their *terms*, which can change.

mod access;
mod declared;

pub use access::{ExportKind, ImportKind, InputPort, OutputPort, OwnPorts};
pub use declared::{Export, Import, Term};

/// The field in which an imported event has the full name of its export. It is written only if it is selected.
pub const ORIGIN: &str = "_export";
