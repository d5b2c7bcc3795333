//! The durable server: `weir run --log` with a journal for its log.
//!
//! ```text
//!  HTTP, SQL, sources ─ decode ─> sequencer ─ append, fsync ─> journal
//!                                     │ Host                      ┊ checkpoints, on a thread of their own
//!                                     v
//!                                  workers ─> publisher ─> retained output ─> readers, sinks
//! ```
//!
//! The sequencer writes a record, applies it, and syncs the journal while the workers run. Nothing is acknowledged,
//! and no row can be read, until the sync has returned. Everything else holds a [`Server`], which is cheap to clone.

mod access;
mod cluster;
mod config;
mod console;
mod decode;
mod demo;
mod follow;
mod handle;
mod history;
mod http;
mod ledger;
mod listen;
mod literals;
mod log_text;
mod metrics;
mod outline;
mod play;
mod postgres;
mod programs;
mod publisher;
mod refusal;
mod sequencer;
mod status;
mod submission;
mod transports;

use std::path::PathBuf;
use std::time::Duration;

use tokio::task::JoinSet;

pub use access::Access;
pub use cluster::{Errand, Requests};
pub use config::{Config, Limits, Secret, Tls, cryptography};
pub use follow::Follower;
pub use handle::Server;
pub use listen::{Connection, Listener};
pub use outline::{Connector, Outline};
pub use refusal::{Reason, Refusal};
pub use status::{State, Status};
pub use submission::{Condition, Receipt, Submission};
pub use transports::Transports;

use crate::cluster::{Gathering, Membership};
use crate::run::Error;
use programs::Programs;

/// How long requests and sinks have to finish when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// Recovers the state, deploys `programs`, and serves until a signal or a request says to stop. A process of a cluster
/// other than 0 has no state, and helps that one.
pub fn serve(config: Config, paths: &[PathBuf]) -> Result<(), Error> {
    config.check()?;
    let programs = Programs::read(paths)?;
    let open = |membership| cluster::open(&membership, config.settings.workers).map(|port| (membership, port));
    let mut place = config.membership.clone().map(open).transpose()?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(config.settings.workers.clamp(1, 8))
        .thread_name("network")
        .enable_all()
        .build()
        .map_err(|error| Error::failure(format!("cannot start the network threads: {error}")))?;
    let outcome = runtime.block_on(async {
        let signal = stop_signal().map_err(|error| Error::failure(format!("cannot watch for signals: {error}")))?;
        if let Some(place) = place.take_if(|(membership, _)| membership.process > 0) {
            return cluster::help(config, place, (!paths.is_empty()).then(|| programs.fingerprint()), signal).await;
        }
        let (server, sequencer) = sequencer::start(config)?;
        let served = run_services(&server, programs, place, signal).await;
        sequencer.finish(&server).and(served)
    });
    runtime.shutdown_background();
    outcome
}

/// Runs everything that talks to the outside. Each service ends by itself once the server is [stopping](Server::stopping).
async fn run_services(
    server: &Server,
    programs: Programs,
    place: Option<(Membership, Gathering)>,
    signal: impl Future<Output = ()>,
) -> Result<(), Error> {
    let http = Listener::bind(server.config(), server.config().listen, &server.0.stopping).await?;
    let sql = Listener::bind(server.config(), server.config().pg_listen, &server.0.stopping).await?;
    postgres::close_stale_sessions(server).await.map_err(|refusal| Error::failure(refusal.to_string()))?;
    if server.config().demo {
        demo::deploy(server).await?;
    }
    let fingerprint = programs.fingerprint();
    programs.deploy(server).await?;
    if let Some(place) = place.filter(|(membership, _)| membership.hosts.len() > 1) {
        cluster::lead(server, place, &http, fingerprint).await?;
    }
    let mut services = JoinSet::new();
    tracing::info!(url = http.url(), postgres = %sql.address, position = server.durable(), "listening");
    if server.config().demo {
        tracing::info!("the demo is running: open {}/ in a browser", http.url());
        services.spawn(demo::feed(server.clone()));
    }
    services.spawn(http::serve(server.clone(), http));
    services.spawn(postgres::serve(server.clone(), sql));
    if let Some(transports) = server.config().transports {
        services.spawn(transports.serve(server.clone()));
    }
    tokio::select! {
        () = signal => server.stop(),
        () = server.stopping() => {}
    }
    tracing::info!("stopping");
    _ = tokio::time::timeout(GRACE, services.join_all()).await;
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // With a handler for this one, a limit on the size of files fails a write as a full disk does, and kills nothing.
    const SIGXFSZ: i32 = 25;
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

/// The time, in epoch milliseconds.
fn wall_clock() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
