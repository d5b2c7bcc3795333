//! Starts and ends the tasks of sources and sinks as deployments come and go.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use weir_operators::data::Name;

use super::context::{Context, Outcome};
use super::{plan, progress};
use crate::server::{Connector, Outline, Server, State};

/// How long a sink has to deliver its last rows, and a source to hand over its partitions.
const LAST_WORK: Duration = Duration::from_secs(3);

/// How long to wait when a cursor cannot be stored.
const RETRY: Duration = Duration::from_secs(1);

struct Task {
    context: Context,
    end: watch::Sender<Option<u64>>,
    handle: JoinHandle<()>,
}

/// Runs the sources and sinks that are deployed, until the server stops.
pub async fn serve(server: Server) {
    let (mut outlines, mut tasks) = (server.outlines(), BTreeMap::new());
    loop {
        let outline = outlines.borrow_and_update().clone();
        let failure = reconcile(&server, &outline, &mut tasks).await.err();
        failure.iter().for_each(|failure| tracing::error!(?failure, "cannot start the new sinks"));
        tokio::select! {
            biased;
            () = server.stopping() => break,
            _ = outlines.changed() => {}
            () = sleep(RETRY), if failure.is_some() => {}
        }
    }
    let last = timeout(RETRY, server.caught_up()).await.ok().and_then(Result::ok).unwrap_or(0);
    join_all(tasks.into_values().map(|task| task.finish(last))).await;
}

/// Ends what has gone before it starts what is new, which takes over where that stopped.
async fn reconcile(server: &Server, outline: &Outline, tasks: &mut BTreeMap<Name, Task>) -> Outcome<()> {
    let last = server.caught_up().await?;
    let is_running = |connector: &Connector, task: &Task| task.context.connector.since == connector.since;
    let new: Vec<_> =
        outline.connectors.iter().filter(|it| tasks.get(&it.id).is_none_or(|task| !is_running(it, task))).collect();
    let gone =
        tasks.extract_if(.., |id, task| !outline.connectors.iter().any(|it| it.id == *id && is_running(it, task)));
    let finish = |(_, task): (Name, Task)| {
        let successor = new.iter().find(|it| it.is_sink && it.stream == task.context.connector.stream);
        task.finish(successor.map_or(last, |successor| successor.since.saturating_sub(1)))
    };
    join_all(gone.map(finish).collect::<Vec<_>>()).await;
    progress::hand_over(server, outline)?;
    tasks.extend(new.into_iter().map(|connector| (connector.id.clone(), Task::start(server, connector))));
    Ok(())
}

impl Task {
    fn start(server: &Server, connector: &Connector) -> Task {
        let ((end, ending), status) = (watch::channel(None), server.new_status(connector));
        let connector = Arc::new(connector.clone());
        let context = Context { server: server.clone(), connector, status, partition: None, end: ending };
        context.set(State::Starting);
        let own = context.clone();
        let handle = tokio::spawn(async move { own.keep_trying(|| plan::attempt(&own)).await });
        Task { context, end, handle }
    }

    /// Ends it. A sink first delivers the rows up to a position, if it can.
    async fn finish(mut self, last: u64) {
        self.end.send_replace(Some(last));
        if timeout(LAST_WORK, &mut self.handle).await.is_err() {
            self.handle.abort();
            _ = self.handle.await;
        }
    }
}
