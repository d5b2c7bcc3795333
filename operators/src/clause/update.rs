//! `update`: turns rows into changes of a variable, at the rows' own stamps.

use std::fmt;
use std::sync::Arc;

use crate::control::{Change, Scope, Setting};
use crate::data::{Batch, Name, Stamp, Value};
use crate::expr::Expr;
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;

/// Assigns a variable from each single event, and from the last event of each group. Null assigns nothing.
#[derive(Clone, Debug)]
pub struct Update {
    /// The variable's full name.
    pub variable: Name,
    /// Its new value.
    pub value: Expr,
    /// The key to assign, if the variable is keyed.
    pub key: Option<Expr>,
    /// What the variable's readers demand of a value. One that fails is rejected, and the old one stands.
    pub checks: Vec<Check>,
}

/// A demand on the values of a variable, such as being a positive number or a valid regex.
#[derive(Clone)]
pub struct Check(Arc<CheckFn>);

type CheckFn = dyn Fn(&Value) -> Result<(), String> + Send + Sync;

impl Check {
    /// A check that gives the cause when it refuses a value.
    pub fn new(check: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static) -> Check {
        Check(Arc::new(check))
    }

    /// Whether `value` passes.
    pub fn apply(&self, value: &Value) -> Result<(), String> {
        self.0(value)
    }

    /// Whether `variable` can take `value`, by all of `checks`.
    pub fn all(checks: &[Check], variable: &str, value: &Value) -> Result<(), String> {
        let refusal = |cause| format!("`{variable}` cannot be {}: {cause}", crate::data::Json(value.cell()));
        checks.iter().try_for_each(|check| check.0(value)).map_err(refusal)
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("check")
    }
}

impl Clause for Update {
    fn describe(&self) -> String {
        format!("update {}", Expr::Variable(self.variable.clone(), self.key.clone().map(Box::new)))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn expressions(&self) -> Vec<&Expr> {
        [&self.value].into_iter().chain(&self.key).collect()
    }

    fn writes(&self) -> Vec<Name> {
        vec![self.variable.clone()]
    }
}

impl Stateless for Update {
    fn apply(&self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Option<Batch> {
        let (batch, columns) = context.evaluate(batch, self.expressions(), effects);
        for row in batch.groups().map(|group| group.end - 1).filter(|&row| !columns[0].cell(row).is_null()) {
            let (value, key) = (columns[0].value(row), columns.get(1).map(|keys| keys.cell(row)));
            let verdict = match (&self.key, key) {
                (Some(name), Some(key)) if key.is_null() => {
                    Err(format!("`{}` has a value for each {name}, and the event has no {name}", self.variable))
                }
                _ => Check::all(&self.checks, &self.variable, &value),
            };
            if let Err(cause) = verdict {
                effects.rejections.push(batch.rejection(row, cause));
                continue;
            }
            // Just after the row's own stamp: the clauses that it has come through must not see the change.
            let stamp = Stamp { position: batch.positions[row], path: batch.paths.get(row).with(0) };
            let scope = Scope { instance: *batch.instances.get(row), key: key.map(|key| key.key_text()) };
            let setting = Setting { variable: self.variable.clone(), scope, value: Some(value) };
            effects.changes.push(Change { stamp, setting });
        }
        None
    }
}
