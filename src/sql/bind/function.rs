//! Calls of scalar functions, and the forms that have a syntax of their own, such as `SUBSTRING(s FROM 2)`.

use sqlparser::ast::{self, CeilFloorKind, DateTimeField, Expr as Tree, FunctionArg, FunctionArgExpr, TrimWhereField};
use weir_operators::data::Name;
use weir_operators::expr::function::sql::{cast, text, time};
use weir_operators::expr::{Comparison, Expr, Function, function};

use super::group::aggregator_names;
use super::time::plus;
use super::{Binder, Binding, Scope, refuse};
use crate::sql::build::{NULL, call, choose, literal, named, same};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::Typed;
use crate::sql::syntax::query::name;
use crate::sql::types::Type::{self, BigInt, Double, Timestamp};

const TEXT: Type = Type::TEXT;

/// The functions that both languages define alike: the name, the shared function, the parameters, and the result.
const SHARED: &[(&str, &str, &[Type], Type)] = &[
    ("EXP", "exp", &[Double], Double),
    ("LN", "ln", &[Double], Double),
    ("LOG10", "log10", &[Double], Double),
    ("LOG2", "log2", &[Double], Double),
    ("SQRT", "sqrt", &[Double], Double),
    ("POWER", "pow", &[Double, Double], Double),
    ("POW", "pow", &[Double, Double], Double),
    ("SIGN", "sign", &[Double], BigInt),
    ("SIN", "sin", &[Double], Double),
    ("COS", "cos", &[Double], Double),
    ("TAN", "tan", &[Double], Double),
    ("ASIN", "asin", &[Double], Double),
    ("ACOS", "acos", &[Double], Double),
    ("ATAN", "atan", &[Double], Double),
    ("ATAN2", "atan2", &[Double, Double], Double),
    ("RADIANS", "radians", &[Double], Double),
    ("DEGREES", "degrees", &[Double], Double),
    ("PI", "pi", &[], Double),
    ("UPPER", "upper", &[TEXT], TEXT),
    ("LOWER", "lower", &[TEXT], TEXT),
    ("LTRIM", "ltrim", &[TEXT], TEXT),
    ("RTRIM", "rtrim", &[TEXT], TEXT),
    ("CHAR_LENGTH", "length", &[TEXT], BigInt),
    ("CHARACTER_LENGTH", "length", &[TEXT], BigInt),
    ("LENGTH", "length", &[TEXT], BigInt),
    ("REPLACE", "replace", &[TEXT, TEXT, TEXT], TEXT),
    ("STARTS_WITH", "starts_with", &[TEXT, TEXT], Type::Boolean),
    ("REGEX_EXTRACT", "regex_extract", &[TEXT, TEXT, BigInt], TEXT),
];

/// The other functions, each with its least and greatest number of arguments.
const OWN: &[(&str, usize, usize)] = &[
    ("ABS", 1, 1),
    ("ROUND", 1, 2),
    ("MOD", 2, 2),
    ("COALESCE", 1, 200),
    ("NULLIF", 2, 2),
    ("LEAST", 1, usize::MAX),
    ("GREATEST", 1, usize::MAX),
    ("CONCAT", 1, usize::MAX),
    ("REGEX_REPLACE", 3, 5),
    ("SPLIT_PART", 3, 3),
    ("MONOTONIC", 1, 1),
    ("UNIX_TIMESTAMP", 1, 1),
    ("TO_TIMESTAMP", 1, 1),
    ("TSDIFF", 2, 2),
    ("CHAR_TO_TIMESTAMP", 2, 2),
    ("CHAR_TO_DATE", 2, 2),
    ("CHAR_TO_TIME", 2, 2),
    ("TIMESTAMP_TO_CHAR", 2, 2),
    ("DATE_TO_CHAR", 2, 2),
];

/// The clock functions, each with its type.
const CLOCKS: [(&str, Type); 7] = [
    ("CURRENT_ROW_TIMESTAMP", Timestamp),
    ("CURRENT_TIMESTAMP", Timestamp),
    ("LOCALTIMESTAMP", Timestamp),
    ("NOW", Timestamp),
    ("CURRENT_DATE", Type::Date),
    ("CURRENT_TIME", Type::Time),
    ("LOCALTIME", Type::Time),
];

