//! The routes of Wisdom's own service, so that its clients work unchanged.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::Link;
use super::request::{Names, Sent};
use crate::catalog::{Options, StreamDef};
use crate::format::Format;
use crate::server::{Reason, Receipt, Refusal, Server};
use crate::wisdom::THRESHOLDS;

/// Whether events that are posted to `endpoint` go to a stream.
fn listens(stream: &StreamDef, endpoint: &str) -> bool {
    let has_endpoint = |source: &Options| {
        let own = source.text("endpoint").unwrap_or_else(|| stream.name.to_string());
        source.text("type").is_some_and(|kind| kind.eq_ignore_ascii_case("http"))
            && own.trim_start_matches('/') == endpoint
    };
    stream.annotated("source").any(has_endpoint) || endpoint == THRESHOLDS && stream.name == THRESHOLDS
}

/// Gives an event to every stream that has this endpoint.
pub(super) async fn event(
    State(server): State<Server>,
    names: Names,
    sent: Sent,
) -> Result<(StatusCode, Receipt), Refusal> {
    let outline = server.outline();
    let streams = outline.catalog.streams().filter(|(_, stream)| listens(stream, &names.name));
    let items: Vec<_> = streams
        .map(|(app, stream)| outline.events(app.full_name(&stream.name), Format::Json, sent.body.clone()))
        .collect();
    if items.is_empty() {
        return Err(Reason::Unknown.because(format!("no stream has an http source with the endpoint `{}`", names.name)));
    }
    if sent.body.trim_ascii().is_empty() {
        return Err(Reason::Invalid.because("the body is empty"));
    }
    Ok((StatusCode::ACCEPTED, server.submit(sent.submission(items)).await?))
}

/// Describes the first app.
pub(super) async fn info(State(server): State<Server>, Extension(link): Extension<Link>) -> Json<Value> {
    let outline = server.outline();
    let app = outline.catalog.apps.first();
    Json(json!({
        "running": app.is_some(),
        "name": app.map(|app| &app.name),
        "version": app.map(|app| app.options.text("version").unwrap_or_else(|| "1.0.0".into())),
        "port": link.local.port(),
        "uptime": server.0.metrics.started.elapsed().as_millis() as u64,
    }))
}

pub(super) async fn shutdown(State(server): State<Server>) -> Json<Value> {
    server.stop();
    Json(json!({ "running": false }))
}
