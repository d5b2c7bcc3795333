//! Cuts a JSON array, or objects that follow one another, into pieces. The array's own brackets and commas are blanked
//! on the way, so that a piece is just values and white space.

use std::sync::Arc;

use super::decode::decode;
use crate::format::reader::{Jobs, job};
use crate::format::simd::next_special;
use crate::format::split::{Cut, Splitter};
use crate::format::{Wanted, invalid};

/// What is known of a document so far.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    InArray,
    Between,
    /// The first line was a whole object, so a broken line does not take the following ones with it.
    Lines,
}

pub(in crate::format) fn document_jobs(mut splitter: Splitter, wanted: Arc<Wanted>) -> Jobs {
    let mut state = State::Start;
    Box::new(move || {
        let cut = match state {
            State::Lines => splitter.next_lines()?,
            _ => splitter.next(|bytes, _| whole_values(bytes, &mut state))?,
        };
        let multiline = state != State::Lines;
        match cut {
            Some(Cut::TooLong(bad)) if multiline => Err(invalid(format!("line {}: {}", bad.line, bad.cause))),
            Some(cut) => {
                Ok(Some(job(cut, splitter.progress(), &wanted, move |piece, wanted| decode(piece, wanted, multiline))))
            }
            None if state == State::InArray => {
                Err(invalid("the JSON array has no closing `]`: the input is cut short"))
            }
            None => Ok(None),
        }
    })
}

/// How many of `bytes` are whole values and what lies between them.
fn whole_values(bytes: &mut [u8], state: &mut State) -> usize {
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        match (byte, *state) {
            (b' ' | b'\t' | b'\r' | b'\n', _) => {}
            (b'[', State::Start | State::Between) => (bytes[at], *state) = (b' ', State::InArray),
            (b']', State::InArray) => (bytes[at], *state) = (b' ', State::Between),
            (b',', _) => bytes[at] = b' ',
            _ => {
                let Some(length) = value_end(&bytes[at..]) else { break };
                let (value, after) = bytes[at..].split_at(length);
                if *state == State::Start {
                    if matches!(after, [] | [b'\r']) {
                        break;
                    }
                    let is_line = !value.contains(&b'\n') && matches!(after, [b'\n', ..] | [b'\r', b'\n', ..]);
                    *state = if is_line { State::Lines } else { State::Between };
                    if is_line {
                        return memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
                    }
                }
                at += length - 1;
            }
        }
        at += 1;
    }
    at
}

/// The length of the value at the start of `bytes`, going by brackets and quotes alone; none if it does not end there.
pub(super) fn value_end(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match *bytes.get(at)? {
            b'"' => loop {
                at = next_special(bytes, at + 1);
                match *bytes.get(at)? {
                    b'\\' => at += 1,
                    b'"' | b'\n' => break,
                    _ => {}
                }
            },
            b',' | b']' | b' ' | b'\n' if depth == 0 && at > 0 => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}
