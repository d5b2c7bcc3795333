//! Floats as keys that are quick to compare.

/// A float as an integer in the order of [`f64::total_cmp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) struct Sortable(pub i64);

impl Sortable {
    pub fn new(float: f64) -> Sortable {
        Sortable(flip(float.to_bits() as i64))
    }

    pub fn float(self) -> f64 {
        f64::from_bits(flip(self.0) as u64)
    }
}

/// Reverses the order of the negative numbers. It is its own inverse.
fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
