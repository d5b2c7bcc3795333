//! Aggregates, `GROUP BY` and `DISTINCT`.
//!
//! The select list is bound over the rows before grouping, with a field in place of each aggregate. A [`Regrouping`]
//! then puts a field in place of each key, and whatever still reads a row is a mistake.

use weir_operators::aggregate::Aggregator;
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{Group, Grouped, ROWTIME, Tile, Timed, Timing};

use super::function::Call;
use super::grouping::Grouping;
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
        if call.distinct && scope.timing.is_some() && scope.grouping.as_ref().is_none_or(Grouping::overlaps) {
            let mistake = Mistake::unsupported("DISTINCT in this aggregate of a stream");
            return Err(mistake.hint("it needs GROUP BY TUMBLE(ROWTIME, interval) or SESSION(ROWTIME, interval)"));
        }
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
                steps.push(Step::Tile(Tile { time, on_clock: !timing.own && offset == 0, length, hop: None, bounds }));
                end
            }
        };
        Some(Closing { timing, end })
    }

    /// The [closing](Binding::closing) of a key of a stream, unless it follows another time than the `first` key did.
    pub(super) fn key_closing(
        &mut self,
        key: &mut Typed,
        input: &Relation,
        first: Option<&Closing>,
        steps: &mut Vec<Step>,
    ) -> Option<Closing> {
        key.monotone.take_if(|it| input.timing.is_none() || first.is_some_and(|first| first.timing != it.timing));
        self.closing(key, steps)
    }

    /// Groups a relation. What is left has no columns: the [`Regrouping`] says how to reach its fields.
    pub(super) fn group(
        &mut self,
        input: Relation,
        keys: Vec<Typed>,
        mut aggregates: Vec<Grouped>,
        window: Option<Grouping>,
    ) -> Outcome<(Relation, Regrouping)> {
        let (mut steps, mut assignments, mut replacements) = (Vec::new(), Vec::new(), Vec::new());
        let (mut closings, mut labels, mut partition) = (Vec::new(), Vec::new(), Vec::new());
        let mut timed = Vec::new();
        for mut key in keys {
            let written = key.expr.clone();
            key.monotone.take_if(|_| window.is_some());
            let closing = self.key_closing(&mut key, &input, closings.first(), &mut steps);
            let label = self.assign("key", key.expr, &mut assignments);
            match closing {
                Some(_) => timed.push(replacements.len()),
                None => partition.push(field(&label)),
            }
            closings.extend(closing);
            replacements.push((written, Typed::new(field(&label), key.ty)));
            labels.push(label);
        }
        for aggregate in &mut aggregates {
            aggregate.argument = match (aggregate.filtered().filter(|_| input.timing.is_some()), &aggregate.argument) {
                (Some((value, condition)), _) => {
                    let name = self.field("argument");
                    let of_value = Name::from(format!("{name}#value"));
                    assignments.extend([(name.clone(), condition.clone()), (of_value.clone(), value.clone())]);
                    choose(field(&name), field(&of_value), NULL)
                }
                (None, literal @ Expr::Literal(_)) if input.timing.is_some() => literal.clone(),
                (None, argument) => field(&self.assign("argument", argument.clone(), &mut assignments)),
            };
        }
        let sole = if let [key] = timed[..] { Some(key) } else { None };
        closings.extend(window.as_ref().map(|window| Closing { timing: window.timing().clone(), end: NULL }));
        let Closing { timing, end } = earliest(closings, &input).ok_or_else(endless)?;
        let mut plan = steps.into_iter().fold(input.plan, Plan::then).then(Step::Map(assignments));
        if labels.is_empty() && window.is_none() {
            // A row without values, which no aggregate counts, makes sure that the one group exists.
            plan = Plan::Union(vec![plan, Plan::Values(Vec::new(), vec![Vec::new()])], None);
        }
        let rowtime = window.as_ref().map_or_else(|| self.field(ROWTIME), |window| window.end.clone());
        let output = input.timing.as_ref().map(|_| Timing { time: field(&rowtime), own: timing.own });
        if let Some((before, after)) = input.timing.as_ref().zip(output.as_ref()) {
            let growth = Growth::Until(plus(after.time.clone(), 1));
            sole.into_iter().for_each(|key| {
                replacements[key].1.monotone = Some(Monotone { timing: after.clone(), growth: growth.clone() }.into())
            });
            replacements.push((before.time.clone(), Typed::rowtime(after)));
            replacements.extend(window.iter().flat_map(|it| it.bounds(after)).map(|bound| (bound.expr.clone(), bound)));
        }
        let group =
            Timed { keys: partition, timing, operation: Group { labels, aggregates, end, extends: false, rowtime } };
        let plan = match window {
            Some(window) => self.windowed_group(plan, group, window),
            None => plan.then(Step::Group(group)),
        };
        let grouped = Relation { plan, columns: Vec::new(), timing: output };
        Ok((grouped, Regrouping { replacements, ungrouped: input.columns }))
    }

    /// `SELECT DISTINCT`.
    pub(super) fn distinct(&mut self, input: Relation) -> Outcome<(Relation, Regrouping)> {
        let mut columns = input.columns.clone();
        let (relation, regrouping) =
            self.group(input, columns.iter().map(|column| column.value.clone()).collect(), Vec::new(), None)?;
        columns.iter_mut().try_for_each(|column| regrouping.value(&mut column.value))?;
        Ok((Relation { columns, ..relation }, regrouping))
    }
}

/// The closing of rows whose keys have these; none if it would never come.
pub(super) fn earliest(mut closings: Vec<Closing>, input: &Relation) -> Option<Closing> {
    if input.timing.is_none() {
        return Some(Closing::finite());
    }
    let Closing { timing, end } = closings.pop()?;
    let end =
        if closings.is_empty() { end } else { named("least", closings.into_iter().map(|it| it.end).chain([end])) };
    Some(Closing { timing, end })
}

fn endless() -> Mistake {
    Mistake::new("a group of a stream would never be complete: no key follows time").hint(
        "group by STEP(ROWTIME BY INTERVAL '1' MINUTE) or FLOOR(ROWTIME TO MINUTE) too, or aggregate OVER a window",
    )
}
