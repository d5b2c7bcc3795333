//! Timed changes of the price threshold, as CSV.

use std::io::{self, Write};
use std::num::NonZeroU64;

use fastrand::Rng;

use crate::ticks::START;

const SEED: u64 = 2;

/// Writes a change to a value from 900 to 999 at the time of the first of `rows` ticks, and after `every` so many.
pub fn write(out: &mut impl Write, rows: u64, every: NonZeroU64) -> io::Result<()> {
    let mut rng = Rng::with_seed(SEED);
    writeln!(out, "ts,value")?;
    for index in 0..rows.div_ceil(every.get()) {
        writeln!(out, "{},{}", START.saturating_add(index * every.get()), rng.u64(900..1_000))?;
    }
    Ok(())
}
