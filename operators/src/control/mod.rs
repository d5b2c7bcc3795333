//! The control collection, as each worker indexes it, and the as-of join of rows with it.
//!
//! Variables, keyed values, pump options, export properties and subscriptions are all [`Change`]s. They are broadcast
//! through the dataflow, and every worker keeps its own [`Control`]. A row reads the last change at or before its own
//! stamp. A stage runs an epoch only after the frontier of its control input has passed it, so no such change can
//! still be on its way. History is folded away once the last stage has finished an epoch.

mod ordered;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Batch, Cell, Column, ColumnBuilder, Each, Name, Stamp, StampRef, Value};
use ordered::Ordered;

/// Whom a value is for. The default scope is for every row that has no value of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// One of the rules that share a graph, or 0 for all.
    pub instance: u32,
    /// One key of a keyed variable, by its [text](Cell::key_text).
    pub key: Option<Name>,
}

/// A variable and scope, with the value that it takes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Setting {
    /// The variable.
    pub variable: Name,
    /// Whom the value is for.
    pub scope: Scope,
    /// The value; none returns the scope to the default.
    pub value: Option<Value>,
}

/// A row of the control collection: a setting that holds from a stamp on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    /// Where it takes effect.
    pub stamp: Stamp,
    /// What takes effect.
    pub setting: Setting,
}

impl Change {
    /// Whether the two are the same change, down to how the value is written.
    pub(crate) fn is_identical(&self, other: &Change) -> bool {
        let values = self.setting.value.as_ref().zip(other.setting.value.as_ref());
        self == other && values.is_none_or(|(a, b)| a.is_identical(b))
    }
}

/// The values of one scope over the epochs still in flight.
#[derive(Debug, Default)]
struct Timeline {
    settled: Option<Value>,
    pending: Ordered<Option<Value>>,
}

impl Timeline {
    #[inline]
    fn at(&self, stamp: StampRef<'_>) -> Option<&Value> {
        self.after(self.pending.count_until(stamp))
    }

    /// The stamp of the last pending change at or before `stamp`.
    fn changed_at(&self, stamp: StampRef<'_>) -> Option<&Stamp> {
        self.pending.count_until(stamp).checked_sub(1).map(|last| &self.pending.entries[last].0)
    }

    /// The value after the first `count` pending changes.
    fn after(&self, count: usize) -> Option<&Value> {
        count.checked_sub(1).map_or(&self.settled, |last| &self.pending.entries[last].1).as_ref()
    }
}

/// One variable, in all its scopes.
#[derive(Debug, Default)]
pub struct Variable {
    default: Timeline,
    scoped: HashMap<Scope, Timeline>,
    /// The scope of every pending change.
    log: Ordered<Scope>,
    /// Whether it is in [`Control::unsettled`].
    unsettled: bool,
    /// How many instances are candidates, whose own values give way to any later change that is for all.
    candidates: u32,
}

impl Variable {
    /// The value that a row at `stamp` reads: that of its key, or else of its instance, or else the default.
    pub fn at(&self, stamp: StampRef<'_>, instance: u32, key: Option<Cell<'_>>) -> &Value {
        let find = |instance, key: &Option<Name>| {
            let timeline = self.scoped.get(&Scope { instance, key: key.clone() })?;
            timeline.at(stamp).filter(|_| self.candidates == 0 || !self.is_superseded(timeline, key, stamp))
        };
        let own = || {
            let key = key.filter(|key| !key.is_null()).map(Cell::key_text);
            match (instance, &key) {
                (0, None) => None,
                (0, _) | (_, None) => find(instance, &key),
                _ => find(instance, &key).or_else(|| find(0, &key)).or_else(|| find(instance, &None)),
            }
        };
        (!self.scoped.is_empty()).then(own).flatten().or_else(|| self.default.at(stamp)).unwrap_or(&Value::Null)
    }

    /// Whether a change to `key` that is for all has come, by `stamp`, since the last one of `own`.
    fn is_superseded(&self, own: &Timeline, key: &Option<Name>, stamp: StampRef<'_>) -> bool {
        let shared =
            if key.is_some() { self.scoped.get(&Scope { instance: 0, key: key.clone() }) } else { Some(&self.default) };
        shared.and_then(|shared| shared.changed_at(stamp)) > own.changed_at(stamp)
    }

    /// Whether all keys and instances read the default, throughout the epochs in flight.
    pub fn is_uniform(&self) -> bool {
        self.scoped.is_empty()
    }

