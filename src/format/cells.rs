//! Reads a column of cells whose bounds are known, many at a time.
//!
//! A group of cells is read as whatever the column has held so far: integers, fractions or short text. Unless every
//! one of them is that, in its plainest spelling, the whole group is left to the format, cell by cell.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use weir_operators::data::{Column, ColumnBuilder};

use super::number::whole_cell;
use super::simd::ahead;

/// How many cells are read at once.
const GROUP: usize = 64;

/// The longest text that is read in groups. A copy of a fixed length is a single instruction.
const LONGEST_WORD: usize = 32;

/// The cells of one column. A row is named by a number that only the format understands.
pub(super) trait Cells: Copy {
    /// The bytes that the cells are in.
    fn bytes(&self) -> &[u8];

    /// Where a row's cell is, without any quotes around it.
    fn span(&self, row: u32) -> Option<Range<u32>>;

    /// Whether a cell without quotes in it is text as it stands, given its first eight bytes with the first lowest.
    fn is_word(&self, head: u64) -> bool;

    /// Adds a cell of any kind; or gives none if it is invalid.
    fn add(&self, row: u32, column: &mut ColumnBuilder) -> Option<()>;

    /// The column of these rows; none if a cell is invalid.
    fn column(&self, rows: &[u32]) -> Option<Column> {
        let mut column = ColumnBuilder::with_capacity(rows.len());
        let Some((&first, later)) = rows.split_first() else { return Some(column.finish()) };
        self.add(first, &mut column)?;
        for rows in later.chunks(GROUP) {
            let whole = dispatch!(Level::new(), _simd => match &mut column {
                ColumnBuilder::Int(items) => numbers::<false, _>(*self, rows, items, |bits| bits as i64),
                ColumnBuilder::Float(items) => numbers::<true, _>(*self, rows, items, f64::from_bits),
                ColumnBuilder::Str(text, spans) => words(*self, rows, text, spans),
                _ => None,
            });
            if whole.is_none() {
                rows.iter().try_for_each(|&row| self.add(row, &mut column))?;
            }
        }
        Some(column.finish())
    }
}

#[inline(always)]
fn numbers<const FRACTIONS: bool, T>(
    cells: impl Cells,
    rows: &[u32],
    items: &mut Vec<T>,
    from_bits: impl Fn(u64) -> T,
) -> Option<()> {
    let (bytes, mut texts, mut lens) = (cells.bytes(), [[0; 16]; GROUP], [0; GROUP]);
    for ((text, len), &row) in texts.iter_mut().zip(&mut lens).zip(rows) {
        let Range { start, end } = cells.span(row)?;
        (*text, *len) = (*ahead(bytes, start as usize)?, end.wrapping_sub(start));
    }
    let (mut numbers, mut all_plain) = ([0; GROUP], true);
    for index in 0..GROUP {
        let plain;
        (numbers[index], plain) = whole_cell::<FRACTIONS>(&texts[index], lens[index].into());
        all_plain &= plain | (index >= rows.len());
    }
    all_plain.then(|| items.extend(numbers[..rows.len()].iter().map(|&bits| from_bits(bits))))
}

#[inline(always)]
fn words(cells: impl Cells, rows: &[u32], text: &mut String, spans: &mut Vec<(u32, u32)>) -> Option<()> {
    let (bytes, mut joined, mut end) = (cells.bytes(), [0; (GROUP + 1) * LONGEST_WORD], 0_u32);
    let (mut bounds, mut heads) = ([0_u32; GROUP + 1], [0; GROUP]);
    for ((bound, head), &row) in bounds[1..].iter_mut().zip(&mut heads).zip(rows) {
        let (span, start) = (cells.span(row)?, end as usize % (GROUP * LONGEST_WORD));
        let word: &[u8; LONGEST_WORD] = ahead(bytes, span.start as usize)?;
        joined[start..start + LONGEST_WORD].copy_from_slice(word);
        end = end.wrapping_add(span.end.wrapping_sub(span.start));
        (*bound, *head) = (end, u64::from_le_bytes(*word.first_chunk()?));
    }
    let mut all_words = true;
    for index in 0..GROUP {
        let len = bounds[index + 1].wrapping_sub(bounds[index]);
        let head = heads[index] & u64::MAX >> (8_u32.saturating_sub(len) * 8 % 64);
        all_words &= (len.wrapping_sub(1) < LONGEST_WORD as u32) & cells.is_word(head) | (index >= rows.len());
    }
    let joined = joined.get(..end as usize).filter(|joined| all_words && memchr::memchr(b'"', joined).is_none())?;
    let base = u32::try_from(text.len() + joined.len()).ok()? - end;
    text.push_str(simdutf8::basic::from_utf8(joined).ok()?);
    spans.extend(bounds.iter().zip(&bounds[1..=rows.len()]).map(|(start, end)| (base + start, base + end)));
    Some(())
}
