//! The two large buffers that decoding a block needs, kept by each thread for its next block.
//!
//! New ones would have to be cleared, would not be in the cache, and would wander through ever more of the heap.

use std::cell::Cell;

use weir_operators::data::Marks;

use super::blocks::SHARE;

thread_local! {
    static BYTES: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static OFFSETS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

/// Whether so many bytes are about a block. Fewer should not hold a large buffer, and more should not stay.
fn is_block(len: usize) -> bool {
    (SHARE / 2..2 * SHARE).contains(&(len as u64))
}

/// `len` bytes of anything.
pub(super) fn bytes(len: usize) -> Vec<u8> {
    let spare = is_block(len).then(|| BYTES.take()).filter(|spare| spare.capacity() >= len);
    let mut bytes = spare.unwrap_or_else(|| Vec::with_capacity(len + len / 64));
    bytes.resize(len, 0);
    bytes
}

/// No marks, and room for those of `text`.
pub(super) fn marks(text: &[u8]) -> Marks {
    let spare = is_block(text.len()).then(|| OFFSETS.take()).filter(|spare| !spare.is_empty());
    Marks::within(spare.unwrap_or_else(|| Vec::with_capacity(text.len() / 5)))
}

/// Gives back bytes.
pub(super) fn keep_bytes(bytes: Vec<u8>) {
    if is_block(bytes.len()) {
        // A thread that is ending has no next block.
        _ = BYTES.try_with(|spare| spare.set(bytes));
    }
}

/// Gives back the marks of `text`.
pub(super) fn keep_marks(text: &[u8], marks: Vec<u32>) {
    if is_block(text.len()) {
        _ = OFFSETS.try_with(|spare| spare.set(marks));
    }
}
