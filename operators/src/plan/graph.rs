//! The graph: a plan with its nodes linked, analysed and placed. It is the same on every worker.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use hashbrown::{HashMap, HashSet};

use super::{Clause, Layout, Plan, analyse, link, place};
use crate::data::{Name, Needs, Path, Shape};
use crate::expr::Expr;

/// A plan that is ready to run.
#[derive(Debug, Default)]
pub struct Graph {
    /// The nodes. Those of queries are in program order.
    pub nodes: Vec<Node>,
    /// The nodes again, in an order in which each unit follows all that feed it or write a variable that it reads.
    pub units: Vec<Unit>,
    /// The number of stages. Within a stage no row changes worker and no variable goes from a writer to a reader.
    pub stages: usize,
    /// The node at which outside events enter each stream that takes them.
    pub entries: HashMap<Name, usize>,
    /// The node that delivers each stream that is delivered.
    pub exits: HashMap<Name, usize>,
    /// The name under which users see each stream.
    pub labels: HashMap<Name, Name>,
    /// The candidates that run side by side in it, if any do.
    pub candidates: Candidates,
}

/// The [candidates](crate::candidate) of a graph, and the part of it in which they can differ.
#[derive(Clone, Debug, Default)]
pub struct Candidates {
    /// How many there are. Candidate `n`, counting from 0, is instance `n + 1`.
    pub count: u32,
    /// The variables that are varied, and those that candidates update for themselves.
    pub variables: HashSet<Name>,
    /// The streams whose rows are for some candidates only.
    pub streams: HashSet<Name>,
    /// Whether any clause runs once for each candidate.
    pub run_apart: bool,
    /// Why the last plan cannot run candidates side by side, if it cannot.
    pub obstacle: Option<String>,
}

/// Nodes that run as one: a single node, or a cycle.
#[derive(Debug)]
pub struct Unit {
    /// The nodes.
    pub nodes: Vec<usize>,
    /// Whether they form a cycle, through streams or variables, and so run one event at a time.
    pub cyclic: bool,
    /// Whether they are a cycle through variables alone and have no state, so that running them twice does no harm.
    /// `nodes` is then in an order that rows follow.
    pub repeatable: bool,
    /// The stage that they run in.
    pub stage: usize,
}

/// A clause in its place.
#[derive(Debug)]
pub struct Node {
    /// The index in [`Graph::nodes`]. Equal deadlines fire in this order.
    pub index: usize,
    /// Unique, and for a node with state stable across deployments.
    pub id: Name,
    /// What the node is for.
    pub role: Role,
    /// The query, or for the nodes of a stream that stream.
    pub owner: Name,
    /// The app whose clock it is on.
    pub app: Name,
    /// What it does.
    pub clause: Arc<dyn Clause>,
    /// See [`Query::lifetime`](super::Query::lifetime).
    pub lifetime: Option<Name>,
    /// The edges from each output port.
    pub outputs: Vec<Vec<Edge>>,
    /// The edge for its rejected rows.
    pub errors: Option<Edge>,
    /// The fields needed on each input port.
    pub needs: Vec<Needs>,
    /// The fields needed of its output.
    pub needs_after: Needs,
    /// The shape on each input port.
    pub shapes: Vec<Shape>,
    /// The keys that its input is partitioned by.
    pub partition: Vec<Expr>,
    /// Whether rules share it, each as an instance.
    pub shared: bool,
    /// Whether its rows can come from a clause that is on the clock.
    pub follows_clock: bool,
    /// The index of its unit in [`Graph::units`].
    pub unit: usize,
    /// Which worker its rows must be on.
    pub route: Route,
    /// How many rows it has been given in this process.
    pub rows: AtomicU64,
}

/// What a node is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Outside events enter a stream here.
    Entry,
    /// The stream itself, where writers meet and readers part.
    Stream,
    /// A stream is delivered here.
    Exit,
    /// A clause.
    Clause,
}

/// Which worker a node's rows must be on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// Any.
    Anywhere,
    /// The owner of their instance and partition.
    ByKey,
    /// The owner of their partition, whatever their instance.
    ByPartition,
    /// The owner of this field's text: the node is in a cycle through variables that are keyed by it.
    ByField(Name),
    /// The first worker.
    First,
}

/// The way from one node to another.
#[derive(Clone, Debug)]
pub struct Edge {
    /// The node.
    pub to: usize,
    /// Its input port.
    pub port: usize,
    /// What is added to the path of rows: the reader's turn, where a stream fans out.
    pub turn: Path,
    /// Whether rows are sent to the worker that the node's route names.
    pub exchange: bool,
}

impl Graph {
    /// Links, analyses and places a plan. It fails if the plan uses a stream that it does not define.
    pub fn new(plan: &Plan) -> Result<Graph, String> {
        let mut graph = link::link(plan)?;
        place::find_units(&mut graph);
        analyse::shapes(&mut graph);
        analyse::needs(&mut graph);
        analyse::partitions(&mut graph);
        analyse::clocks(&mut graph);
        place::assign_stages(&mut graph);
        Ok(graph)
    }

    /// The fields that the graph needs of a stream's outside events, if it takes any.
    pub fn needs_of(&self, stream: &str) -> Option<&Needs> {
        self.entries.get(stream).map(|&node| &self.nodes[node].needs[0])
    }

    /// The shape in which a stream is delivered, if it is.
    pub fn shape_of(&self, stream: &str) -> Option<&Shape> {
        self.exits.get(stream).map(|&node| &self.nodes[node].shapes[0])
    }

    /// For each node, whether `from` can affect it through streams and variables, or is that node.
    pub fn reached_from(&self, from: usize) -> Vec<bool> {
        place::reached(self, from, true)
    }

    /// For each node, whether rows from `from` can get to it, or it is that node.
    pub fn fed_by(&self, from: usize) -> Vec<bool> {
        place::reached(self, from, false)
    }

    /// Whether outside events of a stream can get to a clause that sets a variable. At equal times, such events go first.
    pub fn feeds_variable(&self, stream: &str) -> bool {
        let reached = self.entries.get(stream).map(|&entry| self.fed_by(entry)).unwrap_or_default();
        self.nodes.iter().zip(reached).any(|(node, reached)| reached && !node.clause.writes().is_empty())
    }
}

impl Node {
    /// The layout of its state, which includes what the state is keyed by.
    pub fn layout(&self) -> Option<Layout> {
        let Layout { kind, version } = self.clause.layout()?;
        Some(Layout { kind: format!("{kind} by [{}]", crate::expr::list(&self.partition)), version })
    }

    /// Whether the operator of `before`, a node of an earlier graph, can simply go on as that of this one.
    pub fn continues(&self, before: &Node) -> bool {
        let same_state = || self.id == before.id && self.route == before.route && self.layout() == before.layout();
        Arc::ptr_eq(&self.clause, &before.clause)
            && self.owner == before.owner
            && (self.clause.layout().is_none() || same_state())
    }

    /// The edges that leave it, that of its rejected rows among them.
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.outputs.iter().flatten().chain(&self.errors)
    }
}
