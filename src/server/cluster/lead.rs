//! Process 0's watch over the cluster: it forms it, hands it to the sequencer, and says when it has broken up.

use std::sync::Arc;
use std::time::Duration;

use weir_operators::dataflow::Failed;

use super::errand::Dispatch;
use super::{Outage, Team, Welcome, gather};
use crate::cluster::{Gathering, Membership};
use crate::run::Error;
use crate::server::sequencer::{Message, spawn};
use crate::server::{Listener, Refusal, Server};

/// How long clients are kept waiting at the start, so that processes which start together refuse none.
const HEAD_START: Duration = Duration::from_secs(2);

/// Whether a server has the processes that it should.
#[derive(Clone, Default)]
pub(in crate::server) enum Standing {
    /// It is one process, or has not begun to serve.
    #[default]
    Alone,
    Whole(Arc<Dispatch>),
    Short(Outage),
}

impl Standing {
    pub fn outage(&self) -> Option<&Outage> {
        if let Standing::Short(outage) = self { Some(outage) } else { None }
    }
}

/// Keeps the cluster together from now on. `programs` is the hash of those on the command line.
pub(in crate::server) async fn lead(
    server: &Server,
    (membership, mut gathering): (Membership, Gathering),
    http: &Listener,
    programs: u128,
) -> Result<(), Error> {
    let welcome = Welcome { address: http.address, secure: server.config().tls.is_some(), programs };
    server.fall_short(Outage::new(&membership, None));
    let own = server.clone();
    spawn("cluster", server, move || -> Result<(), Refusal> {
        let mut trouble = None;
        while let Ok(cluster) = gather(&mut gathering, &membership, trouble, |outage| own.fall_short(outage)) {
            let dispatch = Arc::new(Dispatch::new(cluster.clone()));
            cluster.post(|_| true, &welcome);
            own.tell(Message::Join(Team::new(cluster, dispatch.clone())))?;
            let Failed(cause) = dispatch.take_answers();
            own.fall_short(Outage::new(&membership, Some(&cause)));
            if !*own.0.stopping.borrow() {
                tracing::error!(cause, "the cluster has broken up; refusing writes until it is whole");
            }
            own.tell(Message::Wake)?;
            trouble = Some(cause);
        }
        Ok(())
    })?;
    _ = tokio::time::timeout(HEAD_START, server.0.standing.subscribe().wait_for(|it| it.outage().is_none())).await;
    Ok(())
}

impl Server {
    fn fall_short(&self, outage: Outage) {
        self.0.standing.send_replace(Standing::Short(outage));
    }

    /// Why the cluster is not whole, if there is one and it is not.
    pub(in crate::server) fn outage(&self) -> Option<Outage> {
        self.0.standing.borrow().outage().cloned()
    }

    /// Waits until the cluster is not whole.
    pub(in crate::server) async fn until_outage(&self) {
        _ = self.0.standing.subscribe().wait_for(|standing| standing.outage().is_some()).await;
    }

    /// Waits until the cluster is whole after an outage, be that the present one or the next.
    pub async fn until_mended(&self) {
        self.until_outage().await;
        _ = self.0.standing.subscribe().wait_for(|standing| standing.outage().is_none()).await;
    }
}
