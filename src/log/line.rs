//! One line of a log.

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use weir_operators::data::{Name, Value};

use crate::format::parse_json;
use crate::host::{Command, SessionAction, Set};
use crate::instant;

/// What a line holds, apart from its time.
#[derive(Debug)]
pub enum Content {
    /// An event for a stream, as an object.
    Event(Name, Value),
    /// Anything else.
    Command(Command),
}

/// A value whose numbers are kept as they were written.
struct Exact(Value);

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_json(<&RawValue>::deserialize(deserializer)?.get()).map(Exact).map_err(de::Error::custom)
    }
}

/// The fields of an object.
#[derive(Deserialize)]
#[serde(try_from = "Exact")]
struct Fields(Vec<(Name, Value)>);

impl TryFrom<Exact> for Fields {
    type Error = String;

    fn try_from(Exact(value): Exact) -> Result<Fields, String> {
        match value {
            Value::Object(fields) => Ok(Fields(fields.to_vec())),
            other => Err(format!("expected an object, found {}", other.cell().kind())),
        }
    }
}

/// Every key that a line may have. Those that only say where a line came from are accepted and not used.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys<'a> {
    time: Option<Exact>,
    stream: Option<Name>,
    event: Option<Fields>,
    set: Option<Fields>,
    unset: Option<Name>,
    key: Option<Exact>,
    app: Option<Name>,
    at: Option<Exact>,
    sql: Option<String>,
    session: Option<Name>,
    parameters: Option<Vec<Exact>>,
    cancel: Option<bool>,
    close: Option<bool>,
    export: Option<Name>,
    properties: Option<Fields>,
    import: Option<Name>,
    query: Option<Name>,
    subscription: Option<String>,
    filter: Option<String>,
    deploy: Option<String>,
    force: Option<bool>,
    undeploy: Option<Name>,
    #[serde(borrow)]
    snapshot: Option<&'a RawValue>,
    end: Option<bool>,
    rejected: Option<String>,
    cause: Option<String>,
    #[serde(rename = "position")]
    _position: Option<serde::de::IgnoredAny>,
}

impl Keys<'_> {
    /// Refuses a key that would have no effect on this kind of line.
    fn check_places(&self) -> Result<(), String> {
        let (sets, imports) = (self.set.is_some() || self.unset.is_some(), self.import.is_some());
        let places = [
            ("at", self.at.is_some() && !sets, "`set` or `unset`"),
            ("key", self.key.is_some() && !sets, "`set` or `unset`"),
            ("subscription", self.subscription.is_some() && !imports, "`import`"),
            ("filter", self.filter.is_some() && !imports, "`import`"),
            ("query", self.query.is_some() && !imports, "`import`"),
            ("properties", self.properties.is_some() && self.export.is_none(), "`export`"),
        ];
        let misplaced = places.into_iter().find(|&(_, misplaced, _)| misplaced);
        misplaced.map_or(Ok(()), |(key, _, line)| Err(format!("`{key}` belongs only in a line with {line}")))
    }
}

/// The time of a line, and what it holds; or why it cannot be read.
pub fn parse_line(text: &[u8]) -> Result<(Option<i64>, Content), String> {
    let keys: Keys<'_> = serde_json::from_slice(text)
        .map_err(|error| format!("not a log line: {error}").replace(" at line 1 column ", " at column "))?;
    keys.check_places()?;
    let instant = |key, value: Option<Exact>| value.map(|value| instant::read(key, value.0.cell())).transpose();
    let (time, at) = (instant("time", keys.time)?, instant("at", keys.at)?);
    let fields = |object: Fields| object.0.into_iter();
    let key = keys.key.map(|key| key.0.cell().key_text());
    let set = |values| Command::Set(Set { app: keys.app.clone(), values, key: key.clone(), at, keep_type: false });
    let qualified =
        |stream: Name| keys.app.as_ref().map_or(stream.clone(), |app| crate::catalog::full_name(app, &stream));
    let mut commands = Vec::new();
    commands.extend(keys.set.map(|values| set(fields(values).map(|(name, value)| (name, Some(value))).collect())));
    commands.extend(keys.unset.map(|name| set(vec![(name, None)])));
    match keys.session.filter(|session| !session.is_empty()) {
        Some(session) => {
            let run = keys
                .sql
                .map(|text| SessionAction::Run(text, keys.parameters.into_iter().flatten().map(|it| it.0).collect()));
            let ends = [(keys.cancel, SessionAction::Cancel), (keys.close, SessionAction::Close)];
            let ends = ends.into_iter().filter(|(asked, _)| *asked == Some(true)).map(|(_, action)| action);
            commands.extend(run.into_iter().chain(ends).map(|action| Command::Session(session.clone(), action)));
        }
        None if keys.parameters.is_some() || keys.cancel.or(keys.close).is_some() => {
            return Err("`parameters`, `cancel` and `close` need a `session`".into());
        }
        None => commands.extend(keys.sql.map(Command::Sql)),
    }
    if let Some(stream) = keys.export {
        let properties = fields(keys.properties.ok_or("an `export` line needs `properties`")?).collect();
        commands.push(Command::Export { stream: qualified(stream), properties });
    }
    if let Some(stream) = keys.import.map(qualified) {
        commands.push(Command::Import {
            stream,
            query: keys.query,
            subscription: keys.subscription,
            filter: keys.filter,
        });
    }
    commands.extend(keys.deploy.map(|text| Command::Deploy {
        app: keys.app.clone(),
        text,
        force: keys.force == Some(true),
    }));
    commands.extend(keys.undeploy.map(Command::Undeploy));
    commands.extend(keys.snapshot.map(|snapshot| Command::Snapshot(snapshot.get().into())));
    commands.extend(keys.rejected.map(|text| Command::Rejected { text, cause: keys.cause.unwrap_or_default() }));
    commands.extend((keys.end == Some(true)).then_some(Command::End));
    let content = match (keys.stream, keys.event, commands.pop()) {
        (Some(stream), Some(event), None) => {
            Content::Event(qualified(stream), fields(event).collect::<Vec<_>>().into())
        }
        (None, None, Some(command)) if commands.is_empty() => Content::Command(command),
        (None, None, None) if time.is_some() => Content::Command(Command::Tick(keys.app)),
        (None, None, None) => return Err("the line holds no event, change or time".into()),
        (_, _, None) => return Err("an event needs both `stream` and `event`".into()),
        (_, _, Some(_)) => return Err("a line holds one event or one change, not several".into()),
    };
    Ok((time, content))
}
