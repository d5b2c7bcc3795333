//! Opens a file, a pipe or standard input as plain bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::kind::Compression;
use super::shared::SharedFile;

/// The bytes of an input, decompressed.
pub(crate) struct Source {
    pub(super) bytes: Box<dyn Read + Send>,
    /// The size of the file; none for a pipe.
    pub(crate) size: Option<u64>,
    /// How much of the file has been read and not yet reported, if that differs from what `bytes` gave.
    consumed: Option<Arc<AtomicU64>>,
    /// The file, if it is a regular one and `bytes` are its own.
    pub(super) file: Option<SharedFile>,
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl Source {
    /// Opens `path`; `-` is standard input.
    pub(crate) fn open(path: &Path) -> io::Result<Source> {
        if path == "-" {
            return Ok(Source { bytes: Box::new(io::stdin()), size: None, consumed: None, file: None });
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let size = metadata.is_file().then_some(metadata.len());
        let Some(compression) = Compression::of(path) else {
            let again = size.map(|_| SharedFile::new(file.try_clone()?)).transpose()?;
            return Ok(Source { bytes: Box::new(file), size, consumed: None, file: again });
        };
        let consumed = Arc::<AtomicU64>::default();
        let file = Counted(file, consumed.clone());
        let bytes: Box<dyn Read + Send> = match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Compression::Zstd => Box::new(zstd::Decoder::new(file)?),
        };
        Ok(Source { bytes, size, consumed: Some(consumed), file: None })
    }

    /// Bytes that are in memory already.
    pub(crate) fn memory(bytes: Vec<u8>) -> Source {
        Source { size: Some(bytes.len() as u64), bytes: Box::new(Cursor::new(bytes)), consumed: None, file: None }
    }

    /// Reads on as UTF-16, from the `start` that has been read already and begins with a byte order mark.
    pub(super) fn transcode(&mut self, start: Vec<u8>) {
        let mut bytes: Box<dyn Read + Send> =
            Box::new(Cursor::new(start).chain(std::mem::replace(&mut self.bytes, Box::new(io::empty()))));
        if self.consumed.is_none() {
            bytes = Box::new(Counted(bytes, self.consumed.insert(Arc::default()).clone()));
        }
        (self.bytes, self.file) = (Box::new(encoding_rs_io::DecodeReaderBytes::new(bytes)), None);
    }

    /// The bytes as a file that can be read at any offset: the input itself, or else a temporary copy.
    #[cfg(feature = "parquet")]
    pub(super) fn seekable(&mut self) -> io::Result<SharedFile> {
        if let Some(file) = self.file.take() {
            return Ok(file);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut self.bytes, &mut copy)?;
        SharedFile::new(copy)
    }

    /// How many bytes there are, if they are in memory.
    pub(super) fn most_bytes(&self) -> Option<usize> {
        self.size.filter(|_| self.file.is_none() && self.consumed.is_none()).map(|size| size as usize)
    }

    /// How many bytes of the file stand for the `plain` bytes that were taken since the last call.
    pub(super) fn progress(&self, plain: usize) -> u64 {
        self.consumed.as_ref().map_or(plain as u64, |consumed| consumed.swap(0, Ordering::Relaxed))
    }
}
