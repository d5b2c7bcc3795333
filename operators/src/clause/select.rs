//! `select`: replaces an event's fields with the listed ones.

use std::sync::Arc;

use crate::data::{Batch, Name, Needs, Shape, inside};
use crate::expr::{Expr, list};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// The fields of the output, each computed from the input event.
#[derive(Clone, Debug)]
pub struct Select(pub Vec<(Name, Expr)>);

impl Select {
    /// Keeps these fields as they are.
    pub fn fields(names: impl IntoIterator<Item = Name>) -> Select {
        Select(names.into_iter().map(|name| (name.clone(), Expr::Field(name))).collect())
    }
}

impl Clause for Select {
    fn describe(&self) -> String {
        let item = |(name, expr): &(Name, Expr)| match expr {
            Expr::Field(field) if field == name => name.to_string(),
            _ => format!("{expr} as {name}"),
        };
        format!("select {}", list(self.0.iter().map(item)))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.0.iter().map(|(_, expr)| expr).collect()
    }

    /// A computed field is needed even if nothing reads it, since it may reject the row.
    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = Needs::default();
        let read = |name: &Name| after.includes(name) || after.fields.iter().any(|outer| inside(name, outer).is_some());
        let used = self.0.iter().filter(|(name, expr)| read(name) || !matches!(expr, Expr::Field(_)));
        used.for_each(|(_, expr)| expr.add_needs(&mut needs));
        needs
    }

    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::closed(self.0.iter().map(|(name, _)| name.clone()))
    }
}

impl Stateless for Select {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (batch, columns) = context.evaluate(batch, self.0.iter().map(|(_, expr)| expr), effects);
        Some(Batch { fields: self.0.iter().map(|(name, _)| name.clone()).zip(columns).collect(), rest: None, ..batch })
    }
}
