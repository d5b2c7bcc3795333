//! Reading SQL.
//!
//! The statements that define and control streams and pumps are unknown to `sqlparser`, and a script may have 100,000
//! of them, so a [`Cursor`] that allocates nothing reads those. It leaves each query as text, which [`query`] hands to
//! `sqlparser` the first time that it is seen.

mod cursor;
mod parser;
pub mod query;
mod statement;

pub use cursor::{Cursor, Text, statements};
pub use parser::{as_option, parse};
pub use statement::*;

/// A bare name as it is stored.
pub fn fold(name: &str) -> weir_operators::data::Name {
    if name.is_ascii() { name.to_ascii_uppercase() } else { name.chars().flat_map(char::to_uppercase).collect() }.into()
}

/// Whether a character can continue a bare name.
fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}
