//! Pages of apps, streams, variables and pumps.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::search::{Page, Search};
use crate::host::{Reading, Shown};
use crate::server::http::{Asked, summary};
use crate::server::{Reason, Refusal, Server};
use crate::sql::ListedPump;

pub(super) async fn apps(State(server): State<Server>, Asked(search): Asked<Search>) -> Json<Page<Value>> {
    Json(search.page(&server.outline().catalog.apps, |app| app.name.to_string()).map(summary))
}

pub(super) async fn streams(State(server): State<Server>, Asked(search): Asked<Search>) -> Json<Page<Value>> {
    let (outline, extents) = (server.outline(), server.output().extents());
    let streams = outline.catalog.streams().filter(|(_, stream)| !stream.internal);
    let page = search.page(streams.map(|(app, stream)| app.full_name(&stream.name)), ToString::to_string);
    Json(page.map(|name| json!({ "rows": extents.get(&name).map_or(0, |extent| extent.rows), "name": name })))
}

pub(super) async fn variables(
    State(server): State<Server>,
    Asked(search): Asked<Search>,
) -> Result<Json<Page<Reading>>, Refusal> {
    let readings = server.inspect(|host| host.readings(None)).await??;
    Ok(Json(search.page(readings, |it| format!("{}.{} {}", it.app, it.name, it.value.0))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variable {
    app: String,
    name: String,
}

/// The value that a variable has in its program, which is no change and so is not in its history.
pub(super) async fn first_value(
    State(server): State<Server>,
    Asked(Variable { app, name }): Asked<Variable>,
) -> Result<Json<Value>, Refusal> {
    let outline = server.outline();
    let (_, variable) = outline.catalog.find_variable(Some(&app), &name).map_err(|it| Reason::Unknown.with(it))?;
    Ok(Json(json!({ "value": Shown(variable.initial.clone()) })))
}

pub(super) async fn pumps(
    State(server): State<Server>,
    Asked(search): Asked<Search>,
) -> Result<Json<Page<ListedPump>>, Refusal> {
    let pumps = server.inspect(|host| host.sql.list_pumps(&mut host.runtime)).await??;
    let text = |pump: &ListedPump| {
        let options = pump.options.iter().map(|(name, value)| format!(" {name}={}", value.as_deref().unwrap_or("")));
        let state = if pump.started { "started" } else { "stopped" };
        format!("{}.{} {state} {}{}", pump.app, pump.name, pump.query, options.collect::<String>())
    };
    Ok(Json(search.page(pumps, text)))
}
