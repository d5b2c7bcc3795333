//! Several processes as one dataflow.
//!
//! Every process makes the same calls to its runtime, so all agree on every position without asking. Each pair has two
//! connections: timely's, for rows, changes and progress, and a [`link`] for heartbeats and for what one process has
//! learnt from the input on behalf of the others.

mod connect;
mod handshake;
mod link;
mod socket;

use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};
use weir_operators::dataflow::{Failed, Network};

pub use connect::Gathering;
pub use link::{SILENCE, Topic};

use link::Links;
use socket::Socket;

/// The environment variable that holds the cluster's shared secret.
pub const SECRET_VARIABLE: &str = "WEIR_CLUSTER_SECRET";

/// A process's place in a cluster.
#[derive(Clone, Debug)]
pub struct Membership {
    /// The `HOST:PORT` of every process.
    pub hosts: Vec<String>,
    /// The index of this one.
    pub process: usize,
}

impl Membership {
    /// Reads hosts from `HOST:PORT,HOST:PORT`, or from a file that has one on each line.
    pub fn parse_hosts(text: &str) -> Result<Vec<String>, String> {
        let listed = match Path::new(text).is_file() {
            true => crate::text::read(Path::new(text)).map_err(|error| format!("cannot read {text}: {error}"))?,
            false => text.replace(',', "\n"),
        };
        let lines = listed.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        let mut hosts: Vec<String> = Vec::new();
        for host in lines.filter(|host| !host.is_empty()) {
            if host.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
                return Err(format!("`{host}` is neither HOST:PORT nor a file of such lines"));
            }
            if hosts.iter().any(|known| known == host) {
                return Err(format!("{host} is listed twice"));
            }
            hosts.push(host.into());
        }
        Ok(hosts)
    }

    /// The indexes of the other processes.
    pub fn peers(&self) -> impl Iterator<Item = usize> {
        (0..self.hosts.len()).filter(|&peer| peer != self.process)
    }

    /// What messages call a process.
    pub fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.hosts.get(process).map_or("not listed", String::as_str))
    }
}

/// Why a cluster did not form.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    /// The options are wrong.
    #[error("{0}")]
    Wrong(String),
    /// The options differ from those of another process.
    #[error("{cause}")]
    Mismatch {
        /// That process, if this one has dialled it.
        dialled: Option<usize>,
        /// What differs.
        cause: String,
    },
    /// A process did not turn up, or the network failed.
    #[error("{0}")]
    Unreachable(String),
}

/// This process's connections to all the others.
#[derive(Debug)]
pub struct Cluster {
    membership: Membership,
    links: Arc<Links>,
    /// The connections for timely, until the engine takes them.
    sockets: Mutex<Vec<Option<TcpStream>>>,
    /// Every connection, for closing it.
    streams: Vec<TcpStream>,
}

impl Cluster {
    /// Connects to the other processes, in whichever order they start: see [`Gathering::open`].
    pub fn join(
        membership: &Membership,
        workers: usize,
        job: &[u8],
        patience: Duration,
    ) -> Result<Arc<Cluster>, JoinError> {
        let mut gathering = Gathering::open(membership, workers, job)?;
        gathering.wait(patience)?.ok_or_else(|| {
            let name = gathering.missing().first().map(|&peer| membership.name(peer)).unwrap_or_default();
            let hitch = gathering.hitch().map(|hitch| format!("; {hitch}")).unwrap_or_default();
            let seconds = patience.as_secs_f64();
            JoinError::Unreachable(format!("{name} is missing: it did not join within {seconds} s{hitch}"))
        })
    }

    /// Takes the connection for timely and the link to each other process.
    fn start(membership: &Membership, pairs: Vec<Option<(TcpStream, TcpStream)>>) -> std::io::Result<Cluster> {
        let streams = pairs.iter().flatten().flat_map(|(data, link)| [data.try_clone(), link.try_clone()]);
        let streams = streams.collect::<Result<_, _>>()?;
        let (sockets, links) = pairs.into_iter().map(Option::unzip).unzip();
        let links = Links::start(membership, links)?;
        Ok(Cluster { membership: membership.clone(), links, sockets: Mutex::new(sockets), streams })
    }

    /// Whether this is process 0, which writes the output and keeps the state folder.
    pub fn leads(&self) -> bool {
        self.membership.process == 0
    }

    /// Sends the `number`th message of a topic to all the other processes. It does not block.
    pub fn publish(&self, topic: Topic, number: u64, message: &impl Serialize) {
        match postcard::to_stdvec(message) {
            Ok(bytes) => self.links.publish(topic, number, bytes),
            Err(error) => self.links.fail(format!("a message for the other processes cannot be encoded: {error}")),
        }
    }

    /// Waits for the `number`th message of a topic, which another process publishes.
    pub fn receive<T: DeserializeOwned>(&self, topic: Topic, number: u64) -> Result<T, Failed> {
        let bytes = self.links.receive(topic, number)?;
        postcard::from_bytes(&bytes)
            .map_err(|error| Failed(format!("a message from another process is damaged: {error}")))
    }

    /// Sends a letter to each process that is `chosen`. Letters to one process arrive in order. It does not block.
    pub fn post(&self, chosen: impl Fn(usize) -> bool, letter: &impl Serialize) {
        self.links.post(chosen, letter);
    }

    /// Waits for the next letter from any process.
    pub fn next_letter<T: DeserializeOwned>(&self) -> Result<T, Failed> {
        self.links.next_letter()
    }

    /// Why the cluster has broken up, if it has.
    pub fn failure(&self) -> Option<Failed> {
        self.links.failure()
    }

    /// Breaks the cluster up for a `cause`, unless it has one, and frees its connections and threads. The engine that
    /// ran on it has been dropped.
    pub fn close(&self, cause: &str) {
        let Failed(cause) = self.failure().unwrap_or_else(|| Failed(cause.into()));
        _ = self.leave(Some(cause.clone()));
        self.links.close(cause);
        self.streams.iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    /// Tells the others that this process is done, or why it failed. One that is done waits until all are.
    pub fn leave(&self, failure: Option<String>) -> Result<(), Failed> {
        self.links.leave(failure)
    }
}

impl Network for Cluster {
    fn process(&self) -> usize {
        self.membership.process
    }

    fn processes(&self) -> usize {
        self.membership.hosts.len()
    }

    fn connect(
        &self,
        workers: usize,
        fail: Box<dyn Fn(Failed) + Send + Sync>,
    ) -> Result<Vec<AllocatorBuilder>, Failed> {
        self.links.on_failure(fail);
        let streams = std::mem::take(&mut *self.sockets.lock());
        let socket = |(peer, stream): (usize, Option<TcpStream>)| {
            Some(Socket::new(stream?, self.membership.name(peer), self.links.clone()))
        };
        let (sockets, hooks) = (streams.into_iter().enumerate().map(socket).collect(), Hooks::default());
        let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
        let (builders, threads) = initialize_networking_from_sockets(local, sockets, self.process(), workers, hooks)
            .map_err(|error| Failed(format!("cannot start networking: {error}")))?;
        // Dropping this would wait for the threads, and panic for those of a lost peer. `leave` is the barrier instead.
        std::mem::forget(threads);
        Ok(builders.into_iter().map(AllocatorBuilder::Tcp).collect())
    }
}
