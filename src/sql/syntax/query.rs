//! Queries and expressions, read by `sqlparser`.
//!
//! Its dialect hooks cover `$(name AS type)`, `STEP(x BY n)` and `WITHIN`. It has no hook for `SELECT STREAM` or for a
//! window on a FROM item, so those are taken out of the tokens first, and noted by their places.

use hashbrown::{HashMap, HashSet};
use sqlparser::ast::{self, BinaryOperator, CastKind, WindowType};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use weir_operators::data::Name;

use super::{Text, fold};
use crate::sql::mistake::{Mistake, Outcome, Span};

/// How deep parentheses and subqueries may nest.
const DEEPEST: usize = 200;
/// The most operators in one chain, such as `a OR b OR ...`. Each makes the tree that is parsed one level deeper.
const LONGEST_CHAIN: usize = 20_000;

/// The operator that `STEP(x BY n)` is parsed as.
pub const STEP: &str = "STEP";
/// The operator in `ORDER BY x WITHIN interval`.
pub const WITHIN: &str = "WITHIN";

/// A text with what was taken out of its tokens.
pub struct Source<'a> {
    text: Text<'a>,
    /// The place of each `SELECT` that is followed by `STREAM`.
    streaming: HashSet<Location>,
    /// The window of each FROM item that has one, by the place of its name or alias.
    windows: HashMap<Location, WindowType>,
}

/// Parses a query.
pub fn query(text: Text<'_>) -> Outcome<(Source<'_>, Box<ast::Query>)> {
    read(text, |parser| parser.parse_query())
}

/// Parses an expression.
pub fn expression(text: Text<'_>) -> Outcome<(Source<'_>, ast::Expr)> {
    read(text, |parser| parser.parse_expr())
}

/// A name as it is stored.
pub fn name(ident: &ast::Ident) -> Name {
    if ident.quote_style.is_some() { ident.value.as_str().into() } else { fold(&ident.value) }
}

fn read<T>(text: Text<'_>, rule: fn(&mut Parser<'_>) -> Result<T, ParserError>) -> Outcome<(Source<'_>, T)> {
    let mut source = Source { text, streaming: HashSet::new(), windows: HashMap::new() };
    let mut tokens = Tokenizer::new(&Streaming, text.text).tokenize_with_location().map_err(|error| {
        Mistake::new(error.message.to_lowercase()).at(source.offset(error.location)..text.span().end)
    })?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let tokens = source.take_extensions(tokens)?;
    let tree = source.parse(tokens, rule)?;
    Ok((source, tree))
}

/// What is known inside one pair of parentheses.
#[derive(Clone, Copy, Default)]
struct Level {
    selects: bool,
    in_from: bool,
    bare_values: bool,
    /// The operators since the last comma, and the set operators, with those of the levels around it.
    chain: usize,
    branches: usize,
}

