//! Finds the rules that a row matches, at a cost that follows the matches and not the number of rules.
//!
//! All rules make the same tests, such as `symbol = ?` and `price > ?`, each with its own bounds. The equalities
//! choose a bucket by hash. Within it, the tests on one *range subject* make each rule an interval. Numbers and text
//! map to floats in a way that keeps their order but may join neighbours, so a value on the edge of an interval is
//! compared with the real bounds, as are all the tests that the index does not cover.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::{HashMap, HashTable};
use smallvec::SmallVec;

use super::intervals::{Interval, Intervals, coordinate, point};
use crate::data::{Cell, Column, Sortable, Value, rows_where, tuple_hash};
use crate::expr::Comparison;

/// Rules that differ only in the bounds of their tests. Null matches nothing, as a subject or as a bound.
#[derive(Debug)]
pub struct RuleIndex {
    layout: Layout,
    bounds: HashMap<u32, Vec<Value>>,
    buckets: HashTable<Bucket>,
    /// How many intervals start at each point. A row below the first matches nothing.
    starts: BTreeMap<Sortable, usize>,
}

/// The part that each test plays.
#[derive(Debug)]
struct Layout {
    tests: Vec<(usize, Comparison)>,
    equalities: Vec<usize>,
    /// The tests that give an interval its start and its end.
    start: Option<usize>,
    end: Option<usize>,
    /// -1 if the range subject has only upper bounds, which negating turns into lower ones; otherwise 1.
    sign: f64,
}

#[derive(Debug)]
struct Bucket {
    hash: u64,
    key: SmallVec<[Value; 1]>,
    intervals: Intervals,
}

impl Layout {
    fn new(tests: Vec<(usize, Comparison)>) -> Layout {
        let those = |kinds: &'static [Comparison]| {
            let tests = &tests;
            (0..tests.len()).filter(move |&test| kinds.contains(&tests[test].1))
        };
        let lower = || those(&[Comparison::Greater, Comparison::GreaterEqual]);
        let upper = || those(&[Comparison::Less, Comparison::LessEqual]);
        let both = lower().find_map(|low| Some((low, upper().find(|&high| tests[high].0 == tests[low].0)?)));
        let (start, end, sign) = match (both, lower().next()) {
            (Some((low, high)), _) => (Some(low), Some(high), 1.0),
            (None, Some(low)) => (Some(low), None, 1.0),
            (None, None) => (upper().next(), None, -1.0),
        };
        Layout { equalities: those(&[Comparison::Equal]).collect(), start, end, sign, tests }
    }

    fn interval(&self, bounds: &[Value]) -> Interval {
        let at = |test: Option<usize>| test.and_then(|test| coordinate(bounds[test].cell()));
        let numeric = self.start.iter().chain(&self.end).all(|&test| is_number(bounds[test].cell()));
        let start = at(self.start).map_or(f64::MIN, |at| at * self.sign);
        Interval { start, end: at(self.end).unwrap_or(f64::INFINITY), numeric }
    }

    /// Whether a number strictly inside a rule's interval, in the rule's bucket, has passed every test.
    fn is_complete(&self) -> bool {
        self.equalities.len() + self.start.iter().chain(&self.end).count() == self.tests.len()
    }

    fn passes(&self, subjects: &[Column], row: usize, bounds: &[Value]) -> bool {
        self.tests.iter().zip(bounds).all(|(&(subject, comparison), bound)| {
            let cell = subjects[subject].cell(row);
            !cell.is_null() && comparison.holds(cell, bound.cell())
        })
    }

    fn key<'a>(&self, bounds: &'a [Value]) -> impl Iterator<Item = Cell<'a>> + Clone {
        self.equalities.iter().map(|&test| bounds[test].cell())
    }
}

impl Bucket {
    fn is_for<'a>(&self, key: impl Iterator<Item = Cell<'a>>) -> bool {
        self.key.iter().zip(key).all(|(own, cell)| own.cell() == cell)
    }
}

impl RuleIndex {
    /// An index without rules. Each test compares the subject with this number to a bound.
    pub fn new(tests: Vec<(usize, Comparison)>) -> RuleIndex {
        RuleIndex {
            layout: Layout::new(tests),
            bounds: HashMap::new(),
            buckets: HashTable::new(),
            starts: BTreeMap::new(),
        }
    }

    /// Adds or replaces a rule, with a bound for each test.
    pub fn insert(&mut self, rule: u32, bounds: Vec<Value>) {
        self.remove(rule);
        if bounds.iter().any(Value::is_null) {
            return;
        }
        let (key, interval) = (self.layout.key(&bounds), self.layout.interval(&bounds));
        let hash = tuple_hash(key.clone());
        let entry = self.buckets.entry(hash, |bucket| bucket.is_for(key.clone()), |bucket| bucket.hash);
        let new = || Bucket { hash, key: key.map(Cell::to_value).collect(), intervals: Intervals::default() };
        entry.or_insert_with(new).get_mut().intervals.insert(rule, interval);
        *self.starts.entry(point(interval.start)).or_default() += 1;
        self.bounds.insert(rule, bounds);
    }

