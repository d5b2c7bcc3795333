//! The retained output of every stream, as the lines that readers are sent.
//!
//! A stream's rows are numbered from 0, and lie in *pieces*: files of blocks of lines. The newest rows are the *tail*,
//! in memory, which will be the next block. Nothing is synced until a checkpoint, since the journal can make it again.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_operators::data::Name;

use super::cursors::Cursors;
use super::folder::{ROWS, entries, file_name, length, numbered, numbers, remove};
use super::frame::{self, SIGNATURE};
use super::{At, Error, Folder};

/// The size at which a tail is written out.
const BLOCK_BYTES: usize = 256 << 10;

/// The largest size at which a piece is closed. A reader may have to go through one to find its place.
const PIECE_BYTES: u64 = 8 << 20;

/// The retained output.
pub struct Output {
    folder: PathBuf,
    /// How many bytes are kept, over all streams.
    budget: u64,
    streams: Mutex<BTreeMap<Name, Arc<Mutex<Stream>>>>,
    pub(super) cursors: Cursors,
    stalled: AtomicBool,
}

pub(super) struct Stream {
    pub folder: PathBuf,
    pub written: Written,
    pub tail: Vec<u8>,
    /// The number of the first row whose piece may not be on disk.
    unsynced: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Written {
    /// The closed pieces, oldest first.
    pub closed: VecDeque<Piece>,
    /// The piece that the tail belongs to.
    pub open: Piece,
    rows: u64,
    /// The position of the last row that has been removed.
    pub trimmed: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Piece {
    pub first_row: u64,
    pub last_position: u64,
    /// The length of the file; 0 if there is none yet.
    pub bytes: u64,
}

/// How much output each stream had at a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedOutput {
    streams: BTreeMap<Name, Written>,
    #[serde(skip)]
    unsynced: Vec<PathBuf>,
}

/// How much output a stream has.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The number of rows that it has ever had.
    pub rows: u64,
    /// The bytes that are retained.
    pub bytes: u64,
}

impl Output {
    /// Opens the output as it was at a checkpoint, and removes what came after.
    pub fn open(folder: &Folder, saved: SavedOutput, budget: u64) -> Result<Output, Error> {
        let (cursors, folder) = (Cursors::open(folder)?, folder.of(ROWS));
        let known: hashbrown::HashSet<_> = saved.streams.keys().map(|name| folder.join(file_name(name))).collect();
        for stray in entries(&folder)?.into_iter().filter(|path| path.is_dir() && !known.contains(path)) {
            std::fs::remove_dir_all(&stray).at(&stray)?;
        }
        let mut streams = BTreeMap::new();
        for (name, written) in saved.streams {
            let mut stream = Stream::new(folder.join(file_name(&name)), written);
            stream.cut_back()?;
            streams.insert(name, Arc::new(Mutex::new(stream)));
        }
        Ok(Output { folder, budget, streams: Mutex::new(streams), cursors, stalled: AtomicBool::new(false) })
    }

    pub(super) fn stream(&self, name: &Name) -> Arc<Mutex<Stream>> {
        let new = || Arc::new(Mutex::new(Stream::new(self.folder.join(file_name(name)), Written::default())));
        self.streams.lock().entry(name.clone()).or_insert_with(new).clone()
    }

    fn all(&self) -> Vec<(Name, Arc<Mutex<Stream>>)> {
        self.streams.lock().iter().map(|(name, stream)| (name.clone(), stream.clone())).collect()
    }

    /// Adds `count` lines, the last of which is at `last_position`. If they cannot be written they stay in memory, and
    /// the output [is stalled](Output::is_stalled).
    pub fn append(&self, stream: &Name, lines: &[u8], count: usize, last_position: u64) {
        let stream = self.stream(stream);
        let mut stream = stream.lock();
        stream.tail.extend_from_slice(lines);
        stream.written.rows += count as u64;
        stream.written.open.last_position = last_position;
        if stream.tail.len() >= BLOCK_BYTES {
            let closed = stream.write_tail(self.piece_bytes());
            drop(stream);
            if closed.and_then(|closed| if closed { self.trim() } else { Ok(()) }).is_err() {
                self.stalled.store(true, Relaxed);
            }
        }
    }

