//! Sessions, and what a statement in one replies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_operators::data::{Name, Value};

use super::objects::DEFAULT_SCHEMA;
use super::pumps::Change;
use super::relation::Column;
use super::types::Type;
use crate::diagnostic::Diagnostic;

/// The session of scripts and logs.
pub const SHARED_SESSION: &str = "";

/// What a connection, or all scripts and logs together, have chosen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Session {
    pub schema: Option<Name>,
    pub variables: BTreeMap<Name, Name>,
    pub transaction: Option<Transaction>,
}

/// The changes to pumps that wait for `COMMIT`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Transaction {
    pub changes: Vec<Change>,
    /// Whether a statement in it was refused, so that it can only be rolled back.
    pub failed: bool,
}

impl Session {
    /// The schema of the names that have none.
    pub fn schema(&self) -> Name {
        self.schema.clone().unwrap_or(Name::new_static(DEFAULT_SCHEMA))
    }
}

/// A column of a query's result.
#[derive(Clone, Debug, PartialEq)]
pub struct ResultColumn {
    /// The name, which no other column of the result has.
    pub name: Name,
    /// The type. Times are given as text, and intervals as milliseconds.
    pub ty: Type,
}

impl ResultColumn {
    /// The columns of a result. A name that is taken gets a number after it.
    pub(super) fn of(columns: &[Column]) -> Vec<ResultColumn> {
        let mut taken = hashbrown::HashSet::new();
        let column = |Column { name, value, .. }: &Column| {
            let numbered = (0..columns.len()).map(|number| Name::from(format!("{name}{number}")));
            let free = [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
            ResultColumn { name: free.unwrap_or_default(), ty: value.ty }
        };
        columns.iter().map(column).collect()
    }
}

/// What a statement gives.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// What was done, as Postgres would say it: `CREATE PUMP`, `INSERT 0 2`, `SELECT 5`.
    pub tag: String,
    /// The columns, if it is a query.
    pub columns: Vec<ResultColumn>,
    /// The rows of a finite query.
    pub rows: Vec<Vec<Value>>,
    /// For a `SELECT STREAM`, the full name of the stream on which its rows are delivered, until it is cancelled.
    pub stream: Option<Name>,
    /// What the user should know.
    pub warnings: Vec<Diagnostic>,
}

impl Reply {
    /// A reply that says only what was done.
    pub(super) fn tagged(tag: impl Into<String>) -> Reply {
        Reply { tag: tag.into(), ..Reply::default() }
    }
}

/// What is known of a statement without running it.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The columns, if it is a query.
    pub columns: Vec<ResultColumn>,
    /// How many parameters it has: the highest `$n` in it.
    pub parameters: usize,
    /// Whether it must be run again to recover, because it changes the database or its session.
    pub changes: bool,
    /// Whether it is a query whose rows keep coming.
    pub endless: bool,
}
