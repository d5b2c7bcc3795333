//! Builds a query clause by clause.

use std::fmt::Display;
use std::sync::Arc;

use weir_operators::data::{Row, Value};
use weir_operators::expr::Closure;

use super::Event;
use crate::wisdom::ast::{self, Assignment, Clause, Expr, ExprKind, Outputs, Target};
use crate::wisdom::parser::{Fragments, Parser};

/// A query of a [`Program`](super::Program).
///
/// Conditions, values and calls are written as in the Wisdom language, and each text must be exactly one of them.
/// Names are taken as they are. Mistakes are reported when the program starts.
///
/// Closures run on any worker and in no particular order, so their results must depend on the event alone.
pub struct Query {
    tree: ast::Query,
    source: String,
    clauses: Vec<Pending>,
}

/// Makes a clause, once there is somewhere to report the mistakes in its text.
type Pending = Box<dyn FnOnce(&mut Fragments) -> Option<Clause> + Send>;

fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<ast::Name> {
    names.into_iter().map(ast::Name::from).collect()
}

fn closure(apply: impl Fn(&Event) -> Result<Value, String> + Send + Sync + 'static) -> Expr {
    ExprKind::Closure(Closure(Arc::new(move |row: &Row| apply(&Event(row.clone()))))).into()
}

fn assign(name: ast::Name, value: Expr) -> Clause {
    Clause::Map(vec![Assignment { name, value, guard: None }])
}

impl Query {
    /// Starts a query that reads a stream, or a pattern such as `every(Doors as d) -> Alarms as a`.
    pub fn from(source: &str) -> Query {
        Query { tree: ast::Query::default(), source: source.to_owned(), clauses: Vec::new() }
    }

    /// Names the query, for `_errors` and for plans.
    pub fn name(mut self, name: &str) -> Query {
        let argument = ast::Argument { name: Some("name".into()), value: ExprKind::Literal(name.into()).into() };
        self.tree.annotations = vec![ast::Call { name: "query".into(), arguments: vec![argument] }];
        self
    }

    /// Matches the pattern apart for each value of these attributes.
    pub fn per<'a>(mut self, keys: impl IntoIterator<Item = &'a str>) -> Query {
        self.tree.per = names(keys);
        self
    }

    /// Keeps the events for which a condition holds, such as `price > $min_price`.
    pub fn filter(self, condition: &str) -> Query {
        self.parsed(condition, |parser| parser.expression().map(Clause::Filter))
    }

    /// Keeps the events for which a closure gives true.
    pub fn filter_with(self, keep: impl Fn(&Event) -> bool + Send + Sync + 'static) -> Query {
        self.then(Clause::Filter(closure(move |event| Ok(keep(event).into()))))
    }

    /// Assigns an attribute a value such as `price * qty`. As in the language, a bare attribute is moved.
    pub fn map(self, value: &str, name: &str) -> Query {
        let name = name.into();
        self.parsed(value, |parser| Some(assign(name, parser.expression()?)))
    }

    /// Assigns an attribute what a closure gives.
    pub fn map_with<V: Into<Value>>(self, value: impl Fn(&Event) -> V + Send + Sync + 'static, name: &str) -> Query {
        self.try_map_with(move |event| Ok::<V, String>(value(event)), name)
    }

    /// Like [`Query::map_with`], but an error sends the event to `_errors`.
    pub fn try_map_with<V: Into<Value>, E: Display>(
        self,
        value: impl Fn(&Event) -> Result<V, E> + Send + Sync + 'static,
        name: &str,
    ) -> Query {
        let value = closure(move |event| value(event).map(Into::into).map_err(|error| error.to_string()));
        self.then(assign(name.into(), value))
    }

    /// Keeps only these attributes.
    pub fn select<'a>(self, attributes: impl IntoIterator<Item = &'a str>) -> Query {
        self.then(Clause::Select(attributes.into_iter().map(|name| ExprKind::Field(name.into()).into()).collect()))
    }

    /// Runs the rest of the query apart for each value of these attributes.
    pub fn partition_by<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Query {
        self.then(Clause::Partition { keys: names(keys), unordered: false })
    }

    /// Gathers events in a window such as `tumbling(time.sec($span))`.
    pub fn window(self, window: &str) -> Query {
        self.parsed(window, |parser| parser.window().map(Clause::Window))
    }

    /// Adds aggregates such as `count() as n, avg(price) as mean`.
    pub fn aggregate(self, aggregates: &str) -> Query {
        self.parsed(aggregates, |parser| parser.clause("aggregate"))
    }

    /// Assigns an attribute the first output of a block such as `sum(energy)`.
    pub fn block(self, call: &str, name: &str) -> Query {
        let output = Outputs::First(name.into());
        self.parsed(call, |parser| Some(Clause::Block(parser.call("a block")?, output)))
    }

    /// Adds any one clause of the language, such as `limit 10`.
    pub fn clause(self, clause: &str) -> Query {
        self.parsed(clause, |parser| parser.any_clause())
    }

    /// Ends the query: its events go to a stream.
    pub fn insert_into(mut self, stream: &str) -> Query {
        self.tree.target = Some(Target::Insert(stream.into()));
        self
    }

    /// Ends the query: its events assign a variable, from their attribute of the same name.
    pub fn update(mut self, variable: &str) -> Query {
        self.tree.target = Some(Target::Update(variable.into()));
        self
    }

    fn then(mut self, clause: Clause) -> Query {
        self.clauses.push(Box::new(|_| Some(clause)));
        self
    }

    fn parsed(
        mut self,
        text: &str,
        rule: impl FnOnce(&mut Parser<'_, '_>) -> Option<Clause> + Send + 'static,
    ) -> Query {
        let text = text.to_owned();
        self.clauses.push(Box::new(move |fragments| fragments.parse(&text, rule)));
        self
    }

    /// The syntax tree that the parser would make of the same query.
    pub(super) fn into_tree(self, fragments: &mut Fragments) -> ast::Query {
        if self.tree.target.is_none() {
            let message = format!("the query from `{}` sends its events nowhere", self.source);
            fragments.report.fail::<()>(ast::Span::default(), message, "end it with `insert_into` or `update`");
        }
        let source = fragments.parse(&self.source, |parser| parser.pattern());
        let clauses = self.clauses.into_iter().filter_map(|clause| clause(fragments)).collect();
        ast::Query { source, clauses, ..self.tree }
    }
}
