//! Searching and paging.

use serde::{Deserialize, Serialize};

/// How many items make a page.
const PAGE: usize = 25;

/// What is wanted of a list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// Words that an item's text must all contain, in any letter case.
    #[serde(default)]
    search: String,
    /// How many of the items that match to pass over. Past the end, it means the last page.
    #[serde(default)]
    offset: usize,
}

/// A part of a list.
#[derive(Serialize)]
pub(super) struct Page<T> {
    /// How many items match.
    pub total: usize,
    pub offset: usize,
    /// How many items a full page has.
    pub size: usize,
    pub items: Vec<T>,
}

impl Search {
    pub fn new(search: String, offset: usize) -> Search {
        Search { search, offset }
    }

    /// The wanted page of the items whose `text` matches.
    pub fn page<T>(&self, items: impl IntoIterator<Item = T>, text: impl Fn(&T) -> String) -> Page<T> {
        let words: Vec<_> = self.search.split_whitespace().map(str::to_lowercase).collect();
        let has_words = |text: String| words.iter().all(|word| text.contains(word));
        let found: Vec<_> =
            items.into_iter().filter(|it| words.is_empty() || has_words(text(it).to_lowercase())).collect();
        let total = found.len();
        let offset = if self.offset < total { self.offset } else { total.saturating_sub(1) / PAGE * PAGE };
        Page { total, offset, size: PAGE, items: found.into_iter().skip(offset).take(PAGE).collect() }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, show: impl FnMut(T) -> U) -> Page<U> {
        let Page { total, offset, size, items } = self;
        Page { total, offset, size, items: items.into_iter().map(show).collect() }
    }
}
