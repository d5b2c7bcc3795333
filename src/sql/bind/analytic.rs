//! Window functions, and calls of blocks.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits, WindowType};
use weir_operators::block::{self, Outputs, Registry};
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{Analytic, Frame, Over, Timed, Windowed, frame_length};

use super::function::Call;
use super::group::{Regrouping, aggregate_result};
use super::rank::{Ranked, ranking};
use super::{Binder, Binding, Demand, Scope, refuse};
use crate::sql::build::{NULL, field, literal};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Relation, Step, Typed};
use crate::sql::syntax::query::name;
use crate::sql::types::Type;

/// The window functions and blocks of one select.
#[derive(Default)]
pub struct Analytics {
    /// Each different window: its keys, and its functions.
    windows: Vec<(Vec<Expr>, Over)>,
    /// Each block: its keys, and its call.
    blocks: Vec<(Vec<Expr>, block::Call)>,
    /// Each different ranking.
    pub(super) ranks: Vec<Ranked>,
}

impl Analytics {
    /// Makes them functions of groups.
    pub(super) fn regroup(&mut self, regrouping: &Regrouping) -> Outcome<()> {
        for (keys, over) in &mut self.windows {
            let arguments =
                over.functions.iter_mut().flat_map(|function| [&mut function.argument, &mut function.extra]);
            keys.iter_mut().chain(arguments).try_for_each(|expr| regrouping.expr(expr))?;
        }
        for (keys, call) in &mut self.blocks {
            keys.iter_mut()
                .chain(call.arguments.iter_mut().map(|(_, expr)| expr))
                .try_for_each(|expr| regrouping.expr(expr))?;
        }
        self.ranks.iter_mut().try_for_each(|ranked| ranked.regroup(regrouping))
    }
}

/// The definition that a window's name stands for.
pub(super) fn specification<'w>(
    window: &'w WindowType,
    defined: &'w [ast::NamedWindowDefinition],
) -> Outcome<&'w ast::WindowSpec> {
    let wanted = match window {
        WindowType::NamedWindow(wanted) => name(wanted),
        WindowType::WindowSpec(spec @ ast::WindowSpec { window_name: None, .. }) => return Ok(spec),
        WindowType::WindowSpec(ast::WindowSpec { window_name: Some(wanted), partition_by, order_by, window_frame }) => {
            let extends = !partition_by.is_empty() || !order_by.is_empty() || window_frame.is_some();
            refuse([(extends, "a window that extends another")]).map(|()| name(wanted))?
        }
    };
    match defined.iter().find(|definition| name(&definition.0) == wanted).map(|definition| &definition.1) {
        Some(ast::NamedWindowExpr::WindowSpec(spec)) if spec.window_name.is_none() => Ok(spec),
        Some(_) => Err(Mistake::unsupported("a window that extends another")),
        None => {
            Err(Mistake::new(format!("there is no window `{wanted}`")).hint(format!("add WINDOW {wanted} AS (...)")))
        }
    }
}

impl Binder<'_, '_> {
    /// The keys and the frame of a window. Without a frame, it has all rows so far.
    pub(super) fn window(&mut self, window: &WindowType, scope: &mut Scope<'_>) -> Outcome<(Vec<Expr>, Option<Frame>)> {
        let Some(timing) = scope.timing.clone() else {
            return Err(Mistake::unsupported("OVER on a table").hint("a sliding window needs a stream"));
        };
        let spec = specification(window, scope.windows)?;
        let keys = spec.partition_by.iter().map(|key| Ok(self.expr(key, scope)?.expr)).collect::<Outcome<_>>()?;
        for key in &spec.order_by {
            let ascends = matches!(key.options.sort, None | Some(ast::OrderBySort::Asc));
            if !ascends || self.expr(&key.expr, scope)?.expr != timing.time {
                let mistake = Mistake::unsupported("a window in any order but that of ROWTIME");
                return Err(
                    self.place(mistake.hint("a subquery can make a column the rowtime: `taken AS ROWTIME`"), &key.expr)
                );
            }
        }
        let implied = (!spec.order_by.is_empty()).then_some(Frame { range: true, length: None });
        Ok((keys, spec.window_frame.as_ref().map(|frame| self.frame(frame)).transpose()?.or(implied)))
    }

