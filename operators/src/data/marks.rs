//! Finding the items that pass a test, with the widest instructions that the processor has.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

/// Ascending offsets, which are added 64 at a time as the bits of a word.
pub struct Marks {
    /// The offsets, and then room for more.
    offsets: Vec<u32>,
    /// How many there are. Lowering it drops the last ones.
    pub len: usize,
}

impl Marks {
    /// No offsets. They will be written over what `room` holds.
    pub fn within(room: Vec<u32>) -> Marks {
        Marks { offsets: room, len: 0 }
    }

    /// Adds one offset.
    pub fn push(&mut self, offset: usize) {
        self.room()[0] = offset as u32;
        self.len += 1;
    }

    /// Adds `at` plus the index of each of `bits`. Writing a fixed number, whether or not there are so many, leaves
    /// one branch a block, which predicts well.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, at: usize, mut bits: u64) {
        let (room, count) = (self.room(), bits.count_ones() as usize);
        if packs_bytes(simd) {
            let indexes = u8x64::from_fn(simd, |index| index as u8).compress(mask8x64::from_bitmask(simd, bits));
            let groups = room.as_chunks_mut::<16>().0.iter_mut().zip(indexes.as_array().as_chunks::<16>().0);
            for (offsets, indexes) in groups.take(count.div_ceil(16).max(1)) {
                *offsets = indexes.map(|index| at as u32 + u32::from(index));
            }
        } else {
            for offsets in room.as_chunks_mut::<12>().0 {
                for offset in offsets {
                    *offset = at as u32 + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
        }
        self.len += count;
    }

    /// Drops the offsets after `last`.
    pub fn cut(&mut self, last: usize) {
        self.len -= self.offsets[..self.len].iter().rev().take_while(|&&offset| offset as usize > last).count();
    }

    /// The offsets.
    pub fn finish(mut self) -> Vec<u32> {
        self.offsets.truncate(self.len);
        self.offsets
    }

    /// Room for the marks of a block, in whole groups.
    #[inline(always)]
    fn room(&mut self) -> &mut [u32] {
        const ROOM: usize = 72;
        if self.offsets.len() < self.len + ROOM {
            self.offsets.resize(self.len + ROOM + self.len.min(2048), 0);
        }
        &mut self.offsets[self.len..][..ROOM]
    }
}

/// The index of each of `items` for which `holds`.
pub fn rows_where<T: Copy>(items: &[T], holds: impl Fn(T) -> bool) -> Vec<u32> {
    let (mut rows, (blocks, last)) = (Marks::within(Vec::new()), items.as_chunks::<64>());
    if !blocks.is_empty() {
        dispatch!(Level::new(), simd => for (index, block) in blocks.iter().enumerate() {
            let mut flags = [0; 64];
            for (flag, &item) in flags.iter_mut().zip(block) {
                *flag = holds(item).into();
            }
            rows.add(simd, 64 * index, u8x64::simd_from(simd, flags).simd_ne(0).to_bitmask());
        });
    }
    let mut rows = rows.finish();
    rows.extend(last.iter().zip(64 * blocks.len() as u32..).filter_map(|(&item, row)| holds(item).then_some(row)));
    rows
}

/// Whether no number is less than the one before it.
pub fn ascends(numbers: &[i64]) -> bool {
    let later = numbers.get(1..).unwrap_or_default();
    dispatch!(Level::new(), _simd => numbers.iter().zip(later).fold(true, |ascends, (one, next)| ascends & (one <= next)))
}

/// Whether one instruction packs the chosen bytes of a block.
#[inline(always)]
fn packs_bytes(simd: impl Simd) -> bool {
    cfg_select! {
        target_arch = "x86_64" => simd.level().as_avx512().is_some(),
        _ => { _ = simd; false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_the_set_bits_with_any_instructions() {
        let mut rng = fastrand::Rng::with_seed(3);
        let blocks: Vec<u64> = (0..200).map(|_| rng.u64(..) >> rng.u32(..64)).chain([0, !0]).collect();
        let expected = (0..64 * blocks.len() as u32).filter(|bit| blocks[*bit as usize / 64] >> (bit % 64) & 1 == 1);
        for level in [Level::new(), Level::baseline()] {
            let mut marks = Marks::within(vec![7; 100]);
            for (index, &bits) in blocks.iter().enumerate() {
                dispatch!(level, simd => marks.add(simd, 64 * index, bits));
            }
            assert_eq!(marks.finish(), expected.clone().collect::<Vec<_>>());
        }
    }
}
