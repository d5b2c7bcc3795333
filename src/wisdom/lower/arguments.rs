//! Matches the arguments of a call, given by position or by name, to the parameters of what is called.

use weir_operators::data::Value;
use weir_operators::expr::Expr;

use super::Lowering;
use crate::wisdom::ast::{self, Argument, Call, ExprKind};

/// Whether two names differ in nothing but case and underscores, as `formatTime` and `format_time` do.
pub fn same_name(a: &str, b: &str) -> bool {
    let letters = |name| str::chars(name).filter(|c| *c != '_').flat_map(char::to_lowercase);
    letters(a).eq(letters(b))
}

/// The attribute that an argument names, with or without quotes.
pub fn attribute_name(argument: &ast::Expr) -> Option<&str> {
    match &argument.kind {
        ExprKind::Field(name) => Some(name),
        ExprKind::Literal(Value::Str(name)) => Some(name),
        _ => None,
    }
}

impl Lowering<'_> {
    /// The argument for each of `parameters`, of which the first `required` must have one.
    pub(super) fn bind<'e>(
        &mut self,
        call: &'e Call,
        parameters: &[&str],
        required: usize,
    ) -> Option<Vec<Option<&'e ast::Expr>>> {
        let callee = &call.name.text;
        let usage = || format!("it is {callee}({})", parameters.join(", "));
        let mut bound = vec![None; parameters.len()];
        let (named, positional): (Vec<_>, Vec<_>) = call.arguments.iter().partition(|it| it.name.is_some());
        self.each(named.into_iter().chain(positional), |this, Argument { name, value }| {
            let slot = match name {
                Some(name) => parameters.iter().position(|known| same_name(known, &name.text)).or_else(|| {
                    this.report.unknown("argument", (&name.text, name.span), parameters.iter().copied(), usage())
                })?,
                None => bound
                    .iter()
                    .position(Option::is_none)
                    .or_else(|| this.report.fail(value.span, format!("`{callee}` has too many arguments"), usage()))?,
            };
            if let (Some(_), Some(name)) = (bound[slot].replace(value), name) {
                this.twice("argument", name);
            }
            Some(())
        })?;
        match parameters.iter().zip(&bound).take(required).find(|(_, argument)| argument.is_none()) {
            Some((lacking, _)) => self.report.fail(call.name.span, format!("`{callee}` needs `{lacking}`"), usage()),
            None => Some(bound),
        }
    }

    /// An argument that is computed from the event. A string there names an attribute.
    pub(super) fn attribute(&mut self, argument: &ast::Expr) -> Option<Expr> {
        attribute_name(argument).map(|name| Expr::Field(name.into())).or_else(|| self.expression(argument))
    }
}
