//! CSV and TSV.
//!
//! A piece is decoded in two passes: [`scan`] finds where every cell starts, and then the wanted columns are read,
//! many cells at a time. The other cells are not looked at unless their row reaches an output.

mod cell;
mod decode;
mod header;
mod scan;
mod write;

pub(super) use cell::Dialect;
pub(super) use decode::{decode, decode_whole};
pub(super) use header::Header;
pub use header::Heading;
pub use write::csv_row;
pub(super) use write::widen;
