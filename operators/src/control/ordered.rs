//! A queue in stamp order.

use std::collections::VecDeque;

use crate::data::{Stamp, StampRef};

/// Entries in stamp order. They nearly always arrive that way, so it is restored only when they do not.
#[derive(Debug)]
pub(super) struct Ordered<T> {
    pub entries: VecDeque<(Stamp, T)>,
    /// How many of the last entries have been pushed since the first one that was out of order.
    unsorted: usize,
}

impl<T> Default for Ordered<T> {
    fn default() -> Self {
        Ordered { entries: VecDeque::new(), unsorted: 0 }
    }
}

impl<T> Ordered<T> {
    /// Adds an entry, and says whether it is the first one out of order.
    pub fn push(&mut self, stamp: Stamp, item: T) -> bool {
        self.unsorted += usize::from(self.unsorted > 0 || self.entries.back().is_some_and(|(last, _)| *last > stamp));
        // Most queues never hold a second entry.
        self.entries.reserve_exact(self.entries.is_empty().into());
        self.entries.push_back((stamp, item));
        self.unsorted == 1
    }

    /// Sorts no further back than it must. Entries with one stamp keep their order.
    pub fn restore_order(&mut self) {
        let mut tail = Vec::from(self.entries.split_off(self.entries.len() - std::mem::take(&mut self.unsorted)));
        let Some(earliest) = tail.iter().map(|(stamp, _)| stamp).min() else { return };
        tail.splice(..0, self.entries.split_off(self.count_until(earliest.borrow())));
        tail.sort_by(|a, b| a.0.cmp(&b.0));
        self.entries.extend(tail);
    }

    /// Removes the last entry at or before `stamp`.
    pub fn remove(&mut self, stamp: &Stamp) {
        self.entries.remove(self.count_until(stamp.borrow()).wrapping_sub(1));
    }

    /// How many entries are at or before `stamp`.
    #[inline]
    pub fn count_until(&self, stamp: StampRef<'_>) -> usize {
        match self.entries.back() {
            Some((last, _)) if last.borrow() > stamp => self.entries.partition_point(|(at, _)| at.borrow() <= stamp),
            _ => self.entries.len(),
        }
    }
}
