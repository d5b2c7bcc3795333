//! Variables: their definitions, their reads and updates, and what their readers demand of a value.

use hashbrown::HashSet;
use weir_operators::clause::{Check, Update};
use weir_operators::data::{Name, Value};
use weir_operators::expr::{Expr, function, variables};

use super::Lowering;
use crate::catalog::VariableDef;
use crate::wisdom::ast::{self, ExprKind, Span};

/// How the program uses the names of its variables.
#[derive(Default)]
pub struct Uses {
    read: HashSet<Name>,
    /// The attributes that are operands of an operator.
    operands: Vec<(String, Span)>,
}

impl Uses {
    pub fn note_operands(&mut self, operands: [&ast::Expr; 2]) {
        for ast::Expr { kind, span } in operands {
            if let ExprKind::Field(name) = kind {
                self.operands.push((name.clone(), *span));
            }
        }
    }
}

impl Lowering<'_> {
    pub(super) fn variable(&mut self, ast::Variable { annotations, name, key, initial }: &ast::Variable) {
        let variable = VariableDef {
            name: name.into(),
            initial: initial.as_ref().and_then(|initial| self.constant(initial)).unwrap_or_default(),
            key: key.as_ref().map(|key| key.into()),
            checks: Vec::new(),
            options: self.merged_options("variable", annotations, "config"),
        };
        match self.variables.try_insert(variable.name.clone(), self.app.variables.len()) {
            Ok(_) => self.app.variables.push(variable),
            Err(_) => self.twice("variable", name),
        }
    }

    /// The place of a variable in the app.
    pub(super) fn defined_variable(&mut self, name: &str, span: Span) -> Option<usize> {
        self.variables.get(name).copied().or_else(|| {
            let known = self.variables.keys().map(Name::as_str);
            self.report.unknown("variable", (name, span), known, format!("add `def variable {name} = VALUE;`"))
        })
    }

    /// `$name`.
    pub(super) fn read(&mut self, name: &str, span: Span) -> Option<Expr> {
        let index = self.defined_variable(name, span)?;
        self.uses.read.insert(name.into());
        Some(Expr::Variable(self.app.full_name(name), self.key(index).map(Box::new)))
    }

    /// `update` of a variable, with all that has been demanded of it so far.
    pub(super) fn update(&self, index: usize) -> Update {
        let VariableDef { name, checks, .. } = &self.app.variables[index];
        let (variable, value) = (self.app.full_name(name), Expr::Field(name.clone()));
        Update { variable, value, key: self.key(index), checks: checks.clone() }
    }

    /// The event's key for a keyed variable. A match has its attributes under the names of its steps.
    fn key(&self, index: usize) -> Option<Expr> {
        let key = self.app.variables[index].key.as_ref()?;
        let own = Expr::Field(key.clone());
        if self.aliases.is_empty() {
            return Some(own);
        }
        let matched = self.aliases.iter().map(|alias| Expr::Field(format!("{alias}.{key}").into()));
        Some(Expr::Call(function::named("coalesce")?, [own].into_iter().chain(matched).collect()))
    }

    /// Requires that the value of `expr` passes `check`. A constant is checked now. If `expr` follows one variable,
    /// so are that variable's first value and, when they come, all its later ones.
    pub(super) fn demand(&mut self, expr: &Expr, span: Span, check: Check) -> Option<()> {
        let (expr, names) = (expr.clone(), variables([expr]));
        let verdict = move |result: Option<Result<Value, String>>| result.map_or(Ok(()), |value| check.apply(&value?));
        match &names[..] {
            [] => verdict(expr.constant()).map_or_else(|cause| self.report.fail(span, cause, "change the value"), Some),
            [name] => {
                let variable = name.clone();
                self.constrain(name, Check::new(move |value| verdict(expr.given(Some((&variable, value))))), span)
            }
            _ => Some(()),
        }
    }

    /// Requires that every value of a variable, given by its full name, passes `check`.
    pub(super) fn constrain(&mut self, full_name: &str, check: Check, span: Span) -> Option<()> {
        let variable = &mut self.app.variables[self.variables[&full_name[self.app.name.len() + 1..]]];
        let verdict = Check::all(std::slice::from_ref(&check), &variable.name, &variable.initial);
        variable.checks.push(check);
        verdict.map_or_else(|cause| self.report.fail(span, cause, "change the variable's first value"), Some)
    }

    /// An attribute with the name of a variable that is never read most likely lacks its `$`.
    pub(super) fn warn_of_missing_dollars(&mut self) {
        for (name, span) in std::mem::take(&mut self.uses.operands) {
            if self.variables.contains_key(name.as_str()) && !self.uses.read.contains(name.as_str()) {
                self.warn(span, format!("`{name}` reads an attribute, not the variable"), format!("write `${name}`"));
            }
        }
    }
}
