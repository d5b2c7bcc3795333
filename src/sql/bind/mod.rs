//! From the text of a query to a [`Relation`]: finds what names mean, checks types, and refuses what is unsupported.
//!
//! A [`Binding`] gathers what one statement uses. A [`Binder`] reads one text for it: the statement's own, or that of a
//! view, which is expanded into each reader.

mod analytic;
mod coerce;
mod expression;
mod from;
mod function;
mod group;
mod grouping;
mod insert;
mod join;
mod materialized;
mod operator;
mod order;
mod query;
mod rank;
mod scope;
mod select;
mod subquery;
mod time;
mod variable;

use std::collections::BTreeSet;

use hashbrown::HashSet;
use sqlparser::ast::{self, Spanned};
use weir_operators::data::Name;
use weir_operators::expr::Expr;

pub use insert::Inserted;
pub use join::take_keys;
pub use rank::limit_ranks;
pub use scope::Scope;
pub use variable::{Demand, Read, STARTED_AT, Variables};

use super::Database;
use super::mistake::{Mistake, Outcome};
use super::objects::ObjectName;
use super::relation::{Column, Relation, Typed};
use super::syntax::Text;
use super::syntax::query::{self as syntax, Source};
use super::types::Type;

/// How deep expressions, subqueries and views may nest.
const DEEPEST: usize = 400;
/// The most steps in a row in a plan.
const LONGEST_PLAN: usize = 400;
/// The most parts that a query may have once its views are expanded. A FROM item counts as [`ITEM_COST`] parts.
const LARGEST: usize = 20_000_000;
const ITEM_COST: usize = 4000;
/// The parser and the binder recurse as deep as the limits allow, with frames that are large in a debug build.
const STACK_BYTES: usize = 256 << 20;

/// What the queries of one statement use.
pub struct Binding<'d> {
    database: &'d Database,
    /// The types of the columns that the next query is inserted into, which its untyped values take.
    expected: Vec<Type>,
    variables: Variables<'d>,
    /// Whether a stream stands for the rows that a materialized view retains of it, which are a finite relation.
    pub retains: bool,
    /// The variables that they read.
    pub reads: Vec<Read>,
    /// What they demand of those variables.
    pub demands: Vec<Demand>,
    /// The objects that they name, also through views.
    pub uses: BTreeSet<ObjectName>,
    fields: HashSet<Name>,
    depth: usize,
    size: usize,
}

/// Reads one text for a [`Binding`].
pub struct Binder<'b, 'd> {
    binding: &'b mut Binding<'d>,
    source: &'b Source<'b>,
    /// The schema of the names that have none.
    schema: &'b Name,
    /// The queries of the enclosing `WITH` clauses.
    named: Vec<ast::Cte>,
}

