//! The stretches of time in which alerts are wanted.

use std::collections::BTreeSet;
use std::path::Path;

use hashbrown::HashMap;
use weir_operators::data::{Name, Needs};

use crate::diagnostic::Diagnostic;
use crate::format::{Chunk, Format, Reader, Wanted};
use crate::instant;
use crate::run::FeedOptions;

/// The columns of a table of windows.
const COLUMNS: [&str; 4] = ["file", "key", "start", "end"];

/// A stretch of time with both its ends, for one key or for all.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub key: Option<Name>,
    pub start: i64,
    pub end: i64,
}

/// The windows of each key, and those for all keys, in order of their starts.
#[derive(Debug, Default)]
pub(super) struct Windows(HashMap<Option<Name>, Vec<Indexed>>);

#[derive(Debug)]
struct Indexed {
    number: u64,
    start: i64,
    end: i64,
    /// The latest end among this window and those before it.
    reach: i64,
}

impl Windows {
    pub fn new(mut windows: Vec<Window>) -> Windows {
        windows.sort_by_key(|window| window.start);
        let mut by_key = HashMap::<_, Vec<Indexed>>::new();
        for (number, Window { key, start, end }) in (0..).zip(windows) {
            let own = by_key.entry(key).or_default();
            own.push(Indexed { number, start, end, reach: own.last().map_or(end, |last| last.reach.max(end)) });
        }
        Windows(by_key)
    }

    /// Reads a table with `start`, `end` and perhaps `key`. Rows whose `file` names none of the inputs are left out.
    pub fn read(path: &Path, feed: &FeedOptions) -> Result<Windows, Diagnostic> {
        let unreadable = |error| Diagnostic::error(format!("cannot read {}: {error}", path.display()));
        let (needs, text) =
            (Needs { fields: COLUMNS.map(Name::from).into(), all: false }, ["file", "key"].map(Name::from));
        let wanted = Wanted { needs, text: text.to_vec(), any_case: true, ..Wanted::default() };
        let mut windows = Vec::new();
        for job in Reader::open(path, Format::from_path(path).unwrap_or(Format::Csv), wanted).map_err(unreadable)? {
            let mut chunk = job.map_err(unreadable)?();
            let misdated = feed.dates.map(|order| instant::rewrite_dates(&mut chunk, order, &text));
            chunk.bad.extend(misdated.into_iter().flatten());
            let listed = listed(&chunk);
            windows.extend(
                listed.map_err(|(line, cause)| Diagnostic::error(format!("{}:{line}: {cause}", path.display())))?,
            );
        }
        let inputs = feed.files();
        let is_input = |file: &str| inputs.iter().any(|input| is_named(input, file));
        let files: BTreeSet<_> = windows.iter().filter_map(|(file, _)| file.clone()).collect();
        if files.len() > 1 {
            windows.retain(|(file, _)| file.as_deref().is_none_or(is_input));
            if windows.is_empty() {
                let message = format!("{} has windows for several files, and for none of the inputs", path.display());
                return Err(Diagnostic::error(message).hint("give the input its name in `file`, or keep only its rows"));
            }
        }
        Ok(Windows::new(windows.into_iter().map(|(_, window)| window).collect()))
    }

    pub fn have_keys(&self) -> bool {
        self.0.keys().any(Option::is_some)
    }

    /// The numbers of the windows that are for `key` and that meet the time `from..=to`.
    pub fn meeting(&self, key: Option<&Name>, from: i64, to: i64) -> impl Iterator<Item = u64> {
        let lists = [self.0.get(&None), key.and_then(|key| self.0.get(&Some(key.clone())))];
        lists.into_iter().flatten().flat_map(move |list| meeting(list, from, to))
    }

    /// How many windows of any key meet the time `from..=to`.
    pub fn count(&self, from: i64, to: i64) -> usize {
        self.0.values().map(|list| meeting(list, from, to).count()).sum()
    }
}

fn meeting(list: &[Indexed], from: i64, to: i64) -> impl Iterator<Item = u64> {
    let started = list[..list.partition_point(|window| window.start <= to)].iter().rev();
    started.take_while(move |it| it.reach >= from).filter(move |it| it.end >= from).map(|window| window.number)
}

/// Whether two files have one name, whatever their folders and extensions.
fn is_named(path: &Path, file: &str) -> bool {
    let is_compressed = |path: &Path| path.extension().is_some_and(|extension| extension == "gz" || extension == "zst");
    let stem = |path: &Path| if is_compressed(path) { path.with_extension("") } else { path.into() }.with_extension("");
    stem(path).file_name() == stem(Path::new(file)).file_name()
}

/// A row of a table of windows: the file that it is for, if it names one, and the window.
type Listed = (Option<Name>, Window);

/// The rows of a chunk; or a line, and what is wrong with it.
fn listed(Chunk { batch, lines, bad, .. }: &Chunk) -> Result<Vec<Listed>, (u64, String)> {
    if let Some(row) = bad.first() {
        return Err((row.line, row.cause.clone()));
    }
    let [file, key, start, end] = COLUMNS.map(|name| batch.column(name));
    let window = |row| {
        let [file, key] =
            [&file, &key].map(|column| Some(column.cell(row)).filter(|it| !it.is_null()).map(|it| it.key_text()));
        let (start, end) = (instant::read("start", start.cell(row))?, instant::read("end", end.cell(row))?);
        match start <= end {
            true => Ok((file, Window { key: key.filter(|key| !key.is_empty()), start, end })),
            false => Err("the window ends before it starts".into()),
        }
    };
    (0..batch.len()).map(|row| window(row).map_err(|cause| (lines.get(row), cause))).collect()
}
