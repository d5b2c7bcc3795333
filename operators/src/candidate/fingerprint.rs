//! Tells events apart without building them.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::data::{Cell, Events};

/// A hash that equal events share. The order of fields, null fields, and `2` against `2.0` make no difference.
pub fn fingerprint(events: &Events<'_>, row: usize) -> u128 {
    let mut sum = 0_u128;
    events.visit(row, &mut |name, cell| sum = sum.wrapping_add(of_field(name, cell)));
    sum
}

fn of_field(name: &str, cell: Cell<'_>) -> u128 {
    if cell.is_null() { 0 } else { of_cell(cell, xxh3_64(name.as_bytes())) }
}

fn of_cell(cell: Cell<'_>, seed: u64) -> u128 {
    let hash = |kind: u64, bytes: &[u8]| xxh3_128_with_seed(bytes, seed ^ kind.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    match cell {
        Cell::Null => hash(0, &[]),
        Cell::Bool(flag) => hash(1, &[flag.into()]),
        Cell::Int(int) => hash(2, &int.to_le_bytes()),
        Cell::Float(float) => match cell.as_whole() {
            Some(int) => hash(2, &int.to_le_bytes()),
            None => hash(3, &float.to_le_bytes()),
        },
        Cell::Str(text) => hash(4, text.as_bytes()),
        Cell::Big(digits) => hash(5, digits.as_bytes()),
        Cell::Array(items) => {
            let parts = items.iter().zip(0..).map(|(item, index)| of_cell(item.cell(), index));
            hash(6, &parts.fold(0, u128::wrapping_add).to_le_bytes())
        }
        Cell::Object(fields) => {
            let parts = fields.iter().map(|(name, value)| of_field(name, value.cell()));
            hash(7, &parts.fold(0, u128::wrapping_add).to_le_bytes())
        }
    }
}