    fn frame(&mut self, frame: &ast::WindowFrame) -> Outcome<Frame> {
        let ends_elsewhere = !matches!(frame.end_bound, None | Some(WindowFrameBound::CurrentRow));
        refuse([
            (frame.units == WindowFrameUnits::Groups, "a window of GROUPS"),
            (
                ends_elsewhere || matches!(frame.start_bound, WindowFrameBound::Following(_)),
                "a window that does not end at the CURRENT ROW (FOLLOWING, or an earlier end)",
            ),
        ])?;
        let range = frame.units == WindowFrameUnits::Range;
        let length = match &frame.start_bound {
            WindowFrameBound::Preceding(None) => None,
            WindowFrameBound::Preceding(Some(tree)) => Some(self.length(tree, range)?),
            _ => Some(literal(0)),
        };
        Ok(Frame { range, length })
    }

    /// An interval if `range`, and otherwise a count. It may read variables, and must not be negative.
    pub(super) fn length(&mut self, tree: &ast::Expr, range: bool) -> Outcome<Expr> {
        let length = self.typed(tree, if range { Type::Interval } else { Type::BigInt }, &mut Scope::default())?.expr;
        let checked = self.binding.demand(&length, |value| frame_length(value.cell()).map(drop));
        checked.map(|()| length).map_err(|mistake| self.place(mistake, tree))
    }

    /// `function(...) OVER window`.
    pub(super) fn analytic(&mut self, call: &Call<'_>, window: &WindowType, scope: &mut Scope<'_>) -> Outcome<Typed> {
        refuse([(call.distinct, "DISTINCT in a window function")])?;
        if let Some(function) = ranking(&call.name) {
            return self.rank(function, call, window, scope);
        }
        let mut analytics = take_analytics(call, scope)?;
        let (keys, frame) = self.window(window, scope)?;
        let frame = frame.unwrap_or(Frame { range: false, length: None });
        let (function, argument, extra) = self.windowed(call, &frame, scope)?;
        let name = self.binding.field(&call.name);
        let result = match function {
            Analytic::Aggregate(function) => aggregate_result(function, argument.ty, &name),
            _ => Typed::new(field(&name), argument.ty),
        };
        let windowed = Windowed { name, function, argument: argument.expr, extra };
        match analytics.windows.iter_mut().find(|(known, over)| *known == keys && over.frame == frame) {
            Some((_, over)) => over.functions.push(windowed),
            None => analytics.windows.push((keys, Over { frame, functions: vec![windowed], release: NULL })),
        }
        scope.analytics = Some(analytics);
        Ok(result)
    }

    /// The function of a call over a window, with its argument and its extra.
    fn windowed(&mut self, call: &Call<'_>, frame: &Frame, scope: &mut Scope<'_>) -> Outcome<(Analytic, Typed, Expr)> {
        if let Some((function, argument)) = self.folded(call, scope)? {
            return Ok((Analytic::Aggregate(function), argument, NULL));
        }
        refuse([(call.filter.is_some(), "FILTER outside an aggregate")])?;
        let tree = |index: usize| call.arguments.get(index).map(|(_, tree)| *tree);
        match call.name.as_str() {
            "LAG" => {
                call.check_count(1, 3)?;
                let offset = tree(1).map_or(Ok(literal(1)), |offset| self.length(offset, false))?.constant();
                let offset = offset.and_then(|offset| offset.ok()?.cell().as_i64());
                let offset =
                    offset.ok_or_else(|| Mistake::unsupported("a LAG whose offset is not a constant"))? as usize;
                let values = [tree(0), tree(2)].into_iter().flatten().map(|tree| self.expr(tree, scope));
                let values = values.collect::<Outcome<_>>()?;
                let (mut values, ty) = self.binding.unify(values)?;
                let lag = Analytic::Lag { offset, skips_nulls: call.skips_nulls == Some(true) };
                Ok((lag, Typed::new(values.remove(0), ty), values.pop().unwrap_or(NULL)))
            }
            "EXP_AVG" => {
                call.check_count(2, 2)?;
                refuse([(frame.length.is_none(), "EXP_AVG over an unbounded window")])?;
                let value = self.typed(call.arguments[0].1, Type::Double, scope)?.expr;
                Ok((Analytic::DecayingMean, Typed::new(value, Type::Double), self.length(call.arguments[1].1, true)?))
            }
            other => Err(Mistake::unsupported(format!("the window function `{other}`"))),
        }
    }

