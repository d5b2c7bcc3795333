//! Aggregates, `GROUP BY` and `DISTINCT`.
//!
//! The select list is bound over the rows before grouping, with a field in place of each aggregate. A [`Regrouping`]
//! then puts a field in place of each key, and whatever still reads a row is a mistake.

use weir_operators::aggregate::Aggregator;
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{Group, Grouped, ROWTIME, Tile, Timed, Timing};

use super::function::Call;
use super::operator::rescaled;
use super::time::plus;
use super::{Binder, Binding, Scope, refuse};
use crate::sql::build::{NULL, choose, field, literal, named};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Column, Growth, Monotone, Plan, Relation, Step, Typed};
use crate::sql::types::Type;

const AGGREGATORS: [(&str, Aggregator); 13] = [
    ("COUNT", Aggregator::CountValues),
    ("SUM", Aggregator::Sum),
    ("AVG", Aggregator::Avg),
    ("MIN", Aggregator::Min),
    ("MAX", Aggregator::Max),
    ("FIRST_VALUE", Aggregator::First),
    ("LAST_VALUE", Aggregator::Last),
    ("STDDEV_POP", Aggregator::PopulationDeviation),
    ("STDDEV_SAMP", Aggregator::SampleDeviation),
    ("STDDEV", Aggregator::SampleDeviation),
    ("VAR_POP", Aggregator::PopulationVariance),
    ("VAR_SAMP", Aggregator::SampleVariance),
    ("VARIANCE", Aggregator::SampleVariance),
];

pub(super) fn aggregator_names<'a>() -> impl Iterator<Item = &'a str> {
    AGGREGATORS.iter().map(|(name, _)| *name)
}

/// The value of an aggregate whose result is in `name`, and whose argument has the type `argument`.
pub(super) fn aggregate_result(function: Aggregator, argument: Type, name: &Name) -> Typed {
    match (function, argument.scale()) {
        (Aggregator::CountValues, _) | (Aggregator::Avg, Some(0)) => Typed::new(field(name), Type::BigInt),
        // A sum that overflows has become a float, which this rejects.
        (Aggregator::Sum, Some(0)) => Typed::new(Type::BigInt.admit(field(name)), Type::BigInt),
        (Aggregator::Sum, Some(scale)) => rescaled(field(name), Type::decimal(scale)),
        (Aggregator::Min | Aggregator::Max | Aggregator::First | Aggregator::Last, _) => {
            Typed::new(field(name), argument)
        }
        _ => Typed::new(field(name), Type::Double),
    }
}

impl Binder<'_, '_> {
    /// The function and the argument of a call, if it is of an aggregate. Every aggregate skips nulls, so `COUNT(*)`
    /// counts a constant and `FILTER` makes the argument null.
    pub(super) fn folded(&mut self, call: &Call<'_>, scope: &mut Scope<'_>) -> Outcome<Option<(Aggregator, Typed)>> {
        use Aggregator::*;
        let Some(&(_, function)) = AGGREGATORS.iter().find(|(name, _)| *name == call.name) else { return Ok(None) };
        call.check_count(usize::from(function != CountValues), 1)?;
        refuse([(call.skips_nulls == Some(false), "RESPECT NULLS in an aggregate")])?;
        let mut value = match call.arguments.first() {
            None => Typed::new(literal(1), Type::Integer),
            Some((_, tree)) if matches!(function, CountValues | Min | Max | First | Last) => self.expr(tree, scope)?,
            Some((_, tree)) => self.typed(tree, Type::Double, scope)?,
        };
        if let Some(filter) = call.filter {
            value.expr = choose(self.condition(filter, scope)?, value.expr, NULL);
        }
        Ok(Some((function, value)))
    }

    /// The result of a call, if it is of an aggregate.
    pub(super) fn aggregate(&mut self, call: &Call<'_>, scope: &mut Scope<'_>) -> Outcome<Option<Typed>> {
        let Some((function, argument)) = self.folded(call, &mut scope.plain())? else { return Ok(None) };
        refuse([(call.distinct && scope.timing.is_some(), "DISTINCT in an aggregate of a stream")])?;
        let Some(aggregates) = &mut scope.aggregates else {
            let hint = "an aggregate belongs in the select list or in HAVING, outside any other aggregate";
            return Err(Mistake::new(format!("{} cannot stand here", call.name)).hint(hint));
        };
        let same = |known: &&Grouped| {
            (known.function, &known.argument, known.distinct) == (function, &argument.expr, call.distinct)
        };
        let name = aggregates.iter().find(same).map(|known| known.name.clone()).unwrap_or_else(|| {
            let name = self.binding.field(&call.name);
            aggregates.push(Grouped { name: name.clone(), function, argument: argument.expr, distinct: call.distinct });
            name
        });
        Ok(Some(aggregate_result(function, argument.ty, &name)))
    }
}

/// Turns expressions over rows into expressions over groups.
pub(super) struct Regrouping {
    /// What a group has in place of each key and of the rowtime.
    replacements: Vec<(Expr, Typed)>,
    /// The columns before grouping.
    ungrouped: Vec<Column>,
}

impl Regrouping {
    pub fn expr(&self, expr: &mut Expr) -> Outcome<()> {
        let replacement = |part: &Expr| self.replacements.iter().find(|(old, _)| old == part).map(|(_, new)| &new.expr);
        if let Some(new) = replacement(expr) {
            *expr = new.clone();
        } else if let Some(column) = self.ungrouped.iter().find(|column| column.value.expr == *expr) {
            let mistake = Mistake::new(format!("`{}` is not the same for all rows of a group", column.name));
            return Err(mistake.hint("add it to GROUP BY, or put it in an aggregate"));
        } else {
            expr.children_mut().iter_mut().try_for_each(|child| self.expr(child))?;
        }
        Ok(())
    }

