//! Looking at many bytes at once, with the widest instructions that the processor has.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};

/// The `N` bytes from `at` on, unless the end comes first.
#[inline(always)]
pub(super) fn ahead<const N: usize>(bytes: &[u8], at: usize) -> Option<&[u8; N]> {
    bytes.get(at..at + N)?.first_chunk()
}

/// The `N` bytes from `at` on, with zeros past the end.
#[inline(always)]
pub(super) fn window<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    match ahead(bytes, at) {
        Some(whole) => *whole,
        None => padded(bytes, at),
    }
}

/// A [`window`] that reaches past the end.
#[cold]
fn padded<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|offset| bytes.get(at + offset).copied().unwrap_or(0))
}

/// A [`window`] as a vector. Choosing between vectors, and not between arrays, keeps the bytes out of memory.
#[inline(always)]
pub(super) fn vector<S: Simd, V: SimdFrom<[u8; N], S>, const N: usize>(simd: S, bytes: &[u8], at: usize) -> V {
    match ahead(bytes, at) {
        Some(&whole) => V::simd_from(simd, whole),
        None => V::simd_from(simd, padded(bytes, at)),
    }
}

/// The 64 bytes from `at` on, with zeros past the end.
#[inline(always)]
pub(super) fn block<S: Simd>(simd: S, bytes: &[u8], at: usize) -> u8x64<S> {
    vector::<S, _, 64>(simd, bytes, at)
}

/// A bit for each byte of `block` that equals `byte`.
#[inline(always)]
pub(super) fn matches<S: Simd>(block: u8x64<S>, byte: u8) -> u64 {
    block.simd_eq(byte).to_bitmask()
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    // Strings are short, so the instructions that need no detection serve best.
    dispatch!(Level::baseline(), simd => loop {
        let lane = u8x16::simd_from(simd, window(bytes, at));
        let found = (lane.simd_le(0x1f) | lane.simd_eq(b'"') | lane.simd_eq(b'\\')).to_bitmask();
        if found != 0 {
            break at + found.trailing_zeros() as usize;
        }
        at += 16;
    })
}

/// How many lines end in `bytes`.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    let (blocks, last) = bytes.as_chunks();
    let mut lines = last.iter().filter(|&&byte| byte == b'\n').count() as u64;
    dispatch!(Level::new(), simd => for &block in blocks {
        lines += u64::from(matches(u8x64::simd_from(simd, block), b'\n').count_ones());
    });
    lines
}
