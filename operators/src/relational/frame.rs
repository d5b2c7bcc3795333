//! How long rows stay in a sliding window.

use std::fmt;

use crate::data::Cell;
use crate::expr::Expr;

/// The rows before the present one that a window holds. A length may read variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// Whether the length is in milliseconds, with both ends included, rather than in rows.
    pub range: bool,
    /// The length; none if it is unbounded.
    pub length: Option<Expr>,
}

impl Frame {
    /// The rows that have the present row's time.
    pub const CURRENT_TIME: Frame = Frame { range: true, length: Some(Expr::Literal(crate::data::Value::Int(0))) };

    /// Whether rows leave it as time passes.
    pub(super) fn expires(&self) -> bool {
        self.range && self.length.is_some()
    }

    /// The length, as a parameter of keyed logic.
    pub(super) fn parameter(&self) -> Expr {
        self.length.clone().unwrap_or(Expr::Literal(i64::MAX.into()))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.length {
            Some(length) => write!(f, "{length} {}", if self.range { "ms" } else { "rows" }),
            None => write!(f, "all {}", if self.range { "time" } else { "rows" }),
        }
    }
}

/// A value as the length of a frame.
pub fn frame_length(cell: Cell<'_>) -> Result<i64, String> {
    let length = cell.as_whole().filter(|&length| length >= 0);
    length.ok_or_else(|| format!("the length of a window must be a whole number of at least 0, not {cell}"))
}

/// The first time at which a row of `time` is outside a range of `length`.
pub(super) fn expiry(time: i64, length: i64) -> i64 {
    time.saturating_add(length).saturating_add(1)
}
