//! Notices text where the program expects a number. Text is neither less nor greater than a number, so a column of
//! `1,234.50` or `n/a` would fail every threshold unnoticed.

use weir_operators::data::{Batch, Cell, Column, Lines, Name};
use weir_operators::expr::{Comparison, Expr};
use weir_operators::plan::Graph;

use crate::catalog::Catalog;
use crate::diagnostic::Diagnostic;

/// Text in a field that is compared with a number.
pub(super) struct Mistyped {
    pub field: Name,
    pub line: u64,
    text: Name,
}

impl Mistyped {
    /// The first text of each of `fields`.
    pub fn find(batch: &Batch, lines: &Lines, fields: &[Name]) -> Vec<Mistyped> {
        let first = |field: &Name| {
            let column =
                batch.own_column(field).filter(|column| matches!(column, Column::Str(_) | Column::Mixed(_)))?;
            let (row, text) = (0..batch.len()).find_map(|row| Some((row, column.cell(row).as_str()?)))?;
            Some(Mistyped { field: field.clone(), line: lines.get(row), text: text.chars().take(40).collect() })
        };
        fields.iter().filter_map(first).collect()
    }

    pub fn warning(&self, file: &str) -> Diagnostic {
        let Mistyped { field, line, text } = self;
        Diagnostic::warning(format!("`{field}` is compared with a number, and is the text {text:?} in {file}, first on line {line}"))
            .hint("text is neither less nor greater than a number; write numbers like 1234.5, or convert the field with `map`")
    }
}

/// The fields of a stream that are tested, as they came, for being less or greater than a number.
pub(super) fn compared_with_numbers(catalog: &Catalog, graph: &Graph, stream: &Name) -> Vec<Name> {
    let is_number = |expr: &Expr| match expr {
        Expr::Literal(value) => matches!(value.cell(), Cell::Int(_) | Cell::Float(_)),
        Expr::Variable(name, _) => {
            catalog.find_variable(None, name).is_ok_and(|(_, variable)| variable.initial.cell().as_f64().is_some())
        }
        _ => false,
    };
    let (fed, mut fields) = (graph.fed_by(graph.entries[stream]), Vec::new());
    for node in graph.nodes.iter().filter(|node| fed[node.index]) {
        let mut pending = node.clause.expressions();
        while let Some(expr) = pending.pop() {
            pending.extend(expr.children());
            if let Expr::Compare(comparison, _, pair) = expr
                && let [Expr::Field(field), other] | [other, Expr::Field(field)] = &**pair
                && !matches!(comparison, Comparison::Equal | Comparison::NotEqual)
                && is_number(other)
                && node.shapes.iter().all(|shape| !shape.names.contains(field))
                && !fields.contains(field)
            {
                fields.push(field.clone());
            }
        }
    }
    fields
}