/// A call, taken apart.
pub(super) struct Call<'t> {
    pub name: Name,
    /// The arguments, each with its name if it has one. `COUNT(*)` has none.
    pub arguments: Vec<(Option<Name>, &'t Tree)>,
    pub distinct: bool,
    pub skips_nulls: Option<bool>,
    pub filter: Option<&'t Tree>,
}

impl<'t> Call<'t> {
    pub fn new(function: &'t ast::Function) -> Outcome<Call<'t>> {
        let parts: Vec<_> = function.name.0.iter().filter_map(|part| part.as_ident().map(name)).collect();
        let ignores = |treatment: &ast::NullTreatment| *treatment == ast::NullTreatment::IgnoreNulls;
        let mut call = Call {
            name: parts.join(".").into(),
            arguments: Vec::new(),
            distinct: false,
            skips_nulls: function.null_treatment.as_ref().map(ignores),
            filter: function.filter.as_deref(),
        };
        refuse([(!function.within_group.is_empty(), "WITHIN GROUP")])?;
        let ast::FunctionArguments::List(list) = &function.args else { return Ok(call) };
        call.distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        for clause in &list.clauses {
            match clause {
                ast::FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => {
                    call.skips_nulls = Some(ignores(treatment))
                }
                other => return Err(Mistake::unsupported(format!("`{other}` in a call"))),
            }
        }
        for argument in &list.args {
            call.arguments.extend(match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if call.name == "COUNT" && list.args.len() == 1 => None,
                FunctionArg::Unnamed(FunctionArgExpr::Expr(tree)) => Some((None, tree)),
                FunctionArg::Named { name: label, arg: FunctionArgExpr::Expr(tree), .. } if call.is_block() => {
                    Some((Some(name(label)), tree))
                }
                other => return Err(Mistake::unsupported(format!("the argument `{other}`"))),
            });
        }
        Ok(call)
    }

    /// Whether it has nothing but arguments.
    pub fn is_plain(&self) -> bool {
        !self.distinct && self.filter.is_none()
    }

    fn is_block(&self) -> bool {
        self.name.starts_with("BLOCK.")
    }

    /// Makes sure that it has from `least` to `most` arguments.
    pub fn check_count(&self, least: usize, most: usize) -> Outcome<()> {
        let wanted = match most {
            _ if (least..=most).contains(&self.arguments.len()) => return Ok(()),
            usize::MAX => format!("at least {least}"),
            _ if least == most => least.to_string(),
            _ => format!("from {least} to {most}"),
        };
        Err(Mistake::new(format!("{} takes {wanted} arguments, not {}", self.name, self.arguments.len())))
    }
}

impl Binder<'_, '_> {
    /// A call of a scalar function, an aggregate, a window function or a block.
    pub(super) fn function(&mut self, function: &ast::Function, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let call = Call::new(function)?;
        if call.is_block() {
            return self.block(&call, function.over.as_ref(), scope);
        } else if let Some(window) = &function.over {
            return self.analytic(&call, window, scope);
        } else if let Some(aggregate) = self.aggregate(&call, scope)? {
            return Ok(aggregate);
        }
        refuse([(!call.is_plain(), "DISTINCT or FILTER outside an aggregate")])?;
        if let Some(bound) = self.window_bound(&call, scope)? {
            return Ok(bound);
        } else if let Some(&(_, shared, parameters, result)) = SHARED.iter().find(|known| known.0 == call.name) {
            call.check_count(parameters.len(), parameters.len())?;
            let arguments = self.arguments(call.arguments.iter().map(|(_, tree)| *tree), parameters, scope)?;
            let function = function::named(shared).ok_or_else(|| Mistake::unsupported(&call.name))?;
            return Ok(Typed::new(self.binding.checked_call(function, arguments)?, result));
        }
        let Some(&(_, least, most)) = OWN.iter().find(|known| known.0 == call.name) else {
            return self
                .binding
                .clock_function(&call.name)
                .filter(|_| call.arguments.is_empty())
                .ok_or_else(|| unknown(&call.name));
        };
        call.check_count(least, most)?;
        let values = call.arguments.iter().map(|(_, tree)| self.expr(tree, scope)).collect::<Outcome<_>>()?;
        self.binding.own_function(&call.name, values)
    }

