//! Statements, as they are written.

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_operators::data::Name;

use super::Text;
use crate::sql::mistake::Span;
use crate::sql::objects::ColumnDef;

/// A statement. Its queries and expressions are still text.
#[derive(Clone, Debug)]
pub enum Statement<'a> {
    /// `CREATE`.
    Create(Creation<'a>),
    /// `DROP`.
    Drop(Removal),
    /// `ALTER PUMP`, with the time of its `AT`.
    AlterPump(Vec<Pumps>, Alteration, Option<i64>),
    /// `ALTER STREAM ... SET`.
    AlterStream(Reference, Vec<Assignment>),
    /// `ALTER VIEW ... SET`, with the time of its `AT`.
    AlterView(Reference, Vec<Assignment>, Option<i64>),
    /// `SUBSCRIBE`.
    Subscribe(Reference),
    /// `ALTER SESSION SET`.
    AlterSession(Vec<Assignment>),
    /// `SET SCHEMA`.
    SetSchema(Name),
    /// `INSERT`.
    Insert(Insertion<'a>),
    /// `UPDATE` or `DELETE`.
    Revise(Revision<'a>),
    /// `SELECT` or `VALUES`.
    Query(Text<'a>),
    /// `BEGIN`.
    Begin,
    /// `COMMIT`.
    Commit,
    /// `ROLLBACK`.
    Rollback,
}

/// The name of an object, as it is written.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The schema, if it is given.
    pub schema: Option<Name>,
    /// The name.
    pub name: Name,
    /// Where it is written.
    pub span: Span,
}

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Kind {
    Schema,
    Stream,
    ForeignStream,
    Table,
    View,
    Pump,
    Server,
    Materialized,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Kind; 8] = [
        Kind::Schema,
        Kind::Stream,
        Kind::ForeignStream,
        Kind::Table,
        Kind::View,
        Kind::Materialized,
        Kind::Pump,
        Kind::Server,
    ];

    /// The keywords for it.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Kind::Schema => &["SCHEMA"],
            Kind::Stream => &["STREAM"],
            Kind::ForeignStream => &["FOREIGN", "STREAM"],
            Kind::Table => &["TABLE"],
            Kind::View => &["VIEW"],
            Kind::Materialized => &["MATERIALIZED", "VIEW"],
            Kind::Pump => &["PUMP"],
            Kind::Server => &["SERVER"],
        }
    }

    /// The keywords for it, as one text.
    pub fn keywords(self) -> String {
        self.words().join(" ")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.keywords().to_lowercase())
    }
}

/// What to do if the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// Refuse the statement.
    Refuse,
    /// `OR REPLACE`.
    Replace,
    /// `IF NOT EXISTS`.
    Keep,
}

/// `CREATE`. The parser leaves empty the parts that its kind of object does not have.
#[derive(Clone, Debug)]
pub struct Creation<'a> {
    /// What is created.
    pub kind: Kind,
    /// Its name.
    pub name: Reference,
    /// What to do if the name is taken.
    pub conflict: Conflict,
    /// The columns of a stream or table.
    pub columns: Vec<ColumnDef>,
    /// The names that a view gives to its columns.
    pub aliases: Vec<Name>,
    /// The server of a foreign stream, or the data wrapper of a server.
    pub server: Option<Name>,
    /// Whether a pump is `STARTED`.
    pub started: bool,
    /// Its `OPTIONS`.
    pub options: Vec<Assignment>,
    /// Its `DESCRIPTION`.
    pub description: Option<Name>,
    /// What follows `AS` in a view or a pump.
    pub body: Text<'a>,
}

/// `DROP`.
#[derive(Clone, Debug)]
pub struct Removal {
    /// What is dropped.
    pub kind: Kind,
    /// Its name.
    pub name: Reference,
    /// Whether it may be absent.
    pub if_exists: bool,
    /// Whether what depends on it goes too.
    pub cascade: bool,
}

/// An option or a variable, with its value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// The name.
    pub name: Name,
    /// The value; none for `NULL`.
    pub value: Option<Name>,
    /// Where it is written.
    #[serde(skip)]
    pub span: Option<Span>,
}

/// An item in the list of `ALTER PUMP`.
#[derive(Clone, Debug)]
pub enum Pumps {
    /// One pump.
    One(Reference),
    /// `schema.*`, or `*` for the present schema.
    All(Option<Name>),
}

/// What `ALTER PUMP` does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Alteration {
    /// `START`.
    Start,
    /// `STOP`.
    Stop,
    /// `SET`.
    Set(Vec<Assignment>),
}

impl Alteration {
    /// What it sets.
    pub fn assignments(&self) -> &[Assignment] {
        if let Alteration::Set(assignments) = self { assignments } else { &[] }
    }
}

/// `INSERT`, alone or in a pump.
#[derive(Clone, Debug)]
pub struct Insertion<'a> {
    /// The stream or table.
    pub target: Reference,
    /// The columns, if they are listed.
    pub columns: Vec<(Name, Span)>,
    /// The query.
    pub query: Text<'a>,
}

/// `UPDATE` or `DELETE`.
#[derive(Clone, Debug)]
pub struct Revision<'a> {
    /// The table.
    pub table: Reference,
    /// The columns to assign, each with its expression; none to delete the rows.
    pub assignments: Vec<(Name, Text<'a>)>,
    /// The condition of `WHERE`.
    pub condition: Option<Text<'a>>,
}
