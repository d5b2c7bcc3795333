//! The exports and imports of a plan, who reads each import, and what each of those readers leads to.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::control::Setting;
use crate::data::{Name, Value};
use crate::plan::{Flow, Plan, Query, Taker};
use crate::port::{Export, Import, Term};

/// One taker of an import's events. It has the import's terms unless it has been given its own.
#[derive(Clone, Debug)]
pub struct Reader {
    /// The import.
    pub import: Arc<Import>,
    /// Who takes the events.
    pub taker: Taker,
    /// The key of its own terms. Only a query can have any.
    pub key: Option<Name>,
    /// The place of the import among all imports.
    pub(super) turn: u64,
    /// The exports that its events can get to.
    pub(super) feeds: Vec<usize>,
    /// The exports that it can affect, through streams or variables.
    pub(super) affects: Vec<usize>,
    /// The variables that it can change.
    pub(super) changes: Vec<Name>,
}

/// The exports, and the readers of imports. Elsewhere each is known by its index here.
#[derive(Debug, Default)]
pub struct Ports {
    /// The exports, in order of definition.
    pub exports: Vec<Arc<Export>>,
    /// The readers, import by import in order of definition.
    pub readers: Vec<Reader>,
    /// For each export, whether a reader of an import can affect it.
    pub(super) affected: Vec<bool>,
    export_by_key: HashMap<Name, usize>,
    readers_by_key: HashMap<Name, Range<usize>>,
}

impl Ports {
    pub(super) fn new(plan: &Plan) -> Ports {
        let exports: Vec<_> = plan.streams.iter().filter_map(|stream| stream.export.clone()).collect();
        let export_by_key = exports.iter().zip(0..).map(|(export, index)| (export.stream.clone(), index)).collect();
        let mut ports = Ports { exports, export_by_key, ..Ports::default() };
        let mut imports = plan.streams.iter().filter_map(|stream| Some((stream, stream.import.as_ref()?))).peekable();
        let users = Users::new(if imports.peek().is_some() { &plan.queries } else { &[] });
        for (stream, import) in imports {
            let first = ports.readers.len();
            let reader = |taker| Reader {
                import: import.clone(),
                taker,
                key: None,
                turn: first as u64,
                feeds: Vec::new(),
                affects: Vec::new(),
                changes: Vec::new(),
            };
            ports.readers.extend(stream.exit.as_ref().map(|_| reader(Taker::Exit)));
            for &query in users.of_stream.get(&stream.name).into_iter().flatten() {
                let key = Name::from(format!("{}/{}", stream.name, query.id));
                ports.readers_by_key.insert(key.clone(), ports.readers.len()..ports.readers.len() + 1);
                let exports = |streams: Vec<&Name>| streams.into_iter().filter_map(|name| ports.export(name)).collect();
                let ((fed, _), (affected, changes)) = (users.reach(query, false), users.reach(query, true));
                let (feeds, affects) = (exports(fed), exports(affected));
                ports.readers.push(Reader {
                    key: Some(key),
                    feeds,
                    affects,
                    changes,
                    ..reader(Taker::Query(query.id.clone()))
                });
            }
            let onward = |export| Reader { feeds: vec![export], affects: vec![export], ..reader(Taker::Bridges) };
            ports.readers.extend(ports.export(&stream.name).map(onward));
            ports.readers_by_key.insert(stream.name.clone(), first..ports.readers.len());
        }
        ports.affected = vec![false; ports.exports.len()];
        ports.readers.iter().flat_map(|reader| &reader.affects).for_each(|&export| ports.affected[export] = true);
        ports
    }

    /// The export of a stream.
    pub fn export(&self, stream: &str) -> Option<usize> {
        self.export_by_key.get(stream).copied()
    }

    /// The import of a stream, or of the reader whose own [key](Reader::key) this is.
    pub fn import(&self, key: &str) -> Option<&Arc<Import>> {
        self.readers[self.readers_of(key)].first().map(|reader| &reader.import)
    }

    /// All the readers of a stream that imports, or the one reader whose own [key](Reader::key) this is.
    pub fn readers_of(&self, key: &str) -> Range<usize> {
        self.readers_by_key.get(key).cloned().unwrap_or_default()
    }

    /// The settings that give a port a term. One for a whole import takes the readers' own away.
    pub fn assign(&self, term: Term, key: &Name, value: Option<Value>) -> Vec<Setting> {
        let readers = if term == Term::Properties { &[] } else { &self.readers[self.readers_of(key)] };
        let own = readers.iter().filter_map(|reader| reader.key.as_ref()).filter(|own| *own != key);
        own.map(|own| term.setting(own, None)).chain([term.setting(key, value)]).collect()
    }

    /// Every term that a port has, or can be given.
    pub(super) fn keys(&self) -> impl Iterator<Item = (Term, &Name)> {
        let imports = self.readers_by_key.keys().flat_map(|key| [(Term::Subscription, key), (Term::Filter, key)]);
        self.export_by_key.keys().map(|key| (Term::Properties, key)).chain(imports)
    }

    /// Whether there is a port with this key that can have this term.
    pub fn has(&self, term: Term, key: &str) -> bool {
        if term == Term::Properties {
            self.export_by_key.contains_key(key)
        } else {
            self.readers_by_key.contains_key(key)
        }
    }
}

/// The queries that read each stream and each variable.
#[derive(Default)]
struct Users<'a> {
    of_stream: HashMap<&'a Name, Vec<&'a Query>>,
    of_variable: HashMap<Name, Vec<&'a Query>>,
}

impl<'a> Users<'a> {
    fn new(queries: &'a [Query]) -> Self {
        let mut users = Users::default();
        let note = |known: &mut Vec<&'a Query>, query: &'a Query| {
            known.extend(known.last().is_none_or(|last| last.id != query.id).then_some(query));
        };
        for query in queries {
            query.flow.walk(&mut |flow| match flow {
                Flow::Read(stream) | Flow::ReadShared(stream) => {
                    note(users.of_stream.entry(stream).or_default(), query)
                }
                Flow::Apply(clause, _) => {
                    clause.reads().into_iter().for_each(|name| note(users.of_variable.entry(name).or_default(), query));
                }
            });
        }
        users
    }

    /// The streams that `from` leads to and, if it is followed through `variables`, the variables.
    fn reach(&self, from: &'a Query, variables: bool) -> (Vec<&'a Name>, Vec<Name>) {
        let (mut streams, mut written, mut pending) = (HashSet::new(), HashSet::new(), vec![from]);
        while let Some(query) = pending.pop() {
            let new = query.into.iter().filter(|stream| streams.insert(*stream));
            pending.extend(new.filter_map(|stream| self.of_stream.get(stream)).flatten());
            let writes = query.flow.clauses().into_iter().filter(|_| variables).flat_map(|clause| clause.writes());
            let new = writes.filter(|name| written.insert(name.clone()));
            pending.extend(new.filter_map(|name| self.of_variable.get(&name)).flatten());
        }
        let mut streams = Vec::from_iter(streams);
        streams.sort_unstable();
        (streams, written.into_iter().collect())
    }
}
