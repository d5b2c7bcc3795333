//! Candidates: several values of some variables, tried side by side on one input.
//!
//! Each candidate is an instance, and its values are rows of the control collection. A row stands for a [`Span`] of
//! candidates for as long as they agree on it, so it is copied as late as possible:
//!
//! | A clause that | Runs |
//! |---|---|
//! | depends on no varied variable | once, as always |
//! | compares a row with a varied variable | once, as a `sieve` that narrows the row's span |
//! | follows that, and looks at one row at a time | once for each span |
//! | is anything else | once for each candidate, `apart`, with that candidate's own state |
//!
//! Stamps are left alone: each candidate sees the order of a run of its own, and rows of two candidates may share one.

mod apart;
mod fingerprint;
mod rewrite;
mod sieve;

use std::ops::Range;

pub use fingerprint::fingerprint;

pub use crate::plan::Candidates;

/// The most candidates that one graph runs.
pub const MOST_CANDIDATES: u32 = 1024;

/// Consecutive candidates, counting from 0.
pub type Span = Range<u32>;

/// An instance has the first candidate of its span below this bit, and the number of further ones from it on.
const LENGTH_BIT: u32 = 16;

/// The instance that stands for a span, which is not empty.
#[inline]
pub fn instance_of(span: Span) -> u32 {
    (span.start + 1) | (span.end - span.start - 1) << LENGTH_BIT
}

/// The candidates, out of `count`, that an instance stands for.
#[inline]
pub fn span_of(instance: u32, count: u32) -> Span {
    match instance % (1 << LENGTH_BIT) {
        0 => 0..count,
        first => first - 1..first + (instance >> LENGTH_BIT),
    }
}
