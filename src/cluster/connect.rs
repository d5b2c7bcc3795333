//! Opens the connections of a cluster. A process dials those before it in the list, and is dialled by those after.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

use super::handshake::{Hello, greet};
use super::{JoinError, Membership, SECRET_VARIABLE};

/// How long to wait between attempts to dial, and between looks for callers.
const RETRY: Duration = Duration::from_millis(2);
/// How long one attempt to dial may take.
const DIAL_TIME: Duration = Duration::from_secs(2);
/// How many callers may be in the middle of a handshake. More are turned away, and a real peer dials again.
const MOST_CALLERS: usize = 256;

/// What the threads that dial and answer have in common.
struct Greeter {
    hello: Hello,
    secret: Option<String>,
    outcomes: Sender<Outcome>,
}

/// The end of one handshake, with the index of the process that was dialled, if one was.
type Outcome = (Option<usize>, io::Result<(TcpStream, Hello)>);

/// For each other process, the connection for timely and the link.
pub(super) fn connect(
    membership: &Membership,
    workers: usize,
    job: &[u8],
    secret: Option<&str>,
) -> Result<Vec<Option<(TcpStream, TcpStream)>>, JoinError> {
    let (process, processes) = (membership.process, membership.hosts.len());
    let addresses = resolve(membership, secret.is_some())?;
    let listener = TcpListener::bind(&addresses[process][..])
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener
        .map_err(|error| JoinError::Unreachable(format!("cannot listen on {}: {error}", membership.hosts[process])))?;
    let hello = Hello {
        version: env!("CARGO_PKG_VERSION").into(),
        processes,
        workers,
        job: blake3::hash(job).to_string(),
        process,
        link: false,
    };
    let (outcomes, finished) = crossbeam_channel::unbounded();
    let greeter = Arc::new(Greeter { hello, secret: secret.map(Into::into), outcomes });
    for (peer, link) in (0..process).flat_map(|peer| [(peer, false), (peer, true)]) {
        let (greeter, addresses) = (greeter.clone(), addresses[peer].clone());
        std::thread::spawn(move || greeter.dial(peer, &addresses, link));
    }

    let (started, mut refusal) = (Instant::now(), String::new());
    let mut streams: Vec<[Option<TcpStream>; 2]> = (0..processes).map(|_| [None, None]).collect();
    while let Some(missing) = (0..processes).find(|&peer| peer != process && streams[peer].iter().any(Option::is_none))
    {
        if started.elapsed() > membership.patience {
            let (name, seconds) = (membership.name(missing), membership.patience.as_secs_f64());
            return Err(JoinError::Unreachable(format!(
                "{name} is missing: it did not join within {seconds} s{refusal}"
            )));
        }
        while let Ok((stream, _)) = listener.accept() {
            if Arc::strong_count(&greeter) < MOST_CALLERS + 2 * process {
                let greeter = greeter.clone();
                std::thread::spawn(move || greeter.answer(stream));
            }
        }
        match finished.recv_timeout(RETRY) {
            Ok((dialled, Ok((stream, other)))) => {
                check(membership, &greeter.hello, &other, dialled)?;
                streams[other.process][usize::from(other.link)] = Some(stream);
            }
            Ok((Some(peer), Err(error))) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(JoinError::Mismatch(format!(
                    "{} refused the shared secret: {error}",
                    membership.name(peer)
                )));
            }
            Ok((None, Err(error))) if error.kind() == ErrorKind::PermissionDenied => {
                refusal = format!("; a caller was turned away for its secret: {error}");
            }
            Ok((_, Err(_))) | Err(_) => {}
        }
    }
    Ok(streams.into_iter().map(|[data, link]| data.zip(link)).collect())
}

fn resolve(membership: &Membership, has_secret: bool) -> Result<Vec<Vec<SocketAddr>>, JoinError> {
    let Membership { hosts, process, .. } = membership;
    if *process >= hosts.len() {
        return Err(JoinError::Mismatch(format!(
            "--process is {process}, but there are {} hosts, counted from 0",
            hosts.len()
        )));
    }
    let resolve = |host: &String| {
        let addresses: Vec<_> = host
            .to_socket_addrs()
            .map_err(|error| JoinError::Mismatch(format!("cannot resolve {host}: {error}")))?
            .collect();
        match has_secret || addresses.iter().all(|address| address.ip().is_loopback()) {
            true => Ok(addresses),
            false => Err(JoinError::Mismatch(format!(
                "{host} is not a loopback address, so every process needs the same secret in {SECRET_VARIABLE}"
            ))),
        }
    };
    hosts.iter().map(resolve).collect()
}

fn check(membership: &Membership, own: &Hello, other: &Hello, dialled: Option<usize>) -> Result<(), JoinError> {
    let in_place =
        dialled.map_or((own.process + 1..own.processes).contains(&other.process), |peer| peer == other.process);
    let misplaced = || (!in_place).then(|| "has another order of --hosts, or the --process of another".to_string());
    match own.mismatch(other).or_else(misplaced) {
        Some(cause) => Err(JoinError::Mismatch(format!("{} {cause}", membership.name(other.process)))),
        None => Ok(()),
    }
}

impl Greeter {
    /// Dials until a handshake succeeds, or nobody waits for it any more.
    fn dial(&self, peer: usize, addresses: &[SocketAddr], link: bool) {
        for (attempt, address) in (1..).zip(addresses.iter().cycle()) {
            let outcome = TcpStream::connect_timeout(address, DIAL_TIME).and_then(|stream| {
                // Dialling a local port on which nothing listens yet can connect a socket to itself.
                if stream.local_addr()? == *address {
                    return Err(ErrorKind::ConnectionRefused.into());
                }
                let other = greet(&stream, &Hello { link, ..self.hello.clone() }, self.secret.as_deref(), true)?;
                Ok((stream, Hello { link, ..other }))
            });
            if outcome.is_ok() | self.outcomes.send((Some(peer), outcome)).is_err() {
                return;
            }
            std::thread::sleep(RETRY * attempt.min(100));
        }
    }

    fn answer(&self, stream: TcpStream) {
        let other = greet(&stream, &self.hello, self.secret.as_deref(), false);
        _ = self.outcomes.send((None, other.map(|other| (stream, other))));
    }
}
