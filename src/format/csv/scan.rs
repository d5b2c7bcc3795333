//! Finds the cells of CSV text.
//!
//! A quote opens a cell only at its start, and anywhere else in an unquoted cell it is an ordinary character. A quoted
//! cell must end at its closing quote. If it does not, the record is broken and ends with the line on which the quote
//! opened, so that one stray quote costs one row. [`record`] says this byte by byte; [`regular`] says it 64 bytes at a
//! time for as long as every quote opens, closes or doubles.

use fearless_simd::{Level, Simd, dispatch};
use memchr::memchr;
use weir_operators::data::Marks;

use crate::format::simd::{block, matches};
use crate::format::spare;

/// How a record ends: after the line end at this offset less one.
pub(super) enum End {
    Sound(usize),
    Broken(usize),
}

/// Walks the record at `at`, and calls `cell` with the offset after each of its cells' separator or line end. Gives
/// none if that depends on bytes that have not arrived.
pub(super) fn record(
    bytes: &[u8],
    mut at: usize,
    separator: u8,
    ended: bool,
    mut cell: impl FnMut(usize),
) -> Option<End> {
    loop {
        if bytes.get(at) == Some(&b'"') {
            let broken = || Some(End::Broken(at + memchr(b'\n', &bytes[at..])? + 1));
            let Some(after) = after_closing_quote(bytes, at + 1) else { return broken().filter(|_| ended) };
            match bytes[after..] {
                [] | [b'\r'] => return None,
                [b'\n', ..] | [b'\r', b'\n', ..] => at = after,
                [next, ..] if next == separator => at = after,
                _ => return broken(),
            }
        }
        at += bytes[at..].iter().position(|&byte| byte == separator || byte == b'\n')? + 1;
        cell(at);
        if bytes[at - 1] == b'\n' {
            return Some(End::Sound(at));
        }
    }
}

fn after_closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// Adds to `starts` the offset after each separator or line end outside quotes, from `from` up to the first irregular
/// quote. Returns the offset after the last whole record, and whether it met a quote.
#[inline(always)]
fn regular(simd: impl Simd, bytes: &[u8], from: usize, separator: u8, mut starts: Option<&mut Marks>) -> (usize, bool) {
    // What one block leaves to the next: all ones inside quotes; whether a quote may open; whether one just closed.
    let (mut quoted, mut may_open, mut closed) = (0_u64, 1, 0);
    let (mut whole, mut any_quote) = (from, false);
    for at in (from..bytes.len()).step_by(64) {
        let block = block(simd, bytes, at);
        let (quotes, mut lines) = (matches(block, b'"'), matches(block, b'\n'));
        let mut cells = matches(block, separator) | lines;
        let mut irregular = 0;
        if quotes | quoted | closed != 0 {
            any_quote = true;
            let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |parity, shift| parity ^ parity << shift) ^ quoted;
            let (opening, closing) = (quotes & inside, quotes & !inside);
            let line_follows = lines >> 1 | u64::from(bytes.get(at + 64) == Some(&b'\n')) << 63;
            let may_follow = cells | quotes | matches(block, b'\r') & line_follows;
            irregular = opening & !((cells | closing) << 1 | may_open | closed) | (closing << 1 | closed) & !may_follow;
            let counted = !inside & irregular.wrapping_sub(1) & !irregular;
            (cells, lines) = (cells & counted, lines & counted);
            (quoted, closed) = (((inside as i64) >> 63) as u64, closing >> 63);
        }
        may_open = cells >> 63;
        if let Some(starts) = &mut starts {
            starts.add(simd, at + 1, cells);
        }
        whole = if lines == 0 { whole } else { at + 64 - lines.leading_zeros() as usize };
        if irregular != 0 {
            break;
        }
    }
    (whole, any_quote)
}

/// How many of `bytes` are whole records.
pub(super) fn whole_records(bytes: &[u8], separator: u8, ended: bool) -> usize {
    let plain = memchr(b'"', bytes).unwrap_or(bytes.len());
    let mut whole = memchr::memrchr(b'\n', &bytes[..plain]).map_or(0, |last| last + 1);
    loop {
        whole = dispatch!(Level::new(), simd => regular(simd, bytes, whole, separator, None)).0;
        match record(bytes, whole, separator, ended, |_| {}) {
            Some(End::Sound(end) | End::Broken(end)) => whole = end,
            None => return whole,
        }
    }
}

/// Where the cells of some whole records are.
#[derive(Debug, PartialEq)]
pub(super) struct Index {
    /// The offset of every cell, and then that of the end.
    pub starts: Vec<u32>,
    /// The offsets of the broken records, each of which counts as one cell.
    pub broken: Vec<u32>,
    /// Whether there is any quote.
    pub quoted: bool,
}

pub(super) fn cells(bytes: &[u8], separator: u8) -> Index {
    let (mut starts, mut broken) = (spare::marks(bytes), Vec::new());
    let (mut from, mut quoted) = (0, false);
    starts.push(0);
    loop {
        let (whole, any_quote) =
            dispatch!(Level::new(), simd => regular(simd, bytes, from, separator, Some(&mut starts)));
        quoted |= any_quote;
        starts.cut(whole);
        let count = starts.len;
        match record(bytes, whole, separator, true, |start| starts.push(start)) {
            Some(End::Sound(end)) => from = end,
            Some(End::Broken(end)) => {
                starts.len = count;
                starts.push(end);
                broken.push(whole as u32);
                from = end;
            }
            None => {
                starts.len = count;
                return Index { starts: starts.finish(), broken, quoted };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_agree_with_the_walk_byte_by_byte() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts = ["a", "bcdefghijk", ",", ",", "\n", "\r\n", ",\"x,\ny\"\"\",", "\n\"\"\r\n", "\"", "\r"];
        for round in 0..3000 {
            let parts = &parts[..parts.len() - round % 3];
            let text: String = (0..rng.usize(..90)).map(|_| parts[rng.usize(..parts.len())]).chain(["\n"]).collect();
            let bytes = text.as_bytes();
            let (mut starts, mut broken, mut ends) = (vec![0], Vec::new(), vec![0]);
            while ends[ends.len() - 1] < bytes.len() {
                let (at, mut cells) = (ends[ends.len() - 1], Vec::new());
                if let Some(End::Broken(end)) = record(bytes, at, b',', true, |start| cells.push(start as u32)) {
                    broken.push(at as u32);
                    cells = vec![end as u32];
                }
                ends.push(cells[cells.len() - 1] as usize);
                starts.extend(cells);
            }
            assert_eq!(cells(bytes, b','), Index { starts, broken, quoted: text.contains('"') }, "{text:?}");
            assert_eq!(whole_records(bytes, b',', true), bytes.len(), "{text:?}");
            let cut = whole_records(&bytes[..rng.usize(..bytes.len())], b',', false);
            assert!(ends.contains(&cut), "{text:?} cut at {cut}");
        }
    }
}
