//! Which clause of a new graph takes over the state of which clause of the old one.

use hashbrown::HashMap;
use weir_operators::data::{Name, Shape};
use weir_operators::plan::{Graph, Node};

/// How two clauses of one query with one kind of state can be alike, closest first: in all, in the fields that they
/// assign, or in nothing more.
const LIKENESSES: [fn(&Node) -> String; 3] = [
    |node| node.clause.describe(),
    |node| node.clause.shape(&vec![Shape::default(); node.shapes.len()]).names.join(" "),
    |_| String::new(),
];

/// Each node of `old` that has state, with the node of `new` that takes it over, if one does. Those that are equally
/// alike pair off in program order. `successors` has the queries whose ids change.
pub fn heirs<'a>(
    old: &'a Graph,
    new: &'a Graph,
    successors: &HashMap<Name, Name>,
) -> Vec<(&'a Node, Option<&'a Node>)> {
    let mut groups: HashMap<_, [Vec<&Node>; 2]> = HashMap::new();
    for (side, graph) in [old, new].into_iter().enumerate() {
        for (node, layout) in graph.nodes.iter().filter_map(|node| Some((node, node.layout()?))) {
            let owner = successors.get(&node.owner).filter(|_| side == 0).unwrap_or(&node.owner);
            groups.entry((owner, layout.kind)).or_default()[side].push(node);
        }
    }
    let mut pairs = Vec::new();
    for [mut leaving, mut arriving] in groups.into_values() {
        // If none has come or gone, an edit may have given one the text that another had.
        let skipped = if leaving.len() != arriving.len() {
            0
        } else if leaving.len() > 1 {
            1
        } else {
            2
        };
        for likeness in &LIKENESSES[skipped..] {
            leaving.retain(|&node| {
                let own = likeness(node);
                let place = arriving.iter().position(|heir| likeness(heir) == own && can_read(heir, node));
                place.map(|place| pairs.push((node, Some(arriving.remove(place))))).is_none()
            });
        }
        pairs.extend(leaving.into_iter().map(|node| (node, None)));
    }
    pairs.sort_by_key(|(node, _)| node.index);
    pairs
}

fn can_read(heir: &Node, node: &Node) -> bool {
    heir.clause.layout().zip(node.clause.layout()).is_some_and(|(layout, saved)| layout.accepts(&saved))
}
