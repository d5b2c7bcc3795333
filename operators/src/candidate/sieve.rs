//! A filter that compares rows with a varied variable, at a cost that hardly grows with the number of candidates.
//!
//! The candidates' bounds, sorted, are the rungs of a ladder. All subjects on one rung, or between the same two, pass
//! for the same candidates: so a row costs one binary search, and leaves once for each span of those.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Span, instance_of, span_of};
use crate::clause::Filter;
use crate::control::Scope;
use crate::data::{Batch, Cell, Column, Name, Needs, StampRef, Value};
use crate::expr::{Comparison, Expr, Nulls, variables};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::Clause;
use crate::rules::{Derived, Follower};

/// How many bounds a worker keeps, over all keys.
const MOST_BOUNDS: usize = 1 << 19;

/// Keeps each row for the candidates for which a comparison holds.
#[derive(Debug)]
pub(super) struct Sieve {
    filter: Filter,
    subject: Expr,
    comparison: Comparison,
    bound: Expr,
    /// The field by which the variables in the bound are keyed, if they are.
    key: Option<Name>,
    count: u32,
}

impl Sieve {
    /// The sieve for a condition, if that compares something for which `is_varied` is false with variables alone.
    pub fn new(condition: &Expr, count: u32, is_varied: impl Fn(&Expr) -> bool) -> Option<Sieve> {
        let Expr::Compare(comparison, Nulls::Ordinary, pair) = condition else { return None };
        let (subject, comparison, bound) = match (is_varied(&pair[0]), is_varied(&pair[1])) {
            (false, true) => (pair[0].clone(), *comparison, pair[1].clone()),
            (true, false) => (pair[1].clone(), comparison.flipped(), pair[0].clone()),
            _ => return None,
        };
        let mut keys = Needs::default();
        bound.add_needs(&mut keys);
        let key = keys.fields.pop_first();
        (keys.fields.is_empty() && follows_variables(&bound)).then(|| Sieve {
            filter: Filter(condition.clone()),
            subject,
            comparison,
            bound,
            key,
            count,
        })
    }

    /// Each candidate's bound for a key.
    fn ladder(&self, key: &Value, stamp: StampRef<'_>, context: &Context<'_>) -> Ladder {
        let mut failure = None;
        let bound = |instance| {
            let bound = self.bound.eval_row(&context.moment(stamp, instance), &|_| key.clone());
            bound.map_err(|cause| failure = Some(cause)).ok()
        };
        let bounds: Vec<_> = (1..=self.count).map(bound).collect();
        let mut rungs: Vec<_> = bounds.iter().flatten().cloned().collect();
        if !rungs.iter().all(|rung| rung.cell().compare(rungs[0].cell()).is_some()) {
            rungs.clear();
        }
        rungs.sort();
        rungs.dedup();
        Ladder { comparison: self.comparison, passing: vec![None; 2 * rungs.len() + 2], bounds, failure, rungs }
    }
}

/// Whether an expression reads the event only for the keys of variables.
fn follows_variables(expr: &Expr) -> bool {
    match expr {
        Expr::Variable(_, key) => key.as_deref().is_none_or(|key| matches!(key, Expr::Field(_))),
        Expr::Field(_) | Expr::Now | Expr::Closure(_) => false,
        _ => expr.children().iter().all(follows_variables),
    }
}

impl Clause for Sieve {
    fn describe(&self) -> String {
        self.filter.describe()
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let variables = variables([&self.bound]);
        let follower = Follower::new(variables.clone());
        Box::new(Sifter { sieve: self, variables, follower, ladders: Ladders::default() })
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.filter.expressions()
    }

    fn always_runs(&self) -> bool {
        true
    }
}

struct Ladder {
    comparison: Comparison,
    /// Each candidate's bound; none if it cannot be evaluated.
    bounds: Vec<Option<Value>>,
    failure: Option<String>,
    /// The distinct bounds, ascending; empty if they have no order among them.
    rungs: Vec<Value>,
    /// Who passes below the first rung, on it, above it and so on, once a row has asked. The last is for other rows.
    passing: Vec<Option<Vec<Span>>>,
}

impl Ladder {
    /// Those of the first `len` subjects that may pass for someone.
    fn hopeful(&self, subjects: &Column, len: usize) -> Vec<u32> {
        let loosest = match self.comparison {
            Comparison::Greater | Comparison::GreaterEqual => self.rungs.first(),
            Comparison::Less | Comparison::LessEqual => self.rungs.last(),
            Comparison::Equal | Comparison::NotEqual => None,
        };
        match loosest.filter(|_| self.failure.is_none()).cloned().map(Column::Same) {
            Some(loosest) => self.comparison.on_columns(Nulls::Ordinary, subjects, &loosest, len).true_rows(len),
            None => (0..len as u32).collect(),
        }
    }

