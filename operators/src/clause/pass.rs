//! Clauses that leave the fields of events alone.

use std::sync::Arc;

use crate::data::{Batch, Column};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::{Clause, Rekey};

/// Passes on the rows of all its inputs.
#[derive(Clone, Debug)]
pub struct Pass;

/// Takes rows out of their partitions, as a stream does.
#[derive(Clone, Debug)]
pub struct Junction;

/// Turns the rows of each group into single events. It must stand before a clause with state that takes groups apart,
/// so that in a cycle each of the rows has all its effects before the next is looked at.
#[derive(Clone, Debug)]
pub struct Ungroup;

macro_rules! plain_clause {
    ($clause:ident, $description:literal, $rekey:expr, $apply:expr) => {
        impl Clause for $clause {
            fn describe(&self) -> String {
                $description.into()
            }

            fn start(self: Arc<Self>) -> Box<dyn Operator> {
                Box::new(self)
            }

            fn rekey(&self) -> Rekey {
                $rekey
            }
        }

        impl Stateless for $clause {
            fn apply(&self, batch: Batch, _: &Context<'_>, _: &mut Effects) -> Option<Batch> {
                Some($apply(batch))
            }
        }
    };
}

plain_clause!(Pass, "union", Rekey::Keeps, std::convert::identity);
plain_clause!(Junction, "end of partition", Rekey::Clears, |batch| Batch { keys: Column::NULL, ..batch });
plain_clause!(Ungroup, "one event at a time", Rekey::Keeps, Batch::ungroup);
