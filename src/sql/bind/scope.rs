//! What an expression can name, and what it may contain.

use sqlparser::ast;
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{Grouped, ROWTIME, Timing};

use super::analytic::Analytics;
use super::grouping::Grouping;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Relation, Step, Typed};

/// The surroundings of an expression. Aggregates, window functions and subqueries in it become fields, and the steps
/// that compute them gather here. Where a list is absent, that kind of thing is not allowed.
#[derive(Default)]
pub struct Scope<'s> {
    /// The columns.
    pub columns: &'s [Column],
    /// The columns of the query around this one, which are looked at last.
    pub outer: &'s [Column],
    /// The rowtime, if the rows are those of a stream.
    pub timing: Option<Timing>,
    /// The `WINDOW` clause.
    pub windows: &'s [ast::NamedWindowDefinition],
    /// The window of `GROUP BY`.
    pub grouping: Option<Grouping>,
    /// The aggregates so far.
    pub aggregates: Option<Vec<Grouped>>,
    /// The window functions and blocks so far.
    pub analytics: Option<Analytics>,
    /// The lookups for the subqueries so far.
    pub subqueries: Option<Vec<Step>>,
}

impl<'s> Scope<'s> {
    /// The columns of a relation, and nothing else.
    pub fn of(relation: &'s Relation) -> Scope<'s> {
        Scope { columns: &relation.columns, timing: relation.timing.clone(), ..Scope::default() }
    }

    /// This scope for the argument of an aggregate.
    pub fn plain(&self) -> Scope<'s> {
        Scope { columns: self.columns, timing: self.timing.clone(), ..Scope::default() }
    }

    /// The value of `name`, or of `table.name`.
    pub fn resolve(&self, table: Option<&Name>, name: &Name) -> Outcome<Typed> {
        if let Some(timing) = self.timing.as_ref().filter(|_| table.is_none() && name == ROWTIME) {
            return Ok(Typed::rowtime(timing));
        }
        let is_in_reach = |column: &&Column| {
            if table.is_some() { column.table.as_ref() == table } else { !column.hidden || name == ROWTIME }
        };
        for columns in [self.columns, self.outer] {
            let mut found = columns.iter().filter(is_in_reach).filter(|column| column.name == *name);
            match (found.next(), found.next()) {
                (Some(column), None) => return Ok(column.value.clone()),
                (Some(_), Some(_)) => {
                    let mistake = Mistake::new(format!("more than one column is called `{name}`"));
                    return Err(mistake.hint("put the name or alias of its FROM item before it"));
                }
                (None, _) => {}
            }
        }
        Err(self.unknown(table, name))
    }

    /// Whether an expression reads nothing but its columns.
    pub fn has_fields_of(&self, expr: &Expr) -> bool {
        let rowtime = self.timing.iter().map(|timing| &timing.time);
        let values = self.columns.iter().map(|column| &column.value.expr).chain(rowtime);
        expr.reads_only(|name| values.clone().any(|value| matches!(value, Expr::Field(own) if own == name)))
    }

    fn unknown(&self, table: Option<&Name>, name: &Name) -> Mistake {
        let tables = || self.columns.iter().filter_map(|column| column.table.as_deref());
        if let Some(table) = table.filter(|table| tables().all(|known| known != *table)) {
            return Mistake::new(format!("no FROM item is called `{table}`")).suggest(table, tables());
        }
        let mistake = Mistake::new(format!("there is no column `{name}`"));
        let names = || self.columns.iter().map(|column| column.name.as_str());
        match names().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) => {
                mistake.hint(format!("write \"{known}\": a name is in upper case unless it has double quotes"))
            }
            None => mistake.hint("text goes in single quotes, and a variable in $(...)").suggest(name, names()),
        }
    }
}
