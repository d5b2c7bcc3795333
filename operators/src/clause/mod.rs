//! The stateless clauses. A variable that changes between two rows of a batch is simply a column with two values.

mod admit;
mod filter;
mod map;
mod partition;
mod pass;
mod reshape;
mod select;
mod update;

pub use admit::{Admit, same_letters};
pub use filter::Filter;
pub use map::{Assignment, Map};
pub use partition::Partition;
pub use pass::{Junction, Pass, Ungroup};
pub use reshape::{Reshape, Reshaping};
pub use select::Select;
pub use update::{Check, Update};
