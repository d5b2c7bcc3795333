//! A shortcut from short text keys to their slots, which needs neither the full hash nor a comparison of strings.

use hashbrown::HashTable;

use crate::data::Strings;

/// The most keys that the shortcut knows. More would not stay in the cache.
const MOST_KEYS: usize = 16_384;

/// A text of up to 15 bytes, with its length in the last byte.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Packed([u64; 2]);

impl Packed {
    /// Packs the first `len` of `bytes`, if they are few enough.
    #[inline(always)]
    pub fn new(bytes: &[u8], len: usize) -> Option<Packed> {
        if len > 15 {
            return None;
        }
        let word =
            bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)));
        let word = u128::from_le_bytes(word) & ((1 << (8 * len)) - 1) | (len as u128) << 120;
        Some(Packed([word as u64, (word >> 64) as u64]))
    }

    /// The key of each row, if it is short.
    #[inline(always)]
    pub fn each(keys: &Strings) -> impl ExactSizeIterator<Item = Option<Packed>> {
        let text = keys.text.as_bytes();
        keys.spans.iter().map(move |&(start, end)| Packed::new(&text[start as usize..], (end - start) as usize))
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        let product = u128::from(self.0[0] ^ 0x9E37_79B9_7F4A_7C15) * u128::from(self.0[1] ^ 0x2545_F491_4F6C_DD1D);
        product as u64 ^ (product >> 64) as u64
    }
}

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

    /// Adds a key that it does not know.
    pub fn insert(&mut self, key: Packed, slot: u32) {
        self.0.insert_unique(key.hash(), (key, slot), |(key, _)| key.hash());
    }

    pub fn remove(&mut self, key: &str) {
        if let Some(key) = Packed::new(key.as_bytes(), key.len())
            && let Ok(entry) = self.0.find_entry(key.hash(), |(known, _)| *known == key)
        {
            entry.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_sees_exactly_the_key() {
        assert!(Packed::new(b"ab", 2) == Packed::new(b"ab and all that follows", 2));
        assert!(Packed::new(b"ab", 2) != Packed::new(b"ab\0", 3));
        assert!(Packed::new(b"0123456789abcde", 15) != Packed::new(b"0123456789abcdX", 15));
        assert!(Packed::new(b"0123456789abcdef", 16).is_none());
    }
}
