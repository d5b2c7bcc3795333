//! Whether a query that was compiled again, because a view was replaced, can go on from its state.

use std::any::Any;

use weir_operators::clause::Filter;
use weir_operators::data::Needs;
use weir_operators::plan::Flow;

/// Whether each clause with state gets the same values as before, filters aside, and has kept all that is read of them.
pub fn can_go_on(old: &Flow, new: &Flow) -> bool {
    let [old, new] = [old, new].map(|flow| {
        let mut states = Vec::new();
        outline(flow, &Needs::all(), &mut states);
        states
    });
    let fits = |((before, had), (after, needs)): (&(String, Needs), &(String, Needs))| {
        before == after && (had.all || !needs.all && needs.fields.is_subset(&had.fields))
    };
    old.is_empty() || old.len() == new.len() && old.iter().zip(&new).all(fits)
}

/// What makes the rows of a flow, without its filters and lengths. For each port of a clause with state, it adds that
/// clause's outline to `states`, with the fields that come in there.
fn outline(flow: &Flow, after: &Needs, states: &mut Vec<(String, Needs)>) -> String {
    let (clause, inputs) = match flow {
        Flow::Read(stream) | Flow::ReadShared(stream) => return stream.to_string(),
        Flow::Apply(clause, inputs) => (clause, inputs),
    };
    let needs: Vec<_> = (0..inputs.len()).map(|port| clause.needs(port, after)).collect();
    let below =
        inputs.iter().zip(&needs).map(|(input, needs)| outline(input, needs, states)).collect::<Vec<_>>().join(", ");
    match clause.layout() {
        None if (&**clause as &dyn Any).is::<Filter>() => below,
        None => format!("{}({below})", clause.describe()),
        Some(layout) => {
            let own = format!("{}({below})", layout.kind);
            states.extend(needs.into_iter().map(|needs| (own.clone(), needs)));
            own
        }
    }
}
