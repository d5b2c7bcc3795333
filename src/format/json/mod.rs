//! JSON: lines, arrays and single values.
//!
//! [`Scanner`] walks the text without building anything that is not asked for. `serde_json` resolves escapes, and says
//! what is wrong with whatever the scanner declines.

mod decode;
mod document;
mod layout;
mod records;
mod scan;
mod select;
mod write;

use weir_operators::data::Value;

pub(super) use decode::decode_lines;
pub(super) use document::document_jobs;
pub(crate) use records::Objects;
pub(crate) use scan::Scanner;
pub(crate) use select::Selector;
pub use write::json_event;
pub(super) use write::write_value;

use super::DEEPEST_NESTING;

/// Reads one JSON value. An integer beyond 64 bits keeps its digits, and of a repeated key the last value counts.
pub fn parse_json(text: &str) -> Result<Value, String> {
    let mut scanner = Scanner::new(text, true);
    scanner.skip_space();
    let value = scanner.value(0);
    scanner.skip_space();
    value.filter(|_| scanner.at == text.len()).ok_or_else(|| match serde_json::from_str::<serde_json::Value>(text) {
        Err(error) if !error.to_string().starts_with("recursion") => {
            format!("not valid JSON: {error}").replace(" at line 1 column ", " at column ")
        }
        _ => format!("the JSON is nested deeper than the limit of {DEEPEST_NESTING} levels"),
    })
}
