//! How far each sink has got. Rows at and after a cursor are never trimmed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_operators::data::Name;

use super::folder::{CURSOR, file_name, remove, with_extension};
use super::frame::{self, Frames};
use super::{Error, Folder, Output};

/// The durable place of a sink.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The full name of the stream.
    pub stream: Name,
    /// The number of the first row that has not been delivered.
    pub row: u64,
    /// Whatever else the sink must know at that row, such as the length of its file.
    pub note: Vec<u8>,
}

pub(super) struct Cursors {
    folder: PathBuf,
    known: Mutex<BTreeMap<Name, Cursor>>,
}

impl Cursors {
    pub fn open(folder: &Folder) -> Result<Cursors, Error> {
        let folder = folder.of(CURSOR);
        let read = |path: &PathBuf| frame::decode(path, &Frames::open(path, CURSOR)?.expect()?);
        let known = with_extension(&folder, CURSOR.extension)?.iter().map(read).collect::<Result<_, _>>()?;
        Ok(Cursors { folder, known: Mutex::new(known) })
    }

    /// The first row of a stream that some sink has yet to deliver.
    pub fn first_needed(&self, stream: &Name) -> u64 {
        let known = self.known.lock();
        known.values().filter(|cursor| cursor.stream == *stream).map(|cursor| cursor.row).min().unwrap_or(u64::MAX)
    }

    fn path(&self, sink: &str) -> PathBuf {
        self.folder.join(file_name(sink)).with_extension(CURSOR.extension)
    }
}

impl Output {
    /// The cursors, by sink.
    pub fn cursors(&self) -> BTreeMap<Name, Cursor> {
        self.cursors.known.lock().clone()
    }

    /// Stores a sink's cursor, and waits until it is on disk.
    pub fn save_cursor(&self, sink: &Name, cursor: Cursor) -> Result<(), Error> {
        CURSOR.replace(&self.cursors.path(sink), &[&frame::encode(&(sink, &cursor))?])?;
        self.cursors.known.lock().insert(sink.clone(), cursor);
        Ok(())
    }

    /// Forgets the cursor of a sink that is gone.
    pub fn remove_cursor(&self, sink: &str) -> Result<(), Error> {
        self.cursors.known.lock().remove(sink).map_or(Ok(()), |_| remove(&self.cursors.path(sink)))
    }
}
