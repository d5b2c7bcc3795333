//! Finds the header of a CSV file, and from it the separator.

use std::io;

use hashbrown::HashSet;
use weir_operators::clause::same_letters;
use weir_operators::data::{Cell, Name};

use super::Dialect;
use super::scan::{End, record, whole_records};
use crate::format::chunk::same_name;
use crate::format::split::{Cut, NOT_UTF8, Piece, Splitter};
use crate::format::{Format, Wanted, invalid};

/// How many lines of title may stand above the header.
const LONGEST_TITLE: usize = 5;

/// What the start of a file says about its rows.
#[derive(Debug)]
pub(in crate::format) struct Header {
    pub(super) dialect: Dialect,
    /// The name of each column. None is empty, and none repeats.
    pub(super) names: Vec<Name>,
    /// For each column, whether it stays text.
    pub(super) text: Vec<bool>,
    /// Whether lines end in a carriage return alone.
    lone_returns: bool,
}

/// One of the first records of a file.
struct Candidate {
    dialect: Dialect,
    cells: Vec<String>,
    end: usize,
}

impl Candidate {
    /// Reads the record at `at` with whichever separator gives it the most cells, the first of them in a tie. In TSV,
    /// any tab wins.
    fn read(bytes: &[u8], at: usize, dialect: Dialect, separators: &[u8], ended: bool) -> Option<Candidate> {
        let with = |&separator: &u8| {
            let mut starts = vec![at];
            let end = match record(bytes, at, separator, ended, |start| starts.push(start))? {
                End::Sound(end) => end,
                End::Broken(end) => {
                    starts = vec![at, end];
                    end
                }
            };
            let raw: Vec<_> =
                starts.windows(2).map(|cell| String::from_utf8_lossy(&bytes[cell[0]..cell[1] - 1])).collect();
            let padded = raw.len() > 1 && raw[1..].iter().all(|cell| cell.starts_with(' '));
            let dialect = Dialect { separator, padded, ..dialect };
            let cells = raw
                .iter()
                .map(|raw| dialect.text(raw.trim_start_matches('\u{feff}').trim(), &mut String::new()).trim().into())
                .collect();
            Some(Candidate { dialect, cells, end })
        };
        separators.iter().rev().filter_map(with).max_by_key(|candidate| {
            (
                candidate.dialect.separator == b'\t' && dialect.separator == b'\t' && candidate.cells.len() > 1,
                candidate.cells.len(),
            )
        })
    }

    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    fn has_number(&self) -> bool {
        self.filled().any(|cell| cell.parse::<f64>().is_ok_and(f64::is_finite))
    }
}

/// The header among the first records; none if more of them must be seen. Lines of one cell are a title if a line of
/// several names follows, and otherwise the start of a file with one column.
fn find(bytes: &[u8], format: Format, wanted: &Wanted, ended: bool) -> Option<Candidate> {
    let (mut separators, mut at) = (if format == Format::Tsv { &b"\t,;|"[..] } else { b",;\t|" }, 0);
    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', _, b'\r' | b'\n', ..] = bytes {
        (separators, at) = (&bytes[4..5], 6);
    }
    let has_wanted = |line: &Candidate, any_case| {
        line.filled().any(|cell| wanted.needs.fields.iter().any(|name| same_name(name, cell, any_case)))
    };
    let mut above: Vec<Candidate> = Vec::new();
    while above.len() <= LONGEST_TITLE && !(ended && at == bytes.len()) {
        let line = Candidate::read(bytes, at, Dialect::of(format), separators, ended)?;
        at = line.end;
        match line.filled().count() {
            0 => {}
            _ if has_wanted(&line, wanted.any_case) => return Some(line),
            _ if line.has_number() && !above.is_empty() => break,
            1 => above.push(line),
            _ if wanted.seeks_header && !has_wanted(&line, true) => {
                return Some(below_title(&line, bytes, format, separators, wanted, ended).unwrap_or(line));
            }
            _ => return Some(line),
        }
    }
    let named = above.iter().rposition(|line| wanted.respell && has_wanted(line, true));
    let mut only = above.into_iter().nth(named.unwrap_or(0))?;
    if only.cells.len() == 1 {
        only.dialect.separator = separators[0];
    }
    Some(only)
}

/// The first of the next few lines that has no number, and names most of the wanted fields. One cell of a row may do that
/// by chance, so a line that names only one must also be wider than the title.
fn below_title(
    title: &Candidate,
    bytes: &[u8],
    format: Format,
    separators: &[u8],
    wanted: &Wanted,
    ended: bool,
) -> Option<Candidate> {
    let read =
        |at: usize| (at < bytes.len()).then(|| Candidate::read(bytes, at, Dialect::of(format), separators, ended))?;
    let lines =
        std::iter::successors(read(title.end), |line| read(line.end)).filter(|line| line.filled().next().is_some());
    lines.take(LONGEST_TITLE).find(|line| {
        let named = wanted.needs.fields.iter().filter(|name| line.filled().any(|cell| same_letters(name, cell)));
        let (named, is_wider) = (named.count(), line.filled().count() > title.filled().count());
        2 * named > wanted.needs.fields.len() && (named > 1 || is_wider) && !line.has_number()
    })
}

