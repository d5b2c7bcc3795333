//! `weir whatif` and `weir tune`, run as users run them.

mod compare;
mod tune;

use std::collections::BTreeMap;

use serde_json::Value;

/// How often each row occurs.
pub struct Rows(BTreeMap<String, u64>);

/// Rows are given as JSON, in which the order of fields is free.
impl FromIterator<String> for Rows {
    fn from_iter<I: IntoIterator<Item = String>>(rows: I) -> Rows {
        let mut counts = BTreeMap::new();
        for row in rows {
            let mut row: Value = serde_json::from_str(&row).unwrap();
            row.sort_all_objects();
            *counts.entry(row.to_string()).or_default() += 1;
        }
        Rows(counts)
    }
}

/// The rows of a candidate, and how many it gains and loses against the present ones.
pub fn differences(present: &Rows, candidate: &Rows) -> [u64; 3] {
    let beyond = |more: &Rows, fewer: &Rows| {
        more.0.iter().map(|(row, count)| count.saturating_sub(fewer.0.get(row).copied().unwrap_or(0))).sum()
    };
    [candidate.0.values().sum(), beyond(candidate, present), beyond(present, candidate)]
}
