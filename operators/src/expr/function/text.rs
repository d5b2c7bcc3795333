//! String functions. Positions count characters, from 0.

use memchr::memmem::Finder;
use smol_str::StrExt;

use super::Function;
use super::argument::{array, position, room_for, strict, text, whole};
use super::kernel::written;
use crate::data::{Cell, Column, Name, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    strict!("upper", 1..=1, |cells| text(cells[0])?.to_uppercase_smolstr())
        .with_kernel(|columns, _| recase(columns, str::make_ascii_uppercase, str::to_uppercase_smolstr)),
    strict!("lower", 1..=1, |cells| text(cells[0])?.to_lowercase_smolstr())
        .with_kernel(|columns, _| recase(columns, str::make_ascii_lowercase, str::to_lowercase_smolstr)),
    strict!("trim", 1..=1, |cells| text(cells[0])?.trim()),
    strict!("ltrim", 1..=1, |cells| text(cells[0])?.trim_start()),
    strict!("rtrim", 1..=1, |cells| text(cells[0])?.trim_end()),
    strict!("length", 1..=1, |cells| super::array::length(cells[0])?),
    strict!("contains", 2..=2, |cells| contains(cells)?),
    strict!("starts_with", 2..=2, |cells| text(cells[0])?.starts_with(&*text(cells[1])?)),
    strict!("ends_with", 2..=2, |cells| text(cells[0])?.ends_with(&*text(cells[1])?)),
    strict!("index_of", 2..=2, |cells| index_of(&text(cells[0])?, &text(cells[1])?)),
    strict!("substring", 2..=3, |cells| substring(cells)?),
    strict!("replace", 3..=3, |cells| replace(&text(cells[0])?, &text(cells[1])?, &text(cells[2])?)?)
        .with_kernel(replace_column),
    strict!("split", 2..=2, |cells| split(&text(cells[0])?, &text(cells[1])?)),
    strict!("join", 2..=2, |cells| join(array(cells[0])?.iter().map(Value::cell), &text(cells[1])?)?),
    strict!("lpad", 2..=3, |cells| padding(cells)? + &text(cells[0])?),
    strict!("rpad", 2..=3, |cells| text(cells[0])?.into_owned() + &padding(cells)?),
    Function::new("concat", 1..=usize::MAX, |cells| join(cells.iter().copied(), "").map(Value::from)),
];

fn contains(cells: &[Cell<'_>]) -> Result<bool, String> {
    match cells[0] {
        Cell::Array(_) => Ok(super::array::is_in(cells[1], cells[0])),
        whole => Ok(text(whole)?.contains(&*text(cells[1])?)),
    }
}

fn index_of(whole: &str, part: &str) -> i64 {
    whole.find(part).map_or(-1, |at| whole[..at].chars().count() as i64)
}

fn substring(cells: &[Cell<'_>]) -> Result<Value, String> {
    let source = text(cells[0])?;
    let start = position(cells[1], source.chars().count())?;
    let count = cells.get(2).map_or(Ok(i64::MAX), |&count| whole(count))?;
    let offset = |text: &str, chars: i64| text.char_indices().nth(chars.max(0) as usize).map_or(text.len(), |at| at.0);
    let rest = &source[offset(&source, start)..];
    Ok(rest[..offset(rest, count)].into())
}

fn replace(source: &str, old: &str, new: &str) -> Result<Value, String> {
    if old.is_empty() {
        return Ok(source.into());
    }
    room_for(source.len() + source.matches(old).count() * new.len().saturating_sub(old.len()))?;
    Ok(source.replace_smolstr(old, new).into())
}

fn replace_column(columns: &[Column], _: usize) -> Option<Column> {
    let [Column::Str(sources), Column::Same(Value::Str(old)), Column::Same(Value::Str(new))] = columns else {
        return None;
    };
    let finder = (!old.is_empty()).then(|| Finder::new(old.as_str()))?;
    written(sources.iter(), |source, text| {
        let mut copied = 0;
        for at in finder.find_iter(source.as_bytes()) {
            room_for(text.len()).ok()?;
            text.extend([&source[copied..at], new]);
            copied = at + old.len();
        }
        text.push_str(&source[copied..]);
        Some(())
    })
}

fn recase(columns: &[Column], ascii: fn(&mut str), other: fn(&str) -> Name) -> Option<Column> {
    let Column::Str(sources) = &columns[0] else { return None };
    written(sources.iter(), |source, text| {
        let start = text.len();
        if source.is_ascii() {
            text.push_str(source)
        } else {
            text.push_str(&other(source))
        }
        ascii(&mut text[start..]);
        Some(())
    })
}

fn split(source: &str, separator: &str) -> Vec<Value> {
    match separator {
        "" => source.matches(|_| true).map(Value::from).collect(),
        _ => source.split(separator).map(Value::from).collect(),
    }
}

/// The text of the values that are not null, with `separator` between them.
fn join<'a>(cells: impl Iterator<Item = Cell<'a>>, separator: &str) -> Result<String, String> {
    let mut joined = String::new();
    for (index, cell) in cells.filter(|cell| !cell.is_null()).enumerate() {
        joined += if index == 0 { "" } else { separator };
        joined += &text(cell).unwrap_or_else(|_| cell.to_string().into());
        room_for(joined.len())?;
    }
    Ok(joined)
}

/// What a text lacks to reach a width.
fn padding(cells: &[Cell<'_>]) -> Result<String, String> {
    let lacking = (whole(cells[1])?.max(0) as usize).saturating_sub(text(cells[0])?.chars().count());
    room_for(lacking)?;
    let filler = cells.get(2).map_or(Ok(" ".into()), |&filler| text(filler))?;
    Ok(filler.chars().cycle().take(lacking).collect())
}
