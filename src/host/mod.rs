//! A runtime together with the languages: it takes programs as text, and changes by name.
//!
//! `weir run`, the server and the Rust API all drive a [`Host`], which is why a log replays as the server ran it.

mod checkpoint;
mod command;
mod connections;
mod deploy;
mod feed;
mod ports;
mod readings;
#[cfg_attr(not(feature = "sql"), path = "without_sql.rs")]
mod sql;
mod timing;
mod variables;
mod wisdom;

use weir_operators::dataflow::{Delivery, Failed, Settings};

pub use checkpoint::{Checkpoint, PendingCheckpoint};
pub use command::{Command, Entry, Segment, SessionAction, Set};
pub use connections::{Connections, Mismatch};
pub use ports::ImportChange;
pub use readings::{Reading, Scheduled, Shown};
pub use timing::Pace;

use crate::Error;
use crate::catalog::Dialect;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::runtime::Runtime;

/// A running system.
pub struct Host {
    /// The runtime.
    pub runtime: Runtime,
    /// What users should know about programs and changes that did apply. Whoever drives the host takes them.
    pub warnings: Vec<Diagnostic>,
    /// All that SQL statements have made.
    pub sql: sql::Database,
    /// The outcome of each statement of the last [`Command::Session`], up to the first that was refused.
    pub replies: Vec<Result<sql::Reply, Diagnostics>>,
    /// Present if events are put in the order of their own times here.
    timing: Option<timing::Timing>,
}

impl Host {
    /// Starts the workers, with no apps. `deliver` is called on one of them for each epoch, and must not block.
    pub fn start(settings: &Settings, deliver: impl FnMut(Delivery) + Send + 'static) -> Result<Host, Failed> {
        Ok(Host {
            runtime: Runtime::start(settings, deliver)?,
            warnings: Vec::new(),
            sql: Default::default(),
            replies: Vec::new(),
            timing: None,
        })
    }

    /// Loads a program: a SQL script if `file` ends in `.sql`, and otherwise a Wisdom app.
    pub fn load(&mut self, file: &str, text: &str) -> Result<(), Error> {
        match Dialect::of_file(file) {
            Dialect::Sql => self.load_sql(file, text),
            Dialect::Wisdom => self.load_wisdom(&[(file, text)]),
        }
    }

    /// Applies a command.
    pub fn apply(&mut self, command: &Command) -> Result<(), Error> {
        match command {
            Command::Set(set) => self.set(set),
            Command::Undeploy(app) => self.undeploy(app),
            Command::Tick(_) => Ok(()),
            Command::End => Ok(self.runtime.end()?),
            Command::Unreadable(cause) | Command::Rejected { cause, .. } => Err(Error::refused(cause)),
            Command::Session(session, action) => self.act_in_session(session, action),
            Command::Sql(text) => self.apply_sql(text),
            Command::Deploy { app, text, force } => self.deploy_wisdom(app.as_deref(), text, *force),
            Command::Export { stream, properties } => self.set_export(stream, properties),
            Command::Import { stream, query, subscription, filter } => {
                let (query, subscription, filter) = (query.as_deref(), subscription.as_deref(), filter.as_deref());
                self.set_import(stream, ImportChange { query, subscription, filter })
            }
            Command::Snapshot(json) => self.restore(Checkpoint::from_json(json)?),
        }
    }
}
