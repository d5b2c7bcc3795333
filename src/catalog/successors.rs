//! Which query of a replacement goes on from which query of the app that it replaces.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};
use weir_operators::data::Name;
use weir_operators::plan::Query;

use super::App;

/// What a query reads, what it writes, and the kinds of state that it keeps if they are to be compared.
fn outline(query: &Query, with_state: bool) -> (Vec<&Name>, Vec<Name>, Vec<String>) {
    let clauses = query.flow.clauses();
    let written = query.into.iter().cloned().chain(clauses.iter().flat_map(|clause| clause.writes()));
    let kinds = clauses.iter().filter(|_| with_state).filter_map(|clause| Some(clause.layout()?.kind));
    (query.flow.reads(), written.collect(), kinds.collect())
}

impl App {
    /// For its queries that keep state and whose ids `new` lacks, the ids of the queries of `new` that take their place.
    ///
    /// Such a query has the same sources and target and, if there is a choice, the same kinds of state. Equal
    /// candidates pair off in program order.
    pub fn successors(&self, new: &App) -> HashMap<Name, Name> {
        let (mut pairs, mut taken) = (HashMap::new(), HashSet::new());
        let (leaving, arriving) = (self.stateful_queries_not_in(new), new.stateful_queries_not_in(self));
        for with_state in [true, false] {
            let mut candidates: HashMap<_, VecDeque<&Name>> = HashMap::new();
            for query in arriving.iter().filter(|query| !taken.contains(&query.id)) {
                candidates.entry(outline(query, with_state)).or_default().push_back(&query.id);
            }
            for query in &leaving {
                if !pairs.contains_key(&query.id)
                    && let Some(heir) = candidates.get_mut(&outline(query, with_state)).and_then(VecDeque::pop_front)
                {
                    taken.insert(heir);
                    pairs.insert(query.id.clone(), heir.clone());
                }
            }
        }
        pairs
    }

    fn stateful_queries_not_in(&self, other: &App) -> Vec<&Query> {
        let ids: HashSet<_> = other.queries.iter().map(|query| &query.id).collect();
        let stateful = |query: &Query| query.flow.clauses().iter().any(|clause| clause.layout().is_some());
        self.queries.iter().filter(|query| !ids.contains(&query.id) && stateful(query)).collect()
    }
}
