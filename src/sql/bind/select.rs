//! One `SELECT`, from its FROM items to its select list.

use sqlparser::ast::{self, Expr as Tree, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::ROWTIME;

use super::analytic::Analytics;
use super::group::Regrouping;
use super::grouping::window_call;
use super::insert::align;
use super::order::Ordered;
use super::query::unnamed;
use super::{Binder, Binding, Scope, refuse};
use crate::sql::build::field;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Growth, Relation, Step, Typed};
use crate::sql::syntax::query::name;
use crate::sql::types::Type;

/// The parts of a select that are computed after its groups, if it has any.
struct Output {
    items: Vec<Column>,
    having: Option<Expr>,
    qualify: Option<Typed>,
    order: Vec<Ordered>,
    analytics: Analytics,
    subqueries: Vec<Step>,
}

impl Output {
    fn regroup(&mut self, regrouping: &Regrouping) -> Outcome<()> {
        let items = self.items.iter_mut().map(|item| &mut item.value).chain(&mut self.qualify);
        items.chain(self.order.iter_mut().map(|key| &mut key.value)).try_for_each(|value| regrouping.value(value))?;
        for step in &mut self.subqueries {
            if let Step::Lookup(_, lookup) = step {
                let keys = lookup.keys.iter_mut().map(|(own, _)| own);
                keys.chain(&mut lookup.conditions).try_for_each(|expr| regrouping.expr(expr))?;
            }
        }
        self.having.iter_mut().try_for_each(|having| regrouping.expr(having))?;
        self.analytics.regroup(regrouping)
    }
}

