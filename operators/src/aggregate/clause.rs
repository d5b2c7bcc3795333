//! The `aggregate` clause where no window has taken it in. Its state is the running accumulators of each key.

use std::sync::Arc;

use super::{Aggregate, Folds};
use crate::data::{Needs, Shape};
use crate::expr::{Expr, list};
use crate::keyed::{Activation, Keyed, Logic, Setup};
use crate::operator::Operator;
use crate::plan::{Clause, Layout};

impl Clause for Aggregate {
    fn describe(&self) -> String {
        let items = self.0.iter().map(|item| format!("{:?}({}) as {}", item.function, item.argument, item.name));
        format!("aggregate {}", list(items))
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Keyed::start(Running { aggregate: self, group: Folds::new() })
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.0.iter().flat_map(|measure| measure.percent.iter().chain([&measure.argument])).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.names().for_each(|name| needs.supply(name));
        self.expressions().iter().for_each(|expr| expr.add_needs(&mut needs));
        needs
    }

    fn shape(&self, inputs: &[Shape]) -> Shape {
        inputs[0].clone().with(self.names().cloned())
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::new(format!("aggregate {}", self.kind())))
    }
}

struct Running {
    aggregate: Arc<Aggregate>,
    /// The accumulators of the group in hand, whose rows come one after another.
    group: Folds,
}

impl Logic for Running {
    type State = Folds;

    fn setup(&self) -> Setup {
        Setup {
            arguments: vec![self.aggregate.arguments()],
            parameters: self.aggregate.percents(),
            results: self.aggregate.names().cloned().collect(),
            ..Setup::default()
        }
    }

    #[inline]
    fn row(&mut self, running: &mut Folds, activation: &mut Activation<'_>) {
        let (batch, index) = (&activation.inputs()[0], activation.index());
        if !batch.grouped.get(index) {
            self.aggregate.add(running, activation);
            return activation.pass(self.aggregate.results(running, activation.parameters()));
        }
        self.aggregate.add(&mut self.group, activation);
        if index + 1 == batch.len() || batch.stamp(index + 1) != activation.stamp() {
            activation.pass(self.aggregate.results(&mut self.group, activation.parameters()));
            self.group.clear();
        }
    }

    fn is_fresh(&self, running: &Folds) -> bool {
        running.is_empty()
    }
}