    /// The value that each row of a batch reads, given the rows' keys if the variable is keyed.
    pub fn column(&self, batch: &Batch, keys: Option<&Column>) -> Column {
        let rows = 0..batch.len();
        if let (Each::Rows(instances), None, 0, false) = (&batch.instances, keys, self.candidates, self.is_uniform()) {
            // Finding all the rules before reading any lets their cache misses overlap.
            let own: Vec<_> =
                instances.iter().map(|&instance| self.scoped.get(&Scope { instance, key: None })).collect();
            let read = |(row, own): (usize, Option<&Timeline>)| {
                let stamp = batch.stamp(row);
                own.and_then(|own| own.at(stamp)).or_else(|| self.default.at(stamp)).cloned().unwrap_or_default()
            };
            return own.into_iter().enumerate().map(read).collect();
        }
        if let (&Each::Same(instance), None, Some(last)) = (&batch.instances, keys, rows.end.checked_sub(1))
            && !self.is_uniform()
            && self.log.count_until(batch.stamp(0)) == self.log.count_until(batch.stamp(last))
        {
            return Column::Same(self.at(batch.stamp(0), instance, None).clone());
        }
        if !self.scoped.is_empty() || rows.is_empty() {
            let read = |row| self.at(batch.stamp(row), *batch.instances.get(row), keys.map(|keys| keys.cell(row)));
            return rows.map(|row| read(row).clone()).collect();
        }
        let pending = &self.default.pending;
        let during = pending.count_until(batch.stamp(0))..pending.count_until(batch.stamp(rows.end - 1));
        let value = |count| self.default.after(count).unwrap_or(&Value::Null);
        if during.is_empty() {
            return Column::Same(value(during.start).clone());
        }
        let mut column = ColumnBuilder::with_capacity(rows.end);
        for change in during.clone() {
            let run_end = batch.rows_before(column.len(), pending.entries[change].0.borrow());
            column.push_repeated(value(change), run_end - column.len());
        }
        column.push_repeated(value(during.end), rows.end - column.len());
        column.finish()
    }

    /// The changes after `stamp` that this worker has, in order. They may reach beyond the epoch being run.
    pub fn changes_after(&self, stamp: StampRef<'_>) -> impl Iterator<Item = &(Stamp, Scope)> + use<'_> {
        self.log.entries.range(self.log.count_until(stamp)..)
    }

    /// Whether it changes at exactly `stamp`.
    pub fn changes_at(&self, stamp: StampRef<'_>) -> bool {
        self.log.count_until(stamp).checked_sub(1).is_some_and(|last| self.log.entries[last].0.borrow() == stamp)
    }

    /// Every scope that has a value of its own at `stamp`, in no particular order. The default is not among them.
    pub fn scopes_at<'a>(&'a self, stamp: StampRef<'a>) -> impl Iterator<Item = (&'a Scope, &'a Value)> {
        self.scoped.iter().filter_map(move |(scope, timeline)| Some((scope, timeline.at(stamp)?)))
    }

    fn timeline(&mut self, scope: &Scope) -> &mut Timeline {
        if *scope == Scope::default() { &mut self.default } else { self.scoped.entry(scope.clone()).or_default() }
    }

    /// Folds away the changes before `position`, and shows each to `seen`.
    fn settle(&mut self, position: u64, mut seen: impl FnMut(Stamp, Scope, &Option<Value>)) {
        while let Some((stamp, scope)) = self.log.entries.pop_front_if(|(stamp, _)| stamp.position < position) {
            let timeline = self.timeline(&scope);
            timeline.settled = timeline.pending.entries.pop_front().and_then(|(_, value)| value);
            seen(stamp, scope.clone(), &timeline.settled);
            self.tidy(&scope);
            if scope.instance == 0 && !self.is_uniform() {
                self.supersede(&scope.key);
            }
        }
    }

    /// Drops the settled value that each candidate has for a key.
    fn supersede(&mut self, key: &Option<Name>) {
        for scope in (1..=self.candidates).map(|instance| Scope { instance, key: key.clone() }) {
            self.scoped.get_mut(&scope).into_iter().for_each(|timeline| timeline.settled = None);
            self.tidy(&scope);
        }
    }

    /// Frees what a scope without pending changes does not need.
    fn tidy(&mut self, scope: &Scope) {
        if let Some(timeline) = self.scoped.get_mut(scope).filter(|timeline| timeline.pending.entries.is_empty()) {
            timeline.pending = Ordered::default();
            if timeline.settled.is_none() {
                self.scoped.remove(scope);
            }
        }
    }
}

