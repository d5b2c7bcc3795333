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

/// So many rows stay in the nearest cache from one column to the next.
const TILE: usize = 4 * GROUP;
/// The longest text that is read in groups. A copy of a fixed length is a single instruction.
const LONGEST_WORD: usize = 32;

/// Where the cells of a group are gathered. It is never cleared, so a short group is followed by what is left of others.
#[repr(C, align(64))]
struct Scratch {
    /// How each number starts.
    texts: [[u8; 16]; GROUP],
    lens: [u32; GROUP],
    numbers: [u64; GROUP],
    /// How each word starts.
    heads: [u64; GROUP],
    joined: [u8; (GROUP + 1) * LONGEST_WORD],
}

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
}

/// A column of these rows for each of `all`; none if a cell is invalid.
pub(super) fn columns(all: &[impl Cells], rows: &[u32]) -> Option<Vec<Column>> {
    let mut columns = vec![ColumnBuilder::with_capacity(rows.len()); all.len()];
    let scratch = &mut Scratch { texts: [[0; _]; _], lens: [0; _], numbers: [0; _], heads: [0; _], joined: [0; _] };
    for rows in rows.chunks(TILE) {
        all.iter().zip(&mut columns).try_for_each(|(&cells, column)| add_all(cells, rows, column, scratch))?;
    }
    Some(columns.into_iter().map(ColumnBuilder::finish).collect())
}

/// Adds the cells of some rows; or gives none if one is invalid.
fn add_all(cells: impl Cells, mut rows: &[u32], column: &mut ColumnBuilder, scratch: &mut Scratch) -> Option<()> {
    if let (Some(&first), true) = (rows.first(), column.is_empty()) {
        cells.add(first, column)?;
        rows = &rows[1..];
    }
    for rows in rows.chunks(GROUP) {
        let whole = dispatch!(Level::new(), _simd => match column {
            ColumnBuilder::Int(items) => numbers::<false, _>(cells, rows, items, |bits| bits as i64, scratch),
            ColumnBuilder::Float(items) => numbers::<true, _>(cells, rows, items, f64::from_bits, scratch),
            ColumnBuilder::Str(text, spans) => words(cells, rows, text, spans, scratch),
            _ => None,
        });
        if whole.is_none() {
            rows.iter().try_for_each(|&row| cells.add(row, column))?;
        }
    }
    Some(())
}

#[inline(always)]
fn numbers<const FRACTIONS: bool, T>(
    cells: impl Cells,
    rows: &[u32],
    items: &mut Vec<T>,
    from_bits: impl Fn(u64) -> T,
    scratch: &mut Scratch,
) -> Option<()> {
    let bytes = cells.bytes();
    for ((text, len), &row) in scratch.texts.iter_mut().zip(&mut scratch.lens).zip(rows) {
        let Range { start, end } = cells.span(row)?;
        (*text, *len) = (*ahead(bytes, start as usize)?, end.wrapping_sub(start));
    }
    let all_plain = match scratch.lens.iter().fold(true, |short, &len| short & (len <= 8)) {
        true => read::<FRACTIONS, true>(scratch, rows.len()),
        false => read::<FRACTIONS, false>(scratch, rows.len()),
    };
    all_plain.then(|| items.extend(scratch.numbers[..rows.len()].iter().map(|&bits| from_bits(bits))))
}

/// Finds the bits of the numbers, and says whether the first `count` are plain.
#[inline(always)]
fn read<const FRACTIONS: bool, const SHORT: bool>(scratch: &mut Scratch, count: usize) -> bool {
    let (Scratch { texts, lens, numbers, .. }, mut all_plain) = (scratch, true);
    for index in 0..GROUP {
        let plain;
        (numbers[index], plain) = whole_cell::<FRACTIONS, SHORT>(&texts[index], lens[index].into());
        all_plain &= plain | (index >= count);
    }
    all_plain
}

#[inline(always)]
fn words(
    cells: impl Cells,
    rows: &[u32],
    text: &mut String,
    spans: &mut Vec<(u32, u32)>,
    scratch: &mut Scratch,
) -> Option<()> {
    let Scratch { heads, joined, .. } = scratch;
    let (bytes, mut bounds, mut end) = (cells.bytes(), [0_u32; GROUP + 1], 0_u32);
    for ((bound, head), &row) in bounds[1..].iter_mut().zip(&mut *heads).zip(rows) {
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
    let all: [_; GROUP] =
        std::array::from_fn(|index| (base.wrapping_add(bounds[index]), base.wrapping_add(bounds[index + 1])));
    spans.extend_from_slice(&all[..rows.len()]);
    Some(())
}

/// The first `count` multiples of `step`, from 0: the names of rows that all have so many marks.
pub(super) fn multiples(step: usize, count: usize) -> Vec<u32> {
    dispatch!(Level::new(), _simd => {
        let mut multiples = vec![0; count];
        multiples.iter_mut().fold(0, |next: u32, multiple| {
            *multiple = next;
            next.wrapping_add(step as u32)
        });
        multiples
    })
}
