//! Mistakes in a program, with their place in its text and a way to fix them.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

/// How many characters of a long line are shown on each side of a mistake.
const CONTEXT: usize = 100;

/// Whether a diagnostic stops the program from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The program is refused.
    Error,
    /// The program runs, but perhaps not as its author expects.
    Warning,
}

/// A place in a program's text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The name of the file.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The text of the line; of a very long line, the part around the mistake.
    pub text: String,
    /// The characters of `text` to underline.
    #[serde(skip)]
    underline: Range<usize>,
}

impl Place {
    /// Finds the bytes `span` of `source`. A span outside the text stands for its end.
    pub fn new(file: &str, source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let (before, after) = source.split_at(start);
        let left = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        let right = after.lines().next().unwrap_or_default();
        let column = left.chars().count();
        let shown = column.min(CONTEXT);
        let width = right.char_indices().take(CONTEXT).take_while(|(at, _)| start + at < span.end).count();
        Place {
            file: file.to_owned(),
            line: 1 + memchr::memchr_iter(b'\n', before.as_bytes()).count(),
            column: column + 1,
            text: left.chars().skip(column - shown).chain(right.chars().take(CONTEXT)).collect(),
            underline: shown..shown + width.max(1),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { file, line, column, text, underline } = self;
        let gutter = " ".repeat(line.to_string().len());
        let text = text.replace(char::is_control, " ");
        writeln!(f, "{gutter}--> {file}:{line}:{column}")?;
        writeln!(f, "{line} | {text}")?;
        write!(f, "{gutter} | {}{}", " ".repeat(underline.start), "^".repeat(underline.len()))
    }
}

/// One mistake, or one warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// Whether the program is refused.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// How to put it right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Where it is.
    #[serde(flatten)]
    pub place: Option<Box<Place>>,
}

impl Diagnostic {
    /// An error with no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Error, message: message.into(), hint: None, place: None }
    }

    /// A warning with no place yet.
    pub fn warning(message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Places it at the bytes `span` of `source`, the text of `file`.
    pub fn at(self, file: &str, source: &str, span: Range<usize>) -> Self {
        Diagnostic { place: Some(Box::new(Place::new(file, source, span))), ..self }
    }

    /// Says how to put it right.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    /// Hints at the candidate nearest to `name`. If none is near, the hint stays as it is.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, candidates) {
            Some(near) => self.hint(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// The message, place and hint on one line.
    pub fn brief(&self) -> String {
        let place = self
            .place
            .as_ref()
            .map_or(String::new(), |place| format!(" (line {}, column {})", place.line, place.column));
        let hint = self.hint.as_ref().map_or(String::new(), |hint| format!("; {hint}"));
        format!("{}{place}{hint}", self.message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(f, "{label}: {}", self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n{place}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// Everything that was found in a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Adds one.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Whether any is an error, as opposed to a warning.
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// The errors on one line.
    pub fn brief(&self) -> String {
        let errors = self.0.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        errors.map(Diagnostic::brief).collect::<Vec<_>>().join("; ")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// The candidate that `name` is most likely a misspelling of: at most a third of its letters differ, case aside.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let allowed = name.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_line_and_a_caret() {
        let shown = Diagnostic::error("no such stream").at("a.wisdomql", "// é\r\nfrom Tick\r\n", 12..16);
        assert_eq!(
            shown.suggest("Tick", ["Out", "Ticks"]).to_string(),
            "error: no such stream\n --> a.wisdomql:2:6\n2 | from Tick\n  |      ^^^^\n  hint: did you mean `Ticks`?"
        );
    }

    #[test]
    fn a_span_past_the_end_is_the_end() {
        let place = Place::new("a", "é", 9..12);
        assert_eq!((place.line, place.column), (1, 2));
    }

    #[test]
    fn suggests_only_what_is_near() {
        assert_eq!(nearest("fitler", ["map", "filter"]), Some("filter"));
        assert_eq!(nearest("price", ["volume"]), None);
    }
}
