//! A copy of the terms, for those who must refuse a change that would send events round a loop.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;

use super::Ports;
use super::connections::Connections;
use crate::control::Setting;
use crate::data::{Name, Value};
use crate::port::Term;
use crate::subscription::Properties;

/// The terms of all ports, and the connections of the readers that lead to exports.
#[derive(Default)]
pub struct Terms {
    pub(super) ports: Arc<Ports>,
    rows: HashMap<(Term, Name), Value>,
    pub(super) relays: Connections,
}

impl Terms {
    pub(super) fn new(ports: Arc<Ports>, rows: impl IntoIterator<Item = Setting>) -> Terms {
        let mut terms = Terms { relays: Connections::new(ports.clone()), ports, rows: HashMap::new() };
        rows.into_iter().for_each(|row| drop(terms.put(&row)));
        (0..terms.ports.readers.len()).for_each(|reader| terms.resubscribe(reader));
        (0..terms.ports.exports.len()).for_each(|export| terms.reoffer(export));
        terms
    }

    /// The ports.
    pub fn ports(&self) -> &Arc<Ports> {
        &self.ports
    }

    /// A term of the port with this key; null if it has none.
    pub fn get(&self, term: Term, key: &Name) -> &Value {
        self.rows.get(&(term, key.clone())).unwrap_or(&Value::Null)
    }

    /// The subscription or filter that a reader has.
    pub fn of_reader(&self, term: Term, reader: usize) -> &Value {
        let reader = &self.ports.readers[reader];
        term.of_reader(&reader.import, reader.key.as_ref(), |key| self.get(term, key))
    }

    /// Whether one of these settings could close a loop.
    pub fn could_loop(&self, settings: &[Setting]) -> bool {
        !self.exits_of(settings).is_empty()
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Setting> {
        self.rows.iter().map(|((term, key), value)| term.setting(key, Some(value.clone())))
    }

    /// Takes in settings, and returns those that undo them.
    pub(super) fn apply(&mut self, settings: &[Setting]) -> Vec<Setting> {
        let mut undo: Vec<_> =
            settings.iter().map(|setting| Setting { value: self.put(setting), ..setting.clone() }).collect();
        let ports = self.ports.clone();
        for (term, key) in settings.iter().filter_map(Term::row) {
            match term {
                Term::Properties => ports.export(key).into_iter().for_each(|export| self.reoffer(export)),
                Term::Subscription => ports.readers_of(key).for_each(|reader| self.resubscribe(reader)),
                Term::Filter => {}
            }
        }
        undo.reverse();
        undo
    }

    /// Like [`Terms::apply`], unless the settings close a loop.
    pub(super) fn try_apply(&mut self, settings: &[Setting]) -> Result<Vec<Setting>, String> {
        let undo = self.apply(settings);
        match self.exits_of(settings).into_iter().try_for_each(|export| self.refuse_loop(export)) {
            Ok(()) => Ok(undo),
            Err(cause) => {
                self.apply(&undo);
                Err(cause)
            }
        }
    }

    /// Fails if the events of an export can come back to it. Filters are not considered.
    pub(super) fn refuse_loop(&self, start: usize) -> Result<(), String> {
        let (mut came_by, mut pending) = (HashMap::new(), VecDeque::from([start]));
        while let Some(export) = pending.pop_front().filter(|_| !came_by.contains_key(&start)) {
            for reader in self.relays.readers_of(export) {
                let feeds = self.ports.readers[reader].feeds.iter();
                pending.extend(feeds.filter(|&&next| came_by.try_insert(next, (export, reader)).is_ok()));
            }
        }
        let Some(last) = came_by.get(&start) else { return Ok(()) };
        let steps = std::iter::successors(Some(last), |(export, _)| came_by.get(export).filter(|_| *export != start));
        let names = |&(export, reader): &(usize, usize)| {
            [&self.ports.readers[reader].import.stream, &self.ports.exports[export].stream]
        };
        let mut names: Vec<_> =
            [&self.ports.exports[start].stream].into_iter().chain(steps.flat_map(names)).map(Name::as_str).collect();
        names.reverse();
        Err(format!("this would close a cycle: {}", names.join(" -> ")))
    }

    /// The exports that these settings are for, and those that the readers that they are for subscribe to.
    pub(super) fn reached_by(&self, settings: &[Setting]) -> Vec<Name> {
        let (own, imports): (Vec<_>, Vec<_>) =
            settings.iter().filter_map(Term::row).partition(|(term, _)| *term == Term::Properties);
        let mut streams: Vec<_> = own.into_iter().map(|(_, key)| key.clone()).collect();
        for reader in imports.into_iter().flat_map(|(_, key)| self.ports.readers_of(key)) {
            let subscription = Term::Subscription.parse(self.of_reader(Term::Subscription, reader)).unwrap_or_default();
            let wanted = self.ports.exports.iter().filter(|export| {
                let properties = Properties::from_value(self.get(Term::Properties, &export.stream));
                self.ports.readers[reader].import.wants(&subscription, export, &properties)
            });
            streams.extend(wanted.map(|export| export.stream.clone()));
        }
        streams
    }

    /// Exports of which one is on any loop that these settings close.
    fn exits_of(&self, settings: &[Setting]) -> Vec<usize> {
        let mut exports = Vec::new();
        for (term, key) in settings.iter().filter_map(Term::row) {
            match term {
                Term::Properties => {
                    exports.extend(self.ports.export(key).filter(|&export| self.ports.affected[export]))
                }
                Term::Subscription => {
                    exports
                        .extend(self.ports.readers[self.ports.readers_of(key)].iter().flat_map(|reader| &reader.feeds));
                }
                Term::Filter => {}
            }
        }
        exports.sort_unstable();
        exports.dedup();
        exports
    }

    fn put(&mut self, setting: &Setting) -> Option<Value> {
        let (term, key) = Term::row(setting)?;
        match &setting.value {
            Some(value) => self.rows.insert((term, key.clone()), value.clone()),
            None => self.rows.remove(&(term, key.clone())),
        }
    }

    fn reoffer(&mut self, export: usize) {
        let properties = self.get(Term::Properties, &self.ports.exports[export].stream).clone();
        self.relays.offer(export, &properties);
    }

    fn resubscribe(&mut self, reader: usize) {
        if !self.ports.readers[reader].affects.is_empty() {
            let subscription = self.of_reader(Term::Subscription, reader).clone();
            self.relays.subscribe(reader, &subscription);
        }
    }
}
