//! The first rows of each group in an order: for `LIMIT`, `MIN` and `MAX`.
//!
//! Differential's `reduce` reads a whole group whenever one of its rows changes. Time here is totally ordered, so this
//! operator keeps each group as two ordered sets, and a change costs only the rows that cross between them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use differential_dataflow::consolidation::{consolidate, consolidate_updates};
use differential_dataflow::{AsCollection, VecCollection};
use hashbrown::HashMap;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Capability, Operator};

use super::Row;
use crate::data::Value;

/// The direction of a key.
#[derive(Clone, Copy, Debug, Default)]
pub struct Direction {
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether null comes before all other values.
    pub nulls_first: bool,
}

/// A value that sorts in its key's direction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ranked {
    NullFirst,
    Ascending(Value),
    Descending(Reverse<Value>),
    NullLast,
}

/// Values that sort in these directions. Those that have none ascend.
pub(super) fn ranked(values: impl Iterator<Item = Value>, order: &[Direction]) -> Box<[Ranked]> {
    let rank = |(index, value): (usize, Value)| match (order.get(index).copied().unwrap_or_default(), value) {
        (Direction { nulls_first: true, .. }, Value::Null) => Ranked::NullFirst,
        (_, Value::Null) => Ranked::NullLast,
        (Direction { descending: true, .. }, value) => Ranked::Descending(Reverse(value)),
        (_, value) => Ranked::Ascending(value),
    };
    values.enumerate().map(rank).collect()
}

impl Ranked {
    pub fn value(&self) -> Value {
        match self {
            Ranked::Ascending(value) | Ranked::Descending(Reverse(value)) => value.clone(),
            Ranked::NullFirst | Ranked::NullLast => Value::Null,
        }
    }
}

type Counts = BTreeMap<Box<[Ranked]>, isize>;

/// The rows of one group. None that is inside comes after one that is outside.
#[derive(Default)]
struct Ranking {
    inside: Counts,
    outside: Counts,
    /// The number of rows inside.
    held: isize,
}

/// Changes the count of a row, though not to less than zero. Returns by how much it changed.
fn adjust(counts: &mut Counts, row: Box<[Ranked]>, diff: isize) -> isize {
    match counts.entry(row) {
        Entry::Occupied(entry) if *entry.get() + diff <= 0 => return -entry.remove(),
        Entry::Occupied(mut entry) => *entry.get_mut() += diff,
        Entry::Vacant(_) if diff <= 0 => return 0,
        Entry::Vacant(entry) => drop(entry.insert(diff)),
    }
    diff
}

impl Ranking {
    fn update(&mut self, row: Box<[Ranked]>, mut diff: isize, emit: &mut impl FnMut(&[Ranked], isize)) {
        if self.inside.last_key_value().is_none_or(|(last, _)| row > *last) {
            adjust(&mut self.outside, row, diff);
            return;
        }
        // The last row inside may have copies outside, which go first.
        if diff < 0 {
            diff -= adjust(&mut self.outside, row.clone(), diff);
        }
        emit(&row, diff);
        self.held += adjust(&mut self.inside, row, diff);
    }

    /// Moves rows across the boundary until `limit` are inside, or all are.
    fn balance(&mut self, limit: isize, emit: &mut impl FnMut(&[Ranked], isize)) {
        while self.held != limit {
            let next = if self.held < limit { self.outside.first_key_value() } else { self.inside.last_key_value() };
            let Some((row, &count)) = next else { return };
            let (row, entering) = (row.clone(), (limit - self.held).clamp(-count, count));
            emit(&row, entering);
            adjust(&mut self.outside, row.clone(), -entering);
            self.held += adjust(&mut self.inside, row, entering);
        }
    }
}

struct Rankings {
    keys: usize,
    order: Vec<Direction>,
    limit: isize,
    groups: HashMap<Row, Ranking>,
}

impl Rankings {
    /// Takes in a change to a row or, without one, to the limit.
    fn update(&mut self, row: Option<Row>, diff: isize, emit: &mut impl FnMut(Row, isize)) {
        let whole =
            |key: &[Value], rest: &[Ranked]| key.iter().cloned().chain(rest.iter().map(Ranked::value)).collect();
        let Some(mut key) = row else {
            self.limit += diff;
            for (key, ranking) in &mut self.groups {
                ranking.balance(self.limit, &mut |rest, diff| emit(whole(key, rest), diff));
            }
            return;
        };
        let rest = ranked(key.drain(self.keys..), &self.order);
        let ranking = self.groups.entry_ref(&key[..]).or_default();
        let mut emit = |rest: &[Ranked], diff| emit(whole(&key, rest), diff);
        ranking.update(rest, diff, &mut emit);
        ranking.balance(self.limit, &mut emit);
        if ranking.inside.is_empty() && ranking.outside.is_empty() {
            self.groups.remove(&key);
        }
    }
}

/// The first rows in `order` of each group, whose key is the first `keys` fields. How many is the count of `None`.
pub(super) fn first_rows<'s>(
    rows_and_limit: VecCollection<'s, u64, Option<Row>, isize>,
    keys: usize,
    order: Vec<Direction>,
) -> VecCollection<'s, u64, Row, isize> {
    let mut rankings = Rankings { keys, order, limit: 0, groups: HashMap::new() };
    let (mut waiting, mut held) = (Vec::<((u64, Option<Row>), isize)>::new(), None::<Capability<u64>>);
    let ranked = rows_and_limit.inner.unary_frontier(Pipeline, "FirstRows", move |_, _| {
        move |(input, frontier), output| {
            input.for_each(|capability, updates| {
                held = held.take().into_iter().chain(capability.retain_least(0)).min_by_key(|it| *it.time());
                waiting.extend(updates.drain(..).map(|(row, time, diff)| ((time, row), diff)));
            });
            let Some(capability) = held.take_if(|it| !frontier.less_equal(it.time())) else { return };
            consolidate(&mut waiting);
            let (complete, mut changes) = (waiting.partition_point(|(at, _)| !frontier.less_equal(&at.0)), Vec::new());
            for ((time, row), diff) in waiting.drain(..complete) {
                rankings.update(row, diff, &mut |row, diff| changes.push((row, time, diff)));
            }
            consolidate_updates(&mut changes);
            output.session(&capability).give_container(&mut changes);
            held = waiting.first().map(|((time, _), _)| capability.delayed(time));
        }
    });
    ranked.as_collection()
}
