//! The clauses of SQL that the Wisdom language has no word for.
//!
//! | Module | Clause |
//! |---|---|
//! | `conform` | Rows take the declared types of a stream, and their rowtime |
//! | `timed` | What the next two rows share: keys and deadlines, on the clock or on the rows' own time |
//! | `group`, `over`, `join`, `sort` | `GROUP BY`, sliding windows, joins of two streams, `ORDER BY` |
//! | `hop`, `rank` | Hopping windows, and ranking functions |
//! | `tile` | The bounds of hopping windows, and of tumbling ones whose length is a variable |
//! | `reorder` | Rows that carry their own time are put in its order, or are late |
//! | `table` | Tables, which are variables, and joins with them |
//!
//! A finite relation goes through the same clauses, as a stream whose rows all have one time and whose input ends.

mod conform;
mod frame;
mod group;
mod hop;
mod join;
mod over;
mod rank;
mod reorder;
mod seen;
mod sort;
mod sums;
mod table;
mod tile;
mod timed;

pub use conform::{Conform, ROWTIME, Record};
pub use frame::{Frame, frame_length};
pub use group::{Group, Grouped};
pub use hop::Hop;
pub use join::Join;
pub use over::{Analytic, Over, Windowed};
pub use rank::{Rank, Ranking};
pub use reorder::Reorder;
pub use sort::{Sort, SortKey};
pub use table::{Lookup, Partners, Store, TableRows};
pub use tile::Tile;
pub use timed::{Operation, Timed, Timing};

use crate::data::Cell;
use crate::expr::function::sql::time::TIMESTAMP_TEXT;

/// Why a row at `time` is rejected when its stream has reached `reached`.
fn late(time: i64, reached: i64) -> String {
    let text = |time| (TIMESTAMP_TEXT.apply)(&[Cell::Int(time)]).unwrap_or(time.into());
    format!("the row is late: its time is {}, and the stream has reached {}", text(time), text(reached))
}

/// Why a row without a time is rejected.
const NO_TIME: &str = "the row's time is NULL";
