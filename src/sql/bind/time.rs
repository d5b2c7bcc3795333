//! Intervals, and the rounding of times, which is what makes tumbling windows.

use sqlparser::ast::{self, Expr as Tree};
use weir_operators::expr::function::arithmetic::{ADD, QUOTIENT, SUBTRACT};
use weir_operators::expr::function::sql::time::{self, DAY};
use weir_operators::expr::{Expr, Function};
use weir_operators::relational::Timing;

use super::operator::rescaled;
use super::{Binder, Binding, Scope};
use crate::sql::build::{call, literal, named};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Growth, Monotone, Typed};
use crate::sql::types::Type;

/// The units that always have the same length.
const UNITS: [(&str, i64); 5] =
    [("MILLISECOND", 1), ("SECOND", 1000), ("MINUTE", 60_000), ("HOUR", 3_600_000), ("DAY", DAY)];

/// The units of the calendar, each with a length that leads from its start into the next one.
const CALENDAR: [(&str, i64); 3] = [("WEEK", 7 * DAY), ("MONTH", 31 * DAY), ("YEAR", 366 * DAY)];

fn length_in(units: &[(&str, i64)], unit: &str) -> Option<i64> {
    let unit = unit.strip_suffix(['s', 'S']).unwrap_or(unit);
    units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, length)| *length)
}

/// `value + amount`.
pub(super) fn plus(value: Expr, amount: i64) -> Expr {
    if amount == 0 { value } else { call(&ADD, [value, literal(amount)]) }
}

impl Binder<'_, '_> {
    /// `INTERVAL '90' SECOND`, `INTERVAL $(n) SECOND` or `INTERVAL '90 seconds'`.
    pub(super) fn interval(&mut self, interval: &ast::Interval, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let value = self.expr(&interval.value, scope)?;
        self.interval_of(value, interval.leading_field.as_ref().map(ToString::to_string).as_deref())
    }

    /// An interval of `value` units. Without a unit, the value is a constant that names its own.
    pub(super) fn interval_of(&mut self, value: Typed, unit: Option<&str>) -> Outcome<Typed> {
        let Some(unit) = unit else {
            let text = value.expr.constant().and_then(Result::ok).unwrap_or_default().to_string();
            let wrong = |_| Mistake::new("the interval has no unit").hint("write INTERVAL '90' SECOND");
            return Ok(Typed::new(literal(crate::duration::parse_millis(&text).map_err(wrong)?), Type::Interval));
        };
        let length = length_in(&UNITS, unit).ok_or_else(|| {
            Mistake::unsupported(format!("an interval in `{unit}`"))
                .hint("use DAY, HOUR, MINUTE, SECOND or MILLISECOND")
        })?;
        let count = if value.ty.is_text() { value } else { self.binding.coerce(value, Type::Double)? };
        let expr = call(&time::INTERVAL, [count.expr, literal(length)]);
        self.binding.demand(&expr, |_| Ok(()))?;
        Ok(Typed::new(expr, Type::Interval))
    }

    /// `FLOOR(time TO unit)`, or `CEIL` if `up`.
    pub(super) fn round_time(&mut self, tree: &Tree, unit: &str, up: bool, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let value = self.typed(tree, Type::Timestamp, scope)?;
        let (length, exact) = match (length_in(&UNITS, unit), length_in(&CALENDAR, unit)) {
            (Some(length), _) => (length, true),
            (_, Some(length)) => (length, false),
            _ => return Err(Mistake::unsupported(format!("rounding to `{unit}`"))),
        };
        let unit = unit.to_lowercase().trim_end_matches('s').to_owned();
        let floor = |time| match exact {
            true => call(&time::STEP, [time, literal(length)]),
            false => named("truncate_time", [time, literal(unit.as_str())]),
        };
        let next = |time| if exact { plus(floor(time), length) } else { floor(plus(floor(time), length)) };
        // Rounding up is the start of the next unit for the millisecond before.
        let back = i64::from(up);
        let monotone = unrounded(&value).map(|(timing, offset)| {
            let offset = offset.saturating_sub(back);
            let end = plus(next(plus(timing.time.clone(), offset)), offset.saturating_neg());
            Monotone { timing, growth: Growth::Until(end) }.into()
        });
        let expr = if up { next(plus(value.expr, -1)) } else { floor(value.expr) };
        Ok(Typed { expr, ty: value.ty, monotone })
    }

