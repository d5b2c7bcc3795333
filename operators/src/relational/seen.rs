//! The values that a group's aggregates of distinct values have had.
//!
//! Such aggregates often differ only in a `FILTER`, so a value is kept once, with a bit for each that has had it.

use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{Cell, Value, key_hash};

/// How many aggregates share an entry.
const BITS: usize = u32::BITS as usize;

/// A value, and those of some aggregates that have had it.
struct Entry {
    value: Value,
    /// Which aggregates the bits are for: the first so many, the next, and so on.
    word: u32,
    bits: u32,
}

/// It is saved as pairs of an aggregate's index and a value.
#[derive(Default)]
pub(super) struct Seen(HashTable<Entry>);

impl Seen {
    /// Notes that an aggregate has had a value, and says whether that is the first time.
    #[inline]
    pub fn insert(&mut self, aggregate: usize, cell: Cell<'_>) -> bool {
        let (word, bit) = ((aggregate / BITS) as u32, 1 << (aggregate % BITS));
        let hash = key_hash(word, cell);
        if let Some(entry) = self.0.find_mut(hash, |entry| entry.value.cell() == cell && entry.word == word) {
            let is_new = entry.bits & bit == 0;
            entry.bits |= bit;
            return is_new;
        }
        let entry = Entry { value: cell.to_value(), word, bits: bit };
        self.0.insert_unique(hash, entry, |entry| key_hash(entry.word, entry.value.cell()));
        true
    }
}

impl Serialize for Seen {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pairs = self.0.iter().flat_map(|Entry { value, word, bits }| {
            (0..BITS).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| (*word as usize * BITS + bit, value))
        });
        pairs.collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Seen {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Seen, D::Error> {
        let (pairs, mut seen) = (Vec::<(usize, Value)>::deserialize(deserializer)?, Seen::default());
        pairs.iter().for_each(|(aggregate, value)| _ = seen.insert(*aggregate, value.cell()));
        Ok(seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_set_of_pairs_also_after_saving() {
        let (mut rng, mut seen, mut plain) = (fastrand::Rng::with_seed(8), Seen::default(), hashbrown::HashSet::new());
        for step in 0..3000 {
            let number = rng.i32(0..20);
            let value =
                [number.into(), f64::from(number).into(), Value::from(number.to_string())][rng.usize(..3)].clone();
            let aggregate = rng.usize(..70);
            assert_eq!(seen.insert(aggregate, value.cell()), plain.insert((aggregate, value)));
            if step % 500 == 0 {
                seen = postcard::from_bytes(&postcard::to_stdvec(&seen).unwrap()).unwrap();
            }
        }
    }
}
