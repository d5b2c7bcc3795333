//! The times of rows and changes, as users write them in files.

use weir_operators::data::{Cell, Column, Name};
use weir_operators::expr::function::time::{DateOrder, instant};

use crate::format::{BadRow, Chunk};

/// The whole numbers that are the years 2001 to 2286 as epoch seconds, and the first months of 1970 as milliseconds.
pub const EPOCH_SECONDS: std::ops::Range<i64> = 1_000_000_000..10_000_000_000;

/// The epoch milliseconds that `field` stands for when it has this value, or why it stands for none. A fraction that
/// would fall early in 1970 is far more likely to be in another unit.
pub fn read(field: &str, cell: Cell<'_>) -> Result<i64, String> {
    const SPELLINGS: &str = "write epoch milliseconds or a date-time such as 2024-03-01 14:30:00";
    let wrong = |what: &str, fix: &str| format!("`{field}` is `{cell}`, which {what}; {fix}");
    match cell {
        Cell::Null => Err(format!("the time field `{field}` is empty")),
        Cell::Float(2e4..8e4) => Err(wrong("looks like a spreadsheet's day number", SPELLINGS)),
        Cell::Float(time) if EPOCH_SECONDS.contains(&(time as i64)) => {
            Err(wrong("looks like epoch seconds", SPELLINGS))
        }
        _ => instant(cell).ok_or_else(|| match cell.as_str() {
            Some(text) if is_in_some_order(text) => wrong(
                "is ambiguous",
                "write the year first, or for a table add --dates day-first or --dates month-first",
            ),
            _ => wrong("is no time", SPELLINGS),
        }),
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
            if iso.is_none() && is_in_some_order(written) {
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

fn is_in_some_order(text: &str) -> bool {
    DateOrder::BOTH.iter().any(|order| order.to_iso(text).is_some())
}
