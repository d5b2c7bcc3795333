//! A cursor over JSON text. Each method gives none if the text is not valid there.

use std::borrow::Cow;

use hashbrown::HashMap;
use weir_operators::data::{Cell, Name, Value};

use crate::format::simd::next_special;
use crate::format::{DEEPEST_NESTING, number};

/// A place in JSON text.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub(super) text: &'a str,
    /// The offset of the next byte.
    pub(crate) at: usize,
    /// Whether a line end is white space, as it is everywhere but in JSON Lines.
    multiline: bool,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str, multiline: bool) -> Self {
        Scanner { text, at: 0, multiline }
    }

    /// A copy at another offset.
    #[inline(always)]
    pub(super) fn at(&self, at: usize) -> Self {
        Scanner { at, ..*self }
    }

    /// The next byte; 0 at the end.
    #[inline(always)]
    pub(crate) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(crate) fn skip_space(&mut self) {
        let spaces = 1_u64 << b' ' | 1 << b'\t' | 1 << b'\r' | u64::from(self.multiline) << b'\n';
        while self.peek() <= b' ' && spaces >> self.peek() & 1 == 1 {
            self.at += 1;
        }
    }

    /// Passes white space, and then `byte` if that is next.
    #[inline(always)]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte || {
            self.skip_space();
            self.peek() == byte
        };
        if found {
            self.at += 1;
        }
        found
    }

    /// Passes the string whose opening quote is next, and says whether it has escapes.
    #[inline(always)]
    fn skip_string(&mut self) -> Option<bool> {
        let start = self.at;
        self.at = next_special(self.text.as_bytes(), start + 1);
        let escaped = self.peek() != b'"';
        self.at = if escaped { escaped_string_end(self.text, start, self.at)? } else { self.at + 1 };
        Some(escaped)
    }

    /// Reads a string.
    #[inline(always)]
    pub(crate) fn string(&mut self) -> Option<Cow<'a, str>> {
        let start = (self.peek() == b'"').then_some(self.at)?;
        match self.skip_string()? {
            false => self.text.get(start + 1..self.at - 1).map(Cow::Borrowed),
            true => serde_json::from_str::<String>(&self.text[start..self.at]).ok().map(Cow::Owned),
        }
    }

    /// Reads a key, and moves to its value.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Option<Cow<'a, str>> {
        self.skip_space();
        let key = self.string()?;
        self.eat(b':').then(|| self.skip_space())?;
        Some(key)
    }

    /// The string without escapes or the plain number that is next, and its end.
    #[inline(always)]
    pub(super) fn simple(&self) -> Option<(Cell<'a>, usize)> {
        let bytes = self.text.as_bytes();
        if self.peek() == b'"' {
            let end = next_special(bytes, self.at + 1);
            return (bytes.get(end) == Some(&b'"')).then(|| (Cell::Str(&self.text[self.at + 1..end]), end + 1));
        }
        number::plain(bytes, self.at).filter(|&(_, end)| !matches!(bytes.get(end), Some(b'e' | b'E')))
    }

    /// Reads a number, `true`, `false` or `null`.
    #[inline(always)]
    fn scalar(&mut self) -> Option<Cell<'a>> {
        let (cell, end) = match self.simple() {
            Some(simple) => simple,
            None => unusual_scalar(self.text, self.at)?,
        };
        self.at = end;
        Some(cell)
    }

    /// Passes an array or object, and calls `each` at every item or member.
    #[inline(always)]
    fn sequence(&mut self, close: u8, depth: usize, mut each: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        (depth < DEEPEST_NESTING).then(|| self.at += 1)?;
        if self.eat(close) {
            return Some(());
        }
        loop {
            each(self)?;
            if !self.eat(b',') {
                return self.eat(close).then_some(());
            }
            self.skip_space();
        }
    }

    /// Passes the object that is next. `each` is called at every value, and must pass it.
    #[inline(always)]
    pub(crate) fn members(&mut self, depth: usize, mut each: impl FnMut(&str, &mut Self) -> Option<()>) -> Option<()> {
        (self.peek() == b'{').then(|| self.sequence(b'}', depth, |scanner| each(&scanner.key()?, scanner)))?
    }

    /// Passes a value that is inside `depth` arrays and objects.
    #[inline(always)]
    pub(crate) fn skip(&mut self, depth: usize) -> Option<()> {
        match self.peek() {
            b'"' => self.skip_string().map(drop),
            b'{' | b'[' => self.after_nested(depth).map(|end| self.at = end),
            _ => {
                let simple = self.simple().map(|(_, end)| end);
                self.at = simple.or_else(|| unusual_scalar(self.text, self.at).map(|(_, end)| end))?;
                Some(())
            }
        }
    }

    #[inline(never)]
    fn after_nested(mut self, depth: usize) -> Option<usize> {
        match self.peek() {
            b'[' => self.sequence(b']', depth, |scanner| scanner.skip(depth + 1)),
            _ => self.sequence(
                b'}',
                depth,
                #[inline(always)]
                |scanner| {
                    (scanner.peek() == b'"').then(|| scanner.skip_string())??;
                    scanner.eat(b':').then(|| scanner.skip_space())?;
                    scanner.skip(depth + 1)
                },
            ),
        }?;
        Some(self.at)
    }

    /// Reads a value and lends it to `with`. Only arrays, objects and strings with escapes are allocated.
    #[inline(always)]
    pub(crate) fn cell<T>(&mut self, depth: usize, with: impl FnOnce(Cell<'_>) -> T) -> Option<T> {
        let (text, nested);
        let cell = match self.peek() {
            b'"' => {
                text = self.string()?;
                Cell::Str(&text)
            }
            b'{' | b'[' => {
                (nested, self.at) = self.nested(depth)?;
                nested.cell()
            }
            _ => self.scalar()?,
        };
        Some(with(cell))
    }

    /// Reads a value.
    pub(crate) fn value(&mut self, depth: usize) -> Option<Value> {
        if !matches!(self.peek(), b'{' | b'[') {
            return self.cell(depth, |cell| cell.to_value());
        }
        let (value, end) = self.nested(depth)?;
        self.at = end;
        Some(value)
    }

    #[inline(never)]
    fn nested(mut self, depth: usize) -> Option<(Value, usize)> {
        if self.peek() == b'[' {
            let mut items = Vec::new();
            self.sequence(b']', depth, |scanner| scanner.value(depth + 1).map(|item| items.push(item)))?;
            return Some((items.into(), self.at));
        }
        let mut fields = Vec::new();
        self.members(depth, |key, scanner| scanner.value(depth + 1).map(|value| fields.push((key.into(), value))))?;
        Some((without_repeats(fields).into(), self.at))
    }
}

