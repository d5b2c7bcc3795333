//! Windows: clauses that hold events back and release them as groups.
//!
//! | Module | Windows |
//! |---|---|
//! | `arrival` | Those that only an arrival closes: by length, and by a timestamp in the events |
//! | `slices` | `timeBatch` |
//! | `idle` | Those that a pause closes: `idleTimeLengthBatch` and `session` |
//! | `aligned` | `tumbling` and `hopping`, whose bounds come from a `grid` |
//! | `sliding` | `sliding` |
//!
//! They decide when; `held` decides what is kept meanwhile: the rows, or only the accumulators of an `aggregate`.

mod aligned;
mod arrival;
mod clause;
mod grid;
mod held;
mod idle;
mod latest;
mod slices;
mod sliding;

use crate::aggregate::Aggregate;
use crate::clause::{Check, Ungroup};
use crate::data::Cell;
use crate::expr::Expr;
use crate::plan::Flow;
use clause::Windowed;
pub(crate) use grid::Grid;

/// The field for the first instant of a window on the clock.
pub const WINDOW_START: &str = "window_start";
/// The field for the instant at which a window on the clock ends.
pub const WINDOW_END: &str = "window_end";

/// A kind of window, with its arguments. Every length and duration may read variables.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Window {
    /// Releases when it holds `length` events. An event replaces a held one with the same `unique` value.
    Length { length: Expr, unique: Option<Expr> },
    /// Releases when an event's `time` is past the present slice of `duration`.
    ExternalTime { time: Expr, duration: Expr, unique: Option<Expr> },
    /// Releases when an event's `time` is `duration` after the previous one's, or when it holds `length` events.
    ExternalIdle { time: Expr, duration: Expr, length: Option<Expr> },
    /// Releases every `duration` on the clock, counted from the first event.
    Time { duration: Expr },
    /// Releases when the clock is `duration` past the latest event, or when it holds `length` events.
    Idle { duration: Expr, length: Expr },
    /// Windows of `length` on the clock, one after another.
    Tumbling { length: Expr },
    /// Windows of `length` on the clock, one starting every `hop`.
    Hopping { length: Expr, hop: Expr },
    /// At each event, the events that are less than `length` old.
    Sliding { length: Expr },
    /// Releases when the clock is `gap` past the latest event.
    Session { gap: Expr },
}

impl Window {
    /// `input` followed by this window, and then by `aggregate`. Where no result can tell, the window folds rows as
    /// they arrive instead of keeping them.
    pub fn after(self, input: Flow, aggregate: Option<Aggregate>) -> Flow {
        let input = input.then(Ungroup);
        match aggregate {
            Some(aggregate) if !self.can_fold(&aggregate) => {
                input.then(Windowed { window: self, aggregate: None }).then(aggregate)
            }
            aggregate => input.then(Windowed { window: self, aggregate }),
        }
    }

    fn can_fold(&self, aggregate: &Aggregate) -> bool {
        // A row whose argument fails is rejected on arrival, so it must have no say in when the window closes.
        let may_fail = matches!(self, Window::Tumbling { .. } | Window::Hopping { .. });
        let mut known_on_arrival = true;
        for measure in &aggregate.0 {
            measure.argument.walk(&mut |expr| {
                known_on_arrival &= match expr {
                    Expr::Field(name) => !(self.has_bounds() && [WINDOW_START, WINDOW_END].contains(&name.as_str())),
                    Expr::Variable(..) | Expr::Now | Expr::Closure(_) => false,
                    Expr::Call(..) => may_fail,
                    _ => true,
                }
            });
        }
        known_on_arrival && self.unique().is_none()
    }

    fn name(&self) -> &'static str {
        match self {
            Window::Length { .. } => "lengthBatch",
            Window::ExternalTime { .. } => "externalTimeBatch",
            Window::ExternalIdle { .. } => "externalIdleTimeBatch",
            Window::Time { .. } => "timeBatch",
            Window::Idle { .. } => "idleTimeLengthBatch",
            Window::Tumbling { .. } => "tumbling",
            Window::Hopping { .. } => "hopping",
            Window::Sliding { .. } => "sliding",
            Window::Session { .. } => "session",
        }
    }

    /// The lengths and durations, in the order in which they are written.
    fn lengths(&self) -> Vec<&Expr> {
        match self {
            Window::Length { length, .. } | Window::Tumbling { length } | Window::Sliding { length } => vec![length],
            Window::ExternalTime { duration, .. } | Window::Time { duration } => vec![duration],
            Window::ExternalIdle { duration, length, .. } => [duration].into_iter().chain(length).collect(),
            Window::Idle { duration, length } => vec![duration, length],
            Window::Hopping { length, hop } => vec![length, hop],
            Window::Session { gap } => vec![gap],
        }
    }

    fn time(&self) -> Option<&Expr> {
        match self {
            Window::ExternalTime { time, .. } | Window::ExternalIdle { time, .. } => Some(time),
            _ => None,
        }
    }

    fn unique(&self) -> Option<&Expr> {
        match self {
            Window::Length { unique, .. } | Window::ExternalTime { unique, .. } => unique.as_ref(),
            _ => None,
        }
    }

    fn is_on_clock(&self) -> bool {
        self.has_bounds() || matches!(self, Window::Time { .. } | Window::Idle { .. })
    }

    /// Whether its events get [`WINDOW_START`] and [`WINDOW_END`].
    fn has_bounds(&self) -> bool {
        matches!(
            self,
            Window::Tumbling { .. } | Window::Hopping { .. } | Window::Sliding { .. } | Window::Session { .. }
        )
    }
}

/// A value as a length or a duration: a number cut toward zero, which must leave at least 1.
#[inline]
pub fn length_of(cell: Cell<'_>) -> Result<i64, String> {
    let length = cell.as_i64().or_else(|| cell.as_f64().map(|huge| huge as i64));
    length.filter(|&length| length > 0).ok_or_else(|| "a length or a duration must be a number of at least 1".into())
}

/// What a length or a duration demands of a variable.
pub fn length_check() -> Check {
    Check::new(|value| length_of(value.cell()).map(drop))
}
