//! Makes sure that a request will apply whole before any of it is journaled.
//!
//! Events and plain assignments are checked against the catalog. One other command on its own is its own check: if it
//! is refused, nothing has changed. Anything more is first tried on an understudy of the host.

use weir_operators::data::Clock;

use super::{Halt, Sequencer};
use crate::catalog::App;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Entry, Host, Set};
use crate::journal::Item;
use crate::runtime::Arrivals;
use crate::server::decode::Step;
use crate::server::{Config, Connector, Reason, Refusal, Submission, literals};
use crate::sql::{self, SHARED_SESSION};
use crate::{Error, duration, wisdom};

/// How far a line may move the shared clock beyond the wall clock. It cannot be moved back.
const MOST_MILLIS_AHEAD: i64 = 86_400_000;

impl Sequencer {
    /// Checks a request that arrives at `time`, and names the streams of its events as a log would.
    pub(super) fn check(&mut self, submission: &mut Submission, steps: &[Step], time: i64) -> Result<(), Halt> {
        steps.iter().try_for_each(|step| self.check_form(submission, step))?;
        let mut commands = steps.iter().filter_map(Step::command);
        let steered = commands.clone().nth(1).is_some() && self.host.runtime.wiring()?.is_steered();
        let plain = |command: &Command| match command {
            Command::Set(set) => set.at.is_none() && is_declared(&self.host, set),
            other => matches!(other, Command::Tick(_) | Command::Rejected { .. }),
        };
        if commands.all(plain) && !steered {
            steps.iter().try_for_each(|step| check_step(&mut self.host, step, submission.keep_types))?;
        } else {
            // What follows depends on the clock, and a record that is taken back must not have moved it.
            if self.host.runtime.now(None) < Some(time) {
                self.tick(time, None)?;
            }
            match steps {
                [step @ Step::Command(entry)] if entry.time.is_none() && !self.needs_rehearsal(&entry.command) => {
                    check_step(&mut self.host, step, submission.keep_types)?;
                    self.check_deployment(&entry.command, submission.author.trusted)?;
                }
                _ => self.rehearse(submission, steps)?,
            }
        }
        for item in &mut submission.items {
            if let Item::Events { stream, .. } = item {
                let (app, found) = self.host.runtime.find_stream(stream).map_err(|it| Reason::Unknown.with(it))?;
                *stream = self.host.runtime.catalog().label(app, &found.name);
            }
        }
        Ok(())
    }

    /// Refuses what no server takes, whatever is deployed.
    fn check_form(&self, submission: &Submission, step: &Step) -> Result<(), Refusal> {
        let entry = match step {
            Step::Events(Arrivals { times, .. }) => {
                return check_time(times.iter().flat_map(|times| times.iter().copied()).max().unwrap_or(Clock::UNSET));
            }
            Step::Command(entry) => entry,
        };
        let limit = self.server.config().limits.program;
        let refusal = match &entry.command {
            Command::Rejected { .. } if submission.keep_bad_rows => return Ok(()),
            Command::Unreadable(cause) | Command::Rejected { cause, .. } => Reason::Invalid.because(cause),
            Command::End => Reason::Invalid.because("the input of a server has no end"),
            Command::Snapshot(_) => Reason::Invalid.because("a server takes no snapshot; use `weir restore`"),
            command if command.text().is_some_and(|text| text.len() > limit) && !submission.author.trusted => {
                Reason::TooLarge.because(format!("the program is over the limit of {limit} bytes (--max-program)"))
            }
            command
                if !submission.author.trusted
                    && let Some(cause) = command.text().and_then(literals::in_sql) =>
            {
                Reason::Invalid.because(cause)
            }
            Command::Tick(Some(app)) => match self.host.runtime.catalog().find_app(app) {
                Ok(app) if app.playback.is_some() || self.host.paces().any(|pace| *pace.app == app.name) => {
                    return Ok(());
                }
                _ => return check_time(entry.time.unwrap_or(Clock::UNSET)),
            },
            _ => return check_time(entry.time.unwrap_or(Clock::UNSET)),
        };
        Err(on_line(refusal, entry))
    }

    /// Whether SQL may be refused half-way, or may define what [`Sequencer::check_app`] has to see.
    fn needs_rehearsal(&self, command: &Command) -> bool {
        let Some(text) = command.text().filter(|_| !matches!(command, Command::Deploy { .. })) else { return false };
        let in_parts = || sql::statements(text).nth(1).is_some() || self.host.sql.transaction(SHARED_SESSION).is_some();
        let capitals = text.to_ascii_uppercase();
        ["FOREIGN", "SERVER", "LATENESS"].iter().any(|word| capitals.contains(word))
            || matches!(command, Command::Sql(_)) && in_parts()
    }

