//! A port of the server, with its limit on connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::Config;
use crate::run::Error;

/// How long to wait when the system cannot give a connection, as when it is out of files.
const PAUSE: Duration = Duration::from_millis(100);

/// A port.
pub struct Listener {
    pub(super) config: Arc<Config>,
    pub(super) stopping: watch::Receiver<bool>,
    socket: TcpListener,
    /// Its address, with the port that the system chose if 0 was asked for.
    pub address: SocketAddr,
    slots: Arc<Semaphore>,
}

/// A connection, before any TLS.
pub struct Connection {
    /// The socket.
    pub stream: TcpStream,
    /// The other end.
    pub peer: SocketAddr,
    /// Its place under the limit. Keep it as long as the socket.
    pub slot: OwnedSemaphorePermit,
}

impl Listener {
    /// Opens a port, until `stopping` is true.
    pub async fn bind(config: &Config, address: SocketAddr, stopping: &watch::Sender<bool>) -> Result<Listener, Error> {
        let failure = |error| Error::failure(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(address).await.map_err(failure)?;
        let slots = Arc::new(Semaphore::new(config.limits.connections));
        let (config, stopping) = (Arc::new(config.clone()), stopping.subscribe());
        Ok(Listener { config, stopping, address: socket.local_addr().map_err(failure)?, socket, slots })
    }

    pub(super) fn url(&self) -> String {
        format!("http{}://{}", if self.config.tls.is_some() { "s" } else { "" }, self.address)
    }

    /// The next connection; none once the server is stopping. One over the limit is closed at once.
    pub async fn accept(&self) -> Option<Connection> {
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                () = stopped(self.stopping.clone()) => return None,
            };
            match (accepted, self.slots.clone().try_acquire_owned()) {
                (Ok((stream, peer)), Ok(slot)) => {
                    _ = stream.set_nodelay(true);
                    return Some(Connection { stream, peer, slot });
                }
                (Ok((_, peer)), Err(_)) => tracing::warn!(%peer, "closed a connection: --max-connections are open"),
                (Err(error), _) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }

    /// Closes the port, and waits until its connections have ended.
    pub async fn close(self) {
        drop(self.socket);
        _ = self.slots.acquire_many(self.config.limits.connections as u32).await;
    }
}

/// Waits until the server begins to stop.
pub(super) async fn stopped(mut stopping: watch::Receiver<bool>) {
    _ = stopping.wait_for(|&stopping| stopping).await;
}
