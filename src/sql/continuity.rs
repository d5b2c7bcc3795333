//! Which state a query cannot go on from, when it is compiled again because a view was replaced.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;

use weir_operators::data::Needs;
use weir_operators::plan::Flow;

/// For each sort of clause with state, and each port of each such clause: its kind of state, and the fields that come in.
type Survey = BTreeMap<TypeId, Vec<(String, Needs)>>;

/// The kinds of state of `old` that are of no use to `new`: their clause has changed, it is not clear which is which, or
/// more is read of their rows than they have kept.
pub fn unfit_kinds(old: &Flow, new: &Flow) -> Vec<String> {
    let [old, new] = [old, new].map(|flow| {
        let mut found = Survey::new();
        survey(flow, &Needs::all(), &mut found);
        found
    });
    let mut unfit = Vec::new();
    for (sort, before) in old {
        let after = new.get(&sort).filter(|after| after.len() == before.len());
        for (index, (kind, had)) in before.into_iter().enumerate() {
            let suffices = |needs: &Needs| had.all || !needs.all && needs.fields.is_subset(&had.fields);
            if !after.is_some_and(|after| after[index].0 == kind && suffices(&after[index].1)) {
                unfit.push(kind);
            }
        }
    }
    unfit
}

fn survey(flow: &Flow, after: &Needs, found: &mut Survey) {
    let Flow::Apply(clause, inputs) = flow else { return };
    for (port, input) in inputs.iter().enumerate() {
        let needs = clause.needs(port, after);
        survey(input, &needs, found);
        if let Some(layout) = clause.layout() {
            found.entry((&**clause as &dyn Any).type_id()).or_default().push((layout.kind, needs));
        }
    }
}
