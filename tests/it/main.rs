//! The integration tests, as one binary.

mod api;
mod conformance;
mod harness;
mod wisdom;
