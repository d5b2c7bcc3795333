//! A shortcut from short text keys to their slots, which needs neither probing nor a comparison of strings.
//!
//! It is a cache with one place for each hash. Of two keys with the same place, one takes the long way.

use crate::data::{Packed, Strings};

/// The most slots that the shortcut serves. More would not stay in the processor's cache.
const MOST_SLOTS: usize = 16_384;
/// So many places for each slot leave few keys to share one.
const PLACES_A_SLOT: usize = 32;
const MOST_PLACES: usize = 1 << 17;

/// What stands for the slot of a key that the shortcut does not know.
pub(super) const UNKNOWN: u32 = u32::MAX;

/// The slots of some short keys of one instance: the first that asks. Most tables never see another.
#[derive(Default)]
pub(super) struct Shortcut {
    instance: Option<u32>,
    /// For each place, the slot that took it last. Their number is a power of two.
    places: Vec<u16>,
    /// The key of each slot.
    keys: Vec<Packed>,
}

impl Shortcut {
    /// Whether it is of use to an instance, in a table with this many slots.
    pub fn serves(&mut self, instance: u32, slots: usize) -> bool {
        slots < MOST_SLOTS && *self.instance.get_or_insert(instance) == instance
    }

    /// The slot of each key, or [`UNKNOWN`].
    #[inline(never)]
    pub fn get_all(&self, strings: &Strings) -> Vec<u32> {
        let (text, places, keys) = (strings.text.as_str(), &self.places[..], &self.keys[..]);
        let mut slots = vec![UNKNOWN; strings.spans.len()];
        let Some(mask) = places.len().checked_sub(1) else { return slots };
        for (slot, &span) in slots.iter_mut().zip(strings.spans.iter()) {
            if let Some(key) = Packed::within(text, span) {
                let likely = places[key.hash(0) as usize & mask];
                *slot = std::hint::select_unpredictable(
                    keys.get(usize::from(likely)) == Some(&key),
                    likely.into(),
                    UNKNOWN,
                );
            }
        }
        slots
    }

    /// Notes the slot of a key.
    pub fn insert(&mut self, key: &str, slot: u32) {
        let Some(key) = Packed::new(key).filter(|_| (slot as usize) < MOST_SLOTS) else { return };
        if self.keys.len() <= slot as usize {
            self.keys.resize(slot as usize + 1, Packed::NONE);
            let places = (PLACES_A_SLOT * self.keys.len()).next_power_of_two().min(MOST_PLACES);
            self.places.resize(places, 0);
        }
        let mask = self.places.len() - 1;
        (self.keys[slot as usize], self.places[key.hash(0) as usize & mask]) = (key, slot as u16);
    }

    /// Forgets the key of a slot.
    pub fn remove(&mut self, slot: u32) {
        self.keys.get_mut(slot as usize).into_iter().for_each(|key| *key = Packed::NONE);
    }
}
