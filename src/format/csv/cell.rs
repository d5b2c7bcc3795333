//! What the text of one cell means. Nothing but that text and the file's dialect decides it.

use memchr::memchr;
use weir_operators::data::Cell;

use crate::format::simd::window;
use crate::format::{Format, number};

/// How a file writes its cells.
#[derive(Clone, Copy, Debug)]
pub(in crate::format) struct Dialect {
    pub(super) separator: u8,
    /// Whether spaces around unquoted text are padding, as they are in the header.
    pub(super) padded: bool,
    /// Whether an apostrophe before a formula keeps a spreadsheet from running it.
    pub(super) guarded: bool,
}

impl Dialect {
    pub(in crate::format) fn of(format: Format) -> Dialect {
        let separator = if format == Format::Tsv { b'\t' } else { b',' };
        Dialect { separator, padded: false, guarded: format != Format::RawCsv }
    }

    /// The value of the cell `raw`. `ahead` starts with the same bytes, and runs on so that words can be loaded.
    #[inline(always)]
    pub(super) fn typed<'a>(self, raw: &'a str, ahead: &[u8], scratch: &'a mut String) -> Cell<'a> {
        match raw.as_bytes().first() {
            None => return Cell::Null,
            Some(b'0'..=b'9' | b'-') => {
                if let Some((number, length)) = number::plain(ahead, 0)
                    && length == raw.len()
                {
                    return number;
                }
            }
            Some(_) if self.is_plain_text(u64::from_le_bytes(window(ahead, 0))) => return Cell::Str(raw),
            Some(_) => {}
        }
        self.unusual(raw, scratch)
    }

    /// Whether a cell is surely text as it stands, given its first eight bytes with the first lowest. A date is.
    #[inline(always)]
    pub(super) fn is_plain_text(self, head: u64) -> bool {
        let (first, lower) = (head as u8, head as u32 | 0x2020_2020);
        let is_boolean = (lower == u32::from_le_bytes(*b"true")) | (lower == u32::from_le_bytes(*b"fals"));
        let is_date = head & 0xff_f0f0_f0f0 == u64::from_le_bytes(*b"0000-\0\0\0");
        !self.padded & ((first == b'/') | (first >= b':') & !is_boolean | is_date)
    }

    #[inline(never)]
    fn unusual<'a>(self, raw: &'a str, scratch: &'a mut String) -> Cell<'a> {
        let text = self.text(raw, scratch);
        let bare = text.trim_ascii();
        let value = match bare.as_bytes().first() {
            None if text.is_empty() => Some(Cell::Null),
            Some(b'0'..=b'9' | b'-' | b'+' | b'.') => self.number(bare),
            _ => boolean(bare.as_bytes()).map(Cell::Bool),
        };
        value.unwrap_or(Cell::Str(text))
    }

    /// The text of a cell, without its quotes, padding and guard.
    pub(super) fn text<'a>(self, raw: &'a str, scratch: &'a mut String) -> &'a str {
        let raw = if self.padded { raw.trim_ascii() } else { raw };
        let text = match raw.strip_prefix('"').and_then(|raw| raw.strip_suffix('"')) {
            Some(inner) if inner.as_bytes().contains(&b'"') => {
                scratch.clear();
                let mut from = 0;
                for quote in memchr::memchr_iter(b'"', inner.as_bytes()).step_by(2) {
                    scratch.push_str(inner.get(from..=quote).unwrap_or_default());
                    from = quote + 1 + usize::from(inner[quote + 1..].starts_with('"'));
                }
                scratch.push_str(&inner[from..]);
                scratch
            }
            Some(inner) => inner,
            None => raw,
        };
        text.strip_prefix('\'').filter(|text| self.guarded && needs_guard(text)).unwrap_or(text)
    }

    /// Whether some records could have both commas and points in their numbers.
    pub(super) fn may_mix_marks(self, records: &[u8]) -> bool {
        self.separator == b';' && memchr(b',', records).is_some() && memchr(b'.', records).is_some()
    }

    /// Whether a cell is a number with a decimal comma.
    pub(super) fn has_decimal_comma(self, cell: &str) -> bool {
        cell.contains(',') && self.number(cell).is_some()
    }

    /// Whether a cell is such as `1.200`, whose point probably groups thousands if other numbers have decimal commas.
    pub(super) fn looks_grouped(self, cell: &str) -> bool {
        let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
        matches!(digits, [b'1'..=b'9', .., b'.', _, _, _] if digits.len() <= 7) && self.number(cell).is_some()
    }

    /// A number, unless reading it as one would lose something that was written: a leading zero or plus, or digits.
    fn number(self, text: &str) -> Option<Cell<'static>> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
        let digits = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
        match unsigned[digits..] {
            _ if digits > 1 && unsigned[0] == b'0' => None,
            [] if text.starts_with('+') => None,
            [] => text.parse().ok().map(Cell::Int),
            // Where the separator is a semicolon, that is because the comma is the decimal mark.
            [b',', ..] if self.separator == b';' => number::finite(&text.replacen(',', ".", 1)),
            [b'.' | b'e' | b'E', ..] => number::finite(text),
            _ => None,
        }
    }
}

#[inline(always)]
fn boolean(text: &[u8]) -> Option<bool> {
    match text.first()? {
        b't' | b'T' => text.eq_ignore_ascii_case(b"true").then_some(true),
        b'f' | b'F' => text.eq_ignore_ascii_case(b"false").then_some(false),
        _ => None,
    }
}

/// Whether a spreadsheet would run `text`, or would if it were not guarded already. A sign or `@` before a mere word,
/// number or telephone number calls nothing.
#[inline]
pub(super) fn needs_guard(text: &str) -> bool {
    let calls = |pair: &[u8]| pair[1] == b'(' && pair[0].is_ascii_alphabetic();
    let mut bytes = text.as_bytes();
    while let [b'\'' | b'\t' | b'\r', rest @ ..] = bytes {
        bytes = rest;
    }
    match bytes {
        [b'=', _, ..] => true,
        [b'+' | b'-' | b'@', rest @ ..] => {
            let spaceless = || rest.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
            rest.iter().any(|byte| b"|!+*=&^".contains(byte))
                || rest.contains(&b'(') && spaceless().windows(2).any(calls)
        }
        _ => false,
    }
}
