//! `map`: assigns fields, left to right, and leaves the others in place.

use std::sync::Arc;

use crate::data::{Batch, Cell, Column, Name, Needs, Shape, inside};
use crate::expr::{Expr, Failures, list};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// Assignments, each of which sees what the earlier ones did.
#[derive(Clone, Debug)]
pub struct Map(pub Vec<Assignment>);

/// One item of a [`Map`].
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The field to assign.
    pub name: Name,
    /// Its new value.
    pub value: Expr,
    /// A field to remove, which makes this a rename.
    pub removes: Option<Name>,
    /// If present, rows for which this is not true are left alone.
    pub guard: Option<Expr>,
    /// Whether names such as `name.x` are fields in their own right, as those of a match are, and not parts of the
    /// value that is replaced.
    pub keeps_namesakes: bool,
}

impl Assignment {
    /// Gives `name` a value in every row.
    pub fn new(name: impl Into<Name>, value: Expr) -> Assignment {
        Assignment { name: name.into(), value, removes: None, guard: None, keeps_namesakes: false }
    }

    fn apply(&self, mut batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Batch {
        let mut failures = Failures::new();
        let guard = self.guard.as_ref().map(|guard| guard.eval(&batch, context, &mut failures));
        let applies = |row| guard.as_ref().is_none_or(|guard| guard.cell(row).is_true());
        let mut value = self.value.eval_where(&batch, context, &mut failures, applies);
        let mut removed = Column::NULL;
        if guard.is_some() {
            let either = |new: &Column, old: Column| -> Column {
                let cell = |row| -> Cell<'_> { if applies(row) { new.cell(row) } else { old.cell(row) } };
                (0..batch.len()).map(cell).collect()
            };
            value = either(&value, batch.column(&self.name));
            removed = self.removes.as_ref().map_or(Column::NULL, |name| either(&Column::NULL, batch.column(name)));
        }
        let sound = effects.reject_failed(&batch, failures);
        if let Some(name) = &self.removes {
            batch.set(name, removed);
        }
        let is_namesake = |name: &str| self.keeps_namesakes && inside(name, &self.name).is_some();
        let namesakes: Vec<_> = batch.fields.extract_if(.., |(name, _)| is_namesake(name)).collect();
        batch.set(&self.name, value);
        batch.fields.extend(namesakes);
        match sound {
            Some(rows) => batch.take(&rows),
            None => batch,
        }
    }
}

impl Clause for Map {
    fn describe(&self) -> String {
        let item = |item: &Assignment| match &item.guard {
            Some(guard) => format!("{} as {} if {guard}", item.value, item.name),
            None => format!("{} as {}", item.value, item.name),
        };
        format!("map {}", list(self.0.iter().map(item)))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.0.iter().flat_map(|item| item.guard.iter().chain([&item.value])).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        for item in self.0.iter().rev() {
            match &item.guard {
                None if item.keeps_namesakes => needs.fields.retain(|name| *name != item.name),
                None => item.removes.iter().chain([&item.name]).for_each(|name| needs.supply(name)),
                Some(guard) => {
                    if needs.includes(&item.name) {
                        needs.fields.insert(item.name.clone());
                    }
                    guard.add_needs(&mut needs);
                }
            }
            item.value.add_needs(&mut needs);
        }
        needs
    }

    fn shape(&self, inputs: &[Shape]) -> Shape {
        self.0.iter().fold(inputs[0].clone(), |mut shape, item| {
            match (item.removes.as_ref().filter(|name| **name != item.name), &item.guard) {
                (Some(name), None) => shape.remove(name),
                (Some(name), Some(_)) => shape.add(&Shape { removed: vec![name.clone()], ..Shape::default() }),
                (None, _) => {}
            }
            shape.with([item.name.clone()])
        })
    }
}

impl Stateless for Map {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        Some(self.0.iter().fold(batch, |batch, item| item.apply(batch, context, effects)))
    }
}
