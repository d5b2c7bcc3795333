//! Expressions as trees: building, editing, evaluating and printing them.

use std::fmt;

use super::{Predicate, Properties};
use crate::data::{Cell, Name};

/// A subscription or a filter. Editing one has no effect until it is set on a port, which also checks it.
///
/// Two are equal if they have the same structure in the same order. A clause with one child equals that child.
#[derive(Clone, Debug)]
pub enum Expression {
    /// One test.
    Predicate(Predicate),
    /// All of the children.
    And(Vec<Expression>),
    /// Any of the children. Without any, it is the empty expression.
    Or(Vec<Expression>),
}

impl Expression {
    /// Both.
    pub fn and(first: impl Into<Expression>, second: impl Into<Expression>) -> Expression {
        Expression::And(vec![first.into(), second.into()])
    }

    /// Either.
    pub fn or(first: impl Into<Expression>, second: impl Into<Expression>) -> Expression {
        Expression::Or(vec![first.into(), second.into()])
    }

    /// Whether it is the empty expression: as a subscription it matches nothing, and as a filter it passes everything.
    pub fn is_empty(&self) -> bool {
        matches!(self, Expression::Or(children) if children.is_empty())
    }

    /// The children of a clause. A predicate has none.
    pub fn children(&self) -> &[Expression] {
        match self {
            Expression::Predicate(_) => &[],
            Expression::And(children) | Expression::Or(children) => children,
        }
    }

    /// Adds a child at the end of a clause.
    pub fn add_child(&mut self, child: impl Into<Expression>) -> Result<(), String> {
        self.clause()?.push(child.into());
        Ok(())
    }

    /// A child of a clause, for editing.
    pub fn child_mut(&mut self, index: usize) -> Result<&mut Expression, String> {
        self.clause()?.get_mut(index).ok_or_else(|| format!("the clause has no child {index}"))
    }

    /// Removes a child of a clause, unless it is the only one.
    pub fn remove_child(&mut self, index: usize) -> Result<Expression, String> {
        self.child_mut(index)?;
        match self.clause()? {
            children if children.len() == 1 => Err("a clause cannot lose its only child".into()),
            children => Ok(children.remove(index)),
        }
    }

    /// The predicates, from left to right.
    pub fn predicates(&self) -> Vec<&Predicate> {
        match self {
            Expression::Predicate(predicate) => vec![predicate],
            _ => self.children().iter().flat_map(Expression::predicates).collect(),
        }
    }

    /// Whether this subscription matches an export with these properties.
    pub fn matches(&self, properties: &Properties) -> bool {
        self.evaluate(&|predicate| predicate.test(properties.cell(&predicate.operand.name)).or(Some(false)))
            == Some(true)
    }

    /// Whether this filter passes the event whose attributes `attribute` reads.
    #[inline]
    pub fn passes<'a>(&self, attribute: impl Fn(&Name) -> Cell<'a>) -> bool {
        self.is_empty() || self.evaluate(&|predicate| predicate.test(attribute(&predicate.operand.name))) == Some(true)
    }

    /// The tests that keep this subscription from matching, each with what it found.
    pub fn objections(&self, properties: &Properties) -> Vec<(&Predicate, String)> {
        match self {
            _ if self.matches(properties) => Vec::new(),
            Expression::Predicate(test) => vec![(test, test.objection(properties.cell(&test.operand.name)))],
            _ => self.children().iter().flat_map(|child| child.objections(properties)).collect(),
        }
    }

    /// Goes from left to right, and stops when the result is known or a test gives none.
    fn evaluate(&self, test: &impl Fn(&Predicate) -> Option<bool>) -> Option<bool> {
        if let Expression::Predicate(predicate) = self {
            return test(predicate);
        }
        let undecided = Some(matches!(self, Expression::And(_)));
        self.children()
            .iter()
            .map(|child| child.evaluate(test))
            .find(|result| *result != undecided)
            .unwrap_or(undecided)
    }

    fn clause(&mut self) -> Result<&mut Vec<Expression>, String> {
        match self {
            Expression::Predicate(predicate) => Err(format!("`{predicate}` is not a clause")),
            Expression::And(children) | Expression::Or(children) => Ok(children),
        }
    }
}

/// The empty expression.
impl Default for Expression {
    fn default() -> Self {
        Expression::Or(Vec::new())
    }
}

impl From<Predicate> for Expression {
    fn from(predicate: Predicate) -> Self {
        Expression::Predicate(predicate)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        match ((self, self.children()), (other, other.children())) {
            ((_, [only]), _) => only == other,
            (_, (_, [only])) => self == only,
            ((Expression::Predicate(a), _), (Expression::Predicate(b), _)) => a == b,
            ((Expression::And(_), a), (Expression::And(_), b)) | ((Expression::Or(_), a), (Expression::Or(_), b)) => {
                a == b
            }
            _ => false,
        }
    }
}

/// Parsing the text gives an equal tree.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let between = match self {
            Expression::Predicate(predicate) => return predicate.fmt(f),
            Expression::And(_) => " && ",
            Expression::Or(_) => " || ",
        };
        let mut children = self.children().iter().enumerate();
        children.try_for_each(|(index, child)| write!(f, "{}({child})", if index == 0 { "" } else { between }))
    }
}
