//! Notices fields that the program names and no row has. Such a field reads as null, so a typo would pass unnoticed.

use std::collections::{BTreeMap, BTreeSet};

use weir_operators::data::Name;

use super::inputs::Input;
use super::mistyped::Mistyped;
use super::prepare::Prepared;
use crate::diagnostic::Diagnostic;

/// The names that an input has been seen to have.
#[derive(Default)]
pub(super) struct Seen {
    rows: bool,
    present: BTreeSet<Name>,
    sample: BTreeSet<Name>,
    mistyped: BTreeMap<Name, Mistyped>,
}

/// How many names are kept to suggest from.
const MOST_SAMPLED: usize = 10_000;

impl Seen {
    pub fn note(&mut self, chunk: &mut Prepared) {
        self.rows |= chunk.rows > 0 || !chunk.sample.is_empty();
        self.present.extend(chunk.present.drain(..));
        chunk.mistyped.drain(..).for_each(|text| _ = self.mistyped.entry(text.field.clone()).or_insert(text));
        if self.sample.len() < MOST_SAMPLED {
            self.sample.extend(chunk.sample.drain(..));
        }
    }

    /// Whether there have been rows or a header, and none had `field`.
    pub fn lacks(&self, field: &Name) -> bool {
        self.rows && !self.present.contains(field)
    }

    /// Adds the nearest name to a diagnostic about `field`.
    pub fn suggest(&self, diagnostic: Diagnostic, field: &Name) -> Diagnostic {
        diagnostic.suggest(field, self.sample.iter().map(Name::as_str))
    }
}

/// A warning for each field that an input was asked for and no input had, or had as text in place of a number.
pub(super) fn warnings<'a>(inputs: impl Iterator<Item = (&'a Input, &'a Seen)> + Clone) -> Vec<Diagnostic> {
    // A row without a ROWTIME takes the clock's.
    let anywhere = |field: &Name| {
        field == weir_operators::relational::ROWTIME || inputs.clone().any(|(_, seen)| seen.present.contains(field))
    };
    let mut warnings = Vec::new();
    for (input, seen) in inputs.clone() {
        warnings.extend(seen.mistyped.values().map(|text| text.warning(&input.file())));
        for field in input.wanted.needs.fields.iter().filter(|field| seen.lacks(field) && !anywhere(field)) {
            warnings.push(
                seen.suggest(Diagnostic::warning(format!("no row of {} has the field `{field}`", input.file())), field),
            );
        }
    }
    warnings
}
