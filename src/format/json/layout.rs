//! JSON Lines that are all laid out as the first: the same keys in the same order and spacing, and nothing nested.
//!
//! The text between two values of such a line is a constant, its *lead*, and holds a quote or the line's end. So
//! finding those *marks* finds every lead, comparing the leads proves the layout, and each key's values are a column of
//! cells between two marks. A backslash or control character is a mark too, so a string that has one breaks the layout.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};
use hashbrown::HashSet;
use weir_operators::data::{Cell, Column, ColumnBuilder};

use super::Scanner;
use crate::format::cells::{self, Cells};
use crate::format::chunk::{reaches, same_name};
use crate::format::simd::{block, matches, vector, window};
use crate::format::{Wanted, spare};

/// Fewer lines than this do not repay working out their layout.
const FEWEST_LINES: usize = 32;

/// The values of one key. Each lies between two marks that follow one another.
#[derive(Clone, Copy)]
struct Values<'a> {
    key: &'a str,
    text: &'a str,
    /// The marks, from that before the first line's value on.
    marks: &'a [u32],
    /// How far a value's start is after the one mark, and its end before the other.
    margins: [u32; 2],
    quoted: bool,
}

/// Up to 16 bytes of a lead.
struct Part {
    /// The index of a mark of that lead among those of its line, and the offset of the part from it.
    mark: usize,
    offset: i32,
    bytes: [u8; 16],
    /// All ones for each of the bytes that count.
    mask: [u8; 16],
}

impl Cells for Values<'_> {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    #[inline(always)]
    fn span(&self, line: u32) -> Option<Range<u32>> {
        let &[before, after] = self.marks.get(line as usize..line as usize + 2)? else { return None };
        Some(before + self.margins[0]..after.wrapping_sub(self.margins[1]))
    }

    #[inline(always)]
    fn is_word(&self, _: u64) -> bool {
        true
    }

    fn add(&self, line: u32, column: &mut ColumnBuilder) -> Option<()> {
        let span = self.span(line).map(|span| span.start as usize..span.end as usize)?;
        if self.quoted {
            return self.text.get(span).map(|text| column.push(Cell::Str(text)));
        }
        let mut scanner = Scanner::new(self.text, false).at(span.start);
        scanner.cell(1, |cell| column.push(cell)).filter(|()| scanner.at == span.end)
    }
}

/// A column for each wanted field that the lines have, and where each line is; none unless they have one layout.
pub(super) type Decoded = (Vec<Option<Column>>, Vec<(u32, u32)>);

pub(super) fn decode(text: &str, lines: usize, wanted: &Wanted) -> Option<Decoded> {
    let first = (lines >= FEWEST_LINES).then(|| first_line(text))??;
    let marks = dispatch!(Level::new(), simd => marks(simd, text.as_bytes()));
    let decoded = decode_marked(text, lines, &marks, first, wanted);
    spare::keep_marks(text.as_bytes(), marks);
    decoded
}

fn decode_marked(
    text: &str,
    lines: usize,
    marks: &[u32],
    (members, line_end): (Vec<Member>, usize),
    wanted: &Wanted,
) -> Option<Decoded> {
    let mark_from = |at: usize| marks.partition_point(|&mark| (mark as usize) < at);
    let each = mark_from(line_end);
    (marks.len() == each * lines).then_some(())?;
    let starts = [0].into_iter().chain(members.iter().map(|(_, value, _)| value.end));
    let ends = members.iter().map(|(_, value, _)| value.start).chain([line_end]);
    let part = |mark: usize, at: usize, end: usize| {
        let mask = std::array::from_fn(|index| if at + index < end { 0xff } else { 0 });
        Part { mark, offset: at as i32 - marks[mark] as i32, bytes: window(text.as_bytes(), at), mask }
    };
    let parts = starts.zip(ends).flat_map(|(start, end)| (start..end).step_by(16).map(move |at| (start, at, end)));
    let parts: Vec<_> = parts.map(|(start, at, end)| part(mark_from(start), at, end)).collect();
    let spans = dispatch!(Level::new(), simd => check_leads(simd, text.as_bytes(), marks, each, &parts))?;
    let values = members.iter().map(|(key, value, quoted)| {
        let marks = &marks[mark_from(value.start) - 1..];
        let margins = [value.start as u32 - marks[0], marks[1] - value.end as u32];
        Values { key, text, marks, margins, quoted: *quoted }
    });
    Some((columns(values, &cells::multiples(each, lines), wanted)?, spans))
}