impl Binder<'_, '_> {
    /// Binds a select, and the `ORDER BY` of the query whose body it is, whose keys can name its FROM items.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        query: Option<&ast::Query>,
        outer: &[Column],
        expected: &[Type],
    ) -> Outcome<(Relation, Vec<Ordered>)> {
        refuse_extensions(select)?;
        let mut relation = self.from(select)?;
        if self.source.is_streaming(select) && relation.timing.is_none() && !self.binding.retains {
            return Err(Mistake::new("SELECT STREAM reads no stream here").hint("leave out STREAM to read a table"));
        }
        let mut correlated = false;
        if let Some(tree) = &select.selection {
            let (probed, condition) =
                self.with_subqueries(relation, outer, |binder, scope| binder.condition(tree, scope))?;
            correlated = condition.has(|part| outer.iter().any(|column| column.value.expr == *part));
            relation = probed.then(Step::Filter(condition));
        }
        let mut scope = Scope {
            windows: &select.named_window,
            grouping: self.grouping(select, &mut Scope::of(&relation))?,
            aggregates: Some(Vec::new()),
            analytics: Some(Analytics::default()),
            subqueries: Some(Vec::new()),
            ..Scope::of(&relation)
        };
        let mut output = self.output(select, query, &mut scope)?;
        let (keys, aggregates) =
            (self.group_keys(select, &output.items, &mut scope.plain())?, scope.aggregates.unwrap_or_default());
        let window = scope.grouping;
        let grouped = window.is_some() || !keys.is_empty() || !aggregates.is_empty() || output.having.is_some();
        let distinct = select.distinct == Some(ast::Distinct::Distinct);
        let cut = !output.analytics.ranks.is_empty()
            || query
                .is_some_and(|query| query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some());
        refuse([(correlated && (grouped || distinct || cut), "a correlated subquery that groups, sorts or limits")])?;
        for (index, ty) in align(&output.items, expected.len()).into_iter().flatten().zip(expected) {
            output.items[index].value = self.binding.expect(output.items[index].value.clone(), Some(ty))?;
        }
        if grouped {
            let regrouping;
            (relation, regrouping) = self.binding.group(relation, keys, aggregates, window)?;
            output.regroup(&regrouping)?;
        }
        self.binding.project(relation, output, distinct)
    }

    fn output(&mut self, select: &ast::Select, query: Option<&ast::Query>, scope: &mut Scope<'_>) -> Outcome<Output> {
        let mut items = Vec::new();
        for item in &select.projection {
            self.item(item, &mut items, scope).map_err(|mistake| self.place(mistake, item))?;
        }
        let order = query.map(|query| self.sort_keys(query, &items, scope)).transpose()?.unwrap_or_default();
        let qualify = select.qualify.as_ref().map(|tree| self.qualify(tree, &items, scope)).transpose()?;
        let analytics = scope.analytics.take().unwrap_or_default();
        let having = select.having.as_ref().map(|having| self.condition(having, scope)).transpose()?;
        Ok(Output { items, having, qualify, order, analytics, subqueries: scope.subqueries.take().unwrap_or_default() })
    }

    /// The condition of `QUALIFY`, which can also name the items of the select list.
    fn qualify(&mut self, tree: &Tree, items: &[Column], scope: &mut Scope<'_>) -> Outcome<Typed> {
        let (aggregates, analytics, subqueries) =
            (scope.aggregates.take(), scope.analytics.take(), scope.subqueries.take());
        let (windows, grouping) = (scope.windows, scope.grouping.clone());
        let mut wider = Scope { outer: items, windows, grouping, aggregates, analytics, subqueries, ..scope.plain() };
        let condition = self.condition(tree, &mut wider);
        (scope.aggregates, scope.analytics, scope.subqueries) = (wider.aggregates, wider.analytics, wider.subqueries);
        Ok(Typed::new(condition?, Type::Boolean))
    }

    fn item(&mut self, item: &SelectItem, items: &mut Vec<Column>, scope: &mut Scope<'_>) -> Outcome<()> {
        let (tree, alias) = match item {
            SelectItem::UnnamedExpr(tree) => (tree, column_name(tree)),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(name(alias))),
            SelectItem::Wildcard(_) => return expand(None, scope.columns, items),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                return expand(table.0.last().and_then(|part| part.as_ident()).map(name), scope.columns, items);
            }
            other => return Err(Mistake::unsupported(format!("`{:.60}`", other.to_string()))),
        };
        let mut column = Column::new(alias.unwrap_or_else(|| unnamed(items.len())), self.expr(tree, scope)?);
        // One side's rowtime, selected under its own name, does not become that of the join.
        if matches!(item, SelectItem::UnnamedExpr(Tree::CompoundIdentifier(_))) && column.name == ROWTIME {
            column.table = Some(Name::default());
        }
        items.push(column);
        Ok(())
    }

    /// A key is an expression, or else the alias or the number of an item of the select list.
    fn group_keys(&mut self, select: &ast::Select, items: &[Column], scope: &mut Scope<'_>) -> Outcome<Vec<Typed>> {
        let GroupByExpr::Expressions(trees, _) = &select.group_by else {
            return Err(Mistake::unsupported("GROUP BY ALL"));
        };
        let key = |tree: &Tree| {
            let is_column = matches!(tree, Tree::Identifier(column) if scope.resolve(None, &name(column)).is_ok());
            match self.selected(tree, items)?.filter(|_| !is_column) {
                Some(item) if scope.has_fields_of(&item.expr) => Ok(item),
                Some(_) => Err(self.place(Mistake::new("an aggregate or a window function cannot be a key"), tree)),
                None => self.expr(tree, scope),
            }
        };
        trees.iter().filter(|tree| window_call(tree).is_none()).map(key).collect()
    }

    /// The item of the select list that `tree` names by its alias or its number, if it names one.
    pub(super) fn selected(&self, tree: &Tree, items: &[Column]) -> Outcome<Option<Typed>> {
        let item =
            match tree {
                Tree::Identifier(alias) => items.iter().find(|item| item.name == name(alias)),
                Tree::Value(ast::ValueWithSpan { value: ast::Value::Number(number, _), .. }) => {
                    let item = number.parse::<usize>().ok().and_then(|number| items.get(number.checked_sub(1)?));
                    Some(item.ok_or_else(|| {
                        self.place(Mistake::new(format!("the select list has no item {number}")), tree)
                    })?)
                }
                _ => None,
            };
        Ok(item.map(|item| item.value.clone()))
    }
}

