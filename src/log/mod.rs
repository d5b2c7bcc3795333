//! The log: events and changes as JSON Lines, in position order.

mod line;
mod reader;
mod segment;

pub use line::{Content, parse_line};
pub use reader::{Job, Reader};
pub use segment::{decode, decode_timed};
