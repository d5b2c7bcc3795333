//! Turns the streams and query trees of a plan into nodes and edges.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Clause, ERRORS, Edge, Flow, Graph, Node, Plan, Query, Role, Route, Stream, place};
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
        let (last, turn) = linker.add_flow(&query.flow, &mut Site { query, turn, reads: 0, kinds: Vec::new() })?;
        for (output, stream) in query.into.iter().enumerate() {
            let stream = linker.stream(stream)?;
            linker.connect((last, output), stream, 0, turn.clone());
        }
    }
    linker.add_error_edges();
    Ok(linker.graph)
}

#[derive(Default)]
struct Linker {
    graph: Graph,
    streams: HashMap<Name, usize>,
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
        let chain = |linker: &mut Linker, from, clauses: &[Arc<dyn Clause>], to| {
            let last = clauses.iter().fold(from, |last, clause| {
                let node = add(linker, Role::Clause, clause.clone());
                linker.connect((last, 0), node, 0, Path::default());
                node
            });
            linker.connect((last, 0), to, 0, Path::default());
        };
        let junction = add(self, Role::Stream, Arc::new(Junction));
        self.streams.insert(stream.name.clone(), junction);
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
            unit: 0,
            route: Route::Anywhere,
            rows: 0.into(),
        });
        index
    }

    fn connect(&mut self, (from, output): (usize, usize), to: usize, port: usize, turn: Path) {
        let outputs = &mut self.graph.nodes[from].outputs;
        outputs.resize_with(outputs.len().max(output + 1), Vec::new);
        outputs[output].push(Edge { to, port, turn, exchange: false });
    }

    fn stream(&self, name: &str) -> Result<usize, String> {
        self.streams.get(name).copied().ok_or_else(|| format!("there is no stream `{name}`"))
    }
}
