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
        others(self.0).trailing_zeros() as usize / 8
    }

    /// The number that the first `count` digits spell.
    #[inline(always)]
    fn value(self, count: usize) -> u64 {
        value(self.0.unbounded_shl(64 - 8 * count as u32))
    }
}

/// The lowest bit of each byte of a word that is not the value of a digit. After one that is not ASCII, any may be set.
#[inline(always)]
fn others(word: u64) -> u64 {
    (word.wrapping_add(EACH * 0x76) | word) >> 7 & EACH
}

/// The number that the eight digits of a word spell.
#[inline(always)]
fn value(ones: u64) -> u64 {
    let tens = ones.wrapping_mul(10).wrapping_add(ones >> 8) & 0x00ff_00ff_00ff_00ff;
    let hundreds = (tens * 100 + (tens >> 16)) & 0x0000_ffff_0000_ffff;
    (hundreds & 0xffff) * 10_000 + (hundreds >> 32)
}

/// Reads the first `len` of `text` as an integer or, with `FRACTION`, as a decimal fraction. Gives the number's bits,
/// and whether [`plain`] would have read just that. It has no branch, so that a loop of it runs on many cells at once.
/// With `SHORT`, `len` is at most 8, and half of the work falls away.
#[inline(always)]
pub(super) fn whole_cell<const FRACTION: bool, const SHORT: bool>(text: &[u8; 16], len: u64) -> (u64, bool) {
    const POINT: u64 = (b'.' ^ b'0') as u64;
    let (front, back) = (Word::at(text, 0).0, Word::at(text, 8).0);
    let negative = front & 0xff == u64::from(b'-' ^ b'0');
    let (front, back) = if negative { (front >> 8 | back << 56, back >> 8) } else { (front, back) };
    let (size, first) = (len.wrapping_sub(negative.into()), front & 0xff);
    let starts_well = (first <= 9) & ((first != 0) | (size == 1) | (front >> 8 & 0xff == POINT));
    let plain = starts_well & (size.wrapping_sub(1) < EXACT_DIGITS as u64);
    // The last digit moves to the end of `low`.
    let shift = size.wrapping_neg() % 8 * 8;
    let (high, low) = if SHORT || size <= 8 {
        (0, front << shift)
    } else {
        (front << shift, back << shift | front >> 1 >> (63 - shift))
    };
    let (in_high, in_low) = (others(high), others(low));
    if !FRACTION {
        let size = u64::from(value(high) as u32) * POWERS[8] + value(low);
        return (if negative { size.wrapping_neg() } else { size }, plain & (in_high | in_low == 0));
    }
    // `unit` has a 1 where the point is, and so spells the power of ten to divide by.
    let (unit, word) = if in_low == 0 { (in_high, high) } else { (in_low, low) };
    let (point, before) = ((unit << 8).wrapping_sub(unit), unit.wrapping_sub(1));
    let one_point = ((in_high == 0) != (in_low == 0)) & (unit & before == 0) & ((word ^ (EACH * POINT)) & point == 0);
    let closed = word & !(before | point) | (word & before) << 8;
    let (high, low, scale) = if in_low == 0 { (closed, low, 1e8) } else { (high << 8, closed | high >> 56, 1.0) };
    let float = |word| f64::from(value(word) as i32);
    let size = (float(high) * 1e8 + float(low)) / (float(unit) * scale);
    (if negative { -size } else { size }.to_bits(), plain & one_point & (in_low != 1 << 56))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_cells_are_read_as_the_standard_library_reads_them() {
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut integers, mut fractions) = (0, 0);
        for _ in 0..40_000 {
            let odd = rng.u8(2..40);
            let mut byte = |_| if rng.u8(..odd) == 0 { b"..-e,\xff/:0"[rng.usize(..9)] } else { rng.u8(b'0'..=b'9') };
            let text: [u8; REACH] = std::array::from_fn(&mut byte);
            let len = rng.usize(..18);
            let cell = [&text[..len], &[b','; REACH]].concat();
            let expected = plain(&cell, 0).filter(|&(_, end)| end == len).map(|(number, _)| number);
            let written = || str::from_utf8(&text[..len]).unwrap();
            let text = text.first_chunk().unwrap();
            let (len, short) = (len as u64, len <= 8 && rng.bool());
            let read = match short {
                true => (whole_cell::<false, true>(text, len), whole_cell::<true, true>(text, len)),
                false => (whole_cell::<false, false>(text, len), whole_cell::<true, false>(text, len)),
            };
            match read {
                ((bits, true), (_, false)) => {
                    assert!(matches!(expected, Some(Cell::Int(int)) if int == bits as i64), "{}", written());
                    assert_eq!(written().parse(), Ok(bits as i64));
                    integers += 1;
                }
                ((_, false), (bits, true)) => {
                    assert!(matches!(expected, Some(Cell::Float(float)) if float.to_bits() == bits), "{}", written());
                    assert_eq!(written().parse().map(f64::to_bits), Ok(bits));
                    fractions += 1;
                }
                ((_, false), (_, false)) => assert!(expected.is_none() || len > EXACT_DIGITS as u64, "{}", written()),
                _ => panic!("{} is both", written()),
            }
        }
        assert!(integers > 5000 && fractions > 1000, "{integers} integers and {fractions} fractions");
    }
}
