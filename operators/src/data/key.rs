//! The hash that places keys. It is fixed: every process of a cluster must compute the same one.

use xxhash_rust::xxh3::xxh3_64;

use super::Cell;

/// Keys fall into this many groups, and a worker owns a contiguous run of them.
pub const KEY_GROUPS: usize = 1024;

/// Hashes a key of an instance. Equal values (`2` and `2.0`) hash alike.
#[inline(always)]
pub fn key_hash(instance: u32, key: Cell<'_>) -> u64 {
    let content = match key {
        Cell::Str(text) => xxh3_64(text.as_bytes()),
        Cell::Int(int) => int as u64,
        other => hash_rare(other),
    };
    mix(content ^ (u64::from(instance) << 32))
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
