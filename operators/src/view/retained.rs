//! The rows that a view retains of one stream.
//!
//! Rows are kept in order of arrival, in segments, so the oldest leave from the front. Each segment is also ordered on
//! every field that an option is compared with, so the rows between two values cost two searches a segment.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::packed::{MOST_ROWS, Packed};
use crate::data::{Cell, Column, ColumnBuilder};
use crate::expr::Comparison;

/// Some rows, by column.
#[derive(Serialize, Deserialize)]
pub(super) struct Rows {
    pub len: usize,
    pub columns: Vec<Column>,
}

/// Rows that no more are added to.
pub(super) struct Segment {
    columns: Vec<Packed>,
    /// The rows that have not expired.
    live: Range<usize>,
    /// For each column that is a subject: all the rows, in the order of its values.
    orders: Vec<Vec<u16>>,
}

/// The retained rows. If they expire, the last column has their times, which never go back.
pub(super) struct Retained {
    /// For each column, whether it is a subject.
    subjects: Vec<bool>,
    segments: VecDeque<Segment>,
    /// The newest rows, and their number.
    open: Vec<ColumnBuilder>,
    open_len: usize,
}

impl Segment {
    /// The places, in the order of a subject, of the rows that pass a comparison. Rows that no bound lets pass, such as
    /// nulls, may be among them.
    pub fn passing(&self, subject: usize, comparison: Comparison, bound: Cell<'_>) -> Range<usize> {
        if bound.is_null() || !Comparison::LessEqual.holds(bound, bound) && comparison != Comparison::Equal {
            return 0..0;
        }
        let (order, column) = (&self.orders[subject], &self.columns[subject]);
        let below = || order.partition_point(|&row| column.cell(row.into()).total_order(bound).is_lt());
        let up_to = || order.partition_point(|&row| column.cell(row.into()).total_order(bound).is_le());
        match comparison {
            Comparison::Less => 0..below(),
            Comparison::LessEqual => 0..up_to(),
            Comparison::Greater => up_to()..order.len(),
            Comparison::GreaterEqual => below()..order.len(),
            Comparison::Equal => below()..up_to(),
            Comparison::NotEqual => 0..order.len(),
        }
    }

    /// The live rows that are at `places` in the order of a subject, but not at the places to be `skipped`.
    pub fn between(&self, subject: usize, places: &Range<usize>, skipped: &Range<usize>) -> Option<Rows> {
        let parts = [places.start..places.end.min(skipped.start), places.start.max(skipped.end)..places.end];
        let rows = parts.into_iter().filter_map(|part| self.orders[subject].get(part)).flatten();
        let rows: Vec<_> = rows.filter(|&&row| self.live.contains(&row.into())).map(|&row| row.into()).collect();
        (!rows.is_empty()).then(|| self.take(&rows))
    }

    /// The live rows.
    pub fn all(&self) -> Rows {
        self.slice(self.live.clone())
    }

    fn slice(&self, rows: Range<usize>) -> Rows {
        self.take(&rows.map(|row| row as u32).collect::<Vec<_>>())
    }

    fn take(&self, rows: &[u32]) -> Rows {
        Rows { len: rows.len(), columns: self.columns.iter().map(|column| column.take(rows)).collect() }
    }

    fn time(&self, row: usize) -> Option<i64> {
        self.columns.last()?.cell(row).as_i64()
    }
}

impl Retained {
    /// No rows yet, of columns each of which is or is not a subject.
    pub fn new(subjects: Vec<bool>) -> Retained {
        let open = subjects.iter().map(|_| ColumnBuilder::default()).collect();
        Retained { subjects, segments: VecDeque::new(), open, open_len: 0 }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty() && self.open_len == 0
    }

    /// Adds rows.
    pub fn push(&mut self, rows: &Rows) {
        let mut start = 0;
        while start < rows.len {
            let count = (rows.len - start).min(MOST_ROWS - self.open_len);
            for (builder, column) in self.open.iter_mut().zip(&rows.columns) {
                builder.extend(&column.slice(start..start + count), count);
            }
            (start, self.open_len) = (start + count, self.open_len + count);
            if self.open_len == MOST_ROWS {
                self.seal();
            }
        }
    }

    /// Whether saved rows have its columns, each of their length.
    pub fn fits(&self, Rows { len, columns }: &Rows) -> bool {
        columns.len() == self.open.len() && columns.iter().filter_map(Column::stored_len).all(|own| own == *len)
    }

