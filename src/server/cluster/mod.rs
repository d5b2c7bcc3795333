//! A server of several processes.
//!
//! ```text
//!  clients ─> process 0: journal, sequencer ─ orders ─> helpers: a host each, and nothing on disk
//!                        output <─ workers ═══ timely ═══ workers
//! ```
//!
//! Process 0 is the server. It sends the others, its *helpers*, a checkpoint and then an [`Order`] for each call that it
//! makes to its host, so all their workers run one dataflow. When any process is lost, all let go of that dataflow.
//! Process 0 recovers from its folder on its own workers, and answers reads but takes no input until the cluster has
//! formed again.

mod errand;
mod helper;
mod lead;
mod signpost;
mod team;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_operators::data::{Name, Value};

pub use errand::{Errand, Requests};
pub(super) use helper::help;
pub(super) use lead::{Standing, lead};
pub(super) use team::Team;

use super::{Reason, Refusal};
use crate::cluster::{Cluster, Gathering, JoinError, Membership};
use crate::journal::Item;
use crate::runtime::Call;

/// What tells a served cluster from a run, in the handshake.
const JOB: &[u8] = b"serve";

/// How often a process that waits for the others looks at who is missing, and after how many looks it logs that.
const LOOK: Duration = Duration::from_millis(100);
const QUIET_LOOKS: usize = 10;

/// The first letter from process 0. The second is the checkpoint, and the rest are [`Letter`]s.
#[derive(Serialize, Deserialize)]
struct Welcome {
    /// Where it takes HTTP requests.
    address: SocketAddr,
    /// Whether it does so with TLS.
    secure: bool,
    /// A hash of the programs on its command line.
    programs: u128,
}

#[derive(Serialize, Deserialize)]
enum Letter {
    /// An order, with the position that the runtime of process 0 had before it.
    Order(u64, Order),
    /// Something about the errand with this number.
    Errand(u64, errand::Word),
}

/// What process 0 is about to do to its host.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Play the record that starts at the position `first`.
    Play { first: u64, time: i64, content: Content },
    /// Run SQL that is not journaled.
    Query { session: Name, text: String, parameters: Vec<Value> },
    /// Make a call that is no input.
    Repeat(Call),
}

/// What a helper is told of a record.
#[derive(Serialize, Deserialize)]
pub(super) enum Content {
    /// Items that every process has.
    Shared(Vec<Item>),
    /// Events that only this one feeds to its workers.
    Own(Item),
    /// The stream and the length of each step of events that another one does.
    Elsewhere(Name, Vec<u64>),
}

/// Why a cluster is not whole.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Outage {
    /// The processes to which this one is not connected.
    pub missing: Vec<usize>,
    pub cause: String,
}

impl Outage {
    /// The outage that has just begun: every connection is dropped.
    fn new(membership: &Membership, trouble: Option<&str>) -> Outage {
        Outage::waiting(membership, membership.peers().collect(), trouble)
    }

    fn waiting<'a>(membership: &Membership, missing: Vec<usize>, notes: impl IntoIterator<Item = &'a str>) -> Outage {
        let names: Vec<_> = missing.iter().map(|&peer| membership.name(peer)).collect();
        let notes: String = notes.into_iter().map(|note| format!("; {note}")).collect();
        Outage { missing, cause: format!("waiting for {}{notes}", names.join(" and ")) }
    }

    pub fn refusal(&self) -> Refusal {
        Reason::Unavailable.because(format!("the cluster is not whole, so nothing was applied: {}", self.cause))
    }
}

/// Opens the port on which this process meets the others.
pub(super) fn open(membership: &Membership, workers: usize) -> Result<Gathering, JoinError> {
    Gathering::open(membership, workers, JOB)
}

/// Waits until the cluster has formed, and reports meanwhile who is missing. `trouble` is what broke it up. It fails only
/// if this process does not fit process 0.
fn gather(
    gathering: &mut Gathering,
    membership: &Membership,
    mut trouble: Option<String>,
    report: impl Fn(Outage),
) -> Result<Arc<Cluster>, JoinError> {
    let (mut looks, mut logged) = (0, None);
    loop {
        match gathering.wait(LOOK) {
            Ok(Some(cluster)) => return Ok(cluster),
            Ok(None) => {}
            Err(error @ JoinError::Mismatch { dialled: Some(0), .. }) => return Err(error),
            Err(error) => trouble = Some(error.to_string()),
        }
        let notes = trouble.as_deref().into_iter().chain(gathering.hitch());
        let outage = Outage::waiting(membership, gathering.missing(), notes);
        looks += 1;
        if looks >= QUIET_LOOKS && logged.as_ref() != Some(&outage) {
            tracing::warn!(cause = outage.cause, "the cluster is not whole");
            logged = Some(outage.clone());
        }
        report(outage);
    }
}
