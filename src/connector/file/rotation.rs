//! Finds a place in a log file again after the file has been renamed, copied or truncated, and finds the file that follows.
//!
//! The *generations* of `app.log` are its neighbours with a number or a date after the name, such as `app.log.1` and
//! `app.log-20270102`. They come in the order in which they were last written, and `app.log` comes after them all.

use std::cmp::Reverse;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{open, read_at};

/// How many bytes a fingerprint covers at the start of a file, and as many before the offset.
const SAMPLE: u64 = 1024;

/// A place in one generation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    inode: u64,
    pub offset: u64,
    fingerprint: u64,
    modified: SystemTime,
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(metadata: &Metadata) -> u64 {
    let created = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    created.map_or(0, |since| since.as_nanos() as u64)
}

impl Place {
    pub fn new(file: &File, offset: u64) -> io::Result<Place> {
        let (metadata, length) = (file.metadata()?, offset.min(SAMPLE));
        let sample = [read_at(file, 0, length as usize)?, read_at(file, offset - length, length as usize)?].concat();
        Ok(Place { inode: inode(&metadata), offset, fingerprint: xxh3_64(&sample), modified: metadata.modified()? })
    }

    /// Whether a file has what was read before this place.
    pub fn is_in(&self, file: &File) -> io::Result<bool> {
        Ok(Place::new(file, self.offset)?.fingerprint == self.fingerprint)
    }
}

/// A regular file beside the followed one.
struct Neighbour {
    path: PathBuf,
    inode: u64,
    modified: SystemTime,
    created: Option<SystemTime>,
    is_generation: bool,
}

fn is_generation(path: &Path, name: &str) -> bool {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let is_mark = |mark: &str| {
        mark.starts_with(['.', '-', '_'])
            && mark.ends_with(|last: char| last.is_ascii_digit())
            && mark.chars().all(|letter| letter.is_ascii_digit() || ".-_T".contains(letter))
    };
    name.strip_prefix(own.as_ref()).is_some_and(is_mark)
}

/// The files beside `path`, oldest first. Links are left out, since they could lead out of the allowed folder.
fn neighbours(path: &Path) -> io::Result<Vec<Neighbour>> {
    let folder = path.parent().filter(|folder| folder.as_os_str() != "").unwrap_or(".".as_ref());
    let describe = |entry: std::fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
        let is_generation = is_generation(path, &entry.file_name().to_string_lossy());
        Some(Neighbour {
            path: entry.path(),
            inode: inode(&metadata),
            modified: metadata.modified().ok()?,
            created: metadata.created().ok(),
            is_generation,
        })
    };
    let mut found: Vec<_> = std::fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    found.sort_by_key(|it| (it.modified, Reverse(it.path.clone())));
    Ok(found)
}

fn open_to_read(path: &Path) -> io::Result<File> {
    open(path, File::options().read(true))
}

/// The file in which to go on from a place, and the offset. If the place is lost, that is the start of the next file.
pub fn resume(path: &Path, place: Option<&Place>) -> io::Result<(File, u64)> {
    let Some(place) = place else { return Ok((open_to_read(path)?, 0)) };
    let neighbours = neighbours(path)?;
    let is_same = |path: &&Path| path.metadata().is_ok_and(|metadata| inode(&metadata) == place.inode);
    let same = [path].into_iter().chain(neighbours.iter().map(|it| it.path.as_path())).filter(is_same);
    let mut later = neighbours.iter().filter(|it| it.is_generation && it.modified >= place.modified);
    for candidate in same.chain(later.clone().filter(|_| place.offset > 0).map(|it| it.path.as_path())) {
        let file = open_to_read(candidate)?;
        if place.is_in(&file)? {
            return Ok((file, place.offset));
        }
    }
    let next = later.find(|it| it.modified > place.modified);
    Ok((open_to_read(next.map_or(path, |it| &it.path))?, 0))
}

/// The file that follows `current`, once that has been rotated away and its writer has moved on.
pub fn successor(path: &Path, current: &File) -> io::Result<Option<File>> {
    let current = current.metadata()?;
    let newest = match open_to_read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        newest => newest?,
    };
    if inode(&newest.metadata()?) == inode(&current) {
        return Ok(None);
    }
    let (neighbours, modified) = (neighbours(path)?, current.modified()?);
    let own = neighbours.iter().position(|it| it.inode == inode(&current));
    let later =
        &neighbours[own.map_or_else(|| neighbours.partition_point(|it| it.modified <= modified), |own| own + 1)..];
    // A late write makes a generation that has been read look new.
    let is_older = |it: &Neighbour| it.created.zip(current.created().ok()).is_some_and(|(its, own)| its < own);
    match later.iter().find(|it| it.is_generation && !is_older(it)) {
        Some(next) => open_to_read(&next.path).map(Some),
        None => Ok((newest.metadata()?.len() > 0).then_some(newest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generations_have_a_number_or_a_date() {
        let is = |name| is_generation("logs/app.log".as_ref(), name);
        assert!(["app.log.1", "app.log-20270102", "app.log.2027-01-02_10"].into_iter().all(is));
        assert!(!["app.log", "app.log.1.gz", "app.log.bak", "app2.log", "app-1.log", "other.1"].into_iter().any(is));
    }
}
