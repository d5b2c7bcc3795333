//! The control collection, as each worker indexes it, and the as-of join of rows with it.
//!
//! Variables, keyed values, pump options, export properties and subscriptions are all [`Change`]s. They are broadcast
//! through the dataflow, and every worker keeps its own [`Control`]. A row reads the last change at or before its own
//! stamp. A stage runs an epoch only after the frontier of its control input has passed it, so no such change can
//! still be on its way. History is folded away once the last stage has finished an epoch.

mod by_instance;
mod ordered;
mod timeline;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Batch, Cell, Column, ColumnBuilder, Each, Name, Stamp, StampRef, Value};
use ordered::Ordered;
use timeline::{Timeline, Timelines};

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

/// One variable, in all its scopes.
#[derive(Debug, Default)]
pub struct Variable {
    timelines: Timelines,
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
            let timeline = self.timelines.of(&Scope { instance, key: key.clone() });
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
        (!self.is_uniform())
            .then(own)
            .flatten()
            .or_else(|| self.timelines.of_default().at(stamp))
            .unwrap_or(&Value::Null)
    }

    /// Whether a change to `key` that is for all has come, by `stamp`, since the last one of `own`.
    fn is_superseded(&self, own: Timeline<'_>, key: &Option<Name>, stamp: StampRef<'_>) -> bool {
        let shared = self.timelines.of(&Scope { instance: 0, key: key.clone() });
        shared.stamp_after(shared.count_until(stamp)) > own.stamp_after(own.count_until(stamp))
    }

    /// Whether all keys and instances read the default, throughout the epochs in flight.
    pub fn is_uniform(&self) -> bool {
        self.timelines.is_uniform()
    }

    /// The value that each row of a batch reads, given the rows' keys if the variable is keyed.
    pub fn column(&self, batch: &Batch, keys: Option<&Column>) -> Column {
        let (rows, default) = (0..batch.len(), self.timelines.of_default());
        if let (Each::Rows(instances), None, 0, false) = (&batch.instances, keys, self.candidates, self.is_uniform()) {
            // Finding all the rules before reading any lets their cache misses overlap.
            let own: Vec<_> = instances.iter().map(|&instance| self.timelines.of_instance(instance)).collect();
            let mut column = ColumnBuilder::with_capacity(rows.end);
            for (row, own) in own.into_iter().enumerate() {
                let stamp = batch.stamp(row);
                column.push_from(own.at(stamp).or_else(|| default.at(stamp)).unwrap_or(&Value::Null));
            }
            return column.finish();
        }
        if let (&Each::Same(instance), None, Some(last)) = (&batch.instances, keys, rows.end.checked_sub(1))
            && !self.is_uniform()
            && self.log.count_until(batch.stamp(0)) == self.log.count_until(batch.stamp(last))
        {
            return Column::Same(self.at(batch.stamp(0), instance, None).clone());
        }
        if !self.is_uniform() || rows.is_empty() {
            let read = |row| self.at(batch.stamp(row), *batch.instances.get(row), keys.map(|keys| keys.cell(row)));
            return rows.map(|row| read(row).clone()).collect();
        }
        let during = default.count_until(batch.stamp(0))..default.count_until(batch.stamp(rows.end - 1));
        let value = |count| default.after(count).unwrap_or(&Value::Null);
        if during.is_empty() {
            return Column::Same(value(during.start).clone());
        }
        let mut column = ColumnBuilder::with_capacity(rows.end);
        for change in during.clone() {
            let run_end =
                default.stamp_after(change + 1).map_or(rows.end, |at| batch.rows_before(column.len(), at.borrow()));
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
    pub fn scopes_at<'a>(&'a self, stamp: StampRef<'a>) -> impl Iterator<Item = (Scope, &'a Value)> {
        self.timelines.scopes().filter_map(move |scope| self.timelines.of(&scope).at(stamp).map(|value| (scope, value)))
    }

    /// Folds away the changes before `position`, and shows each to `seen`.
    fn settle(&mut self, position: u64, mut seen: impl FnMut(Stamp, &Scope, &Option<Value>)) {
        while let Some((stamp, scope)) = self.log.entries.pop_front_if(|(stamp, _)| stamp.position < position) {
            let value = self.timelines.edit_pending(&scope, |pending| pending.entries.pop_front()?.1);
            seen(stamp, &scope, &value);
            self.timelines.settle(&scope, value);
            if scope.instance == 0 && !self.is_uniform() {
                // The settled value that each candidate has for the key gives way.
                (1..=self.candidates)
                    .for_each(|instance| self.timelines.settle(&Scope { instance, ..scope.clone() }, None));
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
            let logged_out_of_order = variable.log.push(stamp.clone(), scope.clone());
            if variable.timelines.edit_pending(&scope, |pending| pending.push(stamp, value)) || logged_out_of_order {
                disordered.push((name, scope));
            }
        }
        for (name, scope) in disordered {
            let variable = self.variables.entry(name).or_default();
            variable.log.restore_order();
            variable.timelines.edit_pending(&scope, Ordered::restore_order);
        }
    }

    /// Takes back changes that were absorbed. They are in order, and no other change has the stamp of one of them.
    pub(crate) fn retract(&mut self, changes: &[Change]) {
        for Change { stamp, setting } in changes.iter().rev() {
            if let Some(variable) = self.variables.get_mut(&setting.variable) {
                variable.log.remove(stamp);
                variable.timelines.edit_pending(&setting.scope, |pending| pending.remove(stamp));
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
                        setting: Setting { variable: name.clone(), scope: scope.clone(), value: value.clone() },
                    });
                }
            });
            variable.unsettled = !variable.log.entries.is_empty();
            variable.unsettled
        });
    }

    /// The values of one variable, or of all, as of the last [`Control::settle`].
    pub(crate) fn settings(&self, only: Option<&Name>) -> Vec<Setting> {
        let variables = self.variables.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let scopes = variables.flat_map(|(name, variable)| {
            variable.timelines.scopes().chain([Scope::default()]).map(move |scope| (name, scope))
        });
        scopes.filter_map(|(name, scope)| self.setting(name, &scope)).collect()
    }

    /// The settled value of a variable in exactly this scope, if it has one.
    pub(crate) fn setting(&self, name: &Name, scope: &Scope) -> Option<Setting> {
        let value = self.variable(name).timelines.of(scope).settled?.clone();
        Some(Setting { variable: name.clone(), scope: scope.clone(), value: Some(value) })
    }

    /// Starts from saved values.
    pub(crate) fn restore(&mut self, settings: &[Setting]) {
        for Setting { variable, scope, value } in settings {
            match self.variables.get_mut(variable) {
                Some(known) => known.timelines.settle(scope, value.clone()),
                None => self.variables.entry(variable.clone()).or_default().timelines.settle(scope, value.clone()),
            }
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
