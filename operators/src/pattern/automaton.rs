//! A pattern as a row of stages. A stage is what stands between two arrows, and a leaf is a step as it is written.

use std::ops::{Range, RangeInclusive};

use super::condition::{Condition, Reference};
use super::{Pattern, Step};
use crate::data::{Name, Value};
use crate::expr::Expr;

/// A pattern that is ready to run.
#[derive(Debug, Default)]
pub(super) struct Automaton {
    /// The stream of each input port.
    pub streams: Vec<Name>,
    pub leaves: Vec<Leaf>,
    pub stages: Vec<Stage>,
    /// The stages of each `every`, inner ones first.
    pub repeats: Vec<RangeInclusive<usize>>,
    /// The counts and the `within`s.
    pub parameters: Vec<Expr>,
    /// For each of them, whether it reads a variable by a key in which the runs of one partition can differ.
    pub is_own: Vec<bool>,
    /// Whether any does.
    pub by_run: bool,
    /// For each port, what is evaluated by column for its events.
    pub arguments: Vec<Vec<Expr>>,
}

#[derive(Debug)]
pub(super) struct Leaf {
    pub alias: Name,
    pub port: usize,
    pub stage: usize,
    /// For a counted step, the parameter that is its minimum. The next one is its maximum.
    pub count: Option<usize>,
    pub condition: Condition,
}

#[derive(Debug)]
pub(super) struct Stage {
    pub part: Part,
    pub leaves: Range<usize>,
    pub negated: bool,
    /// The parameters that limit the wait for it.
    pub within: Vec<usize>,
}

/// What a stage is made of.
#[derive(Debug)]
pub(super) enum Part {
    Leaf(usize),
    All(Vec<Part>),
    Any(Vec<Part>),
    InOrder(Vec<Part>),
}

impl Automaton {
    pub fn new(pattern: &Pattern, per: &[Expr]) -> Result<Automaton, String> {
        let (mut automaton, mut steps) = (Automaton::default(), Vec::new());
        automaton.add_stages(pattern, &mut steps)?;
        automaton.check()?;
        let is_shared = |name: &Name| per.contains(&Expr::Field(name.clone()));
        automaton.is_own = automaton.parameters.iter().map(|parameter| !parameter.reads_only(is_shared)).collect();
        automaton.by_run = automaton.is_own.contains(&true);
        automaton.arguments = vec![Vec::new(); automaton.streams.len()];
        for (leaf, step) in steps.into_iter().enumerate() {
            let mut arguments = std::mem::take(&mut automaton.arguments[automaton.leaves[leaf].port]);
            let condition =
                Condition::new(step.condition.as_ref(), |name| automaton.earlier(leaf, name), &mut arguments);
            automaton.arguments[automaton.leaves[leaf].port] = arguments;
            automaton.leaves[leaf].condition = condition;
        }
        Ok(automaton)
    }

