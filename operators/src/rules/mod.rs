//! Rules as data: any number of them share one part of the graph, and each is an *instance* with its own values.
//!
//! [`Rules`] stands at the start of that part and copies each row for the instances that it concerns. Adding, changing
//! or removing an instance is a change to variables, and costs one update of an index.

mod follower;
mod index;
mod intervals;
mod preparation;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

pub use follower::{Derived, Follower};
pub use index::RuleIndex;
pub use preparation::Preparation;

use crate::control::Scope;
use crate::data::{Batch, Column, Each, Name, Needs, StampRef, Value};
use crate::expr::{Comparison, Expr, Failures, list, variables};
use crate::operator::{Context, Effects, Operator};
use crate::plan::{Clause, Rekey};

/// How many copies of rows are made at a time.
const MOST_COPIES: usize = 1 << 15;

/// Copies each row for every running instance whose tests it passes, in the order of the instances' numbers.
///
/// A test that fails to evaluate lets the row through, so that a condition further on can reject it with the cause.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The variable that is `true` for an instance while it runs.
    pub lifetime: Name,
    /// The tests, all of which must hold.
    pub tests: Vec<Test>,
    /// What is done to the copies before they leave. A condition that no index can answer belongs here, where it thins
    /// out a few copies at a time, and not in a clause that would be given all of them at once.
    pub preparations: Vec<Preparation>,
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
        let indexed = if self.tests.is_empty() { "" } else { ", indexed on " };
        let steps: String = self.preparations.iter().map(|step| format!("; {step}")).collect();
        format!("for each running rule{indexed}{}{steps}", list(self.tests.iter().map(test)))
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
        let bounds = variables(self.tests.iter().map(|test| &test.bound));
        let follower = Follower::new([vec![self.lifetime.clone()], bounds].concat());
        let instances = Instances { clause: self, index, running: BTreeSet::new(), unindexed: BTreeSet::new() };
        Box::new(Matcher { subjects, follower, instances })
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.tests
            .iter()
            .flat_map(|test| [&test.subject, &test.bound])
            .chain(self.preparations.iter().map(Preparation::expr))
            .collect()
    }

    fn reads(&self) -> Vec<Name> {
        [vec![self.lifetime.clone()], variables(self.expressions())].concat()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.expressions().iter().for_each(|expr| expr.add_needs(&mut needs));
        self.preparations.iter().filter_map(Preparation::field).for_each(|name| needs.supply(name));
        needs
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
    /// Calls `found` with each of `rows` and each of its instances, in order. The subjects of the `failed` rows, which
    /// ascend, have no value.
    fn pair(&self, subjects: &[Column], rows: Range<usize>, failed: &[u32], mut found: impl FnMut(u32, u32)) {
        let numbers = rows.start as u32..rows.end as u32;
        if self.clause.tests.is_empty() {
            let running: Vec<u32> = self.running.iter().copied().collect();
            return numbers.for_each(|row| running.iter().for_each(|&instance| found(row, instance)));
        } else if failed.is_empty() && self.unindexed.is_empty() {
            return self.index.matches(subjects, rows, found);
        }
        for row in numbers {
            let mut instances =
                if failed.binary_search(&row).is_ok() { &self.running } else { &self.unindexed }.clone();
            self.index.matches(subjects, row as usize..row as usize + 1, |_, instance| _ = instances.insert(instance));
            instances.into_iter().for_each(|instance| found(row, instance));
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
        let needed = |(_, mut batch): (usize, Batch)| {
            batch.prune(&context.node.needs[0]);
            batch.ungroup()
        };
        let mut batch = Batch::merge(inputs.into_iter().map(needed).collect());
        let mut failures = Failures::new();
        let subjects: Vec<_> = self.subjects.iter().map(|expr| expr.eval(&batch, context, &mut failures)).collect();
        let mut failed: Vec<u32> = failures.into_iter().map(|(row, _)| row).collect();
        failed.sort_unstable();
        let (clause, mut pairs) = (self.instances.clause.clone(), Vec::new());
        if clause.preparations.is_empty() {
            batch.prune(&context.node.needs_after);
        }
        let mut put_out = |pairs: &mut Vec<(u32, u32)>| {
            let copies = copies(batch.clone(), std::mem::take(pairs), clause.read);
            let prepared = clause.preparations.iter().fold(copies, |copies, step| step.apply(copies, context, effects));
            effects.emit(prepared);
        };
        self.follower.walk(&mut self.instances, &batch, context, |instances, rows| {
            instances.pair(&subjects, rows, &failed, |row, instance| {
                pairs.push((row, instance));
                if pairs.len() == MOST_COPIES {
                    put_out(&mut pairs);
                }
            });
        });
        if !pairs.is_empty() {
            put_out(&mut pairs);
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
