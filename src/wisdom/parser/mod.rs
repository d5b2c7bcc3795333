//! A recursive-descent parser that goes on after a mistake.
//!
//! A rule that fails reports why and gives `None`. The loops over items, clauses and statements then skip to the next
//! place where one can start, so one run finds every mistake and keeps as much of the tree as it could read.

mod definition;
mod expression;
mod pattern;
mod query;

use super::ast::{Name, Span};
use super::lexer::{self, Kind, Token};
use super::report::Report;

/// How deep an expression or a pattern may nest. It keeps every walk over the tree within the stack.
pub const MAX_DEPTH: usize = 100;

/// Pieces of program text that come one by one. They are kept as the lines of one text, which spans point into.
#[derive(Default)]
pub struct Fragments {
    pub text: String,
    pub report: Report,
}

impl Fragments {
    /// A parser for one more piece.
    pub fn parser(&mut self, piece: &str) -> Parser<'_, '_> {
        let start = self.text.len();
        self.text.extend([piece, "\n"]);
        Parser::new(&self.text, start, &mut self.report)
    }

    /// Parses one more piece with `rule`, which must use it up.
    pub fn parse<T>(&mut self, piece: &str, rule: impl FnOnce(&mut Parser<'_, '_>) -> Option<T>) -> Option<T> {
        let mut parser = self.parser(piece);
        let parsed = rule(&mut parser)?;
        if parser.at_end() { Some(parsed) } else { parser.expected("the end", "remove the rest") }
    }
}

/// The state of parsing one text.
pub struct Parser<'a, 'r> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
    report: &'r mut Report,
}

impl<'a, 'r> Parser<'a, 'r> {
    /// Readies to parse `text` from the byte `start` on.
    pub fn new(text: &'a str, start: usize, report: &'r mut Report) -> Self {
        Parser { text, tokens: lexer::tokens(text, start, report), at: 0, depth: 0, report }
    }

    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    /// The keyword or symbol `ahead` tokens on; empty for any other token.
    fn word(&self, ahead: usize) -> &'a str {
        match self.peek(ahead).kind {
            Kind::Word(text) | Kind::Symbol(text) => text,
            _ => "",
        }
    }

    fn at_end(&self) -> bool {
        self.peek(0).kind == Kind::End
    }

    /// Moves past the next token and gives its span.
    fn advance(&mut self) -> Span {
        let span = self.peek(0).span;
        self.at += usize::from(!self.at_end());
        span
    }

    /// The span of the token before the next.
    fn previous(&self) -> Span {
        self.tokens[self.at.saturating_sub(1)].span
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.word(0) == word;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, word: &str, hint: &str) -> Option<()> {
        if self.eat(word) { Some(()) } else { self.expected(&format!("`{word}`"), hint) }
    }

    /// Reports that the next token is not `what`. If the line ended too soon, points at its end.
    fn expected<T>(&mut self, what: &str, hint: &str) -> Option<T> {
        let Token { kind, span, starts_line } = self.peek(0);
        let found = match kind {
            Kind::Invalid => return None,
            Kind::End => "the end of the text".to_owned(),
            Kind::Text(_) => "a string".to_owned(),
            _ => format!("`{}`", &self.text[span.start..span.end]),
        };
        let end = self.previous().end;
        let span = if *starts_line && self.at > 0 { Span { start: end, end } } else { *span };
        self.report.fail(span, format!("expected {what}, found {found}"), hint)
    }

    /// Reports a token that starts nothing, and moves past it. Gives the keyword that it may be a misspelling of.
    fn stray(&mut self, what: &str, keywords: &[&'static str]) -> Option<&'static str> {
        let kind = self.peek(0).kind.clone();
        let span = self.advance();
        let near = match kind {
            Kind::Invalid => return None,
            Kind::Word(word) => crate::diagnostic::nearest(word, keywords.iter().copied()),
            _ => None,
        };
        let hint = match near {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("one of these can stand here: {}", keywords.join(", ")),
        };
        self.report.fail::<()>(span, format!("expected {what}, found `{}`", &self.text[span.start..span.end]), hint);
        near
    }

    fn skip_until(&mut self, stop: impl Fn(&Self) -> bool) {
        while !self.at_end() && !stop(self) {
            self.advance();
        }
    }

    /// Runs `rule` if the next token is `word`.
    fn after<T>(&mut self, word: &str, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.eat(word) { rule(self).map(Some) } else { Some(None) }
    }

    /// One or more of `rule`, with `separator` between them.
    fn separated<T>(&mut self, separator: &str, mut rule: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(separator) {
            items.push(rule(self)?);
        }
        Some(items)
    }

    /// Like `separated`, but several items are joined into one by `join`.
    fn joined<T>(&mut self, word: &str, rule: fn(&mut Self) -> Option<T>, join: impl Fn(Vec<T>) -> T) -> Option<T> {
        let mut items = self.separated(word, rule)?;
        if items.len() == 1 { items.pop() } else { Some(join(items)) }
    }

    /// Any number of `rule` with commas between them, and then `close`.
    fn list<T>(&mut self, close: &str, rule: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(rule(self)?);
            if !self.eat(",") && self.word(0) != close {
                return self
                    .expected(&format!("`,` or `{close}`"), "separate the items with commas and close the list");
            }
        }
        Some(items)
    }

    /// Runs `rule` one level deeper.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let depth = self.depth;
        let parsed = self.deepen().and_then(|()| rule(self));
        self.depth = depth;
        parsed
    }

    fn deepen(&mut self) -> Option<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("this nests more than {MAX_DEPTH} levels deep");
            return self.report.fail(self.peek(0).span, message, "compute a part of it first, with `map`");
        }
        Some(())
    }

    /// A name: in backticks, or any word that does not start the next clause or item.
    fn name(&mut self, what: &str) -> Option<Name> {
        match self.peek(0).kind {
            Kind::Word(text) | Kind::Quoted(text) if !self.at_boundary() => {
                Some(Name { text: text.to_owned(), span: self.advance() })
            }
            _ => self
                .expected(what, "a name is a letter or `_`, then letters, digits and `_`; or any text in `backticks`"),
        }
    }

    /// An attribute, with any `.name` and `[index]` after it.
    fn field(&mut self) -> Option<Name> {
        let mut field = self.name("an attribute")?;
        loop {
            if self.eat(".") {
                field.text = field.text + "." + &self.name("a name after the dot")?.text;
            } else if self.eat("[") {
                let Kind::Integer(index) = self.peek(0).kind else {
                    return self.expected("a position, counted from 0", "for a computed position, use get(array, i)");
                };
                self.advance();
                self.expect("]", "close the position: items[0]")?;
                field.text += &format!("[{index}]");
            } else {
                return Some(Name { span: field.span.to(self.previous()), ..field });
            }
        }
    }

    /// Whether the next token starts a line and plainly starts a clause or an item, so that it cannot be a name.
    fn at_boundary(&self) -> bool {
        let next = self.peek(1);
        let operand_follows = !next.starts_line
            && !expression::CONNECTIVES.contains(&self.word(1))
            && (!matches!(next.kind, Kind::Symbol(_)) || self.word(1) == "$");
        let keyword = match self.word(0) {
            "window" | "block" => self.word(1) == "." && matches!(self.word(3), "(" | ":"),
            word => operand_follows && (query::CLAUSES.contains(&word) || self.at_item()),
        };
        keyword && (self.peek(0).starts_line || self.word(1) == "into")
    }

    fn at_item(&self) -> bool {
        matches!(self.word(0), "def" | "from" | "@")
    }
}
