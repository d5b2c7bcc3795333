//! Rows as the keys of large tables.

use std::hash::{Hash, Hasher};

use super::Row;
use crate::data::{Value, tuple_hash};

/// A row with its hash, so that a table can grow without visiting its rows.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Hashed {
    hash: u64,
    pub row: Row,
}

impl From<Row> for Hashed {
    fn from(row: Row) -> Hashed {
        Hashed { hash: tuple_hash(row.iter().map(Value::cell)), row }
    }
}

impl Hash for Hashed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}
