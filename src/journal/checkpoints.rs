//! Checkpoint files, and the trimming of the journal that they allow.
//!
//! A segment of the journal starts at a checkpoint. That one is kept as long as the segment is, so that the retained
//! journal always has the state that it starts from. Of the others, only the newest is kept.

use std::path::PathBuf;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::{CHECKPOINT, JOURNAL, length, remove};
use super::frame::{self, Frames};
use super::{Error, FIRST_POSITION, Folder, SavedOutput};

/// Held while old files are removed, and while a reader opens the oldest.
pub(super) static TRIMMING: Mutex<()> = Mutex::new(());

/// A checkpoint, as it is read from its file.
pub struct Stored {
    path: PathBuf,
    /// The first position that it does not include.
    pub position: u64,
    /// How much output there was.
    pub output: SavedOutput,
    ledger: Vec<u8>,
    /// The state of the host, as [`Checkpoint::to_bytes`](crate::host::Checkpoint::to_bytes) gave it.
    pub host: Vec<u8>,
}

impl Stored {
    /// Writes a checkpoint. `ledger` is what the server knows beyond the host.
    pub fn write(
        folder: &Folder,
        position: u64,
        output: &SavedOutput,
        ledger: &impl Serialize,
        host: &[u8],
    ) -> Result<(), Error> {
        output.sync()?;
        CHECKPOINT
            .replace(&folder.file(CHECKPOINT, position), &[&frame::encode(output)?, &frame::encode(ledger)?, host])
    }

    /// The newest checkpoint, if there is one.
    pub fn latest(folder: &Folder) -> Result<Option<Stored>, Error> {
        folder.list(CHECKPOINT)?.last().map(|&position| Stored::read(folder, position)).transpose()
    }

    pub(super) fn read(folder: &Folder, position: u64) -> Result<Stored, Error> {
        let mut frames = Frames::open(&folder.file(CHECKPOINT, position), CHECKPOINT)?;
        let (output, ledger, host) = (frames.expect()?, frames.expect()?, frames.expect()?);
        Ok(Stored { output: frame::decode(&frames.path, &output)?, path: frames.path, position, ledger, host })
    }

    /// What was written as `ledger`.
    pub fn ledger<T: DeserializeOwned>(&self) -> Result<T, Error> {
        frame::decode(&self.path, &self.ledger)
    }

    /// Makes sure that a journal which ends at `end` reaches this checkpoint.
    pub fn check_journal(&self, folder: &Folder, end: u64) -> Result<(), Error> {
        let cause = || format!("it ends at position {end}, before the checkpoint {}", self.path.display());
        if end < self.position { Err(Error::damaged(&folder.of(JOURNAL), cause())) } else { Ok(()) }
    }
}

impl Folder {
    /// Removes the segments before the last `retain` bytes of the journal, and the checkpoints that nothing needs.
    pub fn trim(&self, retain: u64) -> Result<(), Error> {
        let _trimming = TRIMMING.lock();
        let (segments, checkpoints) = (self.list(JOURNAL)?, self.list(CHECKPOINT)?);
        let (mut kept, mut start) = (0, FIRST_POSITION);
        for &first in segments.iter().rev() {
            kept += length(&self.file(JOURNAL, first))?;
            if checkpoints.contains(&first) {
                start = first;
                if kept >= retain {
                    break;
                }
            } else if first == FIRST_POSITION {
                start = first;
            }
        }
        for &first in segments.iter().filter(|&&first| first < start) {
            remove(&self.file(JOURNAL, first))?;
        }
        let needed = |position: &u64| *position >= start && segments.contains(position);
        let mut unneeded = checkpoints.iter().rev().skip(1).filter(|position| !needed(position));
        unneeded.try_for_each(|&position| remove(&self.file(CHECKPOINT, position)))
    }

    /// The length of the journal.
    pub fn journal_bytes(&self) -> Result<u64, Error> {
        let _no_trimming = TRIMMING.lock();
        self.list(JOURNAL)?.into_iter().map(|first| length(&self.file(JOURNAL, first))).sum()
    }
}
