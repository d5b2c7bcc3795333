//! The values of a variable's scopes: those that have settled, and the changes in the epochs still in flight.
//!
//! There may be a scope for each of a million keys or rules, and few of them are changing. So the settled values are
//! kept apart, as compactly as their scopes allow.

use hashbrown::HashMap;

use super::Scope;
use super::by_instance::ByInstance;
use super::ordered::Ordered;
use crate::data::{Stamp, StampRef, Value};

/// The changes to one scope that have not settled.
pub(super) type Pending = Ordered<Option<Value>>;

/// The values of one scope.
#[derive(Clone, Copy)]
pub(super) struct Timeline<'a> {
    pub settled: Option<&'a Value>,
    pending: Option<&'a Pending>,
}

impl<'a> Timeline<'a> {
    #[inline]
    pub fn at(self, stamp: StampRef<'_>) -> Option<&'a Value> {
        self.after(self.count_until(stamp))
    }

    /// How many pending changes are at or before `stamp`.
    #[inline]
    pub fn count_until(self, stamp: StampRef<'_>) -> usize {
        self.pending.map_or(0, |pending| pending.count_until(stamp))
    }

    /// The value after the first `count` pending changes.
    #[inline]
    pub fn after(self, count: usize) -> Option<&'a Value> {
        self.last_of(count).map_or(self.settled, |(_, value)| value.as_ref())
    }

    /// The stamp of the last of the first `count` pending changes.
    pub fn stamp_after(self, count: usize) -> Option<&'a Stamp> {
        self.last_of(count).map(|(stamp, _)| stamp)
    }

    #[inline]
    fn last_of(self, count: usize) -> Option<&'a (Stamp, Option<Value>)> {
        self.pending?.entries.get(count.checked_sub(1)?)
    }
}

/// The timelines of all the scopes of a variable.
#[derive(Debug, Default)]
pub(super) struct Timelines {
    default: (Option<Value>, Pending),
    of_instances: ByInstance,
    of_keys: HashMap<Scope, Value>,
    /// Only scopes that have pending changes are here.
    pending: HashMap<Scope, Pending>,
}

impl Timelines {
    /// Whether no scope but the default has any value.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.of_instances.is_empty() && self.of_keys.is_empty() && self.pending.is_empty()
    }

    #[inline]
    pub fn of_default(&self) -> Timeline<'_> {
        Timeline { settled: self.default.0.as_ref(), pending: Some(&self.default.1) }
    }

    #[inline]
    pub fn of(&self, scope: &Scope) -> Timeline<'_> {
        match scope.key {
            None => self.of_instance(scope.instance),
            Some(_) => Timeline { settled: self.of_keys.get(scope), pending: self.pending.get(scope) },
        }
    }

    #[inline(always)]
    pub fn of_instance(&self, instance: u32) -> Timeline<'_> {
        if instance == 0 {
            return self.of_default();
        }
        let pending = (!self.pending.is_empty()).then(|| self.pending.get(&Scope { instance, key: None })).flatten();
        Timeline { settled: self.of_instances.get(instance), pending }
    }

    /// The scopes other than the default that have any value, in no particular order.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> {
        let of_instances = self.of_instances.instances().map(|instance| Scope { instance, key: None });
        let unsettled = self.pending.keys().filter(|scope| self.of(scope).settled.is_none());
        of_instances.chain(self.of_keys.keys().chain(unsettled).cloned())
    }

    pub fn edit_pending<T>(&mut self, scope: &Scope, edit: impl FnOnce(&mut Pending) -> T) -> T {
        if *scope == Scope::default() {
            return edit(&mut self.default.1);
        }
        let mut entry = match self.pending.entry(scope.clone()) {
            hashbrown::hash_map::Entry::Occupied(entry) => entry,
            vacant => vacant.insert(Pending::default()),
        };
        let outcome = edit(entry.get_mut());
        if entry.get().entries.is_empty() {
            entry.remove();
        }
        outcome
    }

    pub fn settle(&mut self, scope: &Scope, value: Option<Value>) {
        match (scope, value) {
            (Scope { instance: 0, key: None }, value) => self.default.0 = value,
            (Scope { instance, key: None }, value) => self.of_instances.set(*instance, value),
            (_, Some(value)) => drop(self.of_keys.insert(scope.clone(), value)),
            (_, None) => drop(self.of_keys.remove(scope)),
        }
    }
}
