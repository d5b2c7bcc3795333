//! Materialized views: the one kind of query whose result follows a change backwards.
//!
//! ```text
//! stream ─> retained rows ─> tests, steps ─┐   (by column)
//! table ───────────────────────────────────┼─> differential dataflow ─> contents, and their changes
//! options ─────────────────────────────────┘
//! ```
//!
//! After each position, the contents of a [`View`] are its [`Relation`] over the rows that are retained, the tables and
//! the options as they are then. Nothing else matters: not the order of rows, nor earlier options, nor epochs.
//!
//! | Module | Job |
//! |---|---|
//! | `relation` | The query, as plain data |
//! | `retained`, `packed` | The rows of a stream, packed by column and ordered on what options are compared with |
//! | `input` | Turns new rows, expired rows and new options into insertions and retractions |
//! | `circuit`, `render` | The differential dataflow, on a timely worker of its own, so that it outlives any graph |
//! | `tally`, `exact`, `rank` | Aggregates as differences, sums without rounding, and the first rows in an order |
//! | `ordered`, `hashed` | Groups, on an operator that takes one time after another; the keys of their tables |
//! | `maintainer` | The operator |

mod circuit;
mod exact;
mod hashed;
mod input;
mod maintainer;
mod ordered;
mod packed;
mod rank;
mod relation;
mod render;
mod retained;
mod tally;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use rank::Direction;
pub use relation::{Group, Join, Measure, Relation, Retention, Source, Stream, Test, Top};

use crate::data::{Name, Needs, Shape, Value};
use crate::expr::{Expr, list, variables};
use crate::operator::Operator;
use crate::plan::{Clause, Layout};

/// The field of a change that says how many copies of the row are added, or taken away if it is negative.
pub const DIFF: &str = "#diff";
/// The field with the time of a change, and with that of an input row that has its own.
pub const TIME: &str = "#time";

/// The one type of row in the dataflow.
type Row = Vec<Value>;

/// Keeps the result of a query up to date. It has an input port for each [`Stream`] in the query.
///
/// The first output port gives the contents, whenever they are asked for. If there is a second, it gives the net changes
/// of each position; without one, many positions are worked on at once, which is much faster.
#[derive(Clone, Debug)]
pub struct View {
    /// The query. Its fields are the columns, and then the keys that the contents are sorted by.
    pub relation: Relation,
    /// The names of the columns.
    pub columns: Vec<Name>,
    /// The direction of each of those keys.
    pub order: Vec<Direction>,
    /// The instance whose variables it reads.
    pub instance: u32,
    /// A variable, any change of which asks for the contents.
    pub request: Name,
}

/// What a view holds at one position.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    /// The rows, in order.
    pub rows: Vec<Vec<Value>>,
    /// Why rows are left out, for as long as an expression fails on them: each cause, with the number of rows.
    pub faults: Vec<(String, isize)>,
}

impl View {
    /// The variables that its expressions read.
    fn options(&self) -> Vec<Name> {
        variables(self.expressions())
    }
}

impl Clause for View {
    fn describe(&self) -> String {
        let mut text = format!("materialized view of {}, revised by retractions", list(&self.columns));
        self.relation.explain(4, &mut text);
        text
    }

    fn start(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(maintainer::Maintainer::new(self))
    }

    fn expressions(&self) -> Vec<&Expr> {
        self.relation.parts().into_iter().flat_map(Relation::expressions).collect()
    }

    fn reads(&self) -> Vec<Name> {
        let tables = self.relation.parts().into_iter().filter_map(|part| match &part.source {
            Source::Table(variable, _) => Some(variable.clone()),
            _ => None,
        });
        self.options().into_iter().chain(tables).chain([self.request.clone()]).collect()
    }

    fn needs(&self, port: usize, _after: &Needs) -> Needs {
        let fields = self.relation.streams().nth(port).into_iter().flat_map(|stream| stream.fields.iter().cloned());
        Needs { fields: fields.chain([TIME.into()]).collect(), all: false }
    }

    fn shape(&self, _inputs: &[Shape]) -> Shape {
        Shape::closed(self.columns.iter().cloned().chain([DIFF.into(), TIME.into()]))
    }

    fn layout(&self) -> Option<Layout> {
        let inputs = self.relation.streams().map(|stream| format!("[{}]", list(&stream.fields)));
        Some(Layout::new(format!("view of {}", list(inputs))))
    }

    fn needs_clock(&self) -> bool {
        self.relation.streams().any(|stream| stream.retention.is_some_and(|retention| !retention.own_time))
    }
}

/// A value as a view holds it. The two zeros are equal, so which of them a group showed would depend on its history.
#[inline]
fn canonical(value: Value) -> Value {
    if let Value::Float(float) = value { Value::Float(float + 0.0) } else { value }
}
