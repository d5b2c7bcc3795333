//! The Wisdom language beyond the conformance cases: weir's additions, and what it says about mistakes.

mod diagnostics;
mod expressions;
mod flow;
mod manual;
