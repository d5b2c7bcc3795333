//! Mistakes whose place is known only as bytes of a text, until the file is known too.

use std::ops::Range;

use weir_operators::dataflow::Failed;

use crate::Error;
use crate::diagnostic::Diagnostic;

/// Bytes of the text that is being run.
pub type Span = Range<usize>;

/// What a statement gives, unless it is refused.
pub type Outcome<T> = Result<T, Mistake>;

/// Why a statement was refused, or a warning about one that was not.
#[derive(Debug)]
pub struct Mistake(Box<Parts>);

#[derive(Debug)]
struct Parts {
    diagnostic: Diagnostic,
    span: Option<Span>,
    /// Whether it is the engine that has failed, and not the statement that is wrong.
    fatal: bool,
}

impl Mistake {
    /// An error with no place yet.
    pub fn new(message: impl Into<String>) -> Mistake {
        Diagnostic::error(message).into()
    }

    /// A warning with no place yet.
    pub fn warning(message: impl Into<String>) -> Mistake {
        Diagnostic::warning(message).into()
    }

    /// Refuses a feature by name.
    pub fn unsupported(what: impl std::fmt::Display) -> Mistake {
        Mistake::new(format!("{what} is not supported"))
    }

    /// Gives it a place, unless it has one: the innermost is the most exact.
    pub fn at(mut self, span: Span) -> Mistake {
        self.0.span.get_or_insert(span);
        self
    }

    /// Says that it lies within another object, whose text the user is not looking at.
    pub fn within(mut self, object: impl std::fmt::Display) -> Mistake {
        self.0.diagnostic.message = format!("in {object}: {}", self.0.diagnostic.message);
        self.unplaced()
    }

    /// Forgets its place, which is in a text that the user is not looking at.
    pub fn unplaced(mut self) -> Mistake {
        self.0.span = None;
        self
    }

    /// Whether it has a place.
    pub fn is_placed(&self) -> bool {
        self.0.span.is_some()
    }

    /// Says how to put it right.
    pub fn hint(mut self, hint: impl Into<String>) -> Mistake {
        self.0.diagnostic.hint = Some(hint.into());
        self
    }

    /// Hints at the candidate nearest to `name`, if one is near.
    pub fn suggest<'a>(mut self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Mistake {
        self.0.diagnostic = self.0.diagnostic.suggest(name, candidates);
        self
    }

    /// The diagnostic, without a place.
    pub fn into_diagnostic(self) -> Diagnostic {
        self.0.diagnostic
    }

    /// The diagnostic, placed in `text`.
    pub fn placed(self, file: &str, text: &str) -> Diagnostic {
        match self.0.span {
            Some(span) => self.0.diagnostic.at(file, text, span),
            None => self.0.diagnostic,
        }
    }

    /// The error, placed in `text`.
    pub fn into_error(self, file: &str, text: &str) -> Error {
        if self.0.fatal { Failed(self.0.diagnostic.message).into() } else { self.placed(file, text).into() }
    }
}

impl From<Diagnostic> for Mistake {
    fn from(diagnostic: Diagnostic) -> Mistake {
        Mistake(Box::new(Parts { diagnostic, span: None, fatal: false }))
    }
}

impl From<Failed> for Mistake {
    fn from(failed: Failed) -> Mistake {
        Mistake(Box::new(Parts { diagnostic: Diagnostic::error(failed.0), span: None, fatal: true }))
    }
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Mistake {
        match error {
            Error::Refused(diagnostics) => Mistake::new(diagnostics.brief()),
            Error::Failed(failed) => failed.into(),
        }
    }
}
