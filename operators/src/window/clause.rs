//! A window as the planner sees it.

use std::sync::Arc;

use super::aligned::Aligned;
use super::arrival::OnArrival;
use super::held::Keeper;
use super::idle::Idle;
use super::slices::Slices;
use super::sliding::Sliding;
use super::{WINDOW_END, WINDOW_START, Window};
use crate::aggregate::Aggregate;
use crate::data::{Needs, Shape};
use crate::expr::{Expr, list};
use crate::keyed::Keyed;
use crate::operator::Operator;
use crate::plan::{Clause, Layout};

/// A window, with the `aggregate` that it folds as rows arrive, if any.
#[derive(Clone, Debug)]
pub(super) struct Windowed {
    pub window: Window,
    pub aggregate: Option<Aggregate>,
}

impl Windowed {
    fn own_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.window.unique().into_iter().chain(self.window.time()).chain(self.window.lengths())
    }

    fn bounds(&self) -> &'static [&'static str] {
        if self.window.has_bounds() { &[WINDOW_START, WINDOW_END] } else { &[] }
    }

    /// What later clauses need of its events.
    fn passed_on(&self, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.aggregate.iter().flat_map(Aggregate::names).for_each(|name| needs.supply(name));
        self.bounds().iter().for_each(|bound| needs.supply(bound));
        needs
    }

    fn name(&self) -> String {
        format!("window.{}{}", if self.window.unique().is_some() { "unique:" } else { "" }, self.window.name())
    }
}

impl Clause for Windowed {
    fn describe(&self) -> String {
        let folding = self.aggregate.as_ref().map(|aggregate| format!(", folding {}", aggregate.describe()));
        format!("{}({}){}", self.name(), list(self.own_expressions()), folding.unwrap_or_default())
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        let keeper = Keeper::new(&self);
        match self.window {
            Window::Length { .. } | Window::ExternalTime { .. } | Window::ExternalIdle { .. } => {
                Keyed::start(OnArrival(keeper))
            }
            Window::Time { .. } => Keyed::start(Slices(keeper)),
            Window::Idle { .. } | Window::Session { .. } => Keyed::start(Idle(keeper)),
            Window::Tumbling { .. } | Window::Hopping { .. } => Keyed::start(Aligned::new(keeper)),
            Window::Sliding { .. } => Keyed::start(Sliding(keeper)),
        }
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.own_expressions().chain(self.aggregate.iter().flat_map(Aggregate::expressions)).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = self.passed_on(after);
        self.expressions().iter().for_each(|expr| expr.add_needs(&mut needs));
        needs
    }

    fn kept(&self, _port: usize, after: &Needs) -> Needs {
        let shows_newest = matches!(self.window, Window::Length { .. } | Window::Sliding { .. });
        if shows_newest && self.aggregate.is_some() { Needs::default() } else { self.passed_on(after) }
    }

    fn shape(&self, inputs: &[Shape]) -> Shape {
        let shape = inputs[0].clone().with(self.bounds().iter().map(|&bound| bound.into()));
        shape.with(self.aggregate.iter().flat_map(Aggregate::names).cloned())
    }

    fn layout(&self) -> Option<Layout> {
        let keys = list(self.window.unique().into_iter().chain(self.window.time()));
        let folding = self.aggregate.as_ref().map(|aggregate| format!(" folding {}", aggregate.kind()));
        Some(Layout::new(format!("{}({keys}){}", self.name(), folding.unwrap_or_default())))
    }

    fn needs_clock(&self) -> bool {
        self.window.is_on_clock()
    }
}
