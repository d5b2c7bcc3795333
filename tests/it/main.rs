//! The integration tests, as one binary.

mod api;
mod conformance;
mod feedback;
mod harness;
mod wisdom;