    /// Binds each argument as its parameter, where `BIGINT` stands for any integer.
    fn arguments<'t>(
        &mut self,
        trees: impl IntoIterator<Item = &'t Tree>,
        parameters: &[Type],
        scope: &mut Scope<'_>,
    ) -> Outcome<Vec<Expr>> {
        let argument = |(tree, &ty): (&Tree, &Type)| {
            let value = self.typed(tree, ty, scope)?;
            if ty == BigInt {
                self.binding.whole(value).map_err(|mistake| self.place(mistake, tree))
            } else {
                Ok(value.expr)
            }
        };
        trees.into_iter().zip(parameters).map(argument).collect()
    }

    /// An expression that is neither an operator, a predicate nor a plain call.
    pub(super) fn special_form(&mut self, tree: &Tree, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let expr = match tree {
            Tree::Floor { expr, field: CeilFloorKind::DateTimeField(unit) }
            | Tree::Ceil { expr, field: CeilFloorKind::DateTimeField(unit) } => {
                let up = matches!(tree, Tree::Ceil { .. });
                if *unit != DateTimeField::NoDateTime {
                    return self.round_time(expr, &unit.to_string(), up, scope);
                }
                let value = self.typed(expr, Double, scope)?;
                return Ok(rounded(if up { "ceil" } else { "floor" }, value, None));
            }
            Tree::Extract { field, expr, .. } => return self.extract(&field.to_string(), expr, scope),
            Tree::Position { expr, r#in } => {
                let texts = self.arguments([&**r#in, expr], &[TEXT, TEXT], scope)?;
                return Ok(Typed::new(plus(named("index_of", texts), 1), BigInt));
            }
            Tree::Substring { expr, substring_from, substring_for, .. } => {
                let one = Tree::value(ast::Value::Number("1".into(), false));
                let trees =
                    [&**expr, substring_from.as_deref().unwrap_or(&one)].into_iter().chain(substring_for.as_deref());
                call(&text::SUBSTRING, self.arguments(trees, &[TEXT, BigInt, BigInt], scope)?)
            }
            Tree::Trim { expr, trim_where, trim_what, trim_characters: None } => {
                let mut texts =
                    self.arguments([&**expr].into_iter().chain(trim_what.as_deref()), &[TEXT, TEXT], scope)?;
                texts.resize(2, literal(" "));
                let ends =
                    [TrimWhereField::Trailing, TrimWhereField::Leading].map(|only| literal(*trim_where != Some(only)));
                call(&text::TRIM, texts.into_iter().chain(ends))
            }
            Tree::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let trees = [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref());
                call(&text::OVERLAY, self.arguments(trees, &[TEXT, TEXT, BigInt, BigInt], scope)?)
            }
            other => return Err(Mistake::unsupported(format!("`{:.60}`", other.to_string()))),
        };
        Ok(Typed::new(expr, TEXT))
    }
}

fn unknown(name: &str) -> Mistake {
    if ["LAG", "EXP_AVG"].contains(&name) || super::rank::ranking(name).is_some() {
        return Mistake::new(format!("{name} needs a window")).hint("write OVER (...) after it");
    }
    let scalars = SHARED.iter().map(|known| known.0).chain(OWN.iter().map(|known| known.0));
    Mistake::unsupported(format!("the function `{name}`")).suggest(name, scalars.chain(aggregator_names()))
}

/// The result of `floor`, `ceil` or `round`. An integer stays one, and any other number gives a float.
fn rounded(function: &'static str, value: Typed, digits: Option<Expr>) -> Typed {
    let result = match digits {
        Some(digits) if value.ty.scale() > Some(0) => call(&cast::ROUND, [value.expr, digits]),
        digits => named(function, [value.expr].into_iter().chain(digits)),
    };
    if value.ty.scale() == Some(0) { Typed::new(result, BigInt) } else { Typed::new(Double.admit(result), Double) }
}

