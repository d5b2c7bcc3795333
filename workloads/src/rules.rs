//! Alert rules, each a symbol and a cutoff: as a CSV table for the peers, and as a script of pumps for weir.
//!
//! The more rules there are, the nearer their cutoffs are to the top price, so that from 100 to 100,000 rules the
//! standard ticks give about the same number of matches: one for every twenty ticks.

use std::io::{self, Write};

use fastrand::Rng;

use crate::row::{Cents, Symbol};
use crate::ticks::{PRICE_LIMIT, SYMBOLS};

const SEED: u64 = 3;

/// The number of rules times the width, in cents, of the range of their cutoffs.
const RULES_BY_RANGE: u64 = 10_000 * 1_000;

const DEFINITIONS: &str = "\
CREATE SCHEMA market;
SET SCHEMA 'market';
CREATE STREAM ticks (ts BIGINT, symbol VARCHAR(8), price DOUBLE);
CREATE STREAM alerts (rule_id INT, ts BIGINT, price DOUBLE);
";

const QUERY: &str = "INSERT INTO alerts SELECT STREAM $(id AS INT), ts, price FROM ticks \
    WHERE symbol = $(symbol) AND price > $(cutoff AS DOUBLE)";

fn rules(count: u64) -> impl Iterator<Item = (u64, Symbol, Cents)> {
    let mut rng = Rng::with_seed(SEED);
    let range = (RULES_BY_RANGE / count.max(1)).clamp(1, PRICE_LIMIT);
    (0..count).map(move |id| (id, Symbol(id % SYMBOLS), Cents(rng.u64(PRICE_LIMIT - range..PRICE_LIMIT))))
}

/// Writes `count` rules as CSV.
pub fn write_table(out: &mut impl Write, count: u64) -> io::Result<()> {
    writeln!(out, "rule,symbol,cutoff")?;
    rules(count).try_for_each(|(id, symbol, cutoff)| writeln!(out, "{id},{symbol},{cutoff}"))
}

/// Writes the rules of [`write_table`] as a SQL script with one pump for each.
pub fn write_pumps(out: &mut impl Write, count: u64) -> io::Result<()> {
    writeln!(out, "{DEFINITIONS}")?;
    rules(count).try_for_each(|(id, symbol, cutoff)| {
        let options = format_args!("id '{id}', symbol '{symbol}', cutoff '{cutoff}'");
        writeln!(out, "CREATE PUMP rule_{id} STARTED OPTIONS ({options}) AS {QUERY};")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_rules_match_no_more_ticks() {
        for count in [10_000, 100_000] {
            let prices_above: u64 = rules(count).map(|(_, _, cutoff)| PRICE_LIMIT - 1 - cutoff.0).sum();
            let matches_per_tick = prices_above as f64 / (PRICE_LIMIT * SYMBOLS) as f64;
            assert!((matches_per_tick - 0.05).abs() < 0.002, "{count} rules: {matches_per_tick}");
        }
    }
}
