//! The first step for outside events: reads the fields that the graph needs and the decoder did not supply.

use std::sync::Arc;

use crate::data::{Batch, Cell, ColumnBuilder, Name, Value, descend, inside};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// Makes a column of every needed field, in one pass over the original records.
#[derive(Clone, Debug)]
pub struct Admit {
    /// Whether a field that no name matches exactly may match in another letter case.
    pub any_case: bool,
}

impl Clause for Admit {
    fn describe(&self) -> String {
        "input".into()
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }
}

impl Admit {
    /// What the record's `field` offers for `wanted`, and how good a match it is: the lower the better. A field
    /// fills only one of the names that differ by case: the one that it spells, or else the first, as SQL folds it.
    fn offer<'a>(&self, wanted: &str, twins: &[&Name], field: &str, cell: Cell<'a>) -> Option<(u8, Cell<'a>)> {
        if field == wanted {
            Some((0, cell))
        } else if let Some(tail) = inside(wanted, field) {
            Some((1, descend(cell, tail))).filter(|(_, nested)| !nested.is_null())
        } else {
            (self.any_case
                && same_letters(field, wanted)
                && twins.iter().all(|twin| *twin != field && twin.as_str() > wanted))
            .then_some((2, cell))
        }
    }
}

/// Whether two names differ at most in letter case.
pub fn same_letters(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_uppercase).eq(b.chars().flat_map(char::to_uppercase))
}

impl Stateless for Admit {
    fn apply(&self, mut batch: Batch, context: &Context<'_>, _: &mut Effects) -> Option<Batch> {
        let needs = &context.node.needs_after;
        let missing: Vec<&Name> = needs.fields.iter().filter(|name| batch.own_column(name).is_none()).collect();
        if let Some(rest) = batch.rest.as_ref().filter(|_| !missing.is_empty()) {
            let mut columns: Vec<_> = missing.iter().map(|_| ColumnBuilder::with_capacity(batch.len())).collect();
            let twins_of = |name: &&Name| {
                needs
                    .fields
                    .iter()
                    .filter(|other| self.any_case && other != name && same_letters(other, name))
                    .collect()
            };
            let twins: Vec<Vec<_>> = missing.iter().map(twins_of).collect();
            let mut best = vec![(u8::MAX, Value::Null); missing.len()];
            for row in 0..batch.len() {
                rest.visit(row, &mut |field, cell| {
                    for ((wanted, twins), best) in missing.iter().zip(&twins).zip(&mut best) {
                        if let Some((rank, cell)) =
                            self.offer(wanted, twins, field, cell).filter(|(rank, _)| *rank < best.0)
                        {
                            *best = (rank, cell.to_value());
                        }
                    }
                });
                for (column, best) in columns.iter_mut().zip(&mut best) {
                    column.push_value(std::mem::replace(best, (u8::MAX, Value::Null)).1);
                }
            }
            batch.fields.extend(missing.into_iter().cloned().zip(columns.into_iter().map(ColumnBuilder::finish)));
        }
        batch.prune(needs);
        Some(batch)
    }
}
