//! A filter or an assignment that is part of another clause: of rules, of a lookup or of a view.

use std::fmt;

use crate::data::{Batch, Name};
use crate::expr::Expr;
use crate::operator::{Context, Effects};

/// Something that is done to each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Preparation {
    /// Leaves out the rows for which this is not true.
    Keep(Expr),
    /// Assigns a field.
    Set(Name, Expr),
}

impl Preparation {
    /// The field that it assigns, if any.
    pub fn field(&self) -> Option<&Name> {
        if let Preparation::Set(name, _) = self { Some(name) } else { None }
    }

    /// Its expression.
    pub fn expr(&self) -> &Expr {
        let (Preparation::Keep(expr) | Preparation::Set(_, expr)) = self;
        expr
    }

    /// The same with something else in place of each variable.
    pub(crate) fn with_variables(&self, replacement: impl Fn(&Name) -> Expr) -> Preparation {
        let mut step = self.clone();
        let (Preparation::Keep(expr) | Preparation::Set(_, expr)) = &mut step;
        expr.replace(&|part| if let Expr::Variable(name, _) = part { Some(replacement(name)) } else { None });
        step
    }

    /// What becomes of a batch. The rows for which the expression fails are rejected.
    pub(crate) fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Batch {
        let (mut batch, mut values) = context.evaluate(batch, [self.expr()], effects);
        let Some(name) = self.field() else {
            let rows = values[0].true_rows(batch.len());
            return batch.keep(&rows);
        };
        batch.set(name, values.swap_remove(0));
        batch
    }
}

impl fmt::Display for Preparation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Preparation::Keep(condition) => write!(f, "filter {condition}"),
            Preparation::Set(name, value) => write!(f, "map {value} as {name}"),
        }
    }
}
