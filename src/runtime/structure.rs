//! Changes to the set of apps. A timely graph cannot be edited, so each ends in a new one that takes over the state.
//!
//! The new graph is made only when an event or a clock needs it: a script of many definitions costs one.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use weir_operators::control::Setting;
use weir_operators::data::{Epoch, Name};
use weir_operators::dataflow::{Failed, Input, Rendering, Save, Snapshot};
use weir_operators::plan::Graph;

use super::{Call, Runtime, heirs};
use crate::catalog::{App, Catalog, Dialect, Directory, Exits, StreamDef, full_name};

/// What is left to do for the graph to catch up with the catalog.
#[derive(Default)]
pub(super) struct Restructuring {
    /// An empty epoch, just before the change, in which the old graph can hand over its state.
    handover: Option<Epoch>,
    forgotten: Vec<Name>,
    /// See [`Runtime::discard_state`].
    emptied: HashSet<(Name, String)>,
    /// Whether a new app has a term that follows a variable.
    pub(super) steers: bool,
    /// See [`App::successors`].
    successors: HashMap<Name, Name>,
    /// The state of a checkpoint, for the first graph.
    pub(super) restored: Snapshot,
    /// Whether settings are the graph's starting values, instead of being changes; and those values.
    pub(super) takes_settings: bool,
    pub(super) settings: Vec<Vec<Setting>>,
}

impl Runtime {
    /// Adds an app, or replaces the one with its name. A replacement keeps the values of the variables that both have,
    /// and the state of every clause that can take it over.
    pub fn deploy(&mut self, app: App) -> Result<(), Failed> {
        let old = self.catalog.app(&app.name).cloned().unwrap_or_default();
        if old.name == app.name {
            self.graph()?;
        }
        let restructuring = self.begin_restructuring()?;
        restructuring.forgotten.extend(old.variables_not_in(&app).map(|variable| app.full_name(&variable.name)));
        restructuring.successors.extend(old.successors(&app));
        restructuring.steers |= app.streams.iter().any(StreamDef::is_steered);
        self.set(app.first_values(&old));
        if app.playback.is_some() {
            self.separate_clock(&app.name);
        }
        self.catalog.insert(app);
        Ok(())
    }

    /// Removes an app, with its state and its variables.
    pub fn undeploy(&mut self, app: &Name) -> Result<(), Failed> {
        self.graph()?;
        let variables = match self.catalog.app(app) {
            // A schema has variables that it does not list. Any other app may share its prefix with `name.v2`.
            Some(app) if app.dialect != Dialect::Sql => {
                app.variables.iter().map(|it| app.full_name(&it.name)).collect()
            }
            _ => vec![full_name(app, "")],
        };
        self.forget(variables)?;
        self.clocks.remove(app, |name| self.catalog.owner(name).is_some_and(|owner| owner.name == *app));
        self.catalog.apps.retain(|deployed| deployed.name != *app);
        self.graph().map(drop)
    }

    /// Lets the caller edit the apps in place, with effect from the next position. It sets new variables itself.
    pub fn edit(&mut self) -> Result<&mut Catalog, Failed> {
        self.begin_restructuring()?;
        Ok(&mut self.catalog)
    }

    /// Frees variables that no app will read again. A name that ends in a dot stands for all that start with it.
    pub fn forget(&mut self, variables: Vec<Name>) -> Result<(), Failed> {
        self.begin_restructuring()?.forgotten.extend(variables);
        Ok(())
    }

    /// Has queries that have been [edited](Runtime::edit) start without some kinds of state.
    pub fn discard_state(&mut self, kinds: Vec<(Name, String)>) -> Result<(), Failed> {
        self.begin_restructuring()?.emptied.extend(kinds);
        Ok(())
    }

    /// Makes the settings that come before the first graph its starting values. That costs far less than as many
    /// changes and gives the same results, but they are not reported, and in a cluster every process must do it.
    pub fn start_from_settings(&mut self) {
        let is_new = self.position() == 0;
        self.restructuring.iter_mut().for_each(|first| first.takes_settings = is_new);
    }

    /// Chooses the streams that are delivered, from the next position on.
    pub fn set_exits(&mut self, exits: Exits) -> Result<(), Failed> {
        self.begin_restructuring()?;
        self.exits = exits;
        Ok(())
    }

    /// Lets `count` candidates, each an instance, differ in a variable from the next position on. They all start from
    /// the present state.
    pub fn vary(&mut self, count: u32, variable: Name) -> Result<(), Failed> {
        self.begin_restructuring()?;
        self.candidates.count = count;
        self.candidates.variables.insert(variable);
        Ok(())
    }

    /// Why the runtime has failed, if that is because its candidates cannot run side by side.
    pub fn obstacle(&self) -> Option<&str> {
        self.candidates.obstacle.as_deref()
    }

    /// The graph of the apps as they are now.
    pub fn graph(&mut self) -> Result<&Arc<Graph>, Failed> {
        if let Some(Restructuring {
            handover, forgotten, emptied, successors, restored: mut snapshot, settings, ..
        }) = self.restructuring.take()
        {
            self.tell_witness(|| Call::Render);
            let mut plan = self.catalog.plan(&self.exits);
            let (wiring, terms) = self.wiring.rewire(&mut plan);
            let graph = match self.candidates.count {
                0 => Graph::new(&plan),
                _ => self.candidates.graph(plan, &self.graph),
            };
            let graph = Arc::new(graph.map_err(Failed)?);
            let moving: HashMap<_, _> = heirs(&self.graph, &graph, &successors)
                .into_iter()
                .filter(|(old, _)| {
                    old.clause.layout().is_some_and(|it| !emptied.contains(&(old.owner.clone(), it.kind)))
                })
                .filter_map(|(old, new)| {
                    new.filter(|new| !new.continues(old)).map(|new| (old.id.clone(), new.id.clone()))
                })
                .collect();
            if let Some(epoch) = handover.filter(|_| !moving.is_empty()) {
                let save = Save::Nodes(moving.keys().cloned().collect());
                let states = self.engine.submit_and_save(Input { epoch, ..Input::default() }, save)?.wait()?.states;
                snapshot.states =
                    states.into_iter().filter_map(|(id, state)| Some((moving.get(&id)?.clone(), state))).collect();
            }
            self.engine.render(Rendering { graph: graph.clone(), snapshot, settings, forgotten });
            (self.graph, self.wiring, self.directory) = (graph, wiring, Directory::new(&self.catalog));
            if !terms.is_empty() {
                self.set(terms);
            }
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
        (self.staged.times, self.directory) = Default::default();
        Ok(self.restructuring.get_or_insert_with(|| Restructuring { handover, ..Restructuring::default() }))
    }
}
