//! A file that several threads read at offsets of their own. Clones of a `File` would share one.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct SharedFile {
    file: Arc<File>,
    /// The length that the file had when it was opened.
    pub len: u64,
    /// Where this clone reads next.
    offset: u64,
}

impl SharedFile {
    pub(super) fn new(file: File) -> io::Result<SharedFile> {
        Ok(SharedFile { len: file.metadata()?.len(), file: Arc::new(file), offset: 0 })
    }

    /// A clone that reads from `offset` on.
    pub(super) fn at(&self, offset: u64) -> SharedFile {
        SharedFile { offset, ..self.clone() }
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = cfg_select! {
            unix => std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.offset),
            windows => std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.offset),
        }?;
        self.offset += count as u64;
        Ok(count)
    }
}
