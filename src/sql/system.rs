//! The system views, in `SYS_BOOT.MGMT`.

use weir_operators::data::{Name, Value};

use super::Database;
use super::history::Entry;
use super::mistake::{Mistake, Outcome};
use super::objects::{self, ObjectName};
use super::types::Type;

/// The catalog of the system views.
pub const CATALOG: &str = "SYS_BOOT";
const SCHEMA: &str = "MGMT";

const TEXT: Type = Type::TEXT;

/// The columns of a view, after `catalog` and `schema`, which all have.
type Columns = &'static [(&'static str, Type)];
/// Its rows: the schema, and the values of those columns.
type Rows = Vec<(Name, Vec<Value>)>;

/// What makes them.
type Maker = fn(&Database) -> Rows;

const VIEWS: [(&str, Columns, Maker); 5] = [
    ("PUMP_OPTIONS", &[("pump_name", TEXT), ("name", TEXT), ("value", TEXT)], pump_options),
    (
        "PUMPS",
        &[
            ("pump_name", TEXT),
            ("state", TEXT),
            ("target", TEXT),
            ("query", TEXT),
            ("sql", TEXT),
            ("description", TEXT),
        ],
        pumps,
    ),
    ("STREAMS", &[("stream_name", TEXT), ("kind", TEXT), ("description", TEXT)], streams),
    (
        "COLUMNS",
        &[
            ("stream_name", TEXT),
            ("ordinal", Type::Integer),
            ("name", TEXT),
            ("type", TEXT),
            ("nullable", Type::Boolean),
        ],
        columns,
    ),
    (
        "CHANGES",
        &[
            ("pump_name", TEXT),
            ("change", Type::BigInt),
            ("time", Type::Timestamp),
            ("action", TEXT),
            ("name", TEXT),
            ("value", TEXT),
        ],
        changes,
    ),
];

/// A system view, with its rows as they are now.
pub struct SystemView {
    /// The names and types of its columns.
    pub columns: Vec<(&'static str, Type)>,
    /// The rows.
    pub rows: Vec<Vec<Value>>,
}

/// The view with this schema and name.
pub fn view(database: &Database, name: &[Name]) -> Outcome<SystemView> {
    let Some((_, columns, rows)) = VIEWS.iter().find(|(known, ..)| name == [SCHEMA, known]) else {
        let hint = format!("{CATALOG}.{SCHEMA} has {}", VIEWS.map(|(known, ..)| known).join(", "));
        return Err(Mistake::new(format!("there is no system view {CATALOG}.{}", name.join("."))).hint(hint));
    };
    let row = |(schema, values): (Name, Vec<Value>)| {
        [objects::CATALOG.into(), schema.into()].into_iter().chain(values).collect()
    };
    Ok(SystemView {
        columns: [&[("catalog", TEXT), ("schema", TEXT)], *columns].concat(),
        rows: rows(database).into_iter().map(row).collect(),
    })
}

fn row<const N: usize>(owner: &ObjectName, values: [Value; N]) -> (Name, Vec<Value>) {
    (owner.schema.clone(), [owner.name.clone().into()].into_iter().chain(values).collect())
}

fn sorted(rows: impl Iterator<Item = (Name, Vec<Value>)>) -> Rows {
    let mut rows: Rows = rows.collect();
    rows.sort();
    rows
}

fn pump_options(database: &Database) -> Rows {
    let pumps = database.pumps.listed().map(|(_, pump)| pump);
    sorted(pumps.flat_map(|pump| {
        pump.options.iter().map(|(name, value)| row(&pump.name, [name.clone().into(), value.clone().into()]))
    }))
}

fn pumps(database: &Database) -> Rows {
    sorted(database.pumps.listed().map(|(_, pump)| {
        let (template, compiled) = (&database.pumps.templates[&pump.template], database.pumps.compiled(pump.template));
        let state = if pump.started.is_some() { "STARTED" } else { "STOPPED" };
        let target = compiled.target.as_ref().map(|(target, _)| target.full());
        row(
            &pump.name,
            [
                state.into(),
                target.into(),
                template.id.clone().into(),
                template.text.as_str().into(),
                pump.description.clone().into(),
            ],
        )
    }))
}

fn streams(database: &Database) -> Rows {
    let objects = database.definitions.objects.iter();
    objects
        .map(|(name, object)| row(name, [object.kind.keywords().into(), object.description.clone().into()]))
        .collect()
}

fn columns(database: &Database) -> Rows {
    let objects = database.definitions.objects.iter();
    let all = objects.flat_map(|(name, object)| {
        object.columns.iter().zip(1..).map(move |(column, ordinal)| (name, column, ordinal))
    });
    all.map(|(name, column, ordinal): (_, _, i64)| {
        row(name, [ordinal.into(), column.name.clone().into(), column.ty.to_string().into(), (!column.required).into()])
    })
    .collect()
}

fn changes(database: &Database) -> Rows {
    let entry = |Entry { change, time, pump, action, option }| {
        let (name, value) = option.unzip();
        row(&pump, [change.into(), time.into(), action.into(), name.into(), value.flatten().into()])
    };
    database.history.entries().into_iter().map(entry).collect()
}
