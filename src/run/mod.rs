//! `weir run`: runs programs over files or a log, to the end of the input.

mod chunks;
pub(crate) mod connectors;
mod doubts;
mod drive;
mod feed;
mod inputs;
mod mistyped;
mod options;
mod order;
mod outputs;
mod prepare;
mod progress;
mod render;
mod resume;
mod share;
mod sinks;
mod source;
mod unseen;

use std::path::{Path, PathBuf};

use weir_operators::dataflow::Failed;

pub use drive::run;
pub use feed::{Feed, Feeding, feed_segment};
pub use options::{Assignment, FeedOptions, Options, parse_lateness};
pub use order::{Lateness, MOST_OUT_OF_PLACE};
pub(crate) use render::{SHOWN_ERRORS, means_stream, show_error, table};

use crate::catalog::Dialect;
use crate::cluster::JoinError;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::Host;

/// Why a run did not reach the end of its input.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A program or an option is wrong, and nothing ran.
    #[error(transparent)]
    Usage(#[from] Diagnostics),
    /// The run started, and failed.
    #[error(transparent)]
    Failure(Diagnostic),
}

impl Error {
    fn usage(message: impl Into<String>, hint: impl Into<String>) -> Error {
        Diagnostic::error(message).hint(hint).into()
    }

    /// A failure with this message.
    pub fn failure(message: impl Into<String>) -> Error {
        Error::Failure(Diagnostic::error(message))
    }

    fn brief(&self) -> String {
        match self {
            Error::Usage(diagnostics) => diagnostics.brief(),
            Error::Failure(diagnostic) => diagnostic.brief(),
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Usage(diagnostic.into())
    }
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Error {
        Error::failure(failed.0)
    }
}

impl From<JoinError> for Error {
    fn from(error: JoinError) -> Error {
        match error {
            JoinError::Wrong(cause) | JoinError::Mismatch { cause, .. } => Diagnostic::error(cause).into(),
            JoinError::Unreachable(cause) => Error::failure(cause),
        }
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Error {
        match error {
            crate::Error::Refused(diagnostics) => diagnostics.into(),
            crate::Error::Failed(failed) => failed.into(),
        }
    }
}

/// Loads program files. It reports the mistakes of all of them, and prints their warnings.
pub fn load(host: &mut Host, programs: &[PathBuf]) -> Result<(), Error> {
    let loaded = load_quietly(host, programs);
    print_warnings(host);
    loaded
}

/// Like [`load`], but leaves the warnings with the host.
pub(crate) fn load_quietly(host: &mut Host, programs: &[PathBuf]) -> Result<(), Error> {
    let mut mistakes = Diagnostics::default();
    let mut note = |outcome| match outcome {
        Err(Error::Usage(diagnostics)) => {
            mistakes.0.extend(diagnostics.0);
            Ok(())
        }
        other => other,
    };
    let mut files = Vec::new();
    for path in programs {
        note(read_program(path).map(|text| files.push((path.display().to_string(), text))))?;
    }
    let files: Vec<_> = files.iter().map(|(file, text)| (file.as_str(), text.as_str())).collect();
    let is_app = |(file, _): &(&str, &str)| Dialect::of_file(file) == Dialect::Wisdom;
    for together in files.chunk_by(|a, b| is_app(a) && is_app(b)) {
        let loaded = if let [(file, text)] = together { host.load(file, text) } else { host.load_wisdom(together) };
        note(loaded.map_err(Error::from))?;
    }
    if mistakes.has_errors() { Err(mistakes.into()) } else { Ok(()) }
}

/// The text of a program file.
pub fn read_program(path: &Path) -> Result<String, Error> {
    Ok(crate::text::read(path).map_err(|error| cannot_read(path, &error))?)
}

fn cannot_read(path: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read {}: {error}", inputs::file_name(path)))
}

fn print_warnings(host: &mut Host) {
    host.warnings.drain(..).for_each(|warning| progress::say(&warning));
}