impl Source<'_> {
    /// Whether a `SELECT` is a `SELECT STREAM`.
    pub fn is_streaming(&self, select: &ast::Select) -> bool {
        self.streaming.contains(&select.select_token.0.span.start)
    }

    /// The window that is written next to the name or alias of a FROM item.
    pub fn window_at(&self, name: &ast::Ident) -> Option<&WindowType> {
        self.windows.get(&name.span.start)
    }

    /// The bytes of something that was parsed; those of the whole text if its place is not known.
    pub fn span(&self, span: sqlparser::tokenizer::Span) -> Span {
        if span.start.line == 0 { self.text.span() } else { self.offset(span.start)..self.offset(span.end) }
    }

    /// The bytes of the whole text.
    pub fn whole(&self) -> Span {
        self.text.span()
    }

    fn offset(&self, Location { line, column }: Location) -> usize {
        let text = self.text.text;
        let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
        let characters = text[start..].chars().take(column.saturating_sub(1) as usize);
        self.text.offset + start + characters.map(char::len_utf8).sum::<usize>()
    }

    fn parse<T>(&self, tokens: Vec<TokenWithSpan>, rule: fn(&mut Parser<'_>) -> Result<T, ParserError>) -> Outcome<T> {
        let mut parser = Parser::new(&Streaming).with_recursion_limit(DEEPEST).with_tokens_with_locations(tokens);
        let whole = rule(&mut parser).and_then(|tree| match parser.peek_token() {
            next if next.token == Token::EOF => Ok(tree),
            next => parser.expected("the end of the statement", next),
        });
        whole.map_err(|error| match error {
            ParserError::RecursionLimitExceeded => Mistake::new(format!("the query nests more than {DEEPEST} deep")),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => self.syntax_error(&message),
        })
    }

    /// The parser gives the place only as the end of its message.
    fn syntax_error(&self, message: &str) -> Mistake {
        let placed = message.rsplit_once(" at Line: ").and_then(|(message, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            Some((message, self.offset(Location::new(line.parse().ok()?, column.parse().ok()?))))
        });
        let (message, at) = placed.unwrap_or((message, self.text.span().end));
        let message =
            message.replacen("Expected: ", "expected ", 1).replacen(", found: EOF", ", but the query ends", 1);
        let hint = "a name that is also a keyword needs double quotes, and a `;` ends each statement";
        Mistake::new(message.replacen(", found: ", ", but found ", 1)).at(at..at + 1).hint(hint)
    }

    fn take_extensions(&mut self, tokens: Vec<TokenWithSpan>) -> Outcome<Vec<TokenWithSpan>> {
        let (mut kept, mut outer, mut level) = (Vec::new(), Vec::new(), Level::default());
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = after;
            if let Some(respelt) = respell(&kept, token, rest.first()) {
                kept.extend(respelt.into_iter().map(|new| beside(token, new)));
                continue;
            }
            match keyword(Some(token)) {
                Keyword::SELECT => {
                    (level.selects, level.in_from) = (true, false);
                    if keyword(rest.first()) == Keyword::STREAM {
                        self.streaming.insert(token.span.start);
                        rest = &rest[1..];
                    }
                }
                // `VALUES 1, 2` has two rows, each without parentheses.
                Keyword::VALUES if rest.first().is_some_and(|next| next.token != Token::LParen) => {
                    level.bare_values = true;
                    kept.extend([token.clone(), beside(token, Token::LParen)]);
                    continue;
                }
                Keyword::FROM if level.selects && keyword(kept.last()) != Keyword::DISTINCT => level.in_from = true,
                Keyword::WHERE | Keyword::GROUP | Keyword::HAVING | Keyword::QUALIFY | Keyword::ORDER => {
                    level.in_from = false
                }
                Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS => level.branches += 1,
                Keyword::OVER if level.in_from => {
                    rest = self.take_window(kept.last(), rest).map_err(|mistake| mistake.at(self.span(token.span)))?;
                    continue;
                }
                _ => {}
            }
            if level.bare_values && matches!(token.token, Token::Comma | Token::RParen) {
                kept.push(beside(token, Token::RParen));
            }
            kept.push(token.clone());
            match token.token {
                Token::Comma if level.bare_values => kept.push(beside(token, Token::LParen)),
                Token::LParen => {
                    let inner = Level { selects: false, bare_values: false, ..level };
                    outer.push(std::mem::replace(&mut level, inner));
                }
                Token::RParen => level = outer.pop().unwrap_or(level),
                Token::Comma => level.chain = outer.last().map_or(0, |outer: &Level| outer.chain),
                _ => level.chain += 1,
            }
            if level.chain / 4 + level.branches > LONGEST_CHAIN {
                return Err(Mistake::new(format!("the query has a chain of more than {LONGEST_CHAIN} operators")));
            }
        }
        kept.extend(tokens.last().filter(|_| level.bare_values).map(|last| beside(last, Token::RParen)));
        Ok(kept)
    }

    /// Takes the window that follows `OVER` on a FROM item, and returns the tokens after it.
    fn take_window<'t>(
        &mut self,
        before: Option<&TokenWithSpan>,
        tokens: &'t [TokenWithSpan],
    ) -> Outcome<&'t [TokenWithSpan]> {
        let mut depth = 0;
        let closes = |token: &TokenWithSpan| {
            depth += i64::from(token.token == Token::LParen) - i64::from(token.token == Token::RParen);
            depth == 0
        };
        let (window, rest) = tokens.split_at(tokens.iter().position(closes).map_or(tokens.len(), |last| last + 1));
        if window.len() > LONGEST_CHAIN {
            return Err(Mistake::new("the window is too long"));
        }
        let window = self.parse(window.to_vec(), |parser| match parser.consume_token(&Token::LParen) {
            true => parser.parse_window_spec().map(WindowType::WindowSpec),
            false => parser.parse_identifier().map(WindowType::NamedWindow),
        })?;
        let alias = rest.get(usize::from(keyword(rest.first()) == Keyword::AS));
        let is_name = |token: &&TokenWithSpan| matches!(&token.token, Token::Word(word) if !RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword));
        let Some(name) = before.filter(is_name).or(alias.filter(is_name)) else {
            return Err(Mistake::new("a FROM item with a window needs a name").hint("write `OVER (...) AS name`"));
        };
        self.windows.insert(name.span.start, window);
        Ok(rest)
    }
}

