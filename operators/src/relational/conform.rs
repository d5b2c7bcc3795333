//! The way into a typed stream or table, from outside or from a pump.

use std::sync::Arc;

use super::late;
use crate::data::{Batch, Cell, Clock, Column, Each, Name, Needs, Shape, Value};
use crate::expr::function::sql::cast;
use crate::expr::{Expr, Failures, list};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// The field for a row's time, in epoch milliseconds.
pub const ROWTIME: &str = "ROWTIME";

/// Replaces the fields of a row with the columns of a stream, and takes it out of its group and its instance.
#[derive(Clone, Debug)]
pub struct Conform {
    /// Each column, with the conversion that gives it. A row for which one fails is rejected.
    pub columns: Vec<(Name, Expr)>,
    /// The row's time. Where this is null, it is the time on the clock. It is worked out only if something reads it.
    pub rowtime: Expr,
    /// Whether a row whose time is before that on the clock is late.
    pub on_clock: bool,
}

impl Clause for Conform {
    fn describe(&self) -> String {
        let column = |(name, value): &(Name, Expr)| format!("{value} as {name}");
        format!("columns {}", list(self.columns.iter().map(column)))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.columns.iter().map(|(_, value)| value).chain([&self.rowtime]).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = Needs::default();
        self.wanted(after).for_each(|(_, value)| value.add_needs(&mut needs));
        if after.fields.contains(ROWTIME) {
            self.rowtime.add_needs(&mut needs);
        }
        needs
    }

    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::closed(self.columns.iter().map(|(name, _)| name.clone()))
    }
}

impl Conform {
    /// The columns that are read later or could reject a row. Any value fits a `VARCHAR` without a length.
    fn wanted(&self, after: &Needs) -> impl Iterator<Item = &(Name, Expr)> {
        let is_any_text = |value: &Expr| {
            matches!(value, Expr::Call(function, arguments) if std::ptr::eq(*function, &cast::TEXT)
                && matches!(arguments[..], [Expr::Field(_), Expr::Literal(Value::Int(length))] if length >= u32::MAX.into()))
        };
        self.columns.iter().filter(move |(name, value)| after.includes(name) || !is_any_text(value))
    }

    fn rowtimes(&self, batch: &Batch, context: &Context<'_>, failures: &mut Failures) -> Column {
        let given = self.rowtime.eval(batch, context, failures);
        if matches!(given, Column::Int(_)) && !self.on_clock {
            return given;
        }
        let time = |row: usize| match (given.cell(row), context.now(batch.stamp(row))) {
            (Cell::Int(time), now) => {
                if self.on_clock && time < now && context.clock.at(batch.positions[row]) != Clock::UNSET {
                    failures.push((row as u32, late(time, now)));
                }
                time
            }
            (_, now) => now,
        };
        Column::Int((0..batch.len()).map(time).collect())
    }
}

impl Stateless for Conform {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (batch, mut failures) = (batch.ungroup(), Failures::new());
        let mut fields = Vec::with_capacity(self.columns.len() + 1);
        for (name, value) in self.wanted(&context.node.needs_after) {
            let known = failures.len();
            fields.push((name.clone(), value.eval(&batch, context, &mut failures)));
            failures[known..].iter_mut().for_each(|(_, cause)| *cause = format!("column {name}: {cause}"));
        }
        if context.node.needs_after.fields.contains(ROWTIME) && fields.iter().all(|(name, _)| name != ROWTIME) {
            fields.push((ROWTIME.into(), self.rowtimes(&batch, context, &mut failures)));
        }
        let sound = effects.reject_failed(&batch, failures);
        let batch = Batch { fields, rest: None, instances: Each::Same(0), ..batch };
        Some(match sound {
            Some(rows) => batch.take(&rows),
            None => batch,
        })
    }
}

/// Makes the fields of a row its whole record, so that it keeps its own shape in a stream that rows of others share.
#[derive(Clone, Debug)]
pub struct Record;

impl Clause for Record {
    fn describe(&self) -> String {
        "as a record".into()
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::open()
    }
}

impl Stateless for Record {
    fn apply(&self, batch: Batch, _: &Context<'_>, _: &mut Effects) -> Option<Batch> {
        let records: Vec<Value> = (0..batch.len()).map(|row| batch.row(row).fields.into()).collect();
        Some(Batch { fields: Vec::new(), rest: Some(records.into()), ..batch })
    }
}
