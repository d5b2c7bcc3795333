//! Tokens, and the division of a text into statements.

use weir_operators::data::Name;

use crate::sql::mistake::{Mistake, Outcome, Span};

/// The most characters in a name.
const LONGEST_NAME: usize = 128;

/// A part of the text that is being run.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a> {
    /// The part.
    pub text: &'a str,
    /// The byte at which it starts.
    pub offset: usize,
}

impl<'a> Text<'a> {
    /// A whole text.
    pub fn new(text: &'a str) -> Text<'a> {
        Text { text, offset: 0 }
    }

    /// Its bytes.
    pub fn span(self) -> Span {
        self.offset..self.offset + self.text.len()
    }

    /// Whether its first `SELECT` outside any parentheses, or else its first of all, is a `SELECT STREAM`.
    pub fn says_stream(self) -> bool {
        let mut cursor = Cursor::new(self);
        cursor.until(|cursor, depth| depth == 0 && cursor.is("SELECT"));
        if cursor.is_at_end() {
            cursor = Cursor::new(self);
            cursor.until(|cursor, _| cursor.is("SELECT"));
        }
        cursor.eat_all(&["SELECT", "STREAM"])
    }

    /// The highest `$n` in it.
    pub fn parameters(self) -> usize {
        let (mut cursor, mut highest) = (Cursor::new(self), 0);
        while !cursor.is_at_end() {
            cursor.until(|cursor, _| cursor.is("$"));
            cursor.advance();
            highest = cursor.number().and_then(|number| number.parse::<u16>().ok()).unwrap_or(0).max(highest);
        }
        highest.into()
    }

    /// The tokens with one space between them and words in upper case: the same for texts that mean the same.
    pub fn normalized(self) -> String {
        let (mut cursor, mut normal) = (Cursor::new(self), String::with_capacity(2 * self.text.len()));
        while cursor.kind != Token::End {
            let start = normal.len();
            normal.extend([cursor.token(), " "]);
            if cursor.kind == Token::Word {
                normal[start..].make_ascii_uppercase();
            }
            cursor.advance();
        }
        normal
    }
}

/// The statements of a text, without their semicolons. Empty ones are left out.
pub fn statements(text: &str) -> impl Iterator<Item = Text<'_>> {
    let mut cursor = Cursor::new(Text::new(text));
    std::iter::from_fn(move || {
        while cursor.eat(";") {}
        (!cursor.is_at_end()).then(|| cursor.statement())
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token {
    Word,
    QuotedName,
    String,
    Number,
    Symbol,
    /// A string, name or comment that is never closed.
    Unclosed,
    End,
}

/// A place in a text, and the token there.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    source: Text<'a>,
    kind: Token,
    /// The bytes of the token, within `source`.
    start: usize,
    end: usize,
    /// Where the token before it ended.
    previous_end: usize,
}

impl<'a> Cursor<'a> {
    /// Starts at the first token.
    pub fn new(source: Text<'a>) -> Cursor<'a> {
        let end = if source.text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let mut cursor = Cursor { source, kind: Token::End, start: 0, end, previous_end: 0 };
        cursor.advance();
        cursor
    }

    /// The token as it is written.
    pub fn token(&self) -> &'a str {
        &self.source.text[self.start..self.end]
    }

    /// The bytes of the token.
    pub fn span(&self) -> Span {
        self.source.offset + self.start..self.source.offset + self.end
    }

    /// The bytes from the start of `first` to the end of the last token that was read.
    pub fn since(&self, first: &Span) -> Span {
        first.start..first.start.max(self.source.offset + self.previous_end)
    }

    /// Whether no token is left.
    pub fn is_at_end(&self) -> bool {
        self.kind == Token::End
    }

    /// Moves to the next token.
    pub fn advance(&mut self) {
        (self.previous_end, self.start) = (self.end, self.end);
        loop {
            let (kind, length) = scan(&self.source.text[self.start..]);
            self.end = self.start + length;
            match kind {
                Some(kind) => return self.kind = kind,
                None => self.start = self.end,
            }
        }
    }

    /// Whether the token is this keyword or symbol.
    pub fn is(&self, expected: &str) -> bool {
        self.token().eq_ignore_ascii_case(expected)
    }

    /// Whether a query starts here.
    pub fn is_at_query(&self) -> bool {
        ["SELECT", "VALUES", "WITH", "("].iter().any(|word| self.is(word))
    }

    /// Reads a keyword or symbol, if it is there.
    pub fn eat(&mut self, expected: &str) -> bool {
        self.is(expected).then(|| self.advance()).is_some()
    }

    /// Reads keywords, if they are all there.
    pub fn eat_all(&mut self, expected: &[&str]) -> bool {
        let mut ahead = self.clone();
        expected.iter().all(|word| ahead.eat(word)).then(|| *self = ahead).is_some()
    }

    /// Reads a keyword or symbol.
    pub fn expect(&mut self, expected: &str) -> Outcome<()> {
        if self.eat(expected) { Ok(()) } else { Err(self.expected(&format!("`{expected}`"))) }
    }

    /// Says that the token is not what was `wanted`.
    pub fn expected(&self, wanted: &str) -> Mistake {
        let found = match self.kind {
            Token::End => "the statement ends".into(),
            Token::Unclosed => format!("this `{}` is never closed", self.token().chars().next().unwrap_or_default()),
            _ => format!("found `{:.40}`", self.token()),
        };
        Mistake::new(format!("expected {wanted}, but {found}")).at(self.span())
    }

    /// Reads a name. A bare one is folded to upper case.
    pub fn name(&mut self) -> Outcome<Name> {
        let name = match self.kind {
            Token::Word => super::fold(self.token()),
            Token::QuotedName => self.unquoted("\"", "\"\""),
            _ => return Err(self.expected("a name")),
        };
        if name.is_empty() || name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
            let message = format!("a name has from 1 to {LONGEST_NAME} characters, and no control character");
            return Err(Mistake::new(message).at(self.span()));
        }
        self.advance();
        Ok(name)
    }

    /// Reads a string, if one is there.
    pub fn string(&mut self) -> Option<Name> {
        let string = (self.kind == Token::String).then(|| self.unquoted("'", "''"))?;
        self.advance();
        Some(string)
    }

    /// Reads a number as it is written, if one is there.
    pub fn number(&mut self) -> Option<&'a str> {
        let number = (self.kind == Token::Number).then(|| self.token())?;
        self.advance();
        Some(number)
    }

