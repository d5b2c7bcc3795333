//! Expressions, from the loosest operator to the tightest: `or`, `and`, `not`, comparisons, `+ -`, `* / %`, a sign.

use weir_operators::data::Value;
use weir_operators::expr::Comparison;

use super::Parser;
use crate::wisdom::ast::{Argument, Call, Expr, ExprKind, Name, Operator, Span};
use crate::wisdom::lexer::Kind;

/// The words that can follow an operand.
pub const CONNECTIVES: [&str; 6] = ["and", "or", "in", "matches", "as", "if"];

const COMPARISONS: [(&str, Operator); 8] = [
    ("==", Operator::Compare(Comparison::Equal)),
    ("!=", Operator::Compare(Comparison::NotEqual)),
    ("<", Operator::Compare(Comparison::Less)),
    ("<=", Operator::Compare(Comparison::LessEqual)),
    (">", Operator::Compare(Comparison::Greater)),
    (">=", Operator::Compare(Comparison::GreaterEqual)),
    ("in", Operator::In),
    ("matches", Operator::Matches),
];
const SUMS: [(&str, Operator); 2] = [("+", Operator::Add), ("-", Operator::Subtract)];
const PRODUCTS: [(&str, Operator); 3] =
    [("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)];

fn binary(operator: Operator, left: Expr, right: Expr) -> Expr {
    Expr { span: left.span.to(right.span), kind: ExprKind::Binary(operator, Box::new(left), Box::new(right)) }
}

fn connect(kind: fn(Vec<Expr>) -> ExprKind, parts: Vec<Expr>) -> Expr {
    let span = parts.iter().map(|part| part.span).reduce(Span::to).unwrap_or_default();
    Expr { kind: kind(parts), span }
}

impl Parser<'_, '_> {
    pub fn expression(&mut self) -> Option<Expr> {
        self.nested(|parser| parser.joined("or", Self::conjunction, |parts| connect(ExprKind::Or, parts)))
    }

    fn conjunction(&mut self) -> Option<Expr> {
        self.joined("and", Self::negation, |parts| connect(ExprKind::And, parts))
    }

    fn negation(&mut self) -> Option<Expr> {
        if self.word(0) != "not" {
            return self.comparison();
        }
        let start = self.advance();
        let inner = self.nested(Self::negation)?;
        Some(Expr { span: start.to(inner.span), kind: ExprKind::Not(Box::new(inner)) })
    }

    fn operator(&mut self, table: &[(&str, Operator)]) -> Option<Operator> {
        table.iter().find(|(word, _)| self.eat(word)).map(|(_, operator)| *operator)
    }

    fn comparison(&mut self) -> Option<Expr> {
        let left = self.sum()?;
        if self.word(0) == "=" {
            return self.report.fail(self.peek(0).span, "`=` does not compare", "write `==`");
        }
        let negated = matches!(self.word(1), "in" | "matches") && self.eat("not");
        let Some(operator) = self.operator(&COMPARISONS) else { return Some(left) };
        let compared = binary(operator, left, self.sum()?);
        if self.operator(&COMPARISONS).is_some() {
            return self.report.fail(self.previous(), "comparisons do not chain", "write `a < b and b < c`");
        }
        Some(if negated { Expr { span: compared.span, kind: ExprKind::Not(Box::new(compared)) } } else { compared })
    }

    pub(super) fn sum(&mut self) -> Option<Expr> {
        self.chain(&SUMS, |parser| parser.chain(&PRODUCTS, Self::signed))
    }

    /// Operands joined from the left. Each operator makes the tree one level deeper.
    fn chain(&mut self, table: &[(&str, Operator)], operand: fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        let depth = self.depth;
        let mut left = operand(self)?;
        while let Some(operator) = self.operator(table) {
            self.deepen()?;
            left = binary(operator, left, operand(self)?);
        }
        self.depth = depth;
        Some(left)
    }

    fn signed(&mut self) -> Option<Expr> {
        let start = self.peek(0).span;
        let kind = if !self.eat("-") {
            self.operand()?
        } else if let Kind::Integer(magnitude) = self.peek(0).kind {
            self.integer(-i128::from(magnitude))?
        } else {
            ExprKind::Negate(Box::new(self.nested(Self::signed)?))
        };
        Some(Expr { kind, span: start.to(self.previous()) })
    }

    fn integer(&mut self, value: i128) -> Option<ExprKind> {
        match i64::try_from(value) {
            Ok(value) => self.literal(value.into()),
            Err(_) => {
                self.report.fail(self.peek(0).span, "this integer needs more than 64 bits", "write a float: 1e19")
            }
        }
    }

    fn literal(&mut self, value: Value) -> Option<ExprKind> {
        self.advance();
        Some(ExprKind::Literal(value))
    }

    fn operand(&mut self) -> Option<ExprKind> {
        match &self.peek(0).kind {
            Kind::Integer(value) => self.integer(i128::from(*value)),
            Kind::Float(value) => self.literal(Value::from(*value)),
            Kind::Text(text) => self.literal(Value::from(text.as_str())),
            Kind::Word("true") => self.literal(true.into()),
            Kind::Word("false") => self.literal(false.into()),
            Kind::Word("null") => self.literal(Value::Null),
            Kind::Word(_) | Kind::Quoted(_) if !self.at_boundary() => self.reference(),
            _ => self.punctuated(),
        }
    }

    /// An operand that starts with a symbol.
    fn punctuated(&mut self) -> Option<ExprKind> {
        if self.eat("$") {
            Some(ExprKind::Variable(self.name("the name of a variable")?.text))
        } else if self.eat("[") {
            self.list("]", Self::expression).map(ExprKind::Array)
        } else if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")", "close the parenthesis").map(|()| inner.kind)
        } else {
            self.expected("a value", "an attribute, a $variable, a literal or a function can stand here")
        }
    }

    /// An operand that starts with a name.
    fn reference(&mut self) -> Option<ExprKind> {
        let word = self.word(0);
        if word == "time" && self.word(1) == "." && self.word(3) == "(" {
            self.at += 2;
            let unit = self.name("a unit of time")?;
            return self.amount().map(|amount| ExprKind::Duration(unit, Box::new(amount)));
        }
        if self.word(1) == "(" && !matches!(word, "and" | "or" | "in") {
            return self.call("a function").map(ExprKind::Call);
        }
        if CONNECTIVES.contains(&word) {
            return self.expected("a value", &format!("an attribute named {word} is written in `backticks`"));
        }
        Some(ExprKind::Field(self.field()?.text))
    }

    fn amount(&mut self) -> Option<Expr> {
        let start = self.peek(0).span;
        Some(Expr { kind: self.punctuated()?, span: start.to(self.previous()) })
    }

    /// `NAME(ARGUMENT, ...)`.
    pub fn call(&mut self, what: &str) -> Option<Call> {
        let name = self.name(what)?;
        self.arguments(name)
    }

    /// The arguments of a call whose name has been read.
    pub(super) fn arguments(&mut self, name: Name) -> Option<Call> {
        self.expect("(", &format!("arguments stand in parentheses, even if there are none: {}()", name.text))?;
        Some(Call { name, arguments: self.list(")", Self::argument)? })
    }

    fn argument(&mut self) -> Option<Argument> {
        let name = if self.word(1) == "=" { Some(self.name("the name of an argument")?) } else { None };
        self.at += usize::from(name.is_some());
        Some(Argument { name, value: self.expression()? })
    }
}
