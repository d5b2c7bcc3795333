//! The join of exports with subscriptions, kept up to date as either side changes.
//!
//! Readers that ask for the same thing form an *audience*, and the join is of exports with audiences. So a reader that
//! joins an audience costs a look-up. A subscription that requires an equality is *anchored* on it, and both sides are
//! indexed by that property and value: it is tested only against the exports that have them.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Ports;
use super::filters::required;
use crate::data::{Name, Value};
use crate::port::{Import, Term};
use crate::subscription::{Expression, Op, Properties, Schema};

/// A property and its value. The empty name stands for the stream id.
type Anchor = (Name, Value);

/// All that decides which exports a reader connects to, apart from its filter.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    scope: Name,
    source: Option<(Name, Name)>,
    schema: Option<Schema>,
    subscription: Value,
}

struct Audience {
    request: Request,
    import: Arc<Import>,
    subscription: Expression,
    anchor: Option<Anchor>,
    readers: BTreeSet<usize>,
    exports: BTreeSet<usize>,
}

struct Offer {
    properties: Properties,
    audiences: BTreeSet<u64>,
}

/// The exports that have an anchor, and the audiences that require it. Under no anchor are all the exports.
#[derive(Default)]
struct Meeting {
    exports: HashSet<usize>,
    audiences: HashSet<u64>,
}

/// Which of the exports that it has been offered match which of the readers that have subscribed.
#[derive(Default)]
pub(super) struct Connections {
    ports: Arc<Ports>,
    offers: HashMap<usize, Offer>,
    audiences: HashMap<u64, Audience>,
    by_request: HashMap<Request, u64>,
    by_reader: HashMap<usize, u64>,
    meetings: HashMap<Option<Anchor>, Meeting>,
    audiences_made: u64,
}

impl Connections {
    pub fn new(ports: Arc<Ports>) -> Connections {
        Connections { ports, ..Connections::default() }
    }

    /// Gives an export its properties.
    pub fn offer(&mut self, export: usize, properties: &Value) {
        self.withdraw(export);
        let mut offer = Offer { properties: Properties::from_value(properties), audiences: BTreeSet::new() };
        for anchor in self.anchors(export, &offer.properties) {
            let meeting = self.meetings.entry(anchor).or_default();
            meeting.exports.insert(export);
            for id in &meeting.audiences {
                let Some(audience) = self.audiences.get_mut(id) else { continue };
                if audience.import.wants(&audience.subscription, &self.ports.exports[export], &offer.properties) {
                    audience.exports.insert(export);
                    offer.audiences.insert(*id);
                }
            }
        }
        self.offers.insert(export, offer);
    }

    /// Gives a reader its subscription, and returns its audience.
    pub fn subscribe(&mut self, reader: usize, subscription: &Value) -> u64 {
        let import = self.ports.readers[reader].import.clone();
        let Import { scope, source, schema, .. } = &*import;
        let (scope, source, schema) = (scope.clone(), source.clone(), schema.clone());
        let request = Request { scope, source, schema, subscription: subscription.clone() };
        let id = self.by_request.get(&request).copied().unwrap_or_else(|| self.gather(request, import));
        self.audiences.entry(id).and_modify(|audience| _ = audience.readers.insert(reader));
        if let Some(before) = self.by_reader.insert(reader, id).filter(|before| *before != id) {
            self.leave(reader, before);
        }
        id
    }

    pub fn audience_of(&self, reader: usize) -> Option<u64> {
        self.by_reader.get(&reader).copied()
    }

    pub fn audiences_of(&self, export: usize) -> impl Iterator<Item = &u64> {
        self.offers.get(&export).into_iter().flat_map(|offer| &offer.audiences)
    }

    pub fn readers_of(&self, export: usize) -> impl Iterator<Item = usize> {
        self.audiences_of(export).flat_map(|id| &self.audiences[id].readers).copied()
    }

    pub fn exports_of(&self, reader: usize) -> impl Iterator<Item = usize> {
        self.by_reader.get(&reader).into_iter().flat_map(|id| &self.audiences[id].exports).copied()
    }

    fn anchors(&self, export: usize, properties: &Properties) -> Vec<Option<Anchor>> {
        let id = self.ports.exports[export].id.clone().map(|id| (Name::default(), id.into()));
        properties.iter().cloned().chain(id).map(Some).chain([None]).collect()
    }

    fn withdraw(&mut self, export: usize) {
        let Some(Offer { properties, audiences }) = self.offers.remove(&export) else { return };
        for id in audiences {
            self.audiences.entry(id).and_modify(|audience| _ = audience.exports.remove(&export));
        }
        for anchor in self.anchors(export, &properties) {
            self.depart(&anchor, |meeting| meeting.exports.remove(&export));
        }
    }

    /// Makes an audience, and connects it.
    fn gather(&mut self, request: Request, import: Arc<Import>) -> u64 {
        self.audiences_made += 1;
        let id = self.audiences_made;
        let subscription = Term::Subscription.parse(&request.subscription).unwrap_or_default();
        let anchor = self.least_crowded(&request, &subscription);
        let meeting = self.meetings.entry(anchor.clone()).or_default();
        meeting.audiences.insert(id);
        let mut exports = BTreeSet::new();
        for &export in &meeting.exports {
            let Some(offer) = self.offers.get_mut(&export) else { continue };
            if import.wants(&subscription, &self.ports.exports[export], &offer.properties) {
                offer.audiences.insert(id);
                exports.insert(export);
            }
        }
        self.by_request.insert(request.clone(), id);
        self.audiences
            .insert(id, Audience { request, import, subscription, anchor, readers: BTreeSet::new(), exports });
        id
    }

    fn least_crowded(&self, request: &Request, subscription: &Expression) -> Option<Anchor> {
        let equalities = required(subscription)
            .into_iter()
            .filter(|test| test.op == Op::Equal && test.operand.is_bare())
            .map(|test| (test.operand.name.clone(), test.literal.clone()));
        let id = request.source.iter().map(|(_, id)| (Name::default(), id.clone().into()));
        let crowd = |meeting: &Meeting| meeting.exports.len() + meeting.audiences.len();
        id.chain(equalities).map(Some).min_by_key(|anchor| self.meetings.get(anchor).map_or(0, crowd))?
    }

    fn leave(&mut self, reader: usize, id: u64) {
        let emptied = |audience: &mut Audience| audience.readers.remove(&reader) && audience.readers.is_empty();
        let last = self.audiences.get_mut(&id).is_some_and(emptied);
        let Some(audience) = last.then(|| self.audiences.remove(&id)).flatten() else { return };
        for export in audience.exports {
            self.offers.entry(export).and_modify(|offer| _ = offer.audiences.remove(&id));
        }
        self.by_request.remove(&audience.request);
        self.depart(&audience.anchor, |meeting| meeting.audiences.remove(&id));
    }

    fn depart(&mut self, anchor: &Option<Anchor>, remove: impl FnOnce(&mut Meeting) -> bool) {
        let emptied =
            |meeting: &mut Meeting| remove(meeting) && meeting.exports.is_empty() && meeting.audiences.is_empty();
        if self.meetings.get_mut(anchor).is_some_and(emptied) {
            self.meetings.remove(anchor);
        }
    }
}
