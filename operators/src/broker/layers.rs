//! Layers of exports, which keep a pipeline of apps from being a cycle of the graph.
//!
//! An export that no import affects is in layer 0, and any other is one layer above the highest that reaches it. Each
//! layer has its own broker. A reader is joined only to the brokers below the exports that it affects, so it can
//! connect to any export of those layers without a change to the graph. A reader that affects no export sees them all.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

use super::Terms;

#[derive(Debug, Default)]
pub(super) struct Layers {
    /// The layer of each export.
    pub of_export: Vec<usize>,
    /// For each reader, the first layer that it does not see.
    pub horizon: Vec<usize>,
}

impl Layers {
    /// The layers for the connections in `terms` for which `fixed` holds, given the export and the reader.
    pub fn new(terms: &Terms, fixed: impl Fn(usize, usize) -> bool) -> Layers {
        let (ports, fixed) = (&terms.ports, &fixed);
        let sources = |reader| terms.relays.exports_of(reader).filter(move |&export| fixed(export, reader));
        // The vertices are the exports and then the readers that affect any. The weight of an edge is the layers it climbs.
        let mut graph = DiGraph::<(), usize, usize>::default();
        ports.exports.iter().for_each(|_| _ = graph.add_node(()));
        for (index, reader) in ports.readers.iter().enumerate().filter(|(_, reader)| !reader.affects.is_empty()) {
            let vertex = graph.add_node(()).index();
            graph.extend_with_edges(sources(index).map(|export| (export, vertex, 1)));
            graph.extend_with_edges(reader.affects.iter().map(|&export| (vertex, export, 0)));
        }
        let mut layer: Vec<_> =
            (0..graph.node_count()).map(|vertex| usize::from(vertex >= ports.exports.len())).collect();
        // A component of several vertices is feedback through a variable. It stays in one layer, and runs as a cycle.
        for component in kosaraju_scc(&graph).into_iter().rev() {
            let own = component.iter().map(|vertex| layer[vertex.index()]).max().unwrap_or_default();
            for edge in component.iter().flat_map(|&vertex| graph.edges(vertex)) {
                layer[edge.target().index()] = layer[edge.target().index()].max(own + edge.weight());
            }
            component.iter().for_each(|vertex| layer[vertex.index()] = own);
        }
        layer.truncate(ports.exports.len());
        let horizon = |reader: usize| {
            let affected = ports.readers[reader].affects.iter().map(|&export| layer[export]).min();
            sources(reader).map(|export| layer[export] + 1).fold(affected.unwrap_or(usize::MAX), usize::max)
        };
        Layers { horizon: (0..ports.readers.len()).map(horizon).collect(), of_export: layer }
    }

    pub fn joins(&self, export: usize, reader: usize) -> bool {
        self.of_export[export] < self.horizon[reader]
    }
}
