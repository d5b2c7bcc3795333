//! The state folder of a server: the journal, checkpoints, retained output and the cursors of sinks.
//!
//! ```text
//! lock                            held by the one server that uses the folder
//! journal/POSITION.journal        records, from that position on
//! checkpoints/POSITION.checkpoint all state before that position
//! output/STREAM/ROW.rows          a stream's output, from that row on
//! cursors/SINK.cursor             how far a sink has got
//! ```
//!
//! The journal is the truth. A checkpoint is written only after the journal and the output before it are on disk.
//! Output after the last checkpoint is thrown away at a restart, and made again from the journal.

mod backup;
mod checkpoints;
mod cursors;
mod folder;
mod frame;
mod output;
mod reader;
mod record;
mod rows;
mod writer;

use std::path::{Path, PathBuf};

pub use backup::copy_state;
pub use checkpoints::Stored;
pub use cursors::Cursor;
pub use folder::Folder;
pub use output::{Extent, Output, SavedOutput};
pub use reader::Reader;
pub use record::{Author, Item, Record, Token};
pub use rows::{Row, RowReader, Rows, Start, start_line};
pub use writer::Journal;

/// The position of the first entry of a journal.
pub const FIRST_POSITION: u64 = 1;

/// Why the state folder could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What it said.
        source: std::io::Error,
    },
    /// A file does not hold what was written to it.
    #[error("{} is damaged: {cause}", path.display())]
    Damaged {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// Rows were asked for that are no longer retained.
    #[error("the rows up to position {0} are no longer retained")]
    Trimmed(u64),
    /// The folder cannot be used for what was asked.
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    fn damaged(path: &Path, cause: impl ToString) -> Error {
        Error::Damaged { path: path.into(), cause: cause.to_string() }
    }

    fn is_missing(&self) -> bool {
        matches!(self, Error::Io { source, .. } if source.kind() == std::io::ErrorKind::NotFound)
    }
}

/// Names the file in an error of the operating system.
trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for std::io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }
}
