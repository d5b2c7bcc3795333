//! The apps that are deployed, the names by which users refer to their parts, and the one plan that they make.

mod app;
mod lookup;
mod partitions;
mod ports;
mod successors;

use hashbrown::HashSet;
use weir_operators::data::Name;
use weir_operators::plan::{Plan, Stream};

pub use app::{Annotation, App, Dialect, FileLayout, Options, StreamDef, VariableDef, full_name};
pub use lookup::Directory;
pub use partitions::Partitions;
pub use ports::{EXPORT_KEYS, IMPORT_KEYS, Mistake};

/// The stream on which the rows of one-off queries are delivered, a group for each query.
pub const RESULTS: &str = "_results";

/// The deployed apps, in order of deployment.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The apps.
    pub apps: Vec<App>,
}

/// Which streams are delivered to the outside. `_errors` always is.
#[derive(Clone, Debug)]
pub enum Exits {
    /// Those that something writes and nothing reads, and some others.
    LooseEnds {
        /// More streams, by any name that [`Catalog::find_stream`] takes. They need not exist yet.
        named: Vec<Name>,
        /// Whether those that have a `@sink` are delivered too.
        sinks: bool,
    },
    /// All but the internal ones.
    All,
}

impl Default for Exits {
    fn default() -> Self {
        Exits::LooseEnds { named: Vec::new(), sinks: false }
    }
}

impl Catalog {
    /// The app with exactly this name.
    pub fn app(&self, name: &str) -> Option<&App> {
        self.apps.iter().find(|app| app.name == name)
    }

    /// Every stream, with its app, in order of definition.
    pub fn streams(&self) -> impl Iterator<Item = (&App, &StreamDef)> + Clone {
        self.apps.iter().flat_map(|app| app.streams.iter().map(move |stream| (app, stream)))
    }

    /// The name under which users see a stream or variable: with its app's name only if there are several apps.
    pub fn label(&self, app: &App, name: &Name) -> Name {
        if self.apps.len() > 1 { app.full_name(name) } else { name.clone() }
    }

    /// This catalog with one more app, or with `app` in place of the one with its name.
    pub fn with(&self, app: App) -> Catalog {
        let mut catalog = self.clone();
        catalog.insert(app);
        catalog
    }

    /// Adds an app, or puts it in place of the one with its name.
    pub fn insert(&mut self, app: App) {
        match self.apps.iter_mut().find(|old| old.name == app.name) {
            Some(old) => *old = app,
            None => self.apps.push(app),
        }
    }

    /// The plan of all the apps together, before their ports are [wired](weir_operators::broker::Wiring::rewire).
    pub fn plan(&self, exits: &Exits) -> Plan {
        let queries = self.apps.iter().flat_map(|app| &app.queries);
        let read: HashSet<_> = queries.clone().flat_map(|query| query.flow.reads()).collect();
        let written: HashSet<_> = queries.clone().flat_map(|query| &query.into).collect();
        let named = if let Exits::LooseEnds { named, .. } = exits { &named[..] } else { &[] };
        let named = named.iter().filter_map(|name| self.find_stream(name).ok());
        let named: HashSet<_> = named.map(|(app, stream)| app.full_name(&stream.name)).collect();
        let stream = |(app, stream): (&App, &StreamDef)| {
            let name = app.full_name(&stream.name);
            let fed = stream.written || stream.import.is_some() || written.contains(&name);
            let loose = fed && !read.contains(&name) && stream.export.is_none() && !stream.internal;
            let delivered = match exits {
                Exits::LooseEnds { sinks, .. } => {
                    loose || named.contains(&name) || *sinks && stream.annotated("sink").next().is_some()
                }
                Exits::All => !stream.internal,
            };
            Stream {
                name,
                label: self.label(app, &stream.name),
                app: app.name.clone(),
                any_case: app.dialect == Dialect::Sql,
                entry: Some(stream.entry.clone()),
                exit: delivered.then(|| stream.exit.clone()),
                export: stream.export.clone(),
                import: stream.import.clone(),
            }
        };
        let results =
            Stream { name: RESULTS.into(), entry: Some(Vec::new()), exit: Some(Vec::new()), ..Stream::default() };
        Plan {
            streams: self.streams().map(stream).chain([results]).collect(),
            queries: queries.cloned().collect(),
            bridges: Vec::new(),
        }
    }
}
