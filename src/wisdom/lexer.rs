//! Cuts a program's text into tokens. No word is reserved here: the parser knows a keyword by its place.

use super::ast::Span;
use super::report::Report;

/// Longer symbols stand before the shorter ones that they start with.
const SYMBOLS: [&str; 25] = [
    "->", "==", "!=", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", "[", "]", "{", "}", ",", ";", ":",
    ".", "@", "$",
];

/// The kinds of token.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind<'a> {
    /// A keyword or a name.
    Word(&'a str),
    /// A name in backticks, which is never a keyword.
    Quoted(&'a str),
    Symbol(&'static str),
    /// The magnitude of an integer. Its sign is a token of its own.
    Integer(u64),
    Float(f64),
    Text(String),
    /// Something that has been reported already.
    Invalid,
    End,
}

/// A token, and where it was written.
#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind<'a>,
    pub span: Span,
    pub starts_line: bool,
}

/// The tokens of `text` from the byte `start` on. The last is always [`Kind::End`].
pub fn tokens<'a>(text: &'a str, start: usize, report: &mut Report) -> Vec<Token<'a>> {
    let mut lexer = Lexer { text, at: start, start, report };
    let mut tokens = Vec::new();
    loop {
        let previous = lexer.at;
        lexer.skip_blanks();
        lexer.start = lexer.at;
        let starts_line = previous == start || text[previous..lexer.at].contains('\n');
        let Some(first) = lexer.rest().chars().next() else {
            tokens.push(Token { kind: Kind::End, span: Span { start: previous, end: previous }, starts_line: true });
            return tokens;
        };
        let kind = lexer.token(first).unwrap_or(Kind::Invalid);
        tokens.push(Token { kind, span: lexer.span(), starts_line });
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Lexer<'a, 'r> {
    text: &'a str,
    at: usize,
    /// Where the present token starts.
    start: usize,
    report: &'r mut Report,
}

impl<'a> Lexer<'a, '_> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn span(&self) -> Span {
        Span { start: self.start, end: self.at }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    fn fail<T>(&mut self, message: impl Into<String>, hint: &str) -> Option<T> {
        self.report.fail(self.span(), message, hint)
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|c| c.is_whitespace() || c == '\u{feff}');
            self.start = self.at;
            if self.eat("//") {
                self.take_while(|c| c != '\n');
            } else if self.eat("/*") {
                let length =
                    self.rest().find("*/").or_else(|| self.fail("this comment never ends", "close it with `*/`"));
                self.at = length.map_or(self.text.len(), |length| self.at + length + 2);
            } else {
                return;
            }
        }
    }

    fn token(&mut self, first: char) -> Option<Kind<'a>> {
        match first {
            '0'..='9' => self.number(),
            '.' if self.rest()[1..].starts_with(|c: char| c.is_ascii_digit()) => self.number(),
            '\'' | '"' => self.string(),
            '`' => self.quoted(),
            _ if is_word(first) => self.word(),
            _ => SYMBOLS.into_iter().find(|symbol| self.eat(symbol)).map(Kind::Symbol).or_else(|| self.stray(first)),
        }
    }

    fn stray(&mut self, first: char) -> Option<Kind<'a>> {
        let text = self.take_while(|c| c == first);
        let hint = match first {
            '&' => "write `and`",
            '|' => "write `or`",
            '!' => "write `not`",
            '#' => "a comment starts with `//`",
            '‘' | '’' | '“' | '”' => "write a string in straight quotes: 'text'",
            _ => "put text in 'quotes', and an unusual attribute name in `backticks`",
        };
        self.fail(format!("unexpected `{}`", text.escape_debug()), hint)
    }

    fn word(&mut self) -> Option<Kind<'a>> {
        let word = self.take_while(is_word);
        if matches!(word, "r" | "R") && self.rest().starts_with(['\'', '"']) {
            let quote = self.next_char()?;
            self.take_while(|c| c != quote && c != '\n');
            self.next_char();
            return self.fail("there are no raw strings", r"leave out the `r` and double each backslash: '\\d+'");
        }
        Some(Kind::Word(word))
    }

    fn quoted(&mut self) -> Option<Kind<'a>> {
        self.eat("`");
        let name = self.take_while(|c| c != '`' && c != '\n');
        if !self.eat("`") || name.is_empty() {
            return self.fail("expected a name between two backticks", "for example: `from`");
        }
        Some(Kind::Quoted(name))
    }

    fn number(&mut self) -> Option<Kind<'a>> {
        let prefixes = [("0x", 16), ("0X", 16), ("0o", 8), ("0O", 8), ("0b", 2), ("0B", 2)];
        let number = match prefixes.into_iter().find(|(prefix, _)| self.eat(prefix)) {
            Some((_, radix)) => u64::from_str_radix(self.take_while(is_word), radix).ok().map(Kind::Integer),
            None => self.decimal(),
        };
        number.or_else(|| {
            let message = format!("`{}` is not a 64-bit number", &self.text[self.start..self.at]);
            self.fail(message, "numbers look like 12, 0xFF, 1.5 or 2e-3, and durations like time.sec(30)")
        })
    }

    fn decimal(&mut self) -> Option<Kind<'a>> {
        self.take_while(|c| c.is_ascii_digit());
        self.eat(".");
        if self.take_while(is_word).ends_with(['e', 'E']) && (self.eat("-") || self.eat("+")) {
            self.take_while(is_word);
        }
        let text = &self.text[self.start..self.at];
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().ok().map(Kind::Integer);
        }
        text.parse().ok().filter(|float: &f64| float.is_finite()).map(Kind::Float)
    }

    fn string(&mut self) -> Option<Kind<'a>> {
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.eat(quote))?;
        let mut text = String::new();
        while !self.eat(quote) {
            if self.rest().is_empty() || (quote.len() == 1 && self.rest().starts_with('\n')) {
                return self.fail("this string never ends", "close it, or use \"\"\" for a string of several lines");
            }
            match self.next_char()? {
                '\\' => text.extend(self.escape()),
                plain => text.push(plain),
            }
        }
        Some(Kind::Text(text))
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Option<char> {
        let start = self.at - 1;
        let escaped = match self.next_char()? {
            'n' => Some('\n'),
            't' => Some('\t'),
            'r' => Some('\r'),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            'u' => self.unicode(),
            other => Some(other).filter(|c| matches!(c, '\\' | '\'' | '"')),
        };
        escaped.or_else(|| {
            let hint = r#"a regex needs two backslashes, as in '\\d+'; the escapes are \n \t \r \b \f \\ \' \" \uXXXX"#;
            self.report.fail(Span { start, end: self.at }, "unknown escape in a string", hint)
        })
    }

    /// Reads the digits of `\uXXXX`, and the second half of a surrogate pair.
    fn unicode(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        let second = if (0xD800..0xDC00).contains(&first) && self.eat("\\u") { self.code_unit() } else { None };
        char::decode_utf16([first].into_iter().chain(second)).next()?.ok()
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest().get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        self.at += digits.len();
        u16::from_str_radix(digits, 16).ok()
    }
}
