//! What the planner asks of a clause.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Name, Needs, Shape};
use crate::expr::{Expr, variables};
use crate::operator::Operator;
use crate::port::OwnPorts;

/// One step of a query, as plain data. The defaults describe a stateless clause that leaves events as they are.
pub trait Clause: Any + Debug + Send + Sync {
    /// A line for `weir explain`.
    fn describe(&self) -> String;

    /// Makes the operator for one worker.
    fn start(self: Arc<Self>) -> Box<dyn Operator>;

    /// Every expression that it evaluates.
    fn expressions(&self) -> Vec<&Expr> {
        Vec::new()
    }

    /// The variables that it reads.
    fn reads(&self) -> Vec<Name> {
        variables(self.expressions())
    }

    /// The variables that it changes.
    fn writes(&self) -> Vec<Name> {
        Vec::new()
    }

    /// The fields that it needs on an input port, if what follows it needs `after`.
    fn needs(&self, _port: usize, after: &Needs) -> Needs {
        let mut needs = after.clone();
        self.expressions().iter().for_each(|expr| expr.add_needs(&mut needs));
        needs
    }

    /// Of the fields that it needs, those that it reads from events that it has kept in its state.
    fn kept(&self, _port: usize, _after: &Needs) -> Needs {
        Needs::default()
    }

    /// The shape of its output, given that of each input port.
    fn shape(&self, inputs: &[Shape]) -> Shape {
        let mut shape = Shape::default();
        inputs.iter().for_each(|input| shape.add(input));
        shape
    }

    /// How its state is laid out, if it has any.
    fn layout(&self) -> Option<Layout> {
        None
    }

    /// Where it must run.
    fn placement(&self) -> Placement {
        if self.layout().is_some() { Placement::ByKey } else { Placement::Anywhere }
    }

    /// Whether it runs in epochs that bring it no rows, because it has deadlines or follows changes.
    fn always_runs(&self) -> bool {
        self.layout().is_some()
    }

    /// Whether it is useless without a clock.
    fn needs_clock(&self) -> bool {
        false
    }

    /// If it uses the ports of its query: the clause that takes its place, and knows them.
    fn with_ports(&self, _ports: &OwnPorts) -> Option<Arc<dyn Clause>> {
        None
    }

    /// What it does to the partition and instance of rows.
    fn rekey(&self) -> Rekey {
        Rekey::Keeps
    }
}

/// What kind of state a clause keeps. A clause can take over the state of another of the same kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Everything that gives the saved bytes their meaning, and nothing that may change under open state.
    pub kind: String,
    /// The version of the bytes. An operator restores its own version and earlier ones.
    pub version: u32,
}

impl Layout {
    /// The first version of a kind.
    pub fn new(kind: impl Into<String>) -> Layout {
        Layout { kind: kind.into(), version: 1 }
    }

    /// Whether state that was saved in the layout `saved` can be restored in this one.
    pub fn accepts(&self, saved: &Layout) -> bool {
        self.kind == saved.kind && self.version >= saved.version
    }
}

/// Which worker must handle a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Whichever has it.
    Anywhere,
    /// The owner of its instance and partition. Rows that have neither all go to one worker.
    ByKey,
    /// The owner of its partition, whatever its instance.
    ByPartition,
}

/// The effect of a clause on the partition and instance of rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Rekey {
    /// None.
    Keeps,
    /// It divides each partition further, by these keys.
    Divides(Vec<Expr>),
    /// It gives rows their instances.
    Instances,
    /// It takes rows out of their partitions.
    Clears,
}
