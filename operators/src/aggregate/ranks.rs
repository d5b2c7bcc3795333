//! Exact percentiles of numbers that come and go.
//!
//! The numbers are kept in two sorted halves that meet at the percentile last asked for, so that asking after every
//! number costs a logarithm and not a sort.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use crate::data::Sortable;

/// A bag of numbers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ranks {
    lower: Half,
    upper: Half,
}

/// How often each number is there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Half {
    counts: BTreeMap<Sortable, usize>,
    len: usize,
}

impl Half {
    fn insert(&mut self, key: Sortable) {
        *self.counts.entry(key).or_default() += 1;
        self.len += 1;
    }

    fn remove(&mut self, key: Sortable) -> Option<Sortable> {
        let Entry::Occupied(mut count) = self.counts.entry(key) else { return None };
        *count.get_mut() -= 1;
        if *count.get() == 0 {
            count.remove();
        }
        self.len -= 1;
        Some(key)
    }

    fn least(&self) -> Option<Sortable> {
        self.counts.keys().next().copied()
    }

    fn greatest(&self) -> Option<Sortable> {
        self.counts.keys().next_back().copied()
    }
}

impl Ranks {
    pub fn insert(&mut self, number: f64) {
        let key = Sortable::new(number);
        if self.lower.greatest().is_some_and(|greatest| key < greatest) { &mut self.lower } else { &mut self.upper }
            .insert(key);
    }

    pub fn remove(&mut self, number: f64) {
        let key = Sortable::new(number);
        self.lower.remove(key).or_else(|| self.upper.remove(key));
    }

    /// The number that is `percent` of the way through them in order, interpolated; none if there are none.
    pub fn percentile(&mut self, percent: f64) -> Option<f64> {
        let rank = (self.lower.len + self.upper.len).checked_sub(1)? as f64 * percent / 100.0;
        while self.lower.len > rank as usize + 1 {
            self.upper.insert(self.lower.remove(self.lower.greatest()?)?);
        }
        while self.lower.len < rank as usize + 1 {
            self.lower.insert(self.upper.remove(self.upper.least()?)?);
        }
        let below = self.lower.greatest()?.float();
        let above = self.upper.least().filter(|_| rank.fract() > 0.0).map(Sortable::float);
        Some(above.map_or(below, |above| below + (above - below) * rank.fract()))
    }
}
