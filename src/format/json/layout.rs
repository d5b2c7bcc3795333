//! JSON Lines that are all laid out as the first: the same keys in the same order and spacing, and nothing nested.
//!
//! The text between two values of such a line is a constant, its *lead*, and holds a quote or the line's end. So
//! finding those *marks* finds every lead, comparing the leads proves the layout, and each key's values are a column of
//! cells between two marks. A backslash or control character is a mark too, so a string that has one breaks the layout.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use hashbrown::HashSet;
use weir_operators::data::{Cell, Column, ColumnBuilder, Marks};

use super::Scanner;
use crate::format::Wanted;
use crate::format::cells::Cells;
use crate::format::chunk::{reaches, same_name};
use crate::format::simd::{block, matches, window};

/// Fewer lines than this do not repay working out their layout.
const FEWEST_LINES: usize = 32;

/// A place in any line: at a distance from the line's mark with some index.
#[derive(Clone, Copy)]
struct Place {
    mark: usize,
    distance: isize,
}

impl Place {
    /// Its offset in the line whose marks start at the index `line`.
    #[inline(always)]
    fn within(self, marks: &[u32], line: u32) -> usize {
        (marks[line as usize + self.mark] as usize).wrapping_add_signed(self.distance)
    }
}

/// The values of one key.
struct Values<'a> {
    key: String,
    text: &'a str,
    marks: &'a [u32],
    places: Range<Place>,
    quoted: bool,
}

impl Cells for Values<'_> {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    #[inline(always)]
    fn span(&self, line: u32) -> Range<usize> {
        self.places.start.within(self.marks, line)..self.places.end.within(self.marks, line)
    }

    #[inline(always)]
    fn is_word(&self, _: u64) -> bool {
        true
    }

    fn add(&self, line: u32, column: &mut ColumnBuilder) -> Option<()> {
        let span = self.span(line);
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
    let (members, line_end) = (lines >= FEWEST_LINES).then(|| first_line(text))??;
    let marks = dispatch!(Level::new(), simd => marks(simd, text.as_bytes()));
    let each = marks.partition_point(|&mark| (mark as usize) < line_end);
    (marks.len() == each * lines).then_some(())?;
    // Each lead, with the place of an offset in it.
    let starts = [0].into_iter().chain(members.iter().map(|(_, value, _)| value.end));
    let ends = members.iter().map(|(_, value, _)| value.start).chain([line_end]);
    let leads: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();
    let place = |lead: &Range<usize>, at: usize| {
        let mark = marks.partition_point(|&mark| (mark as usize) < lead.start);
        Place { mark, distance: at as isize - marks[mark] as isize }
    };
    let parts = leads.iter().flat_map(|lead| lead.clone().step_by(16).map(move |at| (lead, at)));
    let part = |(lead, at): (&Range<usize>, usize)| {
        let mask = u128::MAX >> (8 * (at + 16).saturating_sub(lead.end));
        (place(lead, at), mask, u128::from_le_bytes(window(text.as_bytes(), at)) & mask)
    };
    let spans = check_leads(text.as_bytes(), &marks, each, &parts.map(part).collect::<Vec<_>>())?;
    let values = |((key, _, quoted), leads): (Member, &[Range<usize>])| {
        let places = place(&leads[0], leads[0].end)..place(&leads[1], leads[1].start);
        Values { key, text, marks: &marks, places, quoted }
    };
    let values: Vec<_> = members.into_iter().zip(leads.windows(2)).map(values).collect();
    let rows: Vec<u32> = (0..lines).map(|line| (line * each) as u32).collect();
    Some((columns(&values, &rows, wanted)?, spans))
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
    let mut marks = Marks::with_capacity(bytes.len() / 4);
    for at in (0..bytes.len()).step_by(64) {
        let block = block(simd, bytes, at);
        marks.add(simd, at, matches(block, b'"') | matches(block, b'\\') | block.simd_le(0x1f).to_bitmask());
    }
    marks.cut(bytes.len() - 1);
    marks.finish()
}

/// The span of each line of `each` marks, if all have the `parts` of the leads: under a mask, a word at a place.
fn check_leads(bytes: &[u8], marks: &[u32], each: usize, parts: &[(Place, u128, u128)]) -> Option<Vec<(u32, u32)>> {
    let (mut spans, mut start) = (Vec::with_capacity(marks.len() / each), 0);
    for marks in marks.chunks_exact(each) {
        let mut differing = (parts[0].0.within(marks, 0) ^ start as usize) as u128;
        for &(place, mask, word) in parts {
            let at = place.within(marks, 0).min(bytes.len());
            differing |= u128::from_le_bytes(window(bytes, at)) & mask ^ word;
        }
        (differing == 0).then(|| spans.push((start, marks[each - 1])))?;
        start = marks[each - 1] + 1;
    }
    Some(spans)
}

/// The wanted columns; none if a value is invalid, or a name could mean several things.
fn columns(
    values: &[Values<'_>],
    rows: &[u32],
    Wanted { needs, any_case, .. }: &Wanted,
) -> Option<Vec<Option<Column>>> {
    let mut columns = vec![None; needs.fields.len()];
    for values in values {
        if needs.fields.iter().any(|name| reaches(name, &values.key, *any_case).is_some()) {
            return None;
        }
        let named = needs.fields.iter().zip(&mut columns).filter(|(name, _)| same_name(name, &values.key, *any_case));
        let mut takers = named.peekable();
        // Reading a value is what shows it to be valid, and a string without marks always is.
        if takers.peek().is_some() || !values.quoted {
            let column = values.column(rows)?;
            takers.all(|(_, taker)| taker.replace(column.clone()).is_none()).then_some(())?;
        }
    }
    Some(columns)
}
