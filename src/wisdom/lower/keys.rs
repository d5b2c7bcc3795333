//! Warns of a keyed variable that is read where its key cannot tell the events apart as the writer must have meant.

use weir_operators::data::{Name, Shape};
use weir_operators::expr::Expr;
use weir_operators::plan::Flow;

use super::Lowering;
use crate::wisdom::ast::{self, Span};

/// The fields by which an expression reads keyed variables.
fn keys_of(expr: &Expr) -> Vec<Name> {
    let mut keys = Vec::new();
    expr.walk(&mut |part| {
        if let Expr::Variable(_, Some(key)) = part
            && let Expr::Field(key) = &**key
        {
            keys.push(key.clone());
        }
    });
    keys
}

impl Lowering<'_> {
    /// Warns where a clause reads a variable by a key that an earlier one has removed. Returns the flow's shape.
    pub(super) fn warn_of_removed_keys(&mut self, flow: &Flow, span: Span) -> Shape {
        let Flow::Apply(clause, inputs) = flow else { return Shape::open() };
        let before: Vec<_> = inputs.iter().map(|input| self.warn_of_removed_keys(input, span)).collect();
        let after = clause.shape(&before);
        let is_gone = |key: &Name| before.iter().chain([&after]).all(|shape| shape.lacks(key));
        if let Some(key) = clause.expressions().into_iter().flat_map(keys_of).find(is_gone) {
            let message = format!("a variable is read by the key `{key}` after a clause has removed that attribute");
            self.warn(span, message, "every event gets the default; keep the attribute until the variable is read");
        }
        after
    }

    /// Warns if the events of one `partition` can differ in the key of a window's length.
    pub(super) fn warn_of_mixed_keys(&mut self, length: &Expr, partition: &[&ast::Name], span: Span) {
        if let Some(key) = keys_of(length).into_iter().find(|key| partition.iter().all(|own| own.text != *key)) {
            let message =
                format!("events with different `{key}` share this window, and each changes its length to its own");
            self.warn(span, message, format!("add `{key}` to the keys of `partition by`"));
        }
    }
}
