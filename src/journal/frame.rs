//! The layout that all stored files share: a signature with a version, then checksummed frames.
//!
//! ```text
//! file:  "weir" kind(4) version(u32)  frame*
//! frame: length(u64) xxh3 of the payload(u64) check of those two and the frame's offset(u32)  payload
//! ```
//!
//! Numbers are little-endian. A frame without a payload is a *seal*: the journal writes one after each `fsync`. So a
//! bad frame before a seal was once on disk whole, which is damage; one that no seal follows is a torn tail.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{At, Error};

/// The length of a signature.
pub const SIGNATURE: u64 = 12;

const HEADER: usize = 20;

/// A kind of file.
#[derive(Clone, Copy)]
pub struct Kind {
    pub tag: [u8; 4],
    /// The version that is written, and the newest that is read.
    pub version: u32,
    pub folder: &'static str,
    pub extension: &'static str,
}

impl Kind {
    pub fn signature(&self) -> Vec<u8> {
        [*b"weir", self.tag, self.version.to_le_bytes()].concat()
    }

    /// Replaces a file, all at once and durably, with one that holds these payloads.
    pub fn replace(&self, path: &Path, payloads: &[&[u8]]) -> Result<(), Error> {
        let draft = path.with_extension(DRAFT);
        let write = || {
            let (mut file, mut offset) = (File::create(&draft)?, SIGNATURE);
            file.write_all(&self.signature())?;
            for payload in payloads {
                file.write_all(&header(offset, payload))?;
                file.write_all(payload)?;
                offset += (HEADER + payload.len()) as u64;
            }
            file.sync_all()?;
            std::fs::rename(&draft, path)
        };
        write().inspect_err(|_| _ = std::fs::remove_file(&draft)).at(path)?;
        path.parent().map_or(Ok(()), sync)
    }
}

/// The extension of a file that is still being written.
pub const DRAFT: &str = "draft";

/// Waits until a file, or the list of a folder's files, is on disk.
pub fn sync(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// What comes before `payload` in a frame that starts at `offset`.
pub fn header(offset: u64, payload: &[u8]) -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[..8].copy_from_slice(&(payload.len() as u64).to_le_bytes());
    header[8..16].copy_from_slice(&xxh3_64(payload).to_le_bytes());
    let check = check(offset, &header);
    header[16..].copy_from_slice(&check);
    header
}

fn check(offset: u64, header: &[u8; HEADER]) -> [u8; 4] {
    (xxh3_64_with_seed(&header[..16], offset) as u32).to_le_bytes()
}

/// Reads the frames of a file.
pub struct Frames {
    file: BufReader<File>,
    pub path: PathBuf,
    /// Where the next frame starts.
    pub offset: u64,
    length: u64,
}

/// What is at an offset.
pub enum Found {
    Frame(Vec<u8>),
    End,
    /// A frame that is cut short or fails its checksum.
    Bad,
}

impl Frames {
    /// Opens a file, and checks its signature.
    pub fn open(path: &Path, kind: Kind) -> Result<Frames, Error> {
        let mut file = File::open(path).at(path)?;
        let (length, mut signature) = (file.metadata().at(path)?.len(), [[0; 4]; 3]);
        if length >= SIGNATURE {
            file.read_exact(signature.as_flattened_mut()).at(path)?;
        }
        if signature[..2] != [*b"weir", kind.tag] {
            return Err(Error::damaged(path, format!("it does not start as a .{} file does", kind.extension)));
        }
        match u32::from_le_bytes(signature[2]) {
            version if (1..=kind.version).contains(&version) => {}
            version => {
                let (path, newest) = (path.display(), kind.version);
                return Err(Error::Unusable(format!(
                    "{path} is in version {version} of its format, and this weir reads up to version {newest}"
                )));
            }
        }
        Ok(Frames { file: BufReader::with_capacity(1 << 16, file), path: path.into(), offset: SIGNATURE, length })
    }

    /// Goes to the start of a frame.
    pub fn seek(&mut self, offset: u64) -> Result<(), Error> {
        self.offset = self.file.seek(SeekFrom::Start(offset)).at(&self.path)?;
        Ok(())
    }

    /// Reads the next frame. The offset moves only past a good one.
    pub fn find(&mut self) -> Result<Found, Error> {
        let Some(left) = self.length.checked_sub(self.offset + HEADER as u64) else {
            return Ok(if self.offset == self.length { Found::End } else { Found::Bad });
        };
        let mut found = [0; HEADER];
        self.file.read_exact(&mut found).at(&self.path)?;
        let length = u64::from_le_bytes(std::array::from_fn(|index| found[index]));
        if found[16..] != check(self.offset, &found) || length > left {
            return Ok(Found::Bad);
        }
        let mut payload = vec![0; length as usize];
        self.file.read_exact(&mut payload).at(&self.path)?;
        if header(self.offset, &payload) != found {
            return Ok(Found::Bad);
        }
        self.offset += HEADER as u64 + length;
        Ok(Found::Frame(payload))
    }

    /// The payload of a frame that must be there.
    pub fn expect(&mut self) -> Result<Vec<u8>, Error> {
        match self.find()? {
            Found::Frame(payload) => Ok(payload),
            Found::End | Found::Bad => Err(self.damage()),
        }
    }

    /// Says that the next frame is bad.
    pub fn damage(&self) -> Error {
        Error::damaged(&self.path, format!("the frame at byte {} is cut short or fails its checksum", self.offset))
    }

    /// Whether there is a seal anywhere after the offset.
    pub fn sealed_later(&mut self) -> Result<bool, Error> {
        let mut rest = Vec::new();
        self.seek(self.offset)?;
        self.file.read_to_end(&mut rest).at(&self.path)?;
        let sealed = memchr::memmem::find_iter(&rest, &header(0, &[])[..16])
            .any(|at| rest[at..].starts_with(&header(self.offset + at as u64, &[])));
        Ok(sealed)
    }
}

/// Writes a frame at `offset`, and returns the offset after it.
pub fn write_at(mut file: &File, offset: u64, payload: &[u8]) -> std::io::Result<u64> {
    let header = header(offset, payload);
    file.seek(SeekFrom::Start(offset))?;
    // One call is cheaper than two, unless it takes a long copy.
    if payload.len() < 1 << 14 {
        file.write_all(&[&header, payload].concat())?;
    } else {
        file.write_all(&header)?;
        file.write_all(payload)?;
    }
    Ok(offset + (HEADER + payload.len()) as u64)
}

/// Encodes something for a frame.
pub fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>, Error> {
    postcard::to_stdvec(value).map_err(|error| Error::Unusable(format!("cannot encode state: {error}")))
}

/// Decodes the payload of a frame of `path`.
pub fn decode<T: serde::de::DeserializeOwned>(path: &Path, payload: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(payload).map_err(|error| Error::damaged(path, error))
}
