//! Short ways to build expressions.

use weir_operators::data::{Name, Value};
use weir_operators::expr::{Comparison, Expr, Function, Nulls, function};

/// Null.
pub const NULL: Expr = Expr::Literal(Value::Null);

/// A constant.
pub fn literal(value: impl Into<Value>) -> Expr {
    Expr::Literal(value.into())
}

/// A field.
pub fn field(name: &Name) -> Expr {
    Expr::Field(name.clone())
}

/// A call, or its result if the arguments are constants for which it has one.
pub fn call(function: &'static Function, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let call = Expr::Call(function, arguments.into_iter().collect());
    let folded = call.children().iter().all(|argument| matches!(argument, Expr::Literal(_))).then(|| call.constant());
    folded.flatten().and_then(Result::ok).map_or(call, Expr::Literal)
}

/// A call of a function that the languages share.
pub fn named(name: &'static str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    call(function::named(name).expect("the front end names only functions that exist"), arguments)
}

/// A comparison, which is null if either side is.
pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
    Expr::Compare(comparison, Nulls::Unknown, Box::new([left, right]))
}

/// A comparison in which null is a value like any other.
pub fn same(left: Expr, right: Expr) -> Expr {
    Expr::Compare(Comparison::Equal, Nulls::Ordinary, Box::new([left, right]))
}

/// The opposite, if `negated`.
pub fn negate(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::Not(expr.into()) } else { expr }
}

/// `then` if the condition is true, and otherwise `otherwise`.
pub fn choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    Expr::If(Box::new([condition, then, otherwise]))
}
