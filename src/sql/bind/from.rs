//! FROM items: streams, tables, views and subqueries.

use sqlparser::ast::{self, TableFactor};
use weir_operators::data::Name;
use weir_operators::relational::{Frame, ROWTIME, Timing};

use super::{Binder, Binding, ITEM_COST, Scope, Variables, refuse, rename};
use crate::sql::build::{field, literal};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{Object, ObjectName};
use crate::sql::relation::{Column, Plan, Relation, Typed};
use crate::sql::syntax::query::name;
use crate::sql::syntax::{Kind, Reference, Text};
use crate::sql::system::{self, SystemView};
use crate::sql::types::Type;

/// A FROM item, and how long its rows wait in a join with another stream.
pub(super) struct Item {
    pub relation: Relation,
    pub frame: Option<Frame>,
}

impl Binder<'_, '_> {
    /// The rows of a `FROM` clause. Without one, there is a single row.
    pub(super) fn from(&mut self, select: &ast::Select) -> Outcome<Relation> {
        let (mut joined, windows) = (None, &select.named_window);
        for item in &select.from {
            let right = self.joined(item, windows)?;
            joined = Some(match joined {
                Some(left) => self.comma_join(left, right, select.selection.as_ref())?,
                None => right,
            });
        }
        match joined {
            Some(Item { frame: Some(_), .. }) => {
                Err(Mistake::new("a window on a FROM item is for a join of two streams"))
            }
            Some(item) => Ok(item.relation),
            None => {
                Ok(Relation { plan: Plan::Values(Vec::new(), vec![Vec::new()]), columns: Vec::new(), timing: None })
            }
        }
    }

    fn joined(&mut self, item: &ast::TableWithJoins, windows: &[ast::NamedWindowDefinition]) -> Outcome<Item> {
        item.joins.iter().try_fold(self.factor(&item.relation, windows)?, |left, join| {
            let right = self.factor(&join.relation, windows)?;
            self.join(left, right, &join.join_operator).map_err(|mistake| self.place(mistake, join))
        })
    }

    fn factor(&mut self, factor: &TableFactor, windows: &[ast::NamedWindowDefinition]) -> Outcome<Item> {
        self.binding.grow(ITEM_COST)?;
        self.descend(factor, 4, |binder| {
            let (relation, own_name, alias) = match factor {
                TableFactor::Table {
                    name,
                    alias,
                    args: None,
                    with_hints,
                    sample: None,
                    with_ordinality: false,
                    ..
                } if with_hints.is_empty() => {
                    (binder.named_item(name)?, name.0.last().and_then(|part| part.as_ident()), alias.as_ref())
                }
                TableFactor::Table { name: called, alias, args: Some(arguments), .. }
                    if called.to_string().eq_ignore_ascii_case("CHANGES") =>
                {
                    (binder.changes(arguments)?, None, alias.as_ref())
                }
                TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                    (binder.query(subquery, &[])?, None, alias.as_ref())
                }
                TableFactor::NestedJoin { table_with_joins, alias: None } => {
                    return binder.joined(table_with_joins, windows);
                }
                other => return Err(Mistake::unsupported(format!("`{:.60}` in FROM", other.to_string()))),
            };
            let names = || alias.map(|alias| &alias.name).into_iter().chain(own_name);
            let relation = labelled(relation, names().next().map(name), alias)?;
            let Some(window) = names().find_map(|name| binder.source.window_at(name)) else {
                return Ok(Item { relation, frame: None });
            };
            let (keys, frame) = binder.window(window, &mut Scope { windows, ..Scope::of(&relation) })?;
            refuse([
                (!keys.is_empty(), "PARTITION BY in the window of a join"),
                (frame.is_none(), "a window without a frame in a join"),
            ])?;
            let frame = frame.map(|frame| Frame { range: frame.range || frame.length.is_none(), ..frame });
            Ok(Item { relation, frame })
        })
    }

    fn named_item(&mut self, written: &ast::ObjectName) -> Outcome<Relation> {
        let parts: Vec<Name> = written.0.iter().filter_map(|part| part.as_ident().map(name)).collect();
        if let Some(index) = self.named.iter().rposition(|cte| parts == [name(&cte.alias.name)]) {
            // Its query sees only those that come before it.
            let later = self.named.split_off(index);
            let relation =
                self.query(&later[0].query, &[]).and_then(|relation| labelled(relation, None, Some(&later[0].alias)));
            self.named.extend(later);
            return relation;
        }
        if parts.first().is_some_and(|catalog| catalog == system::CATALOG) {
            return self.binding.system_view(&parts[1..]);
        }
        let reference = Reference::new(parts, self.source.span(ast::Spanned::span(written)))?;
        let (name, object) = self.binding.database.definitions.find(&reference, self.schema)?;
        self.binding.object(name, object)
    }
}

