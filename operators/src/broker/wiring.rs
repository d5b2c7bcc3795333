//! The sequencer's side of the ports: adds brokers and steering to a plan, and vets changes before they are made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::clause::Broker;
use super::layers::Layers;
use super::steering::{Formula, Steering};
use super::{Ports, Reader, Terms};
use crate::clause::Admit;
use crate::control::Setting;
use crate::data::{Name, Value};
use crate::expr::Moment;
use crate::plan::{Bridge, Clause, Flow, Plan, Query, Tap};
use crate::port::Term;

/// The kinds of port whose terms follow variables. Each has its own steering and brokers, so that a cycle through one
/// takes in no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Steered {
    /// Exports that no import affects.
    Sources,
    /// Imports that affect no export and no term.
    Sinks,
    /// All others.
    Relays,
}

impl Steered {
    fn token(self) -> Name {
        format!("_steered_{self:?}").to_lowercase().into()
    }
}

/// The ports of a plan, with their terms and the way in which they are divided among brokers.
#[derive(Default)]
pub struct Wiring {
    terms: Terms,
    /// What each stream declares.
    declared: HashMap<(Term, Name), Formula>,
    /// The formulas that read variables.
    steered: Vec<(Steered, Formula)>,
    steered_keys: HashMap<(Term, Name), Steered>,
    layers: Layers,
}

impl Wiring {
    /// A wiring without ports, whose [successor](Wiring::rewire) keeps the terms among these settings.
    pub fn restored(settings: &[Setting]) -> Wiring {
        let rows = settings.iter().filter(|setting| Term::row(setting).is_some()).cloned();
        Wiring { terms: Terms::new(Arc::default(), rows), ..Wiring::default() }
    }

    /// The terms. Those that follow variables are as of the last [`Wiring::catch_up`].
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// Adds brokers and steering to a plan that takes the place of this wiring's. Returns its wiring, and the settings
    /// that must come before its first event. A term stays as it is unless its declaration has changed.
    pub fn rewire(&self, plan: &mut Plan) -> (Wiring, Vec<Setting>) {
        let ports = Arc::new(Ports::new(plan));
        let imports = plan.streams.iter().filter_map(|stream| stream.import.as_deref()).flat_map(Formula::of_import);
        let declared: Vec<_> = ports.exports.iter().map(|export| Formula::of_export(export)).chain(imports).collect();
        let settings = self.transition(&ports, &declared);
        let requests = Formula::of_blocks(plan, &ports);
        let following = declared.iter().filter(|formula| !formula.variables().is_empty()).cloned();
        let steered = classify(&ports, following.chain(requests).collect());
        let mut wiring = Wiring {
            terms: Terms::new(ports, self.terms.rows().chain(settings.iter().cloned())),
            declared: declared.into_iter().map(|formula| ((formula.term, formula.key.clone()), formula)).collect(),
            steered_keys: steered.iter().map(|(kind, formula)| ((formula.term, formula.key.clone()), *kind)).collect(),
            steered,
            layers: Layers::default(),
        };
        wiring.layers = Layers::new(&wiring.terms, |export, reader| wiring.is_fixed(export, reader));
        wiring.add_steering(plan);
        wiring.add_brokers(plan);
        (wiring, settings)
    }

    /// Takes in changes of terms, unless they close a loop. Says whether the plan must be wired again before they apply.
    pub fn change(&mut self, settings: &[Setting]) -> Result<bool, String> {
        self.terms.try_apply(settings)?;
        let Terms { ports, relays, .. } = &self.terms;
        let stranded = |export, reader| self.is_fixed(export, reader) && !self.layers.joins(export, reader);
        Ok(settings.iter().filter_map(Term::row).any(|(term, key)| match term {
            Term::Properties => {
                ports.export(key).is_some_and(|it| relays.readers_of(it).any(|reader| stranded(it, reader)))
            }
            Term::Subscription => {
                ports.readers_of(key).any(|it| relays.exports_of(it).any(|export| stranded(export, it)))
            }
            Term::Filter => false,
        }))
    }

    /// Fails if changes of terms would close a loop. Otherwise returns the exports whose events they can redirect.
    pub fn concerned(&mut self, settings: &[Setting]) -> Result<Vec<Name>, String> {
        let mut exports = self.terms.reached_by(settings);
        let undo = self.terms.try_apply(settings)?;
        exports.extend(self.terms.reached_by(settings));
        self.terms.apply(&undo);
        Ok(exports)
    }

    /// Whether any term follows a variable, and so can change without the sequencer's knowing.
    pub fn is_steered(&self) -> bool {
        !self.steered.is_empty()
    }

