//! The routes that deploy, describe and remove apps.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_operators::data::Name;

use super::request::{Asked, Names, Sent};
use super::variables;
use crate::catalog::{App, Dialect};
use crate::diagnostic::Diagnostic;
use crate::journal::Item;
use crate::server::{Receipt, Refusal, Server};
use crate::sql;

/// The words with which a SQL script can start, and a Wisdom program cannot.
const SQL_STARTS: [&str; 7] = ["create", "alter", "drop", "set", "insert", "begin", "start"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    #[serde(default)]
    force: bool,
}

pub(super) async fn deploy(
    State(server): State<Server>,
    Names { app, .. }: Names,
    Asked(Options { force }): Asked<Options>,
    sent: Sent,
) -> Result<Receipt, Refusal> {
    let text = &*sent.text()?;
    let first = sql::statements(text).next().unwrap_or_default();
    let starts_with = |word: &&str| first.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    let line = match sent.media_type == "application/sql" || SQL_STARTS.iter().any(starts_with) {
        true => Item::line([("sql", text.into())]),
        false => {
            Item::line([("deploy", text.into()), ("app", app.clone().into()), ("force", force.then_some(true).into())])
        }
    };
    let mut receipt = server.submit(sent.submission([line])).await?;
    if let Some(app) = app.filter(|app| server.outline().app(app).is_err()) {
        let elsewhere = Diagnostic::warning(format!("the script has run, but it makes no app `{app}`"));
        receipt.warnings.push(elsewhere.hint("a SQL app is a schema: start with CREATE SCHEMA and SET SCHEMA"));
    }
    Ok(receipt)
}

pub(super) async fn remove(State(server): State<Server>, names: Names, sent: Sent) -> Result<Receipt, Refusal> {
    let line = match server.outline().app(&names.app.unwrap_or_default())? {
        App { name, dialect: Dialect::Sql, .. } => ("sql", format!("DROP SCHEMA {} CASCADE", sql::quoted(name)).into()),
        App { name, .. } => ("undeploy", name.clone().into()),
    };
    server.submit(sent.submission([Item::line([line])])).await
}

pub(super) async fn list(State(server): State<Server>) -> Json<Vec<Value>> {
    Json(server.outline().catalog.apps.iter().map(summary).collect())
}

pub(in crate::server) fn summary(app: &App) -> Value {
    json!({ "name": app.name, "language": if app.dialect == Dialect::Sql { "sql" } else { "wisdom" } })
}

pub(super) async fn describe(State(server): State<Server>, names: Names) -> Result<Json<Value>, Refusal> {
    let outline = server.outline();
    let app = outline.app(&names.app.unwrap_or_default())?;
    let name: Name = app.name.clone();
    let clock = server.inspect(move |host| {
        let kind = if host.runtime.has_own_clock(&name) { "event" } else { "arrival" };
        let held = host.paces().find(|pace| *pace.app == name).map_or(0, |pace| pace.held);
        json!({ "kind": kind, "time": host.runtime.now(Some(&name)), "held": held })
    });
    let (clock, position, extents) = (clock.await?, server.settled().await?, server.output().extents());
    let streams = app.streams.iter().filter(|stream| !stream.internal).map(|stream| {
        json!({ "name": stream.name, "rows": extents.get(&app.full_name(&stream.name)).map_or(0, |it| it.rows) })
    });
    let mut description = summary(app);
    description["position"] = position.into();
    description["clock"] = clock;
    description["streams"] = streams.collect();
    description["variables"] = json!(variables::of_apps(&server, Some(app.name.clone())).await?);
    description["connectors"] = json!(server.reports().iter().filter(|it| it.app == app.name).collect::<Vec<_>>());
    description["text"] = app.text.as_deref().into();
    Ok(Json(description))
}
