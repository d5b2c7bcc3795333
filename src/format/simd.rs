//! Looking at many bytes at once.

use wide::u8x16;

/// The `N` bytes from `at` on, with zeros past the end.
#[inline(always)]
pub(super) fn window<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
        std::array::from_fn(|offset| bytes.get(at + offset).copied().unwrap_or(0))
    }
    match bytes.get(at..at + N).and_then(<[u8]>::first_chunk) {
        Some(whole) => *whole,
        None => padded(bytes, at),
    }
}

/// A bit for each byte of `block` that equals `byte`.
#[inline(always)]
pub(super) fn matches(block: &[u8; 64], byte: u8) -> u64 {
    let lanes = block.as_chunks::<16>().0;
    let lane = |index: usize| u64::from(u8x16::from_array(lanes[index]).simd_eq(u8x16::splat(byte)).to_bitmask());
    lane(0) | lane(1) << 16 | lane(2) << 32 | lane(3) << 48
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let lane = u8x16::from_array(window(bytes, at));
        let control = lane.min(u8x16::splat(0x1f)).simd_eq(lane);
        let found = (control | lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
}

/// How many lines end in `bytes`.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
