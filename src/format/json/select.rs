//! Picks the wanted fields out of JSON objects and passes over the others.
//!
//! Records tend to have the keys of the record before, in the same order and with the same spacing. So each key
//! remembers which one followed it, and one comparison checks everything from the end of a value to the start of the
//! next. A wrong guess costs a look-up. An object that repeats a key, or gives one field twice over (flat and nested,
//! or in two letter cases), is declined, and the caller adds it as a [`Value`].

use hashbrown::HashMap;
use weir_operators::data::{Cell, Column, ColumnBuilder, Name, Value};

use super::Scanner;
use crate::format::DEEPEST_NESTING;
use crate::format::chunk::{look_up, reaches, same_name};
use crate::format::simd::window;

/// Builds a column for each of some names, an object at a time.
pub(crate) struct Selector<'a> {
    names: Vec<&'a str>,
    any_case: bool,
    /// The first is the record itself.
    keys: Vec<Key<'a>>,
    columns: Vec<ColumnBuilder>,
    /// For each column, the last object that had it; 0 if none has.
    filled: Vec<u32>,
    rows: usize,
    /// The number of the object being read, from 1.
    object: u32,
}

/// A key that has been met.
#[derive(Default)]
struct Key<'a> {
    /// The text from the end of the previous value, or from the opening brace, to this key's value.
    lead: &'a [u8],
    /// The start of `lead` as one word, and which of its bits count.
    word: u128,
    mask: u128,
    /// The key that `lead` follows; for the first of an object, the key of that object.
    after: usize,
    /// The key that last came next; 0 if none has.
    next: usize,
    /// The last object that had it.
    seen: u32,
    role: Role,
    /// The columns that take its value.
    columns: Vec<usize>,
    /// The columns that reach inside its value, with the rest of their names.
    inner: Vec<(usize, &'a str)>,
    /// The keys met inside its value, and the one that last came first there.
    children: HashMap<Name, usize>,
    first: usize,
}

/// What becomes of a key's value.
#[derive(Clone, Copy, Default)]
enum Role {
    #[default]
    Unwanted,
    /// It goes to this column, and nowhere else.
    Column(usize),
    /// Several columns take it, or some reach into it.
    Several,
}

impl<'a> Key<'a> {
    #[inline(always)]
    fn is_at(&self, bytes: &[u8], at: usize) -> bool {
        u128::from_le_bytes(window(bytes, at)) & self.mask == self.word
            && (self.lead.len() <= 16 || bytes[at..].starts_with(self.lead))
    }

    fn expect(&mut self, after: usize, bytes: &'a [u8], start: usize, end: usize) {
        self.after = after;
        self.lead = &bytes[start..end];
        self.mask = u128::MAX >> (8 * 16_usize.saturating_sub(self.lead.len()));
        self.word = u128::from_le_bytes(window(bytes, start)) & self.mask;
    }
}

impl<'a> Selector<'a> {
    pub(crate) fn new(names: impl Iterator<Item = &'a Name>, any_case: bool, capacity: usize) -> Self {
        let names: Vec<&str> = names.map(Name::as_str).collect();
        // With no bits that count and a word that is not 0, the record is never the key that comes next.
        let record = Key { word: 1, inner: names.iter().copied().enumerate().collect(), ..Key::default() };
        let columns = names.iter().map(|_| ColumnBuilder::with_capacity(capacity)).collect();
        Selector { filled: vec![0; names.len()], names, any_case, keys: vec![record], columns, rows: 0, object: 0 }
    }

