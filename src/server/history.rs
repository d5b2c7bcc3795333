//! Who changed what, and why. The history is retained as two streams of its own, so that the many changes that queries
//! make do not push out the few that people do.

use serde::{Deserialize, Serialize};
use weir_operators::control::Setting;
use weir_operators::data::{Json, Name, Value};

use super::{Refusal, Server};
use crate::host::{Command, Entry, SessionAction};
use crate::journal::{Author, Start, start_line};

/// The stream of the changes that came from outside.
pub(super) const CHANGES: Name = Name::new_static("_changes");

/// The stream of the changes that queries made.
pub(super) const UPDATES: Name = Name::new_static("_updates");

/// The most characters of a statement that the history shows. The journal has it all.
const LONGEST_TEXT: usize = 1000;

/// A row of the history.
#[derive(Default, Serialize)]
pub(super) struct Change<'a> {
    pub change: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<i64>,
    pub origin: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
}

impl<'a> Change<'a> {
    pub fn by(author: &'a Author, time: i64) -> Change<'a> {
        let (by, reason) = (author.by.as_deref(), author.reason.as_deref());
        Change { time: Some(time), origin: &author.origin, by, reason, ..Change::default() }
    }

    pub fn of_setting(self, Setting { variable, scope, value }: &'a Setting) -> Change<'a> {
        Change {
            change: if value.is_some() { "set" } else { "unset" },
            variable: Some(variable),
            key: scope.key.as_deref(),
            value: value.as_ref().map(Value::cell).map(Json),
            ..self
        }
    }

    /// The row for a command, unless its settings say it all. `app` is the app that a deployment turned out to be of.
    pub fn of_command(self, entry: &'a Entry, app: Option<&'a str>) -> Option<Change<'a>> {
        let short =
            |text: &'a str| Some(&text[..text.char_indices().nth(LONGEST_TEXT).map_or(text.len(), |(at, _)| at)]);
        match &entry.command {
            Command::Deploy { .. } => Some(Change { change: "deploy", app, ..self }),
            Command::Undeploy(app) => Some(Change { change: "undeploy", app: Some(app), ..self }),
            Command::Sql(text) | Command::Session(_, SessionAction::Run(text, _)) => {
                Some(Change { change: "sql", text: short(text), ..self })
            }
            Command::Export { .. } => Some(Change { change: "export", text: short(&entry.text), ..self }),
            Command::Import { .. } => Some(Change { change: "import", text: short(&entry.text), ..self }),
            _ => None,
        }
    }

    pub fn write(&self, position: u64, lines: &mut Vec<u8>) {
        start_line(lines, position);
        // A vector takes any write.
        _ = serde_json::to_writer(&mut *lines, self);
        lines.extend_from_slice(b"}\n");
    }
}

/// What a row of the history is about.
#[derive(Deserialize)]
struct Subject {
    variable: Option<Name>,
}

impl Server {
    /// The last `limit` retained changes from `start` on, oldest first: those to some variables, given by their full
    /// names, or else all that came from outside. Each is a JSON object.
    pub async fn history(&self, of: Option<Vec<Name>>, start: Start, limit: usize) -> Result<Vec<String>, Refusal> {
        let of: Option<hashbrown::HashSet<Name>> = of.map(FromIterator::from_iter);
        let is_wanted = |event: &str| {
            let subject = || serde_json::from_str::<Subject>(event).ok()?.variable;
            of.as_ref().is_none_or(|of| subject().is_some_and(|variable| of.contains(&variable)))
        };
        let (until, mut changes) = (self.settled().await?, Vec::new());
        for stream in [CHANGES].into_iter().chain(of.as_ref().map(|_| UPDATES)) {
            let (mut follower, mut last) = (self.follow(&stream, start)?, std::collections::VecDeque::new());
            while let Some(rows) = follower.next_until(until)? {
                let events = rows.iter().filter_map(|row| Some((row.position, str::from_utf8(row.event).ok()?)));
                for (position, event) in events.filter(|(_, event)| is_wanted(event)) {
                    last.push_back((position, format!("{{\"position\":{position},{}", event.trim_start_matches('{'))));
                    last.drain(..last.len().saturating_sub(limit));
                }
            }
            changes.extend(last);
        }
        changes.sort_by_key(|(position, _)| *position);
        Ok(changes.drain(changes.len().saturating_sub(limit)..).map(|(_, change)| change).collect())
    }
}
