//! Ways to build a [`Kernel`](super::Kernel) for a function whose first argument varies, while the others do not.

use std::sync::Arc;

use super::argument::MAX_TEXT;
use crate::data::{Cell, Column, ColumnBuilder, Strings, Value};

/// The cells of the arguments after the first, if each is the same in all rows.
fn settings(columns: &[Column]) -> Option<impl Iterator<Item = Cell<'_>>> {
    let others = &columns[1..];
    others.iter().all(|column| matches!(column, Column::Same(_))).then(|| others.iter().map(|column| column.cell(0)))
}

/// Applies a function of an instant, whose result cannot change within a second, once for each run of rows in one.
pub fn by_second(columns: &[Column], apply: impl Fn(&[Cell<'_>]) -> Result<Value, String>) -> Option<Column> {
    let Column::Int(times) = &columns[0] else { return None };
    let mut cells: Vec<_> = [Cell::Null].into_iter().chain(settings(columns)?).collect();
    let mut results = ColumnBuilder::with_capacity(times.len());
    for run in times.chunk_by(|a, b| a.div_euclid(1000) == b.div_euclid(1000)) {
        cells[0] = Cell::Int(run[0]);
        results.push_repeated(&apply(&cells).ok()?, run.len());
    }
    Some(results.finish())
}

/// A column of the text that `write` adds for each item. It declines if `write` does, or if the text is very long.
pub fn written<T>(
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(T, &mut String) -> Option<()>,
) -> Option<Column> {
    let (mut text, mut spans) = (String::new(), Vec::with_capacity(items.size_hint().0));
    for item in items {
        let start = text.len();
        write(item, &mut text).filter(|()| text.len() <= MAX_TEXT)?;
        spans.push((start as u32, text.len() as u32));
    }
    Some(Column::Str(Strings { text: Arc::new(text), spans: spans.into() }))
}

#[cfg(test)]
mod tests {
    use super::super::sql::{cast, text, time};
    use super::super::{Function, named};
    use super::*;

    #[test]
    fn kernels_give_what_single_calls_give() {
        let column = |values: Vec<Value>| values.into_iter().collect::<Column>();
        let times = column([-1001, -1000, -1, 0, 7, 999, 1000, 3_600_050].map(Value::Int).into());
        let floats = column([-1.005, 0.0, 1.005, 2.5, 0.1 + 0.2, 99.994, 7.0, -0.001].map(Value::Float).into());
        let texts = column(["", "Ab", "a/b", "/", "ab/ab/É", "x=1&y=2", "b//", "aaa"].map(Value::from).into());
        let cases: [(&Function, &Column, Vec<Value>); 14] = [
            (&time::TIMESTAMP, &times, vec![]),
            (&time::TIMESTAMP_TEXT, &times, vec![]),
            (named("hour").unwrap(), &times, vec!["+05:30".into()]),
            (named("format_time").unwrap(), &times, vec!["UTC".into(), "%F %T".into()]),
            (&cast::RESCALE, &floats, vec![2.into()]),
            (&cast::DECIMAL, &floats, vec![4.into(), 2.into()]),
            (named("lower").unwrap(), &texts, vec![]),
            (named("upper").unwrap(), &texts, vec![]),
            (named("replace").unwrap(), &texts, vec!["aa".into(), "é".into()]),
            (named("replace").unwrap(), &texts, vec!["/".into(), "".into()]),
            (named("regex_extract").unwrap(), &texts, vec!["(&|^)y=([^&]*)|a".into(), 2.into()]),
            (&text::SPLIT_PART, &texts, vec!["/".into(), 2.into()]),
            (&text::SPLIT_PART, &texts, vec!["/".into(), (-2).into()]),
            (&text::SPLIT_PART, &texts, vec!["b/".into(), 1.into()]),
        ];
        for (function, first, others) in cases {
            let columns: Vec<_> = [first.clone()].into_iter().chain(others.into_iter().map(Column::Same)).collect();
            let whole = function.kernel.unwrap()(&columns, 8).unwrap();
            for row in 0..8 {
                let single = (function.apply)(&columns.iter().map(|column| column.cell(row)).collect::<Vec<_>>());
                assert!(whole.value(row).is_identical(&single.unwrap()), "{function:?}, row {row}");
            }
        }
    }
}
