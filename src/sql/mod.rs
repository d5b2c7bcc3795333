//! The SQL front end: schemas, streams, tables, views and pumps, and the sessions that define and control them.
//!
//! ```text
//! text ─syntax─> statement ─execute─> definitions, pumps ─apps─> the runtime's catalog and variables
//!                    └─ query text ─bind─> relation ─lower─> clauses, for a pump's template or to run once
//! ```
//!
//! A [`Database`] holds all that statements have made, and is the only source of the SQL apps in the catalog. Pumps with
//! one text are instances of one query, and their options are variables, so creating or altering one changes no graph.

mod apps;
mod bind;
mod build;
mod continuity;
mod execute;
mod foreign;
mod history;
mod listing;
mod lower;
mod materialized;
mod mistake;
mod objects;
mod once;
mod ports;
mod pumps;
mod readers;
mod relation;
mod revision;
mod session;
mod syntax;
mod system;
mod template;
mod types;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_operators::data::Name;

pub use listing::ListedPump;
#[cfg(feature = "server")]
pub(crate) use objects::quoted;
pub use session::{Description, Reply, ResultColumn, SHARED_SESSION};
pub use types::Type;

use crate::Error;
use crate::catalog::App;

/// Everything that SQL statements have made, and the sessions in which they run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Database {
    definitions: objects::Definitions,
    pumps: pumps::Pumps,
    sessions: BTreeMap<Name, session::Session>,
    history: history::History,
    /// The last number that an object or a pump was given.
    last_number: u32,
}

/// The statements of a text, without their semicolons.
pub fn statements(text: &str) -> impl Iterator<Item = &str> {
    syntax::statements(text).map(|statement| statement.text)
}

impl Database {
    /// The sessions of connections that have not been closed.
    pub fn connections(&self) -> Vec<Name> {
        self.sessions.keys().filter(|session| *session != SHARED_SESSION).cloned().collect()
    }

    /// Encodes it, for a checkpoint.
    pub fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }

    /// Decodes what [`Database::save`] gave, and makes its apps again. The queries of connections are left out.
    pub fn restore(bytes: &[u8]) -> Result<(Database, Vec<App>), Error> {
        let unreadable = |cause| Error::refused(format!("the SQL definitions cannot be restored: {cause}"));
        let mut database: Database = postcard::from_bytes(bytes).map_err(|error| unreadable(error.to_string()))?;
        for watch in database.pumps.watches(|session| session != SHARED_SESSION) {
            database.pumps.remove(watch);
        }
        if !database.is_whole() {
            return Err(unreadable("they name a schema or a pump that they lack".into()));
        }
        for (number, template) in database.pumps.templates.clone() {
            let compiled = template.compile(&database, syntax::Text::new(&template.text));
            let compiled = compiled.map_err(|mistake| unreadable(mistake.placed("", &template.text).brief()))?;
            database.pumps.install(number, compiled);
        }
        let apps = database.apps();
        Ok((database, apps))
    }

    fn is_whole(&self) -> bool {
        let schemas: hashbrown::HashSet<_> = self.definitions.schemas.iter().collect();
        let of_objects = self.definitions.objects.keys().map(|name| &name.schema);
        let mut named = of_objects.chain(self.pumps.templates.values().map(|template| &template.app));
        named.all(|schema| schemas.contains(schema)) && self.pumps.is_whole()
    }
}