impl Binding<'_> {
    /// A call whose constant or variable argument, such as a regex, is checked before any row comes.
    pub(super) fn checked_call(&mut self, function: &'static Function, arguments: Vec<Expr>) -> Outcome<Expr> {
        for (argument, check) in function.checked(&arguments) {
            self.demand(argument, move |value| check(value.cell()))?;
        }
        Ok(call(function, arguments))
    }

    /// The value of a clock function, if `name` is one.
    pub(super) fn clock_function(&self, name: &str) -> Option<Typed> {
        let (_, ty) = CLOCKS.into_iter().find(|(known, _)| *known == name)?;
        Some(Typed::new(ty.convert(self.clock(name == CLOCKS[0].0), Timestamp)?, ty))
    }

    /// One of [`OWN`], which has as many arguments as it takes.
    fn own_function(&mut self, name: &str, values: Vec<Typed>) -> Outcome<Typed> {
        if matches!(name, "COALESCE" | "LEAST" | "GREATEST" | "CONCAT") {
            return self.variadic(name, values);
        }
        let mut values = values.into_iter();
        let mut next = |default: Expr| values.next().unwrap_or(Typed::new(default, BigInt));
        let (first, second) = (next(NULL), next(literal(0)));
        Ok(match name {
            "ABS" => self.coerce(first, Double).map(|value| Typed::new(named("abs", [value.expr]), value.ty))?,

            "ROUND" => rounded("round", self.coerce(first, Double)?, Some(self.whole(second)?)),
            "MOD" => self.remainder(first, second)?,
            "NULLIF" => {
                Typed::new(choose(self.compare(&first, Comparison::Equal, second)?, NULL, first.expr), first.ty)
            }
            "REGEX_REPLACE" => {
                let texts = [first, second, next(NULL)].map(|value| Ok(self.coerce(value, TEXT)?.expr));
                let counts = [next(literal(1)), next(literal(0))].map(|value| self.whole(value));
                let arguments = texts.into_iter().chain(counts).collect::<Outcome<_>>()?;
                Typed::new(self.checked_call(&text::REGEX_REPLACE, arguments)?, TEXT)
            }
            "SPLIT_PART" => {
                let parts = [self.coerce(first, TEXT)?.expr, self.coerce(second, TEXT)?.expr, self.whole(next(NULL))?];
                Typed::new(self.checked_call(&text::SPLIT_PART, parts.into())?, TEXT)
            }
            "MONOTONIC" => self.monotonic(first)?,
            "UNIX_TIMESTAMP" => Typed { ty: BigInt, ..self.coerce(first, Timestamp)? },
            "TO_TIMESTAMP" => Typed { monotone: first.monotone.clone(), ..Typed::new(self.whole(first)?, Timestamp) },
            "TSDIFF" => self.difference(first, second)?,
            _ => self.with_pattern(name, first, second)?,
        })
    }

    fn variadic(&mut self, name: &str, values: Vec<Typed>) -> Outcome<Typed> {
        if name == "CONCAT" {
            let texts = values.into_iter().map(|value| Ok(self.convert(value, TEXT)?.expr));
            return Ok(Typed::new(named("concat", texts.collect::<Outcome<Vec<_>>>()?), TEXT));
        }
        let (values, ty) = self.unify(values)?;
        let expr = match name {
            "LEAST" => named("least", values),
            "GREATEST" => named("greatest", values),
            // A later value that fails rejects the row only if it is needed.
            _ => values.into_iter().rev().try_fold(NULL, |later, value| {
                let tested = self.copy(&Typed::new(value.clone(), ty))?.expr;
                Ok::<_, Mistake>(if later == NULL { value } else { choose(same(tested, NULL), later, value) })
            })?,
        };
        Ok(Typed::new(expr, ty))
    }

    /// `CHAR_TO_TIMESTAMP(pattern, text)`, `TIMESTAMP_TO_CHAR(pattern, time)` and their kin.
    fn with_pattern(&mut self, name: &str, pattern: Typed, value: Typed) -> Outcome<Typed> {
        let pattern = self.coerce(pattern, TEXT)?.expr;
        let layout = self.checked_call(&time::JAVA_PATTERN, vec![pattern])?;
        if name.ends_with("_TO_CHAR") {
            let time = self.coerce(value, Timestamp)?;
            let absent = same(self.copy(&time)?.expr, NULL);
            return Ok(Typed::new(
                choose(absent, NULL, named("format_time", [time.expr, literal("UTC"), layout])),
                TEXT,
            ));
        }
        let parts = [self.coerce(value, TEXT)?.expr, layout];
        let (parts, ty) = match name {
            "CHAR_TO_TIME" => {
                let [text, layout] = parts;
                let dated = |day: &str, part| call(&text::CONCATENATE, [literal(day), part]);
                ([dated("1970-01-01 ", text), dated("%F ", layout)], Type::Time)
            }
            _ => (parts, if name == "CHAR_TO_DATE" { Type::Date } else { Timestamp }),
        };
        self.convert(Typed::new(named("parse_time", parts), Timestamp), ty)
    }
}
