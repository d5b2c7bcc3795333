//! The hash that places keys. It is fixed: every process of a cluster must compute the same one.

use xxhash_rust::xxh3::xxh3_64;

use super::{Cell, Strings};

/// Keys fall into this many groups, and a worker owns a contiguous run of them.
pub const KEY_GROUPS: usize = 1024;

/// Hashes a key of an instance. Equal values (`2` and `2.0`) hash alike.
#[inline(always)]
pub fn key_hash(instance: u32, key: Cell<'_>) -> u64 {
    let content = match key {
        Cell::Str(text) => Packed::new(text).map_or_else(|| xxh3_64(text.as_bytes()), Packed::hash),
        Cell::Int(int) => int as u64,
        other => hash_rare(other),
    };
    of_instance(instance, content)
}

#[inline(always)]
fn of_instance(instance: u32, content: u64) -> u64 {
    mix(content ^ (u64::from(instance) << 32))
}

/// A text of up to 15 bytes as two words, with its length in the last byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packed([u64; 2]);

impl Packed {
    const LONGEST: usize = 15;

    /// Packs a text, if it is short enough.
    #[inline]
    pub fn new(text: &str) -> Option<Packed> {
        let (bytes, len) = (text.as_bytes(), text.len());
        // Two loads that overlap cover any length from that of one to that of both.
        let words = if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
            [u64::from_le_bytes(first), u64::from_le_bytes(last).unbounded_shr(8 * 16_usize.checked_sub(len)? as u32)]
        } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
            [u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4)), 0]
        } else {
            [bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)), 0]
        };
        (len <= Packed::LONGEST).then_some(Packed([words[0], words[1] | (len as u64) << 56]))
    }

    /// Packs a span of a text. It loads what follows too, and so needs no branch on the length.
    #[inline(always)]
    pub fn within(text: &str, (start, end): (u32, u32)) -> Option<Packed> {
        const MASKS: [[u64; 2]; Packed::LONGEST + 1] = {
            let (mut masks, mut len) = ([[0; 2]; Packed::LONGEST + 1], 0);
            while len < masks.len() {
                let mask: u128 = (1 << (8 * len)) - 1;
                masks[len] = [mask as u64, (mask >> 64) as u64];
                len += 1;
            }
            masks
        };
        let (start, len) = (start as usize, (end - start) as usize);
        let mask = MASKS.get(len)?;
        let Some(([low, high], _)) = text.as_bytes().get(start..start + 16).map(<[u8]>::as_chunks) else {
            std::hint::cold_path();
            return Packed::new(&text[start..start + len]);
        };
        Some(Packed([u64::from_le_bytes(*low) & mask[0], u64::from_le_bytes(*high) & mask[1] | (len as u64) << 56]))
    }

    /// A hash of the text alone.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let product = u128::from(self.0[0] ^ 0x9E37_79B9_7F4A_7C15) * u128::from(self.0[1] ^ 0x2545_F491_4F6C_DD1D);
        product as u64 ^ (product >> 64) as u64
    }
}

impl Strings {
    /// The [`key_hash`] of each row.
    #[inline(always)]
    pub fn key_hashes(&self, instance: u32) -> impl ExactSizeIterator<Item = u64> {
        let text = self.text.as_str();
        let long = |(start, end): (u32, u32)| xxh3_64(&text.as_bytes()[start as usize..end as usize]);
        let content = move |span| Packed::within(text, span).map_or_else(|| long(span), Packed::hash);
        self.spans.iter().map(move |&span| of_instance(instance, content(span)))
    }
}

/// Hashes a key of several parts.
pub(crate) fn tuple_hash<'a>(parts: impl Iterator<Item = Cell<'a>>) -> u64 {
    parts.fold(0, |hash: u64, part| hash.rotate_left(23) ^ key_hash(0, part))
}

/// The worker, out of `peers`, that owns the key group of a hash.
#[inline]
pub fn owner(hash: u64, peers: usize) -> usize {
    // Hash tables use the lowest and the highest bits, so groups take theirs from the middle.
    (hash >> 32) as usize % KEY_GROUPS * peers / KEY_GROUPS
}

fn hash_rare(key: Cell<'_>) -> u64 {
    match key {
        Cell::Null => 0,
        Cell::Bool(b) => 1 + u64::from(b),
        Cell::Float(f) if f.is_nan() => 3,
        Cell::Float(f) => key.as_whole().map_or(f.to_bits(), |int| int as u64),
        Cell::Int(int) => int as u64,
        Cell::Str(text) | Cell::Big(text) => xxh3_64(text.as_bytes()),
        Cell::Array(items) => items.iter().fold(4, |hash, item| mix(hash ^ key_hash(0, item.cell()))),
        Cell::Object(fields) => fields.iter().fold(5, |hash: u64, (name, value)| {
            hash.wrapping_add(mix(xxh3_64(name.as_bytes()) ^ key_hash(0, value.cell())))
        }),
    }
}

#[inline]
fn mix(bits: u64) -> u64 {
    let product = u128::from(bits ^ 0x2545_F491_4F6C_DD1D) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_packs_and_hashes_alike_wherever_it_stands() {
        let text = "0123456789abcdef\0\0ghijklmnopqrstuvwxyz";
        let ends = |start| (start..=text.len() as u32).map(move |end| (start, end));
        let strings = Strings { text: text.to_owned().into(), spans: (0..=text.len() as u32).flat_map(ends).collect() };
        let alone: Vec<_> = strings.iter().map(|string| key_hash(3, Cell::Str(string))).collect();
        assert_eq!(strings.key_hashes(3).collect::<Vec<_>>(), alone);
        for (one, &span) in strings.iter().zip(strings.spans.iter()).filter(|(one, _)| one.len() <= Packed::LONGEST) {
            assert!(strings.iter().all(|other| (Packed::within(text, span) == Packed::new(other)) == (one == other)));
        }
    }
}
