//! Numbers in their everyday spelling, read eight digits at a time. Other spellings are left to the caller.

use weir_operators::data::Cell;

use super::simd::window;

const POWERS: [u64; 17] = {
    let mut powers = [1; 17];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Up to this many digits are a whole number that a float holds exactly, so one division rounds correctly.
const EXACT_DIGITS: usize = 15;

/// The value and the count of the digits, at most eight, that start at `at`.
#[inline(always)]
fn eight_digits(bytes: &[u8], at: usize) -> (u64, usize) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let word = u64::from_le_bytes(window(bytes, at)) ^ (EACH * b'0' as u64);
    let others = (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80);
    let count = others.trailing_zeros() / 8;
    let ones = word.unbounded_shl(64 - 8 * count);
    let tens = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let hundreds = (tens.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (hundreds.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

/// The value and the count of the digits, at most sixteen, that start at `at`.
#[inline(always)]
fn digits(bytes: &[u8], at: usize) -> (u64, usize) {
    match eight_digits(bytes, at) {
        (high, 8) => {
            let (low, count) = eight_digits(bytes, at + 8);
            (high * POWERS[count] + low, 8 + count)
        }
        short => short,
    }
}

/// The integer or decimal fraction of up to 15 digits that starts at `start`, and where it ends. The caller looks at
/// what follows, which may be an exponent.
#[inline(always)]
pub(super) fn plain(bytes: &[u8], start: usize) -> Option<(Cell<'static>, usize)> {
    let negative = *bytes.get(start)? == b'-';
    let first = start + usize::from(negative);
    let (whole, count) = digits(bytes, first);
    if !(1..=EXACT_DIGITS).contains(&count) || (count > 1) & (bytes[first] == b'0') {
        return None;
    }
    let point = first + count;
    if bytes.get(point) != Some(&b'.') {
        return Some((Cell::Int(if negative { -(whole as i64) } else { whole as i64 }), point));
    }
    let (fraction, places) = digits(bytes, point + 1);
    if places == 0 || count + places > EXACT_DIGITS {
        return None;
    }
    let size = (whole * POWERS[places] + fraction) as i64 as f64 / POWERS[places] as i64 as f64;
    Some((Cell::Float(if negative { -size } else { size }), point + 1 + places))
}

/// A float in any spelling, unless it is too large for one.
pub(super) fn finite(text: &str) -> Option<Cell<'static>> {
    fast_float2::parse(text).ok().filter(|float: &f64| float.is_finite()).map(Cell::Float)
}
