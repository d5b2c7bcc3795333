//! Scalar expressions.

use sqlparser::ast::{self, BinaryOperator, CastKind, Expr as Tree, InTarget, UnaryOperator};
use weir_operators::data::Value;
use weir_operators::expr::function::sql::{IN_SORTED, text};
use weir_operators::expr::{Comparison, Expr};

use super::{Binder, Scope};
use crate::sql::build::{NULL, call, choose, literal, named, negate, same};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::Typed;
use crate::sql::syntax::query::name;
use crate::sql::syntax::{Cursor, Text};
use crate::sql::types::Type;

/// A condition, with its type.
pub(super) fn boolean(expr: Expr) -> Typed {
    Typed::new(expr, Type::Boolean)
}

impl Binder<'_, '_> {
    /// Binds an expression.
    pub fn expr(&mut self, tree: &Tree, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let levels = if let Tree::Case { conditions, .. } = tree { conditions.len() } else { 1 };
        self.descend(tree, levels, |binder| binder.node(tree, scope))
    }

    /// Binds an expression that must be of the family of `wanted`.
    pub fn typed(&mut self, tree: &Tree, wanted: Type, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let value = self.expr(tree, scope)?;
        self.binding.coerce(value, wanted).map_err(|mistake| self.place(mistake, tree))
    }

    /// Binds a condition.
    pub fn condition(&mut self, tree: &Tree, scope: &mut Scope<'_>) -> Outcome<Expr> {
        Ok(self.typed(tree, Type::Boolean, scope)?.expr)
    }

    fn node(&mut self, tree: &Tree, scope: &mut Scope<'_>) -> Outcome<Typed> {
        match tree {
            Tree::Identifier(column) => scope.resolve(None, &name(column)).or_else(|unknown| {
                self.binding.clock_function(&name(column)).filter(|_| column.quote_style.is_none()).ok_or(unknown)
            }),
            Tree::CompoundIdentifier(parts) if parts.len() > 1 => {
                scope.resolve(Some(&name(&parts[parts.len() - 2])), &name(&parts[parts.len() - 1]))
            }
            Tree::Nested(inner) => self.expr(inner, scope),
            Tree::Value(value) => self.constant(&value.value),
            Tree::TypedString(typed) => {
                let (text, ty) = (self.constant(&typed.value.value)?, type_of(&typed.data_type)?);
                self.binding.coerce(text, ty)
            }
            Tree::Interval(interval) => self.interval(interval, scope),
            Tree::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
                let value = self.expr(expr, scope)?;
                match data_type.to_string().strip_prefix("INTERVAL") {
                    Some(unit) => self.interval_of(value, unit.split_whitespace().next()),
                    None => self.binding.cast(value, type_of(data_type)?),
                }
            }
            Tree::UnaryOp { op: UnaryOperator::Not, expr } => Ok(boolean(negate(true, self.condition(expr, scope)?))),
            // The least integer has no positive counterpart to negate.
            Tree::UnaryOp { op: UnaryOperator::Minus, expr }
                if let Tree::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = &**expr
                    && digits.parse() == Ok(i64::MIN.unsigned_abs()) =>
            {
                Ok(Typed::new(literal(i64::MIN), Type::BigInt))
            }
            Tree::UnaryOp { op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                let value = self.expr(expr, scope)?;
                self.binding.signed(value, *sign == UnaryOperator::Minus)
            }
            Tree::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.chain(tree, op, scope),
            Tree::BinaryOp { left, op, right } => {
                let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
                self.binding.binary(left, op, right)
            }
            Tree::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), scope)
            }
            Tree::Subquery(query) => self.scalar_subquery(query, scope),
            Tree::Function(function) => self.function(function, scope),
            _ => match self.predicate(tree, scope)? {
                Some(condition) => Ok(boolean(condition)),
                None => self.special_form(tree, scope),
            },
        }
    }

    fn predicate(&mut self, tree: &Tree, scope: &mut Scope<'_>) -> Outcome<Option<Expr>> {
        use Tree::*;
        let is_not = matches!(tree, IsNotNull(_) | IsNotUnknown(_) | IsNotTrue(_) | IsNotFalse(_) | IsDistinctFrom(..));
        let (negated, condition) = match tree {
            IsNull(inner) | IsNotNull(inner) | IsUnknown(inner) | IsNotUnknown(inner) => {
                (is_not, same(self.expr(inner, scope)?.expr, NULL))
            }
            IsTrue(inner) | IsNotTrue(inner) => (is_not, same(self.condition(inner, scope)?, literal(true))),
            IsFalse(inner) | IsNotFalse(inner) => (is_not, same(self.condition(inner, scope)?, literal(false))),
            IsDistinctFrom(left, right) | IsNotDistinctFrom(left, right) => {
                let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
                let [left, right] = self.binding.comparable(left, Comparison::Equal, right)?;
                (is_not, same(left, right))
            }
            Between { expr, negated, low, high } => {
                let (value, low, high) = (self.expr(expr, scope)?, self.expr(low, scope)?, self.expr(high, scope)?);
                let above = self.binding.compare(&value, Comparison::GreaterEqual, low)?;
                (*negated, Expr::And([above, self.binding.compare(&value, Comparison::LessEqual, high)?].into()))
            }
            In { expr, target: InTarget::List(items), negated, .. } => (*negated, self.in_list(expr, items, scope)?),
            In { expr, target: InTarget::Subquery(query), negated, .. } => {
                (*negated, self.in_subquery(expr, query, scope)?)
            }
            Exists { subquery, negated } => (*negated, self.exists(subquery, scope)?),
            Like { negated, any: false, expr, pattern, escape_char }
            | ILike { negated, any: false, expr, pattern, escape_char } => {
                let fold = |text| if matches!(tree, ILike { .. }) { named("lower", [text]) } else { text };
                let parts = [expr, pattern].into_iter().chain(escape_char);
                let parts = parts.map(|part| Ok(fold(self.typed(part, Type::TEXT, scope)?.expr)));
                (*negated, call(&text::LIKE, parts.collect::<Outcome<Vec<_>>>()?))
            }
            _ => return Ok(None),
        };
        Ok(Some(negate(negated, condition)))
    }

    fn constant(&mut self, value: &ast::Value) -> Outcome<Typed> {
        Ok(match value {
            ast::Value::Null => Typed::new(NULL, Type::Null),
            ast::Value::Boolean(flag) => boolean(literal(*flag)),
            ast::Value::SingleQuotedString(text) => Typed::new(literal(text.as_str()), Type::TEXT),
            ast::Value::HexStringLiteral(digits) => {
                self.binding.coerce(Typed::new(literal(digits.as_str()), Type::TEXT), Type::Binary)?
            }
            ast::Value::Number(digits, _) => number(digits)?,
            ast::Value::Placeholder(written) => self.binding.placeholder(written)?,
            other => return Err(Mistake::unsupported(format!("the literal `{:.60}`", other.to_string()))),
        })
    }

    /// `a AND b AND ...`, or the same with `OR`.
    fn chain(&mut self, tree: &Tree, connective: &BinaryOperator, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let parts = terms(tree, connective).into_iter().map(|part| self.condition(part, scope));
        let connective = if *connective == BinaryOperator::And { Expr::And } else { Expr::Or };
        Ok(boolean(Expr::connect(parts.collect::<Outcome<_>>()?, connective).unwrap_or(NULL)))
    }

    fn in_list(&mut self, tree: &Tree, items: &[Tree], scope: &mut Scope<'_>) -> Outcome<Expr> {
        let value = self.expr(tree, scope)?;
        let mut tests = Vec::new();
        for item in items {
            let bound = self.expr(item, scope)?;
            tests.push(
                self.binding.compare(&value, Comparison::Equal, bound).map_err(|mistake| self.place(mistake, item))?,
            );
        }
        let constant = |test: &Expr| match test.children() {
            [subject, Expr::Literal(item)] if *subject == value.expr => Some(item.clone()),
            _ => None,
        };
        Ok(match tests.iter().map(constant).collect::<Option<Vec<Value>>>().filter(|items| items.len() > 2) {
            Some(mut items) => {
                items.sort();
                call(&IN_SORTED, [value.expr, literal(items)])
            }
            None => Expr::connect(tests, Expr::Or).unwrap_or(literal(false)),
        })
    }

    fn case(
        &mut self,
        operand: Option<&Tree>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&Tree>,
        scope: &mut Scope<'_>,
    ) -> Outcome<Typed> {
        let operand = operand.map(|operand| self.expr(operand, scope)).transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for arm in arms {
            conditions.push(match &operand {
                Some(operand) => {
                    let value = self.expr(&arm.condition, scope)?;
                    self.binding.compare(operand, Comparison::Equal, value)?
                }
                None => self.condition(&arm.condition, scope)?,
            });
            results.push(self.expr(&arm.result, scope)?);
        }
        results.push(otherwise.map_or(Ok(Typed::new(NULL, Type::Null)), |otherwise| self.expr(otherwise, scope))?);
        let (mut results, ty) = self.binding.unify(results)?;
        let last = results.pop().unwrap_or(NULL);
        let arms = conditions.into_iter().zip(results).rev();
        Ok(Typed::new(arms.fold(last, |otherwise, (condition, then)| choose(condition, then, otherwise)), ty))
    }
}

