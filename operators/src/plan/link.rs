//! Turns the streams and query trees of a plan into nodes and edges.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Bridge, Clause, ERRORS, Edge, Flow, Graph, Node, Plan, Query, Role, Route, Stream, Taker, Tap, place};
use crate::clause::{Admit, Junction, Pass};
use crate::data::{Name, Needs, Path, Shape};

pub(super) fn link(plan: &Plan) -> Result<Graph, String> {
    let mut linker = Linker::default();
    let errors = Stream {
        name: ERRORS.into(),
        label: ERRORS.into(),
        entry: Some(Vec::new()),
        exit: Some(Vec::new()),
        ..Stream::default()
    };
    plan.streams.iter().chain([&errors]).for_each(|stream| linker.add_stream(stream));
    for (turn, query) in (1..).zip(&plan.queries) {
        linker.taker = Some(Taker::Query(query.id.clone()));
        let (last, turn) = linker.add_flow(&query.flow, &mut Site { query, turn, reads: 0, kinds: Vec::new() })?;
        for (output, stream) in query.into.iter().enumerate() {
            let stream = linker.stream(stream)?;
            linker.connect((last, output), stream, 0, turn.clone());
        }
    }
    linker.add_bridges(&plan.bridges, Path::default().with(plan.queries.len() as u64 + 1))?;
    linker.add_error_edges();
    Ok(linker.graph)
}

#[derive(Default)]
struct Linker {
    graph: Graph,
    streams: HashMap<Name, usize>,
    /// Whom the edges that are being made belong to; none while the streams themselves are linked.
    taker: Option<Taker>,
    /// The edges that leave the node of each stream that imports.
    taken: HashMap<usize, HashMap<Taker, Vec<Edge>>>,
}

/// The query being linked.
struct Site<'a> {
    query: &'a Query,
    turn: u64,
    reads: u64,
    /// The kinds of state that its clauses so far keep.
    kinds: Vec<String>,
}

impl Linker {
    fn add_stream(&mut self, stream: &Stream) {
        let add = |linker: &mut Linker, role, clause| linker.add_node(role, &stream.name, &stream.app, clause, 1);
        let chain = |linker: &mut Linker, from, clauses, to| {
            let last = linker.add_chain((from, 0), clauses, &stream.name, &stream.app);
            linker.connect(last, to, 0, Path::default());
        };
        let junction = add(self, Role::Stream, Arc::new(Junction));
        self.streams.insert(stream.name.clone(), junction);
        self.taken.extend(stream.import.as_ref().map(|_| (junction, HashMap::new())));
        self.graph.labels.insert(stream.name.clone(), stream.label.clone());
        if let Some(clauses) = &stream.entry {
            let entry = add(self, Role::Entry, Arc::new(Admit { any_case: stream.any_case }));
            self.graph.entries.insert(stream.name.clone(), entry);
            chain(self, entry, clauses, junction);
        }
        if let Some(clauses) = &stream.exit {
            let exit = add(self, Role::Exit, Arc::new(Pass));
            self.graph.exits.insert(stream.name.clone(), exit);
            chain(self, junction, clauses, exit);
        }
    }

    /// Adds clauses one after another. Returns the last node, and its output port.
    fn add_chain(
        &mut self,
        from: (usize, usize),
        clauses: &[Arc<dyn Clause>],
        owner: &Name,
        app: &Name,
    ) -> (usize, usize) {
        clauses.iter().fold(from, |last, clause| {
            let node = self.add_node(Role::Clause, owner, app, clause.clone(), 1);
            if let Some(layout) = clause.layout() {
                self.graph.nodes[node].id = format!("{owner}: {}", layout.kind).into();
            }
            self.connect(last, node, 0, Path::default());
            (node, 0)
        })
    }

    /// A stream may both import and be exported, so all the inputs are linked before any output.
    fn add_bridges(&mut self, bridges: &[Bridge], turn: Path) -> Result<(), String> {
        self.taker = Some(Taker::Bridges);
        let first = self.graph.nodes.len();
        for Bridge { id, clause, from, .. } in bridges {
            let node = self.add_node(Role::Clause, id, &Name::default(), clause.clone(), from.len());
            for (port, stream) in from.iter().enumerate() {
                self.connect((self.stream(stream)?, 0), node, port, turn.clone());
            }
        }
        for (node, bridge) in (first..).zip(bridges) {
            bridge.into.iter().enumerate().try_for_each(|(output, tap)| self.add_tap((node, output), tap))?;
        }
        Ok(())
    }