    /// Whether a term that follows a variable can be part of a loop.
    pub fn steers_relays(&self) -> bool {
        self.steered.iter().any(|(kind, _)| *kind == Steered::Relays)
    }

    /// The variables that [`Wiring::foresee`] needs. There are none if no loop can close.
    pub fn levers(&self, changed: &[&Name]) -> BTreeSet<Name> {
        self.fired(changed).flat_map(|(formula, _)| formula.variables()).collect()
    }

    /// Takes in the present rows of a term's variable.
    pub fn catch_up(&mut self, term: Term, rows: Vec<Setting>) {
        let mut rows: HashMap<_, _> = rows.into_iter().filter_map(|row| Some((row.scope.key?, row.value?))).collect();
        let keys = self.steered.iter().filter(|(_, formula)| formula.term == term).map(|(_, formula)| &formula.key);
        let mut settings: Vec<_> = keys.flat_map(|key| self.terms.ports.assign(term, key, None)).collect();
        settings.sort();
        settings.dedup();
        settings
            .iter_mut()
            .for_each(|setting| setting.value = setting.scope.key.as_ref().and_then(|key| rows.remove(key)));
        self.terms.apply(&settings);
    }

    /// Fails if a loop would close when the variables `changed` do. `values` has the [levers](Wiring::levers) as they
    /// would then be. Terms that have not been worked out yet are taken to start as well.
    pub fn foresee(&mut self, values: &[Setting], changed: &[&Name]) -> Result<(), String> {
        let mut settings = Vec::new();
        for (formula, changed) in self.fired(changed) {
            settings.extend(Moment::assuming(values, |moment| {
                formula.settings(changed, moment, &self.terms.ports, &self.terms)
            })?);
        }
        let undo = self.terms.try_apply(&settings)?;
        self.terms.apply(&undo);
        Ok(())
    }

    /// Fails if one of the exports of the chosen apps is on a loop.
    pub fn refuse_loops(&self, chosen: impl Fn(&Name) -> bool) -> Result<(), String> {
        let mut exports = self.terms.ports.exports.iter().enumerate().filter(|(_, export)| chosen(&export.app));
        exports.try_for_each(|(export, _)| self.terms.refuse_loop(export))
    }

