//! A value for each of some instances.
//!
//! Rules are numbered as they are created, so neighbours share a page. That takes half the room of a hash table, and
//! a look-up misses the cache once. A page goes with its last value, so memory does not follow the highest number.

use hashbrown::HashMap;

use crate::data::Value;

/// How many instances share a page.
const PAGE: u32 = 16;

#[derive(Debug, Default)]
pub(super) struct ByInstance(HashMap<u32, Box<[Option<Value>; PAGE as usize]>>);

impl ByInstance {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, instance: u32) -> Option<&Value> {
        self.0.get(&(instance / PAGE))?[(instance % PAGE) as usize].as_ref()
    }

    pub fn set(&mut self, instance: u32, value: Option<Value>) {
        let page = self.0.entry(instance / PAGE).or_default();
        page[(instance % PAGE) as usize] = value;
        if page.iter().all(Option::is_none) {
            self.0.remove(&(instance / PAGE));
        }
    }

    /// The instances that have a value, in no particular order.
    pub fn instances(&self) -> impl Iterator<Item = u32> {
        let all = self.0.keys().flat_map(|page| (0..PAGE).map(move |place| page * PAGE + place));
        all.filter(|&instance| self.get(instance).is_some())
    }
}
