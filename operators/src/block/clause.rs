//! The clauses that a call of a block becomes.

use std::fmt;
use std::sync::Arc;

use super::call::Wiring;
use crate::clause::Ungroup;
use crate::data::{Batch, Column, Name, Needs, Shape};
use crate::expr::{Expr, variables};
use crate::operator::{Context, Effects, Operator, Stateless};
use crate::plan::{Clause, Layout, Rekey};
use crate::port::OwnPorts;

/// The field in which a pooled block finds the partition that an event was in.
pub(super) const PARTITION: &str = "(partition)";

/// Makes the operator for a call.
pub(super) type Start = dyn Fn(Wiring) -> Box<dyn Operator> + Send + Sync;

/// A call of a block.
#[derive(Clone)]
pub(super) struct Invocation {
    pub wiring: Wiring,
    pub layout: Layout,
    pub start: Arc<Start>,
    /// What the block evaluates besides its arguments.
    pub reads: Vec<Expr>,
}

impl Invocation {
    /// This clause, after the ones that prepare its events.
    pub fn clauses(self) -> Vec<Arc<dyn Clause>> {
        let pool = self.wiring.signature.pooled.then(|| Arc::new(Pool) as Arc<dyn Clause>);
        [Some(Arc::new(Ungroup) as _), pool, Some(Arc::new(self) as _)].into_iter().flatten().collect()
    }

    /// What later clauses need of its events.
    fn passed_on(&self, after: &Needs) -> Needs {
        let mut needs = if self.wiring.signature.pooled { Needs::default() } else { after.clone() };
        self.wiring.fields().for_each(|field| needs.supply(&field));
        needs
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

impl Clause for Invocation {
    fn describe(&self) -> String {
        self.wiring.describe()
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        (self.start)(self.wiring.clone())
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.wiring.expressions().chain(&self.reads).collect()
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = self.passed_on(after);
        needs.fields.extend(self.wiring.signature.pooled.then(|| PARTITION.into()));
        self.expressions().iter().for_each(|expr| expr.add_needs(&mut needs));
        needs
    }

    fn kept(&self, _port: usize, after: &Needs) -> Needs {
        if self.wiring.timed { self.passed_on(after) } else { Needs::default() }
    }

    fn shape(&self, inputs: &[Shape]) -> Shape {
        if self.wiring.signature.pooled { Shape::default() } else { inputs[0].clone() }.with(self.wiring.fields())
    }

    fn layout(&self) -> Option<Layout> {
        Some(self.layout.clone())
    }

    fn reads(&self) -> Vec<Name> {
        [self.writes(), variables(self.expressions())].concat()
    }

    fn writes(&self) -> Vec<Name> {
        self.wiring.ports.variables()
    }

    fn with_ports(&self, ports: &OwnPorts) -> Option<Arc<dyn Clause>> {
        let bound = || Invocation { wiring: Wiring { ports: ports.clone(), ..self.wiring.clone() }, ..self.clone() };
        self.wiring.signature.ported.then(|| Arc::new(bound()) as _)
    }

    fn needs_clock(&self) -> bool {
        self.wiring.timed
    }
}

/// Takes events out of their partitions, and notes in [`PARTITION`] which one each was in.
#[derive(Debug)]
struct Pool;

impl Clause for Pool {
    fn describe(&self) -> String {
        "pool the partitions".into()
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(self)
    }

    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        needs.supply(PARTITION);
        needs
    }

    fn rekey(&self) -> Rekey {
        Rekey::Clears
    }
}

impl Stateless for Pool {
    fn apply(&self, mut batch: Batch, _: &Context<'_>, _: &mut Effects) -> Option<Batch> {
        let keys = std::mem::replace(&mut batch.keys, Column::NULL);
        batch.set(&PARTITION.into(), keys);
        Some(batch)
    }
}
