//! Queries: their sources and targets, and the ids under which their state is kept.

use hashbrown::HashMap;
use weir_operators::data::{Cell, Name, key_hash};
use weir_operators::plan::{Flow, Query};

use super::Lowering;
use crate::catalog::StreamDef;
use crate::wisdom::THRESHOLDS;
use crate::wisdom::ast::{self, Target};

/// A query that still lacks its end. An `update` can be made only once all the variable's readers are known.
struct Draft {
    id: Name,
    flow: Flow,
    end: End,
    aliases: Vec<String>,
}

enum End {
    Insert(Name),
    Update(usize),
}

impl Lowering<'_> {
    pub(super) fn queries(&mut self, queries: &[ast::Query]) {
        let mut drafts = self.threshold_updates();
        let mut ids = HashMap::new();
        drafts.extend(queries.iter().filter_map(|query| self.query(query, &mut ids)));
        for Draft { id, flow, end, aliases } in drafts {
            self.aliases = aliases;
            let (flow, into) = match end {
                End::Insert(stream) => (flow, vec![stream]),
                End::Update(variable) => (flow.then(self.update(variable)), Vec::new()),
            };
            self.app.queries.push(Query { id, app: self.app.name.clone(), flow, into, lifetime: None });
        }
    }

    /// The queries that stand before all others if there are trainable variables.
    fn threshold_updates(&mut self) -> Vec<Draft> {
        let variables = self.app.variables.iter().enumerate();
        let trainable = variables.filter(|(_, variable)| variable.options.value("trainable") == Some(true.into()));
        let drafts: Vec<_> = trainable
            .map(|(index, variable)| Draft {
                id: self.app.full_name(&format!("{THRESHOLDS}:{}", variable.name)),
                flow: Flow::Read(self.app.full_name(THRESHOLDS)),
                end: End::Update(index),
                aliases: Vec::new(),
            })
            .collect();
        if !drafts.is_empty() {
            self.add_stream(StreamDef { name: THRESHOLDS.into(), ..StreamDef::default() });
        }
        drafts
    }

    fn query(&mut self, query: &ast::Query, ids: &mut HashMap<String, usize>) -> Option<Draft> {
        let id = self.query_id(query, ids);
        let source = query.source.as_ref().and_then(|source| self.source(source, &query.per));
        let flow = self.clauses(source, query);
        let aliases = std::mem::take(&mut self.aliases);
        let end = match query.target.as_ref()? {
            Target::Insert(stream) => End::Insert(self.defined_stream(stream)?),
            Target::Update(variable) => End::Update(self.defined_variable(&variable.text, variable.span)?),
        };
        Some(Draft { id: id?, flow: flow?, end, aliases })
    }

    /// The query's name, or else its target and a hash of its text. `ids` counts the uses of each so far.
    fn query_id(&mut self, query: &ast::Query, ids: &mut HashMap<String, usize>) -> Option<Name> {
        let name = self.merged_options("query", &query.annotations, "query").text("name");
        let (Target::Insert(target) | Target::Update(target)) = query.target.as_ref()?;
        let by_text = || format!("{}:{:08x}", target.text, key_hash(0, Cell::Str(&query.text)) as u32);
        let id = name.clone().unwrap_or_else(by_text);
        match (*ids.entry_ref(&id).and_modify(|uses| *uses += 1).or_insert(1), name) {
            (1, _) => Some(self.app.full_name(&id)),
            (uses, None) => Some(self.app.full_name(&format!("{id}:{uses}"))),
            (_, Some(text)) => {
                self.twice("query name", &ast::Name { text, span: query.annotations[0].name.span });
                None
            }
        }
    }
}
