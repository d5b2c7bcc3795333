//! All that a host holds, as of one position: programs, variables, clocks, keyed state and waiting events.
//!
//! As bytes, a checkpoint is its version and then one checksummed zstd frame of postcard. As the `snapshot` of a log
//! line, it is those bytes in base64.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use weir_operators::data::Name;
use weir_operators::dataflow::{Failed, Save, Settings};

use super::Host;
use super::timing::{SavedTiming, Timing};
use crate::catalog::Catalog;
use crate::{Error, runtime, wisdom};

/// The version of the encoding that is written. A change to any type that is saved needs a new one.
const VERSION: u8 = 1;

/// The state of a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    programs: Programs,
    runtime: runtime::Checkpoint,
    timing: Option<SavedTiming>,
}

/// What the catalog is made again from.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Programs {
    /// The apps in order, with the text of those that have one.
    apps: Vec<(Name, Option<Arc<str>>)>,
    /// What SQL statements have made, from which the other apps come.
    sql: Vec<u8>,
}

/// A checkpoint whose state is still on its way through the dataflow. Any thread can wait for it.
pub struct PendingCheckpoint {
    programs: Programs,
    runtime: runtime::PendingCheckpoint,
    timing: Option<Timing>,
}

impl PendingCheckpoint {
    /// Waits for the checkpoint. By then, all output from before it has been delivered.
    pub fn wait(self) -> Result<Checkpoint, Failed> {
        Ok(Checkpoint { programs: self.programs, timing: self.timing.map(Into::into), runtime: self.runtime.wait()? })
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::refused(format!("the snapshot cannot be read: {cause}"))
}

impl Checkpoint {
    /// Encodes it.
    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut encoder = zstd::Encoder::new(vec![VERSION], 1)?;
        encoder.include_checksum(true)?;
        std::io::Write::write_all(&mut encoder, &postcard::to_stdvec(self).map_err(std::io::Error::other)?)?;
        encoder.finish()
    }

    /// Decodes what [`Checkpoint::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Checkpoint, Error> {
        match bytes {
            [VERSION, frame @ ..] => {
                postcard::from_bytes(&zstd::decode_all(frame).map_err(unreadable)?).map_err(unreadable)
            }
            [version, ..] => Err(unreadable(format!("it is in version {version}, and this weir reads {VERSION}"))),
            [] => Err(unreadable("it is empty")),
        }
    }

    /// The line of a log that starts from what [`Checkpoint::to_bytes`] gave.
    pub fn log_line(bytes: &[u8]) -> String {
        format!("{{\"snapshot\":\"{}\"}}\n", BASE64_STANDARD.encode(bytes))
    }

    pub(super) fn from_json(json: &str) -> Result<Checkpoint, Error> {
        let text: String = serde_json::from_str(json).map_err(unreadable)?;
        Checkpoint::from_bytes(&BASE64_STANDARD.decode(text).map_err(unreadable)?)
    }
}

impl Host {
    /// Begins a checkpoint as of the last position. Input can go on at once.
    pub fn checkpoint(&mut self) -> Result<PendingCheckpoint, Failed> {
        let apps = self.runtime.catalog().apps.iter().map(|app| (app.name.clone(), app.text.clone())).collect();
        let (programs, runtime) = (Programs { apps, sql: self.save_sql() }, self.runtime.checkpoint()?);
        Ok(PendingCheckpoint { programs, runtime, timing: self.timing.clone() })
    }

    /// Goes on from a checkpoint, on any number of workers. Its apps take the place of those that are loaded.
    pub fn restore(&mut self, Checkpoint { programs, runtime, timing }: Checkpoint) -> Result<(), Error> {
        let timing = timing.map(Timing::try_from).transpose().map_err(unreadable)?;
        let mut catalog = Catalog::default();
        let (sql, mut schemas) = Host::restore_sql(&programs.sql)?;
        for (name, text) in programs.apps {
            if let Some(index) = schemas.iter().position(|schema| schema.name == name) {
                catalog.apps.push(schemas.swap_remove(index));
                continue;
            }
            let text = text.ok_or_else(|| unreadable(format!("the app `{name}` has no text")))?;
            catalog.apps.push(wisdom::compile(&name, &name, &text)?.app);
        }
        while let Some(loaded) = self.runtime.catalog().apps.last().map(|app| app.name.clone()) {
            self.runtime.undeploy(&loaded)?;
        }
        (self.timing, self.sql) = (timing, sql);
        self.runtime.restore(catalog, runtime)?;
        // The clauses look at their restored state here, before any clock moves.
        self.runtime.set([]);
        Ok(())
    }

    /// A host with the same programs, variables and clocks, and no output: one to try changes on. Copying the
    /// keyed state as well takes longer.
    pub fn understudy(&mut self, with_state: bool) -> Result<Host, Failed> {
        let checkpoint = self.runtime.checkpoint_of(if with_state { Save::All } else { Save::Variables })?.wait()?;
        let mut other = Host::start(&Settings { workers: 1, ..Settings::default() }, drop)?;
        other.runtime.restore(self.runtime.catalog().clone(), checkpoint)?;
        other.sql = self.sql.clone();
        other.timing = self.timing.as_ref().map(Timing::without_events);
        Ok(other)
    }
}
