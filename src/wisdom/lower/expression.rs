//! Expressions. The language's logic is two-valued, so every condition is lowered to one that is never null.

use weir_operators::data::Value;
use weir_operators::expr::function::{arithmetic, array, math, regexp};
use weir_operators::expr::{Comparison, Expr, Nulls};

use super::Lowering;
use crate::wisdom::ast::{self, ExprKind, Operator, Span};

/// The spellings of each unit of time, and its length in microseconds.
const UNITS: [(&[&str], i64); 6] = [
    (&["micros", "microsecond", "microseconds"], 1),
    (&["millis", "millisecond", "milliseconds"], 1000),
    (&["sec", "second", "seconds"], 1_000_000),
    (&["min", "minute", "minutes"], 60_000_000),
    (&["hour", "hours"], 3_600_000_000),
    (&["day", "days"], 86_400_000_000),
];

fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
    Expr::Compare(comparison, Nulls::Ordinary, Box::new([left, right]))
}

impl Lowering<'_> {
    pub(super) fn expression(&mut self, ast::Expr { kind, span }: &ast::Expr) -> Option<Expr> {
        match kind {
            ExprKind::Literal(value) => Some(Expr::Literal(value.clone())),
            ExprKind::Field(name) => Some(Expr::Field(name.into())),
            ExprKind::Variable(name) => self.read(name, *span),
            ExprKind::Array(items) => {
                self.each(items, Self::expression).and_then(|it| self.apply(&array::ARRAY, it, *span))
            }
            ExprKind::Duration(unit, amount) => self.duration(unit, amount),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Negate(inner) => {
                let operands = vec![self.expression(inner)?, Expr::Literal((-1).into())];
                self.apply(&arithmetic::MULTIPLY, operands, *span)
            }
            ExprKind::Not(inner) => Some(Expr::Not(Box::new(self.condition(inner)?))),
            ExprKind::And(parts) => Expr::connect(self.each(parts, Self::condition)?, Expr::And),
            ExprKind::Or(parts) => Expr::connect(self.each(parts, Self::condition)?, Expr::Or),
            ExprKind::Binary(operator, left, right) => self.binary(*operator, [left, right], *span),
            ExprKind::Closure(closure) => Some(Expr::Closure(closure.clone())),
        }
    }

    pub(super) fn condition(&mut self, condition: &ast::Expr) -> Option<Expr> {
        use Operator::{Add, Divide, Multiply, Remainder, Subtract};
        let lowered = self.expression(condition)?;
        match &condition.kind {
            ExprKind::Call(_) => Some(compare(Comparison::Equal, lowered, Expr::Literal(true.into()))),
            ExprKind::Not(_) | ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Closure(_) => Some(lowered),
            ExprKind::Binary(operator, ..) if !matches!(operator, Add | Subtract | Multiply | Divide | Remainder) => {
                Some(lowered)
            }
            _ => self.report.fail(condition.span, "this is a value, not a condition", "compare it, as in `ok == true`"),
        }
    }

    /// An expression that may follow variables, but reads nothing of an event.
    pub(super) fn global(&mut self, value: &ast::Expr) -> Option<Expr> {
        let lowered = self.expression(value)?;
        if lowered.reads_rows() {
            let hint = "put text in quotes; a variable starts with `$`, and cannot be a keyed one here";
            return self.report.fail(value.span, "there is no event to read here", hint);
        }
        Some(lowered)
    }

    pub(super) fn constant(&mut self, value: &ast::Expr) -> Option<Value> {
        match self.expression(value)?.constant() {
            Some(Ok(constant)) => Some(constant),
            Some(Err(cause)) => self.report.fail(value.span, cause, "give a value that can be worked out"),
            None => self.report.fail(value.span, "this must be a constant", "write a number, or text in quotes"),
        }
    }

    fn binary(&mut self, operator: Operator, operands: [&ast::Expr; 2], span: Span) -> Option<Expr> {
        let [left, right] = self.each(operands, Self::expression)?.try_into().ok()?;
        self.uses.note_operands(operands);
        let function = match operator {
            Operator::Compare(comparison) => return Some(compare(comparison, left, right)),
            Operator::In => &array::IN,
            Operator::Matches => &regexp::MATCHES,
            _ if [&left, &right].iter().any(|it| matches!(it, Expr::Literal(Value::Str(_)))) => {
                return self.report.fail(span, "arithmetic needs numbers", "concat(a, b) joins text");
            }
            Operator::Add => &arithmetic::ADD,
            Operator::Subtract => &arithmetic::SUBTRACT,
            Operator::Multiply => &arithmetic::MULTIPLY,
            Operator::Divide => &arithmetic::DIVIDE,
            Operator::Remainder => &arithmetic::REMAINDER,
        };
        if operator == Operator::Matches && matches!((&left, &right), (Expr::Field(_), Expr::Literal(_))) {
            self.warn(span, "the regex is the left side of `matches`", "write 'REGEX' matches attribute");
        }
        self.apply(function, vec![left, right], span)
    }

    fn duration(&mut self, unit: &ast::Name, amount: &ast::Expr) -> Option<Expr> {
        let Some((_, micros)) = UNITS.iter().find(|(names, _)| names.contains(&unit.text.as_str())) else {
            let known = UNITS.iter().flat_map(|(names, _)| names.iter().copied());
            let hint = "the units are micros, millis, sec, min, hour and day; months and years have no fixed length";
            return self.report.unknown("unit of time", (&unit.text, unit.span), known, hint);
        };
        let (scale, by) =
            if *micros < 1000 { (&arithmetic::DIVIDE, 1000) } else { (&arithmetic::MULTIPLY, micros / 1000) };
        let operands = vec![self.expression(amount)?, Expr::Literal(by.into())];
        let millis = self.apply(scale, operands, amount.span)?;
        self.apply(&math::WHOLE_MILLIS, vec![millis], amount.span)
    }
}
