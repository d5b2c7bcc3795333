//! The clauses of a query.

use std::sync::Arc;

use weir_operators::aggregate::Aggregate;
use weir_operators::clause::{Assignment, Check, Filter, Map, Partition, Reshape, Reshaping, Select};
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::expr::function::cast::CASTABLE;
use weir_operators::plan::{Clause, Flow};
use weir_operators::window::Window;

use super::Lowering;
use super::arguments::attribute_name;
use super::call::NUMERIC_CASTS;
use crate::wisdom::ast::{self, ExprKind};

/// What one clause makes. A window and the `aggregate` after it may become one step of the plan.
enum Lowered {
    Steps(Vec<Arc<dyn Clause>>),
    Window(Window),
    Aggregate(Aggregate),
}

/// How many clauses a query may have. A flow is a tree as deep as that.
const MAX_CLAUSES: usize = 200;

fn step(clause: impl Clause) -> Option<Lowered> {
    Some(Lowered::Steps(vec![Arc::new(clause)]))
}

/// A source followed by clauses.
fn chain(mut flow: Flow, clauses: Vec<Lowered>) -> Flow {
    let mut clauses = clauses.into_iter().peekable();
    while let Some(clause) = clauses.next() {
        flow = match clause {
            Lowered::Steps(steps) => steps.into_iter().fold(flow, |flow, step| Flow::Apply(step, vec![flow])),
            Lowered::Aggregate(aggregate) => flow.then(aggregate),
            Lowered::Window(window) => match clauses.next_if(|next| matches!(next, Lowered::Aggregate(_))) {
                Some(Lowered::Aggregate(aggregate)) => window.after(flow, Some(aggregate)),
                _ => window.after(flow, None),
            },
        };
    }
    flow
}

/// The fields with these names.
pub fn fields(names: &[ast::Name]) -> Vec<Expr> {
    names.iter().map(|name| Expr::Field(name.into())).collect()
}

