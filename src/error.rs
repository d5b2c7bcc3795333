//! The two ways in which a request to a running system can go wrong.

use weir_operators::dataflow::Failed;

use crate::diagnostic::{Diagnostic, Diagnostics};

/// Why a program, change or statement had no effect.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is wrong. Nothing has changed, and the system goes on.
    #[error(transparent)]
    Refused(#[from] Diagnostics),
    /// The engine has stopped.
    #[error(transparent)]
    Failed(#[from] Failed),
}

impl Error {
    /// A refusal that points at no program text.
    pub fn refused(message: impl Into<String>) -> Error {
        Diagnostic::error(message).into()
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Refused(Diagnostics(vec![diagnostic]))
    }
}
