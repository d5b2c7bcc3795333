//! What flows through the dataflow: values, columns, batches, and the stamps that order them.

mod batch;
mod buffer;
mod column;
mod epoch;
mod event;
mod json;
mod key;
mod marks;
mod merge;
mod path;
mod places;
mod rest;
mod row;
mod sortable;
mod stamp;
mod value;
mod wire;

pub use batch::{Batch, Rejection};
pub use buffer::{Buffer, Each};
pub use column::{Cells, Column, ColumnBuilder, Strings};
pub use epoch::{Clock, Epoch, Lines, Origin};
pub use event::{Events, Needs, Shape};
pub use json::Json;
pub(crate) use key::tuple_hash;
pub use key::{KEY_GROUPS, Packed, key_group, key_hash, owner};
pub use marks::{Marks, ascends, rows_where};
pub use path::{descend, inside};
pub use places::Places;
pub use rest::{Records, Rest};
pub use row::Row;
pub(crate) use sortable::Sortable;
pub use stamp::{Path, Phase, Stamp, StampRef};
pub use value::{Cell, Name, Value};