/// A token that is not in the text, at the place of one that is.
fn beside(neighbour: &TokenWithSpan, token: Token) -> TokenWithSpan {
    TokenWithSpan::new(token, neighbour.span)
}

/// What the parser is given in place of a word that it would not read as this dialect does.
fn respell(before: &[TokenWithSpan], word: &TokenWithSpan, next: Option<&TokenWithSpan>) -> Option<Vec<Token>> {
    let in_trim = || matches!(before, [.., call, _] if keyword(Some(call)) == Keyword::TRIM);
    Some(match (keyword(Some(word)), next.map(|next| &next.token)) {
        // It knows `(time TO unit)` only after the short name.
        (Keyword::CEILING, Some(Token::LParen)) => vec![Token::make_keyword("CEIL")],
        // It wants the character that `TRIM(LEADING FROM s)` leaves out.
        (Keyword::LEADING | Keyword::TRAILING | Keyword::BOTH, _) if keyword(next) == Keyword::FROM && in_trim() => {
            vec![word.token.clone(), Token::SingleQuotedString(" ".into())]
        }
        // Only other dialects reserve this word.
        (Keyword::TOP, next) if !matches!(next, Some(Token::Number(..))) => vec![Token::make_word("TOP", Some('"'))],
        _ => return None,
    })
}

fn keyword(token: Option<&TokenWithSpan>) -> Keyword {
    match token.map(|token| &token.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

#[derive(Debug)]
struct Streaming;

impl Dialect for Streaming {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        super::is_name_part(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_interval_options(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser<'_>) -> Option<Result<ast::Expr, ParserError>> {
        match parser.peek_tokens_ref().map(|token| &token.token) {
            [Token::Placeholder(sign), Token::LParen] if sign == "$" => Some(variable(parser)),
            [Token::Word(word), Token::LParen] if word.value.eq_ignore_ascii_case(STEP) => Some(step(parser)),
            _ => None,
        }
    }

    fn get_next_precedence(&self, parser: &Parser<'_>) -> Option<Result<u8, ParserError>> {
        (keyword(Some(parser.peek_token_ref())) == Keyword::WITHIN).then_some(Ok(1))
    }

    fn parse_infix(&self, parser: &mut Parser<'_>, key: &ast::Expr, _: u8) -> Option<Result<ast::Expr, ParserError>> {
        parser.parse_keyword(Keyword::WITHIN).then(|| Ok(operation(key.clone(), WITHIN, parser.parse_expr()?)))
    }
}

fn operation(left: ast::Expr, operator: &str, right: ast::Expr) -> ast::Expr {
    ast::Expr::BinaryOp { left: left.into(), op: BinaryOperator::Custom(operator.into()), right: right.into() }
}

/// `$(name)` becomes a placeholder that is written so, and `$(name AS type)` a cast of it.
fn variable(parser: &mut Parser<'_>) -> Result<ast::Expr, ParserError> {
    let start = parser.next_token().span;
    parser.expect_token(&Token::LParen)?;
    let ident = parser.parse_identifier()?;
    let data_type = parser.parse_keyword(Keyword::AS).then(|| parser.parse_data_type()).transpose()?;
    let span = start.union(&parser.expect_token(&Token::RParen)?.span);
    let read = ast::Expr::Value(ast::Value::Placeholder(format!("$({})", name(&ident))).with_span(span));
    Ok(match data_type {
        Some(data_type) => ast::Expr::Cast { kind: CastKind::Cast, expr: read.into(), data_type, format: None },
        None => read,
    })
}

fn step(parser: &mut Parser<'_>) -> Result<ast::Expr, ParserError> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let value = parser.parse_expr()?;
    parser.expect_keyword_is(Keyword::BY)?;
    let length = parser.parse_expr()?;
    parser.expect_token(&Token::RParen)?;
    Ok(operation(value, STEP, length))
}
