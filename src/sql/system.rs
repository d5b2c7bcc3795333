//! The system views, in `SYS_BOOT.MGMT`, and the history of changes that one of them shows.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_operators::control::Setting;
use weir_operators::data::{Name, Value};

use super::Database;
use super::mistake::{Mistake, Outcome};
use super::objects::{self, ObjectName};
use super::pumps::setting;
use super::syntax::Alteration;
use super::types::Type;

/// The catalog of the system views.
pub const CATALOG: &str = "SYS_BOOT";
const SCHEMA: &str = "MGMT";

/// How many entries the history keeps.
const HISTORY_LENGTH: usize = 100_000;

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

/// The latest changes to pumps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    entries: VecDeque<Entry>,
    /// The number of the latest change. All that takes effect at one position is one change.
    change: i64,
    /// The options that the statements being run have set, each with its time if it has one.
    #[serde(skip)]
    pub assignments: Vec<(Option<i64>, Setting)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    change: i64,
    time: Option<i64>,
    pump: ObjectName,
    action: Name,
    option: Option<(Name, Option<Name>)>,
}

impl History {
    /// Begins a new change.
    pub fn begin(&mut self) {
        self.change += 1;
    }

    /// Notes that something happened to a pump when the clock showed `time`.
    pub fn note(
        &mut self,
        time: Option<i64>,
        pump: &ObjectName,
        action: &'static str,
        option: Option<(Name, Option<Name>)>,
    ) {
        if self.entries.len() == HISTORY_LENGTH {
            self.entries.pop_front();
        } else if self.entries.len() == HISTORY_LENGTH / 100 {
            // Room that is never used costs no memory, and growing would copy a long script's history many times.
            self.entries.reserve_exact(HISTORY_LENGTH - self.entries.len());
        }
        self.entries.push_back(Entry {
            change: self.change,
            time,
            pump: pump.clone(),
            action: Name::new_static(action),
            option,
        });
    }

    /// Notes the options that an alteration sets, now or `at` a later time.
    pub fn note_assignments(&mut self, at: Option<i64>, pump: &ObjectName, alteration: &Alteration) {
        let Alteration::Set(all) = alteration else { return };
        let variable = |name| crate::catalog::full_name(&pump.full(), name);
        let settings = all.iter().map(|one| setting(&variable(&one.name), 0, one.value.clone().map(Into::into)));
        self.assignments.extend(settings.map(|setting| (at, setting)));
    }

    /// Notes an alteration.
    pub fn note_alteration(&mut self, time: Option<i64>, pump: &ObjectName, alteration: &Alteration) {
        match alteration {
            Alteration::Start => self.note(time, pump, "START", None),
            Alteration::Stop => self.note(time, pump, "STOP", None),
            Alteration::Set(all) => {
                all.iter().for_each(|one| self.note(time, pump, "SET", Some((one.name.clone(), one.value.clone()))))
            }
        }
    }
}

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
    let entry = |Entry { change, time, pump, action, option }: &Entry| {
        let (name, value) = option.clone().unzip();
        row(pump, [(*change).into(), (*time).into(), action.clone().into(), name.into(), value.flatten().into()])
    };
    database.history.entries.iter().map(entry).collect()
}
