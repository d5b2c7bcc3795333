//! Whole queries: `WITH`, `VALUES` and `UNION`.

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{ROWTIME, Reorder, Timing};

use super::{Binder, Binding, Scope, refuse};
use crate::sql::build::{field, literal};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Plan, Relation, Step, Typed};
use crate::sql::types::Type;

/// The name of a column that has none.
pub(super) fn unnamed(index: usize) -> Name {
    format!("EXPR${index}").into()
}

impl Binder<'_, '_> {
    /// Binds a query. If it is a plain select, its `WHERE` can also name the `outer` columns.
    pub fn query(&mut self, query: &ast::Query, outer: &[Column]) -> Outcome<Relation> {
        let (named, expected) = (self.named.len(), std::mem::take(&mut self.binding.expected));
        self.named.extend(query.with.iter().flat_map(|with| with.cte_tables.iter().cloned()));
        let relation = self.descend(query, 4, |binder| {
            refuse([
                (query.with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
                (!query.locks.is_empty() || query.for_clause.is_some(), "FOR"),
            ])?;
            let (relation, keys) = match &*query.body {
                SetExpr::Select(select) => binder.select(select, Some(query), outer, &expected)?,
                body => {
                    let relation = binder.body(body, &expected)?;
                    let keys = binder.sort_keys(query, &relation.columns, &mut Scope::of(&relation))?;
                    (relation, keys)
                }
            };
            binder.order(relation, keys, Some(query))
        });
        self.named.truncate(named);
        relation
    }

    fn body(&mut self, body: &SetExpr, expected: &[Type]) -> Outcome<Relation> {
        self.descend(body, 1, |binder| match body {
            SetExpr::Select(select) => {
                let (relation, keys) = binder.select(select, None, &[], &[])?;
                binder.order(relation, keys, None)
            }
            SetExpr::Query(query) => binder.query(query, &[]),
            SetExpr::Values(values) => binder.values(values, expected),
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, .. } => binder.union(body, *set_quantifier),
            SetExpr::SetOperation { op, .. } => Err(Mistake::unsupported(op)),
            other => Err(Mistake::unsupported(format!("`{:.40}` as a query", other.to_string()))),
        })
    }

    fn values(&mut self, values: &ast::Values, expected: &[Type]) -> Outcome<Relation> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        if let Some(row) = values.rows.iter().find(|row| row.content.len() != width) {
            let mistake = Mistake::new(format!("this row has {} values, and the first has {width}", row.content.len()));
            return Err(mistake.at(self.source.span(row.opening_token.0.span)));
        }
        let (mut rows, mut columns, mut fields) = (vec![Vec::new(); values.rows.len()], Vec::new(), Vec::new());
        for index in 0..width {
            let cells = values.rows.iter().map(|row| {
                let cell = self.expr(&row.content[index], &mut Scope::default())?;
                let cell = self.binding.expect(cell, expected.get(index).filter(|_| expected.len() == width));
                cell.map_err(|mistake| self.place(mistake, &row.content[index]))
            });
            let cells = cells.collect::<Outcome<Vec<_>>>()?;
            let (cells, ty) = self.binding.unify(cells)?;
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            fields.push(self.binding.field(&unnamed(index)));
            columns.push(Column::new(unnamed(index), Typed::new(field(&fields[index]), ty)));
        }
        Ok(Relation { plan: Plan::Values(fields, rows), columns, timing: None })
    }

    /// `a UNION b UNION ...`, which is parsed as deep as it is long.
    fn union(&mut self, mut body: &SetExpr, quantifier: SetQuantifier) -> Outcome<Relation> {
        let mut later = Vec::new();
        while let SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } = body
            && *set_quantifier == quantifier
        {
            later.push(&**right);
            body = left;
        }
        let branches = [body].into_iter().chain(later.into_iter().rev()).map(|branch| self.body(branch, &[]));
        let branches = branches.collect::<Outcome<_>>()?;
        let union = self.binding.union(branches)?;
        match quantifier {
            SetQuantifier::All => Ok(union),
            SetQuantifier::None | SetQuantifier::Distinct if union.timing.is_none() => {
                Ok(self.binding.distinct(union)?.0)
            }
            _ => Err(Mistake::unsupported("this UNION").hint("streams are merged with UNION ALL")),
        }
    }
}

impl Binding<'_> {
    fn union(&mut self, branches: Vec<Relation>) -> Outcome<Relation> {
        let first = &branches[0];
        if branches.iter().any(|branch| branch.columns.len() != first.columns.len()) {
            return Err(Mistake::new("the branches of the UNION have different numbers of columns"));
        } else if branches.iter().any(|branch| branch.timing.is_some() != first.timing.is_some()) {
            return Err(Mistake::new("the branches of a UNION must all be streams, or all be finite"));
        }
        let (mut assignments, mut columns) = (vec![Vec::new(); branches.len()], Vec::new());
        for (index, Column { name, .. }) in first.columns.iter().enumerate() {
            let (values, ty) =
                self.unify(branches.iter().map(|branch| branch.columns[index].value.clone()).collect())?;
            let shared = self.field(name);
            assignments
                .iter_mut()
                .zip(values)
                .for_each(|(assignments, value)| assignments.push((shared.clone(), value)));
            columns.push(Column::new(name.clone(), Typed::new(field(&shared), ty)));
        }
        let (plan, timing) = self.merge(branches.into_iter().zip(assignments).collect());
        let rowtimes = columns.iter_mut().filter(|column| column.name == ROWTIME).zip(&timing);
        rowtimes.for_each(|(column, timing)| column.value = Typed::rowtime(timing));
        Ok(Relation { plan, columns, timing })
    }

    /// The rows of relations, each after its assignments, in the order of their times if they are streams.
    pub(super) fn merge(&mut self, inputs: Vec<(Relation, Vec<(Name, Expr)>)>) -> (Plan, Option<Timing>) {
        let on_clock: Vec<_> = inputs.iter().filter_map(|(input, _)| Some(!input.timing.as_ref()?.own)).collect();
        let (time, own) = (self.field(ROWTIME), on_clock.contains(&false));
        let assigned = |(input, mut assignments): (Relation, Vec<_>)| {
            assignments.extend(input.timing.map(|timing| (time.clone(), timing.time)));
            input.plan.then(Step::Map(assignments))
        };
        let timing = (!on_clock.is_empty()).then(|| Timing { time: field(&time), own });
        let reorder = own.then(|| Reorder { time: field(&time), on_clock, slack: literal(0) });
        (Plan::Union(inputs.into_iter().map(assigned).collect(), reorder), timing)
    }
}
