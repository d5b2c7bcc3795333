//! Reading the journal, also while it is being written and trimmed.

use std::collections::VecDeque;
use std::ops::Range;

use super::folder::JOURNAL;
use super::frame::{self, Found, Frames};
use super::{Error, FIRST_POSITION, Folder, Record, Stored};

/// The records for a range of positions. Their files are open, so trimming does not affect it.
pub struct Reader {
    folder: Folder,
    segments: VecDeque<Frames>,
    /// The positions that are still to be read.
    wanted: Range<u64>,
}

impl Reader {
    /// Reads the records of `positions`, which are on disk, and start and end where records do.
    pub fn open(folder: &Folder, positions: Range<u64>) -> Result<Reader, Error> {
        let firsts = folder.list(JOURNAL)?;
        let start = firsts.partition_point(|&first| first <= positions.start).saturating_sub(1);
        let segments = firsts[start..].iter().map(|&first| Frames::open(&folder.file(JOURNAL, first), JOURNAL));
        Ok(Reader { folder: folder.clone(), segments: segments.collect::<Result<_, _>>()?, wanted: positions })
    }

    /// Reads all that is retained before the position that `end` gives. If the journal has been trimmed, that starts
    /// with a checkpoint.
    pub fn retained(folder: &Folder, end: impl FnOnce() -> u64) -> Result<(Option<Stored>, Reader), Error> {
        let _no_trimming = super::checkpoints::TRIMMING.lock();
        let first = folder.list(JOURNAL)?.first().copied().unwrap_or(FIRST_POSITION);
        let checkpoint = (first > FIRST_POSITION).then(|| Stored::read(folder, first)).transpose()?;
        Ok((checkpoint, Reader::open(folder, first..end())?))
    }

    fn read(&mut self) -> Result<Record, Error> {
        while let Some(frames) = self.segments.front_mut() {
            let record: Record = match frames.find()? {
                Found::Frame(payload) if payload.is_empty() => continue,
                Found::Frame(payload) => frame::decode(&frames.path, &payload)?,
                Found::Bad => return Err(frames.damage()),
                Found::End => {
                    self.segments.pop_front();
                    continue;
                }
            };
            if record.positions.start == self.wanted.start {
                return Ok(record);
            } else if record.positions.end > self.wanted.start {
                break;
            }
        }
        Err(Error::damaged(&self.folder.of(JOURNAL), format!("position {} is missing", self.wanted.start)))
    }
}

impl Iterator for Reader {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = (!self.wanted.is_empty()).then(|| self.read())?;
        self.wanted.start = record.as_ref().map_or(self.wanted.end, |record| record.positions.end);
        Some(record)
    }
}
