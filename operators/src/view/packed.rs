//! Columns of at most 65,536 rows, in two bytes a row where their values allow it.

use hashbrown::HashMap;

use crate::data::{Cell, Column, Sortable};

/// The most rows in a packed column, so that two bytes can number them.
pub(super) const MOST_ROWS: usize = 1 << 16;

/// A column that is kept for long.
pub(super) enum Packed {
    /// As it came.
    Plain(Column),
    /// Integers, by their distance from the least.
    Offsets(i64, Vec<u16>),
    /// Strings, by their place in a dictionary.
    Coded(Column, Vec<u16>),
}

impl Packed {
    /// Packs a column of `len` rows.
    pub fn new(column: &Column, len: usize) -> Packed {
        match column {
            Column::Int(ints) => {
                let (least, most) = ints.iter().fold((i64::MAX, i64::MIN), |(a, b), &int| (a.min(int), b.max(int)));
                if most.abs_diff(least) <= u16::MAX.into() {
                    return Packed::Offsets(least, ints.iter().map(|int| (int - least) as u16).collect());
                }
            }
            Column::Str(strings) => {
                let (mut known, mut words) = (HashMap::new(), Vec::new());
                let code = |word| {
                    *known.entry(word).or_insert_with(|| {
                        words.push(Cell::Str(word));
                        (words.len() - 1) as u16
                    })
                };
                let codes = strings.iter().map(code).collect();
                return Packed::Coded(words.into_iter().collect(), codes);
            }
            _ => {}
        }
        // A copy has no spare capacity.
        Packed::Plain(column.take(&(0..len as u32).collect::<Vec<_>>()))
    }

    /// Borrows the value of a row.
    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Packed::Plain(column) => column.cell(row),
            Packed::Offsets(least, offsets) => Cell::Int(least + i64::from(offsets[row])),
            Packed::Coded(words, codes) => words.cell(codes[row].into()),
        }
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Column {
        match self {
            Packed::Plain(column) => column.take(rows),
            Packed::Offsets(least, offsets) => {
                Column::Int(rows.iter().map(|&row| least + i64::from(offsets[row as usize])).collect())
            }
            Packed::Coded(words, codes) => {
                words.take(&rows.iter().map(|&row| codes[row as usize].into()).collect::<Vec<_>>())
            }
        }
    }

    /// The numbers of its `len` rows, in the [total order](Cell::total_order) of their values.
    pub fn order(&self, len: usize) -> Vec<u16> {
        let by = |keys: &mut dyn Iterator<Item = i64>| {
            let mut keyed: Vec<_> = keys.zip(0..=u16::MAX).collect();
            keyed.sort_unstable_by_key(|(key, _)| *key);
            keyed.iter().map(|(_, row)| *row).collect()
        };
        match self {
            Packed::Offsets(_, offsets) => by(&mut offsets.iter().map(|&offset| offset.into())),
            Packed::Plain(Column::Int(ints)) => by(&mut ints.iter().copied()),
            Packed::Plain(Column::Float(floats)) => {
                by(&mut floats.iter().map(|&float| if float.is_nan() { i64::MAX } else { Sortable::new(float).0 }))
            }
            _ => {
                let mut rows: Vec<_> = (0..len).map(|row| row as u16).collect();
                rows.sort_unstable_by(|&a, &b| self.cell(a.into()).total_order(self.cell(b.into())));
                rows
            }
        }
    }
}
