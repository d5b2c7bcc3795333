//! Operators that go through their input one time after another.
//!
//! A view's time is totally ordered, and only its present state is ever read. So these keep that state in plain
//! collections, and need neither a history nor their input sorted by row.

use differential_dataflow::difference::{IsZero, Semigroup};
use differential_dataflow::{AsCollection, VecCollection};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Capability, Operator};

use super::hashed::Hashed;
use super::tally::Tally;
use super::{Measure, Row};

/// Calls `logic` with all the updates of each time, once that is complete. It adds what changes to its second argument.
pub(super) fn time_by_time<'s, D: Clone + 'static, R: Clone + 'static>(
    updates: VecCollection<'s, u64, D, R>,
    name: &str,
    mut logic: impl FnMut(Vec<(D, R)>, &mut Vec<(Row, isize)>) + 'static,
) -> VecCollection<'s, u64, Row, isize> {
    let (mut waiting, mut held) = (Vec::<(D, u64, R)>::new(), None::<Capability<u64>>);
    let changes = updates.inner.unary_frontier(Pipeline, name, move |_, _| {
        move |(input, frontier), output| {
            input.for_each(|capability, updates| {
                held = held.take().into_iter().chain(capability.retain_least(0)).min_by_key(|it| *it.time());
                waiting.append(updates);
            });
            let Some(capability) = held.take_if(|it| !frontier.less_equal(it.time())) else { return };
            waiting.sort_by_key(|(_, time, _)| *time);
            let later = waiting.split_off(waiting.partition_point(|(_, time, _)| !frontier.less_equal(time)));
            let mut complete = std::mem::replace(&mut waiting, later).into_iter();
            let (mut changes, mut own) = (Vec::new(), Vec::new());
            while let Some(&(_, time, _)) = complete.as_slice().first() {
                let count = complete.as_slice().partition_point(|(_, other, _)| *other == time);
                logic(complete.by_ref().take(count).map(|(data, _, diff)| (data, diff)).collect(), &mut own);
                changes.extend(own.drain(..).map(|(row, diff)| (row, time, diff)));
            }
            output.session(&capability).give_container(&mut changes);
            held = waiting.first().map(|(_, time, _)| capability.delayed(time));
        }
    });
    changes.as_collection()
}

/// A row for each key that has a tally: the key, and the results.
pub(super) fn totals<'s>(
    tallies: VecCollection<'s, u64, Row, Tally>,
    measures: Vec<Measure>,
) -> VecCollection<'s, u64, Row, isize> {
    let mut groups = HashMap::<Hashed, Tally>::new();
    time_by_time(tallies, "Totals", move |updates, changes| {
        let shown = |key: &Hashed, tally: &Tally| -> Option<Row> {
            (!tally.is_zero()).then(|| key.row.iter().cloned().chain(tally.results(&measures)).collect())
        };
        for (key, more) in by_key(updates) {
            let (old, group) = match groups.entry(key) {
                Entry::Occupied(mut group) => {
                    let old = shown(group.key(), group.get());
                    group.get_mut().plus_equals(&more);
                    (old, group)
                }
                Entry::Vacant(place) => (None, place.insert_entry(more)),
            };
            let new = shown(group.key(), group.get());
            if new.is_none() {
                group.remove();
            }
            if old != new {
                changes.extend(old.map(|row| (row, -1)).into_iter().chain(new.map(|row| (row, 1))));
            }
        }
    })
}

fn by_key(updates: Vec<(Row, Tally)>) -> HashMap<Hashed, Tally> {
    let mut sums = HashMap::<Hashed, Tally>::with_capacity(updates.len());
    for (key, tally) in updates {
        sums.entry(key.into()).and_modify(|sum| sum.plus_equals(&tally)).or_insert(tally);
    }
    sums
}
