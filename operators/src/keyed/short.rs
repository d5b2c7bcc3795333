//! A shortcut from short text keys to their slots, which needs neither the full hash nor a comparison of strings.

use hashbrown::HashTable;

use crate::data::Packed;

/// The most keys that the shortcut knows. More would not stay in the cache.
const MOST_KEYS: usize = 16_384;

/// The slots of some short keys of one instance: the first that asks. Most tables never see another.
#[derive(Default)]
pub(super) struct Shortcut {
    instance: Option<u32>,
    slots: HashTable<(Packed, u32)>,
}

impl Shortcut {
    /// Whether it is of use to an instance, in a table with this many keys.
    pub fn serves(&mut self, instance: u32, keys: usize) -> bool {
        if keys >= MOST_KEYS {
            // An empty one costs nothing when keys are freed.
            self.slots.clear();
        }
        keys < MOST_KEYS && *self.instance.get_or_insert(instance) == instance
    }

    #[inline(always)]
    pub fn get(&self, key: Packed) -> Option<u32> {
        self.slots.find(key.hash(), |(known, _)| *known == key).map(|(_, slot)| *slot)
    }

    /// Adds a key, unless it knows it.
    pub fn insert(&mut self, key: Packed, slot: u32) {
        self.slots.entry(key.hash(), |(known, _)| *known == key, |(key, _)| key.hash()).or_insert((key, slot));
    }

    pub fn remove(&mut self, key: &str) {
        if let Some(key) = Packed::new(key)
            && let Ok(entry) = self.slots.find_entry(key.hash(), |(known, _)| *known == key)
        {
            entry.remove();
        }
    }
}