    /// The candidates for which a subject passes.
    fn spans(&mut self, subject: Cell<'_>) -> &[Span] {
        let place = if self.rungs.first().is_some_and(|rung| rung.cell().compare(subject).is_some()) {
            let found = self.rungs.binary_search_by(|rung| rung.cell().total_order(subject));
            found.map_or_else(|above| 2 * above, |rung| 2 * rung + 1)
        } else {
            let last = self.passing.len() - 1;
            self.passing[last] = None;
            last
        };
        self.passing[place].get_or_insert_with(|| {
            let mut spans: Vec<Span> = Vec::new();
            let passes =
                |bound: &Option<Value>| bound.as_ref().is_some_and(|it| self.comparison.holds(subject, it.cell()));
            for (candidate, _) in (0..).zip(&self.bounds).filter(|(_, bound)| passes(bound)) {
                match spans.last_mut().filter(|span| span.end == candidate) {
                    Some(span) => span.end += 1,
                    None => spans.push(candidate..candidate + 1),
                }
            }
            spans
        })
    }
}

/// The ladder of each key that has been met since the last change.
#[derive(Default)]
struct Ladders(HashMap<Value, Ladder>);

impl Derived for Ladders {
    fn refresh(&mut self, _scope: &Scope, _stamp: StampRef<'_>, _context: &Context<'_>) {
        if !self.0.is_empty() {
            *self = Ladders::default();
        }
    }
}

impl Ladders {
    fn of(&mut self, sieve: &Sieve, key: Value, stamp: StampRef<'_>, context: &Context<'_>) -> &mut Ladder {
        if self.0.len() * sieve.count as usize > MOST_BOUNDS {
            self.0.clear();
        }
        self.0.entry(key).or_insert_with_key(|key| sieve.ladder(key, stamp, context))
    }
}

struct Sifter {
    sieve: Arc<Sieve>,
    variables: Vec<Name>,
    follower: Follower,
    ladders: Ladders,
}

impl Sifter {
    fn sift(&mut self, batch: Batch, context: &Context<'_>, effects: &mut Effects) -> Batch {
        let Sifter { sieve, follower, ladders, .. } = self;
        let (mut batch, subjects) = context.evaluate(batch, [&sieve.subject], effects);
        let keys = sieve.key.as_ref().map(|key| batch.column(key));
        let (mut rows, mut instances) = (Vec::new(), Vec::new());
        let mut add = |row: usize, ladder: &mut Ladder| {
            effects.rejections.extend(ladder.failure.clone().map(|cause| batch.rejection(row, cause)));
            let own = span_of(*batch.instances.get(row), sieve.count);
            let passing = ladder.spans(subjects[0].cell(row)).iter();
            for span in passing.map(|it| it.start.max(own.start)..it.end.min(own.end)).filter(|it| !it.is_empty()) {
                rows.push(row as u32);
                instances.push(instance_of(span));
            }
        };
        follower.walk(ladders, &batch, context, |ladders, run: Range<usize>| {
            let stamp = batch.stamp(run.start);
            if let Some(keys) = &keys {
                return run.for_each(|row| add(row, ladders.of(sieve, keys.value(row), stamp, context)));
            }
            let ladder = ladders.of(sieve, Value::Null, stamp, context);
            let hopeful = ladder.hopeful(&subjects[0].slice(run.clone()), run.len());
            hopeful.into_iter().for_each(|offset| add(run.start + offset as usize, ladder));
        });
        batch.prune(&context.node.needs_after);
        Batch { instances: instances.into(), ..batch.take(&rows) }
    }
}

impl Operator for Sifter {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        let batches = inputs.into_iter().map(|(_, batch)| batch);
        // Once a later change has reached every candidate, they have nothing left to differ on.
        if self.variables.iter().all(|name| context.control.variable(name).is_uniform()) {
            self.follower.catch_up(&mut self.ladders, context.until, context);
            let kept: Vec<_> = batches.filter_map(|batch| self.sieve.filter.apply(batch, context, effects)).collect();
            kept.into_iter().for_each(|batch| effects.emit(batch));
        } else {
            let sifted = self.sift(Batch::merge(batches.collect()), context, effects);
            effects.emit(sifted);
        }
    }
}
