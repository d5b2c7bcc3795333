//! Copying a state folder, also while a server is using it.
//!
//! Files are only ever appended to, replaced whole or removed. So a copy is sound if each file is taken no earlier than
//! those that depend on it: cursors, then checkpoints, then the output and the journal that they refer to.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::folder::{CHECKPOINT, CURSOR, JOURNAL, ROWS, entries, with_extension};
use super::frame::{self, Kind};
use super::{At, Error, Folder, Journal, Output, Reader, Stored};

/// How often to start again because the server trimmed a file away.
const ATTEMPTS: usize = 10;

/// Copies the state in `from` to `to`, which must be new or empty, and checks the copy. Returns its last position.
pub fn copy_state(from: &Folder, to: &Folder) -> Result<u64, Error> {
    if from.list(JOURNAL).map_or(true, |segments| segments.is_empty()) {
        return Err(Error::Unusable(format!("{} is not a state folder: it has no journal", from.path().display())));
    }
    if to.path().exists() && !entries(to.path())?.is_empty() {
        return Err(Error::Unusable(format!("{} is not empty", to.path().display())));
    }
    let mut attempts = 1..ATTEMPTS;
    loop {
        let _lock = to.lock()?;
        let copied = copy_files(from, to).and_then(|()| check(to));
        if copied.is_err() {
            for path in entries(to.path())? {
                if path.is_dir() { std::fs::remove_dir_all(&path) } else { std::fs::remove_file(&path) }.at(&path)?;
            }
        }
        if !copied.as_ref().is_err_and(Error::is_missing) || attempts.next().is_none() {
            return copied;
        }
    }
}

fn copy_files(from: &Folder, to: &Folder) -> Result<(), Error> {
    // An open file outlives its removal, so the checkpoints and the journal are opened at nearly one moment.
    let cursors = open_all(&from.of(CURSOR), CURSOR)?;
    let (checkpoints, journal) = (open_all(&from.of(CHECKPOINT), CHECKPOINT)?, open_all(&from.of(JOURNAL), JOURNAL)?);
    for stream in entries(&from.of(ROWS))?.iter().filter(|path| path.is_dir()) {
        let copy = to.of(ROWS).join(stream.file_name().unwrap_or_default());
        std::fs::create_dir(&copy).at(&copy)?;
        copy_pieces(stream, &copy)?;
    }
    frame::sync(&to.of(ROWS))?;
    [(cursors, CURSOR), (checkpoints, CHECKPOINT), (journal, JOURNAL)].into_iter().try_for_each(|(files, kind)| {
        files.into_iter().try_for_each(|(path, file)| copy(&path, file, &to.of(kind)))?;
        frame::sync(&to.of(kind))
    })
}

/// Copies the newest piece first, until it meets those that are being trimmed.
fn copy_pieces(stream: &Path, to: &Path) -> Result<(), Error> {
    for path in with_extension(stream, ROWS.extension)?.iter().rev() {
        match File::open(path).at(path) {
            Err(error) if error.is_missing() => break,
            file => copy(path, file?, to)?,
        }
    }
    frame::sync(to)
}

fn open_all(folder: &Path, kind: Kind) -> Result<Vec<(PathBuf, File)>, Error> {
    let open = |path: PathBuf| File::open(&path).at(&path).map(|file| (path, file));
    with_extension(folder, kind.extension)?.into_iter().map(open).collect()
}

/// Copies as much as a file holds now.
fn copy(path: &Path, file: File, folder: &Path) -> Result<(), Error> {
    let (length, to) = (file.metadata().at(path)?.len(), folder.join(path.file_name().unwrap_or_default()));
    let mut copy = File::create(&to).at(&to)?;
    std::io::copy(&mut std::io::Read::take(file, length), &mut copy).and_then(|_| copy.sync_all()).at(&to)
}

/// Reads the whole journal, and the checkpoints at its start and its end.
fn check(folder: &Folder) -> Result<u64, Error> {
    let end = Journal::open(folder)?.0.position();
    Reader::retained(folder, || end)?.1.try_for_each(|record| record.map(drop))?;
    let latest = Stored::latest(folder)?;
    latest.as_ref().map_or(Ok(()), |latest| latest.check_journal(folder, end))?;
    Output::open(folder, latest.map(|latest| latest.output).unwrap_or_default(), u64::MAX)?;
    Ok(end - 1)
}
