//! The HTTP API. `openapi.json` describes every route.

mod apps;
mod guard;
mod input;
mod output;
mod request;
mod service;
mod variables;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, watch};

pub(super) use apps::summary;
pub(super) use guard::is_loopback;
pub(super) use request::{Asked, Sent};

use super::cluster::Outage;
use super::listen::stopped;
use super::{Config, Connection, Listener, Reason, Receipt, Refusal, Server, Tls};

/// How long a connection may take over the head of its next request.
const IDLE: Duration = Duration::from_secs(120);

/// How long a TLS handshake may take.
const HANDSHAKE: Duration = Duration::from_secs(10);

/// How many bodies of the largest size may be in memory at once.
const LARGEST_BODIES: usize = 4;

/// What a request knows of its connection.
#[derive(Clone)]
struct Link {
    peer: SocketAddr,
    /// The address of the server.
    local: SocketAddr,
    /// A permit for each KiB of bodies that may still come into memory, over all connections.
    room: Arc<Semaphore>,
}

fn routes(server: Server) -> Router {
    let variable = || get(variables::get).put(variables::set).delete(variables::unset);
    Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(async || json_text(include_str!("openapi.json").into())))
        .route("/v1/log", post(input::log).get(output::log))
        .route("/v1/history", get(variables::all_history))
        .route("/v1/apps", get(apps::list).post(apps::deploy))
        .route("/v1/apps/{app}", get(apps::describe).put(apps::deploy).delete(apps::remove))
        .route("/v1/apps/{app}/streams/{name}", post(input::events).get(output::rows))
        .route("/v1/apps/{app}/variables", get(variables::list))
        .route("/v1/apps/{app}/variables/{name}", variable())
        .route("/v1/apps/{app}/variables/{name}/history", get(variables::history))
        .route("/v1/streams/{name}", post(input::events).get(output::rows))
        .route("/v1/variables", get(variables::list))
        .route("/v1/variables/{name}", variable())
        .route("/v1/variables/{name}/history", get(variables::history))
        .route("/WisdomApp/admin/info", get(service::info))
        .route("/WisdomApp/admin/shutdown", post(service::shutdown))
        .route("/WisdomApp/{*name}", post(service::event))
        .merge(super::console::routes(&server))
        .fallback(async || Reason::Unknown.because("there is no such route; /openapi.json lists them"))
        .with_state(server)
}

/// Serves until the server is stopping and the requests in hand are done.
pub(super) async fn serve(server: Server, listener: Listener) {
    serve_routes(listener, routes(server)).await;
}

/// Like [`serve`], with any routes.
pub(super) async fn serve_routes(listener: Listener, routes: Router) {
    let routes = TowerToHyperService::new(routes);
    let room = Arc::new(Semaphore::new(LARGEST_BODIES * request::kibibytes(listener.config.limits.body.max(64 << 20))));
    while let Some(Connection { stream, peer, slot }) = listener.accept().await {
        let (config, stopping) = (listener.config.clone(), listener.stopping.clone());
        let (routes, link) = (routes.clone(), Link { peer, local: listener.address, room: room.clone() });
        tokio::spawn(async move {
            match &config.tls {
                None => converse(&config, stopping, stream, routes, link).await,
                Some(Tls(tls)) => match tokio::time::timeout(HANDSHAKE, tls.accept(stream)).await {
                    Ok(Ok(stream)) => converse(&config, stopping, stream, routes, link).await,
                    Ok(Err(error)) => tracing::debug!(%peer, %error, "a TLS handshake failed"),
                    Err(_) => {}
                },
            }
            drop(slot);
        });
    }
    listener.close().await;
}

async fn converse(
    config: &Config,
    stopping: watch::Receiver<bool>,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: TowerToHyperService<Router>,
    link: Link,
) {
    let service = service_fn(|mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(link.clone());
        let answer = guard::admit(config, &request).map(|()| routes.call(request));
        async {
            let mut response = match answer {
                Ok(response) => response.await?,
                Err(refusal) => refusal.into_response(),
            };
            response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            Ok::<_, std::convert::Infallible>(response)
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    // A connection that fails has only its client to tell, which is gone.
    tokio::select! {
        _ = connection.as_mut() => {}
        () = stopped(stopping) => {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}

async fn health(State(server): State<Server>) -> Result<Response, Refusal> {
    // After a loss the sequencer is busy recovering.
    let is_writable = tokio::select! {
        biased;
        () = server.until_outage() => true,
        is_writable = server.is_writable() => is_writable?,
    };
    let status = if is_writable { "ok" } else { "read-only" };
    Ok(health_report(status, server.outage(), json!({ "position": server.durable() })))
}

/// The answer of `/healthz`: a `status`, unless there is an outage, and the fields of `report`.
pub(super) fn health_report(status: &str, outage: Option<Outage>, mut report: Value) -> Response {
    let Some(Outage { missing, cause }) = outage else {
        report["status"] = status.into();
        return Json(report).into_response();
    };
    (report["status"], report["missing"], report["cause"]) = ("waiting".into(), missing.into(), cause.into());
    (StatusCode::SERVICE_UNAVAILABLE, Json(report)).into_response()
}

async fn metrics(State(server): State<Server>) -> Result<Response, Refusal> {
    server.metrics_text().await.map(metrics_page)
}

pub(super) fn metrics_page(text: String) -> Response {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

/// A response of text that is JSON already.
fn json_text(text: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}

impl IntoResponse for Receipt {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, header) = match self.reason {
            Reason::Invalid => (StatusCode::BAD_REQUEST, None),
            Reason::Unauthorized => (StatusCode::UNAUTHORIZED, Some([(header::WWW_AUTHENTICATE, "Bearer")])),
            Reason::Forbidden => (StatusCode::FORBIDDEN, None),
            Reason::Unknown => (StatusCode::NOT_FOUND, None),
            Reason::Conflict => (StatusCode::CONFLICT, None),
            Reason::Gone => (StatusCode::GONE, None),
            Reason::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, None),
            Reason::Storage => (StatusCode::INSUFFICIENT_STORAGE, None),
            Reason::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Some([(header::RETRY_AFTER, "1")])),
        };
        (status, header, Json(self.to_json())).into_response()
    }
}

impl Refusal {
    pub(super) fn to_json(&self) -> Value {
        json!({ "error": self.to_string(), "detail": self.diagnostics.to_string(), "diagnostics": self.diagnostics })
    }
}
