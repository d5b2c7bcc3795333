//! What a server asks of the code that runs its sources and sinks. That code is a client of the server, and is given to it.

use futures_util::future::BoxFuture;

use super::{Access, Connector, Refusal, Requests, Server};

/// Runs sources and sinks.
pub trait Transports: Sync {
    /// Refuses a source or sink that cannot work, or that reaches what it may not.
    fn check(&self, connector: &Connector, access: &Access) -> Result<(), Refusal>;

    /// Runs the sources and sinks that are deployed, until the server stops.
    fn serve(&self, server: Server) -> BoxFuture<'static, ()>;

    /// Does a source's errand for process 0 of a cluster, with this process's own secrets and allowed hosts.
    fn run_errand<'a>(&self, source: &'a Connector, access: &'a Access, requests: Requests) -> BoxFuture<'a, ()>;
}
