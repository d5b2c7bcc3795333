//! The windows that `GROUP BY` names by a call: `TUMBLE`, `HOP` and `SESSION`, and the functions for their bounds.

use sqlparser::ast::{self, Expr as Tree};
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::expr::function::arithmetic::{ADD, QUOTIENT};
use weir_operators::relational::{Group, Hop, ROWTIME, Tile, Timed, Timing};
use weir_operators::window::length_of;

use super::function::Call;
use super::time::plus;
use super::{Binder, Binding, Scope};
use crate::sql::build::{call, field};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Growth, Monotone, Plan, Step, Typed};
use crate::sql::types::Type;

/// Each kind of window, with its number of lengths.
const KINDS: [(&str, usize); 3] = [("TUMBLE", 1), (HOP, 2), (SESSION, 1)];
const HOP: &str = "HOP";
const SESSION: &str = "SESSION";

/// The most hops in the length of a window.
const MOST_HOPS: i64 = 100_000;

/// A window as it is written.
#[derive(Clone, PartialEq)]
struct Written {
    kind: &'static str,
    timing: Timing,
    lengths: Vec<Expr>,
}

/// The window of a `GROUP BY`.
#[derive(Clone)]
pub struct Grouping {
    written: Written,
    /// The fields for its start and its end, which is the rowtime of its groups.
    start: Name,
    pub end: Name,
}

/// The kind of window that a function is about, and what follows that in its name.
fn kind_of(function: &str) -> Option<((&'static str, usize), &str)> {
    let mut kinds = KINDS.into_iter().filter_map(|kind| Some((kind, function.strip_prefix(kind.0)?)));
    kinds.find(|(_, rest)| ["", "_START", "_END"].contains(rest))
}

/// The call, if a key of `GROUP BY` is a window.
pub(super) fn window_call(key: &Tree) -> Option<Call<'_>> {
    let Tree::Function(function) = key else { return None };
    Call::new(function)
        .ok()
        .filter(|call| call.is_plain() && kind_of(&call.name).is_some_and(|(_, rest)| rest.is_empty()))
}

impl Binder<'_, '_> {
    /// The window among the keys of a select, if there is one.
    pub(super) fn grouping(&mut self, select: &ast::Select, scope: &mut Scope<'_>) -> Outcome<Option<Grouping>> {
        let ast::GroupByExpr::Expressions(keys, _) = &select.group_by else { return Ok(None) };
        let mut calls = keys.iter().filter_map(|key| Some((key, window_call(key)?)));
        let Some((key, call)) = calls.next() else { return Ok(None) };
        if let Some((second, _)) = calls.next() {
            return Err(self.place(Mistake::new("GROUP BY takes only one TUMBLE, HOP or SESSION"), second));
        }
        let written = self.written(&call, scope).map_err(|mistake| self.place(mistake, key))?;
        let (start, end) = (self.binding.field("window start"), self.binding.field(ROWTIME));
        Ok(written.map(|written| Grouping { written, start, end }))
    }

    /// The window that a call is about, if it is about one.
    fn written(&mut self, called: &Call<'_>, scope: &Scope<'_>) -> Outcome<Option<Written>> {
        let Some(((kind, count), _)) = kind_of(&called.name) else { return Ok(None) };
        called.check_count(count + 1, count + 1)?;
        let time = self.typed(called.arguments[0].1, Type::Timestamp, &mut scope.plain())?;
        let Some(Monotone { timing, growth: Growth::Offset(0) }) =
            time.monotone.filter(|_| scope.timing.is_some()).map(|it| *it)
        else {
            let mistake = Mistake::new(format!("{kind} needs the ROWTIME of a stream"));
            return Err(mistake.hint("a subquery can make a column the rowtime: `taken AS ROWTIME`"));
        };
        let lengths = called.arguments[1..].iter().map(|(_, tree)| self.length(tree, true));
        let lengths = lengths.collect::<Outcome<Vec<_>>>()?;
        lengths.iter().try_for_each(|length| self.binding.demand(length, |value| length_of(value.cell()).map(drop)))?;
        if let [hop, length] = &lengths[..] {
            self.binding.demand(&call(&QUOTIENT, [length.clone(), hop.clone()]), |hops| {
                match hops.cell().as_i64() {
                    Some(..=MOST_HOPS) => Ok(()),
                    _ => Err(format!("a window can be at most {MOST_HOPS} hops long")),
                }
            })?;
        }
        Ok(Some(Written { kind, timing, lengths }))
    }

    /// The value of a call, if it is `HOP_START`, `HOP_END` or one of their kin. A bare `HOP` is its start.
    pub(super) fn window_bound(&mut self, call: &Call<'_>, scope: &Scope<'_>) -> Outcome<Option<Typed>> {
        let Some(written) = self.written(call, scope)? else { return Ok(None) };
        let Some(grouping) = scope.grouping.as_ref().filter(|grouping| grouping.written == written) else {
            let hint =
                format!("it belongs in a query that has GROUP BY {}(...), with the same arguments", written.kind);
            return Err(Mistake::new(format!("{} cannot stand here", call.name)).hint(hint));
        };
        let bound = if call.name.ends_with("_END") { &grouping.end } else { &grouping.start };
        Ok(Some(Typed::new(field(bound), Type::Timestamp)))
    }
}

impl Grouping {
    /// Whether a row can be in several of its windows.
    pub fn overlaps(&self) -> bool {
        self.written.kind == HOP
    }

    /// The time that it follows.
    pub fn timing(&self) -> &Timing {
        &self.written.timing
    }

    /// Its bounds as values of its groups, whose rowtime is `after`. Sessions that end together can start apart.
    pub fn bounds(&self, after: &Timing) -> [Typed; 2] {
        let monotone = Monotone { timing: after.clone(), growth: Growth::Until(plus(after.time.clone(), 1)) };
        let monotone = (self.written.kind != SESSION).then(|| monotone.into());
        [Typed { monotone, ..Typed::new(field(&self.start), Type::Timestamp) }, Typed::rowtime(after)]
    }
}

impl Binding<'_> {
    /// `input` followed by a group, which gets its end from a window.
    pub(super) fn windowed_group(&mut self, input: Plan, mut group: Timed<Group>, window: Grouping) -> Plan {
        let Grouping { written: Written { kind, timing, lengths }, start, .. } = window;
        let (first, last) = (lengths[0].clone(), lengths[lengths.len() - 1].clone());
        let tile = |hop, bounds| {
            Step::Tile(Tile { time: timing.time.clone(), on_clock: !timing.own, length: last, hop, bounds })
        };
        if kind == HOP {
            let bounds = [self.field("windows"), self.field("pane end")];
            let (windows, end) = (field(&bounds[0]), field(&bounds[1]));
            let operation = Hop { group: Group { end, ..group.operation }, windows, start };
            return input.then(tile(Some(first), bounds)).then(Step::Hop(Timed {
                keys: group.keys,
                timing: group.timing,
                operation,
            }));
        }
        group.operation.labels.push(start.clone());
        let (step, end) = if kind == SESSION {
            (Step::Map(vec![(start, timing.time.clone())]), call(&ADD, [timing.time.clone(), first]))
        } else {
            let end = self.field("window end");
            (tile(None, [start, end.clone()]), field(&end))
        };
        group.operation = Group { end, extends: kind == SESSION, ..group.operation };
        input.then(step).then(Step::Group(group))
    }
}
