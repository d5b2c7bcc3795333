//! The graph as text, for `weir explain`.

use std::fmt;

use super::{ERRORS, Graph, Node, Role, Route, Unit};
use crate::expr::list;

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sources = vec![Vec::new(); self.nodes.len()];
        for node in &self.nodes {
            node.outputs.iter().flatten().for_each(|edge| sources[edge.to].push((node.index, edge.exchange)));
        }
        let errors_read = |node: &Node| node.role == Role::Stream && node.outputs.iter().flatten().count() > 1;
        for stage in 0..=self.stages {
            match stage == self.stages {
                true => writeln!(f, "output (merged into position order on the first worker)")?,
                false => writeln!(f, "stage {}", stage + 1)?,
            }
            for unit in self.units.iter().filter(|unit| unit.stage == stage) {
                if unit.cyclic {
                    writeln!(f, "  {}", self.describe_cycle(unit))?;
                }
                for node in unit.nodes.iter().map(|&node| &self.nodes[node]) {
                    if node.owner != ERRORS || errors_read(node) {
                        write_node(f, node, &sources[node.index], if unit.cyclic { "  | " } else { "  " })?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Graph {
    fn describe_cycle(&self, unit: &Unit) -> String {
        let nodes: Vec<_> = unit.nodes.iter().map(|&node| &self.nodes[node]).collect();
        let variables = nodes.iter().flat_map(|node| node.clause.writes()).map(|name| format!("variable ${name}"));
        let streams =
            nodes.iter().filter(|node| node.role == Role::Stream).map(|node| format!("stream {}", node.owner));
        let through = list(variables.chain(streams));
        let pace = if unit.repeatable { "by column where the feedback settles" } else { "one event at a time" };
        match &nodes[0].route {
            Route::ByField(key) => format!("cycle, serial within each {key}, {pace}: feedback through {through}"),
            _ => format!("cycle, serial on one worker, {pace}: feedback through {through}"),
        }
    }
}

fn write_node(f: &mut fmt::Formatter<'_>, node: &Node, sources: &[(usize, bool)], margin: &str) -> fmt::Result {
    write!(f, "{margin}[{}] ", node.index)?;
    match node.role {
        Role::Entry if node.needs[0].all => write!(f, "input {}: whole events", node.owner)?,
        Role::Entry => write!(f, "input {}: decodes [{}]", node.owner, list(&node.needs[0].fields))?,
        Role::Stream => write!(f, "stream {}", node.owner)?,
        Role::Exit => write!(f, "output {}", node.owner)?,
        Role::Clause => f.write_str(&node.clause.describe())?,
    }
    if !sources.is_empty() {
        write!(f, "  <- {}", list(sources.iter().map(|(source, _)| format!("[{source}]"))))?;
    }
    writeln!(f)?;
    let mut notes = Vec::new();
    if node.route == Route::ByKey {
        let mut keys: Vec<_> = node.shared.then(|| "rule".to_string()).into_iter().collect();
        keys.extend(node.partition.iter().map(ToString::to_string));
        notes.push(match (keys.is_empty(), sources.iter().any(|(_, exchange)| *exchange)) {
            (true, _) => "serial on one worker: its state has no partition key".to_string(),
            (false, true) => format!("exchange by {}", list(keys)),
            (false, false) => format!("state by {}, already on its worker", list(keys)),
        });
    } else if node.shared && node.role == Role::Clause {
        notes.push("shared by all rules with this text".to_string());
    }
    let reads = node.clause.reads();
    if !reads.is_empty() {
        notes.push(format!("as-of join with variable {}", list(reads.iter().map(|name| format!("${name}")))));
    }
    notes.iter().try_for_each(|note| writeln!(f, "{margin}      {note}"))
}
