//! Joins: of two streams, of a stream and a table, and of two tables.

use sqlparser::ast::{BinaryOperator, Expr as Tree, JoinConstraint, JoinOperator};
use weir_operators::data::Name;
use weir_operators::expr::{Comparison, Expr, Nulls};
use weir_operators::relational::{Frame, Join, Partners, ROWTIME, Timed, Timing};

use super::expression::terms;
use super::from::Item;
use super::{Binder, Binding, Scope, refuse};
use crate::sql::build::{NULL, field, literal, named, negate, same};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Relation, Step, Typed};
use crate::sql::syntax::query::name;

impl Binder<'_, '_> {
    /// Joins two FROM items that have a comma between them, on the equalities of their columns in `WHERE`. That is still
    /// applied in full afterwards, and reports its own mistakes.
    pub(super) fn comma_join(&mut self, left: Item, right: Item, selection: Option<&Tree>) -> Outcome<Item> {
        let columns = [&left.relation.columns[..], &right.relation.columns].concat();
        let is_column = |tree: &Tree| matches!(tree, Tree::Identifier(_) | Tree::CompoundIdentifier(_));
        let is_key = |term: &&Tree| matches!(term, Tree::BinaryOp { left, op: BinaryOperator::Eq, right } if is_column(left) && is_column(right));
        let equalities = selection.into_iter().flat_map(|tree| terms(tree, &BinaryOperator::And)).filter(is_key);
        let mut scope = Scope { columns: &columns, ..Scope::default() };
        let conditions = equalities.filter_map(|term| self.condition(term, &mut scope).ok()).collect();
        self.binding.pair([left, right], [false, false], conditions, columns)
    }

    /// Joins two FROM items.
    pub(super) fn join(&mut self, left: Item, right: Item, operator: &JoinOperator) -> Outcome<Item> {
        use JoinOperator::*;
        let (outer, constraint) = match operator {
            Join(constraint) | Inner(constraint) | CrossJoin(constraint) => ([false, false], constraint),
            Left(constraint) | LeftOuter(constraint) => ([true, false], constraint),
            Right(constraint) | RightOuter(constraint) => ([false, true], constraint),
            FullOuter(constraint) => ([true, true], constraint),
            _ => {
                return Err(
                    Mistake::unsupported("this kind of join").hint("joins are INNER, LEFT, RIGHT, FULL or CROSS")
                );
            }
        };
        let sides = [&left.relation, &right.relation];
        let mut columns = [&sides[0].columns[..], &sides[1].columns].concat();
        let (mut conditions, mut merged) = (Vec::new(), Vec::new());
        match constraint {
            JoinConstraint::On(tree) => {
                let timing = sides[0].timing.clone().xor(sides[1].timing.clone());
                conditions =
                    self.condition(tree, &mut Scope { columns: &columns, timing, ..Scope::default() })?.conjuncts();
            }
            JoinConstraint::None if matches!(operator, CrossJoin(_)) => {}
            constraint => {
                for (place, shared) in shared_names(constraint, sides)?.iter().enumerate() {
                    let (condition, value) = self.binding.shared_column(shared, sides, outer, &mut merged)?;
                    columns.iter_mut().filter(|column| column.name == *shared).for_each(|column| column.hidden = true);
                    columns.insert(place, Column::new(shared.clone(), value));
                    conditions.push(condition);
                }
            }
        }
        let Item { relation, frame } = self.binding.pair([left, right], outer, conditions, columns)?;
        Ok(Item { relation: relation.then(Step::Map(merged)), frame })
    }
}

/// The columns of `USING` or `NATURAL`.
fn shared_names(constraint: &JoinConstraint, [left, right]: [&Relation; 2]) -> Outcome<Vec<Name>> {
    let names = |side: &Relation| -> Vec<_> {
        side.columns
            .iter()
            .filter(|column| !column.hidden && column.name != ROWTIME)
            .map(|column| column.name.clone())
            .collect()
    };
    match constraint {
        JoinConstraint::Using(listed) => {
            Ok(listed.iter().filter_map(|column| column.0.last()?.as_ident().map(name)).collect())
        }
        JoinConstraint::Natural => Ok(names(left).into_iter().filter(|name| names(right).contains(name)).collect()),
        _ => Err(Mistake::new("the join has no condition").hint("add ON or USING, or write CROSS JOIN")),
    }
}

/// A side of a join without the rows that a condition on it alone keeps from every pair, which then need not wait.
///
/// A row is left in if it could still matter: to an outer join, to a window of rows, or as news of its stream's own time.
fn thinned(item: Item, is_outer: bool, conditions: &mut Vec<Expr>) -> Item {
    let Item { relation, frame } = item;
    let matters = is_outer
        || frame.as_ref().is_some_and(|frame| !frame.range)
        || relation.timing.as_ref().is_some_and(|timing| timing.own);
    let is_plain =
        |condition: &Expr| !condition.has(|part| matches!(part, Expr::Call(..) | Expr::Variable(..) | Expr::Now));
    let own = conditions.extract_if(.., |condition| {
        !matters && is_plain(condition) && condition.reads_only(|name| relation.has_field(name))
    });
    let filter = Expr::all(own.collect()).map(Step::Filter);
    Item { relation: filter.into_iter().fold(relation, Relation::then), frame }
}

