//! JSON objects that are kept as their text.

use std::sync::Arc;

use weir_operators::data::{Cell, Records, Value};

use super::{Scanner, parse_json};
use crate::format::split::text_of;

/// Valid objects inside some bytes.
#[derive(Debug)]
pub(crate) struct Objects {
    pub(crate) bytes: Arc<Vec<u8>>,
    /// The start and end of each.
    pub(crate) spans: Vec<(u32, u32)>,
    /// Those that may repeat a key, in ascending order.
    pub(crate) unusual: Vec<usize>,
}

impl Records for Objects {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        let (start, end) = self.spans[record];
        let (text, _) = text_of(&self.bytes[start as usize..end as usize]);
        if self.unusual.binary_search(&record).is_err() {
            Scanner::new(&text, true).members(0, |name, scanner| scanner.cell(1, |cell| field(name, cell)));
        } else if let Ok(Value::Object(fields)) = parse_json(&text) {
            fields.iter().for_each(|(name, value)| field(name, value.cell()));
        }
    }
}