/// One worker's index of the control collection.
#[derive(Debug, Default)]
pub struct Control {
    variables: HashMap<Name, Variable>,
    /// The variables that have pending changes.
    unsettled: Vec<Name>,
    /// What a variable that was never set reads as.
    unset: Variable,
}

impl Control {
    /// A variable. One that was never set is null everywhere.
    pub fn variable(&self, name: &str) -> &Variable {
        self.variables.get(name).unwrap_or(&self.unset)
    }

    /// Takes in changes. Of two with one stamp, variable and scope, the later one holds.
    pub(crate) fn absorb(&mut self, changes: impl IntoIterator<Item = Change>) {
        let mut disordered = Vec::new();
        for Change { stamp, setting: Setting { variable: name, scope, value } } in changes {
            let variable = self.variables.entry(name.clone()).or_default();
            if !std::mem::replace(&mut variable.unsettled, true) {
                self.unsettled.push(name.clone());
            }
            if variable.log.push(stamp.clone(), scope.clone()) | variable.timeline(&scope).pending.push(stamp, value) {
                disordered.push((name, scope));
            }
        }
        for (name, scope) in disordered {
            let variable = self.variables.entry(name).or_default();
            variable.log.restore_order();
            variable.timeline(&scope).pending.restore_order();
        }
    }

    /// Takes back changes that were absorbed. They are in order, and no other change has the stamp of one of them.
    pub(crate) fn retract(&mut self, changes: &[Change]) {
        for Change { stamp, setting } in changes.iter().rev() {
            if let Some(variable) = self.variables.get_mut(&setting.variable) {
                variable.log.remove(stamp);
                variable.timeline(&setting.scope).pending.remove(stamp);
                variable.tidy(&setting.scope);
            }
        }
    }

    /// Folds away the history before `position`, adding it to `history` if that is wanted.
    pub(crate) fn settle(&mut self, position: u64, mut history: Option<&mut Vec<Change>>) {
        self.unsettled.retain(|name| {
            let Some(variable) = self.variables.get_mut(name) else { return false };
            variable.settle(position, |stamp, scope, value| {
                if let Some(history) = &mut history {
                    history.push(Change {
                        stamp,
                        setting: Setting { variable: name.clone(), scope, value: value.clone() },
                    });
                }
            });
            variable.unsettled = !variable.log.entries.is_empty();
            variable.unsettled
        });
    }

    /// The values of one variable, or of all, as of the last [`Control::settle`].
    pub(crate) fn settings(&self, only: Option<&Name>) -> Vec<Setting> {
        let mut settings = Vec::new();
        for (name, variable) in self.variables.iter().filter(|(name, _)| only.is_none_or(|only| only == *name)) {
            let scoped = variable.scoped.iter().map(|(scope, timeline)| (scope.clone(), timeline));
            for (scope, timeline) in scoped.chain([(Scope::default(), &variable.default)]) {
                if timeline.settled.is_some() {
                    settings.push(Setting { variable: name.clone(), scope, value: timeline.settled.clone() });
                }
            }
        }
        settings
    }

    /// The settled value of a variable in exactly this scope, if it has one.
    pub(crate) fn setting(&self, name: &Name, scope: &Scope) -> Option<Setting> {
        let variable = self.variables.get(name)?;
        let timeline = if *scope == Scope::default() { &variable.default } else { variable.scoped.get(scope)? };
        Some(Setting { variable: name.clone(), scope: scope.clone(), value: Some(timeline.settled.clone()?) })
    }

    /// Starts from saved values.
    pub(crate) fn restore(&mut self, settings: &[Setting]) {
        for Setting { variable, scope, value } in settings {
            self.variables.entry(variable.clone()).or_default().timeline(scope).settled = value.clone();
        }
    }

    /// Takes the instances of some variables to be candidates.
    pub(crate) fn vary(&mut self, count: u32, variables: &hashbrown::HashSet<Name>) {
        variables.iter().for_each(|name| self.variables.entry(name.clone()).or_default().candidates = count);
    }

    /// Forgets variables. A name that ends in a dot stands for all that start with it.
    pub(crate) fn forget(&mut self, names: &[Name]) {
        for name in names {
            match name.ends_with('.') {
                true => self.variables.retain(|known, _| !known.starts_with(name.as_str())),
                false => drop(self.variables.remove(name)),
            }
        }
    }
}
