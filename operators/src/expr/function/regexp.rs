//! Regular expressions. They take time linear in the text, and so have no look-around and no back-references.
//!
//! As in Java, `\d`, `\w`, `\s` and `\b` know only ASCII, and `\Q...\E` quotes.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::LazyLock;

use hashbrown::HashMap;
use regex::{Captures, Regex};

use super::Function;
use super::argument::{room_for, strict, string, text, whole};
use crate::data::{Cell, Column, Value};

/// How many compiled patterns a thread keeps.
const CACHED: usize = 256;

/// `pattern matches text`: whether the pattern is found in the text. It is false unless both are strings.
pub static MATCHES: Function = Function::new("matches", 2..=2, |cells| match (cells[0], cells[1]) {
    (Cell::Str(pattern), Cell::Str(text)) => with_regex(pattern, |regex| regex.is_match(text).into()),
    _ => Ok(false.into()),
})
.with_kernel(match_column)
.with_check(0, check);

pub(super) static FUNCTIONS: &[Function] = &[
    strict!("regex_extract", 2..=3, |cells| on_text(cells, extract)?).with_check(1, check).with_kernel(extract_column),
    strict!("regex_extract_all", 2..=3, |cells| on_text(cells, extract_all)?).with_check(1, check),
    strict!("regex_replace", 3..=3, |cells| on_text(cells, replace_all)?).with_check(1, check),
];

/// Calls `apply` with the compiled `pattern`, or says what is wrong with it.
pub fn with_regex<T>(pattern: &str, apply: impl FnOnce(&Regex) -> T) -> Result<T, String> {
    thread_local!(static CACHE: RefCell<HashMap<String, Result<Regex, String>>> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        if cache.len() > CACHED {
            cache.clear();
        }
        cache.entry_ref(pattern).or_insert_with(|| compile(pattern)).as_ref().map(apply).map_err(String::clone)
    })
}

pub(super) fn check(pattern: Cell<'_>) -> Result<(), String> {
    pattern.as_str().map_or(Ok(()), |pattern| with_regex(pattern, |_| ()))
}

fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(&from_java(pattern)).map_err(|error| {
        let error = error.to_string();
        format!("`{pattern:.80}` is not a regex: {}", error.rsplit("error: ").next().unwrap_or_default())
    })
}

/// Rewrites the escapes that Java reads in another way than the `regex` crate does.
fn from_java(mut pattern: &str) -> String {
    let mut rewritten = String::new();
    while let Some((plain, escape)) = pattern.split_once('\\') {
        rewritten += plain;
        let (letter, rest) = escape.split_at(escape.ceil_char_boundary(1));
        pattern = rest;
        match letter {
            "d" | "D" | "w" | "W" | "s" | "S" => {
                let class = ["digit", "word", "space"]["dDwWsS".find(letter).unwrap_or_default() / 2];
                let not = if letter == letter.to_ascii_uppercase() { "^" } else { "" };
                rewritten += &format!("[[:{not}{class}:]]");
            }
            "b" => rewritten += r"(?-u:\b)",
            "<" | ">" => rewritten += letter,
            "Q" => {
                let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                rewritten += &regex::escape(quoted);
                pattern = rest;
            }
            _ => rewritten.extend(["\\", letter]),
        }
    }
    rewritten + pattern
}

fn match_column(columns: &[Column], _: usize) -> Option<Column> {
    let [Column::Same(Value::Str(pattern)), Column::Str(texts)] = columns else { return None };
    with_regex(pattern, |regex| Column::Bool(texts.iter().map(|text| regex.is_match(text)).collect())).ok()
}

type OnText = fn(&Regex, &str, Option<Cell<'_>>) -> Result<Value, String>;

/// Applies a function of a text, a pattern and perhaps a third argument.
fn on_text(cells: &[Cell<'_>], apply: OnText) -> Result<Value, String> {
    let source = text(cells[0])?;
    with_regex(string(cells[1])?, |regex| apply(regex, &source, cells.get(2).copied()))?
}

/// The group that is wanted, by number or by name. By default it is the first, or the whole match if there is none.
fn group(regex: &Regex, wanted: Option<Cell<'_>>) -> Result<usize, String> {
    let Some(wanted) = wanted else { return Ok(usize::from(regex.captures_len() > 1)) };
    let found = match wanted {
        Cell::Str(name) => regex.capture_names().position(|known| known == Some(name)),
        _ => usize::try_from(whole(wanted)?).ok().filter(|&index| index < regex.captures_len()),
    };
    found.ok_or_else(|| format!("the regex has no group {wanted}"))
}

fn extract(regex: &Regex, source: &str, wanted: Option<Cell<'_>>) -> Result<Value, String> {
    let group = group(regex, wanted)?;
    Ok(regex.captures(source).and_then(|found| found.get(group)).map(|found| found.as_str()).into())
}

/// Unlike single calls, it needs no allocation for each row.
fn extract_column(columns: &[Column], _: usize) -> Option<Column> {
    let (sources, pattern, wanted) = match columns {
        [Column::Str(sources), Column::Same(Value::Str(pattern))] => (sources, pattern, None),
        [Column::Str(sources), Column::Same(Value::Str(pattern)), Column::Same(wanted)] => {
            (sources, pattern, Some(wanted.cell()))
        }
        _ => return None,
    };
    let extract_each = |regex: &Regex| {
        let (group, mut places) = (group(regex, wanted).ok()?, regex.capture_locations());
        let found = sources.iter().map(|source| {
            let place = regex.captures_read(&mut places, source).and_then(|_| places.get(group));
            place.map_or(Cell::Null, |(start, end)| Cell::Str(&source[start..end]))
        });
        Some(found.collect())
    };
    with_regex(pattern, extract_each).ok()?
}

fn extract_all(regex: &Regex, source: &str, wanted: Option<Cell<'_>>) -> Result<Value, String> {
    let group = group(regex, wanted)?;
    Ok(Value::Array(regex.captures_iter(source).map(|found| found.get(group).map(|it| it.as_str()).into()).collect()))
}

fn replace_all(regex: &Regex, source: &str, new: Option<Cell<'_>>) -> Result<Value, String> {
    Ok(replace(regex, source, &text(new.unwrap_or(Cell::Null))?, None)?.into())
}

/// Replaces every match, or `only` the one that has so many before it.
pub(super) fn replace(regex: &Regex, source: &str, new: &str, only: Option<usize>) -> Result<String, String> {
    let (references, new) = (new.matches('$').count(), brace_numbers(new));
    let (mut replaced, mut copied) = (String::new(), 0);
    for found in regex.captures_iter(source).skip(only.unwrap_or(0)).take(only.map_or(usize::MAX, |_| 1)) {
        let all = found.get_match();
        room_for(replaced.len() + new.len() + references * all.len())?;
        replaced += &source[copied..all.start()];
        found.expand(&new, &mut replaced);
        copied = all.end();
    }
    Ok(replaced + &source[copied..])
}

/// Java reads `$1x` as group 1 and an `x`. Without braces, the `regex` crate would look for a group called `1x`.
fn brace_numbers(new: &str) -> Cow<'_, str> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\$|[0-9]+)").expect("a valid regex"));
    REFERENCE.replace_all(new, |found: &Captures<'_>| match &found[1] {
        "$" => "$$".to_owned(),
        number => format!("${{{number}}}"),
    })
}