/// Names for the cells of a header: `column_3` for an empty one, and `x_2` for the second `x`.
fn distinct_names(mut cells: Vec<String>) -> Vec<Name> {
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    let written: HashSet<&str> = cells.iter().map(String::as_str).collect();
    let mut taken = HashSet::new();
    let name = |(cell, number): (&String, usize)| {
        let mut name = if cell.is_empty() { format!("column_{number}") } else { cell.clone() };
        let mut repeat = 1;
        while name != *cell && written.contains(name.as_str()) || !taken.insert(name.clone()) {
            repeat += 1;
            name = if cell.is_empty() { format!("column_{number}_{repeat}") } else { format!("{cell}_{repeat}") };
        }
        name.into()
    };
    cells.iter().zip(1..).map(name).collect()
}

/// Gives each wanted field its column, if just one has the field's letters and no other field has them.
fn respell(names: &mut [Name], wanted: &Wanted) {
    let absent: Vec<_> = wanted.needs.fields.iter().filter(|field| !names.contains(field)).collect();
    for field in absent {
        let rivals = wanted.needs.fields.iter().filter(|other| same_letters(other, field)).count();
        let mut alike = names.iter_mut().filter(|name| same_letters(name, field));
        if let (Some(only), None, 1) = (alike.next(), alike.next(), rivals) {
            *only = field.clone();
        }
    }
}

/// The names of the columns, and whether the first line, which has these cells, is a row.
fn column_names(cells: Vec<String>, wanted: &Wanted) -> (Vec<Name>, bool) {
    let (width, mut names) = (cells.len(), distinct_names(cells));
    if wanted.respell {
        respell(&mut names, wanted);
    }
    let Some(layout) = &wanted.layout else { return (names, false) };
    let named = layout.columns.iter().filter(|column| wanted.position(&names, column).is_some()).count();
    match layout.has_header {
        true if named < layout.columns.len() && width == layout.columns.len() => (layout.columns.clone(), false),
        false if 2 * named <= layout.columns.len() => (layout.columns.clone(), true),
        _ => (names, false),
    }
}

fn returns_to_line_feeds(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = if *byte == b'\r' { b'\n' } else { *byte });
}

/// The start of a file that is still being written, up to the end of its header.
#[derive(Debug)]
pub struct Heading {
    /// Its bytes. With any of the file's records after them, they decode as the file would.
    pub bytes: Vec<u8>,
    /// The names of the columns.
    pub names: Vec<Name>,
    dialect: Dialect,
}

impl Heading {
    /// Finds it among the first bytes of a file; none if more must be seen, or if there is none.
    pub fn find(bytes: &[u8], format: Format, wanted: &Wanted, ended: bool) -> Option<Heading> {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Candidate { dialect, cells, end } = find(text, format, wanted, ended)?;
        let bytes = bytes[..bytes.len() - text.len() + end].to_vec();
        Some(Heading { bytes, names: distinct_names(cells), dialect })
    }

    /// How many of `bytes`, which start with a record, are whole records.
    pub fn whole_records(&self, bytes: &[u8], ended: bool) -> usize {
        whole_records(bytes, self.dialect.separator, ended)
    }

    /// Appends a row as the file has its own.
    pub fn write_row<'a>(&self, cells: impl Iterator<Item = Cell<'a>>, out: &mut Vec<u8>) {
        self.dialect.write_row(cells, out);
    }
}

impl Header {
    /// How many of `bytes`, which start with a record, are whole records.
    pub(in crate::format) fn whole_records(&self, bytes: &mut [u8], ended: bool) -> usize {
        self.mend_line_ends(bytes);
        whole_records(bytes, self.dialect.separator, ended)
    }

    /// Turns carriage returns into line feeds, if lines end in one alone.
    pub(super) fn mend_line_ends(&self, bytes: &mut [u8]) {
        if self.lone_returns {
            returns_to_line_feeds(bytes);
        }
    }

    /// Takes the header off an input. It comes with a piece that holds no rows, unless the first line turns out to be
    /// one. An empty input has neither.
    pub(in crate::format) fn read(
        splitter: &mut Splitter,
        format: Format,
        wanted: &Wanted,
    ) -> io::Result<Option<(Header, Cut)>> {
        let (mut found, mut lone_returns) = (None, false);
        let cut = splitter.next(|bytes, ended| {
            let line_end = memchr::memchr2(b'\r', b'\n', bytes).map(|end| &bytes[end..]);
            lone_returns |= matches!(line_end, Some([b'\r', next, ..]) if *next != b'\n');
            if lone_returns {
                returns_to_line_feeds(bytes);
            }
            found = find(bytes, format, wanted, ended);
            found.as_ref().map_or(0, |header| header.end)
        })?;
        let (piece, Candidate { dialect, cells, .. }) = match (cut, found) {
            (Some(Cut::Piece(piece)), Some(found)) => (piece, found),
            (Some(Cut::TooLong(bad)), _) => return Err(invalid(format!("the header cannot be read: {}", bad.cause))),
            _ => return Ok(None),
        };
        let has = |character: char| cells.iter().any(|cell| cell.contains(character));
        if has(char::REPLACEMENT_CHARACTER) || has('\0') {
            return Err(invalid(format!("the header cannot be read: {NOT_UTF8}")));
        }
        let (names, is_row) = column_names(cells, wanted);
        let mut text = vec![false; names.len()];
        wanted.text.iter().filter_map(|name| wanted.position(&names, name)).for_each(|column| text[column] = true);
        let no_rows = Piece { bytes: Vec::new(), first_line: piece.first_line + piece.lines, lines: 0 };
        Ok(Some((Header { dialect, names, text, lone_returns }, Cut::Piece(if is_row { piece } else { no_rows }))))
    }
}
