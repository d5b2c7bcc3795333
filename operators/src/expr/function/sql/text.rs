//! The text functions of SQL. Positions count characters, from 1.

use crate::data::{Cell, Column, Name, Strings, Value};
use crate::expr::Function;
use crate::expr::function::argument::{room_for, strict, string, text, whole};
use crate::expr::function::regexp::{self, check, with_regex};

/// `a || b`.
pub static CONCATENATE: Function = strict!("concatenate", 2..=2, |cells| {
    let (left, right) = (text(cells[0])?, text(cells[1])?);
    room_for(left.len() + right.len())?;
    [&*left, &*right].into_iter().collect::<Name>()
});

/// `(text, start[, count])`. A start below 1 uses up part of the count.
pub static SUBSTRING: Function = strict!("substring", 2..=3, |cells| {
    let (source, start) = (string(cells[0])?, whole(cells[1])?);
    let end = match cells.get(2).map(|&count| whole(count)).transpose()? {
        Some(..0) => return Err("the length is negative".into()),
        count => count.map_or(i64::MAX, |count| start.saturating_add(count)),
    };
    &source[offset(source, start)..offset(source, end)]
});

/// `(text, new, start[, count])`: puts `new` in place of `count` characters, or of as many as it has itself.
pub static OVERLAY: Function = strict!("overlay", 3..=4, |cells| {
    let (source, new, start) = (string(cells[0])?, string(cells[1])?, whole(cells[2])?);
    let count = cells.get(3).map_or(Ok(new.chars().count() as i64), |&count| whole(count))?;
    room_for(source.len() + new.len())?;
    [&source[..offset(source, start)], new, &source[offset(source, start.saturating_add(count))..]].concat()
});

/// `(text, characters, from the start, from the end)`: removes any of the characters from one end or both.
pub static TRIM: Function = strict!("trim", 4..=4, |cells| {
    let (source, unwanted) = (string(cells[0])?, string(cells[1])?);
    let source = if cells[2].is_true() { source.trim_start_matches(|c| unwanted.contains(c)) } else { source };
    if cells[3].is_true() { source.trim_end_matches(|c| unwanted.contains(c)) } else { source }
});

/// `(text, separator, n)`: the part of that number, from the end if it is negative. It is empty if there is none.
pub static SPLIT_PART: Function = strict!("split_part", 3..=3, |cells| {
    check_part(cells[2])?;
    part(string(cells[0])?, string(cells[1])?, whole(cells[2])?)
})
.with_check(2, check_part)
.with_kernel(|columns, _| {
    let [Column::Str(texts), Column::Same(Value::Str(separator)), Column::Same(Value::Int(n))] = columns else {
        return None;
    };
    check_part(Cell::Int(*n)).ok()?;
    let span = |text| {
        let found = part(text, separator, *n);
        let start = found.as_ptr().addr() - texts.text.as_ptr().addr();
        (start as u32, (start + found.len()) as u32)
    };
    Some(Column::Str(Strings { text: texts.text.clone(), spans: texts.iter().map(span).collect() }))
});

fn check_part(number: Cell<'_>) -> Result<(), String> {
    if number == Cell::Int(0) { Err("parts are numbered from 1, or from -1 at the end".into()) } else { Ok(()) }
}

/// The result is always a slice of `text`.
fn part<'t>(text: &'t str, separator: &str, n: i64) -> &'t str {
    let skipped = n.unsigned_abs() as usize - 1;
    let found = match (separator.as_bytes(), n > 0) {
        ([], _) => (skipped == 0).then_some(text),
        (&[byte], true) => {
            let mut ends = text.bytes().enumerate().filter(|(_, it)| *it == byte).map(|(at, _)| at);
            let start = skipped.checked_sub(1).map_or(Some(0), |before| Some(ends.nth(before)? + 1));
            start.map(|start| &text[start..ends.next().unwrap_or(text.len())])
        }
        (_, true) => text.split(separator).nth(skipped),
        (_, false) => text.rsplit(separator).nth(skipped),
    };
    found.unwrap_or(&text[..0])
}

/// `(text, pattern[, escape])`, where `%` stands for any text and `_` for any character.
pub static LIKE: Function = strict!("like", 2..=3, |cells| {
    let escape = cells.get(2).map_or(Ok(""), |&escape| string(escape))?;
    if escape.chars().count() > 1 {
        return Err("the escape must be one character".into());
    }
    is_like(string(cells[0])?, string(cells[1])?, escape.chars().next())
});

/// `(text, regex, replacement, start, occurrence)`: replaces that match from `start` on, or for 0 every match.
pub static REGEX_REPLACE: Function = strict!("regex_replace", 5..=5, |cells| {
    let (source, start, occurrence) = (string(cells[0])?, whole(cells[3])?, whole(cells[4])?);
    if start < 1 || occurrence < 0 {
        return Err("the start must be at least 1, and the occurrence at least 0".into());
    }
    let (head, tail) = source.split_at(offset(source, start));
    let (new, only) = (text(cells[2])?, (occurrence as usize).checked_sub(1));
    [head, &with_regex(string(cells[1])?, |regex| regexp::replace(regex, tail, &new, only))??].concat()
})
.with_check(1, check);

/// The byte at which the character at `position` starts, kept within the text.
fn offset(text: &str, position: i64) -> usize {
    text.char_indices().nth(position.max(1) as usize - 1).map_or(text.len(), |(at, _)| at)
}

/// After a mismatch it is enough to let the latest `%` take one more character.
fn is_like(text: &str, pattern: &str, escape: Option<char>) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    let mut retry = None;
    loop {
        let matched = match pattern.next() {
            Some(first) if Some(first) == escape => text.next() == pattern.next().or(escape),
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            None if text.as_str().is_empty() => return true,
            literal => literal.is_some() && text.next() == literal,
        };
        if !matched {
            let Some((rest, after)) = &mut retry else { return false };
            if rest.next().is_none() {
                return false;
            }
            (text, pattern) = (rest.clone(), after.clone());
        }
    }
}
