//! Shared, immutable vectors: the storage under every column.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A slice of a shared vector. Cloning and slicing copy nothing.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    items: Arc<Vec<T>>,
    range: Range<usize>,
}

impl<T: Clone> Buffer<T> {
    /// The items in `range`.
    pub fn slice(&self, range: Range<usize>) -> Self {
        debug_assert!(range.end <= self.len());
        Buffer { items: self.items.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }

    /// Changes the items, in a copy if they are shared.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Vec<T>)) {
        if self.range.len() < self.items.len() {
            *self = self.to_vec().into();
        }
        edit(Arc::make_mut(&mut self.items));
        self.range = 0..self.items.len();
    }

    /// The items at `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let items = &**self;
        rows.iter().map(|&row| items[row as usize].clone()).collect()
    }
}

impl Buffer<u64> {
    /// The numbers from 0 to before `len`. Unless there are very many, they are shared with all other such buffers.
    pub fn counting(len: usize) -> Buffer<u64> {
        static SHARED: [OnceLock<Buffer<u64>>; 19] = [const { OnceLock::new() }; 19];
        let size = len.next_power_of_two();
        match SHARED.get(size.ilog2() as usize) {
            Some(shared) => shared.get_or_init(|| (0..size as u64).collect()).slice(0..len),
            None => (0..len as u64).collect(),
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items[self.range.clone()]
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(items: Vec<T>) -> Self {
        Buffer { range: 0..items.len(), items: Arc::new(items) }
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Serialize> Serialize for Buffer<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Buffer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Buffer::from)
    }
}

/// One item for each row of a batch, stored once when all rows share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Each<T> {
    /// Every row has this item.
    Same(T),
    /// An item a row.
    Rows(Buffer<T>),
}

impl<T: Clone + PartialEq> Each<T> {
    /// The item of a row.
    #[inline]
    pub fn get(&self, row: usize) -> &T {
        match self {
            Each::Same(item) => item,
            Each::Rows(items) => &items[row],
        }
    }

    /// The items of the rows in `range`.
    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Each::Same(_) => self.clone(),
            Each::Rows(items) => Each::Rows(items.slice(range)),
        }
    }

    /// The items of `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        match self {
            Each::Same(_) => self.clone(),
            Each::Rows(items) => Each::Rows(items.take(rows)),
        }
    }

    /// Joins parts, each given with its number of rows.
    pub fn concat<'a>(parts: impl Iterator<Item = (&'a Self, usize)> + Clone) -> Self
    where
        T: 'a,
    {
        match parts.clone().next() {
            Some((Each::Same(first), _))
                if parts.clone().all(|(part, _)| matches!(part, Each::Same(item) if item == first)) =>
            {
                Each::Same(first.clone())
            }
            _ => Each::Rows(parts.flat_map(|(part, len)| (0..len).map(|row| part.get(row).clone())).collect()),
        }
    }
}

impl<T: Clone + PartialEq> From<Vec<T>> for Each<T> {
    fn from(items: Vec<T>) -> Self {
        match items.first() {
            Some(first) if items.iter().all(|item| item == first) => Each::Same(first.clone()),
            _ => Each::Rows(items.into()),
        }
    }
}