    /// Reads items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads items with commas between them, in parentheses.
    pub fn enclosed<T>(&mut self, item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        self.expect("(")?;
        let items = self.list(item)?;
        if self.eat(")") { Ok(items) } else { Err(self.expected("`,` or `)`")) }
    }

    /// Reads up to the end, or to a token at which `stops` holds. It is also told how many parentheses are open.
    pub fn until(&mut self, stops: impl Fn(&Self, i64) -> bool) -> Text<'a> {
        let (start, mut depth) = (self.start, 0);
        while !self.is_at_end() && !stops(self, depth) {
            depth += i64::from(self.token() == "(") - i64::from(self.token() == ")");
            self.advance();
        }
        Text { text: &self.source.text[start..self.previous_end.max(start)], offset: self.source.offset + start }
    }

    /// Takes all that is left, unread.
    pub fn rest(&mut self) -> Text<'a> {
        self.take_to(self.source.text.len())
    }

    /// Takes all up to the next `;`. Only quotes and comments can hide one, so only those are read.
    fn statement(&mut self) -> Text<'a> {
        let (text, mut end) = (self.source.text, self.start);
        let matters = |byte: &u8| matches!(byte, b';' | b'\'' | b'"' | b'-' | b'/');
        while text.as_bytes().get(end).is_some_and(|&byte| byte != b';') {
            end += scan(&text[end..]).1;
            end += text.as_bytes()[end..].iter().position(matters).unwrap_or(text.len() - end);
        }
        self.take_to(end)
    }

    fn take_to(&mut self, end: usize) -> Text<'a> {
        let taken =
            Text { text: self.source.text[self.start..end].trim_end(), offset: self.source.offset + self.start };
        self.end = end;
        self.advance();
        taken
    }

    fn unquoted(&self, quote: &str, doubled: &str) -> Name {
        let inner = &self.source.text[self.start + 1..self.end - 1];
        if inner.contains(quote) { inner.replace(doubled, quote).into() } else { inner.into() }
    }
}

/// The token at the start of a text, or none for space or a comment, and its length.
fn scan(text: &str) -> (Option<Token>, usize) {
    let bytes = text.as_bytes();
    let until = |stops: fn(char) -> bool| text.find(stops).unwrap_or(text.len());
    let Some(first) = text.chars().next() else { return (Some(Token::End), 0) };
    let (kind, length) = match (first, bytes.get(1)) {
        (' ', _) => return (None, 1),
        ('-', Some(b'-')) => return (None, until(|c| c == '\n')),
        ('/', Some(b'*')) => match text[2..].find("*/") {
            Some(length) => return (None, length + 4),
            None => (Token::Unclosed, text.len()),
        },
        ('\'', _) => quoted(bytes, Token::String),
        ('"', _) => quoted(bytes, Token::QuotedName),
        ('0'..='9', _) | ('.', Some(b'0'..=b'9')) => (Token::Number, number_length(bytes)),
        ('<' | '>' | '!' | '=' | '|' | ':', Some(b'=' | b'>' | b'|' | b':')) => (Token::Symbol, 2),
        _ if first.is_alphabetic() || first == '_' => (Token::Word, until(|c| !super::is_name_part(c))),
        _ if first.is_whitespace() => return (None, first.len_utf8()),
        _ => (Token::Symbol, first.len_utf8()),
    };
    (Some(kind), length)
}

fn quoted(bytes: &[u8], kind: Token) -> (Token, usize) {
    let mut length = 0;
    while bytes.get(length) == bytes.first() {
        let Some(inner) = memchr::memchr(bytes[0], &bytes[length + 1..]) else { return (Token::Unclosed, bytes.len()) };
        length += inner + 2;
    }
    (kind, length)
}

fn number_length(bytes: &[u8]) -> usize {
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => bytes[at - 1].eq_ignore_ascii_case(&b'e'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_in_quotes_or_a_comment_ends_nothing() {
        let text = "a ';''' \";\" -- ;\n /* ; */ b;; c -- d";
        let found: Vec<_> = statements(text).map(|statement| statement.normalized()).collect();
        assert_eq!(found, ["A ';''' \";\" B ", "C "]);
    }
}
