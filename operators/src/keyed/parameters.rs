//! The parameters of keyed logic: their values, and the changes to the variables behind them.

use crate::control::Scope;
use crate::data::{Batch, Name, Needs, Row, Stamp, StampRef, Value};
use crate::expr::{Expr, variables};
use crate::operator::Context;

pub(super) struct Parameters {
    expressions: Vec<Expr>,
    /// The variables that they read.
    pub variables: Vec<Name>,
    /// The fields that they read.
    fields: Vec<Name>,
    /// Whether they are the same for all keys of an instance until a variable changes.
    uniform: bool,
    /// Whether every variable that is read by key has, for every key so far, been read by that very key.
    pub by_own_key: bool,
    values: Vec<Value>,
    /// The instance for which `values` still hold.
    valid_for: Option<u32>,
    /// The scope that the latest row replaced.
    replaced: Option<Box<Row>>,
}

impl Parameters {
    pub fn new(expressions: Vec<Expr>) -> Parameters {
        let (variables, mut needs) = (variables(&expressions), Needs::default());
        expressions.iter().for_each(|expr| expr.add_needs(&mut needs));
        let has_computed_key =
            |expr: &Expr| matches!(expr, Expr::Variable(_, Some(key)) if !matches!(**key, Expr::Field(_)));
        let uniform = needs.fields.is_empty() && !expressions.iter().any(Expr::reads_clock);
        let by_own_key = needs.fields.len() == 1 && !expressions.iter().any(|expr| expr.has(has_computed_key));
        let fields = needs.fields.into_iter().collect();
        Parameters {
            expressions,
            variables,
            fields,
            uniform,
            by_own_key,
            values: Vec::new(),
            valid_for: None,
            replaced: None,
        }
    }

    pub fn reads_no_field(&self) -> bool {
        self.fields.is_empty()
    }

    /// Keeps, in `scope`, the fields of a row that the parameters read.
    #[inline]
    pub fn remember(&mut self, scope: &mut Option<Box<Row>>, batch: &Batch, row: usize) {
        if !self.fields.is_empty() {
            std::mem::swap(scope, &mut self.replaced);
            let fields = &mut scope.get_or_insert_default().fields;
            fields.clear();
            fields.extend(self.fields.iter().map(|name| (name.clone(), batch.value(row, name))));
        }
    }

    /// Undoes [`Parameters::remember`], so that a row that was rejected does not spoil its key's deadline.
    pub fn forget(&mut self, scope: &mut Option<Box<Row>>) {
        if !self.fields.is_empty() {
            std::mem::swap(scope, &mut self.replaced);
        }
    }

    /// Notes the scope that a key has.
    #[inline]
    pub fn compare(&mut self, key: &Value, scope: Option<&Row>) {
        if self.by_own_key
            && let Some(scope) = scope
        {
            self.by_own_key = scope.fields.iter().all(|(_, value)| value == key)
                && matches!(key, Value::Null | Value::Str(_) | Value::Int(_));
        }
    }

    /// The values for a key at a stamp.
    #[inline]
    pub fn at(&mut self, stamp: StampRef<'_>, instance: u32, scope: Option<&Row>, context: &Context<'_>) -> &[Value] {
        if self.valid_for != Some(instance) && (self.valid_for.is_none() || !self.variables.is_empty()) {
            self.evaluate(stamp, instance, scope, context);
        }
        &self.values
    }

    /// Notes that a variable has changed.
    pub fn invalidate(&mut self) {
        self.valid_for = None;
    }

    fn evaluate(&mut self, stamp: StampRef<'_>, instance: u32, scope: Option<&Row>, context: &Context<'_>) {
        let moment = context.moment(stamp, instance);
        let field = |name: &str| scope.map_or(Value::Null, |row| row.get(name).to_value());
        self.values.clear();
        self.values.extend(self.expressions.iter().map(|expr| expr.eval_row(&moment, &field).unwrap_or_default()));
        self.valid_for = self.uniform.then_some(instance);
    }
}

/// The stamp of the first change to one of `variables` after `seen`, within the epoch.
pub(super) fn next_change<'a>(
    variables: impl Iterator<Item = &'a Name>,
    seen: &Stamp,
    context: &Context<'_>,
) -> Option<Stamp> {
    let first = variables.filter_map(|name| context.control.variable(name).changes_after(seen.borrow()).next());
    first.map(|(stamp, _)| stamp).min().filter(|stamp| context.epoch.positions.contains(&stamp.position)).cloned()
}

/// The scopes in which `variable` changes at `stamp`, which is the first change after `seen`.
pub(super) fn changed_scopes<'a>(
    variable: &str,
    seen: &Stamp,
    stamp: &'a Stamp,
    context: &Context<'a>,
) -> impl Iterator<Item = &'a Scope> + use<'a> {
    let changes = context.control.variable(variable).changes_after(seen.borrow());
    changes.take_while(move |(at, _)| at == stamp).map(|(_, scope)| scope)
}
