//! weir inside a Rust program.
//!
//! Describe a [`Program`], from text or piece by piece, and start it. The [`Engine`] then takes events and changes
//! from any thread, and each change applies to exactly the events that were sent after it.
//!
//! ```
//! use weir::api::{Event, Program, Query};
//!
//! let engine = Program::new("shop")
//!     .stream("Stock")
//!     .stream("Dear")
//!     .variable("min_price", 10)
//!     .query(Query::from("Stock").filter("price > $min_price").insert_into("Dear"))
//!     .start()?;
//! let dear = engine.receiver("Dear")?;
//!
//! engine.send("Stock", Event::new().with("price", 15))?;
//! engine.set("min_price", 20)?;
//! engine.send("Stock", Event::new().with("price", 16))?;
//! engine.finish()?;
//!
//! assert_eq!(dear.iter().map(|event| event.to_string()).collect::<Vec<_>>(), [r#"{"price":15}"#]);
//! # Ok::<(), weir::Error>(())
//! ```

mod engine;
mod event;
mod intake;
mod listeners;
mod program;
mod query;

pub use engine::Engine;
pub use event::{Columns, Event};
pub use program::Program;
pub use query::Query;
pub use weir_operators::block;
pub use weir_operators::data::{Cell, Value};

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
