//! Rules as data: any number of them share one part of the graph, and each is an *instance* with its own values.
//!
//! [`Rules`] stands at the start of that part and copies each row for the instances that it concerns. Adding, changing
//! or removing an instance is a change to variables, and costs one update of an index.

mod follower;
mod index;
mod intervals;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

pub use follower::{Derived, Follower};
pub use index::RuleIndex;

use crate::control::Scope;
use crate::data::{Batch, Column, Each, Name, StampRef, Value};
use crate::expr::{Comparison, Expr, Failures, list};
use crate::operator::{Context, Effects, Operator};
use crate::plan::{Clause, Rekey};

/// Copies each row for every running instance whose tests it passes, in the order of the instances' numbers.
///
/// A test that fails to evaluate lets the row through, so that a filter further on can reject it by name.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The variable that is `true` for an instance while it runs.
    pub lifetime: Name,
    /// The tests, all of which must hold.
    pub tests: Vec<Test>,
    /// Which of the query's reads this is, if it has several. It orders the copies that one instance gets of one row.
    pub read: Option<u64>,
}

/// A comparison of something in a row with something that an instance has.
#[derive(Clone, Debug)]
pub struct Test {
    /// An expression that reads no variable.
    pub subject: Expr,
    /// How the subject must compare with the bound.
    pub comparison: Comparison,
    /// An expression that reads no field and no clock.
    pub bound: Expr,
}

impl Clause for Rules {
    fn describe(&self) -> String {
        let test = |test: &Test| format!("{} {} {}", test.subject, test.comparison.symbol(), test.bound);
        match self.tests.is_empty() {
            true => "for each running rule".into(),
            false => format!("for each running rule, indexed on {}", list(self.tests.iter().map(test))),
        }
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let mut subjects: Vec<Expr> = Vec::new();
        let mut subject_of = |test: &Test| {
            subjects.iter().position(|known| *known == test.subject).unwrap_or_else(|| {
                subjects.push(test.subject.clone());
                subjects.len() - 1
            })
        };
        let index = RuleIndex::new(self.tests.iter().map(|test| (subject_of(test), test.comparison)).collect());
        let follower = Follower::new(self.reads());
        let instances = Instances { clause: self, index, running: BTreeSet::new(), unindexed: BTreeSet::new() };
        Box::new(Matcher { subjects, follower, instances })
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.tests.iter().flat_map(|test| [&test.subject, &test.bound]).collect()
    }

    fn reads(&self) -> Vec<Name> {
        let mut names = vec![self.lifetime.clone()];
        self.tests.iter().for_each(|test| test.bound.add_variables(&mut names));
        names
    }

    fn always_runs(&self) -> bool {
        true
    }

    fn rekey(&self) -> Rekey {
        Rekey::Instances
    }
}

struct Instances {
    clause: Arc<Rules>,
    index: RuleIndex,
    running: BTreeSet<u32>,
    /// The running instances for which a bound fails to evaluate.
    unindexed: BTreeSet<u32>,
}

impl Derived for Instances {
    fn refresh(&mut self, &Scope { instance, .. }: &Scope, stamp: StampRef<'_>, context: &Context<'_>) {
        self.index.remove(instance);
        self.unindexed.remove(&instance);
        if !context.control.variable(&self.clause.lifetime).at(stamp, instance, None).cell().is_true() {
            self.running.remove(&instance);
            return;
        }
        self.running.insert(instance);
        let moment = context.moment(stamp, instance);
        match self.clause.tests.iter().map(|test| test.bound.eval_row(&moment, &|_| Value::Null)).collect() {
            Ok(bounds) => self.index.insert(instance, bounds),
            Err(_) => drop(self.unindexed.insert(instance)),
        }
    }
}

impl Instances {
    /// Adds each of `rows` with each of its instances to `pairs`. The subjects of the `failed` rows have no value.
    fn pair(&self, subjects: &[Column], rows: Range<usize>, failed: &[u32], pairs: &mut Vec<(u32, u32)>) {
        let numbers = rows.start as u32..rows.end as u32;
        if self.clause.tests.is_empty() {
            let running: Vec<u32> = self.running.iter().copied().collect();
            return numbers.for_each(|row| pairs.extend(running.iter().map(|&instance| (row, instance))));
        }
        let first = pairs.len();
        self.index.matches(subjects, rows, |row, instance| pairs.push((row, instance)));
        let indexed = pairs.len();
        pairs.extend(self.unindexed.iter().flat_map(|&instance| numbers.clone().map(move |row| (row, instance))));
        for &row in failed.iter().filter(|row| numbers.contains(row)) {
            pairs.extend(self.running.difference(&self.unindexed).map(|&instance| (row, instance)));
        }
        if pairs.len() > indexed {
            pairs[first..].sort_unstable();
        }
    }
}

struct Matcher {
    subjects: Vec<Expr>,
    follower: Follower,
    instances: Instances,
}

impl Operator for Matcher {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        let mut batch = Batch::merge(inputs.into_iter().map(|(_, batch)| batch.ungroup()).collect());
        let mut failures = Failures::new();
        let subjects: Vec<_> = self.subjects.iter().map(|expr| expr.eval(&batch, context, &mut failures)).collect();
        let failed: Vec<u32> = failures.into_iter().map(|(row, _)| row).collect();
        let mut pairs = Vec::new();
        self.follower.walk(&mut self.instances, &batch, context, |instances, rows| {
            instances.pair(&subjects, rows, &failed, &mut pairs);
        });
        pairs.dedup();
        if !pairs.is_empty() {
            batch.prune(&context.node.needs_after);
            effects.emit(copies(batch, pairs, self.instances.clause.read));
        }
    }
}

/// A copy of a row for each pair of row and instance.
fn copies(batch: Batch, pairs: Vec<(u32, u32)>, read: Option<u64>) -> Batch {
    let (rows, instances): (Vec<u32>, Vec<u32>) = pairs.into_iter().unzip();
    let instances = Each::from(instances);
    let mut batch = if let Each::Same(_) = instances { batch.keep(&rows) } else { batch.take(&rows) };
    let path = |row| {
        let mut path = batch.paths.get(row).with((*instances.get(row)).into());
        read.into_iter().for_each(|read| path.push(read));
        path
    };
    batch.paths = match (&batch.paths, &instances) {
        (Each::Same(_), Each::Same(_)) => Each::Same(path(0)),
        _ => Each::Rows((0..rows.len()).map(path).collect()),
    };
    Batch { instances, ..batch }
}
