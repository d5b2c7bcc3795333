//! What a change would have done, had it held all through the retained journal.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use weir_operators::data::Name;
use weir_operators::dataflow::Settings;

use super::rates::outputs;
use crate::format::Wanted;
use crate::host::{Command, Entry, Host};
use crate::journal::Item;
use crate::run::{self, Assignment};
use crate::server::decode::{Step, decode};
use crate::server::http::Sent;
use crate::server::{Reason, Refusal, Server};
use crate::whatif::{self, Experiment, Report};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
enum Proposal {
    /// A value for a variable or an option, given by its full name.
    Value { name: Name, key: Option<Name>, value: Box<RawValue> },
    /// The `import` or `export` line of a log.
    Terms(Box<RawValue>),
}

#[derive(Serialize)]
pub(super) struct Preview {
    /// The rows that each output had, and those that it would have had.
    before: BTreeMap<Name, u64>,
    after: BTreeMap<Name, u64>,
    /// How many rows would be new, and how many would be gone. Only the outputs of two values are compared row by row.
    gained: Option<u64>,
    lost: Option<u64>,
    warnings: Vec<String>,
}

/// A preview takes a core and a copy of the journal, so only the holder of `turn` has one.
pub(super) async fn run(
    State(server): State<Server>,
    Extension(turn): Extension<Arc<Semaphore>>,
    sent: Sent,
) -> Result<Json<Preview>, Refusal> {
    let proposal = serde_json::from_str(&sent.text()?)
        .map_err(|error| Reason::Invalid.because(format!("the body is not a change to preview: {error}")))?;
    if let Proposal::Terms(line) = &proposal {
        let entry = read_line(line)?;
        server.inspect(move |host| check_terms(host, &entry.command)).await??;
    }
    let turn = turn.try_acquire_owned().map_err(|_| Reason::Unavailable.because("another preview is running"))?;
    let preview = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        match proposal {
            Proposal::Value { name, key, value } => {
                of_value(&server, Assignment { name, key, text: value.get().into() })
            }
            Proposal::Terms(line) => of_terms(&server, &one_line(&line)),
        }
    });
    preview.await.map_err(|_| Refusal::stopped())?.map(Json)
}

fn of_value(server: &Server, assignment: Assignment) -> Result<Preview, Refusal> {
    let Report { present, mut candidates, notes } = replay(server, server.log_text()?, &[vec![assignment]])?;
    let candidate = candidates.remove(0);
    let (gained, lost) = (Some(candidate.gained), Some(candidate.lost));
    Ok(Preview { before: present.streams, after: candidate.streams, gained, lost, warnings: notes.warnings })
}

/// Plays one copy of the journal twice: as it is, and with `line` after everything that could make or change the port.
fn of_terms(server: &Server, line: &str) -> Result<Preview, Refusal> {
    let mut journal = tempfile::tempfile().map_err(unstored)?;
    io::copy(&mut Pieces::new(server.log_text()?), &mut journal).map_err(unstored)?;
    let play = |extra: &str| {
        (&journal).rewind().map_err(unstored)?;
        let lines = BufReader::new(&journal).lines().map(|read| {
            let read = read.map_err(unstored)?;
            Ok(format!("{read}\n{}", if is_command(&read) { extra } else { "" }).into_bytes())
        });
        replay(server, lines, &[]).map(|report| report.present.streams)
    };
    Ok(Preview { before: play("")?, after: play(line)?, gained: None, lost: None, warnings: Vec::new() })
}

/// Whether a line of [`Server::log_text`] is neither an event nor a bare time.
fn is_command(line: &str) -> bool {
    line.split_once(',').is_some_and(|(_, rest)| !rest.starts_with(r#""stream":"#))
}

fn replay(
    server: &Server,
    log: impl Iterator<Item = Result<Vec<u8>, Refusal>>,
    candidates: &[whatif::Candidate],
) -> Result<Report, Refusal> {
    let streams = server.outline().catalog.apps.iter().flat_map(outputs).collect();
    let settings = Settings { workers: 1, ..Settings::default() };
    let experiment = Experiment { streams, hold: true, settings, ..Experiment::default() };
    whatif::preview(Pieces::new(log), experiment, candidates).map_err(|error| match error {
        run::Error::Usage(diagnostics) => Reason::Invalid.with(diagnostics),
        run::Error::Failure(failure) => Reason::Storage.with(failure),
    })
}

fn unstored(error: io::Error) -> Refusal {
    Reason::Storage.because(format!("cannot copy the journal: {error}"))
}

/// JSON has line breaks only between its tokens.
fn one_line(json: &RawValue) -> String {
    json.get().replace(['\n', '\r'], " ") + "\n"
}

fn read_line(line: &RawValue) -> Result<Box<Entry>, Refusal> {
    match decode(&[Item::Log(one_line(line).into())], |_| Wanted::all())?.pop() {
        Some(Step::Command(entry)) if entry.time.is_none() => Ok(entry),
        _ => Err(not_terms()),
    }
}

fn check_terms(host: &mut Host, command: &Command) -> Result<(), Refusal> {
    match command {
        Command::Import { .. } | Command::Export { .. } => Ok(host.understudy(false)?.execute(None, command)?),
        _ => Err(not_terms()),
    }
}

fn not_terms() -> Refusal {
    Reason::Invalid.because("`terms` is an `import` or `export` line of a log, without a time")
}

/// Pieces of text, as one.
struct Pieces<I> {
    rest: I,
    piece: Bytes,
}

impl<I> Pieces<I> {
    fn new(rest: I) -> Self {
        Pieces { rest, piece: Bytes::new() }
    }
}

impl<I: Iterator<Item = Result<Vec<u8>, Refusal>>> Read for Pieces<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.piece = next.map_err(io::Error::other)?.into();
        }
        (&mut self.piece).reader().read(buffer)
    }
}