    /// Removes a rule, if it is there.
    pub fn remove(&mut self, rule: u32) {
        let Some(bounds) = self.bounds.remove(&rule) else { return };
        let (key, interval) = (self.layout.key(&bounds), self.layout.interval(&bounds));
        if let Ok(mut bucket) = self.buckets.find_entry(tuple_hash(key.clone()), |bucket| bucket.is_for(key.clone())) {
            bucket.get_mut().intervals.remove(rule, interval);
            if bucket.get().intervals.is_empty() {
                bucket.remove();
            }
        }
        let start = point(interval.start);
        match self.starts.get_mut(&start) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.starts.remove(&start)),
        }
    }

    /// Whether no rule can match.
    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    /// Calls `found` with each of `rows` and each rule that it matches: by row, and within a row by rule.
    pub fn matches(&self, subjects: &[Column], rows: Range<usize>, mut found: impl FnMut(u32, u32)) {
        let Some((lowest, _)) = self.starts.first_key_value() else { return };
        let Layout { tests, equalities, start, sign, .. } = &self.layout;
        let ranged = start.map(|test| &subjects[tests[test].0]);
        let complete = self.layout.is_complete();
        let candidates = ranged.and_then(|column| reaching(&column.slice(rows.clone()), *sign, lowest.float()));
        let candidates = candidates.unwrap_or_else(|| (0..rows.len() as u32).collect());
        let bucket_of = |row: usize| {
            let key = equalities.iter().map(|&test| subjects[tests[test].0].cell(row));
            Some((row, self.buckets.find(tuple_hash(key.clone()), |bucket| bucket.is_for(key.clone()))?))
        };
        // Finding all the buckets before searching any lets their cache misses overlap.
        let buckets: Vec<_> = candidates.iter().filter_map(|&row| bucket_of(rows.start + row as usize)).collect();
        let mut rules = Vec::new();
        for (row, bucket) in buckets {
            let cell = ranged.map_or(Cell::Int(0), |column| column.cell(row));
            let Some(at) = coordinate(cell) else { continue };
            bucket.intervals.around(at * sign, |rule, inside| {
                if complete && inside && is_number(cell) || self.layout.passes(subjects, row, &self.bounds[&rule]) {
                    rules.push(rule);
                }
            });
            rules.sort_unstable();
            rules.drain(..).for_each(|rule| found(row as u32, rule));
        }
    }
}

fn is_number(cell: Cell<'_>) -> bool {
    matches!(cell, Cell::Int(_)) || matches!(cell, Cell::Float(float) if float.is_finite())
}

/// For a column of numbers, the rows that reach the start of the loosest rule.
fn reaching(column: &Column, sign: f64, lowest: f64) -> Option<Vec<u32>> {
    match column {
        Column::Float(floats) => Some(rows_where(floats, |float| float * sign >= lowest)),
        Column::Int(ints) => Some(rows_where(ints, |int| int as f64 * sign >= lowest)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_value(rng: &mut fastrand::Rng, mixed: bool) -> Value {
        match rng.u8(..if mixed { 12 } else { 4 }) {
            0..4 => rng.i64(-4..12).into(),
            4..7 => (f64::from(rng.i32(-8..24)) / 2.0).into(),
            7 => Value::Null,
            8 => ((1 << 60) + rng.i64(0..3)).into(),
            9 => rng.bool().into(),
            _ => ["a", "b", "long prefix 1", "long prefix 2"][rng.usize(..4)].into(),
        }
    }

    #[test]
    fn finds_what_testing_every_rule_finds() {
        use Comparison::*;
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..400 {
            let kinds = [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual];
            let tests: Vec<_> = (0..rng.usize(..4)).map(|_| (rng.usize(..2), kinds[rng.usize(..6)])).collect();
            let (mut index, mut rules, mixed) = (RuleIndex::new(tests.clone()), BTreeMap::new(), rng.bool());
            for _ in 0..60 {
                let (rule, gone) = (rng.u32(..30), rng.u32(..60));
                let bounds: Vec<_> = tests.iter().map(|_| random_value(&mut rng, mixed)).collect();
                index.insert(rule, bounds.clone());
                rules.insert(rule, bounds);
                index.remove(gone);
                rules.remove(&gone);
            }
            let subjects: Vec<Column> =
                (0..2).map(|_| (0..40).map(|_| random_value(&mut rng, mixed)).collect()).collect();
            let mut found = Vec::new();
            index.matches(&subjects, 3..40, |row, rule| found.push((row, rule)));
            let passes = |row: u32, bounds: &[Value]| {
                tests.iter().zip(bounds).all(|(&(subject, comparison), bound)| {
                    let cell = subjects[subject].cell(row as usize);
                    !cell.is_null() && !bound.is_null() && comparison.holds(cell, bound.cell())
                })
            };
            let pairs = (3..40).flat_map(|row| rules.keys().map(move |&rule| (row, rule)));
            let expected: Vec<_> = pairs.filter(|(row, rule)| passes(*row, &rules[rule])).collect();
            assert_eq!(found, expected, "{tests:?}");
        }
    }
}
