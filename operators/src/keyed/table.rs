//! The states of one operator on one worker, found by instance and key.

use hashbrown::HashTable;

use super::timers::Armed;
use crate::data::{Batch, Cell, Column, Each, Row, Value, key_hash};

/// The state of one key, and what the facility keeps beside it.
#[derive(Default)]
pub(super) struct Slot<S> {
    pub instance: u32,
    pub key: Value,
    pub state: S,
    pub armed: Armed,
    /// The fields that the parameters read, from the key's latest row.
    pub scope: Option<Box<Row>>,
    pub occupied: bool,
    /// Whether it is in [`Table::active`].
    active: bool,
}

#[derive(Default)]
pub(super) struct Table<S> {
    index: HashTable<u32>,
    pub slots: Vec<Slot<S>>,
    vacant: Vec<u32>,
    /// The slots that were used since the last sweep.
    active: Vec<u32>,
}

impl<S: Default> Table<S> {
    /// The number of keys.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The slot of each row. Finding them all before any logic runs lets the cache misses overlap.
    pub fn slots_of(&mut self, batch: &Batch) -> Vec<u32> {
        match (&batch.instances, &batch.keys) {
            _ if batch.is_empty() => Vec::new(),
            (&Each::Same(instance), Column::Same(key)) => vec![self.find(instance, key.cell()); batch.len()],
            (&Each::Same(instance), Column::Str(keys)) => {
                keys.iter().map(|key| self.find(instance, Cell::Str(key))).collect()
            }
            (&Each::Same(instance), Column::Int(keys)) => {
                keys.iter().map(|&key| self.find(instance, Cell::Int(key))).collect()
            }
            (instances, keys) => (0..batch.len()).map(|row| self.find(*instances.get(row), keys.cell(row))).collect(),
        }
    }

    /// The slot of a key, which is made if there is none.
    #[inline(always)]
    pub fn find(&mut self, instance: u32, key: Cell<'_>) -> u32 {
        let hash = key_hash(instance, key);
        let same = |&slot: &u32| {
            let slot = &self.slots[slot as usize];
            slot.instance == instance && slot.key.cell() == key
        };
        let slot = match self.index.find(hash, same) {
            Some(&slot) => slot,
            None => self.insert(hash, instance, key),
        };
        self.activate(slot);
        slot
    }

    /// Marks a slot for the next sweep.
    #[inline]
    pub fn activate(&mut self, slot: u32) {
        if !self.slots[slot as usize].active {
            self.slots[slot as usize].active = true;
            self.active.push(slot);
        }
    }

    /// Visits the slots that were used since the last sweep, and frees those that `keep` refuses.
    pub fn sweep(&mut self, mut keep: impl FnMut(&mut S) -> bool) {
        for index in self.active.drain(..) {
            let slot = &mut self.slots[index as usize];
            slot.active = false;
            if !keep(&mut slot.state) {
                let Slot { instance, key, .. } = std::mem::take(slot);
                if let Ok(entry) = self.index.find_entry(key_hash(instance, key.cell()), |&slot| slot == index) {
                    entry.remove();
                }
                self.vacant.push(index);
            }
        }
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, instance: u32, key: Cell<'_>) -> u32 {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.slots.len() as u32 - 1
        });
        self.slots[index as usize] = Slot { instance, key: key.to_value(), occupied: true, ..Slot::default() };
        let rehash = |&slot: &u32| key_hash(self.slots[slot as usize].instance, self.slots[slot as usize].key.cell());
        self.index.insert_unique(hash, index, rehash);
        index
    }
}
