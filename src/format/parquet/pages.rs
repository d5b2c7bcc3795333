//! Lets the Parquet library read a [`SharedFile`].

use std::io::{BufReader, Read};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::format::shared::SharedFile;

/// Enough for the header of a page.
const HEADER_BUFFER: usize = 1024;

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<SharedFile>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BUFFER, self.at(offset)))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.len.saturating_sub(offset) {
            return Err(ParquetError::EOF("a page lies past the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        self.at(offset).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
