//! Runs a clause once for each candidate.
//!
//! Rows cross to the owner of their partition once. There every candidate has an operator of its own, and a batch that
//! is for all of them is shared rather than copied.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::span_of;
use crate::data::{Batch, Each, Name, Needs, Path, Shape, Stamp};
use crate::dataflow::{SavedKey, SavedState};
use crate::expr::Expr;
use crate::operator::{Context, Effects, Operator};
use crate::plan::{Clause, Layout, Placement, Rekey};

/// A clause, for each of so many candidates.
#[derive(Debug)]
pub(super) struct Apart {
    pub clause: Arc<dyn Clause>,
    pub count: u32,
}

impl Clause for Apart {
    fn describe(&self) -> String {
        self.clause.describe()
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let operators = (0..self.count).map(|_| self.clause.clone().start()).collect();
        Box::new(Operators { operators, always_run: self.always_runs() })
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.clause.expressions()
    }

    fn reads(&self) -> Vec<Name> {
        self.clause.reads()
    }

    fn writes(&self) -> Vec<Name> {
        self.clause.writes()
    }

    fn needs(&self, port: usize, after: &Needs) -> Needs {
        self.clause.needs(port, after)
    }

    fn shape(&self, inputs: &[Shape]) -> Shape {
        self.clause.shape(inputs)
    }

    fn layout(&self) -> Option<Layout> {
        self.clause.layout()
    }

    fn placement(&self) -> Placement {
        if self.clause.placement() == Placement::Anywhere { Placement::Anywhere } else { Placement::ByPartition }
    }

    fn always_runs(&self) -> bool {
        self.clause.always_runs()
    }

    fn needs_clock(&self) -> bool {
        self.clause.needs_clock()
    }

    fn rekey(&self) -> Rekey {
        self.clause.rekey()
    }
}

struct Operators {
    operators: Vec<Box<dyn Operator>>,
    always_run: bool,
}

/// One candidate's part of an input: the index of the batch, and the rows unless it has them all.
type Share = (usize, Option<Vec<u32>>);

fn shares(inputs: &[(usize, Batch)], count: u32) -> Vec<Vec<Share>> {
    let mut shares = vec![Vec::new(); count as usize];
    for (index, (_, batch)) in inputs.iter().enumerate() {
        match &batch.instances {
            Each::Same(instance) => span_of(*instance, count).for_each(|it| shares[it as usize].push((index, None))),
            Each::Rows(instances) => {
                let mut rows = vec![Vec::new(); count as usize];
                for (row, &instance) in (0..).zip(instances.iter()) {
                    span_of(instance, count).for_each(|candidate| rows[candidate as usize].push(row));
                }
                let taken = shares.iter_mut().zip(rows).filter(|(_, rows)| !rows.is_empty());
                taken.for_each(|(share, rows)| share.push((index, Some(rows))));
            }
        }
    }
    shares
}

/// Merges the batches of each port that several candidates have, which would otherwise be done by each of them.
fn merged(inputs: Vec<(usize, Batch)>, count: u32, context: &Context<'_>) -> Vec<(usize, Batch)> {
    let is_own =
        |(_, batch): &(usize, Batch)| matches!(batch.instances, Each::Same(it) if span_of(it, count).len() == 1);
    let (mut own, common): (Vec<_>, Vec<_>) = inputs.into_iter().partition(is_own);
    let mut ports = BTreeMap::<usize, Vec<Batch>>::new();
    for (port, mut batch) in common {
        batch.prune(&context.node.needs[port]);
        ports.entry(port).or_default().push(batch);
    }
    own.extend(ports.into_iter().map(|(port, batches)| (port, Batch::merge(batches))));
    own
}

impl Operator for Operators {
    fn run(&mut self, inputs: Vec<(usize, Batch)>, context: &Context<'_>, effects: &mut Effects) {
        let count = self.operators.len() as u32;
        // In a cycle, a call for one event concerns only that event's candidates.
        let everyone = self.always_run && (inputs.is_empty() || *context.until.path == Path::last());
        let inputs = if self.always_run { merged(inputs, count, context) } else { inputs };
        let mut rejections = BTreeMap::new();
        for ((instance, operator), shares) in (1..).zip(&mut self.operators).zip(shares(&inputs, count)) {
            if shares.is_empty() && !everyone {
                continue;
            }
            let input = |(index, rows): Share| {
                let (port, batch) = &inputs[index];
                let batch = Batch { instances: Each::Same(instance), ..batch.clone() };
                (*port, if let Some(rows) = rows { batch.keep(&rows) } else { batch })
            };
            let earlier = effects.rejections.len();
            operator.run(shares.into_iter().map(input).collect(), context, effects);
            // A row that several candidates reject is reported once.
            rejections.extend(effects.rejections.drain(earlier..).map(|it| ((it.stamp.clone(), it.text.clone()), it)));
        }
        effects.rejections.extend(rejections.into_values());
    }

    fn next_wake(&mut self, context: &Context<'_>) -> Option<Stamp> {
        self.operators.iter_mut().filter_map(|operator| operator.next_wake(context)).min()
    }

    fn next_deadline(&self) -> Option<i64> {
        self.operators.iter().filter_map(|operator| operator.next_deadline()).min()
    }

    fn save(&self, state: &mut SavedState) -> Result<(), String> {
        self.operators.iter().try_for_each(|operator| operator.save(state))
    }

    /// Every candidate starts from state that was saved before there were any.
    fn restore(&mut self, version: u32, SavedKey { instance, key, bytes }: SavedKey<'_>) -> Result<(), String> {
        let (count, shared) = (self.operators.len() as u32, instance == SavedState::SHARED);
        span_of(if shared { 0 } else { instance }, count).try_for_each(|candidate| {
            let instance = if shared { instance } else { candidate + 1 };
            self.operators[candidate as usize].restore(version, SavedKey { instance, key: key.clone(), bytes })
        })
    }
}