    /// `block.name[.output](arguments) [OVER (PARTITION BY keys)]`.
    pub(super) fn block(
        &mut self,
        call: &Call<'_>,
        window: Option<&WindowType>,
        scope: &mut Scope<'_>,
    ) -> Outcome<Typed> {
        let mut analytics = take_analytics(call, scope)?;
        let (keys, frame) = window.map(|window| self.window(window, scope)).transpose()?.unwrap_or_default();
        refuse([
            (scope.timing.is_none(), "a block on a table"),
            (frame.is_some_and(|frame| frame.length.is_some()), "a frame on a block"),
            (!call.is_plain(), "DISTINCT or FILTER on a block"),
        ])?;
        let mut arguments = Vec::new();
        for (label, tree) in &call.arguments {
            arguments.push((label.as_ref().map(|label| label.to_lowercase().into()), self.expr(tree, scope)?.expr));
        }
        let path = call.name.to_lowercase();
        let mut parts = path.splitn(3, '.').skip(1).map(Name::from);
        let (name, result) = (parts.next().unwrap_or_default(), self.binding.field(&path));
        let outputs = match parts.next() {
            Some(output) => Outputs::Named(vec![(output, result.clone())]),
            None => Outputs::First(result.clone()),
        };
        analytics.blocks.push((keys, block::Call { name, arguments, outputs }));
        analytics.blocks.last().map(|(_, call)| bind_block(call)).transpose()?;
        scope.analytics = Some(analytics);
        Ok(Typed::new(field(&result), Type::Any))
    }
}

/// Takes the list out of the scope while a call's own arguments are bound, which must not add to it.
pub(super) fn take_analytics(call: &Call<'_>, scope: &mut Scope<'_>) -> Outcome<Analytics> {
    scope.analytics.take().ok_or_else(|| {
        Mistake::new(format!("{} cannot stand here", call.name)).hint("compute it in the select list of a subquery")
    })
}

fn bind_block(call: &block::Call) -> Outcome<block::Bound> {
    Registry::default().bind(call).map_err(|error| match &error.unknown {
        Some((name, known)) => Mistake::new(&error.message).suggest(name, known.iter().map(Name::as_str)),
        None => Mistake::new(error.message),
    })
}

impl Binding<'_> {
    /// Adds the steps of window functions and blocks. The windows that hold rows back come last.
    pub(super) fn analyse(&mut self, mut relation: Relation, mut analytics: Analytics) -> Outcome<Relation> {
        let mut assignments = Vec::new();
        analytics.windows.sort_by_key(|(_, over)| over.frame.range);
        for (keys, over) in &mut analytics.windows {
            let arguments =
                over.functions.iter_mut().flat_map(|function| [&mut function.argument, &mut function.extra]);
            for expr in keys.iter_mut().chain(arguments).filter(|expr| !matches!(expr, Expr::Literal(_))) {
                *expr = field(&self.assign("argument", expr.clone(), &mut assignments));
            }
        }
        relation = relation.then(Step::Map(assignments));
        let timing = relation.timing_or_finite();
        let mut steps: Vec<_> = analytics
            .windows
            .into_iter()
            .map(|(keys, operation)| Timed { keys, timing: timing.clone(), operation })
            .collect();
        let waiting = steps.split_off(steps.partition_point(|over| !over.operation.frame.range));
        relation = steps.into_iter().map(Step::Over).fold(relation, Relation::then);
        for (keys, call) in analytics.blocks {
            let bound = bind_block(&call)?;
            let demands = bound
                .checks
                .iter()
                .map(|(name, check)| Demand(Expr::Variable(name.clone(), None), Some(check.clone())));
            self.demands.extend(demands);
            relation = relation.then(Step::Block(keys, bound));
        }
        Ok(waiting.into_iter().map(Step::Over).fold(relation, Relation::then))
    }
}