/// A key, where its value is without quotes, and whether that has them.
type Member = (String, Range<usize>, bool);

/// The members of the first line and the offset after it, if it can be a layout.
fn first_line(text: &str) -> Option<(Vec<Member>, usize)> {
    let (mut scanner, mut members) = (Scanner::new(text, false), Vec::new());
    scanner.members(0, |key, scanner| {
        let (start, quoted) = (scanner.at, scanner.peek() == b'"');
        (!matches!(scanner.peek(), b'{' | b'[')).then(|| scanner.skip(1))??;
        members.push((key.to_owned(), start + usize::from(quoted)..scanner.at - usize::from(quoted), quoted));
        Some(())
    })?;
    let distinct = members.iter().map(|(key, ..)| key).collect::<HashSet<_>>().len() == members.len();
    (distinct && scanner.eat(b'\n') && !text[..scanner.at].contains('\\')).then_some((members, scanner.at))
}

#[inline(always)]
fn marks<S: Simd>(simd: S, bytes: &[u8]) -> Vec<u32> {
    let mut marks = spare::marks(bytes);
    for at in (0..bytes.len()).step_by(64) {
        let block = block(simd, bytes, at);
        marks.add(simd, at, matches(block, b'"') | matches(block, b'\\') | block.simd_le(0x1f).to_bitmask());
    }
    marks.cut(bytes.len() - 1);
    marks.finish()
}

/// The span of each line of `each` marks, if all have the leads and nothing before the first.
#[inline(always)]
fn check_leads<S: Simd>(simd: S, bytes: &[u8], marks: &[u32], each: usize, parts: &[Part]) -> Option<Vec<(u32, u32)>> {
    /// So many lines stay in the nearest cache from one part to the next.
    const LINES_AT_ONCE: usize = 128;
    for lines in marks.chunks(each * LINES_AT_ONCE) {
        for part in parts {
            let (expected, mut differing) = (u8x16::simd_from(simd, part.bytes), u8x16::splat(simd, 0));
            for mark in lines[part.mark..].iter().step_by(each) {
                let found: u8x16<S> = vector::<S, _, 16>(simd, bytes, mark.wrapping_add_signed(part.offset) as usize);
                differing |= expected ^ found;
            }
            (differing & u8x16::simd_from(simd, part.mask)).simd_eq(0).all_true().then_some(())?;
        }
    }
    let span = |marks: &[u32]| (marks[0].wrapping_add_signed(parts[0].offset), marks[each - 1]);
    let spans: Vec<_> = marks.chunks_exact(each).map(span).collect();
    spans.iter().zip(&spans[1..]).fold(true, |joined, (one, next)| joined & (one.1 + 1 == next.0)).then_some(spans)
}

/// The wanted columns; none if a value is invalid, or a name could mean several things.
fn columns<'a>(
    values: impl Iterator<Item = Values<'a>>,
    rows: &[u32],
    Wanted { needs, any_case, .. }: &Wanted,
) -> Option<Vec<Option<Column>>> {
    let (mut read, mut places) = (Vec::new(), vec![None; needs.fields.len()]);
    for values in values {
        if needs.fields.iter().any(|name| reaches(name, values.key, *any_case).is_some()) {
            return None;
        }
        let named = needs.fields.iter().zip(&mut places).filter(|(name, _)| same_name(name, values.key, *any_case));
        let mut takers = named.peekable();
        // Reading a value is what shows it to be valid, and a string without marks always is.
        if takers.peek().is_some() || !values.quoted {
            takers.all(|(_, place)| place.replace(read.len()).is_none()).then_some(())?;
            read.push(values);
        }
    }
    let columns = cells::columns(&read, rows)?;
    Some(places.into_iter().map(|place| Some(columns[place?].clone())).collect())
}