/// Gives each key its first place and its last value.
fn without_repeats(fields: Vec<(Name, Value)>) -> Vec<(Name, Value)> {
    /// Up to here, comparing all pairs is cheaper than hashing.
    const FEW: usize = 32;
    let is_new = |index: usize| fields[..index].iter().all(|(name, _)| *name != fields[index].0);
    if fields.len() <= FEW && (1..fields.len()).all(is_new) {
        return fields;
    }
    let (mut places, mut distinct) = (HashMap::new(), Vec::<(Name, Value)>::new());
    for (name, value) in fields {
        let place = *places.entry(name.clone()).or_insert(distinct.len());
        match distinct.get_mut(place) {
            Some((_, earlier)) => *earlier = value,
            None => distinct.push((name, value)),
        }
    }
    distinct
}

/// The end of the string that opens at `start` and has something other than plain text at `at`.
#[inline(never)]
fn escaped_string_end(text: &str, start: usize, mut at: usize) -> Option<usize> {
    let (bytes, mut surrogates) = (text.as_bytes(), false);
    loop {
        at += match bytes.get(at..)? {
            [b'"', ..] => break,
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', code @ ..] if code.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {
                surrogates |= code[0].eq_ignore_ascii_case(&b'd');
                6
            }
            _ => return None,
        };
        at = next_special(bytes, at);
    }
    (!surrogates || serde_json::from_str::<String>(&text[start..=at]).is_ok()).then_some(at + 1)
}

/// The literal, long number or number with an exponent at `start`, and its end.
#[inline(never)]
fn unusual_scalar(text: &str, start: usize) -> Option<(Cell<'_>, usize)> {
    let bytes = text.as_bytes();
    let digits = |from: usize| {
        let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = match bytes.get(start..)? {
        [b'n', b'u', b'l', b'l', ..] => return Some((Cell::Null, start + 4)),
        [b't', b'r', b'u', b'e', ..] => return Some((Cell::Bool(true), start + 4)),
        [b'f', b'a', b'l', b's', b'e', ..] => return Some((Cell::Bool(false), start + 5)),
        [b'-', ..] => start + 1,
        _ => start,
    };
    let whole = digits(first).filter(|&end| end == first + 1 || bytes[first] != b'0')?;
    let fraction = if bytes.get(whole) == Some(&b'.') { digits(whole + 1)? } else { whole };
    let end = match bytes[fraction..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(fraction + 2)?,
        [b'e' | b'E', ..] => digits(fraction + 1)?,
        _ => fraction,
    };
    let written = &text[start..end];
    Some((
        if end == whole { written.parse().map_or(Cell::Big(written), Cell::Int) } else { number::finite(written)? },
        end,
    ))
}
