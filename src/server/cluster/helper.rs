//! A process other than 0. It holds nothing that lasts: each time the cluster forms, it starts from what it is sent.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{oneshot, watch};
use weir_operators::data::Batch;
use weir_operators::dataflow::{Failed, Settings};

use super::errand::Errands;
use super::signpost::{self, View};
use super::{Content, Letter, Order, Outage, Welcome, gather};
use crate::cluster::{Cluster, Gathering, Membership};
use crate::diagnostic::Diagnostic;
use crate::host::{Checkpoint, Host};
use crate::run::Error;
use crate::runtime::{Call, Holder, Part};
use crate::server::decode::{Step, decode};
use crate::server::play::{Playing, forget_news, start_host};
use crate::server::sequencer::STACK_BYTES;
use crate::server::{Config, Outline};

/// How long to wait before joining again, so that a fault which repeats does not keep process 0 busy.
const PAUSE: Duration = Duration::from_millis(200);

/// Why a helper's programs are refused.
const OTHER_PROGRAMS: &str = "the programs on its command line differ from those of process 0";

/// Helps process 0, whenever that is there, until `signal`. `programs` is the hash of those on the command line, if
/// there are any.
pub(in crate::server) async fn help(
    config: Config,
    (membership, gathering): (Membership, Gathering),
    programs: Option<u128>,
    signal: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (view, viewer) = watch::channel(View { outage: Some(Outage::new(&membership, None)), lead: None });
    let (config, network) = (Arc::new(config), tokio::runtime::Handle::current());
    let helper = Helper { config: config.clone(), membership: membership.clone(), view, network };
    let (ended, end) = oneshot::channel();
    let thread = std::thread::Builder::new().name("helper".into()).stack_size(STACK_BYTES);
    let thread = thread.spawn(move || ended.send(helper.run(gathering, programs)));
    thread.map_err(|error| Error::failure(format!("cannot start the helper: {error}")))?;
    tokio::select! {
        () = signal => tracing::info!("stopping"),
        outcome = end => match outcome.map_err(|_| Error::failure("a thread of the server panicked"))?? {},
        outcome = signpost::serve(&config, membership, viewer) => outcome?,
    }
    Ok(())
}

struct Helper {
    config: Arc<Config>,
    membership: Membership,
    view: watch::Sender<View>,
    network: tokio::runtime::Handle,
}

impl Helper {
    /// Programs are compared only the first time: process 0 may restart with new ones, and sends them.
    fn run(&self, mut gathering: Gathering, mut programs: Option<u128>) -> Result<Infallible, Error> {
        let report = |outage| self.view.send_modify(|view| view.outage = Some(outage));
        let mut trouble = None;
        loop {
            let cluster = gather(&mut gathering, &self.membership, trouble, report)?;
            let Err(Failed(cause)) = match cluster.next_letter::<Welcome>() {
                Ok(welcome) if programs.take().is_some_and(|own| own != welcome.programs) => {
                    cluster.close(OTHER_PROGRAMS);
                    let mismatch = format!("{}: {OTHER_PROGRAMS}", self.membership.name(self.membership.process));
                    return Err(Diagnostic::error(mismatch).hint("give it the same programs, or none").into());
                }
                welcome => welcome.and_then(|welcome| self.follow(&cluster, welcome)),
            };
            let Failed(cause) = cluster.failure().unwrap_or(Failed(cause));
            report(Outage::new(&self.membership, Some(&cause)));
            tracing::error!(cause, "the cluster has broken up");
            cluster.close(&cause);
            trouble = Some(cause);
            std::thread::sleep(PAUSE);
        }
    }

    /// Does as process 0 says, until the cluster breaks up.
    fn follow(&self, cluster: &Arc<Cluster>, welcome: Welcome) -> Result<Infallible, Failed> {
        self.view.send_modify(|view| view.lead = Some(welcome));
        let settings = Settings { network: Some(cluster.clone()), ..self.config.settings.clone() };
        let mut replica = Replica { host: start_host(settings, drop)?, outline: Outline::default() };
        replica.restore(&cluster.next_letter()?)?;
        self.view.send_modify(|view| view.outage = None);
        tracing::info!(process = self.membership.process, "the cluster is whole");
        let mut errands = Errands::new(cluster.clone(), self.config.clone(), self.network.clone());
        loop {
            match cluster.next_letter()? {
                Letter::Order(position, order) => replica.obey(position, order)?,
                Letter::Errand(number, word) => errands.hear(number, word, replica.host.runtime.catalog()),
            }
        }
    }
}

/// A host that is given the calls of process 0's.
struct Replica {
    host: Host,
    outline: Outline,
}

impl Replica {
    fn restore(&mut self, checkpoint: &Bytes) -> Result<(), Failed> {
        let restored = Checkpoint::from_bytes(checkpoint).and_then(|checkpoint| self.host.restore(checkpoint));
        restored.map_err(|error| Failed(format!("the checkpoint cannot be restored: {error}")))?;
        self.host.order_by_event_time()?;
        self.host.runtime.drain()?;
        self.update_outline()
    }

    fn obey(&mut self, position: u64, order: Order) -> Result<(), Failed> {
        let own = self.host.runtime.position();
        if own != position {
            return Err(Failed(format!("it is at step {own} and process 0 at {position}, which is a bug")));
        }
        match order {
            Order::Play { first, time, content } => self.play(first, time, content)?,
            Order::Query { session, text, parameters } => drop(self.host.run_sql(&session, &text, &parameters)),
            Order::Repeat(Call::Flush) => self.host.runtime.flush().and_then(|()| self.update_outline())?,
            Order::Repeat(call) => self.host.runtime.repeat(call)?,
        }
        forget_news(&mut self.host);
        Ok(())
    }

    fn play(&mut self, first: u64, time: i64, content: Content) -> Result<(), Failed> {
        let steps = self.steps(content)?;
        let mut playing = Playing::begin(&mut self.host, first, time, steps, true)?;
        while let Some((_, step)) = playing.next(&self.host) {
            match playing.play(&mut self.host, step) {
                Ok(_) => {}
                Err(crate::Error::Refused(_)) => break,
                Err(crate::Error::Failed(failed)) => return Err(failed),
            }
        }
        Ok(())
    }

    fn steps(&self, content: Content) -> Result<Vec<Step>, Failed> {
        let (items, holder) = match content {
            Content::Shared(items) => (items, Holder::All),
            Content::Own(item) => (vec![item], Holder::This),
            Content::Elsewhere(stream, lengths) => {
                let part =
                    |length| Part { holder: Holder::Other, ..Part::new(&*stream, Batch::at((0..length).collect())) };
                return Ok(lengths.into_iter().map(|length| Step::Events(part(length).into())).collect());
            }
        };
        let steps = decode(&items, |stream| self.outline.wanted(stream));
        let mut steps = steps.map_err(|refusal| Failed(format!("a record cannot be read: {refusal}")))?;
        steps.iter_mut().for_each(|step| step.held_by(holder));
        Ok(steps)
    }

    /// It follows a flush, so asking for the graph makes no new one.
    fn update_outline(&mut self) -> Result<(), Failed> {
        let graph = self.host.runtime.graph()?.clone();
        if !Arc::ptr_eq(&graph, &self.outline.graph) {
            self.outline = Outline::new(self.host.runtime.catalog().clone(), graph, Vec::new());
        }
        Ok(())
    }
}

impl Drop for Replica {
    /// The workers would otherwise wait for those of the other processes.
    fn drop(&mut self) {
        self.host.runtime.abort();
    }
}
