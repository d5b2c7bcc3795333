//! The times of rows and changes, as users write them in files.

use weir_operators::data::{Cell, Column, Name};
use weir_operators::expr::function::time::{DateOrder, given_instant};

use crate::format::{BadRow, Chunk};

/// The epoch milliseconds that `field` stands for when it has this value, or why it stands for none.
pub fn read(field: &str, cell: Cell<'_>) -> Result<i64, String> {
    match cell {
        Cell::Null => Err(format!("the time field `{field}` is empty")),
        _ => given_instant(cell).map_err(|wrong| format!("`{field}` is `{cell}`, which {wrong}")),
    }
}

/// Turns the dates that are written in an `order` into ISO 8601, in every column but those that stay `text`. Returns the
/// rows with a date that can only be in the other order, since they show that the rest may be misread.
pub fn rewrite_dates(Chunk { batch, lines, .. }: &mut Chunk, order: DateOrder, text: &[Name]) -> Vec<BadRow> {
    let mut bad = Vec::new();
    for (name, column) in batch.fields.clone() {
        if text.contains(&name) || matches!(column, Column::Int(_) | Column::Float(_)) {
            continue;
        }
        let rewritten = |row| {
            let written = column.cell(row).as_str()?;
            let iso = order.to_iso(written);
            if iso.is_none() && DateOrder::any_reads(written) {
                let first = if order == DateOrder::DayFirst { "day" } else { "month" };
                let cause = format!("`{name}` is `{written}`, which does not have its {first} first; check --dates");
                bad.push(BadRow {
                    before: row,
                    line: lines.get(row),
                    text: batch.rejection(row, String::new()).text,
                    cause,
                });
            }
            iso
        };
        let dates: Vec<_> = (0..batch.len()).map(rewritten).collect();
        let cells = dates.iter().enumerate().map(|(row, iso)| iso.as_deref().map_or(column.cell(row), Cell::Str));
        batch.set(&name, cells.collect());
    }
    bad
}
