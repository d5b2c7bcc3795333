//! CSV and TSV.
//!
//! A piece is decoded in two passes: [`scan`] finds where every cell starts, and then each wanted column is read in
//! a loop of its own. The other cells are not looked at unless their row reaches an output.

mod cell;
mod decode;
mod header;
mod scan;
mod write;

use std::sync::Arc;

pub(super) use cell::Dialect;
use header::Header;
pub use header::Heading;
pub use write::csv_row;
pub(super) use write::widen;

use super::reader::{Jobs, job};
use super::split::Splitter;
use super::{Format, Wanted};

pub(super) fn jobs(mut splitter: Splitter, format: Format, wanted: Arc<Wanted>) -> Jobs {
    let mut known: Option<Arc<Header>> = None;
    Box::new(move || {
        let (header, cut) = match &known {
            Some(header) => {
                let cut = splitter.next(|bytes, ended| {
                    if header.lone_returns {
                        header::returns_to_line_feeds(bytes);
                    }
                    scan::whole_records(bytes, header.dialect.separator, ended)
                })?;
                (header, cut)
            }
            None => match Header::read(&mut splitter, format, &wanted)? {
                // A piece without rows reports the header's names, even if no row follows.
                Some((header, first)) => (&*known.insert(Arc::new(header)), Some(first)),
                None => return Ok(None),
            },
        };
        let header = header.clone();
        Ok(cut.map(|cut| job(cut, splitter.progress(), &wanted, |piece, wanted| decode::decode(piece, header, wanted))))
    })
}