    /// A condition that the events of a port must meet to fit any step, unless they all may.
    pub fn prefilter(&self, port: usize) -> Option<Expr> {
        let leaves = self.leaves.iter().filter(|leaf| leaf.port == port);
        let tests = leaves.map(|leaf| Some(self.arguments[port][leaf.condition.test?].clone()));
        tests.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| Expr::Or(Box::new([a, b])))
    }

    /// Whether the stage is a final `not`, which a deadline completes.
    pub fn is_absence(&self, stage: usize) -> bool {
        stage + 1 == self.stages.len() && self.stages[stage].negated
    }

    /// The leaf of a stage that is a counted step and nothing more.
    pub fn counted_leaf(&self, stage: usize) -> Option<usize> {
        let Stage { part: Part::Leaf(leaf), negated: false, .. } = self.stages[stage] else { return None };
        self.leaves[leaf].count.map(|_| leaf)
    }

    /// The steps whose events may give a match the field `name`, first to last.
    pub fn references<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Reference> + 'a {
        let leaves = self.leaves.iter().enumerate().filter(|(_, leaf)| !self.stages[leaf.stage].negated);
        leaves.filter_map(move |(index, leaf)| Reference::parse(name, index, leaf))
    }

    /// What `name` reads in the condition of `leaf`, if that is not the candidate event.
    fn earlier(&self, leaf: usize, name: &str) -> Option<Reference> {
        let before = self.references(name).filter(|reference| reference.leaf < leaf).last();
        let beside = |reference: &Reference| match reference.leaf == leaf {
            true => self.leaves[leaf].count.is_some(),
            false => self.leaves[reference.leaf].stage == self.leaves[leaf].stage,
        };
        before.or_else(|| self.references(name).find(beside))
    }

    fn add_stages<'p>(&mut self, pattern: &'p Pattern, steps: &mut Vec<&'p Step>) -> Result<(), String> {
        match pattern {
            Pattern::Sequence(parts) => {
                for (part, within) in parts {
                    self.add_stages(part, steps)?;
                    if let Some((within, stage)) = within.as_ref().zip(self.stages.last_mut()) {
                        stage.within.push(self.parameters.len());
                        self.parameters.push(within.clone());
                    }
                }
            }
            Pattern::Every(inner) => {
                let first = self.stages.len();
                self.add_stages(inner, steps)?;
                let stages = first..=self.stages.len().saturating_sub(1);
                if !self.repeats.contains(&stages) {
                    self.repeats.push(stages);
                }
            }
            _ => {
                let (inner, negated) =
                    if let Pattern::Not(inner) = pattern { (&**inner, true) } else { (pattern, false) };
                let first = self.leaves.len();
                let part = self.part(inner, steps)?;
                self.stages.push(Stage { part, leaves: first..self.leaves.len(), negated, within: Vec::new() });
            }
        }
        Ok(())
    }

    fn part<'p>(&mut self, pattern: &'p Pattern, steps: &mut Vec<&'p Step>) -> Result<Part, String> {
        let misplaced = |word| Err(format!("`{word}` cannot stand inside `and`, `or` or `not`"));
        let mut parts =
            |parts: Vec<&'p Pattern>| parts.into_iter().map(|part| self.part(part, steps)).collect::<Result<_, _>>();
        Ok(match pattern {
            Pattern::And(all) => Part::All(parts(all.iter().collect())?),
            Pattern::Or(any) => Part::Any(parts(any.iter().collect())?),
            Pattern::Sequence(all) if all.iter().any(|(_, within)| within.is_some()) => return misplaced("within"),
            Pattern::Sequence(all) => Part::InOrder(parts(all.iter().map(|(part, _)| part).collect())?),
            Pattern::Every(_) => return misplaced("every"),
            Pattern::Not(_) => return misplaced("not"),
            Pattern::Step(step) => {
                steps.push(step);
                Part::Leaf(self.add_leaf(step))
            }
        })
    }

    fn add_leaf(&mut self, step: &Step) -> usize {
        let port = self.streams.iter().position(|stream| *stream == step.stream).unwrap_or_else(|| {
            self.streams.push(step.stream.clone());
            self.streams.len() - 1
        });
        let count = step.count.as_ref().map(|count| {
            let or = |bound: &Option<Expr>, default| bound.clone().unwrap_or(Expr::Literal(Value::Int(default)));
            self.parameters.extend([or(&count.least, 0), or(&count.most, i64::MAX)]);
            self.parameters.len() - 2
        });
        let (alias, stage) = (step.alias.clone(), self.stages.len());
        self.leaves.push(Leaf { alias, port, stage, count, condition: Condition::default() });
        self.leaves.len() - 1
    }

    fn check(&self) -> Result<(), String> {
        let Some((last, others)) = self.stages.split_last() else { return Err("a pattern needs a step".into()) };
        let refusal = if self.stages.iter().all(|stage| stage.negated) {
            "a pattern needs a step that is not under `not`"
        } else if last.negated && last.within.is_empty() {
            "a `not` at the end of a pattern needs `within`, to say for how long the event must stay away"
        } else if others.iter().any(|stage| stage.negated && !stage.within.is_empty()) {
            "`not ... within` can only be the last step of a pattern"
        } else if !self.stages[0].within.is_empty() {
            "`within` needs a step before the one that it limits"
        } else {
            return Ok(());
        };
        Err(refusal.into())
    }
}