impl Binding<'_> {
    /// Adds the steps from the groups, or from the rows, to the select list.
    fn project(&mut self, relation: Relation, output: Output, distinct: bool) -> Outcome<(Relation, Vec<Ordered>)> {
        let Output { mut items, having, mut qualify, mut order, mut analytics, subqueries } = output;
        let relation = subqueries.into_iter().chain(having.map(Step::Filter)).fold(relation, Relation::then);
        let ranks = std::mem::take(&mut analytics.ranks);
        let (mut relation, mut assignments) = (self.analyse(relation, analytics)?, Vec::new());
        for ranked in ranks {
            let before = relation.timing.clone();
            let values = items.iter_mut().map(|item| &mut item.value).chain(order.iter_mut().map(|key| &mut key.value));
            relation = self.ranked(relation, ranked, &mut values.chain(&mut qualify).collect::<Vec<_>>())?;
            // A bare ROWTIME is that of the output.
            let bare = items.iter_mut().filter(|item| item.name == ROWTIME && item.table.is_none());
            for value in bare.map(|item| &mut item.value).chain(order.iter_mut().map(|key| &mut key.value)) {
                let after =
                    relation.timing.as_ref().filter(|_| before.as_ref().is_some_and(|it| it.time == value.expr));
                after.into_iter().for_each(|after| *value = Typed::rowtime(after));
            }
        }
        let relation = qualify.map(|condition| Step::Filter(condition.expr)).into_iter().fold(relation, Relation::then);
        for item in &mut items {
            // A variable length changes between rows, so only the GROUP BY that it stands in can make windows of it.
            item.value.monotone.take_if(|monotone| matches!(monotone.growth, Growth::Steps(..)));
            let assigned = field(&self.assign(&item.name, item.value.expr.clone(), &mut assignments));
            order
                .iter_mut()
                .filter(|key| key.value.expr == item.value.expr)
                .for_each(|key| key.value.expr = assigned.clone());
            item.value.expr = assigned;
        }
        let relation = Relation { columns: items, ..relation.then(Step::Map(assignments)) };
        if !distinct {
            return Ok((relation, order));
        }
        if order.iter().any(|key| relation.columns.iter().all(|column| column.value.expr != key.value.expr)) {
            return Err(Mistake::new("with DISTINCT, the keys of ORDER BY must be in the select list"));
        }
        let (relation, regrouping) = self.distinct(relation)?;
        order.iter_mut().try_for_each(|key| regrouping.value(&mut key.value))?;
        Ok((relation, order))
    }
}

/// The name that a plain reference to a column keeps.
fn column_name(tree: &Tree) -> Option<Name> {
    match tree {
        Tree::Identifier(column) => Some(name(column)),
        Tree::CompoundIdentifier(parts) => parts.last().map(name),
        _ => None,
    }
}

/// `*`, or `table.*`.
fn expand(table: Option<Name>, columns: &[Column], items: &mut Vec<Column>) -> Outcome<()> {
    let is_meant = |column: &&Column| match &table {
        Some(_) => column.table == table && !(column.hidden && column.name == ROWTIME),
        None => !column.hidden,
    };
    let before = items.len();
    items.extend(columns.iter().filter(is_meant).map(|column| Column::new(column.name.clone(), column.value.clone())));
    match (items.len() > before, table) {
        (true, _) => Ok(()),
        (false, Some(table)) => Err(Mistake::new(format!("no FROM item is called `{table}`"))),
        (false, None) => Err(Mistake::new("`*` stands for no column here")),
    }
}

fn refuse_extensions(select: &ast::Select) -> Outcome<()> {
    let is_ordered = !(select.cluster_by.is_empty() && select.distribute_by.is_empty() && select.sort_by.is_empty());
    refuse([
        (matches!(select.distinct, Some(ast::Distinct::On(_))), "DISTINCT ON"),
        (select.top.is_some(), "TOP"),
        (select.into.is_some(), "SELECT INTO"),
        (!select.lateral_views.is_empty(), "LATERAL VIEW"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (is_ordered, "CLUSTER BY, DISTRIBUTE BY or SORT BY"),
    ])
}
