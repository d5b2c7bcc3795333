//! JSON objects that are kept as their text.

use std::sync::Arc;

use weir_operators::data::{Cell, Column, Name, Records, Value};

use super::{Scanner, Selector, parse_json};
use crate::format::number;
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
        if self.unusual.binary_search(&record).is_err() {
            // Numbers are read faster with some text after them.
            let (text, _) = text_of(&self.bytes[start as usize..self.bytes.len().min(end as usize + number::REACH)]);
            Scanner::new(&text, true).members(0, |name, scanner| scanner.cell(1, |cell| field(name, cell)));
        } else if let Ok(Value::Object(fields)) = parse_json(&text_of(&self.bytes[start as usize..end as usize]).0) {
            fields.iter().for_each(|(name, value)| field(name, value.cell()));
        }
    }

    fn columns(&self, records: &[u32], names: &[Name]) -> Vec<Column> {
        let spans = records.iter().map(|&record| self.spans[record as usize]);
        let (start, end) = spans.reduce(|all, span| (all.0.min(span.0), all.1.max(span.1))).unwrap_or_default();
        let (text, _) = text_of(&self.bytes[start as usize..end as usize]);
        let (mut scanner, mut selector) =
            (Scanner::new(&text, true), Selector::new(names.iter(), false, records.len()));
        for &record in records {
            scanner.at = (self.spans[record as usize].0 - start) as usize;
            if !selector.add(&mut scanner, |_| true) {
                selector.add_value(&self.object(record as usize));
            }
        }
        selector.finish().map(|column| column.unwrap_or(Column::NULL)).collect()
    }
}
