//! The plan that every front end lowers to, and the graph that is made from it.
//!
//! A [`Plan`] is plain data: streams, and queries that are trees of [`Clause`]s. [`Graph::new`] links them, works
//! out which fields each node needs, finds the cycles, and divides the nodes into stages.

mod analyse;
mod clause;
mod explain;
mod graph;
mod link;
mod place;

use std::sync::Arc;

pub use clause::{Clause, Layout, Placement, Rekey};
pub use graph::{Candidates, Edge, Graph, Node, Role, Route, Unit};

use crate::data::Name;
use crate::port::{Export, Import};

/// The stream of rejected rows. Its events have the fields `file`, `line`, `text`, `cause` and `query`.
pub const ERRORS: &str = "_errors";

/// Everything that runs, across all apps. Names in it are full names, unique across apps.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The streams, without [`ERRORS`], which always exists.
    pub streams: Vec<Stream>,
    /// The queries, in program order.
    pub queries: Vec<Query>,
    /// What joins exported streams to the readers of imported ones.
    pub bridges: Vec<Bridge>,
}

/// A named stream.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    /// The full name.
    pub name: Name,
    /// The name under which users see it.
    pub label: Name,
    /// The app whose clock it is on.
    pub app: Name,
    /// Whether the fields of outside events match without regard to case, an exact match first.
    pub any_case: bool,
    /// If events can come from outside: the clauses that they go through first, such as casts to declared types.
    pub entry: Option<Vec<Arc<dyn Clause>>>,
    /// If its events are delivered to the outside: the clauses that they go through first.
    pub exit: Option<Vec<Arc<dyn Clause>>>,
    /// How it is exported, if it is.
    pub export: Option<Arc<Export>>,
    /// What it imports, if anything.
    pub import: Option<Arc<Import>>,
}

/// A clause that reads streams, and feeds single readers of other streams.
#[derive(Clone, Debug)]
pub struct Bridge {
    /// Unique among queries and bridges.
    pub id: Name,
    /// What it does. All bridges share one turn, after the queries, so it must extend the path to tell its rows apart.
    pub clause: Arc<dyn Clause>,
    /// The stream on each input port.
    pub from: Vec<Name>,
    /// Where each output port leads.
    pub into: Vec<Tap>,
}

/// A way in to one taker of a stream's events. Rows arrive in the turn that they would have had from the stream.
#[derive(Clone, Debug)]
pub struct Tap {
    /// The stream.
    pub stream: Name,
    /// Who gets the rows.
    pub taker: Taker,
    /// What they go through first.
    pub clauses: Vec<Arc<dyn Clause>>,
}

/// Something that takes the events of a stream.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Taker {
    /// The outside.
    Exit,
    /// The query with this id.
    Query(Name),
    /// The bridges.
    Bridges,
}

/// A query: a flow, and the streams that it feeds.
#[derive(Clone, Debug)]
pub struct Query {
    /// Unique, and stable across deployments: state is kept under it.
    pub id: Name,
    /// The app whose clock it is on.
    pub app: Name,
    /// What it computes.
    pub flow: Flow,
    /// The stream for each output port of the last clause. A query that only updates a variable has none.
    pub into: Vec<Name>,
    /// A variable that is `true` for an instance while it runs. When it stops being so, that instance's state goes.
    pub lifetime: Option<Name>,
}

/// A tree of clauses over streams.
#[derive(Clone, Debug)]
pub enum Flow {
    /// The events of a stream. Its readers have their turns in program order.
    Read(Name),
    /// The events of a stream, in the one turn that all such readers share, before the others. The next clause must
    /// extend the path so that the readers' rows are told apart, as rules do with their order of creation.
    ReadShared(Name),
    /// A clause, with the flow for each of its input ports.
    Apply(Arc<dyn Clause>, Vec<Flow>),
}

impl Flow {
    /// This flow followed by a clause.
    pub fn then(self, clause: impl Clause) -> Flow {
        Flow::Apply(Arc::new(clause), vec![self])
    }

    /// Calls `visit` with this flow and all that feed it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Flow)) {
        if let Flow::Apply(_, inputs) = self {
            inputs.iter().for_each(|input| input.walk(visit));
        }
        visit(self);
    }

    /// Its clauses, each after those that feed it.
    pub fn clauses(&self) -> Vec<&Arc<dyn Clause>> {
        let mut clauses = Vec::new();
        self.walk(&mut |flow| {
            if let Flow::Apply(clause, _) = flow {
                clauses.push(clause);
            }
        });
        clauses
    }

    /// The variables that its clauses read.
    pub fn variables(&self) -> Vec<Name> {
        self.clauses().iter().flat_map(|clause| clause.reads()).collect()
    }

    /// Replaces each clause for which `replacement` gives another.
    pub fn replace_clauses(&mut self, replacement: &impl Fn(&dyn Clause) -> Option<Arc<dyn Clause>>) {
        if let Flow::Apply(clause, inputs) = self {
            *clause = replacement(&**clause).unwrap_or_else(|| clause.clone());
            inputs.iter_mut().for_each(|input| input.replace_clauses(replacement));
        }
    }

    /// The streams that it reads, once for each read.
    pub fn reads(&self) -> Vec<&Name> {
        let mut streams = Vec::new();
        self.walk(&mut |flow| {
            if let Flow::Read(stream) | Flow::ReadShared(stream) = flow {
                streams.push(stream);
            }
        });
        streams
    }
}