    /// Adds the object that is next as a row, if `accept` agrees once it has been passed. Otherwise adds nothing.
    #[inline(always)]
    pub(crate) fn add(&mut self, scanner: &mut Scanner<'a>, accept: impl FnOnce(&mut Scanner<'a>) -> bool) -> bool {
        self.object += 1;
        let end = if scanner.peek() == b'{' { self.members(scanner, 0, 0) } else { None };
        scanner.at = end.unwrap_or(scanner.at);
        if end.is_none() || !accept(scanner) {
            self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
            return false;
        }
        for (column, _) in self.columns.iter_mut().zip(&self.filled).filter(|(_, filled)| **filled != self.object) {
            column.push_value(Value::Null);
        }
        self.rows += 1;
        true
    }

    /// Adds an object that [`Selector::add`] declined.
    pub(super) fn add_value(&mut self, object: &Value) {
        for ((name, column), filled) in self.names.iter().zip(&mut self.columns).zip(&mut self.filled) {
            let cell = look_up(object.cell(), name, self.any_case);
            *filled = if cell.is_null() { *filled } else { self.object };
            column.push(cell);
        }
        self.rows += 1;
    }

    /// The columns; none for a name that no object had.
    pub(super) fn finish(self) -> impl Iterator<Item = Option<Column>> {
        self.columns.into_iter().zip(self.filled).map(|(column, filled)| (filled > 0).then(|| column.finish()))
    }

    /// Passes the object that is the value of the key `parent`, and returns its end.
    fn members(&mut self, from: &Scanner<'a>, parent: usize, depth: usize) -> Option<usize> {
        let (mut scanner, object) = (*from, self.object);
        let (mut previous, mut current) = (parent, self.keys[parent].first);
        loop {
            let mut key = &mut self.keys[current];
            if key.after == previous && key.is_at(scanner.text.as_bytes(), scanner.at) {
                scanner.at += key.lead.len();
            } else {
                let start = scanner.at;
                scanner.at += usize::from(previous == parent);
                if scanner.eat(b'}') {
                    return Some(scanner.at);
                }
                (current, scanner.at) = self.learn(scanner.at(scanner.at), start, parent, previous)?;
                key = &mut self.keys[current];
            }
            (std::mem::replace(&mut key.seen, object) != object).then_some(())?;
            let next = key.next;
            let simple = match key.role {
                Role::Unwanted => scanner.simple().map(|(_, end)| end),
                Role::Column(column) => match scanner.simple() {
                    Some((cell, end)) => Some(self.fill(column, cell).map(|()| end)?),
                    None => None,
                },
                Role::Several => None,
            };
            scanner.at = match simple {
                Some(end) => end,
                None => self.value(scanner.at(scanner.at), current, depth + 1)?,
            };
            (previous, current) = (current, next);
        }
    }

    #[inline(always)]
    fn fill(&mut self, column: usize, cell: Cell<'_>) -> Option<()> {
        (std::mem::replace(&mut self.filled[column], self.object) != self.object).then_some(())?;
        self.columns[column].push(cell);
        Some(())
    }

    /// Passes any value of a key, and returns its end.
    #[inline(never)]
    fn value(&mut self, mut scanner: Scanner<'a>, key: usize, depth: usize) -> Option<usize> {
        scanner.skip_space();
        match self.keys[key].role {
            Role::Unwanted => return scanner.skip(depth).map(|()| scanner.at),
            Role::Column(column) => return scanner.cell(depth, |cell| self.fill(column, cell))?.map(|()| scanner.at),
            Role::Several => {}
        }
        if self.keys[key].columns.is_empty() && scanner.peek() == b'{' && depth < DEEPEST_NESTING {
            return self.members(&scanner, key, depth);
        }
        let value = scanner.value(depth)?;
        for index in 0..self.keys[key].columns.len() {
            self.fill(self.keys[key].columns[index], value.cell())?;
        }
        for index in 0..self.keys[key].inner.len() {
            let (column, tail) = self.keys[key].inner[index];
            match look_up(value.cell(), tail, self.any_case) {
                Cell::Null => {}
                found => self.fill(column, found)?,
            }
        }
        Some(scanner.at)
    }

    /// Reads a key that was not foreseen, whose lead began at `start`. Returns it and the offset of its value.
    #[inline(never)]
    fn learn(
        &mut self,
        mut scanner: Scanner<'a>,
        start: usize,
        parent: usize,
        previous: usize,
    ) -> Option<(usize, usize)> {
        (previous == parent || scanner.eat(b',')).then_some(())?;
        let name = scanner.key()?;
        let key = self.keys[parent].children.get(&*name).copied().unwrap_or_else(|| self.new_key(parent, &name));
        self.keys[key].expect(previous, scanner.text.as_bytes(), start, scanner.at);
        *(if previous == parent { &mut self.keys[parent].first } else { &mut self.keys[previous].next }) = key;
        Some((key, scanner.at))
    }

    fn new_key(&mut self, parent: usize, name: &str) -> usize {
        let (wanted, any_case, index) = (self.keys[parent].inner.iter(), self.any_case, self.keys.len());
        let columns = wanted.clone().filter(|(_, tail)| same_name(tail, name, any_case)).map(|&(column, _)| column);
        let inner = wanted.filter_map(|&(column, tail)| Some((column, reaches(tail, name, any_case)?)));
        let (columns, inner): (Vec<_>, Vec<_>) = (columns.collect(), inner.collect());
        let role = match (&columns[..], inner.is_empty()) {
            ([], true) => Role::Unwanted,
            (&[column], true) => Role::Column(column),
            _ => Role::Several,
        };
        self.keys.push(Key { role, columns, inner, ..Key::default() });
        self.keys[parent].children.insert(name.into(), index);
        index
    }
}