    fn add_tap(&mut self, from: (usize, usize), Tap { stream, taker, clauses }: &Tap) -> Result<(), String> {
        let junction = self.stream(stream)?;
        let app = self.graph.nodes[junction].app.clone();
        let mut last = self.add_chain(from, clauses, stream, &app);
        if *taker == Taker::Bridges {
            // Every cycle must pass the node of a stream, which is where its depth is counted.
            let node = self.add_node(Role::Stream, stream, &app, Arc::new(Junction), 1);
            self.connect(last, node, 0, Path::default());
            last = (node, 0);
        }
        let edges = self.taken.get(&junction).and_then(|taken| taken.get(taker)).cloned().unwrap_or_default();
        edges.into_iter().for_each(|edge| self.connect(last, edge.to, edge.port, edge.turn));
        Ok(())
    }

    /// Adds the nodes of a flow. Returns the last one, and the turn that an edge from it takes.
    fn add_flow(&mut self, flow: &Flow, site: &mut Site<'_>) -> Result<(usize, Path), String> {
        let (clause, inputs) = match flow {
            Flow::ReadShared(stream) => return Ok((self.stream(stream)?, Path::default().with(0))),
            Flow::Read(stream) => {
                site.reads += 1;
                return Ok((self.stream(stream)?, Path::default().with(site.turn).with(site.reads)));
            }
            Flow::Apply(clause, inputs) => (clause, inputs),
        };
        let inputs = inputs.iter().map(|input| self.add_flow(input, site)).collect::<Result<Vec<_>, _>>()?;
        let Query { id, app, lifetime, .. } = site.query;
        let node = self.add_node(Role::Clause, id, app, clause.clone(), inputs.len());
        self.graph.nodes[node].lifetime = lifetime.clone();
        if let Some(layout) = clause.layout() {
            // Counting only clauses of one kind lets state survive the addition of others around it.
            let nth = site.kinds.iter().filter(|kind| **kind == layout.kind).count() + 1;
            self.graph.nodes[node].id = format!("{id}: {} #{nth}", layout.kind).into();
            site.kinds.push(layout.kind);
        }
        for (port, (input, turn)) in inputs.into_iter().enumerate() {
            self.connect((input, 0), node, port, turn);
        }
        Ok((node, Path::default()))
    }

    /// The errors of queries that read `_errors` go straight to the outside, where they cannot cause more.
    fn add_error_edges(&mut self) {
        let (stream, exit) = (self.streams[ERRORS], self.graph.exits[ERRORS]);
        let downstream = place::reached(&self.graph, stream, false);
        for node in self.graph.nodes.iter_mut().filter(|node| node.role == Role::Clause) {
            let to = if downstream[node.index] { exit } else { stream };
            node.errors = Some(Edge { to, port: 0, turn: Path::default(), exchange: false });
        }
    }

    fn add_node(&mut self, role: Role, owner: &Name, app: &Name, clause: Arc<dyn Clause>, ports: usize) -> usize {
        let index = self.graph.nodes.len();
        self.graph.nodes.push(Node {
            index,
            id: format!("#{index}").into(),
            role,
            owner: owner.clone(),
            app: app.clone(),
            clause,
            lifetime: None,
            outputs: Vec::new(),
            errors: None,
            needs: vec![Needs::default(); ports],
            needs_after: Needs::default(),
            shapes: vec![Shape::default(); ports],
            partition: Vec::new(),
            shared: false,
            follows_clock: false,
            unit: 0,
            route: Route::Anywhere,
            rows: 0.into(),
        });
        index
    }

    fn connect(&mut self, (from, output): (usize, usize), to: usize, port: usize, turn: Path) {
        let outputs = &mut self.graph.nodes[from].outputs;
        outputs.resize_with(outputs.len().max(output + 1), Vec::new);
        let edge = Edge { to, port, turn, exchange: false };
        if let Some(taken) = self.taken.get_mut(&from) {
            taken.entry(self.taker.clone().unwrap_or(Taker::Exit)).or_default().push(edge.clone());
        }
        outputs[output].push(edge);
    }

    fn stream(&self, name: &str) -> Result<usize, String> {
        self.streams.get(name).copied().ok_or_else(|| format!("there is no stream `{name}`"))
    }
}
