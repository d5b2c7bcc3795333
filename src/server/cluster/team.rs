//! The sequencer's side of a cluster that has formed: it tells the helpers of all that it does to its host.

use std::sync::Arc;

use bytes::Bytes;
use weir_operators::dataflow::{Failed, Network};

use super::errand::Dispatch;
use super::{Content, Letter, Order, Standing};
use crate::cluster::Cluster;
use crate::journal::{Item, Record};
use crate::runtime::{Holder, Runtime, Witness};
use crate::server::Server;
use crate::server::decode::Step;
use crate::server::play::is_on_own_clock;

/// About how many bytes of events a process is dealt before the next has its turn.
const SHARE_BYTES: usize = 64 << 10;

/// The helpers. Dropping it lets them go, and must come after dropping the host that ran with them.
pub(in crate::server) struct Team {
    cluster: Arc<Cluster>,
    dispatch: Arc<Dispatch>,
    /// The process that is being dealt events, and the bytes that it has had in this turn.
    turn: (usize, usize),
}

impl Team {
    pub(super) fn new(cluster: Arc<Cluster>, dispatch: Arc<Dispatch>) -> Team {
        Team { cluster, dispatch, turn: (0, 0) }
    }

    /// Has the helpers start from a checkpoint. Returns the network on which to start the host.
    pub fn start_from(&self, checkpoint: &Bytes) -> Arc<dyn Network> {
        self.cluster.post(|_| true, checkpoint);
        self.cluster.clone()
    }

    /// Passes on the calls of a runtime that no order covers.
    pub fn witness(&self) -> Witness {
        let cluster = self.cluster.clone();
        Box::new(move |position, call| cluster.post(|_| true, &Letter::Order(position, Order::Repeat(call))))
    }

    /// Lets the server take input, unless the cluster has broken up already.
    pub fn declare_whole(&self, server: &Server) {
        server.0.standing.send_modify(|standing| {
            if self.failure().is_none() {
                tracing::info!(processes = self.cluster.processes(), "the cluster is whole");
                *standing = Standing::Whole(self.dispatch.clone());
            }
        });
    }

    /// Why the cluster has broken up, if it has.
    pub fn failure(&self) -> Option<Failed> {
        self.cluster.failure()
    }

    /// Gives every helper an order, which `runtime` is about to carry out.
    pub fn order(&self, runtime: &Runtime, order: Order) {
        self.cluster.post(|_| true, &Letter::Order(runtime.position(), order));
    }

    /// Has the helpers play a record. Events that no process needs to put in order go to one alone, and the others
    /// hear only how many they are.
    pub fn deal(&mut self, runtime: &Runtime, record: &Record, steps: &mut [Step]) {
        let play = |content| Order::Play { first: record.positions.start, time: record.time, content };
        let (item, stream) = match &record.items[..] {
            [item @ Item::Events { stream, .. }]
                if steps.iter().all(|step| step.command().is_none()) && !is_on_own_clock(runtime, stream) =>
            {
                (item, stream)
            }
            items => return self.order(runtime, play(Content::Shared(items.to_vec()))),
        };
        let holder = self.take_turn(item.body().len());
        let letter = |content| Letter::Order(runtime.position(), play(content));
        let lengths = steps.iter().map(Step::len).collect();
        self.cluster.post(|peer| peer != holder, &letter(Content::Elsewhere(stream.clone(), lengths)));
        if holder != 0 {
            self.cluster.post(|peer| peer == holder, &letter(Content::Own(item.clone())));
        }
        steps.iter_mut().for_each(|step| step.held_by(if holder == 0 { Holder::This } else { Holder::Other }));
    }

    fn take_turn(&mut self, bytes: usize) -> usize {
        let (process, dealt) = self.turn;
        self.turn = match dealt + bytes {
            dealt @ ..SHARE_BYTES => (process, dealt),
            _ => ((process + 1) % self.cluster.processes(), 0),
        };
        process
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.cluster.close("it has stopped");
    }
}
