//! An epoch on its way through the dataflow, and what comes out at the end.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crossbeam_channel::Sender;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::gate::Seat;
use super::{Failed, SavedState, Snapshot};
use crate::control::{Change, Scope};
use crate::data::{Batch, Epoch, Name};
use crate::plan::Graph;

/// Which state to save at the end of an epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Save {
    /// That of every node, and the variables.
    All,
    /// That of the nodes with these ids.
    Nodes(HashSet<Name>),
    /// What the nodes of one query [report](crate::operator::Operator::report).
    Report(Name),
    /// The values of one variable.
    Variable(Name),
    /// The values of one variable in some scopes.
    Scopes(Name, Vec<Scope>),
    /// The values of all variables.
    Variables,
}

/// What all the stages of this process share about an epoch.
pub(super) struct Flight {
    pub epoch: Epoch,
    pub save: Option<(Save, Sender<Snapshot>)>,
    pub reports_deadlines: bool,
    pub _seat: Seat,
}

/// What travels on the data channels.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Parcel {
    pub worker: usize,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Content {
    /// Rows for an input port of a node, on their way to another process. Timely would encode a batch twice over, the
    /// first time to learn its size.
    Packed {
        node: usize,
        port: usize,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// One worker's share of a node's state.
    State(Name, SavedState),
    /// For each app that has one, the first deadline in one stage of one worker.
    Deadlines(BTreeMap<Name, i64>),
    /// Rows for an input port of a node.
    #[serde(skip)]
    Rows { node: usize, port: usize, batch: Batch },
    /// The epoch itself. Every worker is given its own, so it never crosses the wire.
    #[serde(skip)]
    Flight(Arc<Flight>),
}

impl Parcel {
    /// Readies it for the wire, unless it is for one of the `local` workers.
    pub fn packed(self, local: &Range<usize>) -> Result<Parcel, Failed> {
        match self.content {
            Content::Rows { node, port, batch } if !local.contains(&self.worker) => {
                Ok(Parcel { content: Content::Packed { node, port, bytes: batch.pack().map_err(Failed)? }, ..self })
            }
            _ => Ok(self),
        }
    }
}

impl Content {
    /// Undoes [`Parcel::packed`].
    pub fn unpacked(self) -> Result<Content, Failed> {
        let Content::Packed { node, port, bytes } = self else { return Ok(self) };
        let damaged = |cause| Failed(format!("a batch from another process is damaged: {cause}"));
        Ok(Content::Rows { node, port, batch: Batch::unpack(&bytes).map_err(damaged)? })
    }
}

/// The output of one epoch. Deliveries come in order. While one is kept, its epoch counts as in flight, so a slow
/// consumer slows the input.
pub struct Delivery {
    /// The graph that made it, which has the shape of each stream.
    pub graph: Arc<Graph>,
    /// The rows of each delivered stream that has any, in order.
    pub streams: Vec<(Name, Batch)>,
    /// The changes that took effect, in order, if [`Settings::report_changes`](super::Settings::report_changes).
    pub changes: Vec<Change>,
    /// The first deadline of each app that has one, if [`Settings::report_deadlines`](super::Settings::report_deadlines).
    pub deadlines: BTreeMap<Name, i64>,
    pub(super) flight: Arc<Flight>,
}

impl Delivery {
    /// The epoch.
    pub fn epoch(&self) -> &Epoch {
        &self.flight.epoch
    }
}

/// Notes a deadline of an app, unless it has an earlier one.
pub(super) fn note_deadline(deadlines: &mut BTreeMap<Name, i64>, app: Name, time: i64) {
    deadlines.entry(app).and_modify(|first| *first = time.min(*first)).or_insert(time);
}
