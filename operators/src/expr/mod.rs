//! Expressions: one tree for both languages, evaluated over a batch or over a single row.
//!
//! A dialect's habits are choices made while lowering: which [`Nulls`] a comparison has, which [`Function`] `/` is.

mod compare;
pub mod function;
mod inspect;
mod row;
mod vector;

use std::fmt;
use std::sync::Arc;

pub use compare::{Comparison, Nulls};
pub use function::Function;
pub use inspect::variables;
pub use row::Moment;
pub use vector::Failures;

use crate::data::{Json, Name, Row, Value};

/// An expression. Logic is three-valued, and reads anything but a boolean as null.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A constant.
    Literal(Value),
    /// A field, which may be a nested one such as `a.b[0]`.
    Field(Name),
    /// A variable as of the row's stamp: its full name, and the row's key if the variable is keyed.
    Variable(Name, Option<Box<Expr>>),
    /// The app's clock, in epoch milliseconds.
    Now,
    /// A comparison.
    Compare(Comparison, Nulls, Box<[Expr; 2]>),
    /// Both. The second is not evaluated when the first is false.
    And(Box<[Expr; 2]>),
    /// Either. The second is not evaluated when the first is true.
    Or(Box<[Expr; 2]>),
    /// The opposite.
    Not(Box<Expr>),
    /// The second if the first is true, and otherwise the third.
    If(Box<[Expr; 3]>),
    /// A function of its arguments.
    Call(&'static Function, Vec<Expr>),
    /// Rust code that is given the whole event.
    Closure(Closure),
}

/// A function of a whole event. It must depend on nothing else, or results will depend on the workers.
#[derive(Clone)]
pub struct Closure(pub Arc<ClosureFn>);

/// What a [`Closure`] holds.
pub type ClosureFn = dyn Fn(&Row) -> Result<Value, String> + Send + Sync;

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("closure")
    }
}

impl PartialEq for Closure {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Expr {
    /// The expressions directly inside this one.
    pub fn children(&self) -> &[Expr] {
        match self {
            Expr::Literal(_) | Expr::Field(_) | Expr::Now | Expr::Closure(_) | Expr::Variable(_, None) => &[],
            Expr::Variable(_, Some(inner)) | Expr::Not(inner) => std::slice::from_ref(inner),
            Expr::Compare(_, _, pair) | Expr::And(pair) | Expr::Or(pair) => &pair[..],
            Expr::If(parts) => &parts[..],
            Expr::Call(_, arguments) => arguments,
        }
    }

    /// The expressions directly inside this one, to be changed.
    pub fn children_mut(&mut self) -> &mut [Expr] {
        match self {
            Expr::Literal(_) | Expr::Field(_) | Expr::Now | Expr::Closure(_) | Expr::Variable(_, None) => &mut [],
            Expr::Variable(_, Some(inner)) | Expr::Not(inner) => std::slice::from_mut(inner),
            Expr::Compare(_, _, pair) | Expr::And(pair) | Expr::Or(pair) => &mut pair[..],
            Expr::If(parts) => &mut parts[..],
            Expr::Call(_, arguments) => arguments,
        }
    }

    /// Replaces each outermost part for which `replacement` gives something.
    pub fn replace(&mut self, replacement: &impl Fn(&Expr) -> Option<Expr>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => self.children_mut().iter_mut().for_each(|child| child.replace(replacement)),
        }
    }

    /// Calls `visit` with this expression and all that are inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children().iter().for_each(|child| child.walk(visit));
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Literal(value) => Json(value.cell()).fmt(f),
            Expr::Field(name) => f.write_str(name),
            Expr::Variable(name, None) => write!(f, "${name}"),
            Expr::Variable(name, Some(key)) => write!(f, "${name}[{key}]"),
            Expr::Now => f.write_str("now()"),
            Expr::Compare(comparison, _, pair) => write!(f, "{} {} {}", pair[0], comparison.symbol(), pair[1]),
            Expr::And(pair) => write!(f, "({} and {})", pair[0], pair[1]),
            Expr::Or(pair) => write!(f, "({} or {})", pair[0], pair[1]),
            Expr::Not(inner) => write!(f, "not ({inner})"),
            Expr::If(parts) => write!(f, "if({}, {}, {})", parts[0], parts[1], parts[2]),
            Expr::Call(function, arguments) => write!(f, "{}({})", function.name, list(arguments)),
            Expr::Closure(_) => f.write_str("closure"),
        }
    }
}

/// Items with commas between them, for descriptions of clauses.
pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
