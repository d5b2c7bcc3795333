//! weir.

pub mod diagnostic;