    pub fn value(&self, value: &mut Typed) -> Outcome<()> {
        let whole = self.replacements.iter().find(|(old, _)| *old == value.expr);
        value.monotone = whole.and_then(|(_, new)| new.monotone.clone());
        self.expr(&mut value.expr)
    }
}

/// When the window that a row is in ends, and by which time.
pub(super) struct Closing {
    pub timing: Timing,
    pub end: Expr,
}

impl Closing {
    /// The one window of a finite relation.
    pub fn finite() -> Closing {
        Closing { timing: Timing::FINITE, end: literal(1) }
    }
}

impl Binding<'_> {
    /// The windows in which a value stays the same, if it follows time. If their length is a variable, the step that
    /// finds their bounds is added to `steps`, and the value becomes their start.
    pub(super) fn closing(&mut self, value: &mut Typed, steps: &mut Vec<Step>) -> Option<Closing> {
        let Monotone { timing, growth } = *value.monotone.clone()?;
        let end = match growth {
            Growth::Offset(_) => plus(timing.time.clone(), 1),
            Growth::Until(end) => end,
            Growth::Steps(offset, length) => {
                let bounds = [self.field("window start"), self.field("window end")];
                value.expr = field(&bounds[0]);
                let (time, end) = (plus(timing.time.clone(), offset), plus(field(&bounds[1]), offset.saturating_neg()));
                steps.push(Step::Tile(Tile { time, on_clock: !timing.own && offset == 0, length, bounds }));
                end
            }
        };
        Some(Closing { timing, end })
    }

    /// Groups a relation. What is left has no columns: the [`Regrouping`] says how to reach its fields.
    pub(super) fn group(
        &mut self,
        input: Relation,
        keys: Vec<Typed>,
        mut aggregates: Vec<Grouped>,
    ) -> Outcome<(Relation, Regrouping)> {
        let (mut steps, mut assignments, mut replacements) = (Vec::new(), Vec::new(), Vec::new());
        let (mut closings, mut labels, mut partition) = (Vec::<(Closing, usize)>::new(), Vec::new(), Vec::new());
        for mut key in keys {
            let written = key.expr.clone();
            let agrees =
                |monotone: &Monotone| closings.first().is_none_or(|(first, _)| first.timing == monotone.timing);
            key.monotone = key.monotone.filter(|monotone| input.timing.is_some() && agrees(monotone));
            let closing = self.closing(&mut key, &mut steps);
            let label = self.assign("key", key.expr, &mut assignments);
            match closing {
                Some(closing) => closings.push((closing, replacements.len())),
                None => partition.push(field(&label)),
            }
            replacements.push((written, Typed::new(field(&label), key.ty)));
            labels.push(label);
        }
        for aggregate in aggregates
            .iter_mut()
            .filter(|aggregate| input.timing.is_none() || !matches!(aggregate.argument, Expr::Literal(_)))
        {
            aggregate.argument = field(&self.assign("argument", aggregate.argument.clone(), &mut assignments));
        }
        let sole = if let [(_, key)] = closings[..] { Some(key) } else { None };
        let Closing { timing, end } = earliest(closings.into_iter().map(|(closing, _)| closing).collect(), &input)?;
        let mut plan = steps.into_iter().fold(input.plan, Plan::then).then(Step::Map(assignments));
        if labels.is_empty() {
            // A row without values, which no aggregate counts, makes sure that the one group exists.
            plan = Plan::Union(vec![plan, Plan::Values(Vec::new(), vec![Vec::new()])], None);
        }
        let rowtime = self.field(ROWTIME);
        let output = input.timing.as_ref().map(|_| Timing { time: field(&rowtime), own: timing.own });
        if let Some((before, after)) = input.timing.as_ref().zip(output.as_ref()) {
            let growth = Growth::Until(plus(after.time.clone(), 1));
            sole.into_iter().for_each(|key| {
                replacements[key].1.monotone = Some(Monotone { timing: after.clone(), growth: growth.clone() }.into())
            });
            replacements.push((before.time.clone(), Typed::rowtime(after)));
        }
        let group = Timed { keys: partition, timing, operation: Group { labels, aggregates, end, rowtime } };
        let grouped = Relation { plan: plan.then(Step::Group(group)), columns: Vec::new(), timing: output };
        Ok((grouped, Regrouping { replacements, ungrouped: input.columns }))
    }

    /// `SELECT DISTINCT`.
    pub(super) fn distinct(&mut self, input: Relation) -> Outcome<(Relation, Regrouping)> {
        let mut columns = input.columns.clone();
        let (relation, regrouping) =
            self.group(input, columns.iter().map(|column| column.value.clone()).collect(), Vec::new())?;
        columns.iter_mut().try_for_each(|column| regrouping.value(&mut column.value))?;
        Ok((Relation { columns, ..relation }, regrouping))
    }
}

/// The closing of a group whose keys have these.
fn earliest(mut closings: Vec<Closing>, input: &Relation) -> Outcome<Closing> {
    match (closings.pop(), &input.timing) {
        (_, None) => Ok(Closing::finite()),
        (Some(only), _) if closings.is_empty() => Ok(only),
        (Some(Closing { timing, end }), _) => {
            Ok(Closing { timing, end: named("least", closings.into_iter().map(|other| other.end).chain([end])) })
        }
        (None, _) => Err(Mistake::new("a group of a stream would never be complete: no key follows time").hint(
            "group by STEP(ROWTIME BY INTERVAL '1' MINUTE) or FLOOR(ROWTIME TO MINUTE) too, or aggregate OVER a window",
        )),
    }
}
