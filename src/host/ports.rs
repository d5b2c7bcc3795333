//! Changing exports and imports by name.

use std::sync::Arc;

use weir_operators::control::Setting;
use weir_operators::data::{Name, Value};
use weir_operators::plan::Taker;
use weir_operators::port::{Import, Term};
use weir_operators::subscription::Properties;

use super::Host;
use crate::Error;
use crate::diagnostic::Diagnostic;

/// A change to an import. What it leaves out stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportChange<'a> {
    /// The one query that it is for, by its name; without one, it is for all readers.
    pub query: Option<&'a str>,
    /// The new subscription.
    pub subscription: Option<&'a str>,
    /// The new filter. Blank text removes it.
    pub filter: Option<&'a str>,
}

impl Host {
    /// Replaces the properties of an export.
    pub fn set_export(&mut self, stream: &str, properties: &[(Name, Value)]) -> Result<(), Error> {
        let settings = self.check_export(stream, properties)?;
        self.runtime.change_terms(settings)
    }

    /// Replaces the subscription of an import, its filter, or both at one position.
    pub fn set_import(&mut self, stream: &str, change: ImportChange<'_>) -> Result<(), Error> {
        let settings = self.check_import(stream, change)?;
        self.runtime.change_terms(settings)
    }

    /// The settings that give an export these properties, or why it cannot have them.
    pub fn check_export(&mut self, stream: &str, properties: &[(Name, Value)]) -> Result<Vec<Setting>, Error> {
        self.runtime.graph()?;
        let export = self.runtime.find_stream(stream)?.1.export.clone();
        let export = export.ok_or_else(|| Error::refused(format!("`{stream}` is not exported")))?;
        let properties = export.require_properties().and_then(|()| Properties::new(properties.iter().cloned()));
        let value = properties.map_err(Error::refused)?.to_value();
        Ok(self.runtime.wiring()?.terms().ports().assign(Term::Properties, &export.stream, Some(value)))
    }

    /// The settings that make a change to an import, or why it cannot apply.
    pub fn check_import(&mut self, stream: &str, change: ImportChange<'_>) -> Result<Vec<Setting>, Error> {
        let ports = self.runtime.wiring()?.terms().ports().clone();
        let import = self.find_import(stream)?;
        let key = change.query.map_or(Ok(import.stream.clone()), |query| self.reader_key(&import, query))?;
        let mut settings = Vec::new();
        for (term, text) in [(Term::Subscription, change.subscription), (Term::Filter, change.filter)] {
            if let Some(text) = text.map(Value::from) {
                import.check(term, &text).map_err(Error::refused)?;
                settings.extend(ports.assign(term, &key, Some(text)));
            }
        }
        if settings.is_empty() {
            Err(Error::refused("a change to an import needs a subscription or a filter"))
        } else {
            Ok(settings)
        }
    }

    pub(super) fn find_import(&self, stream: &str) -> Result<Arc<Import>, Error> {
        let import = self.runtime.find_stream(stream)?.1.import.clone();
        import.ok_or_else(|| Error::refused(format!("`{stream}` does not import")))
    }

    /// The key of the terms that a query has for itself.
    fn reader_key(&mut self, import: &Import, query: &str) -> Result<Name, Error> {
        let ports = self.runtime.wiring()?.terms().ports().clone();
        let app = &self.runtime.find_stream(&import.stream)?.0.name;
        let readers = ports.readers[ports.readers_of(&import.stream)].iter().filter_map(|reader| match &reader.taker {
            Taker::Query(id) => Some((id, short_name(app, id), reader.key.as_ref()?)),
            _ => None,
        });
        let found = readers.clone().find(|(id, name, _)| *id == query || *name == query);
        found.map(|(_, _, key)| key.clone()).ok_or_else(|| {
            let unknown = Diagnostic::error(format!("no query called `{query}` reads `{}`", import.stream));
            unknown
                .hint("name the query with @query(name='...')")
                .suggest(query, readers.map(|(_, name, _)| name))
                .into()
        })
    }
}

/// A full name without its app.
pub(super) fn short_name<'a>(app: &str, name: &'a str) -> &'a str {
    name.strip_prefix(app).and_then(|tail| tail.strip_prefix('.')).unwrap_or(name)
}
