//! What two processes say before they trust a connection.
//!
//! Each sends a [`Hello`] with a fresh nonce, and then proves that it knows the secret with a keyed hash of both. The
//! secret itself never crosses the wire.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SECRET_VARIABLE;
use super::link::{read_frame, write_frame};

const MAGIC: &[u8; 8] = b"weir-net";
const LONGEST_HELLO: u64 = 4096;
/// How long the other side may take over each step.
const STEP_TIME: Duration = Duration::from_secs(5);

/// Who a process is, and what it is about to run. It is JSON, so that any two versions can read each other's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    pub version: String,
    pub processes: usize,
    pub workers: usize,
    pub job: String,
    pub process: usize,
    /// Whether the connection is the link, rather than timely's.
    pub link: bool,
}

impl Hello {
    /// Why the two cannot be in one cluster, if they cannot.
    pub fn mismatch(&self, other: &Hello) -> Option<String> {
        Some(if other.version != self.version {
            format!("runs weir {}, and this one {}", other.version, self.version)
        } else if other.processes != self.processes {
            format!("has a cluster size of {}, and this one of {}", other.processes, self.processes)
        } else if other.workers != self.workers {
            format!("has {} workers, and this one {}; give all the same --workers", other.workers, self.workers)
        } else if other.job != self.job {
            "has another program, other options or other input files than this one".into()
        } else {
            return None;
        })
    }
}

/// Exchanges hellos and proofs. An error of kind `PermissionDenied` means that the secrets differ.
pub(super) fn greet(mut stream: &TcpStream, own: &Hello, secret: Option<&str>, dialled: bool) -> io::Result<Hello> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(STEP_TIME))?;
    let mut nonce = [0; 16];
    getrandom::fill(&mut nonce).map_err(|error| io::Error::other(error.to_string()))?;
    let sent = [&nonce[..], &serde_json::to_vec(own)?].concat();
    stream.write_all(MAGIC)?;
    write_frame(&mut stream, &sent)?;
    let mut magic = [0; MAGIC.len()];
    stream.read_exact(&mut magic)?;
    if magic != *MAGIC {
        return Err(io::Error::other("it does not speak weir's cluster protocol"));
    }
    let received = read_frame(&mut stream, LONGEST_HELLO)?;
    let other = serde_json::from_slice(received.get(nonce.len()..).unwrap_or_default())?;

    let key = blake3::derive_key("weir cluster handshake 1", secret.unwrap_or_default().as_bytes());
    let proof = |dialled: bool, first: &[u8], second: &[u8]| {
        blake3::keyed_hash(&key, &[&[u8::from(dialled)], &blake3::hash(first).as_bytes()[..], second].concat())
    };
    // The side that was dialled gives its proof only to a caller that has given a good one.
    if dialled {
        stream.write_all(proof(true, &sent, &received).as_bytes())?;
    }
    let mut theirs = [0; blake3::OUT_LEN];
    stream.read_exact(&mut theirs)?;
    let trusted = proof(!dialled, &received, &sent) == theirs;
    if !dialled {
        stream.write_all(&if trusted { *proof(false, &sent, &received).as_bytes() } else { [0; blake3::OUT_LEN] })?;
    }
    if !trusted {
        return Err(io::Error::new(
            ErrorKind::PermissionDenied,
            format!("its {SECRET_VARIABLE} differs from this one's"),
        ));
    }
    stream.set_read_timeout(None)?;
    Ok(other)
}
