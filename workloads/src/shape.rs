//! The ways in which a file of ticks may differ from the standard one.

use std::str::FromStr;

/// What is unusual about a file of ticks. Every shape has the five standard fields, so every workload runs on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Five flat fields in time order, with 1,000 symbols.
    Standard,
    /// Thirty more fields, half of them before the standard ones.
    Wide,
    /// A nested order book before the standard fields; in CSV, a quoted cell of JSON.
    Nested,
    /// The keys of each JSON object in an order of their own. CSV has no such freedom, and is standard.
    ShuffledKeys,
    /// A note of 100 to 500 bytes that needs quoting.
    LongStrings,
    /// Prices that are floats, integers or missing, and venues that are text, numbers or missing.
    MixedTypes,
    /// A million symbols.
    MillionKeys,
    /// One symbol has nine ticks in ten.
    HotKey,
    /// Each second's ticks in random order.
    Disorder,
    /// Every price is just above 990: most ticks pass the filters, and each one starts a pattern that never ends.
    Passing,
}

impl Shape {
    /// Every shape, with its name on the command line.
    pub const ALL: [(&'static str, Self); 10] = [
        ("standard", Self::Standard),
        ("wide", Self::Wide),
        ("nested", Self::Nested),
        ("shuffled-keys", Self::ShuffledKeys),
        ("long-strings", Self::LongStrings),
        ("mixed-types", Self::MixedTypes),
        ("million-keys", Self::MillionKeys),
        ("hot-key", Self::HotKey),
        ("disorder", Self::Disorder),
        ("passing", Self::Passing),
    ];
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(known, _)| *known == name);
        found.map(|(_, shape)| *shape).ok_or_else(|| {
            format!("unknown shape `{name}`: use one of {}", Self::ALL.map(|(known, _)| known).join(", "))
        })
    }
}
