//! What is deployed, in a form that any thread can read.

use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashMap;
use weir_operators::data::Name;
use weir_operators::plan::{ERRORS, Graph};

use super::{Reason, Refusal};
use crate::catalog::{App, Catalog, Options, full_name};
use crate::format::{Format, Wanted};
use crate::journal::Item;

/// The apps as of the last durable change to them.
#[derive(Default)]
pub struct Outline {
    /// The apps.
    pub catalog: Catalog,
    /// Their graph. Its nodes count the rows that they have been given since it was rendered.
    pub graph: Arc<Graph>,
    /// Their sources and sinks.
    pub connectors: Vec<Connector>,
    /// What to decode for each stream, by its full name and by its label.
    wanted: HashMap<Name, (Name, Wanted)>,
}

/// A `@source` or `@sink`.
#[derive(Clone, Debug)]
pub struct Connector {
    /// A name that is the same for as long as it is deployed with the same options, across replacements and restarts.
    pub id: Name,
    /// Its app.
    pub app: Name,
    /// The full name of its stream.
    pub stream: Name,
    /// Whether it is a sink.
    pub is_sink: bool,
    /// Its options.
    pub options: Options,
    /// The position of the change that added it.
    pub since: u64,
    /// Whether the operator added it. If not, it is subject to [`Access`](super::Access).
    pub trusted: bool,
}

impl Connector {
    /// Its `type`.
    pub fn kind(&self) -> String {
        self.options.text("type").unwrap_or_default().to_lowercase()
    }

    /// `source` or `sink`.
    pub fn role(&self) -> &'static str {
        if self.is_sink { "sink" } else { "source" }
    }

    /// The name of its stream within the app.
    pub fn stream_name(&self) -> &str {
        &self.stream[self.app.len() + 1..]
    }

    /// What it is, for a message. Unlike its id, this shows none of its options.
    pub fn title(&self) -> String {
        format!("the {} {} of {}", self.kind(), self.role(), self.stream)
    }

    /// The sources and sinks of an app, as if they had been sent over the network before any position.
    pub fn all(app: &App) -> Vec<Connector> {
        let mut connectors: Vec<Connector> = Vec::new();
        for stream in &app.streams {
            for annotation in stream.annotations.iter().filter(|it| it.name == "source" || it.name == "sink") {
                let (stream, options) = (app.full_name(&stream.name), annotation.options.clone());
                let mut keys: Vec<_> = options.0.iter().map(|(key, value)| format!("{key}={value}")).collect();
                keys.sort();
                let id = format!("{stream} @{}({})", annotation.name, keys.join(", "));
                let twins = connectors.iter().filter(|other| other.id.starts_with(&id)).count();
                let id = if twins == 0 { id.into() } else { format!("{id} {twins}").into() };
                let (app, is_sink) = (app.name.clone(), annotation.name == "sink");
                connectors.push(Connector { id, app, stream, is_sink, options, since: 0, trusted: false });
            }
        }
        connectors
    }
}

impl Outline {
    pub(super) fn new(catalog: Catalog, graph: Arc<Graph>, connectors: Vec<Connector>) -> Outline {
        let mut wanted = HashMap::new();
        for (app, stream) in catalog.streams().filter(|(_, stream)| !stream.internal) {
            let name = app.full_name(&stream.name);
            let time = stream.config("time").map(|field| field.to_string().into());
            let mut columns = Wanted::for_stream(&graph, app, stream, time);
            columns.needs.all = true;
            wanted.insert(catalog.label(app, &stream.name), (name.clone(), columns.clone()));
            wanted.insert(name.clone(), (name, columns));
        }
        Outline { catalog, graph, connectors, wanted }
    }

    /// The app with a name.
    pub fn app(&self, name: &str) -> Result<&App, Refusal> {
        self.catalog.find_app(name).map_err(|unknown| Reason::Unknown.with(unknown))
    }

    /// The full name of a stream, which is given by its name in `app`, or as a log would give it.
    pub fn stream(&self, app: Option<&str>, stream: &str) -> Result<Name, Refusal> {
        let name = app.map_or(stream.into(), |app| full_name(app, stream));
        if let Some((name, _)) = self.wanted.get(&name) {
            return Ok(name.clone());
        } else if stream == ERRORS {
            return Ok(ERRORS.into());
        }
        app.map(|app| self.app(app)).transpose()?;
        let (app, stream) = self.catalog.find_stream(&name).map_err(|unknown| Reason::Unknown.with(unknown))?;
        Ok(app.full_name(&stream.name))
    }

    /// Events for the stream with this full name.
    pub fn events(&self, stream: Name, format: Format, body: Bytes) -> Item {
        let text_fields = self.wanted.get(&stream).map(|(_, wanted)| wanted.text.clone()).unwrap_or_default();
        Item::Events { stream, format: format.name().into(), text_fields, body }
    }

    /// What to decode for the stream with this full name.
    pub fn wanted(&self, stream: &Name) -> Wanted {
        self.wanted.get(stream).map_or_else(Wanted::all, |(_, wanted)| wanted.clone())
    }
}
