//! Numbers in their everyday spelling, read eight digits at a time. Other spellings are left to the caller.

use weir_operators::data::Cell;

/// How many bytes [`plain`] looks at. It declines a number that is closer than this to the end.
pub(super) const REACH: usize = 40;

/// Up to this many digits are a whole number that a float holds exactly, so one division rounds correctly.
const EXACT_DIGITS: usize = 15;

const POWERS: [u64; 17] = {
    let mut powers = [1; 17];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

const EACH: u64 = 0x0101_0101_0101_0101;

/// Eight bytes, with the first in the lowest bits, and each digit turned into its value.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    #[inline(always)]
    fn at(bytes: &[u8], at: usize) -> Word {
        Word(bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word)) ^ (EACH * b'0' as u64))
    }

    /// How many digits it starts with.
    #[inline(always)]
    fn digits(self) -> usize {
        ((self.0.wrapping_add(EACH * 0x76) | self.0) & (EACH * 0x80)).trailing_zeros() as usize / 8
    }

    /// The number that the first `count` digits spell.
    #[inline(always)]
    fn value(self, count: usize) -> u64 {
        let ones = self.0.unbounded_shl(64 - 8 * count as u32);
        let tens = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let hundreds = (tens.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        hundreds.wrapping_mul(10_000 << 32 | 1) >> 32
    }
}

/// The value and the count of the digits, at most sixteen, that start at `at`.
#[inline(always)]
fn digits(bytes: &[u8], at: usize) -> (u64, usize) {
    let word = Word::at(bytes, at);
    match word.digits() {
        8 => {
            let low = Word::at(bytes, at + 8);
            (word.value(8) * POWERS[low.digits()] + low.value(low.digits()), 8 + low.digits())
        }
        count => (word.value(count), count),
    }
}

/// The integer or decimal fraction of up to 15 digits that starts at `start`, and where it ends. The caller looks at
/// what follows, which may be an exponent.
#[inline(always)]
pub(super) fn plain(bytes: &[u8], start: usize) -> Option<(Cell<'static>, usize)> {
    let ahead: &[u8; REACH] = bytes.get(start..)?.first_chunk()?;
    // A branch, so that loading the digits does not have to wait for the sign.
    if ahead[0] == b'-' { unsigned(&ahead[1..], start + 1, -1) } else { unsigned(ahead, start, 1) }
}

/// The number that `bytes` start with, times `sign`, and its end if they are at the offset `start`.
#[inline(always)]
fn unsigned(bytes: &[u8], start: usize, sign: i64) -> Option<(Cell<'static>, usize)> {
    let (whole, count) = digits(bytes, 0);
    if count == 0 || count > EXACT_DIGITS || bytes[0] == b'0' && count > 1 {
        return None;
    }
    if bytes[count] != b'.' {
        return Some((Cell::Int(sign * whole as i64), start + count));
    }
    let (fraction, places) = digits(bytes, count + 1);
    if places == 0 || count + places > EXACT_DIGITS {
        return None;
    }
    let size = (whole * POWERS[places] + fraction) as i64 as f64 / POWERS[places] as i64 as f64;
    Some((Cell::Float(sign as f64 * size), start + count + 1 + places))
}

/// A float in any spelling, unless it is too large for one.
pub(super) fn finite(text: &str) -> Option<Cell<'static>> {
    fast_float2::parse(text).ok().filter(|float: &f64| float.is_finite()).map(Cell::Float)
}
