//! `partition by`: gives each row the key under which the query's remaining clauses keep their state.

use std::sync::Arc;

use crate::data::{Batch, Column, Value};
use crate::expr::{Expr, list};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::{Clause, Rekey};

/// Divides each partition further. It takes groups apart.
#[derive(Clone, Debug)]
pub struct Partition {
    /// The values that make up the key.
    pub keys: Vec<Expr>,
    /// Whether their order is ignored, so that (x, y) and (y, x) are one key.
    pub unordered: bool,
}

impl Clause for Partition {
    fn describe(&self) -> String {
        format!("partition by {}{}", list(&self.keys), if self.unordered { " in any order" } else { "" })
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.keys.iter().collect()
    }

    fn rekey(&self) -> Rekey {
        Rekey::Divides(self.keys.clone())
    }
}

impl Stateless for Partition {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (mut batch, mut columns) = context.evaluate(batch.ungroup(), &self.keys, effects);
        let nested = !context.node.partition.is_empty();
        batch.keys = if columns.len() == 1 && !nested {
            columns.swap_remove(0)
        } else {
            let parts: Vec<_> = columns.iter().chain(nested.then_some(&batch.keys)).collect();
            let key = |row| {
                let mut key: Arc<[Value]> = parts.iter().map(|part| part.value(row)).collect();
                if self.unordered {
                    Arc::make_mut(&mut key)[..columns.len()].sort();
                }
                Value::Array(key)
            };
            Column::Mixed((0..batch.len()).map(key).collect())
        };
        Some(batch)
    }
}