impl<'d> Binding<'d> {
    /// A binding that has seen nothing.
    pub fn new(database: &'d Database, variables: Variables<'d>) -> Binding<'d> {
        let (expected, reads, demands, uses, fields) = Default::default();
        Binding { database, expected, variables, retains: false, reads, demands, uses, fields, depth: 0, size: 0 }
    }

    /// Binds a statement's query. If it reads a stream and `must_say_stream`, it has to be a `SELECT STREAM`.
    pub fn query(&mut self, text: Text<'_>, schema: &Name, must_say_stream: bool) -> Outcome<Relation> {
        with_room(text, || {
            let relation = self.inner_query(text, schema)?;
            if relation.plan.depth() > LONGEST_PLAN {
                return Err(Mistake::new(format!("the query has more than {LONGEST_PLAN} steps in a row")));
            }
            if must_say_stream && relation.timing.is_some() && !text.says_stream() {
                let mistake = Mistake::new("the query reads a stream, and so never ends");
                return Err(mistake.hint("write SELECT STREAM"));
            }
            Ok(relation)
        })
    }

    /// Binds an expression over the columns of a relation. The steps that its subqueries need are added to that.
    pub fn expression(&mut self, text: Text<'_>, schema: &Name, relation: Relation) -> Outcome<(Relation, Typed)> {
        with_room(text, || {
            let (source, tree) = syntax::expression(text)?;
            let mut binder = Binder { binding: self, source: &source, schema, named: Vec::new() };
            binder.with_subqueries(relation, &[], |binder, scope| binder.expr(&tree, scope))
        })
    }

    fn inner_query(&mut self, text: Text<'_>, schema: &Name) -> Outcome<Relation> {
        let (source, tree) = syntax::query(text)?;
        Binder { binding: self, source: &source, schema, named: Vec::new() }.query(&tree, &[])
    }

    /// A name for a new field: `wish` itself, if that is free and has nothing that would make it a nested one.
    pub fn field(&mut self, wish: &str) -> Name {
        let plain = wish.replace(['.', '[', '#'], "_");
        let name: Name =
            if self.fields.contains(&*plain) { format!("{plain}#{}", self.fields.len()) } else { plain }.into();
        self.fields.insert(name.clone());
        name
    }

    /// Counts `parts` against the limit on a query's size.
    fn grow(&mut self, parts: usize) -> Outcome<()> {
        self.size += parts;
        match self.size > LARGEST {
            true => Err(Mistake::new("the query is too large once its views and conditions are expanded")),
            false => Ok(()),
        }
    }

    /// A copy of an expression that is needed twice. Nesting could otherwise double a query's size again and again.
    fn copy(&mut self, value: &Typed) -> Outcome<Typed> {
        let mut parts = 0;
        value.expr.walk(&mut |_| parts += 20);
        self.grow(parts).map(|()| value.clone())
    }

    /// A value as a field, which is added to `assignments` unless the value is one already.
    pub fn assign(&mut self, wish: &str, value: Expr, assignments: &mut Vec<(Name, Expr)>) -> Name {
        if let Expr::Field(name) = value {
            return name;
        }
        let name = self.field(wish);
        assignments.push((name.clone(), value));
        name
    }
}

/// Runs `work` on a stack that holds the deepest query allowed, and places its mistakes in `text` at the least.
fn with_room<T: Send>(text: Text<'_>, work: impl FnOnce() -> Outcome<T> + Send) -> Outcome<T> {
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| Mistake::new(format!("cannot start a thread to read the query: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Mistake::new("weir failed while reading the query")))
    });
    outcome.map_err(|mistake| mistake.at(text.span()))
}

impl Binder<'_, '_> {
    /// Runs `bind` that many levels deeper, and places its mistakes at `node`.
    fn descend<T>(
        &mut self,
        node: &impl Spanned,
        levels: usize,
        bind: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        self.binding.depth += levels;
        let outcome = match self.binding.depth > DEEPEST {
            true => Err(Mistake::new(format!("the query nests more than {DEEPEST} deep")).at(self.source.whole())),
            false => bind(self),
        };
        self.binding.depth -= levels;
        outcome.map_err(|mistake| self.place(mistake, node))
    }

    /// Places a mistake at a node of the tree, unless it has a place.
    fn place(&self, mistake: Mistake, node: &impl Spanned) -> Mistake {
        if mistake.is_placed() { mistake } else { mistake.at(self.source.span(node.span())) }
    }
}

/// Refuses the first of some features that is used.
fn refuse<const N: usize>(features: [(bool, &str); N]) -> Outcome<()> {
    features.iter().find(|(used, _)| *used).map_or(Ok(()), |(_, name)| Err(Mistake::unsupported(name)))
}

/// Gives columns new names, in order.
pub fn rename(columns: &mut [Column], names: &[Name]) -> Outcome<()> {
    let count = columns.iter().filter(|column| !column.hidden).count();
    if !names.is_empty() && names.len() != count {
        return Err(Mistake::new(format!("{} names are given for {count} columns", names.len())));
    }
    columns.iter_mut().filter(|column| !column.hidden).zip(names).for_each(|(column, name)| column.name = name.clone());
    Ok(())
}
