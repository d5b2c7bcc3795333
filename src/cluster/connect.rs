//! Opens the connections of a cluster. A process dials those before it in the list, and is dialled by those after.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::handshake::{Hello, greet};
use super::{Cluster, JoinError, Membership, SECRET_VARIABLE};

/// How long to wait between attempts to dial, and between looks for callers: at first, and at most.
const RETRY: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(50));
/// How long one attempt to dial may take.
const DIAL_TIME: Duration = Duration::from_secs(2);
/// How long to leave a process alone that does not fit.
const TRUCE: Duration = Duration::from_secs(1);
/// How many callers may be in the middle of a handshake. More are turned away, and a real peer dials again.
const MOST_CALLERS: usize = 256;

/// A process's port, and the connections that it has so far. It can form a cluster any number of times.
pub struct Gathering {
    membership: Membership,
    listener: TcpListener,
    greeter: Arc<Greeter>,
    outcomes: Receiver<Outcome>,
    /// For each process, the connection for timely and the link.
    slots: Vec<[Slot; 2]>,
    /// How long to wait for the next look for callers.
    pause: Duration,
    hitch: Option<String>,
}

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Dialling,
    Open(TcpStream),
}

/// What the threads that dial and answer have in common.
struct Greeter {
    hello: Hello,
    secret: Option<String>,
    outcomes: Sender<Outcome>,
}

/// The end of one handshake, with the index of the process that was dialled, if one was.
type Outcome = (Option<usize>, io::Result<(TcpStream, Hello)>);

impl Gathering {
    /// Opens this process's port. All must have the same version of weir, number of `workers`, and `job`: anything that
    /// says what they are to compute.
    pub fn open(membership: &Membership, workers: usize, job: &[u8]) -> Result<Gathering, JoinError> {
        let secret = std::env::var(SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty());
        let Membership { hosts, process, .. } = membership;
        let own = hosts.get(*process).ok_or_else(|| {
            JoinError::Wrong(format!("--process is {process}, but there are {} hosts, counted from 0", hosts.len()))
        })?;
        hosts.iter().filter(|_| secret.is_none()).try_for_each(|host| require_loopback(host))?;
        let listener = TcpListener::bind(&resolve(own)?[..])
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        let listener = listener.map_err(|error| JoinError::Unreachable(format!("cannot listen on {own}: {error}")))?;
        let hello = Hello {
            version: env!("CARGO_PKG_VERSION").into(),
            processes: hosts.len(),
            workers,
            job: blake3::hash(job).to_string(),
            process: *process,
            link: false,
        };
        let (finished, outcomes) = crossbeam_channel::unbounded();
        Ok(Gathering {
            membership: membership.clone(),
            listener,
            greeter: Arc::new(Greeter { hello, secret, outcomes: finished }),
            outcomes,
            slots: hosts.iter().map(|_| Default::default()).collect(),
            pause: RETRY.0,
            hitch: None,
        })
    }

    /// Waits for the other processes, for at most `patience`. It may be called again, also after an error, and then
    /// forgets those that have gone meanwhile.
    pub fn wait(&mut self, patience: Duration) -> Result<Option<Arc<Cluster>>, JoinError> {
        let started = Instant::now();
        for slot in self.slots.iter_mut().flatten().filter(|slot| matches!(slot, Slot::Open(it) if has_closed(it))) {
            *slot = Slot::Empty;
        }
        loop {
            self.tend_connections();
            if self.missing().is_empty() {
                return self.form().map(Some);
            } else if started.elapsed() > patience {
                self.pause = RETRY.1;
                return Ok(None);
            } else if let Ok(outcome) = self.outcomes.recv_timeout(self.pause) {
                self.take(outcome)?;
            }
        }
    }

    /// The processes that are not connected yet.
    pub fn missing(&self) -> Vec<usize> {
        let is_open = |peer: usize| self.slots[peer].iter().all(|slot| matches!(slot, Slot::Open(_)));
        self.membership.peers().filter(|&peer| !is_open(peer)).collect()
    }

    /// What may explain why a process is missing.
    pub fn hitch(&self) -> Option<&str> {
        self.hitch.as_deref()
    }

    /// Dials where nobody does, and answers callers.
    fn tend_connections(&mut self) {
        for (peer, slots) in self.slots.iter_mut().enumerate() {
            for (slot, link) in slots.iter_mut().zip([false, true]) {
                if matches!(slot, Slot::Empty) && peer < self.membership.process {
                    *slot = Slot::Dialling;
                    self.greeter.dial(peer, &self.membership.hosts[peer], link, Duration::ZERO);
                }
            }
        }
        while let Ok((stream, _)) = self.listener.accept() {
            if Arc::strong_count(&self.greeter) < MOST_CALLERS + 2 * self.membership.process {
                let greeter = self.greeter.clone();
                std::thread::spawn(move || greeter.answer(stream));
            }
        }
    }

