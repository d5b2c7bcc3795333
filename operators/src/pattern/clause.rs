//! A pattern as the planner sees it, and the event that a match becomes.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::automaton::{Automaton, Leaf, Part};
use super::condition::Reference;
use super::matcher::Matcher;
use super::run::Run;
use crate::data::{Name, Needs, Row, Shape, Value};
use crate::expr::Expr;
use crate::keyed::{Activation, Keyed};
use crate::operator::Operator;
use crate::plan::{Clause, Layout, Node};

impl Automaton {
    /// The pattern without its conditions and numbers.
    fn outline(&self) -> String {
        let stage = |index: usize| {
            let opened = self.repeats.iter().filter(|stages| *stages.start() == index).count();
            let closed = self.repeats.iter().filter(|stages| *stages.end() == index).count();
            let not = if self.stages[index].negated { "not " } else { "" };
            let part = self.outline_of(&self.stages[index].part);
            format!("{}{not}{part}{}", "every(".repeat(opened), ")".repeat(closed))
        };
        (0..self.stages.len()).map(stage).collect::<Vec<_>>().join(" -> ")
    }

    /// What conditions and later clauses read of the events that some leaves have matched.
    fn read_of_runs(&self, after: &Needs, chosen: impl Fn(&Leaf) -> bool) -> Needs {
        let in_conditions = self.leaves.iter().flat_map(|leaf| &leaf.condition.references).map(|(_, it)| it.clone());
        let references = after.fields.iter().flat_map(|name| self.references(name)).chain(in_conditions);
        let fields = references.filter(|it| chosen(&self.leaves[it.leaf])).map(|it| it.field).collect();
        Needs { all: after.all && self.leaves.iter().any(chosen), fields }
    }

    fn outline_of(&self, part: &Part) -> String {
        let (parts, between) = match part {
            Part::Leaf(leaf) => {
                let leaf = &self.leaves[*leaf];
                let count = if leaf.count.is_some() { "<..>" } else { "" };
                return format!("{}{count} as {}", self.streams[leaf.port], leaf.alias);
            }
            Part::All(parts) => (parts, " and "),
            Part::Any(parts) => (parts, " or "),
            Part::InOrder(parts) => (parts, " -> "),
        };
        format!("({})", parts.iter().map(|part| self.outline_of(part)).collect::<Vec<_>>().join(between))
    }
}

impl Clause for Automaton {
    fn describe(&self) -> String {
        format!("pattern {}", self.outline())
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Keyed::start(Matcher::new(self))
    }

    fn expressions(&self) -> Vec<&Expr> {
        let remainders = self.leaves.iter().filter_map(|leaf| leaf.condition.remainder.as_ref());
        self.arguments.iter().flatten().chain(&self.parameters).chain(remainders).collect()
    }

    fn needs(&self, port: usize, after: &Needs) -> Needs {
        let mut needs = self.read_of_runs(after, |leaf| leaf.port == port);
        self.arguments[port].iter().chain(&self.parameters).for_each(|expr| expr.add_needs(&mut needs));
        for leaf in self.leaves.iter().filter(|leaf| leaf.port == port) {
            let mut read = Needs::default();
            leaf.condition.remainder.iter().for_each(|remainder| remainder.add_needs(&mut read));
            needs.fields.extend(read.fields.into_iter().filter(|name| leaf.condition.reference(name).is_none()));
        }
        needs
    }

    fn kept(&self, port: usize, after: &Needs) -> Needs {
        // A last step that takes just one event ends the run.
        let ends_run = |leaf: &Leaf| {
            leaf.stage + 1 == self.stages.len() && self.stages[leaf.stage].leaves.len() == 1 && leaf.count.is_none()
        };
        let is_kept = |leaf: &Leaf| leaf.port == port && !ends_run(leaf);
        let mut kept = self.read_of_runs(after, is_kept);
        if self.by_run && self.leaves.iter().any(is_kept) {
            self.parameters.iter().for_each(|expr| expr.add_needs(&mut kept));
        }
        kept
    }

    /// The names in a match depend on its events, so it has a record of its own.
    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::open()
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::new(self.describe()))
    }

    fn needs_clock(&self) -> bool {
        self.stages.iter().any(|stage| !stage.within.is_empty())
    }
}

/// Turns completed runs into events.
#[derive(Default)]
pub(super) struct Matches {
    /// What later clauses need. It can change under a running operator, when another app begins to read the matches.
    needs: Needs,
    /// Where each of those fields can come from.
    sources: Vec<(Name, Vec<Reference>)>,
}

impl Matches {
    /// Puts out the matches of one event or deadline: as a group, if the pattern has an `every`.
    pub fn emit(&mut self, automaton: &Automaton, runs: &[Run], activation: &mut Activation<'_>) {
        let node = activation.context().node;
        if self.needs != node.needs_after {
            self.needs = node.needs_after.clone();
            let sources = self.needs.fields.iter().map(|name| (name.clone(), automaton.references(name).collect()));
            self.sources = sources.collect();
            self.sources.retain(|(_, references)| !references.is_empty());
        }
        let rows = runs.iter().map(|run| self.row(automaton, run, node));
        if automaton.repeats.is_empty() {
            rows.for_each(|row| activation.emit(row))
        } else {
            activation.emit_group(rows, &[])
        }
    }

    fn row(&self, automaton: &Automaton, run: &Run, node: &Node) -> Row {
        let field = |(name, references): &(Name, Vec<Reference>)| {
            let cell = references.iter().map(|reference| run.read(reference)).rfind(|cell| !cell.is_null());
            (name.clone(), cell.map_or(Value::Null, |cell| cell.to_value()))
        };
        let rest = if self.needs.all { record(automaton, run, node) } else { Value::Null };
        Row { fields: self.sources.iter().map(field).collect(), rest }
    }
}

/// Every field of every event of a match. Of two steps with one alias, the later one's fields hold.
fn record(automaton: &Automaton, run: &Run, node: &Node) -> Value {
    let mut record: Vec<(Name, Value)> = Vec::new();
    for (index, leaf) in automaton.leaves.iter().enumerate() {
        let alias_is_taken = automaton.leaves[..index].iter().any(|other| other.alias == leaf.alias);
        let earlier = if alias_is_taken { record.len() } else { 0 };
        for (nth, (_, event)) in run.taken(index).iter().enumerate() {
            for (field, value) in node.shapes[leaf.port].fields_of(&event.row) {
                let name = match leaf.count {
                    Some(_) => format_smolstr!("{}[{nth}].{field}", leaf.alias),
                    None => format_smolstr!("{}.{field}", leaf.alias),
                };
                match record[..earlier].iter_mut().find(|(known, _)| *known == name) {
                    Some((_, old)) => *old = value,
                    None => record.push((name, value)),
                }
            }
        }
    }
    record.into()
}
