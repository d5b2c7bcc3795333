//! Conversions: those that are written, and those that operators and functions make by themselves.
//!
//! Only a string literal or a bare variable changes its family without a cast: it takes the type that its place needs.

use weir_operators::data::Value;
use weir_operators::expr::Expr;

use super::{Binding, Demand};
use crate::sql::build::literal;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::ColumnDef;
use crate::sql::relation::Typed;
use crate::sql::types::Type;

impl Typed {
    /// Whether it is text that takes the type that its place needs.
    pub(super) fn is_open(&self) -> bool {
        self.ty == Type::TEXT && matches!(self.expr, Expr::Literal(_) | Expr::Variable(..))
    }

    /// Whether it is a parameter that was given as an integer. That is open too, but as a number it stays an integer.
    pub(super) fn is_open_integer(&self) -> bool {
        self.ty == Type::TEXT && matches!(self.expr, Expr::Literal(Value::Int(_)))
    }

    /// Itself, with the digits of an [open integer](Typed::is_open_integer) as text.
    fn spelt(self) -> Typed {
        match &self.expr {
            Expr::Literal(int) if self.is_open_integer() => Typed::new(literal(int.to_string()), self.ty),
            _ => self,
        }
    }
}

impl Binding<'_> {
    /// `CAST(value AS ty)`.
    pub(super) fn cast(&mut self, value: Typed, ty: Type) -> Outcome<Typed> {
        let value = value.spelt();
        if let Some(variable) = (!ty.is_text()).then(|| self.reread(&value, ty)).flatten() {
            return Ok(variable);
        }
        let Some(expr) = ty.cast(value.expr, value.ty) else {
            return Err(Mistake::new(format!("{} cannot be cast to {ty}", value.ty)));
        };
        self.must_convert(&expr);
        Ok(Typed { expr, ty, monotone: value.monotone.filter(|_| ty == value.ty) })
    }

    /// A value as one of the family of `wanted`, whose own type it keeps if it has one.
    pub fn coerce(&mut self, value: Typed, wanted: Type) -> Outcome<Typed> {
        if value.is_open_integer() && wanted.is_number() {
            return Ok(Typed { ty: Type::BigInt, ..value });
        }
        let value = value.spelt();
        if value.is_open() && !wanted.is_text() && !matches!(wanted, Type::Null | Type::Any) {
            if let Some(variable) = self.reread(&value, wanted) {
                return Ok(variable);
            }
            let text = value.expr.constant().and_then(Result::ok).unwrap_or_default();
            return Ok(Typed::new(Expr::Literal(wanted.parse(text).map_err(Mistake::new)?), wanted));
        }
        match (value.ty, wanted.common(value.ty)) {
            (Type::Null | Type::Any, _) => self.convert(value, wanted),
            (_, Some(_)) => Ok(value),
            (found, None) => {
                let family = if wanted.is_number() { "a number".into() } else { wanted.to_string() };
                Err(Mistake::new(format!("expected {family}, but this is {found}")).hint("CAST converts it"))
            }
        }
    }

    /// A value that is bound for a column of some type, which it takes if it has none of its own.
    pub(super) fn expect(&mut self, value: Typed, column: Option<&Type>) -> Outcome<Typed> {
        match column {
            Some(&ty) if value.is_open() => self.coerce(value, ty),
            _ => Ok(value),
        }
    }

    /// A value as a whole number.
    pub(super) fn whole(&mut self, value: Typed) -> Outcome<Expr> {
        match self.coerce(value, Type::BigInt)? {
            value if value.ty.scale() == Some(0) => Ok(value.expr),
            value => Err(Mistake::new(format!("expected an integer, but this is {}", value.ty)).hint("CAST rounds it")),
        }
    }

    /// A value of the family of `ty` in exactly that type.
    pub(super) fn convert(&mut self, value: Typed, ty: Type) -> Outcome<Typed> {
        let value = value.spelt();
        let is_widening = ty == Type::BigInt && value.ty.scale() == Some(0);
        if is_widening || ty == Type::Timestamp && value.ty.is_instant() {
            return Ok(Typed { ty, ..value });
        }
        let expr = ty.convert(value.expr, value.ty);
        Ok(Typed::new(expr.ok_or_else(|| Mistake::new(format!("{} does not convert to {ty}", value.ty)))?, ty))
    }

    /// A value as that of a column of a stream or table.
    pub fn store(&mut self, value: Typed, column: &ColumnDef) -> Outcome<Expr> {
        let found = value.ty;
        if !value.is_open() && column.ty.common(found).is_none() {
            let mistake = Mistake::new(format!("the column {} is {}, but is given {found}", column.name, column.ty));
            return Err(mistake.hint("CAST converts it"));
        }
        let value = self.coerce(value, column.ty).and_then(|value| self.convert(value, column.ty));
        let expr = value.map_err(|mistake| mistake.within(format!("column {}", column.name)))?.expr;
        self.must_convert(&expr);
        Ok(column.checked(expr))
    }

    /// The values in one type that holds them all.
    pub(super) fn unify(&mut self, values: Vec<Typed>) -> Outcome<(Vec<Expr>, Type)> {
        let mut ty = Type::Null;
        for value in values.iter().filter(|value| !value.is_open()) {
            ty = ty.common(value.ty).ok_or_else(|| {
                Mistake::new(format!("{ty} and {} do not go together", value.ty)).hint("CAST one of them")
            })?;
        }
        let ty = match ty {
            _ if !values.iter().any(Typed::is_open) => ty,
            _ if values.iter().all(|value| !value.is_open() || value.is_open_integer())
                && let Some(whole) = ty.common(Type::BigInt) =>
            {
                whole
            }
            Type::Null | Type::Char(_) | Type::Varchar(_) => Type::TEXT,
            _ if ty.is_number() => Type::Double,
            _ => ty,
        };
        let mut convert = |value| self.coerce(value, ty).and_then(|value| Ok(self.convert(value, ty)?.expr));
        Ok((values.into_iter().map(&mut convert).collect::<Outcome<_>>()?, ty))
    }

    /// Refuses the values of variables for which a conversion fails.
    fn must_convert(&mut self, expr: &Expr) {
        if matches!(expr, Expr::Call(..)) && expr.reads_variables() && !expr.reads_rows() {
            self.demands.push(Demand(expr.clone(), None));
        }
    }
}

impl ColumnDef {
    /// A value for this column, which rejects the row if it is null and must not be.
    pub fn checked(&self, value: Expr) -> Expr {
        use weir_operators::expr::function::sql::NOT_NULL;
        if self.required { crate::sql::build::call(&NOT_NULL, [value]) } else { value }
    }
}
