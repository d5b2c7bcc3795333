//! One worker's part of the dataflow: its operators and its index of the variables.
//!
//! A site lives outside timely's closures. When the graph changes, the dataflow is rendered again around it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::flight::{Content, Flight, Parcel, Save, note_deadline};
use super::route::{dispatch, divide, gather, worker_of_key};
use super::{Failed, Rendering, SavedState, Snapshot, cycle, speculate};
use crate::control::{Change, Control};
use crate::data::{Batch, Epoch, Path, StampRef};
use crate::operator::{Context, Effects, Operator};
use crate::plan::{Edge, Graph, Node};

pub(super) struct Site {
    pub worker: usize,
    pub peers: usize,
    local_workers: usize,
    pub graph: Arc<Graph>,
    pub control: Control,
    operators: Vec<Box<dyn Operator>>,
    /// For each stage, the units that run even without input.
    always: Vec<Vec<usize>>,
}

/// Rows that wait for a unit: the node, its port, and the batch.
pub(super) type Mail = Vec<(usize, usize, Batch)>;

/// One stage's work on one epoch.
pub(super) struct Round<'a> {
    graph: &'a Graph,
    stage: usize,
    worker: usize,
    peers: usize,
    /// The mail for the units of this stage that have not run yet.
    waiting: BTreeMap<usize, Mail>,
    parcels: Vec<Parcel>,
    pub changes: Vec<Change>,
}

impl Round<'_> {
    /// Sends rows along an edge that leaves their unit.
    pub fn send(&mut self, edge: &Edge, mut batch: Batch) {
        if edge.exchange {
            let to = &self.graph.nodes[edge.to];
            batch.prune(&to.needs[edge.port]);
            divide(batch, &to.route, self.peers)
                .into_iter()
                .for_each(|(worker, batch)| self.post(worker, edge.to, edge.port, batch));
        } else {
            self.post(self.worker, edge.to, edge.port, batch);
        }
    }

    fn post(&mut self, worker: usize, node: usize, port: usize, batch: Batch) {
        let unit = self.graph.nodes[node].unit;
        if self.graph.units[unit].stage == self.stage {
            self.waiting.entry(unit).or_default().push((node, port, batch));
        } else {
            self.parcels.push(Parcel { worker, content: Content::Rows { node, port, batch } });
        }
    }
}

impl Site {
    pub fn new(worker: usize, peers: usize, local_workers: usize) -> Site {
        Site {
            worker,
            peers,
            local_workers,
            graph: Arc::default(),
            control: Control::default(),
            operators: Vec::new(),
            always: Vec::new(),
        }
    }

    /// The workers of this process.
    pub fn local_workers(&self) -> std::ops::Range<usize> {
        let first = self.worker - self.worker % self.local_workers;
        first..first + self.local_workers
    }

    /// Changes to another graph.
    pub fn load(&mut self, Rendering { graph, snapshot, settings, forgotten }: &Rendering) -> Result<(), Failed> {
        let identity = |node: &Node| Arc::as_ptr(&node.clause).cast::<()>();
        let operators = self.graph.nodes.iter().zip(std::mem::take(&mut self.operators));
        let mut old: HashMap<_, _> =
            operators.map(|(node, operator)| ((identity(node), &node.owner), (node, operator))).collect();
        let mut operators = Vec::with_capacity(graph.nodes.len());
        for node in &graph.nodes {
            operators.push(match old.remove(&(identity(node), &node.owner)) {
                Some((before, operator)) if node.continues(before) => operator,
                _ => self
                    .start(node, snapshot)
                    .map_err(|cause| Failed(format!("{} cannot be restored: {cause}", node.id)))?,
            });
        }
        drop(old);
        self.control.forget(forgotten);
        [&snapshot.settings].into_iter().chain(settings).for_each(|settings| self.control.restore(settings));
        self.control.vary(graph.candidates.count, &graph.candidates.variables);
        self.always = vec![Vec::new(); graph.stages];
        for (index, unit) in graph.units.iter().enumerate() {
            if unit.nodes.iter().any(|&node| graph.nodes[node].clause.always_runs()) {
                self.always[unit.stage].push(index);
            }
        }
        (self.graph, self.operators) = (graph.clone(), operators);
        Ok(())
    }

    fn start(&self, node: &Node, snapshot: &Snapshot) -> Result<Box<dyn Operator>, String> {
        let mut operator = node.clause.clone().start();
        if let Some((saved, layout)) = snapshot.states.get(&node.id).zip(node.layout()) {
            if !layout.accepts(&saved.layout) {
                return Err(format!("it was saved as {:?}, which {layout:?} cannot read", saved.layout));
            }
            for key in saved.keys() {
                let key = key?;
                let owner = worker_of_key(&node.route, key.instance, key.key.cell(), self.peers);
                if owner == self.worker || key.instance == SavedState::SHARED {
                    operator.restore(saved.layout.version, key)?;
                }
            }
        }
        Ok(operator)
    }

