//! `filter`: keeps the rows for which a condition is true.

use std::sync::Arc;

use crate::data::Batch;
use crate::expr::Expr;
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// Keeps the rows for which the condition is true.
#[derive(Clone, Debug)]
pub struct Filter(pub Expr);

impl Clause for Filter {
    fn describe(&self) -> String {
        format!("filter {}", self.0)
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        vec![&self.0]
    }
}

impl Stateless for Filter {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (mut batch, condition) = context.evaluate(batch, [&self.0], effects);
        let rows = condition[0].true_rows(batch.len());
        (!rows.is_empty()).then(|| {
            batch.prune(&context.node.needs_after);
            batch.keep(&rows)
        })
    }
}
