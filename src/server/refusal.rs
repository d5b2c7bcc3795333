//! Why a request had no effect.

use weir_operators::dataflow::Failed;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::journal;

/// Why a request had no effect.
#[derive(Debug, thiserror::Error)]
#[error("{}", diagnostics.brief())]
pub struct Refusal {
    /// The kind of reason.
    pub reason: Reason,
    /// What to tell the sender.
    pub diagnostics: Diagnostics,
}

/// A kind of reason for a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The request is wrong.
    Invalid,
    /// It lacks the token.
    Unauthorized,
    /// The operator has not allowed it.
    Forbidden,
    /// It names something that is not there.
    Unknown,
    /// Its idempotency key belongs to another request.
    Conflict,
    /// It asks for rows that are no longer retained.
    Gone,
    /// It is over a limit.
    TooLarge,
    /// The state folder cannot be written or read. The same request may succeed later.
    Storage,
    /// The server is busy or stopping. If it stopped while it had the request, that may yet turn out to have applied.
    Unavailable,
}

impl Reason {
    /// A refusal for this reason, with a message.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        self.with(Diagnostic::error(message))
    }

    /// A refusal for this reason.
    pub fn with(self, diagnostics: impl Into<Diagnostics>) -> Refusal {
        Refusal { reason: self, diagnostics: diagnostics.into() }
    }
}

impl Refusal {
    pub(super) fn stopped() -> Refusal {
        Reason::Unavailable.because("the server is stopping")
    }
}

impl From<Failed> for Refusal {
    fn from(failed: Failed) -> Refusal {
        Reason::Unavailable.because(failed.0)
    }
}

impl From<crate::Error> for Refusal {
    fn from(error: crate::Error) -> Refusal {
        match error {
            crate::Error::Refused(diagnostics) => Reason::Invalid.with(diagnostics),
            crate::Error::Failed(failed) => failed.into(),
        }
    }
}

impl From<journal::Error> for Refusal {
    fn from(error: journal::Error) -> Refusal {
        let reason = if matches!(error, journal::Error::Trimmed(_)) { Reason::Gone } else { Reason::Storage };
        reason.because(error.to_string())
    }
}

impl From<journal::Error> for Failed {
    fn from(error: journal::Error) -> Failed {
        Failed(error.to_string())
    }
}