/// Takes out of `conditions` the equalities between something of the first side and something of the second.
pub fn take_keys(conditions: &mut Vec<Expr>, is_second: impl Fn(&Name) -> bool + Copy) -> Vec<(Expr, Expr)> {
    let is_of = |expr: &Expr, second: bool| {
        let is_steady = !expr.reads_variables() && !expr.reads_clock();
        is_steady
            && expr.has(|part| matches!(part, Expr::Field(_)))
            && expr.reads_only(|name| is_second(name) == second)
    };
    let mut keys = Vec::new();
    conditions.retain(|condition| {
        let Expr::Compare(Comparison::Equal, Nulls::Unknown, pair) = condition else { return true };
        let key =
            [(&pair[0], &pair[1]), (&pair[1], &pair[0])].into_iter().find(|(a, b)| is_of(a, false) && is_of(b, true));
        keys.extend(key.map(|(first, second)| (first.clone(), second.clone())));
        key.is_none()
    });
    keys
}

impl Binding<'_> {
    /// The condition for a column that both sides have, and the one value that stands for both.
    fn shared_column(
        &mut self,
        name: &Name,
        sides: [&Relation; 2],
        outer: [bool; 2],
        assignments: &mut Vec<(Name, Expr)>,
    ) -> Outcome<(Expr, Typed)> {
        let (left, right) = (Scope::of(sides[0]).resolve(None, name)?, Scope::of(sides[1]).resolve(None, name)?);
        let condition = self.compare(&left, Comparison::Equal, right.clone())?;
        let value = match outer {
            [true, true] => {
                let (values, ty) = self.unify(vec![left, right])?;
                Typed::new(field(&self.assign(name, named("coalesce", values), assignments)), ty)
            }
            [_, false] => left,
            [false, true] => right,
        };
        Ok((condition, value))
    }

    fn pair(
        &mut self,
        items: [Item; 2],
        outer: [bool; 2],
        conditions: Vec<Expr>,
        columns: Vec<Column>,
    ) -> Outcome<Item> {
        let [left, right] = items;
        let (stream, table, keeps) = match (&left.relation.timing, &right.relation.timing) {
            (Some(_), None) => (left, right, outer),
            (None, Some(_)) => (right, left, [outer[1], outer[0]]),
            _ => {
                let never_ends = |item: &Item| item.frame.as_ref().is_some_and(|frame| frame.length.is_none());
                let waits = outer[0] && never_ends(&left) || outer[1] && never_ends(&right);
                refuse([(waits, "an unbounded window on a side that an outer join keeps")])?;
                return Ok(Item {
                    relation: self.windowed_join([left, right], outer, conditions, columns),
                    frame: None,
                });
            }
        };
        if keeps[1] {
            return Err(Mistake::unsupported(
                "an outer join that keeps the rows of a table which no stream row matches",
            ));
        }
        let step = self.lookup(table.relation, conditions, keeps[0], Partners::All)?;
        Ok(Item { relation: Relation { columns, ..stream.relation.then(step) }, frame: stream.frame })
    }

    /// Joins two streams. Two tables are joined in the same way, since all their rows have one time.
    fn windowed_join(
        &mut self,
        items: [Item; 2],
        outer: [bool; 2],
        mut conditions: Vec<Expr>,
        columns: Vec<Column>,
    ) -> Relation {
        let frames = [0, 1].map(|side| items[side].frame.clone().unwrap_or(Frame::CURRENT_TIME));
        let [left, right] = items;
        let items = [thinned(left, outer[0], &mut conditions), thinned(right, outer[1], &mut conditions)];
        let is_second = |name: &Name| items[1].relation.has_field(name);
        // A window of rows counts those of all keys.
        let keys =
            if frames.iter().all(|frame| frame.range) { take_keys(&mut conditions, is_second) } else { Vec::new() };
        let (side, rowtime) = (self.field("side"), self.field(ROWTIME));
        let fields: Vec<_> = keys.iter().map(|_| self.field("key")).collect();
        let (first, second): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let input = |((item, keys), is_second): ((Item, Vec<Expr>), bool)| {
            (item.relation, fields.iter().cloned().zip(keys).chain([(side.clone(), literal(is_second))]).collect())
        };
        let (plan, timing) = self.merge(items.into_iter().zip([first, second]).zip([false, true]).map(input).collect());
        let pairs =
            Expr::all(fields.iter().map(|key| negate(true, same(field(key), NULL))).collect()).unwrap_or(literal(true));
        let after = timing.as_ref().map(|timing| Timing { time: field(&rowtime), own: timing.own });
        let operation = Join { side: field(&side), pairs, conditions, frames, outer, rowtime };
        let join =
            Timed { keys: fields.iter().map(field).collect(), timing: timing.unwrap_or(Timing::FINITE), operation };
        let relation = Relation { plan: plan.then(Step::Join(join)), columns, timing: None };
        after.into_iter().fold(relation, Relation::retimed)
    }
}