    /// Runs a stage for an epoch. Returns the parcels for later stages, and the changes that its clauses made.
    pub fn run_stage(
        &mut self,
        stage: usize,
        flight: &Flight,
        arrived: Vec<Content>,
    ) -> Result<(Vec<Parcel>, Vec<Change>), Failed> {
        let (graph, worker) = (self.graph.clone(), self.worker);
        let waiting = self.always[stage].iter().map(|&unit| (unit, Mail::new())).collect();
        let mut round = Round {
            graph: &graph,
            stage,
            worker,
            peers: self.peers,
            waiting,
            parcels: Vec::new(),
            changes: Vec::new(),
        };
        for content in arrived {
            match content {
                Content::Rows { node, port, batch } => round.post(worker, node, port, batch),
                content => round.parcels.push(Parcel { worker, content }),
            }
        }
        let (epoch, last) = (&flight.epoch, Path::last());
        let end = StampRef { position: epoch.positions.end - 1, path: &last };
        let mut effects = Effects::default();
        while let Some((unit, mail)) = round.waiting.pop_first() {
            let unit = &graph.units[unit];
            if unit.cyclic {
                let run = if unit.repeatable { speculate::run } else { cycle::run };
                run(self, unit, mail, epoch, end, &mut round);
                continue;
            }
            let node = &graph.nodes[unit.nodes[0]];
            self.run_node(
                node,
                gather(node, mail.into_iter().map(|(_, port, batch)| (port, batch)).collect()),
                epoch,
                end,
                &mut effects,
            );
            dispatch(node, &mut effects, epoch, |edge, batch| round.send(edge, batch));
            round.changes.append(&mut effects.changes);
        }
        if let Some((save, _)) = &flight.save {
            self.save(stage, save, &mut round.parcels)?;
        }
        if flight.reports_deadlines {
            round.parcels.extend(self.deadlines(stage));
        }
        Ok((round.parcels, round.changes))
    }

    fn deadlines(&self, stage: usize) -> Option<Parcel> {
        let mut deadlines = BTreeMap::new();
        for &node in self.always[stage].iter().flat_map(|&unit| &self.graph.units[unit].nodes) {
            if let Some(time) = self.operators[node].next_deadline() {
                note_deadline(&mut deadlines, self.graph.nodes[node].app.clone(), time);
            }
        }
        (!deadlines.is_empty()).then_some(Parcel { worker: 0, content: Content::Deadlines(deadlines) })
    }

    pub fn run_node(
        &mut self,
        node: &Node,
        inputs: Vec<(usize, Batch)>,
        epoch: &Epoch,
        until: StampRef<'_>,
        effects: &mut Effects,
    ) {
        node.rows.fetch_add(inputs.iter().map(|(_, batch)| batch.len() as u64).sum(), Relaxed);
        self.with_operator(node, epoch, until, |operator, context| operator.run(inputs, context, effects));
    }

    pub fn with_operator<T>(
        &mut self,
        node: &Node,
        epoch: &Epoch,
        until: StampRef<'_>,
        call: impl FnOnce(&mut dyn Operator, &Context<'_>) -> T,
    ) -> T {
        let Site { worker, peers, ref control, .. } = *self;
        let context = Context { control, epoch, clock: epoch.clock_of(&node.app), node, until, worker, peers };
        call(&mut *self.operators[node.index], &context)
    }

    fn save(&mut self, stage: usize, save: &Save, parcels: &mut Vec<Parcel>) -> Result<(), Failed> {
        let wanted = |node: &Node| match save {
            Save::All => true,
            Save::Nodes(ids) => ids.contains(&node.id),
            Save::Report(query) => node.owner == *query,
            Save::Variable(_) | Save::Scopes(..) | Save::Variables => false,
        };
        for node in self.graph.nodes.iter().filter(|node| self.graph.units[node.unit].stage == stage && wanted(node)) {
            if let Some(layout) = node.layout() {
                let mut state = SavedState::new(layout);
                let operator = &mut self.operators[node.index];
                let saved =
                    if let Save::Report(_) = save { operator.report(&mut state) } else { operator.save(&mut state) };
                saved.map_err(Failed)?;
                // State that moves to a new graph is needed by every process, and a checkpoint only by the first.
                let takers = if matches!(save, Save::All) { 1 } else { self.peers };
                let parcel = |worker| Parcel { worker, content: Content::State(node.id.clone(), state.clone()) };
                parcels.extend((self.local_workers..takers).step_by(self.local_workers).map(parcel));
                parcels.push(Parcel { worker: 0, content: Content::State(node.id.clone(), state) });
            }
        }
        Ok(())
    }
}
