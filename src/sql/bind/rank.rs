//! Ranking functions. A stream is ranked within windows, so one key of the partition must follow time.

use sqlparser::ast::WindowType;
use weir_operators::data::Name;
use weir_operators::expr::Expr;
use weir_operators::relational::{ROWTIME, Rank, Ranking, SortKey, Timed, Timing};

use super::analytic::{specification, take_analytics};
use super::function::Call;
use super::group::{Closing, Regrouping, earliest};
use super::{Binder, Binding, Scope, refuse};
use crate::sql::build::{NULL, field};
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::relation::{Relation, Step, Typed};
use crate::sql::types::Type;

const RANKINGS: [(&str, Ranking); 3] =
    [("ROW_NUMBER", Ranking::RowNumber), ("RANK", Ranking::Rank), ("DENSE_RANK", Ranking::DenseRank)];

/// The ranking function with a name.
pub(super) fn ranking(name: &str) -> Option<Ranking> {
    RANKINGS.into_iter().find(|(known, _)| *known == name).map(|(_, ranking)| ranking)
}

/// The ranking functions of a select that have one partition and order.
pub(super) struct Ranked {
    /// The name of the first, for messages.
    called: Name,
    partition: Vec<Typed>,
    order: Vec<SortKey>,
    functions: Vec<(Ranking, Name)>,
}

impl Ranked {
    /// Makes them functions of groups.
    pub fn regroup(&mut self, regrouping: &Regrouping) -> Outcome<()> {
        self.partition.iter_mut().try_for_each(|key| regrouping.value(key))?;
        self.order.iter_mut().try_for_each(|key| regrouping.expr(&mut key.value))
    }
}

impl Binder<'_, '_> {
    /// `ranking() OVER (PARTITION BY ... ORDER BY ...)`.
    pub(super) fn rank(
        &mut self,
        function: Ranking,
        call: &Call<'_>,
        window: &WindowType,
        scope: &mut Scope<'_>,
    ) -> Outcome<Typed> {
        let (mut analytics, spec) = (take_analytics(call, scope)?, specification(window, scope.windows)?);
        call.check_count(0, 0)?;
        refuse([(spec.window_frame.is_some() || !call.is_plain(), "a frame or a FILTER on a ranking function")])?;
        let partition = spec.partition_by.iter().map(|key| self.expr(key, scope)).collect::<Outcome<Vec<_>>>()?;
        let order = spec.order_by.iter().map(|key| Ok(super::order::sort_key(self.expr(&key.expr, scope)?.expr, key)));
        let (order, name) = (order.collect::<Outcome<Vec<_>>>()?, self.binding.field(&call.name));
        let is_same = |known: &&mut Ranked| {
            known.order == order
                && known.partition.iter().map(|key| &key.expr).eq(partition.iter().map(|key| &key.expr))
        };
        let functions = vec![(function, name.clone())];
        match analytics.ranks.iter_mut().find(is_same) {
            Some(known) => known.functions.extend(functions),
            None => analytics.ranks.push(Ranked { called: call.name.clone(), partition, order, functions }),
        }
        refuse([(analytics.ranks.len() > 1 && scope.timing.is_some(), "ranking a stream in two ways in one SELECT")])?;
        scope.analytics = Some(analytics);
        Ok(Typed::new(field(&name), Type::BigInt))
    }
}

impl Binding<'_> {
    /// Adds the steps of ranking functions. Rows leave at the end of their window, which becomes their rowtime.
    /// `later` are the values that are computed afterwards.
    pub(super) fn ranked(&mut self, input: Relation, ranked: Ranked, later: &mut [&mut Typed]) -> Outcome<Relation> {
        let Ranked { called, partition, mut order, functions } = ranked;
        let (mut steps, mut closings, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for mut key in partition {
            let written = key.expr.clone();
            match self.key_closing(&mut key, &input, closings.first(), &mut steps) {
                Some(closing) => closings.push(closing),
                None => keys.push(key.expr.clone()),
            }
            later.iter_mut().for_each(|value| value.expr.replace(&|part| (*part == written).then(|| key.expr.clone())));
        }
        let Some(Closing { timing, end }) = earliest(closings, &input) else {
            let mistake = Mistake::new(format!("`{called}` on a stream would never be known: no key follows time"));
            return Err(
                mistake.hint("partition by STEP(ROWTIME BY INTERVAL '1' MINUTE) too, or after a GROUP BY by ROWTIME")
            );
        };
        let mut assignments = Vec::new();
        order.iter_mut().for_each(|key| key.value = field(&self.assign("order", key.value.clone(), &mut assignments)));
        let rowtime = self.field(ROWTIME);
        let after = input.timing.as_ref().map(|_| Timing { time: field(&rowtime), own: timing.own });
        let operation = Rank { keys: order, functions, limit: (Ranking::RowNumber, NULL), end, rowtime };
        steps.extend([Step::Map(assignments), Step::Rank(Timed { keys, timing, operation })]);
        later.iter_mut().for_each(|value| value.monotone = None);
        Ok(Relation { timing: after, ..steps.into_iter().fold(input, Relation::then) })
    }
}

/// Tells each ranking the last place that the filters right after it let pass.
pub fn limit_ranks(mut steps: &mut [Step]) {
    while let [step, later @ ..] = steps {
        if let Step::Rank(Timed { operation, .. }) = step {
            let filters = later.iter().take_while(|step| matches!(step, Step::Filter(_) | Step::Map(_)));
            let conditions =
                filters.filter_map(|step| if let Step::Filter(it) = step { Some(it.clone()) } else { None });
            let limit = conditions.flat_map(Expr::conjuncts).find_map(|part| last_place(&part, &operation.functions));
            limit.into_iter().for_each(|limit| operation.limit = limit);
        }
        steps = later;
    }
}

/// The function that a condition bounds from above, and the bound.
fn last_place(condition: &Expr, functions: &[(Ranking, Name)]) -> Option<(Ranking, Expr)> {
    use weir_operators::expr::Comparison::{Equal, Less, LessEqual};
    let Expr::Compare(comparison, _, pair) = condition else { return None };
    [(&pair[0], *comparison, &pair[1]), (&pair[1], comparison.flipped(), &pair[0])].into_iter().find_map(|way| {
        let (place, Less | LessEqual | Equal, bound) = way else { return None };
        let (function, _) = functions.iter().find(|(_, name)| *place == field(name))?;
        (!bound.reads_rows()).then(|| (*function, bound.clone()))
    })
}
