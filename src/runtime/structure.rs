//! Changes to the set of apps. A timely graph cannot be edited, so each ends in a new one that takes over the state.
//!
//! The new graph is made only when an event or a clock needs it: a script of many definitions costs one.

use std::sync::Arc;

use hashbrown::HashMap;
use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Epoch, Name};
use weir_operators::dataflow::{Failed, Input, Rendering, Save, Snapshot};
use weir_operators::plan::{Graph, Node};

use super::Runtime;
use crate::catalog::{App, Catalog, Exits, VariableDef, full_name};

/// What is left to do for the graph to catch up with the catalog.
#[derive(Default)]
pub(super) struct Restructuring {
    /// An empty epoch, just before the change, in which the old graph can hand over its state.
    handover: Option<Epoch>,
    forgotten: Vec<Name>,
    /// The state of a checkpoint, for the first graph.
    pub(super) restored: Snapshot,
}

impl Runtime {
    /// Adds an app, or replaces the one with its name. A replacement keeps the values of the variables that both have,
    /// and the state of every clause that can take it over.
    pub fn deploy(&mut self, app: App) -> Result<(), Failed> {
        let old = self.catalog.apps.iter().position(|old| old.name == app.name);
        if old.is_some() {
            self.graph()?;
        }
        let before = old.map_or(Vec::new(), |old| self.catalog.apps[old].variables.clone());
        let among = |variable: &VariableDef, others: &[VariableDef]| {
            others.iter().any(|other| other.name == variable.name && other.key == variable.key)
        };
        let gone = before.iter().filter(|variable| !among(variable, &app.variables));
        self.begin_restructuring()?.forgotten.extend(gone.map(|variable| app.full_name(&variable.name)));
        self.set(app.variables.iter().filter(|variable| !among(variable, &before)).map(|variable| Setting {
            variable: app.full_name(&variable.name),
            scope: Scope::default(),
            value: Some(variable.initial.clone()),
        }));
        if app.playback.is_some() {
            self.separate_clock(&app.name);
        }
        match old {
            Some(old) => self.catalog.apps[old] = app,
            None => self.catalog.apps.push(app),
        }
        Ok(())
    }

    /// Removes an app, with its state and its variables.
    pub fn undeploy(&mut self, app: &Name) -> Result<(), Failed> {
        self.graph()?;
        let prefix = full_name(app, "");
        self.begin_restructuring()?.forgotten.push(prefix.clone());
        self.clocks.remove(app, &prefix);
        self.catalog.apps.retain(|deployed| deployed.name != *app);
        self.graph().map(drop)
    }

    /// Lets the caller edit the apps in place, with effect from the next position. It sets new variables itself.
    pub fn edit(&mut self) -> Result<&mut Catalog, Failed> {
        self.begin_restructuring()?;
        Ok(&mut self.catalog)
    }

    /// Chooses the streams that are delivered, from the next position on.
    pub fn set_exits(&mut self, exits: Exits) -> Result<(), Failed> {
        self.begin_restructuring()?;
        self.exits = exits;
        Ok(())
    }

    /// The graph of the apps as they are now.
    pub fn graph(&mut self) -> Result<&Arc<Graph>, Failed> {
        if let Some(Restructuring { handover, forgotten, restored: mut snapshot }) = self.restructuring.take() {
            let graph = Arc::new(Graph::new(&self.catalog.plan(&self.exits)).map_err(Failed)?);
            let moving: hashbrown::HashSet<_> = heirs(&self.graph, &graph)
                .filter_map(|(old, new)| new.filter(|new| !new.continues(old)).map(|new| new.id.clone()))
                .collect();
            if let Some(epoch) = handover.filter(|_| !moving.is_empty()) {
                snapshot =
                    self.engine.submit_and_save(Input { epoch, ..Input::default() }, Save::Nodes(moving))?.wait()?;
            }
            self.engine.render(Rendering { graph: graph.clone(), snapshot, forgotten });
            self.graph = graph;
        }
        Ok(&self.graph)
    }

    fn begin_restructuring(&mut self) -> Result<&mut Restructuring, Failed> {
        let mut handover = None;
        if self.restructuring.is_none() {
            self.flush()?;
            self.take_positions(1);
            handover = Some(self.close_epoch().epoch);
        }
        self.staged.times = None;
        Ok(self.restructuring.get_or_insert_with(|| Restructuring { handover, ..Restructuring::default() }))
    }
}

/// Each node of `old` that has state, with the node of `new` that takes it over, if one does.
pub fn heirs<'a>(old: &'a Graph, new: &'a Graph) -> impl Iterator<Item = (&'a Node, Option<&'a Node>)> {
    let by_id: HashMap<_, _> = new.nodes.iter().filter_map(|node| Some((&node.id, (node, node.layout()?)))).collect();
    old.nodes.iter().filter_map(move |node| {
        let saved = node.layout()?;
        Some((node, by_id.get(&node.id).filter(|(_, layout)| layout.accepts(&saved)).map(|(heir, _)| *heir)))
    })
}