/// A relation under the names by which the query around it knows it. A stream's rowtime is a column that `*` leaves out.
fn labelled(mut relation: Relation, table: Option<Name>, alias: Option<&ast::TableAlias>) -> Outcome<Relation> {
    let names: Vec<_> = alias.iter().flat_map(|alias| &alias.columns).map(|column| name(&column.name)).collect();
    rename(&mut relation.columns, &names)?;
    if let Some(timing) = &relation.timing {
        let is_declared = matches!(relation.plan, Plan::Stream(..));
        relation.columns.retain(|column| column.name != ROWTIME || is_declared);
        if relation.columns.iter().all(|column| column.name != ROWTIME) {
            relation.columns.push(Column { hidden: true, ..Column::new(ROWTIME.into(), Typed::rowtime(timing)) });
        }
    }
    relation.columns.iter_mut().for_each(|column| column.table = table.clone());
    Ok(relation)
}

impl Binding<'_> {
    /// The rows of a stream, table or view.
    pub fn object(&mut self, name: ObjectName, object: &Object) -> Outcome<Relation> {
        self.uses.insert(name.clone());
        if let Some(view) = &object.view {
            let mut relation = self
                .inner_query(Text::new(&view.text), &view.schema)
                .map_err(|mistake| mistake.within(format!("view {name}")))?;
            return rename(&mut relation.columns, &view.aliases).map(|()| relation);
        }
        let fields: Vec<_> = object.columns.iter().map(|column| self.field(&column.name)).collect();
        let columns = object.columns.iter().zip(&fields);
        let mut columns: Vec<_> = columns
            .map(|(column, name)| Column::new(column.name.clone(), Typed::new(field(name), column.ty)))
            .collect();
        if object.kind == Kind::Table {
            return Ok(Relation { plan: Plan::Table(object.variable(&name), fields), columns, timing: None });
        } else if object.kind == Kind::Materialized {
            return Ok(Relation { plan: self.contents(&name, object, fields)?, columns, timing: None });
        }
        let mut fields: Vec<_> =
            fields.into_iter().zip(object.columns.iter().map(|column| column.name.clone())).collect();
        let rowtime =
            fields.iter().find(|(_, column)| column == ROWTIME).map(|(name, _)| name.clone()).unwrap_or_else(|| {
                fields.push((self.field(ROWTIME), ROWTIME.into()));
                fields[fields.len() - 1].0.clone()
            });
        if self.retains {
            let time = Column::new(ROWTIME.into(), Typed::new(field(&rowtime), Type::Timestamp));
            columns.extend((!object.declares_rowtime()).then_some(Column { hidden: true, ..time }));
            return Ok(Relation { plan: Plan::Stream(name, fields), columns, timing: None });
        }
        let timing = Timing { time: field(&rowtime), own: object.own_time };
        Ok(Relation { plan: Plan::Stream(name, fields), columns, timing: None }.retimed(timing))
    }

    fn system_view(&mut self, name: &[Name]) -> Outcome<Relation> {
        if matches!(self.variables, Variables::Control(prefix) if !prefix.is_empty()) {
            return Err(Mistake::unsupported("a system view in a query that keeps running"));
        }
        let SystemView { columns: declared, rows } = system::view(self.database, name)?;
        let fields: Vec<_> = declared.iter().map(|(name, _)| self.field(name)).collect();
        let columns = declared
            .iter()
            .zip(&fields)
            .map(|(&(name, ty), own)| Column::new(name.into(), Typed::new(field(own), ty)))
            .collect();
        let rows = rows.into_iter().map(|row| row.into_iter().map(literal).collect()).collect();
        Ok(Relation { plan: Plan::Values(fields, rows), columns, timing: None })
    }
}