    /// `EXTRACT(unit FROM time)`.
    pub(super) fn extract(&mut self, unit: &str, tree: &Tree, scope: &mut Scope<'_>) -> Outcome<Typed> {
        let value = self.expr(tree, scope)?;
        let time = if value.ty == Type::Time { value.expr } else { self.binding.coerce(value, Type::Timestamp)?.expr };
        let binary = |function: &'static Function, left, right: i64| call(function, [left, literal(right)]);
        let part = match unit.trim_end_matches('S') {
            "YEAR" => named("year", [time]),
            "QUARTER" => binary(&QUOTIENT, plus(named("month", [time]), 2), 3),
            "MONTH" => named("month", [time]),
            "DAY" => named("day", [time]),
            "HOUR" => named("hour", [time]),
            "MINUTE" => named("minute", [time]),
            "SECOND" => named("second", [time]),
            "MILLISECOND" => named("millisecond", [time]),
            "ISODOW" => named("day_of_week", [time]),
            "DOY" => named("day_of_year", [time]),
            "EPOCH" => binary(&QUOTIENT, time, 1000),
            _ => return Err(Mistake::unsupported(format!("EXTRACT of `{unit}`"))),
        };
        Ok(Typed::new(part, Type::BigInt))
    }
}

/// The time that a monotone value follows, and how far it is ahead of it. One that is rounded already is its own time.
fn unrounded(value: &Typed) -> Option<(Timing, i64)> {
    match value.monotone.as_deref()? {
        Monotone { timing, growth: Growth::Offset(offset) } => Some((timing.clone(), *offset)),
        Monotone { growth: Growth::Until(_), .. } => Some((Timing { time: value.expr.clone(), own: true }, 0)),
        Monotone { growth: Growth::Steps(..), .. } => None,
    }
}

impl Binding<'_> {
    /// `STEP(value BY length)`.
    pub(super) fn step(&mut self, value: Typed, length: Typed) -> Outcome<Typed> {
        let (value, length, ty) = if value.ty.is_instant() {
            (value, self.coerce(length, Type::Interval)?, Type::Timestamp)
        } else {
            let value = self.coerce(value, Type::Double)?;
            let length = self.coerce(length, value.ty)?;
            let ty = value.ty.common(length.ty).unwrap_or(Type::Double);
            (value, length, ty)
        };
        let follows =
            unrounded(&value).filter(|_| !length.expr.reads_rows() && ty.scale().is_none_or(|scale| scale == 0));
        let monotone = follows.map(|(timing, offset)| {
            let start = call(&time::STEP, [plus(timing.time.clone(), offset), length.expr.clone()]);
            let growth = match length.expr.constant() {
                Some(_) => Growth::Until(plus(call(&ADD, [start, length.expr.clone()]), offset.saturating_neg())),
                None => Growth::Steps(offset, length.expr.clone()),
            };
            Monotone { timing, growth }.into()
        });
        let step = if ty.scale() > Some(0) { &time::DECIMAL_STEP } else { &time::STEP };
        let expr = self.checked_call(step, vec![value.expr, length.expr])?;
        Ok(Typed { monotone, ..rescaled(expr, ty) })
    }

    /// `MONOTONIC(value)`: the value is taken on trust never to decrease. A row for which it does is late.
    pub(super) fn monotonic(&mut self, value: Typed) -> Outcome<Typed> {
        if !value.ty.is_instant() && value.ty.scale() != Some(0) {
            return Err(Mistake::new(format!("MONOTONIC takes a timestamp or an integer, not {}", value.ty)));
        }
        let asserted =
            || Monotone { timing: Timing { time: value.expr.clone(), own: true }, growth: Growth::Offset(0) };
        Ok(Typed { monotone: Some(value.monotone.clone().unwrap_or_else(|| asserted().into())), ..value })
    }

    /// `TSDIFF(later, earlier)`, in milliseconds.
    pub(super) fn difference(&mut self, later: Typed, earlier: Typed) -> Outcome<Typed> {
        let times = [self.coerce(later, Type::Timestamp)?.expr, self.coerce(earlier, Type::Timestamp)?.expr];
        Ok(Typed::new(call(&SUBTRACT, times), Type::BigInt))
    }
}