    /// Whether rows are piling up in memory. No more input should be taken until [`Output::retry`] succeeds.
    pub fn is_stalled(&self) -> bool {
        self.stalled.load(Relaxed)
    }

    /// Tries again to write the rows that could not be written.
    pub fn retry(&self) -> Result<(), Error> {
        self.all().iter().try_for_each(|(_, stream)| stream.lock().write_tail(self.piece_bytes()).map(drop))?;
        self.stalled.store(false, Relaxed);
        self.trim()
    }

    /// Writes every tail, and says how much there is, for a checkpoint.
    pub fn save(&self) -> Result<SavedOutput, Error> {
        self.retry()?;
        let mut saved = SavedOutput::default();
        for (name, stream) in self.all() {
            let stream = stream.lock();
            if let Some(first) = stream.unsynced {
                let pieces = stream.written.pieces().filter(|piece| piece.first_row >= first && piece.bytes > 0);
                saved.unsynced.extend(pieces.map(|piece| stream.path(piece)).chain([stream.folder.clone()]));
            }
            saved.streams.insert(name, stream.written.clone());
        }
        saved.unsynced.push(self.folder.clone());
        Ok(saved)
    }

    /// Removes all the rows of the streams that are `obsolete`, and that nothing is reading.
    pub fn remove(&self, obsolete: impl Fn(&Name) -> bool) -> Result<(), Error> {
        let unwanted = |name: &Name, stream: &mut Arc<Mutex<Stream>>| Arc::strong_count(stream) == 1 && obsolete(name);
        let removed: Vec<_> = self.streams.lock().extract_if(.., unwanted).collect();
        // A recovery takes missing pieces for trimmed ones as long as they are the oldest.
        for (_, stream) in removed {
            let stream = stream.lock();
            let mut pieces = stream.written.pieces().filter(|piece| piece.bytes > 0);
            pieces.try_for_each(|piece| remove(&stream.path(piece)))?;
            _ = std::fs::remove_dir(&stream.folder);
        }
        Ok(())
    }

    /// Notes that a checkpoint with this output is on disk.
    pub fn saved(&self, saved: &SavedOutput) {
        for (name, written) in &saved.streams {
            let stream = self.stream(name);
            let mut stream = stream.lock();
            stream.unsynced = (stream.written.rows > written.rows).then_some(written.open.first_row);
        }
    }

    /// How much output each stream has.
    pub fn extents(&self) -> BTreeMap<Name, Extent> {
        let extent = |stream: &Stream| Extent { rows: stream.written.rows, bytes: stream.bytes() };
        self.all().into_iter().map(|(name, stream)| (name, extent(&stream.lock()))).collect()
    }

    fn piece_bytes(&self) -> u64 {
        PIECE_BYTES.min(self.budget / 16)
    }

    /// Removes the oldest pieces of the largest streams, so that a busy stream does not push out a quiet one. Rows that
    /// a sink has yet to deliver stay, and do not count.
    fn trim(&self) -> Result<(), Error> {
        let streams = self.all();
        let removable = |(name, stream): &(Name, Arc<Mutex<Stream>>)| {
            let (needed, stream) = (self.cursors.first_needed(name), stream.lock());
            let pieces = || stream.written.pieces();
            let delivered = pieces().zip(pieces().skip(1)).take_while(|(_, next)| next.first_row <= needed);
            delivered.map(|(piece, _)| piece.bytes).sum::<u64>()
        };
        let mut sizes: Vec<u64> = streams.iter().map(removable).collect();
        while sizes.iter().sum::<u64>() > self.budget {
            let Some((size, (_, stream))) = sizes.iter_mut().zip(&streams).max_by_key(|(size, _)| **size) else {
                break;
            };
            let mut stream = stream.lock();
            let Some(oldest) = stream.written.remove_oldest() else { break };
            *size = size.saturating_sub(oldest.bytes);
            remove(&stream.path(&oldest))?;
        }
        Ok(())
    }
}

