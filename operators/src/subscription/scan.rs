//! The words of subscriptions and filters: names, symbols and literals.

use std::ops::Range;

use crate::data::Value;

/// What may follow a backslash in a string, and the character that it stands for.
pub(super) const ESCAPES: [(char, char); 10] = [
    ('"', '"'),
    ('\\', '\\'),
    ('n', '\n'),
    ('t', '\t'),
    ('r', '\r'),
    ('0', '\0'),
    ('a', '\x07'),
    ('b', '\x08'),
    ('f', '\x0c'),
    ('v', '\x0b'),
];

/// Why a text is not a subscription or a filter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}, at position {position}")]
pub struct SyntaxError {
    /// What is wrong.
    pub message: String,
    /// The character at which it is, from 1.
    pub position: usize,
    /// The bytes at which it is.
    pub span: Range<usize>,
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

/// A place in a text, which is never on white space.
pub(super) struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
}

fn in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut scanner = Scanner { text, at: 0 };
        scanner.skip(0);
        scanner
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Moves past `symbol` if it is next.
    pub fn eat(&mut self, symbol: &str) -> bool {
        let next = self.rest().starts_with(symbol);
        if next {
            self.skip(symbol.len());
        }
        next
    }

    /// The name that is next, if one is.
    pub fn peek_name(&self) -> Option<&'a str> {
        self.rest().split(|c| !in_name(c)).next().filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
    }

    pub fn name(&mut self) -> Option<&'a str> {
        self.peek_name().inspect(|name| self.skip(name.len()))
    }

    /// The number or string that is next, if one is. An integer may exceed 63 bits only if it may be `unsigned`.
    pub fn literal(&mut self, unsigned: bool) -> Parsed<Option<Value>> {
        let rest = self.rest();
        let digits = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        if digits.strip_prefix('.').unwrap_or(digits).starts_with(|c: char| c.is_ascii_digit()) {
            return self.number(unsigned).map(Some);
        }
        rest.starts_with('"').then(|| self.string()).transpose()
    }

    /// The error for a mistake at the byte `at`.
    pub fn error_at<T>(&self, at: usize, message: impl Into<String>) -> Parsed<T> {
        let word = self.text[at..].find(|c| !in_name(c)).unwrap_or(self.text.len() - at);
        let position = self.text[..at].chars().count() + 1;
        Err(SyntaxError { message: message.into(), position, span: at..self.text.ceil_char_boundary(at + word.max(1)) })
    }

    /// The error for finding something other than `wanted` next.
    pub fn expected<T>(&self, wanted: &str) -> Parsed<T> {
        let Some(next) = self.rest().chars().next() else {
            return self.error_at(self.at, format!("expected {wanted}, found the end"));
        };
        let found = self.peek_name().map_or(next.to_string(), String::from);
        let hint = match &*found.to_ascii_lowercase() {
            "and" | "&" => " (write `&&`)",
            "or" | "|" => " (write `||`)",
            "=" if !self.rest().starts_with("==") => " (write `==`)",
            "'" => " (strings are in double quotes)",
            _ => "",
        };
        self.error_at(self.at, format!("expected {wanted}, found `{found}`{hint}"))
    }

    fn skip(&mut self, bytes: usize) {
        self.at = self.text.len() - self.text[self.at + bytes..].trim_start().len();
    }

    fn number(&mut self, unsigned: bool) -> Parsed<Value> {
        let rest = self.rest();
        let signed_exponent = |at: usize, c| matches!(c, '+' | '-') && rest[..at].ends_with(['e', 'E']);
        let end = rest.char_indices().skip(1).find(|&(at, c)| !(in_name(c) || c == '.' || signed_exponent(at, c)));
        let word = &rest[..end.map_or(rest.len(), |(at, _)| at)];
        let integer = word.strip_suffix('l').unwrap_or(word);
        let value = if integer.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit()) {
            let big = || integer.parse::<u64>().ok().filter(|_| unsigned).map(|int| Value::Big(int.to_string().into()));
            integer.parse().ok().map(Value::Int).or_else(big).ok_or("does not fit in 64 bits")
        } else {
            word.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float).ok_or("is not a number")
        };
        let value = value.or_else(|cause| self.error_at(self.at, format!("`{word}` {cause}")))?;
        self.skip(word.len());
        Ok(value)
    }

    fn string(&mut self) -> Parsed<Value> {
        let (mut string, mut rest) = (String::new(), &self.rest()[1..]);
        while let Some(special) = rest.find(['"', '\\']) {
            string.push_str(&rest[..special]);
            rest = &rest[special..];
            if rest.starts_with('"') {
                self.skip(self.rest().len() - rest.len() + 1);
                return Ok(string.into());
            }
            let Some((character, length)) = escape(rest) else {
                return self.error_at(self.text.len() - rest.len(), "this is not an escape");
            };
            string.push(character);
            rest = &rest[length..];
        }
        self.error_at(self.at, "the string has no closing quote")
    }
}

/// The character that the escape at the start of `text` stands for, and the length of the escape.
fn escape(text: &str) -> Option<(char, usize)> {
    if let Some((_, meant)) = ESCAPES.iter().find(|(letter, _)| text[1..].starts_with(*letter)) {
        return Some((*meant, 2));
    }
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u").filter(|digits| !digits.starts_with('+'))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let character = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}
