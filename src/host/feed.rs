//! Lets events and commands happen, as the lines of a log or the entries of a journal.

use weir_operators::dataflow::Failed;

use super::timing::Timing;
use super::{Command, Entry, Host, Segment};
use crate::Error;

impl Host {
    /// Lets events and commands happen, in order. A command that cannot apply goes to `_errors`.
    pub fn feed(&mut self, Segment { arrivals, entries }: Segment) -> Result<(), Failed> {
        // Staged events are not cut where a command comes between them, but neither are they put in order.
        let mut staged = true;
        self.runtime.stage(arrivals.clone());
        let mut done = 0;
        for entry in entries.into_iter().map(Some).chain([None]) {
            let end = entry.as_ref().map_or(arrivals.len, |entry| entry.before);
            staged &= self.timing.as_ref().is_none_or(Timing::is_empty);
            match staged {
                true => self.runtime.play_to(end)?,
                false if done < end => self.send(arrivals.slice(done..end))?,
                false => {}
            }
            done = end;
            let Some(entry) = entry else { break };
            match self.execute(entry.time, &entry.command) {
                Ok(()) => {}
                Err(Error::Refused(diagnostics)) => self.reject(entry, diagnostics.brief()),
                Err(Error::Failed(failed)) => return Err(failed),
            }
        }
        Ok(())
    }

    /// Moves the clock to `time`, and applies a command with all that it means for events that wait for their time.
    pub fn execute(&mut self, time: Option<i64>, command: &Command) -> Result<(), Error> {
        if let Some(time) = time {
            self.advance(if let Command::Tick(app) = command { app.as_deref() } else { None }, time)?;
        }
        if let Command::End = command {
            self.release(None)?;
        }
        let applied = self.apply(command);
        if command.restructures() {
            self.survey_streams()?;
            if applied.is_ok() {
                // New clauses start here, and not wherever the next input or epoch happens to be.
                self.runtime.set([]);
            }
        }
        applied
    }

    /// Sends an entry that could not apply to `_errors`.
    pub fn reject(&mut self, Entry { command, line, text, .. }: Entry, cause: String) {
        let text = if let Command::Rejected { text, .. } = command { text } else { text };
        self.runtime.reject(line, text, cause);
    }
}
