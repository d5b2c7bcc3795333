//! Seeded input for weir's benchmarks: the same arguments always give the same bytes.
//!
//! [`ticks`] is the event stream, in any [`shape::Shape`] and [`row::Format`]. [`changes`] and [`rules`] are what the
//! `threshold` and `fanout` workloads set against it.

pub mod changes;
pub mod row;
pub mod rules;
pub mod shape;
pub mod ticks;