    /// The formulas of relays that are due when the variables `changed` do, each with the changes that it is given.
    fn fired<'a>(&'a self, changed: &'a [&'a Name]) -> impl Iterator<Item = (&'a Formula, &'a [&'a Name])> {
        let relays = self.steered.iter().filter(|(kind, formula)| *kind == Steered::Relays && !formula.requested);
        relays.filter_map(move |(_, formula)| match self.terms.get(formula.term, &formula.key) {
            Value::Null => Some((formula, &[][..])),
            _ => formula.variables().iter().any(|name| changed.contains(&name)).then_some((formula, changed)),
        })
    }

    /// Unsets the terms of ports that have gone, and starts those that are declared anew.
    fn transition(&self, ports: &Ports, declared: &[Formula]) -> Vec<Setting> {
        let gone = self.terms.ports.keys().filter(|(term, key)| !ports.has(*term, key));
        let mut settings: Vec<_> = gone.map(|(term, key)| term.setting(key, None)).collect();
        settings.sort();

        for formula @ Formula { term, key, .. } in declared {
            let before = self.declared.get(&(*term, key.clone()));
            if before.map_or_else(|| self.terms.get(*term, key).is_null(), |before| before != formula) {
                let start = || Moment::assuming(&[], |moment| formula.settings(&[], moment, ports, &self.terms).ok());
                let constant = formula.variables().is_empty().then(start);
                settings.extend(constant.flatten().unwrap_or_else(|| ports.assign(*term, key, None)));
            }
        }
        settings
    }

    fn export_steering(&self, export: usize) -> Option<Steered> {
        self.steered_keys.get(&(Term::Properties, self.terms.ports.exports[export].stream.clone())).copied()
    }

    fn reader_steering(&self, term: Term, reader: usize) -> Option<Steered> {
        let reader = &self.terms.ports.readers[reader];
        reader
            .key
            .iter()
            .chain([&reader.import.stream])
            .find_map(|key| self.steered_keys.get(&(term, key.clone())).copied())
    }

    /// Whether only the sequencer can connect a pair. Any other pair meets in a broker whatever the layers are.
    fn is_fixed(&self, export: usize, reader: usize) -> bool {
        self.export_steering(export).or(self.reader_steering(Term::Subscription, reader)).is_none()
    }

    fn add_steering(&self, plan: &mut Plan) {
        let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.steered.iter().for_each(|(kind, formula)| by_kind.entry(*kind).or_default().push(formula.clone()));
        plan.queries.extend(by_kind.into_iter().map(|(kind, formulas)| {
            let steering = Steering { ports: self.terms.ports.clone(), formulas, token: kind.token() };
            let flow = Flow::Apply(Arc::new(steering), Vec::new());
            Query { id: kind.token(), app: Name::default(), flow, into: Vec::new(), lifetime: None }
        }));
    }

    /// One broker for each layer or kind of export, and each kind of reader.
    fn add_brokers(&self, plan: &mut Plan) {
        let ports = &self.terms.ports;
        let (mut offers, mut kinds) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for export in 0..ports.exports.len() {
            let kind = self.export_steering(export);
            offers.entry((kind, kind.map_or(self.layers.of_export[export], |_| 0))).or_default().push(export);
        }
        for reader in 0..ports.readers.len() {
            let kind = self.reader_steering(Term::Subscription, reader).or(self.reader_steering(Term::Filter, reader));
            kinds.entry(kind).or_default().push(reader);
        }
        // Exports need a broker even if nothing imports: a later importer must find whole events in their windows.
        kinds.extend(ports.readers.is_empty().then_some((None, Vec::new())));
        let entries: HashMap<_, _> =
            plan.streams.iter().filter(|it| it.any_case).map(|it| (&it.name, &it.entry)).collect();
        let tap = |&reader: &usize| {
            let Reader { import, taker, .. } = &ports.readers[reader];
            let entry = entries.get(&import.stream).map(|entry| {
                [Arc::new(Admit { any_case: true }) as Arc<dyn Clause>]
                    .into_iter()
                    .chain(entry.iter().flatten().cloned())
            });
            Tap { stream: import.stream.clone(), taker: taker.clone(), clauses: entry.into_iter().flatten().collect() }
        };
        let attributes = self.attributes();
        for ((export_kind, _), exports) in &offers {
            for (reader_kind, readers) in &kinds {
                let joined =
                    |&reader: &usize| !self.is_fixed(exports[0], reader) || self.layers.joins(exports[0], reader);
                let readers: Vec<_> = readers.iter().copied().filter(joined).collect();
                let from = exports.iter().map(|&export| ports.exports[export].stream.clone()).collect();
                let into = readers.iter().map(tap).collect();
                let steered_by = export_kind.iter().chain(reader_kind).map(|kind| kind.token()).collect();
                let (ports, exports, attributes) = (ports.clone(), exports.clone(), attributes.clone());
                let clause = Arc::new(Broker { ports, exports, readers, attributes, steered_by });
                plan.bridges.push(Bridge { id: format!("_broker_{}", plan.bridges.len()).into(), clause, from, into });
            }
        }
    }

    /// The attributes that filters read.
    fn attributes(&self) -> Vec<Name> {
        let texts: HashSet<_> =
            (0..self.terms.ports.readers.len()).map(|it| self.terms.of_reader(Term::Filter, it)).collect();
        let mut names = BTreeSet::new();
        for filter in texts.into_iter().filter_map(|text| Term::Filter.parse(text).ok()) {
            names.extend(filter.predicates().into_iter().map(|test| test.operand.name.clone()));
        }
        names.into_iter().collect()
    }
}

/// All the formulas of one import are of one kind, since those of the whole import override those of its readers.
fn classify(ports: &Ports, formulas: Vec<Formula>) -> Vec<(Steered, Formula)> {
    let variables: HashSet<_> = formulas.iter().flat_map(Formula::variables).collect();
    let feeds_back =
        |reader: &Reader| !reader.affects.is_empty() || reader.changes.iter().any(|it| variables.contains(it));
    let mut relays: HashSet<_> = ports.readers.iter().filter(|it| feeds_back(it)).map(|it| &it.import.stream).collect();
    let import = |formula: &Formula| ports.import(&formula.key).map(|import| &import.stream);
    relays.extend(formulas.iter().filter(|it| it.requested && it.term != Term::Properties).filter_map(import));
    let kind = |formula: &Formula| match formula.term {
        Term::Properties if ports.export(&formula.key).is_some_and(|export| !ports.affected[export]) => {
            Steered::Sources
        }
        Term::Subscription | Term::Filter if import(formula).is_none_or(|it| !relays.contains(it)) => Steered::Sinks,
        _ => Steered::Relays,
    };
    formulas.iter().map(|formula| (kind(formula), formula.clone())).collect()
}
