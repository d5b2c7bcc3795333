//! SQL scripts, statements and pump options.

use weir_operators::data::{Name, Value};

use super::{Host, SessionAction, Set};
use crate::Error;
use crate::catalog::{App, full_name};
use crate::runtime::Runtime;
use crate::sql::SHARED_SESSION;
pub use crate::sql::{Database, Reply};

impl Host {
    /// Runs statements in a session: see [`Database::execute`].
    pub fn run_sql(&mut self, session: &str, text: &str, parameters: &[Value]) -> Vec<Result<Reply, Error>> {
        let mut inlet = |runtime: &mut Runtime, stream: &str, rows| match &mut self.timing {
            Some(timing) => timing.insert(runtime, stream, rows),
            None => runtime.send_group(stream, rows),
        };
        self.sql.execute(&mut self.runtime, &mut inlet, session, text, parameters)
    }

    /// Makes the materialized views that have an output put out their contents.
    pub fn publish_views(&mut self) -> Result<(), Error> {
        Ok(self.sql.publish_views(&mut self.runtime)?)
    }

    pub(super) fn load_sql(&mut self, file: &str, text: &str) -> Result<(), Error> {
        self.warnings.extend(self.sql.load(&mut self.runtime, file, text)?);
        Ok(())
    }

    /// Runs statements in the session of scripts and logs, up to the first that is refused.
    pub(super) fn apply_sql(&mut self, text: &str) -> Result<(), Error> {
        let outcomes = self.run_sql(SHARED_SESSION, text, &[]);
        outcomes.into_iter().try_for_each(|outcome| outcome.map(|reply| self.warnings.extend(reply.warnings)))
    }

    pub(super) fn act_in_session(&mut self, session: &str, action: &SessionAction) -> Result<(), Error> {
        self.replies.clear();
        match action {
            SessionAction::Cancel => self.sql.cancel(&mut self.runtime, session)?,
            SessionAction::Close => self.sql.close(&mut self.runtime, session)?,
            SessionAction::Run(text, parameters) => {
                for outcome in self.run_sql(session, text, parameters) {
                    self.replies.push(match outcome {
                        Ok(reply) => Ok(reply),
                        Err(Error::Refused(diagnostics)) => Err(diagnostics),
                        Err(failed) => return Err(failed),
                    });
                }
            }
        }
        Ok(())
    }

    /// The options of pumps that a name stands for, or all of them: see [`Database::options`].
    pub(super) fn options(&mut self, name: Option<&str>) -> Result<Vec<(Name, Name, Value)>, Error> {
        if self.sql.has_pumps() { self.sql.options(&mut self.runtime, name) } else { Ok(Vec::new()) }
    }

    /// Makes an assignment if it names an option of a pump, which is any name that no Wisdom app has. Says whether it did.
    pub(super) fn set_options(&mut self, set: &Set) -> Result<bool, Error> {
        let is_declared =
            |(name, _): &(Name, _)| self.runtime.catalog().find_variable(set.app.as_deref(), name).is_ok();
        let (declared, mut options): (Vec<_>, Vec<_>) = set.values.iter().cloned().partition(is_declared);
        // A bare name that a Wisdom app and a pump both have is for both.
        let is_shared = |(name, _): &&(Name, _)| set.app.is_none() && set.key.is_none() && self.sql.reads_option(name);
        options.extend(declared.iter().filter(is_shared).cloned());
        if options.is_empty() || !self.sql.has_pumps() {
            return Ok(false);
        } else if set.key.is_some() {
            return Err(Error::refused(format!("there is no keyed variable `{}`", options[0].0)));
        }
        if let Some(app) = &set.app {
            options.iter_mut().for_each(|(name, _)| *name = full_name(app, name));
        }
        let (_, along) = self.check_set(&Set { values: declared, ..set.clone() })?;
        self.warnings.extend(self.sql.assign(&mut self.runtime, &options, set.at, along)?);
        Ok(true)
    }

    pub(super) fn save_sql(&self) -> Vec<u8> {
        self.sql.save()
    }

    /// What [`Host::save_sql`] gave, with its apps.
    pub(super) fn restore_sql(bytes: &[u8]) -> Result<(Database, Vec<App>), Error> {
        if bytes.is_empty() { Ok(Default::default()) } else { Database::restore(bytes) }
    }
}
