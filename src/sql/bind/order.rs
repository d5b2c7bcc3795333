//! `ORDER BY`, `LIMIT`, and a column that becomes the rowtime.

use sqlparser::ast::{self, BinaryOperator, Expr as Tree, LimitClause, OrderByKind, OrderBySort};
use weir_operators::expr::Expr;
use weir_operators::relational::{ROWTIME, Reorder, Sort, SortKey, Timed, Timing};

use super::group::Closing;
use super::{Binder, Scope, refuse};
use crate::sql::build::{NULL, literal};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Relation, Step, Typed};
use crate::sql::syntax::query::WITHIN;

/// A key of `ORDER BY`.
pub(super) struct Ordered {
    pub value: Typed,
    /// Its direction. Its value is a stand-in.
    direction: SortKey,
    /// The interval of its `WITHIN`.
    slack: Option<Expr>,
}

/// A value in the direction of a key. Null comes last in either, unless the key says otherwise.
pub(super) fn sort_key(value: Expr, key: &ast::OrderByExpr) -> SortKey {
    let descending = key.options.sort == Some(OrderBySort::Desc);
    SortKey { value, descending, nulls_first: key.options.nulls_first.unwrap_or(false) }
}

impl Binder<'_, '_> {
    /// The keys of a query's `ORDER BY`.
    pub(super) fn sort_keys(
        &mut self,
        query: &ast::Query,
        items: &[Column],
        scope: &mut Scope<'_>,
    ) -> Outcome<Vec<Ordered>> {
        let keys = match query.order_by.as_ref().map(|order| &order.kind) {
            None => return Ok(Vec::new()),
            Some(OrderByKind::Expressions(keys)) => keys,
            Some(OrderByKind::All(_)) => return Err(Mistake::unsupported("ORDER BY ALL")),
        };
        let key = |key: &ast::OrderByExpr| {
            let (tree, slack) = match &key.expr {
                Tree::BinaryOp { left, op: BinaryOperator::Custom(op), right } if op == WITHIN => {
                    (&**left, Some(self.length(right, true)?))
                }
                plain => (plain, None),
            };
            let value = self.selected(tree, items)?.map_or_else(|| self.expr(tree, scope), Ok)?;
            Ok(Ordered { value, direction: sort_key(NULL, key), slack })
        };
        keys.iter().map(key).collect()
    }

    /// Puts the rows of a select list in order, and cuts them.
    pub(super) fn order(
        &mut self,
        mut relation: Relation,
        mut keys: Vec<Ordered>,
        query: Option<&ast::Query>,
    ) -> Outcome<Relation> {
        let [offset, limit] = query.map_or(Ok([None, None]), |query| self.limits(query))?;
        let is_cut = offset.is_some() || limit.is_some();
        let promoted = promoted(&relation)?;
        let within = keys.iter().any(|key| key.slack.is_some());
        let slack = match (&mut keys[..], &promoted) {
            _ if !within => literal(0),
            ([Ordered { value, direction: SortKey { descending: false, .. }, slack, .. }], Some(time))
                if value.expr == *time =>
            {
                slack.take().unwrap_or(NULL)
            }
            _ => {
                let mistake = Mistake::new("ORDER BY ... WITHIN takes one ascending key, which is selected AS ROWTIME");
                return Err(
                    mistake.hint("SELECT STREAM taken AS ROWTIME, ... ORDER BY taken WITHIN INTERVAL '30' SECOND")
                );
            }
        };
        if !within && !keys.is_empty() || is_cut {
            relation = self.sort(relation, keys, offset.unwrap_or(NULL), limit.unwrap_or(NULL))?;
        }
        Ok(match promoted {
            Some(time) => relation.promote(Reorder { slack, ..Reorder::in_order(time) }),
            None => relation,
        })
    }

    fn limits(&mut self, query: &ast::Query) -> Outcome<[Option<Expr>; 2]> {
        let (offset, limit) = match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
            None => (None, None),
        };
        let mut count = |tree: Option<&Tree>| tree.map(|tree| self.length(tree, false)).transpose();
        let Some(fetch) = &query.fetch else { return Ok([count(offset)?, count(limit)?]) };
        refuse([(fetch.with_ties || fetch.percent || limit.is_some(), "FETCH with TIES, PERCENT or LIMIT")])?;
        Ok([count(offset)?, count(fetch.quantity.as_ref())?.or(Some(literal(1)))])
    }

    /// A stream is sorted in batches: the rows for which its first key, which follows time, is the same.
    fn sort(&mut self, relation: Relation, mut keys: Vec<Ordered>, offset: Expr, limit: Expr) -> Outcome<Relation> {
        let mut steps = Vec::new();
        let closing = match (&relation.timing, keys.first_mut().filter(|first| !first.direction.descending)) {
            (None, _) => Some(Closing::finite()),
            (Some(_), _) if offset != NULL || limit != NULL => {
                return Err(Mistake::unsupported("LIMIT or OFFSET on a stream"));
            }
            (Some(_), first) => first.and_then(|first| self.binding.closing(&mut first.value, &mut steps)),
        };
        let Some(Closing { timing, end }) = closing else {
            let mistake = Mistake::new("the ORDER BY of a stream must begin with an ascending key that follows time");
            return Err(mistake.hint("begin it with FLOOR(ROWTIME TO MINUTE), or write `key WITHIN interval`"));
        };
        let key = |Ordered { value, direction, .. }| SortKey { value: value.expr, ..direction };
        let sort = Sort { keys: keys.into_iter().map(key).collect(), offset, limit, end };
        if relation.timing.is_none() {
            return Ok(relation.then(Step::Sort(Timed { keys: Vec::new(), timing, operation: sort })));
        }
        // Rows leave a batch out of the order of their times, so all take that of the batch's end.
        let rowtime = self.binding.field(ROWTIME);
        let after = Timing { time: Expr::Field(rowtime.clone()), own: timing.own };
        steps.push(Step::Map(vec![(rowtime, sort.end.clone())]));
        steps.push(Step::Sort(Timed { keys: Vec::new(), timing, operation: sort }));
        Ok(steps.into_iter().fold(relation, Relation::then).retimed(after))
    }
}

/// The column that is selected `AS ROWTIME`, unless it is the rowtime already.
fn promoted(relation: &Relation) -> Outcome<Option<Expr>> {
    let Some(timing) = &relation.timing else { return Ok(None) };
    let is_promoted =
        |column: &&Column| column.name == ROWTIME && column.table.is_none() && column.value.expr != timing.time;
    match relation.columns.iter().find(is_promoted).map(|column| &column.value) {
        Some(value) if !value.ty.is_instant() => {
            let mistake = Mistake::new(format!("ROWTIME must be a TIMESTAMP, and this is {}", value.ty));
            Err(mistake.hint("TO_TIMESTAMP makes one of epoch milliseconds"))
        }
        value => Ok(value.map(|value| value.expr.clone())),
    }
}

impl Relation {
    /// Makes a field the rowtime, once `reorder` has seen to its order.
    pub fn promote(self, reorder: Reorder) -> Relation {
        let timing = Timing { time: reorder.time.clone(), own: true };
        self.then(Step::Reorder(reorder)).retimed(timing)
    }

    /// This relation with another rowtime, which its other columns are not known to follow.
    pub(super) fn retimed(mut self, timing: Timing) -> Relation {
        for Column { value, .. } in &mut self.columns {
            value.monotone = (value.expr == timing.time).then(|| Typed::rowtime(&timing).monotone).flatten();
        }
        Relation { timing: Some(timing), ..self }
    }
}