    fn check_deployment(&self, command: &Command, trusted: bool) -> Result<(), Refusal> {
        let Command::Deploy { app, text, .. } = command else { return Ok(()) };
        // The host reports a program's mistakes.
        let compiled = wisdom::compile("program", app.as_deref().unwrap_or_default(), text);
        compiled.map_or(Ok(()), |compiled| self.check_app(&compiled.app, trusted))
    }

    /// Refuses an app that reaches what it may not, or that could never give any output.
    fn check_app(&self, app: &App, trusted: bool) -> Result<(), Refusal> {
        let Config { access, transports, .. } = self.server.config();
        for connector in Connector::all(app).iter().filter(|connector| !self.ledger.has(connector)) {
            if !trusted {
                access.check(connector).map_err(|denied| Reason::Forbidden.with(denied))?;
            }
            match transports {
                Some(transports) => transports.check(&Connector { trusted, ..connector.clone() }, access)?,
                None if !connector.is_sink && connector.kind() == "http" => {}
                None => return Err(Reason::Invalid.because("this build of weir lacks the `connectors` feature")),
            }
            literals::in_sink(connector).map_or(Ok(()), |cause| Err(Reason::Invalid.because(cause)))?;
        }
        for stream in &app.streams {
            if stream.config("lateness").is_some_and(|lateness| duration::of_option(&lateness) == Ok(i64::MAX)) {
                let endless =
                    Diagnostic::error(format!("`{}` would wait for the end of an input that has none", stream.name));
                return Err(Reason::Invalid.with(endless.hint("give it a lateness such as '90s'")));
            }
        }
        Ok(())
    }

    fn rehearse(&mut self, submission: &Submission, steps: &[Step]) -> Result<(), Halt> {
        // Whether a replacement would discard state depends on that state.
        let replaces =
            steps.iter().filter_map(Step::command).any(|it| matches!(it, Command::Deploy { force: false, .. }));
        let mut understudy = self.host.understudy(replaces)?;
        let last_command = steps.iter().rposition(|step| step.command().is_some());
        for (index, step) in steps.iter().enumerate() {
            check_step(&mut understudy, step, submission.keep_types)?;
            match step {
                Step::Events(arrivals) if Some(index) < last_command => understudy.send(arrivals.clone())?,
                Step::Command(entry) if !matches!(entry.command, Command::Rejected { .. }) => {
                    understudy.execute(entry.time, &entry.command).map_err(|error| refused(error, entry))?;
                    let mut apps = understudy.runtime.catalog().apps.iter().filter(|_| entry.command.restructures());
                    apps.try_for_each(|app| self.check_app(app, submission.author.trusted))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Whether an assignment is to declared variables alone, and so to no option of a pump.
fn is_declared(host: &Host, set: &Set) -> bool {
    set.values.iter().all(|(name, _)| host.runtime.catalog().find_variable(set.app.as_deref(), name).is_ok())
}

/// Checks the streams of events, and the variables and values of an assignment.
fn check_step(host: &mut Host, step: &Step, keep_type: bool) -> Result<(), Halt> {
    match step {
        Step::Events(arrivals) => {
            for part in &arrivals.parts {
                let line = part.origin.as_ref().map(|(_, lines)| lines.get(0));
                host.runtime
                    .find_stream(&part.stream)
                    .map_err(|unknown| with_line(Reason::Invalid.with(unknown), line))?;
            }
        }
        Step::Command(entry) => match &entry.command {
            Command::Set(set) if is_declared(host, set) => {
                drop(host.check_set(&Set { keep_type, ..set.clone() }).map_err(|it| refused(it, entry))?)
            }
            Command::Tick(Some(app)) => {
                host.runtime.catalog().find_app(app).map_err(|unknown| refused(unknown.into(), entry))?;
            }
            _ => {}
        },
    }
    Ok(())
}

fn check_time(time: i64) -> Result<(), Refusal> {
    match time > crate::server::wall_clock() + MOST_MILLIS_AHEAD {
        true => Err(Reason::Invalid.because(format!("the time {time} is more than a day ahead of the server's clock"))),
        false => Ok(()),
    }
}

fn refused(error: Error, entry: &Entry) -> Halt {
    match error.into() {
        Halt::Refused(refusal) => on_line(refusal, entry).into(),
        failed => failed,
    }
}

/// Says which line of a body was refused. A command on the first line needs no pointing out, but a row does.
fn on_line(refusal: Refusal, entry: &Entry) -> Refusal {
    let is_row = matches!(entry.command, Command::Rejected { .. } | Command::Unreadable(_));
    with_line(refusal, entry.line.as_ref().map(|line| line.number).filter(|&line| is_row || line > 1))
}

fn with_line(mut refusal: Refusal, line: Option<u64>) -> Refusal {
    if let Some((line, first)) = line.zip(refusal.diagnostics.0.first_mut()) {
        first.message = format!("line {line}: {}", first.message);
    }
    refusal
}
