//! A column of strings, and its form on the wire.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Buffer, ascends, wire};

/// Spans are 32 bits wide; a column with more text than this takes the mixed form.
pub(super) const MOST_TEXT: usize = u32::MAX as usize;

/// Strings, as spans of one shared text. Spans may overlap and repeat, so a dictionary needs no copying.
#[derive(Clone, Debug)]
pub struct Strings {
    /// The text that the spans point into.
    pub text: Arc<String>,
    /// The start and end of each row, in bytes, on character boundaries.
    pub spans: Buffer<(u32, u32)>,
}

impl Strings {
    /// The string of a row.
    #[inline]
    pub fn get(&self, row: usize) -> &str {
        let (start, end) = self.spans[row];
        &self.text[start as usize..end as usize]
    }

    /// The part of the text that holds all the strings, unless it is much longer than they are.
    pub(super) fn stretch(&self) -> Option<Range<usize>> {
        let (first, last, used) = self.spans.iter().fold((u32::MAX, 0, 0), |(first, last, used), &(start, end)| {
            (first.min(start), last.max(end), used + u64::from(end - start))
        });
        (u64::from(last.checked_sub(first)?) <= 3 * used).then_some(first as usize..last as usize)
    }

    /// Whether the rows outnumber the bytes of their text, and so must repeat a few words.
    pub fn is_dictionary(&self) -> bool {
        self.text.len() < self.spans.len()
    }

    /// What `of` gives for the string of each row. For a [dictionary](Strings::is_dictionary), it is asked about each
    /// word about once.
    #[inline]
    pub fn by_word(&self, mut of: impl FnMut(&str) -> u32) -> Vec<u32> {
        // For each start, the end of the last span that had it, and the answer for that span.
        let mut known = vec![(u32::MAX, 0); self.text.len() + 1];
        let mut answers = vec![0; self.spans.len()];
        for (answer, &(start, end)) in answers.iter_mut().zip(self.spans.iter()) {
            let known = &mut known[start as usize];
            if known.0 != end {
                std::hint::cold_path();
                *known = (end, of(&self.text[start as usize..end as usize]));
            }
            *answer = known.1;
        }
        answers
    }

    /// The strings in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        let text = self.text.as_str();
        self.spans.iter().map(move |&(start, end)| &text[start as usize..end as usize])
    }
}

/// Strings as they cross the wire: one after another, and the end of each.
#[derive(Serialize, Deserialize)]
struct Packed(String, #[serde(with = "wire::integers")] Buffer<i64>);

impl Serialize for Strings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// A copy of a fixed length is a single instruction.
        const SHORT: usize = 16;
        let mut all = 0;
        let ends = self.spans.iter().map(|(start, end)| {
            all += i64::from(end - start);
            all
        });
        let ends = ends.collect();
        let (from, mut text, mut at) = (self.text.as_bytes(), vec![0; all as usize + SHORT], 0);
        for &(start, end) in self.spans.iter() {
            let (start, length) = (start as usize, (end - start) as usize);
            match from.get(start..start + SHORT).filter(|_| length <= SHORT) {
                Some(word) => text[at..at + SHORT].copy_from_slice(word),
                None => text[at..at + length].copy_from_slice(&from[start..start + length]),
            }
            at += length;
        }
        text.truncate(at);
        let text = String::from_utf8(text).map_err(serde::ser::Error::custom)?;
        Packed(text, ends).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Packed(text, ends) = Packed::deserialize(deserializer)?;
        if text.len() > MOST_TEXT || !ascends(&ends) || !ends.iter().all(|&end| text.is_char_boundary(end as usize)) {
            return Err(serde::de::Error::custom("a string lies outside its column's text"));
        }
        let mut start = 0;
        let spans = ends.iter().map(|&end| (std::mem::replace(&mut start, end as u32), end as u32)).collect();
        Ok(Strings { text: Arc::new(text), spans })
    }
}
