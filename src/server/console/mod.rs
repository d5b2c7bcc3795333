//! The console: a page inside the binary, and the routes under `/v1/console` that only it needs.
//!
//! The page makes its changes through the ordinary API, but for SQL, whose replies it shows. Every list is searched
//! and paged here, so that a reply stays small however much is deployed.

mod files;
mod graph;
mod lists;
mod ports;
mod preview;
mod programs;
mod rates;
mod rows;
mod search;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use weir_operators::plan::ERRORS;

pub(super) use files::is_file;

use super::history::{CHANGES, UPDATES};
use super::{Server, wall_clock};

/// The routes. This also starts to sample the rates of output, until the server stops.
pub(super) fn routes(server: &Server) -> Router<Server> {
    Router::new()
        .route("/", get(files::serve))
        .route("/console/{*name}", get(files::serve))
        .route("/v1/console/status", get(status))
        .route("/v1/console/graph", get(graph::of_app))
        .route("/v1/console/rates", get(rates::series).layer(Extension(rates::Samples::start(server))))
        .route("/v1/console/rows", get(rows::newest))
        .route("/v1/console/apps", get(lists::apps))
        .route("/v1/console/streams", get(lists::streams))
        .route("/v1/console/variables", get(lists::variables))
        .route("/v1/console/first-value", get(lists::first_value))
        .route("/v1/console/pumps", get(lists::pumps))
        .route("/v1/console/ports", get(ports::list))
        .route("/v1/console/port", get(ports::describe))
        .route("/v1/console/preview", post(preview::run).layer(Extension(Arc::new(Semaphore::new(1)))))
        .route("/v1/console/check", post(programs::check))
        .route("/v1/console/sql", post(programs::run_sql))
}

/// Counters, from which the page can tell what it has to read again.
async fn status(State(server): State<Server>) -> Json<Value> {
    let extents = server.output().extents();
    let rows = |stream: &str| extents.get(stream).map_or(0, |extent| extent.rows);
    Json(json!({
        "time": wall_clock(),
        "position": server.durable(),
        "events": server.0.metrics.events.load(Relaxed),
        "changes": rows(&CHANGES),
        "updates": rows(&UPDATES),
        "rejected": rows(ERRORS),
    }))
}
