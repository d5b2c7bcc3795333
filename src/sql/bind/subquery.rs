//! Lookups in a finite relation: for a stream's join with it, and for `IN`, `EXISTS` and a subquery that is a value.

use sqlparser::ast::{self, Expr as Tree};
use weir_operators::expr::{Comparison, Expr};
use weir_operators::plan::Clause;
use weir_operators::relational::{Lookup, Partners, TableRows};
use weir_operators::rules::Preparation;

use super::join::take_keys;
use super::{Binder, Binding, Scope};
use crate::sql::build::{NULL, choose, field, literal, same};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Plan, Relation, Step, Typed};

impl Binder<'_, '_> {
    /// Binds something over the columns of a relation, and adds the steps for the subqueries in it.
    pub(super) fn with_subqueries<T>(
        &mut self,
        relation: Relation,
        outer: &[Column],
        bind: impl FnOnce(&mut Self, &mut Scope<'_>) -> Outcome<T>,
    ) -> Outcome<(Relation, T)> {
        let mut scope = Scope { outer, subqueries: Some(Vec::new()), ..Scope::of(&relation) };
        let bound = bind(self, &mut scope)?;
        let steps = scope.subqueries.unwrap_or_default();
        let is_outer = |part: &Expr| outer.iter().any(|column| column.value.expr == *part);
        let reaches_out = |lookup: &Lookup| lookup.expressions().iter().any(|expr| expr.has(is_outer));
        if steps.iter().any(|step| matches!(step, Step::Lookup(_, lookup) if reaches_out(lookup))) {
            return Err(Mistake::unsupported("a subquery that reads a column from two levels up"));
        }
        Ok((steps.into_iter().fold(relation, Relation::then), bound))
    }

    fn subquery(&mut self, query: &ast::Query, scope: &Scope<'_>) -> Outcome<Relation> {
        match self.query(query, scope.columns)? {
            Relation { timing: Some(_), .. } => {
                Err(Mistake::unsupported("a subquery of a stream in an expression")
                    .hint("join the stream, with a window"))
            }
            relation => Ok(relation),
        }
    }

    fn single_column(&mut self, query: &ast::Query, scope: &Scope<'_>) -> Outcome<(Relation, Typed)> {
        let relation = self.subquery(query, scope)?;
        match &relation.columns[..] {
            [Column { value, .. }] => Ok((relation.clone(), value.clone())),
            columns => Err(Mistake::new(format!("the subquery must have one column, not {}", columns.len()))),
        }
    }

    /// `(SELECT ...)` as a value: null if it has no row.
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let (relation, value) = self.single_column(query, scope)?;
        scope.add_subquery(self.binding.lookup(relation, Vec::new(), true, Partners::Sole)?)?;
        Ok(value)
    }

    /// `EXISTS (SELECT ...)`.
    pub(super) fn exists(&mut self, query: &ast::Query, scope: &mut Scope<'_>) -> Outcome<Expr> {
        let relation = self.subquery(query, scope)?;
        self.any_row(relation, None, scope)
    }

    /// `value IN (SELECT ...)`, which is null if it is not found and either side has a null.
    pub(super) fn in_subquery(&mut self, tree: &Tree, query: &ast::Query, scope: &mut Scope<'_>) -> Outcome<Expr> {
        let (value, (relation, item)) = (self.expr(tree, scope)?, self.single_column(query, scope)?);
        let equal = self.binding.compare(&value, Comparison::Equal, item.clone())?;
        let found = self.any_row(relation.clone(), Some(equal), scope)?;
        let has_null = self.any_row(relation.clone(), Some(same(item.expr, NULL)), scope)?;
        let unknown = choose(same(value.expr, NULL), self.any_row(relation, None, scope)?, has_null);
        Ok(choose(found, literal(true), choose(unknown, NULL, literal(false))))
    }

    /// Whether a relation has a row that meets the condition.
    fn any_row(&mut self, relation: Relation, condition: Option<Expr>, scope: &mut Scope<'_>) -> Outcome<Expr> {
        self.binding.grow(super::ITEM_COST * relation.plan.depth())?;
        let found = self.binding.field("found");
        let marked = relation.then(Step::Map(vec![(found.clone(), literal(true))]));
        scope.add_subquery(self.binding.lookup(marked, condition.into_iter().collect(), true, Partners::First)?)?;
        Ok(same(field(&found), literal(true)))
    }
}

impl Scope<'_> {
    fn add_subquery(&mut self, step: Step) -> Outcome<()> {
        let misplaced =
            || Mistake::unsupported("a subquery here").hint("one can stand in WHERE, HAVING or the select list");
        self.subqueries.as_mut().map(|steps| steps.push(step)).ok_or_else(misplaced)
    }
}

impl Binding<'_> {
    /// The step that joins rows with a finite relation.
    ///
    /// The filters and assignments at the end of that relation become part of the lookup. So a view or a subquery of a
    /// table follows the table's changes, and a filter can read variables and the row that looks.
    pub(super) fn lookup(
        &mut self,
        table: Relation,
        mut conditions: Vec<Expr>,
        outer: bool,
        partners: Partners,
    ) -> Outcome<Step> {
        let (mut base, mut steps) = (table.plan, Vec::new());
        while let Plan::Then(_, step) = &base
            && matches!(**step, Step::Filter(_) | Step::Map(_))
            && let Plan::Then(input, step) = std::mem::replace(&mut base, Plan::Union(Vec::new(), None))
        {
            steps.push(*step);
            base = *input;
        }
        let (fields, mut preparations, mut filters) = (base.fields(), Vec::new(), Vec::new());
        let mut supplied = fields.clone();
        let is_steady = |expr: &Expr| !expr.reads_variables() && !expr.reads_clock();
        let is_own = |expr: &Expr, supplied: &[_]| is_steady(expr) && expr.reads_only(|name| supplied.contains(name));
        for step in steps.into_iter().rev().chain(conditions.drain(..).map(Step::Filter)) {
            match step {
                Step::Filter(condition) => {
                    condition.conjuncts().into_iter().for_each(|part| match is_own(&part, &supplied) {
                        true => preparations.push(Preparation::Keep(part)),
                        false => filters.push(part),
                    })
                }
                Step::Map(assignments) if assignments.iter().all(|(_, value)| is_steady(value)) => {
                    supplied.extend(assignments.iter().map(|(name, _)| name.clone()));
                    preparations.extend(assignments.into_iter().map(|(name, value)| Preparation::Set(name, value)));
                }
                _ => {
                    return Err(Mistake::unsupported(
                        "a variable or the clock in the select list of a table's subquery",
                    ));
                }
            }
        }
        let keys = take_keys(&mut filters, |name| supplied.contains(name));
        let rows = TableRows::Constant(Vec::new());
        Ok(Step::Lookup(base, Lookup { rows, fields, preparations, keys, conditions: filters, outer, partners }))
    }
}
