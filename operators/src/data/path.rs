//! Field names that reach into nested values, such as `properties.mag` or `coordinates[0]`.
//!
//! A name is a flat key first: `a.x` finds a field called `a.x` before it looks for `x` inside `a`.

use super::Cell;

/// If `name` reaches inside the field `outer`, the part of it that follows `outer`.
#[inline]
pub fn inside<'n>(name: &'n str, outer: &str) -> Option<&'n str> {
    let tail = name.strip_prefix(outer)?;
    tail.strip_prefix('.').or_else(|| tail.starts_with('[').then_some(tail))
}

/// What `name` reaches inside an object or array; null if nothing is there.
pub fn descend<'a>(value: Cell<'a>, name: &str) -> Cell<'a> {
    match value {
        Cell::Object(fields) => match fields.iter().rfind(|(field, _)| field == name) {
            Some((_, value)) => value.cell(),
            None => fields
                .iter()
                .filter_map(|(field, value)| Some(descend(value.cell(), inside(name, field)?)))
                .find(|found| !found.is_null())
                .unwrap_or(Cell::Null),
        },
        Cell::Array(items) => {
            let Some((index, tail)) = name.strip_prefix('[').and_then(|name| name.split_once(']')) else {
                return Cell::Null;
            };
            let item = index.parse().ok().and_then(|i: usize| items.get(i)).map_or(Cell::Null, |item| item.cell());
            if tail.is_empty() { item } else { descend(item, tail.strip_prefix('.').unwrap_or(tail)) }
        }
        _ => Cell::Null,
    }
}

/// The entry of `fields` that answers for `name`: its own, or else the innermost one that it reaches into, along with
/// what is left of the name.
pub(super) fn locate<'f, 'n, T>(fields: &'f [(super::Name, T)], name: &'n str) -> Option<(&'f T, Option<&'n str>)> {
    if let Some((_, own)) = fields.iter().find(|(field, _)| field == name) {
        return Some((own, None));
    }
    let outer = fields.iter().filter_map(|(field, value)| Some((value, inside(name, field)?)));
    outer.min_by_key(|(_, tail)| tail.len()).map(|(value, tail)| (value, Some(tail)))
}

/// Gives `name` a new value. Entries that were read out of its old value are dropped.
pub(super) fn assign<T>(fields: &mut Vec<(super::Name, T)>, name: &super::Name, value: T) {
    fields.retain(|(field, _)| inside(field, name).is_none());
    match fields.iter_mut().find(|(field, _)| field == name) {
        Some((_, old)) => *old = value,
        None => fields.push((name.clone(), value)),
    }
}
