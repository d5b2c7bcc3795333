//! Everything that can happen to a running system, other than events.

use weir_operators::data::{Name, Value};

use crate::runtime::{Arrivals, Line};

/// A change, or anything else that a line of a log can ask for.
#[derive(Clone, Debug)]
pub enum Command {
    /// Sets variables, or returns keys to their default, all at one position.
    Set(Set),
    /// Runs SQL statements in the session that scripts and logs share.
    Sql(String),
    /// Does something in the SQL session with this name. A refused statement is a reply to its client, not an error.
    Session(Name, SessionAction),
    /// Replaces the properties of an export.
    Export {
        /// The exported stream.
        stream: Name,
        /// The new properties.
        properties: Vec<(Name, Value)>,
    },
    /// Replaces the subscription of an import, its filter, or both.
    Import {
        /// The importing stream.
        stream: Name,
        /// The one reader that this is for, if not for all.
        query: Option<Name>,
        /// The new subscription.
        subscription: Option<String>,
        /// The new filter.
        filter: Option<String>,
    },
    /// Adds or replaces a Wisdom app.
    Deploy {
        /// Its name, if the program has no `@app`.
        app: Option<Name>,
        /// The program.
        text: String,
        /// Whether a replacement may discard state.
        force: bool,
    },
    /// Removes an app.
    Undeploy(Name),
    /// Starts from the programs, values and state at some point of a journal.
    Snapshot(String),
    /// Nothing but a move of the clock: the shared one, or that of this app.
    Tick(Option<Name>),
    /// Ends the input.
    End,
    /// A row that a source could not read.
    Rejected {
        /// The row.
        text: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Something that could not be read, and why.
    Unreadable(String),
}

/// What a connection does in its SQL session.
#[derive(Clone, Debug)]
pub enum SessionAction {
    /// Runs statements, with values for `$1`, `$2` and so on.
    Run(String, Vec<Value>),
    /// Stops its `SELECT STREAM` queries.
    Cancel,
    /// Ends the session.
    Close,
}

impl Command {
    /// The program or the statements, if it has any.
    pub fn text(&self) -> Option<&str> {
        match self {
            Command::Deploy { text, .. } | Command::Sql(text) | Command::Session(_, SessionAction::Run(text, _)) => {
                Some(text)
            }
            _ => None,
        }
    }

    /// Whether it may add, replace or remove streams and queries.
    pub fn restructures(&self) -> bool {
        matches!(self, Command::Deploy { .. } | Command::Undeploy(_) | Command::Sql(_) | Command::Session(..))
    }
}

/// An assignment to variables.
#[derive(Clone, Debug, Default)]
pub struct Set {
    /// The app, if the names do not say.
    pub app: Option<Name>,
    /// The variables and their values; none returns the key to the default.
    pub values: Vec<(Name, Option<Value>)>,
    /// The one key of keyed variables that this is for.
    pub key: Option<Name>,
    /// The time at which it is to apply, if not now.
    pub at: Option<i64>,
    /// Whether to refuse a value of another type than the present one.
    pub keep_type: bool,
}

/// A command in its place among events.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The number of the event that it comes before.
    pub before: usize,
    /// The time to which the clock moves first.
    pub time: Option<i64>,
    /// The command.
    pub command: Command,
    /// Where it was written.
    pub line: Option<Line>,
    /// How it was written, for `_errors`.
    pub text: String,
}

/// Events and commands, in order.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    /// The events.
    pub arrivals: Arrivals,
    /// The commands.
    pub entries: Vec<Entry>,
}
