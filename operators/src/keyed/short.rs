//! A shortcut from short text keys to their slots, which needs neither the full hash nor a comparison of strings.

use hashbrown::HashTable;

use crate::data::Packed;

/// The most keys that the shortcut knows. More would not stay in the cache.
const MOST_KEYS: usize = 16_384;

/// The slots of some short keys of instance 0.
#[derive(Default)]
pub(super) struct Shortcut(HashTable<(Packed, u32)>);

impl Shortcut {
    /// Whether it is of use to a table with this many keys.
    pub fn serves(keys: usize) -> bool {
        keys < MOST_KEYS
    }

    #[inline(always)]
    pub fn get(&self, key: Packed) -> Option<u32> {
        self.0.find(key.hash(), |(known, _)| *known == key).map(|(_, slot)| *slot)
    }

    /// Adds a key, unless it knows it.
    pub fn insert(&mut self, key: Packed, slot: u32) {
        self.0.entry(key.hash(), |(known, _)| *known == key, |(key, _)| key.hash()).or_insert((key, slot));
    }

    pub fn remove(&mut self, key: &str) {
        if let Some(key) = Packed::new(key)
            && let Ok(entry) = self.0.find_entry(key.hash(), |(known, _)| *known == key)
        {
            entry.remove();
        }
    }
}
