//! JSON objects that are kept as their text.

use std::sync::Arc;

use weir_operators::data::{Cell, Column, Name, Records, Value};

use super::{Scanner, Selector, parse_json};
use crate::format::split::text_of;
use crate::format::{number, spare};

/// Valid objects inside some bytes.
#[derive(Debug)]
pub(crate) struct Objects {
    pub(crate) bytes: Arc<Vec<u8>>,
    /// The start and end of each.
    pub(crate) spans: Vec<(u32, u32)>,
    /// Those that may repeat a key, in ascending order.
    pub(crate) unusual: Vec<usize>,
}

/// Records that fill less than one part in this many of the text around them are copied before they are read, so that
/// a log of many streams is not checked in full for each.
const SPARSE: usize = 16;

impl Objects {
    /// Just these records, next to one another.
    fn packed(&self, records: &[u32]) -> Objects {
        let (mut bytes, mut spans, mut unusual) = (Vec::new(), Vec::new(), Vec::new());
        for record in records.iter().map(|&record| record as usize) {
            let ((start, end), from) = (self.spans[record], bytes.len() as u32);
            unusual.extend(self.unusual.binary_search(&record).ok().map(|_| spans.len()));
            bytes.extend_from_slice(&self.bytes[start as usize..end as usize]);
            spans.push((from, bytes.len() as u32));
            bytes.push(b'\n');
        }
        Objects { bytes: Arc::new(bytes), spans, unusual }
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        Arc::get_mut(&mut self.bytes).map(std::mem::take).into_iter().for_each(spare::keep_bytes);
    }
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
        let (start, end) = spans.clone().reduce(|all, span| (all.0.min(span.0), all.1.max(span.1))).unwrap_or_default();
        if spans.map(|(start, end)| (end - start) as usize).sum::<usize>() < (end - start) as usize / SPARSE {
            return self.packed(records).columns(&Vec::from_iter(0..records.len() as u32), names);
        }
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
