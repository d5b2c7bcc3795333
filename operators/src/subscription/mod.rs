//! The two languages in which an import states its terms.
//!
//! A *subscription* tests the [`Properties`] of exports, and decides which streams connect. A *filter* tests the
//! attributes of events, and decides which of them cross. Both are an [`Expression`]: a tree of [`Predicate`]s that
//! can be parsed, built, edited and printed.
//!
//! ```
//! use weir_operators::subscription::{Expression, Op, Predicate};
//!
//! let built = Expression::and(Predicate::new("ids", Op::Less, 5).at(0), Predicate::new("color", Op::Equal, "orange"));
//! assert_eq!(built, Expression::subscription(r#"ids[0]<5 && color=="orange""#).unwrap());
//! assert_eq!(built.to_string(), r#"(ids[0] < 5) && (color == "orange")"#);
//! ```

mod parse;
mod predicate;
mod properties;
mod scan;
mod schema;
mod tree;

pub use parse::MOST_NESTING;
pub use predicate::{Arithmetic, Op, Operand, Predicate, Step};
pub use properties::Properties;
pub use scan::SyntaxError;
pub use schema::{Kind, Schema};
pub use tree::Expression;
