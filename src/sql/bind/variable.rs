//! `$(name)`, and what a query demands of its variables.
//!
//! A variable is text. A query that keeps running reads it in each type through a control variable of its own, which is
//! converted when it is set: rows never pay for the cast, and a value that does not convert is refused.

use std::collections::BTreeMap;

use weir_operators::clause::Check;
use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;

use super::Binding;
use crate::sql::build::literal;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::Typed;
use crate::sql::syntax::as_option;
use crate::sql::types::Type;

/// The end of the name of the variable that holds the time at which a pump was started.
pub const STARTED_AT: &str = "started at";

/// Where the variables of a query are.
#[derive(Clone, Copy)]
pub enum Variables<'d> {
    /// A query that runs once reads those of its session, and its parameters, as constants.
    Session {
        /// The session's variables.
        values: &'d BTreeMap<Name, Name>,
        /// The values of `$1`, `$2` and so on.
        parameters: &'d [Value],
        /// The time on the clock.
        now: i64,
    },
    /// One that keeps running reads control variables whose names start with this.
    Control(&'d str),
}

/// One way in which a query reads a variable.
#[derive(Clone, Debug)]
pub struct Read {
    /// The name by which it is set.
    pub option: Name,
    /// The type in which it is read.
    pub ty: Type,
    /// The control variable with the converted value.
    pub variable: Name,
}

/// An expression over variables that must have a value, and one that passes a check unless it is null.
#[derive(Clone, Debug)]
pub struct Demand(pub Expr, pub Option<Check>);

impl Binding<'_> {
    /// A placeholder: `$(name)`, or `$1`, which a query that keeps running reads as the variable `1`.
    pub(super) fn placeholder(&mut self, written: &str) -> Outcome<Typed> {
        let name = written.strip_prefix("$(").and_then(|name| name.strip_suffix(')'));
        let number = written.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let expr = match (self.variables, name, number) {
            (_, None, None) => return Err(Mistake::unsupported(format!("`{written}`")).hint("a variable is $(name)")),
            (Variables::Control(_), ..) => self.read(name.unwrap_or(&written[1..]).into(), Type::TEXT),
            (Variables::Session { values, .. }, Some(name), _) => literal(values.get(name).cloned()),
            (Variables::Session { parameters, .. }, _, Some(number)) => {
                let missing = || Mistake::new(format!("there is no parameter {written}")).hint("a variable is $(name)");
                match parameters.get(number).ok_or_else(missing)? {
                    int @ Value::Int(_) => literal(int.clone()),
                    other => literal(as_option(other)),
                }
            }
        };
        Ok(Typed::new(expr, Type::TEXT))
    }

    fn read(&mut self, option: Name, ty: Type) -> Expr {
        let prefix = if let Variables::Control(prefix) = self.variables { prefix } else { "" };
        let variable: Name = format!("{prefix}({option} AS {ty})").into();
        if self.reads.iter().all(|read| read.variable != variable) {
            self.reads.push(Read { option, ty, variable: variable.clone() });
        }
        Expr::Variable(variable, None)
    }

    /// If `value` is a variable that has no type yet: that variable, read in `ty`.
    pub(super) fn reread(&mut self, value: &Typed, ty: Type) -> Option<Typed> {
        let (Expr::Variable(name, _), Type::TEXT) = (&value.expr, value.ty) else { return None };
        let option = self.reads.iter().find(|read| read.variable == *name)?.option.clone();
        Some(Typed::new(self.read(option, ty), ty))
    }

    /// The time at which the query starts, or if `for_each_row` the time on the clock.
    pub(super) fn clock(&self, for_each_row: bool) -> Expr {
        match self.variables {
            Variables::Session { now, .. } => literal(now),
            Variables::Control(_) if for_each_row => Expr::Now,
            Variables::Control(prefix) => Expr::Variable([prefix, STARTED_AT].into_iter().collect(), None),
        }
    }

    /// Checks a constant now, or variables whenever they are set. What differs from row to row is left to the rows.
    pub(super) fn demand(
        &mut self,
        expr: &Expr,
        check: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static,
    ) -> Outcome<()> {
        if let Some(value) = expr.constant() {
            return value.and_then(|value| if value.is_null() { Ok(()) } else { check(&value) }).map_err(Mistake::new);
        }
        if expr.reads_variables() && !expr.reads_rows() {
            self.demands.push(Demand(expr.clone(), Some(Check::new(check))));
        }
        Ok(())
    }
}
