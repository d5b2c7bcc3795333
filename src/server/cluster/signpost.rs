//! The HTTP port of a helper. It tells its own health, and sends every other request to process 0.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tokio::sync::watch;

use super::{Outage, Welcome};
use crate::cluster::Membership;
use crate::run::Error;
use crate::server::http::{self, is_loopback};
use crate::server::{Config, Listener, Reason, metrics};

/// What a helper knows of its cluster.
pub(super) struct View {
    pub outage: Option<Outage>,
    /// What process 0 said when the cluster last formed.
    pub lead: Option<Welcome>,
}

#[derive(Clone)]
struct Signpost {
    membership: Arc<Membership>,
    view: watch::Receiver<View>,
}

/// Serves at `--listen`, or on any free port if another process has that. It lets process 0 take its ports first.
pub(super) async fn serve(config: &Config, membership: Membership, view: watch::Receiver<View>) -> Result<(), Error> {
    let mut signpost = Signpost { membership: Arc::new(membership), view };
    if signpost.is_beside_lead() && signpost.view.wait_for(|view| view.lead.is_some()).await.is_err() {
        // The helper has ended, and is about to say why.
        return std::future::pending().await;
    }
    let never = watch::Sender::new(false);
    let listener = match Listener::bind(config, config.listen, &never).await {
        Ok(listener) => listener,
        Err(_) => Listener::bind(config, SocketAddr::new(config.listen.ip(), 0), &never).await?,
    };
    tracing::info!(url = listener.url(), process = signpost.membership.process, "listening");
    let routes = Router::new().route("/healthz", get(health)).route("/metrics", get(metrics)).fallback(point);
    http::serve_routes(listener, routes.with_state(signpost)).await;
    Ok(())
}

impl Signpost {
    fn host(&self, process: usize) -> &str {
        self.membership.hosts[process].rsplit_once(':').map_or("", |(host, _)| host)
    }

    /// Whether process 0 is on this machine.
    fn is_beside_lead(&self) -> bool {
        self.host(0) == self.host(self.membership.process) || is_loopback(self.host(0))
    }

    /// Where a client of this process finds process 0, if that is known and can be reached from here.
    fn lead_url(&self) -> Option<String> {
        let &Welcome { address, secure, .. } = self.view.borrow().lead.as_ref()?;
        let (scheme, port) = (if secure { "https" } else { "http" }, address.port());
        match address.ip() {
            ip if ip.is_unspecified() => Some(format!("{scheme}://{}:{port}", self.host(0))),
            ip => (!ip.is_loopback() || self.is_beside_lead()).then(|| format!("{scheme}://{address}")),
        }
    }
}

async fn health(State(signpost): State<Signpost>) -> Response {
    let details = json!({ "process": signpost.membership.process, "server": signpost.lead_url() });
    let outage = signpost.view.borrow().outage.clone();
    http::health_report("ok", outage, details)
}

async fn metrics(State(signpost): State<Signpost>) -> Response {
    http::metrics_page(metrics::of_helper(&signpost.membership, signpost.view.borrow().outage.as_ref()))
}

async fn point(State(signpost): State<Signpost>, uri: Uri) -> Response {
    let (url, Signpost { membership, .. }) = (signpost.lead_url(), &signpost);
    let place = url.as_ref().map_or_else(|| format!("on {}", signpost.host(0)), |url| format!("at {url}"));
    let advice = format!("this is process {} of a cluster; clients use process 0, {place}", membership.process);
    let body = Json(Reason::Unavailable.because(advice).to_json());
    match url.map(|url| url + uri.path_and_query().map_or("/", |path| path.as_str())) {
        Some(location) => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, location)], body).into_response(),
        None => (StatusCode::MISDIRECTED_REQUEST, body).into_response(),
    }
}
