//! Keeps something that is derived from variables, such as an index, in step with the rows that use it.

use std::ops::Range;

use crate::control::Scope;
use crate::data::{Batch, Name, Stamp, StampRef};
use crate::operator::Context;

/// What is derived from variables. It can be rebuilt from them, so it is never saved.
pub trait Derived {
    /// Takes in the value that a scope has at `stamp`. The scopes of one call are in order and do not repeat.
    fn refresh(&mut self, scope: &Scope, stamp: StampRef<'_>, context: &Context<'_>);
}

/// Follows the changes to some variables. Its operator must [always run](crate::plan::Clause::always_runs).
#[derive(Debug)]
pub struct Follower {
    variables: Vec<Name>,
    /// Changes up to this stamp have been taken in.
    seen: Option<Stamp>,
}

impl Follower {
    /// Follows `variables`. It starts with the scopes in which the first of them has a value.
    pub fn new(variables: Vec<Name>) -> Follower {
        Follower { variables, seen: None }
    }

    /// Calls `rows` with each run of the batch in which no variable changes, with `derived` as of that run. Afterwards
    /// `derived` is as of the end of the call.
    pub fn walk<D: Derived>(
        &mut self,
        derived: &mut D,
        batch: &Batch,
        context: &Context<'_>,
        mut rows: impl FnMut(&mut D, Range<usize>),
    ) {
        let mut start = 0;
        while start < batch.len() {
            let stamp = batch.stamp(start);
            self.catch_up(derived, stamp, context);
            let end = self.next_change(stamp, context).map_or(batch.len(), |at| batch.rows_before(start, at.borrow()));
            rows(derived, start..end);
            start = end;
        }
        self.catch_up(derived, context.until, context);
    }

    /// The first change after `stamp`.
    pub fn next_change<'a>(&self, stamp: StampRef<'_>, context: &Context<'a>) -> Option<&'a Stamp> {
        let next = self.variables.iter().filter_map(|name| context.control.variable(name).changes_after(stamp).next());
        next.map(|(at, _)| at).min()
    }

    /// Brings `derived` up to `until`.
    pub fn catch_up(&mut self, derived: &mut impl Derived, until: StampRef<'_>, context: &Context<'_>) {
        let variables = self.variables.iter().map(|name| context.control.variable(name));
        let mut scopes: Vec<Scope> = match &self.seen {
            None => variables.take(1).flat_map(|first| first.scopes_at(until)).map(|(scope, _)| scope).collect(),
            Some(seen) => variables
                .flat_map(|variable| variable.changes_after(seen.borrow()).take_while(|(at, _)| at.borrow() <= until))
                .map(|(_, scope)| scope.clone())
                .collect(),
        };
        scopes.sort();
        scopes.dedup();
        scopes.iter().for_each(|scope| derived.refresh(scope, until, context));
        self.seen = Some(until.to_stamp());
    }
}
