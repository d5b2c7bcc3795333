//! The hash that places keys. It is fixed: every process of a cluster must compute the same one.

use xxhash_rust::xxh3::xxh3_64;

use super::{Cell, Strings, rows_where};

/// Keys fall into this many groups, and a worker owns a contiguous run of them.
pub const KEY_GROUPS: usize = 1024;

/// Hashes a key of an instance. Equal values (`2` and `2.0`) hash alike.
#[inline(always)]
pub fn key_hash(instance: u32, key: Cell<'_>) -> u64 {
    match key {
        Cell::Str(text) => Packed::new(text).map_or_else(|| hash_text(instance, text), |packed| packed.hash(instance)),
        Cell::Int(int) => of_instance(instance, int as u64),
        other => of_instance(instance, hash_rare(other)),
    }
}

#[inline(always)]
fn of_instance(instance: u32, content: u64) -> u64 {
    mix(content ^ (u64::from(instance) << 32))
}

#[inline(never)]
fn hash_text(instance: u32, text: &str) -> u64 {
    of_instance(instance, xxh3_64(text.as_bytes()))
}

/// A text of up to 15 bytes as two words, with its length in the last byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packed([u64; 2]);

impl Packed {
    const LONGEST: usize = 15;

    /// What no text is packed as.
    pub const NONE: Packed = Packed([u64::MAX; 2]);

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
            return Packed::near_end(text, start, len);
        };
        Some(Packed([u64::from_le_bytes(*low) & mask[0], u64::from_le_bytes(*high) & mask[1] | (len as u64) << 56]))
    }

    #[cold]
    #[inline(never)]
    fn near_end(text: &str, start: usize, len: usize) -> Option<Packed> {
        Packed::new(&text[start..start + len])
    }

    /// The [`key_hash`] of the text.
    #[inline(always)]
    pub fn hash(self, instance: u32) -> u64 {
        let (front, back) =
            (self.0[0] ^ 0x9E37_79B9_7F4A_7C15, self.0[1] ^ 0x2545_F491_4F6C_DD1D ^ u64::from(instance) << 32);
        let product = u128::from(front) * u128::from(back);
        product as u64 ^ (product >> 64) as u64
    }
}

impl Strings {
    /// The key group of each row.
    #[inline(never)]
    pub fn key_groups(&self, instance: u32) -> Vec<u32> {
        const LONG: u32 = u32::MAX;
        let (text, mut groups) = (self.text.as_str(), vec![LONG; self.spans.len()]);
        for (group, &span) in groups.iter_mut().zip(self.spans.iter()) {
            if let Some(packed) = Packed::within(text, span) {
                *group = key_group(packed.hash(instance));
            }
        }
        for row in rows_where(&groups, |group| group == LONG) {
            groups[row as usize] = key_group(hash_text(instance, self.get(row as usize)));
        }
        groups
    }
}

/// Hashes a key of several parts.
pub(crate) fn tuple_hash<'a>(parts: impl Iterator<Item = Cell<'a>>) -> u64 {
    parts.fold(0, |hash: u64, part| hash.rotate_left(23) ^ key_hash(0, part))
}

/// The key group of a hash. Hash tables use the lowest and the highest bits, so it is taken from the middle.
#[inline(always)]
pub fn key_group(hash: u64) -> u32 {
    (hash >> 32) as u32 % KEY_GROUPS as u32
}

/// The worker, out of `peers`, that owns a key group.
#[inline(always)]
pub fn owner(group: u32, peers: usize) -> u32 {
    group * peers as u32 / KEY_GROUPS as u32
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
    fn numbered_names_spread_evenly() {
        for prefix in ["", "S", "sensor-", "device-no-", "a name that is not short "] {
            let mut counts = [0; 4];
            for number in 0..2000 {
                counts[owner(key_group(key_hash(0, Cell::Str(&format!("{prefix}{number:04}")))), 4) as usize] += 1;
            }
            assert!(counts.iter().all(|count| (430..570).contains(count)), "{prefix}: {counts:?}");
        }
    }

    #[test]
    fn a_text_packs_and_hashes_alike_wherever_it_stands() {
        let text = "0123456789abcdef\0\0ghijklmnopqrstuvwxyz";
        let ends = |start| (start..=text.len() as u32).map(move |end| (start, end));
        let strings = Strings { text: text.to_owned().into(), spans: (0..=text.len() as u32).flat_map(ends).collect() };
        let alone: Vec<_> = strings.iter().map(|string| key_group(key_hash(3, Cell::Str(string)))).collect();
        assert_eq!(strings.key_groups(3), alone);
        for (one, &span) in strings.iter().zip(strings.spans.iter()).filter(|(one, _)| one.len() <= Packed::LONGEST) {
            assert!(strings.iter().all(|other| (Packed::within(text, span) == Packed::new(other)) == (one == other)));
        }
    }
}
