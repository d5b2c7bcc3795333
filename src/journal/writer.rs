//! Appending to the journal.

use std::fs::File;
use std::path::PathBuf;

use super::folder::JOURNAL;
use super::frame::{self, Found, Frames, SIGNATURE};
use super::{At, Error, FIRST_POSITION, Folder, Record};

/// The end of the journal. Only the holder of the folder's lock has one.
pub struct Journal {
    folder: Folder,
    path: PathBuf,
    file: File,
    end: End,
    /// The end before the last append.
    previous: End,
    /// The length of the file when it was last known to be on disk.
    synced: u64,
}

#[derive(Clone, Copy)]
struct End {
    offset: u64,
    position: u64,
}

impl Journal {
    /// Opens the journal, or starts one. It checks the last segment, and returns how many bytes of torn tail it cut.
    pub fn open(folder: &Folder) -> Result<(Journal, u64), Error> {
        let Some(&first) = folder.list(JOURNAL)?.last() else {
            return Ok((Journal::create(folder, FIRST_POSITION)?, 0));
        };
        let mut frames = Frames::open(&folder.file(JOURNAL, first), JOURNAL)?;
        let mut last = None;
        loop {
            match frames.find()? {
                Found::Frame(payload) if payload.is_empty() => {}
                Found::Frame(payload) => last = Some(payload),
                Found::Bad if frames.sealed_later()? => return Err(frames.damage()),
                Found::Bad | Found::End => break,
            }
        }
        let last = last.map(|payload| frame::decode::<Record>(&frames.path, &payload)).transpose()?;
        let end = End { offset: frames.offset, position: last.map_or(first, |record| record.positions.end) };
        let torn = super::folder::length(&frames.path)? - end.offset;
        let journal = Journal::at(folder, frames.path, end)?;
        // What a killed server wrote and did not sync is about to become visible.
        journal.file.set_len(end.offset).and_then(|()| journal.file.sync_data()).at(&journal.path)?;
        Ok((journal, torn))
    }

    fn create(folder: &Folder, position: u64) -> Result<Journal, Error> {
        let path = folder.file(JOURNAL, position);
        let created = JOURNAL.replace(&path, &[]);
        let journal = created.and_then(|()| Journal::at(folder, path.clone(), End { offset: SIGNATURE, position }));
        journal.inspect_err(|_| _ = std::fs::remove_file(&path))
    }

    fn at(folder: &Folder, path: PathBuf, end: End) -> Result<Journal, Error> {
        let file = File::options().write(true).open(&path).at(&path)?;
        Ok(Journal { folder: folder.clone(), path, file, end, previous: end, synced: end.offset })
    }

    /// The position that the next entry gets.
    pub fn position(&self) -> u64 {
        self.end.position
    }

    /// The length of the last segment.
    pub fn segment_bytes(&self) -> u64 {
        self.end.offset
    }

    /// Whether anything has been appended since the last sync.
    pub fn is_dirty(&self) -> bool {
        self.synced != self.end.offset
    }

    /// Writes a record, which starts at [`Journal::position`]. If that fails, [`Journal::take_back`] must follow.
    pub fn append(&mut self, record: &Record) -> Result<(), Error> {
        self.previous = self.end;
        let offset = frame::write_at(&self.file, self.end.offset, &frame::encode(record)?).at(&self.path)?;
        self.end = End { offset, position: record.positions.end };
        Ok(())
    }

    /// Removes what the last append wrote. It has not been synced.
    pub fn take_back(&mut self) -> Result<(), Error> {
        self.end = self.previous;
        self.file.set_len(self.end.offset).at(&self.path)
    }

    /// Waits until all that has been appended is on disk. After a failure nobody knows what is, so the server must stop.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.file.sync_data().at(&self.path)?;
        self.previous = self.end;
        match frame::write_at(&self.file, self.end.offset, &[]) {
            Ok(offset) => self.end.offset = offset,
            // The records are safe without a seal.
            Err(_) => self.take_back()?,
        }
        self.synced = self.end.offset;
        Ok(())
    }

    /// Starts a new segment, unless this one has no position yet. The journal has been synced.
    pub fn roll(&mut self) -> Result<(), Error> {
        if self.folder.file(JOURNAL, self.position()) != self.path {
            self.file.sync_data().at(&self.path)?;
            *self = Journal::create(&self.folder, self.position())?;
        }
        Ok(())
    }
}
