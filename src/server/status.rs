//! How each source and sink is doing, for the metrics and the description of its app.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::Serialize;
use weir_operators::data::Name;

use super::{Connector, Server};

/// What a source or sink is doing. Of its parts' states, it shows the one that comes last here.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "state", content = "detail", rename_all = "lowercase")]
pub enum State {
    /// It has read all that it ever will.
    Finished,
    /// It handles rows as they come.
    Running,
    /// It has not got so far yet.
    #[default]
    Starting,
    /// Nothing is wrong, but this holds it up.
    Waiting(String),
    /// Its last attempt failed, for this cause.
    Retrying(String),
}

impl State {
    pub(super) fn is_down(&self) -> bool {
        matches!(self, State::Retrying(_))
    }
}

/// The counters and the state of a source or sink, since it started.
#[derive(Default)]
pub struct Status {
    /// The rows that it has read or delivered.
    pub rows: AtomicU64,
    /// Its failed attempts.
    pub failures: AtomicU64,
    parts: Mutex<BTreeMap<Option<i32>, State>>,
}

impl Status {
    /// Sets or removes the state of the whole, or of one partition, and returns what it was.
    pub fn set(&self, part: Option<i32>, state: Option<State>) -> Option<State> {
        let mut parts = self.parts.lock();
        match state {
            Some(state) => parts.insert(part, state),
            None => parts.remove(&part),
        }
    }

    fn state(&self) -> State {
        self.parts.lock().values().max().cloned().unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct Statuses(Mutex<HashMap<Name, Weak<Status>>>);

/// A source or sink as it stands.
#[derive(Serialize)]
pub(super) struct Report {
    #[serde(skip)]
    pub app: Name,
    /// Its stream, role and type, and a number if that does not tell it from others.
    pub name: String,
    stream: Name,
    role: &'static str,
    r#type: String,
    #[serde(flatten)]
    pub state: State,
    pub rows: u64,
    pub failures: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backlog: Option<u64>,
}

impl Server {
    /// A new status for a source or sink. It is shown for as long as it is held.
    pub fn new_status(&self, connector: &Connector) -> Arc<Status> {
        let (status, mut statuses) = (Arc::default(), self.0.statuses.0.lock());
        statuses.retain(|_, status| status.strong_count() > 0);
        statuses.insert(connector.id.clone(), Arc::downgrade(&status));
        status
    }

    /// The sources and sinks that are deployed.
    pub(super) fn reports(&self) -> Vec<Report> {
        let (cursors, extents, mut twins) = (self.output().cursors(), self.output().extents(), HashMap::new());
        let statuses = self.0.statuses.0.lock();
        let report = |connector: &Connector| {
            let status = statuses.get(&connector.id).and_then(Weak::upgrade).unwrap_or_default();
            let name = format!("{} {} {}", connector.stream, connector.role(), connector.kind());
            let number = *twins.entry(name.clone()).and_modify(|number| *number += 1).or_insert(1u32);
            let rows = extents.get(&connector.stream).map_or(0, |extent| extent.rows);
            Report {
                app: connector.app.clone(),
                name: if number == 1 { name } else { format!("{name} {number}") },
                stream: connector.stream_name().into(),
                role: connector.role(),
                r#type: connector.kind(),
                state: status.state(),
                rows: status.rows.load(Relaxed),
                failures: status.failures.load(Relaxed),
                backlog: cursors.get(&connector.id).map(|cursor| rows.saturating_sub(cursor.row)),
            }
        };
        self.outline().connectors.iter().map(report).collect()
    }
}
