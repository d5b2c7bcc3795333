//! The first rows of each group in an order: for `LIMIT`, `MIN` and `MAX`.
//!
//! Differential's `reduce` reads a whole group whenever one of its rows changes. Time here is totally ordered, so this
//! operator keeps each group as two ordered sets, and a change costs only the rows that cross between them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use differential_dataflow::VecCollection;
use differential_dataflow::consolidation::consolidate;
use hashbrown::HashMap;

use super::Row;
use super::hashed::Hashed;
use super::ordered::time_by_time;
use crate::data::{Cell, Sortable, Value};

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
enum Directed {
    NullFirst,
    Ascending(Value),
    Descending(Reverse<Value>),
    NullLast,
}

/// Values that sort in the directions of their keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ranked {
    /// Settles most comparisons without a look at the values, which are seldom in the cache.
    abbreviation: u64,
    values: Box<[Directed]>,
}

impl Ranked {
    /// Values that have no direction in `order` ascend.
    pub fn new(values: impl Iterator<Item = Value>, order: &[Direction]) -> Ranked {
        let direct = |(index, value): (usize, Value)| match (order.get(index).copied().unwrap_or_default(), value) {
            (Direction { nulls_first: true, .. }, Value::Null) => Directed::NullFirst,
            (_, Value::Null) => Directed::NullLast,
            (Direction { descending: true, .. }, value) => Directed::Descending(Reverse(value)),
            (_, value) => Directed::Ascending(value),
        };
        let values: Box<[_]> = values.enumerate().map(direct).collect();
        let abbreviation = match values.first() {
            None | Some(Directed::NullFirst) => 0,
            Some(Directed::Ascending(value)) => abbreviate(value.cell()),
            Some(Directed::Descending(Reverse(value))) => !abbreviate(value.cell()),
            Some(Directed::NullLast) => u64::MAX,
        };
        Ranked { abbreviation, values }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.values.iter().map(|directed| match directed {
            Directed::Ascending(value) | Directed::Descending(Reverse(value)) => value.clone(),
            Directed::NullFirst | Directed::NullLast => Value::Null,
        })
    }
}

/// A number that is the same for equal values, and never less for a greater one.
fn abbreviate(cell: Cell<'_>) -> u64 {
    let (kind, detail) = match (cell, cell.as_f64()) {
        (Cell::Null | Cell::Bool(_), _) => (0, 0),
        (_, Some(number)) if number.is_nan() => (1, u64::MAX),
        (_, Some(number)) => (1, Sortable::new(number + 0.0).0.abs_diff(i64::MIN)),
        (Cell::Str(text), _) => {
            (2, u64::from_be_bytes(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))))
        }
        _ => (3, 0),
    };
    kind << 62 | detail >> 2
}

type Counts = BTreeMap<Ranked, isize>;

/// The rows of one group. None that is inside comes after one that is outside.
#[derive(Default)]
struct Ranking {
    inside: Counts,
    outside: Counts,
    /// The number of rows inside.
    held: isize,
}

/// Changes the count of a row, though not to less than zero. Returns by how much it changed.
fn adjust(counts: &mut Counts, row: Ranked, diff: isize) -> isize {
    match counts.entry(row) {
        Entry::Occupied(entry) if *entry.get() + diff <= 0 => return -entry.remove(),
        Entry::Occupied(mut entry) => *entry.get_mut() += diff,
        Entry::Vacant(_) if diff <= 0 => return 0,
        Entry::Vacant(entry) => drop(entry.insert(diff)),
    }
    diff
}

impl Ranking {
    fn update(&mut self, row: Ranked, mut diff: isize, emit: &mut impl FnMut(&Ranked, isize)) {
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
    fn balance(&mut self, limit: isize, emit: &mut impl FnMut(&Ranked, isize)) {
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
    groups: HashMap<Hashed, Ranking>,
}

fn whole(key: &Hashed, rest: &Ranked) -> Row {
    key.row.iter().cloned().chain(rest.values()).collect()
}

impl Rankings {
    /// Takes in the updates of one time: to rows and, without one, to the limit.
    fn advance(&mut self, mut updates: Vec<(Option<Row>, isize)>, changes: &mut Vec<(Row, isize)>) {
        let raise: isize = updates.iter().filter(|(row, _)| row.is_none()).map(|(_, diff)| diff).sum();
        if raise != 0 {
            self.limit += raise;
            for (key, ranking) in &mut self.groups {
                ranking.balance(self.limit, &mut |rest, diff| changes.push((whole(key, rest), diff)));
            }
        }
        // A row may come and go at one time.
        updates.sort_by_key(|(_, diff)| *diff < 0);
        updates.into_iter().filter_map(|(row, diff)| Some((row?, diff))).for_each(|it| self.update(it, changes));
        consolidate(changes);
    }

    fn update(&mut self, (mut key, diff): (Row, isize), changes: &mut Vec<(Row, isize)>) {
        let rest = Ranked::new(key.drain(self.keys..), &self.order);
        let key = Hashed::from(key);
        let ranking = self.groups.entry_ref(&key).or_default();
        let mut emit = |rest: &Ranked, diff| changes.push((whole(&key, rest), diff));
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
    time_by_time(rows_and_limit, "FirstRows", move |updates, changes| rankings.advance(updates, changes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abbreviation_never_contradicts_the_values() {
        let numbers = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 2.0, 1e19, f64::NAN, -f64::NAN].map(Value::from);
        let integers = [i64::MIN, 0, 2, i64::MAX - 1, i64::MAX].map(Value::from);
        let texts = ["", "a", "a\0", "abcdefgh", "abcdefghi", "é"].map(Value::from);
        let others = [Value::Null, false.into(), true.into(), Value::Big("10000000000000000001".into())];
        let values = [&numbers[..], &integers, &texts, &others, &[Value::Array([].into())]].concat();
        for (descending, nulls_first) in [(false, false), (false, true), (true, false), (true, true)] {
            let rank =
                |value: &Value| Ranked::new([value.clone()].into_iter(), &[Direction { descending, nulls_first }]);
            for (a, b) in values.iter().flat_map(|a| values.iter().map(|b| (rank(a), rank(b)))) {
                assert_eq!(a.cmp(&b), a.values.cmp(&b.values), "{a:?} {b:?}");
            }
        }
    }
}
