//! The core of weir: positions, batches, expressions, the plan, and the timely dataflow that runs it.
//!
//! This crate does no I/O and parses no program. A front end builds a [`plan::Plan`] out of [`plan::Clause`]s,
//! [`plan::Graph`] places it on workers, and [`dataflow::Engine`] runs it, one [`Epoch`](data::Epoch) at a time.

pub mod aggregate;
pub mod block;
pub mod broker;
pub mod candidate;
pub mod clause;
pub mod control;
pub mod data;
pub mod dataflow;
pub mod expr;
pub mod keyed;
pub mod operator;
pub mod pattern;
pub mod plan;
pub mod port;
pub mod relational;
pub mod rules;
pub mod statistics;
pub mod subscription;
pub mod view;
pub mod window;
