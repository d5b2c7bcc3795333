//! The keys of one operator on one worker. Each instance and key has a slot, under which its state is kept.

use hashbrown::HashTable;

use super::short::{Shortcut, UNKNOWN};
use super::timers::Armed;
use crate::data::{Batch, Cell, Column, Each, Row, Strings, Value, key_hash, rows_where};

/// A table with fewer keys than this is taken to fit in the cache.
pub(super) const CACHED_KEYS: usize = 16_384;
/// How many slots of a larger one are fetched at a time.
const FETCHED_TOGETHER: usize = 64;

/// A key, and what the facility keeps beside its state.
#[derive(Default)]
pub(super) struct Slot {
    pub instance: u32,
    pub key: Value,
    pub armed: Armed,
    /// The fields that the parameters read, from the key's latest row.
    pub scope: Option<Box<Row>>,
    pub occupied: bool,
}

#[derive(Default)]
pub(super) struct Table {
    /// Each slot with its [`tag`], so that growing the index visits no slot.
    index: HashTable<(u32, u32)>,
    shortcut: Shortcut,
    pub slots: Vec<Slot>,
    vacant: Vec<u32>,
    /// The slots that were used since the last sweep.
    active: Vec<u32>,
    /// For each slot, whether it is among those.
    is_active: Vec<bool>,
}

impl Table {
    /// The number of keys.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The slot of each row. Finding them all before any logic runs lets the cache misses overlap.
    pub fn slots_of(&mut self, batch: &Batch) -> Vec<u32> {
        match (&batch.instances, &batch.keys) {
            _ if batch.is_empty() => Vec::new(),
            (&Each::Same(instance), Column::Same(key)) => vec![self.find(instance, key.cell()); batch.len()],
            (&Each::Same(instance), Column::Str(keys)) if keys.is_dictionary() => {
                keys.by_word(|key| self.find(instance, Cell::Str(key)))
            }
            (&Each::Same(instance), Column::Str(keys)) if self.shortcut.serves(instance, self.slots.len()) => {
                self.find_short(instance, keys)
            }
            (&Each::Same(instance), Column::Str(keys)) => {
                self.find_all(keys.iter().map(|key| (instance, Cell::Str(key))))
            }
            (&Each::Same(instance), Column::Int(keys)) => {
                self.find_all(keys.iter().map(|&key| (instance, Cell::Int(key))))
            }
            (instances, keys) => self.find_all((0..batch.len()).map(|row| (*instances.get(row), keys.cell(row)))),
        }
    }

    #[inline(always)]
    fn find_all<'k>(&mut self, mut keys: impl Iterator<Item = (u32, Cell<'k>)>) -> Vec<u32> {
        if self.len() < CACHED_KEYS {
            return keys.map(|(instance, key)| self.find(instance, key)).collect();
        }
        let (mut slots, mut group) = (Vec::with_capacity(keys.size_hint().0), Vec::with_capacity(FETCHED_TOGETHER));
        loop {
            group.extend(keys.by_ref().take(FETCHED_TOGETHER).map(|(i, key)| (key_hash(i, key), i, key)));
            if group.is_empty() {
                return slots;
            }
            self.fetch(group.iter().map(|(hash, ..)| *hash));
            slots.extend(group.drain(..).map(|(hash, instance, key)| self.find_hashed(hash, instance, key)));
        }
    }

    /// Brings the likely slot of each hash into the cache. Nothing here branches on a slot, so the reads overlap.
    fn fetch(&self, hashes: impl Iterator<Item = u64>) {
        let mut likely = [0; FETCHED_TOGETHER];
        for (slot, hash) in likely.iter_mut().zip(hashes) {
            *slot = self.index.find(spread(tag(hash)), |_| true).map_or(0, |&(slot, _)| slot);
        }
        for slot in likely.map(|slot| &self.slots[slot as usize]) {
            std::hint::black_box((slot.occupied, slot.key.is_null(), slot.armed.is_some()));
        }
    }

    fn find_short(&mut self, instance: u32, keys: &Strings) -> Vec<u32> {
        let mut slots = self.shortcut.get_all(keys);
        for row in rows_where(&slots, |slot| slot == UNKNOWN) {
            let key = keys.get(row as usize);
            slots[row as usize] = self.find(instance, Cell::Str(key));
            self.shortcut.insert(key, slots[row as usize]);
        }
        if self.slots.len() < slots.len() {
            // Marking and then listing has no branch that depends on a row.
            let is_active = &mut self.is_active[..];
            slots.iter().for_each(|&slot| is_active[slot as usize] = true);
            self.active = rows_where(is_active, |is_active| is_active);
        } else {
            slots.iter().for_each(|&slot| self.activate(slot));
        }
        slots
    }

    /// The slot of a key, which is made if there is none.
    #[inline(always)]
    pub fn find(&mut self, instance: u32, key: Cell<'_>) -> u32 {
        self.find_hashed(key_hash(instance, key), instance, key)
    }

    #[inline(always)]
    fn find_hashed(&mut self, hash: u64, instance: u32, key: Cell<'_>) -> u32 {
        let same = |&(slot, _): &(u32, u32)| {
            let slot = &self.slots[slot as usize];
            slot.instance == instance
                && match (&slot.key, key) {
                    (Value::Str(own), Cell::Str(key)) => own == key,
                    (Value::Int(own), Cell::Int(key)) => *own == key,
                    (own, key) => own.cell().total_order(key).is_eq(),
                }
        };
        let slot = match self.index.find(spread(tag(hash)), same) {
            Some(&(slot, _)) => slot,
            None => self.insert(hash, instance, key),
        };
        self.activate(slot);
        slot
    }

    /// Marks a slot for the next sweep.
    #[inline]
    pub fn activate(&mut self, slot: u32) {
        if !std::mem::replace(&mut self.is_active[slot as usize], true) {
            self.active.push(slot);
        }
    }

    /// Shows `choose` the slots that were used since the last sweep, and frees those that it leaves in the list.
    pub fn sweep(&mut self, choose: impl FnOnce(&mut Vec<u32>)) {
        self.active.iter().for_each(|&index| self.is_active[index as usize] = false);
        choose(&mut self.active);
        for index in self.active.drain(..) {
            let Slot { instance, key, .. } = std::mem::take(&mut self.slots[index as usize]);
            let hash = spread(tag(key_hash(instance, key.cell())));
            if let Ok(entry) = self.index.find_entry(hash, |&(slot, _)| slot == index) {
                entry.remove();
            }
            self.shortcut.remove(index);
            self.vacant.push(index);
        }
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, instance: u32, key: Cell<'_>) -> u32 {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.is_active.push(false);
            self.slots.len() as u32 - 1
        });
        self.slots[index as usize] = Slot { instance, key: key.to_value(), occupied: true, ..Slot::default() };
        self.index.insert_unique(spread(tag(hash)), (index, tag(hash)), |&(_, tag)| spread(tag));
        index
    }
}

/// As much of a key's hash as the index keeps.
#[inline(always)]
fn tag(hash: u64) -> u32 {
    hash as u32
}

/// The hash by which the index places a tag. It looks at the lowest bits and at the highest.
#[inline(always)]
fn spread(tag: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(tag)
}
