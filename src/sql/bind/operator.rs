//! Comparisons and arithmetic.

use sqlparser::ast::BinaryOperator;
use weir_operators::data::Value;
use weir_operators::expr::function::arithmetic::{ADD, DIVIDE, MULTIPLY, QUOTIENT, REMAINDER, SUBTRACT};
use weir_operators::expr::function::sql::{cast, text, time};
use weir_operators::expr::{Comparison, Expr, Function};

use super::Binding;
use super::expression::boolean;
use crate::sql::build::{call, compare, literal, named};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Growth, Monotone, Typed};
use crate::sql::syntax::query::{STEP, WITHIN};
use crate::sql::types::Type;

impl Binding<'_> {
    /// `left op right`, for any operator but `AND` and `OR`.
    pub(super) fn binary(&mut self, left: Typed, op: &BinaryOperator, right: Typed) -> Outcome<Typed> {
        let comparison = match op {
            BinaryOperator::Eq => Comparison::Equal,
            BinaryOperator::NotEq => Comparison::NotEqual,
            BinaryOperator::Lt => Comparison::Less,
            BinaryOperator::LtEq => Comparison::LessEqual,
            BinaryOperator::Gt => Comparison::Greater,
            BinaryOperator::GtEq => Comparison::GreaterEqual,
            BinaryOperator::Plus => return self.arithmetic(left, &ADD, right),
            BinaryOperator::Minus => return self.arithmetic(left, &SUBTRACT, right),
            BinaryOperator::Multiply => return self.arithmetic(left, &MULTIPLY, right),
            BinaryOperator::Divide => return self.arithmetic(left, &DIVIDE, right),
            BinaryOperator::Modulo => return self.remainder(left, right),
            BinaryOperator::StringConcat => {
                let parts = [self.convert(left, Type::TEXT)?.expr, self.convert(right, Type::TEXT)?.expr];
                return Ok(Typed::new(call(&text::CONCATENATE, parts), Type::TEXT));
            }
            BinaryOperator::Custom(name) if name == STEP => return self.step(left, right),
            BinaryOperator::Custom(name) if name == WITHIN => {
                return Err(Mistake::new("WITHIN can only follow the key of an ORDER BY on a stream"));
            }
            other => return Err(Mistake::unsupported(format!("the operator `{other}`"))),
        };
        let [left, right] = self.comparable(left, comparison, right)?;
        Ok(boolean(compare(comparison, left, right)))
    }

    /// A comparison with a value that is used again.
    pub(super) fn compare(&mut self, left: &Typed, comparison: Comparison, right: Typed) -> Outcome<Expr> {
        let left = self.copy(left)?;
        let [left, right] = self.comparable(left, comparison, right)?;
        Ok(compare(comparison, left, right))
    }

    /// The operands of a comparison, in one family of types. The padding of a `CHAR` does not count.
    pub(super) fn comparable(&mut self, left: Typed, comparison: Comparison, right: Typed) -> Outcome<[Expr; 2]> {
        // Text that stands for a number must not be rounded, and one that names a large integer must stay exact.
        let wanted = |other: Type| match other {
            Type::BigInt if matches!(comparison, Comparison::Equal | Comparison::NotEqual) => other,
            Type::Any => Type::TEXT,
            Type::Date => Type::Timestamp,
            _ if other.is_number() => Type::Double,
            _ => other,
        };
        let left =
            if left.is_open_integer() && right.is_open_integer() { self.coerce(left, Type::BigInt)? } else { left };
        let left = if left.is_open() { self.coerce(left, wanted(right.ty))? } else { left };
        let right = if right.is_open() { self.coerce(right, wanted(left.ty))? } else { right };
        if left.ty.common(right.ty).is_none() {
            let mistake = Mistake::new(format!("{} cannot be compared with {}", left.ty, right.ty));
            return Err(mistake.hint("CAST one of them"));
        }
        let padded = matches!(left.ty, Type::Char(_)) || matches!(right.ty, Type::Char(_));
        Ok([left.expr, right.expr].map(|side| if padded { named("rtrim", [side]) } else { side }))
    }

    /// `-value`, or `+value`.
    pub(super) fn signed(&mut self, value: Typed, negative: bool) -> Outcome<Typed> {
        let value = if value.ty == Type::Interval { value } else { self.coerce(value, Type::Double)? };
        Ok(Typed::new(if negative { call(&SUBTRACT, [literal(0), value.expr]) } else { value.expr }, value.ty))
    }

    /// `MOD(left, right)`.
    pub(super) fn remainder(&mut self, left: Typed, right: Typed) -> Outcome<Typed> {
        Ok(Typed::new(call(&REMAINDER, [self.whole(left)?, self.whole(right)?]), Type::BigInt))
    }

    fn arithmetic(&mut self, left: Typed, function: &'static Function, right: Typed) -> Outcome<Typed> {
        let is_temporal = |value: &Typed| value.ty.is_instant() || matches!(value.ty, Type::Time | Type::Interval);
        if is_temporal(&left) || is_temporal(&right) {
            return self.temporal_arithmetic(left, function, right);
        }
        let mut operand = |value: Typed| self.coerce(value, Type::Double);
        let (left, right) = (operand(left)?, operand(right)?);
        let (function, ty) = match left.ty.scale().zip(right.ty.scale()) {
            Some((0, 0)) => (if *function == DIVIDE { &QUOTIENT } else { function }, Type::BigInt),
            Some((a, b)) if *function == MULTIPLY => (function, Type::decimal(a + b)),
            Some((a, b)) if *function != DIVIDE => (function, Type::decimal(a.max(b))),
            _ => (function, Type::Double),
        };
        Ok(rescaled(call(function, [left.expr, right.expr]), ty))
    }

    fn temporal_arithmetic(&mut self, left: Typed, function: &'static Function, right: Typed) -> Outcome<Typed> {
        let (adds, subtracts) = (*function == ADD, *function == SUBTRACT);
        let swapped =
            if adds { left.ty == Type::Interval } else { *function == MULTIPLY && right.ty == Type::Interval };
        let (left, right) = if swapped { (right, left) } else { (left, right) };
        let right = if adds || subtracts { right } else { self.coerce(right, Type::Double)? };
        let result = |left: Typed, right: Typed| call(function, [left.expr, right.expr]);
        Ok(match (left.ty, right.ty) {
            (Type::Timestamp | Type::Date, Type::Interval) => {
                let offset = right.expr.constant().and_then(Result::ok);
                let monotone = left.monotone.clone().and_then(|monotone| shifted(*monotone, offset?, subtracts));
                Typed { expr: result(left, right), ty: Type::Timestamp, monotone: monotone.map(Box::new) }
            }
            (Type::Time, Type::Interval) => Typed::new(call(&time::TIME, [result(left, right)]), Type::Time),
            (Type::Interval, Type::Interval) => Typed::new(result(left, right), Type::Interval),
            (Type::Interval, _) if !adds && !subtracts => {
                Typed::new(call(&cast::INTEGER, [result(left, right), literal(i64::MAX)]), Type::Interval)
            }
            (a, b) if subtracts && a.common(b).is_some() => Typed::new(result(left, right), Type::Interval),
            (a, b) => {
                let mistake = Mistake::new(format!("cannot {} {a} and {b}", function.name));
                return Err(mistake.hint("a length of time is written INTERVAL '5' MINUTE"));
            }
        })
    }
}

/// A result of type `ty`. A decimal is rounded to its scale, which undoes the error of binary arithmetic.
pub(super) fn rescaled(result: Expr, ty: Type) -> Typed {
    match ty {
        Type::Decimal(_, scale @ 1..) => Typed::new(call(&cast::RESCALE, [result, literal(scale)]), ty),
        _ => Typed::new(result, ty),
    }
}

/// How a value follows time once a constant is added to it, or taken from it.
fn shifted(monotone: Monotone, amount: Value, subtracts: bool) -> Option<Monotone> {
    let amount = amount.cell().as_i64()?.checked_mul(if subtracts { -1 } else { 1 })?;
    match monotone.growth {
        Growth::Offset(offset) => Some(Monotone { growth: Growth::Offset(offset.checked_add(amount)?), ..monotone }),
        Growth::Until(_) => Some(monotone),
        Growth::Steps(..) => None,
    }
}
