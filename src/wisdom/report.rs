//! Collects the mistakes of one program and places them in its text.

use super::ast::Span;
use crate::diagnostic::{Diagnostic, Diagnostics};

/// How many diagnostics are listed for one program.
const MAX_LISTED: usize = 500;

/// The mistakes found so far, by the lexer, the parser and the lowering.
#[derive(Default)]
pub struct Report {
    found: Vec<(Span, Diagnostic)>,
}

impl Report {
    /// Notes a diagnostic about `span`.
    pub fn add(&mut self, span: Span, diagnostic: Diagnostic) {
        self.found.push((span, diagnostic));
    }

    /// Notes an error and its hint. Gives `None`, for the caller to return in place of what it could not make.
    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) -> Option<T> {
        self.add(span, Diagnostic::error(message).hint(hint));
        None
    }

    /// Notes that `name` is no `kind`, and suggests the nearest of `known`, or else `hint`.
    pub fn unknown<'a, T>(
        &mut self,
        kind: &str,
        (name, span): (&str, Span),
        known: impl IntoIterator<Item = &'a str>,
        hint: impl Into<String>,
    ) -> Option<T> {
        self.misspelt(format!("unknown {kind} `{name}`"), (name, span), known, hint)
    }

    /// Notes an error about `name`, and suggests the nearest of `known`, or else `hint`.
    pub fn misspelt<'a, T>(
        &mut self,
        message: String,
        (name, span): (&str, Span),
        known: impl IntoIterator<Item = &'a str>,
        hint: impl Into<String>,
    ) -> Option<T> {
        let diagnostic = Diagnostic::error(message).hint(hint);
        let listed = self.found.len() < MAX_LISTED;
        self.add(span, if listed { diagnostic.suggest(name, known) } else { diagnostic });
        None
    }

    /// Everything found, in the order of the text. A program built in Rust has no text, and so no places.
    pub fn finish(mut self, file: &str, text: &str) -> Diagnostics {
        self.found.sort_by_key(|(span, _)| span.start);
        self.found.dedup_by(|a, b| a.0.start == b.0.start && a.1 == b.1);
        let rest = Diagnostics(self.found.drain(MAX_LISTED.min(self.found.len())..).map(|(_, it)| it).collect());
        let place = |(span, diagnostic): (Span, Diagnostic)| match span.end {
            0 => diagnostic,
            _ => diagnostic.at(file, text, span.start..span.end),
        };
        let mut listed = Diagnostics(self.found.into_iter().map(place).collect());
        if !rest.0.is_empty() {
            let message = format!("{} more are not listed", rest.0.len());
            listed.push(if rest.has_errors() { Diagnostic::error(message) } else { Diagnostic::warning(message) });
        }
        listed
    }
}
