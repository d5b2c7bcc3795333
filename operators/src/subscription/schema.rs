//! The declared attributes of a stream, and checking a filter against them.

use std::fmt;

use super::predicate::Literal;
use super::{Expression, Op, Predicate, Step};
use crate::clause::same_letters;
use crate::data::{Name, Value};
use crate::expr::list;

/// The attributes of a stream that declares them, in order. Their names match without regard to case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schema(pub Vec<(Name, Kind)>);

/// The type of an attribute, as far as a filter can tell types apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Kind {
    Boolean,
    Integer,
    Float,
    Text,
    Time,
}

impl Schema {
    /// Whether streams with these two schemas can connect.
    pub fn agrees_with(&self, other: &Schema) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(a, b)| same_letters(&a.0, &b.0) && a.1 == b.1)
    }

    /// Refuses a filter that tests an unknown attribute, or tests one as what it is not.
    pub fn check(&self, filter: &Expression) -> Result<(), String> {
        filter
            .predicates()
            .into_iter()
            .try_for_each(|test| self.check_one(test).map_err(|cause| format!("in `{test}`, {cause}")))
    }

    fn check_one(&self, Predicate { operand, op, literal }: &Predicate) -> Result<(), String> {
        let name = &operand.name;
        let Some((_, kind)) = self.0.iter().find(|(known, _)| same_letters(known, name)) else {
            return Err(format!("there is no attribute `{name}`: the stream has {self}"));
        };
        if operand.index.is_some() || *op == Op::In {
            return Err(format!("`{name}` is not a list"));
        }
        if *kind != Kind::Integer && operand.steps.iter().any(|step| *step != Step::Not) {
            return Err(format!("arithmetic needs an integer, and `{name}` is not one"));
        }
        match (kind, literal) {
            (Kind::Boolean, Value::Bool(_))
            | (Kind::Text, Value::Str(_))
            | (Kind::Time, Value::Int(_))
            | (Kind::Integer | Kind::Float, Value::Int(_) | Value::Float(_) | Value::Big(_)) => Ok(()),
            _ => Err(format!("`{name}` is of type {kind}, and {} is not", Literal(literal.cell()))),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", list(self.0.iter().map(|(name, kind)| format!("{name} {kind}"))))
    }
}