impl SavedOutput {
    /// How many rows each stream had ever had.
    pub fn rows(&self) -> BTreeMap<Name, u64> {
        self.streams.iter().map(|(name, written)| (name.clone(), written.rows)).collect()
    }

    /// Waits until it is on disk. What has been trimmed since need not be.
    pub(super) fn sync(&self) -> Result<(), Error> {
        let failures = self.unsynced.iter().filter_map(|path| frame::sync(path).err());
        failures.into_iter().find(|error| !error.is_missing()).map_or(Ok(()), Err)
    }
}

impl Written {
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.closed.iter().chain([&self.open])
    }

    fn close(&mut self) {
        let next = Piece { first_row: self.rows, bytes: 0, ..self.open };
        self.closed.push_back(std::mem::replace(&mut self.open, next));
    }

    fn remove_oldest(&mut self) -> Option<Piece> {
        self.closed.pop_front().inspect(|oldest| self.trimmed = oldest.last_position)
    }
}

impl Stream {
    fn new(folder: PathBuf, written: Written) -> Stream {
        Stream { folder, written, tail: Vec::new(), unsynced: None }
    }

    pub fn path(&self, piece: &Piece) -> PathBuf {
        numbered(&self.folder, ROWS, piece.first_row)
    }

    fn bytes(&self) -> u64 {
        self.written.pieces().map(|piece| piece.bytes).sum::<u64>() + self.tail.len() as u64
    }

    /// Writes the tail as a block, and says whether that closed the piece.
    fn write_tail(&mut self, piece_bytes: u64) -> Result<bool, Error> {
        if self.tail.is_empty() {
            return Ok(false);
        }
        let (open, path) = (self.written.open, self.path(&self.written.open));
        let write = || {
            std::fs::create_dir_all(&self.folder)?;
            let mut file = File::options().write(true).create(true).truncate(open.bytes == 0).open(&path)?;
            if open.bytes == 0 {
                file.write_all(&ROWS.signature())?;
            }
            frame::write_at(&file, open.bytes.max(SIGNATURE), &self.tail)
        };
        self.written.open.bytes = write().at(&path)?;
        self.tail = Vec::new();
        self.unsynced.get_or_insert(open.first_row);
        let full = self.written.open.bytes >= piece_bytes;
        if full {
            self.written.close();
        }
        Ok(full)
    }

    /// Makes the files agree with `written`, less the oldest pieces if those have been trimmed since.
    fn cut_back(&mut self) -> Result<(), Error> {
        let present = if self.folder.exists() { numbers(&self.folder, ROWS)? } else { Vec::new() };
        let gone = |piece: &Piece| present.first().is_none_or(|&first| piece.first_row < first);
        if self.written.open.bytes > 0 && gone(&self.written.open) {
            self.written.close();
        }
        while self.written.closed.front().is_some_and(gone) {
            self.written.remove_oldest();
        }
        let kept: Vec<Piece> = self.written.pieces().filter(|piece| piece.bytes > 0).copied().collect();
        for piece in &kept {
            let path = self.path(piece);
            match length(&path)? {
                length if length < piece.bytes => return Err(Error::damaged(&path, "it is cut short")),
                length if length == piece.bytes => {}
                _ => File::options().write(true).open(&path).and_then(|file| file.set_len(piece.bytes)).at(&path)?,
            }
        }
        let mut strays = present.iter().filter(|row| kept.binary_search_by_key(*row, |piece| piece.first_row).is_err());
        strays.try_for_each(|&row| remove(&numbered(&self.folder, ROWS, row)))?;
        self.check_newest(kept.last())
    }

    fn check_newest(&self, piece: Option<&Piece>) -> Result<(), Error> {
        let Some(piece) = piece else { return Ok(()) };
        let mut frames = frame::Frames::open(&self.path(piece), ROWS)?;
        while frames.offset < piece.bytes {
            frames.expect()?;
        }
        Ok(())
    }
}
