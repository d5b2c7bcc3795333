//! Sums without rounding, so that taking a number out again leaves no trace, and order makes no difference.

use serde::{Deserialize, Serialize};

/// The bits in a digit. A term has room for 2^58 floats at any offset within one.
const DIGIT_BITS: i32 = 16;
/// The digits that are rounded to a float. The others only break a tie.
const ROUNDED_DIGITS: usize = 7;

/// A sum of floats and integers.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Exact {
    /// Places, ascending, each with a multiple of 2^(16 * place) that is not zero. Nothing is carried between them.
    terms: Vec<(i32, i128)>,
    /// How many positive and negative infinities there are. A NaN counts as one of each.
    infinities: [i64; 2],
}

/// A finite float as a whole number and a power of two.
#[inline]
fn split(float: f64) -> (i128, i32) {
    let (field, fraction) = ((float.to_bits() >> 52 & 0x7FF) as i32, float.to_bits() & ((1 << 52) - 1));
    let whole = i128::from(if field == 0 { fraction } else { fraction | 1 << 52 });
    (if float < 0.0 { -whole } else { whole }, field.max(1) - 1075)
}

/// `float * 2^exponent`.
fn scale(mut float: f64, mut exponent: i32) -> f64 {
    while exponent != 0 {
        let step = exponent.clamp(-960, 960);
        float *= f64::from_bits(((1023 + step) as u64) << 52);
        exponent -= step;
    }
    float
}

impl Exact {
    /// Adds `times * whole * 2^exponent`.
    #[inline]
    pub fn add(&mut self, whole: i128, exponent: i32, times: i64) {
        let (place, amount) = (exponent.div_euclid(DIGIT_BITS), whole << exponent.rem_euclid(DIGIT_BITS));
        let amount = amount.wrapping_mul(times.into());
        let index = self.terms.iter().position(|(known, _)| *known >= place).unwrap_or(self.terms.len());
        match self.terms.get_mut(index).filter(|(known, _)| *known == place) {
            Some((_, term)) if term.wrapping_add(amount) == 0 => drop(self.terms.remove(index)),
            Some((_, term)) => *term = term.wrapping_add(amount),
            None if amount == 0 => {}
            None => self.terms.insert(index, (place, amount)),
        }
    }

    /// Adds a float that many times.
    #[inline]
    pub fn add_float(&mut self, float: f64, times: i64) {
        if float.is_finite() {
            let (whole, exponent) = split(float);
            self.add(whole, exponent, times);
        } else {
            self.infinities[0] += times * i64::from(float != f64::NEG_INFINITY);
            self.infinities[1] += times * i64::from(float != f64::INFINITY);
        }
    }

    /// Adds the square of a float that many times, if it is finite.
    pub fn add_square(&mut self, float: f64, times: i64) {
        if float.is_finite() {
            let (whole, exponent) = split(float);
            self.add((whole * whole) & ((1 << 53) - 1), 2 * exponent, times);
            self.add((whole * whole) >> 53, 2 * exponent + 53, times);
        }
    }

    /// Adds another sum.
    pub fn absorb(&mut self, other: &Exact) {
        other.terms.iter().for_each(|&(place, term)| self.add(term, place * DIGIT_BITS, 1));
        self.infinities = [0, 1].map(|sign| self.infinities[sign] + other.infinities[sign]);
    }

    /// The sum, if only integers are in it.
    pub fn whole(&self) -> i128 {
        self.terms.first().map_or(0, |(_, term)| *term)
    }

    /// The float nearest to the sum.
    pub fn round(&self) -> f64 {
        match self.infinities {
            [0, 0] => {}
            [_, 0] => return f64::INFINITY,
            [0, _] => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let (sign, digits) = self.magnitude();
        let (lower, upper) = digits.split_at(digits.len().saturating_sub(ROUNDED_DIGITS));
        let Some(&(place, _)) = upper.first() else { return 0.0 };
        let window = upper.iter().rev().fold(0, |window, (_, digit)| window << DIGIT_BITS | digit);
        let tie_breaker = i128::from(lower.iter().any(|(_, digit)| *digit != 0));
        scale((sign * (window | tie_breaker)) as f64, place * DIGIT_BITS)
    }

    /// `count` times the sum of squared distances from the mean, if this is the sum of `count` numbers.
    pub fn spread(&self, squares: &Exact, count: i64) -> f64 {
        if self.infinities != [0, 0] {
            return f64::NAN;
        }
        let (mut spread, (_, digits)) = (Exact::default(), self.magnitude());
        squares.magnitude().1.iter().for_each(|&(place, digit)| spread.add(digit, place * DIGIT_BITS, count));
        for (own_place, own) in &digits {
            digits.iter().for_each(|(place, digit)| spread.add(own * digit, (own_place + place) * DIGIT_BITS, -1));
        }
        spread.round()
    }

    /// The sign, and the digits of the absolute value with their places, from the lowest to the highest that is not 0.
    fn magnitude(&self) -> (i128, Vec<(i32, i128)>) {
        [1, -1].into_iter().find_map(|sign| Some((sign, self.digits(sign)?))).unwrap_or_default()
    }

    /// The digits of the sum times `sign`; none if that is negative.
    fn digits(&self, sign: i128) -> Option<Vec<(i32, i128)>> {
        let (mut terms, mut digits, mut carry) = (self.terms.iter().peekable(), Vec::new(), 0_i128);
        let mut place = terms.peek().map_or(0, |(place, _)| *place);
        while terms.peek().is_some() || !matches!(carry, 0 | -1) {
            let term = terms.next_if(|(own, _)| *own == place).map_or(0, |(_, term)| term.wrapping_mul(sign));
            carry = carry.wrapping_add(term);
            digits.push((place, carry & ((1 << DIGIT_BITS) - 1)));
            (place, carry) = (place + 1, carry >> DIGIT_BITS);
        }
        while digits.pop_if(|(_, digit)| *digit == 0).is_some() {}
        (carry == 0).then_some(digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(floats: &[f64]) -> Exact {
        let mut sum = Exact::default();
        floats.iter().for_each(|&float| sum.add_float(float, 1));
        sum
    }

    #[test]
    fn two_floats_round_as_the_processor_rounds_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let a = f64::from_bits(rng.u64(..) >> (12 * u32::from(rng.u8(..20) == 0)));
            let b = a * (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-70..70));
            let (found, expected) = (sum(&[a, b]).round(), a + b);
            assert!(found == expected || found.is_nan() && expected.is_nan(), "{a:e} + {b:e} gave {found:e}");
        }
    }

    #[test]
    fn what_is_taken_out_leaves_nothing_behind() {
        let floats = [1e300, 0.1, -1e300, f64::NAN, 5e-324, f64::INFINITY];
        assert_eq!(sum(&floats[..3]).round(), 0.1);
        assert_eq!(sum(&[2_f64.powi(53), 1.0, 1e-200]).round(), 2_f64.powi(53) + 2.0);
        let mut all = sum(&floats);
        floats.iter().for_each(|&float| all.add_float(float, -1));
        assert_eq!(all, Exact::default());
    }

    #[test]
    fn the_spread_of_large_numbers_is_exact() {
        let (floats, mut squares) = ([1e15 + 1.0, 1e15 + 3.0, 1e15 + 5.0], Exact::default());
        floats.iter().for_each(|&float| squares.add_square(float, 1));
        assert_eq!(sum(&floats).spread(&squares, 3), 24.0);
    }
}
