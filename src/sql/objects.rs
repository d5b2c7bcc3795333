//! Schemas, and the streams, tables and views in them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use weir_operators::data::Name;
use weir_operators::relational::ROWTIME;

use super::mistake::{Mistake, Outcome};
use super::syntax::{Kind, Reference};
use super::types::Type;
use crate::catalog::full_name;

/// The one catalog that holds users' objects.
pub const CATALOG: &str = "LOCALDB";
/// The schema of a session that has chosen none. It is created when something is put in it.
pub const DEFAULT_SCHEMA: &str = "PUBLIC";

/// The name of a stream, table, view or pump.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectName {
    /// Its schema.
    pub schema: Name,
    /// Its name there.
    pub name: Name,
}

impl ObjectName {
    /// The name in plans.
    pub fn full(&self) -> Name {
        full_name(&self.schema, &self.name)
    }

    /// The name as a statement would write it.
    pub fn quoted(&self) -> String {
        if self.schema.is_empty() { quoted(&self.name) } else { [quoted(&self.schema), quoted(&self.name)].join(".") }
    }
}

/// One part of a name, as a statement would write it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl Reference {
    /// The name that it stands for where `schema` is the present one.
    pub fn within(&self, schema: &Name) -> ObjectName {
        ObjectName { schema: self.schema.as_ref().unwrap_or(schema).clone(), name: self.name.clone() }
    }
}

/// A declared column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnDef {
    /// The name.
    pub name: Name,
    /// The type.
    pub ty: Type,
    /// Whether it is `NOT NULL`.
    pub required: bool,
}

/// Options, each with its value, in the order in which they were written.
pub type OptionList = Vec<(Name, Name)>;

/// A stream, table or view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    /// What it is.
    pub kind: Kind,
    /// A number that no other object or pump has had, in order of creation.
    pub number: u32,
    /// The columns of a stream or table.
    pub columns: Vec<ColumnDef>,
    /// Its options, with those of its server.
    pub options: OptionList,
    /// Its description.
    pub description: Option<Name>,
    /// The query of a view.
    pub view: Option<View>,
    /// Where a foreign stream's rows are.
    pub foreign: Option<Foreign>,
    /// Whether some writer gives its rows times of their own, so that they are not those of the clock.
    pub own_time: bool,
    /// Whether a statement has written to it.
    pub written: bool,
}

/// A stored query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    /// The text.
    pub text: String,
    /// The schema of the names in it that have none.
    pub schema: Name,
    /// New names for its columns, if there are any.
    pub aliases: Vec<Name>,
    /// The objects that it reads, directly or through other views.
    pub uses: Vec<ObjectName>,
}

/// The outside of a foreign stream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Foreign {
    /// The server.
    pub server: Name,
    /// The options of each `@source` that it has while a pump reads it.
    pub sources: Vec<OptionList>,
    /// The options of the `@sink` that it has while something writes it, or why it cannot be written.
    pub sink: Result<OptionList, String>,
    /// If it is on files: whether `SKIP_HEADER` says that the first line of each is a header.
    pub has_header: Option<bool>,
}

/// A server that `CREATE SERVER` made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Server {
    /// Its type or data wrapper.
    pub wrapper: Name,
    /// The options that its streams inherit.
    pub options: OptionList,
}

impl Object {
    /// The variable that holds the rows of a table called `name`.
    pub fn variable(&self, name: &ObjectName) -> Name {
        format!("{name}#{}", self.number).into()
    }

    /// Whether `ROWTIME` is one of its declared columns.
    pub fn declares_rowtime(&self) -> bool {
        self.columns.iter().any(|column| column.name == ROWTIME)
    }

    /// The index of a column.
    pub fn column(&self, name: &str, owner: &ObjectName) -> Outcome<usize> {
        self.columns.iter().position(|column| column.name == name).ok_or_else(|| {
            let names = self.columns.iter().map(|column| column.name.as_str());
            Mistake::new(format!("{owner} has no column `{name}`")).suggest(name, names)
        })
    }
}

/// All that is defined, apart from the pumps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Definitions {
    /// The schemas, in order of creation.
    pub schemas: Vec<Name>,
    /// The streams, tables and views.
    pub objects: BTreeMap<ObjectName, Object>,
    /// The servers.
    pub servers: BTreeMap<Name, Server>,
}

impl Definitions {
    /// The object that a reference means where `schema` is the present one.
    pub fn find(&self, reference: &Reference, schema: &Name) -> Outcome<(ObjectName, &Object)> {
        let name = reference.within(schema);
        let Some(object) = self.objects.get(&name) else {
            let mistake = self.missing("stream, table or view", &name, self.objects.keys());
            return Err(mistake.at(reference.span.clone()));
        };
        Ok((name, object))
    }

    /// Says that there is no `what` called `name`, and which of the `known` ones may be meant.
    pub fn missing<'a>(&self, what: &str, name: &ObjectName, known: impl Iterator<Item = &'a ObjectName>) -> Mistake {
        let (near, far): (Vec<_>, Vec<_>) = known.partition(|known| known.schema == name.schema);
        let mistake = Mistake::new(format!("there is no {what} {name}"));
        match far.iter().filter(|known| known.name == name.name).min() {
            Some(elsewhere) => mistake.hint(format!("write {elsewhere}, or SET SCHEMA '{}'", elsewhere.schema)),
            None => {
                let mut names: Vec<_> = near.iter().map(|known| known.name.as_str()).collect();
                names.sort_unstable();
                mistake.hint("a name is in upper case unless it has double quotes").suggest(&name.name, names)
            }
        }
    }

    /// Makes sure that a schema exists.
    pub fn check_schema(&self, name: &Name) -> Outcome<()> {
        if name == DEFAULT_SCHEMA || self.schemas.contains(name) {
            return Ok(());
        }
        let mistake = Mistake::new(format!("there is no schema {name}")).hint("CREATE SCHEMA makes one");
        Err(mistake.suggest(name, self.schemas.iter().map(Name::as_str)))
    }
}
