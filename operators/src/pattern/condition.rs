//! The condition of a step, split by what each of its `and`ed terms reads.
//!
//! Terms that read only the event are evaluated by column. One comparison between the event and earlier matches
//! becomes a [`Probe`], by which waiting runs are looked up. The others are evaluated for each run that is left.

use super::automaton::Leaf;
use crate::data::{Name, Value};
use crate::expr::{Comparison, Expr, Nulls};

#[derive(Debug, Default)]
pub(super) struct Condition {
    /// The argument that says whether the event meets the terms that read nothing else.
    pub test: Option<usize>,
    pub probe: Option<Probe>,
    pub remainder: Option<Expr>,
    /// The fields that read earlier matches.
    pub references: Vec<(Name, Reference)>,
}

/// `of_run COMPARISON of_event`.
#[derive(Debug)]
pub(super) struct Probe {
    pub of_run: Expr,
    pub comparison: Comparison,
    /// An argument.
    pub of_event: usize,
}

/// A field of the `nth` event that a step has matched.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub leaf: usize,
    pub nth: usize,
    pub field: Name,
}

impl Reference {
    /// Reads `alias.field`, or for a counted step `alias[nth].field`.
    pub fn parse(name: &str, index: usize, leaf: &Leaf) -> Option<Reference> {
        let tail = name.strip_prefix(leaf.alias.as_str())?;
        let (nth, tail) = if leaf.count.is_some() { tail.strip_prefix('[')?.split_once(']')? } else { ("0", tail) };
        Some(Reference { leaf: index, nth: nth.parse().ok()?, field: tail.strip_prefix('.')?.into() })
    }
}

impl Condition {
    /// Splits a condition, and adds what is to be evaluated by column to `arguments`.
    pub fn new(whole: Option<&Expr>, resolve: impl Fn(&str) -> Option<Reference>, arguments: &mut Vec<Expr>) -> Self {
        let (mut condition, terms) = (Condition::default(), whole.cloned().map(Expr::conjuncts).unwrap_or_default());
        if let Some(whole) = whole {
            whole.walk(&mut |expr| {
                if let Expr::Field(name) = expr {
                    condition.references.extend(resolve(name).map(|reference| (name.clone(), reference)));
                }
            });
        }
        let (mut remainder, own): (Vec<_>, Vec<_>) = terms.into_iter().partition(|term| condition.reads(term).0);
        let test = Expr::all(own);
        let probes = remainder.iter().enumerate().filter_map(|(index, term)| Some((index, condition.sides(term)?)));
        let best = probes.min_by_key(|(_, (_, comparison, _))| *comparison != Comparison::Equal);
        let mut add = |argument| {
            arguments.push(argument);
            arguments.len() - 1
        };
        if let Some((index, (of_run, comparison, of_event))) = best {
            // The test may be what keeps the event's side from failing.
            let of_event = match (&test, of_event) {
                (None, _) | (_, Expr::Field(_)) => of_event.clone(),
                (Some(test), _) => Expr::If(Box::new([test.clone(), of_event.clone(), Expr::Literal(Value::Null)])),
            };
            condition.probe = Some(Probe { of_run: of_run.clone(), comparison, of_event: add(of_event) });
            remainder.remove(index);
        }
        Condition { test: test.map(add), remainder: Expr::all(remainder), ..condition }
    }

    pub fn reference(&self, name: &str) -> Option<&Reference> {
        self.references.iter().find(|(known, _)| known == name).map(|(_, reference)| reference)
    }

    /// Whether `expr` reads earlier matches, and whether it reads anything else that can vary.
    fn reads(&self, expr: &Expr) -> (bool, bool) {
        let (mut run, mut other) = (false, false);
        expr.walk(&mut |expr| match expr {
            Expr::Field(name) if self.reference(name).is_some() => run = true,
            Expr::Field(_) | Expr::Variable(..) | Expr::Now | Expr::Closure(_) => other = true,
            _ => {}
        });
        (run, other)
    }

    /// The parts of a term that can be a probe: the run's side, the comparison, and the event's side.
    fn sides<'e>(&self, term: &'e Expr) -> Option<(&'e Expr, Comparison, &'e Expr)> {
        let Expr::Compare(comparison, Nulls::Ordinary, pair) = term else { return None };
        let usable = |(of_run, comparison, of_event): &(&Expr, Comparison, &Expr)| {
            *comparison != Comparison::NotEqual && self.reads(of_run) == (true, false) && !self.reads(of_event).0
        };
        [(&pair[0], *comparison, &pair[1]), (&pair[1], comparison.flipped(), &pair[0])].into_iter().find(usable)
    }
}