    fn take(&mut self, outcome: Outcome) -> Result<(), JoinError> {
        match outcome {
            (dialled, Ok((stream, other))) => {
                if let Some(cause) = self.mismatch(&other, dialled) {
                    if let Some(peer) = dialled {
                        self.greeter.dial(peer, &self.membership.hosts[peer], other.link, TRUCE);
                    }
                    let cause = format!("{} {cause}", self.membership.name(other.process));
                    return Err(JoinError::Mismatch { dialled, cause });
                }
                self.slots[other.process][usize::from(other.link)] = Slot::Open(stream);
            }
            (dialled @ Some(peer), Err(error)) if error.kind() == ErrorKind::PermissionDenied => {
                let cause = format!("{} refused the shared secret: {error}", self.membership.name(peer));
                return Err(JoinError::Mismatch { dialled, cause });
            }
            (None, Err(error)) if error.kind() == ErrorKind::PermissionDenied => {
                self.hitch = Some(format!("a caller was turned away for its secret: {error}"));
            }
            (Some(_), Err(error)) if error.kind() == ErrorKind::NotFound => self.hitch = Some(error.to_string()),
            (_, Err(_)) => {}
        }
        Ok(())
    }

    fn mismatch(&self, other: &Hello, dialled: Option<usize>) -> Option<String> {
        let own = &self.greeter.hello;
        let in_place =
            dialled.map_or((own.process + 1..own.processes).contains(&other.process), |peer| peer == other.process);
        let misplaced = || (!in_place).then(|| "has another order of --hosts, or the --process of another".to_string());
        own.mismatch(other).or_else(misplaced)
    }

    fn form(&mut self) -> Result<Arc<Cluster>, JoinError> {
        (self.pause, self.hitch) = (RETRY.0, None);
        let pair = |slots: &mut [Slot; 2]| match std::mem::take(slots) {
            [Slot::Open(data), Slot::Open(link)] => Some((data, link)),
            _ => None,
        };
        let cluster = Cluster::start(&self.membership, self.slots.iter_mut().map(pair).collect());
        cluster.map(Arc::new).map_err(|error| JoinError::Unreachable(error.to_string()))
    }
}

fn resolve(host: &str) -> Result<Vec<SocketAddr>, JoinError> {
    let addresses = host.to_socket_addrs().map_err(|error| JoinError::Wrong(format!("cannot resolve {host}: {error}")));
    addresses.map(Iterator::collect)
}

fn require_loopback(host: &str) -> Result<(), JoinError> {
    match resolve(host)?.iter().all(|address| address.ip().is_loopback()) {
        true => Ok(()),
        false => Err(JoinError::Wrong(format!(
            "{host} is not a loopback address, so every process needs the same secret in {SECRET_VARIABLE}"
        ))),
    }
}

fn has_closed(stream: &TcpStream) -> bool {
    let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
    stream.set_nonblocking(false).is_err()
        || peeked.map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |count| count == 0)
}

impl Greeter {
    /// Dials, after a `delay`, until a handshake succeeds or nobody waits for it any more.
    fn dial(self: &Arc<Self>, peer: usize, host: &str, link: bool, mut delay: Duration) {
        let (greeter, host) = (self.clone(), host.to_owned());
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(delay);
                let outcome = greeter.call(&host, link);
                if outcome.is_ok() | greeter.outcomes.send((Some(peer), outcome)).is_err() {
                    return;
                }
                delay = (delay + RETRY.0).min(4 * RETRY.1);
            }
        });
    }

    /// A name may get its address, or a new one, only when its host starts, so it is looked up each time.
    fn call(&self, host: &str, link: bool) -> io::Result<(TcpStream, Hello)> {
        let addresses = resolve(host).map_err(|error| io::Error::new(ErrorKind::NotFound, error))?;
        let connect = |address: &SocketAddr| {
            // Dialling a local port on which nothing listens yet can connect a socket to itself.
            let is_other = |stream: &TcpStream| stream.local_addr().is_ok_and(|own| own != *address);
            TcpStream::connect_timeout(address, DIAL_TIME).ok().filter(is_other)
        };
        let stream = addresses.iter().find_map(connect).ok_or(ErrorKind::ConnectionRefused)?;
        let other = greet(&stream, &Hello { link, ..self.hello.clone() }, self.secret.as_deref(), true)?;
        Ok((stream, Hello { link, ..other }))
    }

    fn answer(&self, stream: TcpStream) {
        let other = greet(&stream, &self.hello, self.secret.as_deref(), false);
        _ = self.outcomes.send((None, other.map(|other| (stream, other))));
    }
}