/// The attribute that a `map` item moves, if it is a bare one or a `rename`.
fn moved(source: &ast::Expr) -> Option<&str> {
    match &source.kind {
        ExprKind::Field(name) => Some(name),
        ExprKind::Call(call) if call.name.text == "rename" => attribute_name(&call.arguments.first()?.value),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn clauses(
        &mut self,
        source: Option<Flow>,
        ast::Query { clauses, span, .. }: &ast::Query,
    ) -> Option<Flow> {
        if clauses.len() > MAX_CLAUSES {
            let message = format!("a query has more than {MAX_CLAUSES} clauses");
            return self.report.fail(*span, message, "pass its events through a stream to a second one");
        }
        let mut partition = Vec::new();
        let lowered = self.each(clauses, |this, clause| {
            if let ast::Clause::Partition { keys, .. } = clause {
                partition.extend(keys);
            }
            let lowered = this.clause(clause, &partition);
            let renames = Some(std::mem::take(&mut this.renames)).filter(|renames| !renames.is_empty());
            Some([lowered?].into_iter().chain(renames.map(Map).and_then(step)))
        });
        let flow = chain(source?, lowered?.into_iter().flatten().collect());
        self.warn_of_removed_keys(&flow, *span);
        Some(flow)
    }

    fn clause(&mut self, clause: &ast::Clause, partition: &[&ast::Name]) -> Option<Lowered> {
        match clause {
            ast::Clause::Filter(condition) => step(Filter(self.condition(condition)?)),
            ast::Clause::Map(items) => step(Map(self.each(items, Self::map_item)?)),
            ast::Clause::Select(items) => self.select(items),
            ast::Clause::Limit(bounds) => self.reshape(Reshaping::Limit, bounds),
            ast::Clause::Ensure(bounds) => self.reshape(Reshaping::Ensure, bounds),
            ast::Clause::Partition { keys, unordered } => step(Partition { keys: fields(keys), unordered: *unordered }),
            ast::Clause::Window(call) => self.window(call, partition).map(Lowered::Window),
            ast::Clause::Aggregate(items) => self.aggregate(items).map(Lowered::Aggregate),
            ast::Clause::Block(call, outputs) => self.call_block(call, outputs).map(Lowered::Steps),
        }
    }

    fn map_item(&mut self, ast::Assignment { name, value: source, guard }: &ast::Assignment) -> Option<Assignment> {
        let (value, guard) = (self.expression(source), self.guard(guard));
        let (value, mut guard) = (value?, guard?);
        // A numeric cast of a string or a boolean assigns nothing.
        if let Expr::Call(function, arguments) = &value
            && NUMERIC_CASTS.contains(&function.name)
        {
            let castable = Expr::Call(&CASTABLE, arguments.clone());
            guard = Expr::all(guard.into_iter().chain([castable]).collect());
        }
        let keeps_namesakes = self.is_alias(name);
        Some(Assignment { name: name.into(), value, removes: moved(source).map(Name::from), guard, keeps_namesakes })
    }

    fn is_alias(&self, name: &ast::Name) -> bool {
        self.aliases.iter().any(|alias| alias.trim_end_matches("[0]") == name.text)
    }

    /// The field for a result of an aggregate or a block. One that is named after a step would replace that step's
    /// attributes, so it is given another name, and then renamed.
    pub(super) fn result_field(&mut self, name: &ast::Name) -> Name {
        if !self.is_alias(name) {
            return name.into();
        }
        let field = Name::from(format!("#result {}", name.text));
        let rename = Assignment::new(name, Expr::Field(field.clone()));
        self.renames.push(Assignment { removes: Some(field.clone()), keeps_namesakes: true, ..rename });
        field
    }

    /// An optional `if`.
    pub(super) fn guard(&mut self, guard: &Option<ast::Expr>) -> Option<Option<Expr>> {
        guard.as_ref().map_or(Some(None), |guard| self.condition(guard).map(Some))
    }

    fn select(&mut self, items: &[ast::Expr]) -> Option<Lowered> {
        let Some(first) = items.first() else { return Some(Lowered::Steps(Vec::new())) };
        if !matches!(first.kind, ExprKind::Field(_)) {
            return self.reshape(Reshaping::Pick, items);
        }
        let mut names = self.each(items, |this, item| match &item.kind {
            ExprKind::Field(name) => Some(Name::from(name)),
            _ => this.report.fail(item.span, "`select` takes attributes, or positions", "compute values with `map`"),
        })?;
        let mut seen = hashbrown::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        step(Select::fields(names))
    }

    fn reshape(&mut self, how: Reshaping, numbers: &[ast::Expr]) -> Option<Lowered> {
        let (allowed, wanted) = match how {
            Reshaping::Pick => (i64::MIN..=i64::MAX, "a position is a whole number".to_owned()),
            Reshaping::Limit => (0..=i64::MAX, "a bound of `limit` is a whole number, 0 or more".to_owned()),
            Reshaping::Ensure => {
                let most = Reshaping::MOST_PADDED;
                (0..=most, format!("a bound of `ensure` is a whole number from 0 to {most}"))
            }
        };
        let check = Check::new(move |value| match value.cell().as_i64() {
            Some(number) if allowed.contains(&number) => Ok(()),
            _ => Err(wanted.clone()),
        });
        step(Reshape { how, numbers: self.each(numbers, |this, number| this.setting(number, check.clone()))? })
    }

    /// A value that tunes a clause: a constant or an expression over variables, which must pass `check`.
    pub(super) fn setting(&mut self, value: &ast::Expr, check: Check) -> Option<Expr> {
        fn reads_event(expr: &Expr) -> bool {
            !matches!(expr, Expr::Variable(..))
                && (matches!(expr, Expr::Field(_)) || expr.children().iter().any(reads_event))
        }
        let lowered = self.expression(value)?;
        if reads_event(&lowered) {
            let hint = "write a number, a duration such as time.sec(5), or a variable with its `$`";
            return self.report.fail(value.span, "this cannot depend on an attribute", hint);
        }
        self.demand(&lowered, value.span, check).map(|()| lowered)
    }
}