    /// All the rows, ready to be searched.
    pub fn segments(&mut self) -> impl Iterator<Item = &Segment> {
        self.seal();
        self.segments.iter()
    }

    /// Copies of all the rows, oldest first.
    pub fn copies(&self) -> impl Iterator<Item = Rows> {
        let open = Rows { len: self.open_len, columns: self.open.iter().cloned().map(ColumnBuilder::finish).collect() };
        self.segments.iter().map(Segment::all).chain([open])
    }

    /// The time of the oldest row.
    pub fn oldest(&self) -> Option<i64> {
        match (self.segments.front(), self.open.last()?) {
            (Some(first), _) => first.time(first.live.start),
            (None, ColumnBuilder::Int(times)) => times.first().copied(),
            (None, _) => None,
        }
    }

    /// Takes out some of the rows whose time is `horizon` or earlier, if there are any.
    pub fn expire(&mut self, horizon: i64) -> Option<Rows> {
        self.oldest().filter(|&oldest| oldest <= horizon)?;
        if self.segments.is_empty() {
            self.seal();
        }
        let first = self.segments.front_mut()?;
        let end = first.live.clone().find(|&row| first.time(row) > Some(horizon)).unwrap_or(first.live.end);
        let expired = first.slice(first.live.start..end);
        first.live.start = end;
        self.segments.pop_front_if(|first| first.live.is_empty());
        Some(expired)
    }

    /// Makes a segment of the open rows. It takes in the segments before it that are not much larger, so that there are
    /// few small ones however often this is called, and a row is packed again only a few times.
    fn seal(&mut self) {
        let mut len = std::mem::take(&mut self.open_len);
        if len == 0 {
            return;
        }
        let mut columns: Vec<_> = self.open.iter_mut().map(|builder| std::mem::take(builder).finish()).collect();
        while let Some(small) = self.segments.pop_back_if(|last| last.live.len() <= (2 * len).min(MOST_ROWS - len)) {
            let earlier = small.all();
            for (column, before) in columns.iter_mut().zip(&earlier.columns) {
                let mut both = ColumnBuilder::with_capacity(earlier.len + len);
                both.extend(before, earlier.len);
                both.extend(column, len);
                *column = both.finish();
            }
            len += earlier.len;
        }
        let columns: Vec<_> = columns.iter().map(|column| Packed::new(column, len)).collect();
        let order = |(column, &is_subject): (&Packed, _)| if is_subject { column.order(len) } else { Vec::new() };
        let orders = columns.iter().zip(&self.subjects).map(order).collect();
        self.segments.push_back(Segment { columns, live: 0..len, orders });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value;

    #[test]
    fn a_moved_bound_finds_exactly_the_live_rows_that_it_passes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let kinds: [fn(i64) -> Value; 4] =
            [Value::Int, |n| (n << 40).into(), |n| (n as f64 / 4.0).into(), |n| format!("{:04}", n + 500).into()];
        for (kind, sizes) in kinds.into_iter().zip([[70_000, 3], [9, 500], [65_536, 1], [300, 40]]) {
            let (mut retained, mut model) = (Retained::new(vec![true, false]), Vec::new());
            for len in sizes.into_iter().chain([7; 20]) {
                let (first, values) = (model.len(), (0..len).map(|_| kind(rng.i64(-500..500))).collect::<Vec<_>>());
                let times = Column::Int((first as i64..(first + len) as i64).collect());
                retained.push(&Rows { len, columns: vec![values.iter().cloned().collect(), times] });
                model.extend(values);
                assert!(retained.segments().count() <= 8);
            }
            while retained.expire(99).is_some() {}
            let (low, high) = (kind(-20), kind(30));
            let crossing = retained.segments().filter_map(|segment| {
                let [old, new] = [&low, &high].map(|bound| segment.passing(0, Comparison::Greater, bound.cell()));
                segment.between(0, &old, &new)
            });
            let times = |rows: Rows| (0..rows.len).map(move |row| rows.columns[1].value(row));
            let mut found: Vec<_> = crossing.flat_map(times).collect();
            found.sort();
            let expected = (100..model.len()).filter(|&row| low < model[row] && model[row] <= high);
            assert_eq!(found, expected.map(|row| Value::Int(row as i64)).collect::<Vec<_>>());
        }
    }
}