/// The terms of a chain with one connective, which is parsed as deep as it is long.
pub(super) fn terms<'t>(mut tree: &'t Tree, connective: &BinaryOperator) -> Vec<&'t Tree> {
    let mut later = Vec::new();
    while let Tree::BinaryOp { left, op, right } = tree
        && op == connective
    {
        later.push(&**right);
        tree = left;
    }
    [tree].into_iter().chain(later.into_iter().rev()).collect()
}

/// The type that `sqlparser` has read, by the names that columns take.
fn type_of(data_type: &ast::DataType) -> Outcome<Type> {
    let written = data_type.to_string();
    let mut cursor = Cursor::new(Text::new(&written));
    let ty = Type::read(&mut cursor).map_err(Mistake::unplaced)?;
    if cursor.is_at_end() { Ok(ty) } else { Err(Mistake::unsupported(format!("the type `{written}`"))) }
}

/// A number with a point is a decimal, and one with an exponent is a float.
fn number(digits: &str) -> Outcome<Typed> {
    if let Ok(int) = digits.parse::<i64>() {
        return Ok(Typed::new(literal(int), if i32::try_from(int).is_ok() { Type::Integer } else { Type::BigInt }));
    }
    let float = digits.parse().ok().filter(|float: &f64| float.is_finite());
    let float = float.ok_or_else(|| Mistake::new(format!("the number {digits:.60} is out of range")))?;
    let scale = digits.split_once('.').filter(|_| !digits.contains(['e', 'E'])).map(|(_, fraction)| fraction.len());
    let ty = scale.filter(|&scale| scale > 0).map_or(Type::Double, |scale| Type::decimal(scale as u32));
    Ok(Typed::new(literal(float), ty))
}
