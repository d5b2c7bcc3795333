//! A runtime together with the languages: it takes programs as text, and changes by name.
//!
//! `weir run`, the server and the Rust API all drive a [`Host`], which is why a log replays as the server ran it.

mod command;
mod connections;
mod deploy;
mod ports;
mod variables;
mod wisdom;

use weir_operators::dataflow::{Delivery, Failed, Settings};

pub use command::{Command, Entry, Segment, Set};
pub use connections::{Connections, Mismatch};
pub use ports::ImportChange;

use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::runtime::Runtime;

/// A running system.
pub struct Host {
    /// The runtime.
    pub runtime: Runtime,
    /// What users should know about programs and changes that did apply. Whoever drives the host takes them.
    pub warnings: Vec<Diagnostic>,
}

impl Host {
    /// Starts the workers, with no apps. `deliver` is called on one of them for each epoch, and must not block.
    pub fn start(settings: &Settings, deliver: impl FnMut(Delivery) + Send + 'static) -> Result<Host, Failed> {
        Ok(Host { runtime: Runtime::start(settings, deliver)?, warnings: Vec::new() })
    }

    /// Loads a program: a SQL script if `file` ends in `.sql`, and otherwise a Wisdom app.
    pub fn load(&mut self, file: &str, text: &str) -> Result<(), Error> {
        if file.ends_with(".sql") {
            return Err(Error::refused(format!("{file}: this kind of program is not supported")));
        }
        self.load_wisdom(file, text)
    }

    /// Applies a command.
    pub fn apply(&mut self, command: &Command) -> Result<(), Error> {
        match command {
            Command::Set(set) => self.set(set),
            Command::Undeploy(app) => self.undeploy(app),
            Command::Tick(_) => Ok(()),
            Command::End => Ok(self.runtime.end()?),
            Command::Unreadable(cause) => Err(Error::refused(cause)),
            Command::Sql(_) => Err(Error::refused("SQL is not supported")),
            Command::Deploy { app, text, force } => self.deploy_wisdom(app.as_deref(), text, *force),
            Command::Export { stream, properties } => self.set_export(stream, properties),
            Command::Import { stream, query, subscription, filter } => {
                let (query, subscription, filter) = (query.as_deref(), subscription.as_deref(), filter.as_deref());
                self.set_import(stream, ImportChange { query, subscription, filter })
            }
            Command::Snapshot(_) => Err(Error::refused("snapshots are not supported")),
        }
    }

    /// Lets events and commands happen, in order. A command that cannot apply goes to `_errors`.
    pub fn feed(&mut self, Segment { arrivals, entries }: Segment) -> Result<(), Failed> {
        let len = arrivals.len;
        self.runtime.stage(arrivals);
        for Entry { before, time, command, line, text } in entries {
            self.runtime.play_to(before)?;
            if let Some(time) = time {
                let app = if let Command::Tick(app) = &command { app.as_deref() } else { None };
                self.runtime.advance(app, time)?;
            }
            match self.apply(&command) {
                Ok(()) => {}
                Err(Error::Refused(diagnostics)) => self.runtime.reject(line, text, diagnostics.brief()),
                Err(Error::Failed(failed)) => return Err(failed),
            }
        }
        self.runtime.play_to(len)
    }
}
