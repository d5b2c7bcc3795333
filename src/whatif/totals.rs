//! A count for each candidate, to which a whole span adds in one step.

use weir_operators::candidate::Span;

/// Each count is kept as its difference from the one before.
#[derive(Clone, Debug)]
pub(crate) struct Totals(Vec<i64>);

impl Totals {
    /// Zero for each of so many candidates.
    pub fn new(count: u32) -> Totals {
        Totals(vec![0; count as usize + 1])
    }

    /// Adds to the count of every candidate in a span.
    #[inline]
    pub fn add(&mut self, span: Span, amount: u64) {
        self.0[span.start as usize] += amount as i64;
        self.0[span.end as usize] -= amount as i64;
    }

    /// The counts.
    pub fn counts(&self) -> Vec<u64> {
        let running = |count: &mut i64, difference: &i64| {
            *count += difference;
            Some(*count as u64)
        };
        self.0[..self.0.len() - 1].iter().scan(0, running).collect()
    }
}
