//! The state folder, its lock, and the names of its files.

use std::fs::{DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};

use super::frame::{self, Kind};
use super::{At, Error};

pub(super) const JOURNAL: Kind = Kind { tag: *b"jrnl", version: 1, folder: "journal", extension: "journal" };
pub(super) const CHECKPOINT: Kind = Kind { tag: *b"ckpt", version: 1, folder: "checkpoints", extension: "checkpoint" };
pub(super) const ROWS: Kind = Kind { tag: *b"rows", version: 1, folder: "output", extension: "rows" };
pub(super) const CURSOR: Kind = Kind { tag: *b"crsr", version: 1, folder: "cursors", extension: "cursor" };

/// A state folder.
#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

impl Folder {
    /// The folder at `path`, which need not exist.
    pub fn new(path: impl Into<PathBuf>) -> Folder {
        Folder(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates what is missing, for its owner's eyes only, and takes the lock. It is held until the file is dropped.
    pub fn lock(&self) -> Result<File, Error> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0).at(&self.0)?;
        let path = self.0.join("lock");
        let lock = File::options().create(true).append(true).open(&path).at(&path)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(Error::Unusable(format!("{} is in use: another server holds its lock", self.0.display())));
            }
            Err(TryLockError::Error(error)) => return Err(error).at(&path),
        }
        for kind in [JOURNAL, CHECKPOINT, ROWS, CURSOR] {
            let folder = self.of(kind);
            builder.create(&folder).at(&folder)?;
            for draft in with_extension(&folder, frame::DRAFT)? {
                remove(&draft)?;
            }
        }
        frame::sync(&self.0)?;
        frame::sync(&self.0.join(".."))?;
        Ok(lock)
    }

    /// The folder for a kind of file.
    pub(super) fn of(&self, kind: Kind) -> PathBuf {
        self.0.join(kind.folder)
    }

    /// The journal segment or checkpoint at a position.
    pub(super) fn file(&self, kind: Kind, position: u64) -> PathBuf {
        numbered(&self.of(kind), kind, position)
    }

    /// The positions of the journal segments or checkpoints, ascending.
    pub(super) fn list(&self, kind: Kind) -> Result<Vec<u64>, Error> {
        numbers(&self.of(kind), kind)
    }
}

/// The file with a number.
pub(super) fn numbered(folder: &Path, kind: Kind, number: u64) -> PathBuf {
    folder.join(format!("{number:020}.{}", kind.extension))
}

/// The numbers of a folder's files, ascending.
pub(super) fn numbers(folder: &Path, kind: Kind) -> Result<Vec<u64>, Error> {
    let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse().ok();
    Ok(with_extension(folder, kind.extension)?.iter().filter_map(number).collect())
}

/// What a folder holds, in order of name.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let paths = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.at(folder)?;
    paths.sort();
    Ok(paths)
}

pub(super) fn with_extension(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Error> {
    Ok(entries(folder)?.into_iter().filter(|path| path.extension().is_some_and(|own| own == extension)).collect())
}

/// A file name for any text.
pub(super) fn file_name(name: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_bytes()))
}

pub(super) fn remove(path: &Path) -> Result<(), Error> {
    std::fs::remove_file(path).at(path)
}

pub(super) fn length(path: &Path) -> Result<u64, Error> {
    Ok(path.metadata().at(path)?.len())
}
