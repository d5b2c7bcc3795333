//! Calls of scalar functions, among them the mappers of the original language.

use weir_operators::clause::Check;
use weir_operators::data::Value;
use weir_operators::expr::{Expr, Function, function};

use super::Lowering;
use super::arguments::same_name;
use crate::wisdom::ast::{self, Call, ExprKind};

/// The mappers that convert numbers.
pub const NUMERIC_CASTS: [&str; 4] = ["int", "long", "double", "float"];

/// The callable names that are not in the table of functions.
const FORMS: [&str; 5] = ["if", "now", "rename", "copy", "constant"];

/// The mappers of the original engine that call outside code.
const OUTSIDE: [&str; 4] = ["http", "grpc", "tensorFlow", "toOneHot"];

impl Lowering<'_> {
    pub(super) fn call(&mut self, call: &Call) -> Option<Expr> {
        let ast::Name { text: name, span } = &call.name;
        if let Some(form) = FORMS.into_iter().find(|form| same_name(form, name)) {
            return self.form(form, call);
        }
        let Some(function) = function::all().find(|function| same_name(function.name, name)) else {
            return self.unknown_function(&call.name);
        };
        let arguments = match function.name {
            "format_time" => self.mapper_arguments(call, &["attr", "zone", "format"]),
            name if NUMERIC_CASTS.contains(&name) || matches!(name, "bool" | "len") => {
                self.mapper_arguments(call, &["attr"])
            }
            _ => self.plain_arguments(function, call),
        };
        self.apply(function, arguments?, *span)
    }

    fn unknown_function(&mut self, ast::Name { text: name, span }: &ast::Name) -> Option<Expr> {
        if OUTSIDE.contains(&name.as_str()) {
            let hint = "send events out with @sink, or use a closure of the Rust API";
            return self.report.fail(*span, format!("the mapper `{name}` is not supported"), hint);
        }
        let hint = match name.as_str() {
            "min" | "max" => "least(a, b) and greatest(a, b) compare values; over events, use `aggregate`",
            "sum" | "count" | "avg" => "over events, use `aggregate`",
            _ => {
                let known = function::all().map(|function| function.name).chain(FORMS);
                return self.report.unknown("function", (name, *span), known, "docs/functions.md lists them");
            }
        };
        self.report.fail(*span, format!("`{name}` is an aggregate, not a function"), hint)
    }

    fn form(&mut self, form: &str, call: &Call) -> Option<Expr> {
        match form {
            "now" => self.bind(call, &[], 0).map(|_| Expr::Now),
            "constant" => self.bind(call, &["value"], 1).and_then(|bound| self.expression(bound[0]?)),
            "if" => {
                let bound = self.bind(call, &["condition", "then", "else"], 2)?;
                let otherwise = bound[2].map_or(Some(Expr::Literal(Value::Null)), |it| self.expression(it));
                let (condition, then) = (self.condition(bound[0]?), self.expression(bound[1]?));
                Some(Expr::If(Box::new([condition?, then?, otherwise?])))
            }
            _ => self.mapper_arguments(call, &["attr"])?.pop(),
        }
    }

    /// The arguments of a mapper: an attribute, and perhaps a zone and a format.
    fn mapper_arguments(&mut self, call: &Call, parameters: &[&str]) -> Option<Vec<Expr>> {
        let bound = self.bind(call, parameters, 1)?;
        let given = bound.iter().rposition(Option::is_some)?;
        self.each(bound[..=given].iter().enumerate(), |this, argument| match argument {
            (0, Some(attribute)) => this.attribute(attribute),
            (_, Some(setting)) => this.expression(setting),
            (_, None) => Some(Expr::Literal("UTC".into())),
        })
    }

    fn plain_arguments(&mut self, function: &Function, Call { name, arguments }: &Call) -> Option<Vec<Expr>> {
        if let Some(named) = arguments.iter().find_map(|argument| argument.name.as_ref()) {
            return self.report.fail(
                named.span,
                format!("`{}` takes no names", name.text),
                "give arguments by position",
            );
        }
        if !function.arity.contains(&arguments.len()) {
            let wanted = match (*function.arity.start(), *function.arity.end()) {
                (least, most) if least == most => least.to_string(),
                (least, usize::MAX) => format!("{least} or more"),
                (least, most) => format!("{least} to {most}"),
            };
            let message = format!("wrong number of arguments for `{}`: {}", name.text, arguments.len());
            return self.report.fail(name.span, message, format!("it takes {wanted}"));
        }
        let lowered = self.each(arguments, |this, argument| this.expression(&argument.value))?;
        if let Some(ast::Expr { kind: ExprKind::Literal(Value::Str(text)), span }) =
            arguments.first().map(|it| &it.value)
            && lowered.iter().all(|argument| matches!(argument, Expr::Literal(_)))
            && text.chars().all(|c| c.is_alphabetic() || c == '_')
        {
            let message = format!("`{}` is given the text '{text}', not an attribute", name.text);
            self.warn(*span, message, "to read an attribute, leave out the quotes");
        }
        Some(lowered)
    }

    /// A function of lowered arguments. One of constants is worked out now.
    pub(super) fn apply(&mut self, function: &'static Function, arguments: Vec<Expr>, span: ast::Span) -> Option<Expr> {
        for (argument, check) in function.checked(&arguments) {
            self.demand(argument, span, Check::new(move |value| check(value.cell())))?;
        }
        let constant = arguments.iter().all(|argument| matches!(argument, Expr::Literal(_)));
        let call = Expr::Call(function, arguments);
        match constant.then(|| call.constant()).flatten() {
            Some(Ok(value)) => Some(Expr::Literal(value)),
            Some(Err(cause)) => {
                self.report.fail(span, cause, "this fails for every event; an attribute takes no quotes")
            }
            None => Some(call),
        }
    }
}
