//! Where output bytes go. A regular file is written as a [`Draft`].

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tempfile::TempPath;

use super::draft::Draft;
use crate::format::kind::Compression;
use crate::format::source::Source;

/// Compressors are fed blocks of exactly this size, so that their bytes do not depend on how rows were batched.
const BLOCK: usize = 128 << 10;

/// As many symbolic links in a row as Linux follows.
const MOST_LINKS: usize = 40;

type Sink = Box<dyn Write + Send>;

enum Stream {
    Plain(Sink),
    Gzip(Box<GzEncoder<Sink>>),
    Zstd(zstd::Encoder<'static, Sink>),
}

pub(super) struct Output {
    path: PathBuf,
    stream: Stream,
    block: Vec<u8>,
    draft: Option<Draft>,
}

impl Output {
    pub(super) fn create(path: &Path) -> io::Result<Output> {
        let (sink, draft): (Sink, _) = match regular_target(path)? {
            Some(target) => {
                let draft = Draft::new(target, hidden_suffix(path))?;
                (Box::new(draft.file.try_clone()?), Some(draft))
            }
            None if path == "-" => (Box::new(io::stdout()), None),
            None => (Box::new(File::options().append(true).open(path)?), None),
        };
        let stream = match Compression::of(path) {
            None => Stream::Plain(sink),
            Some(Compression::Gzip) => Stream::Gzip(Box::new(GzEncoder::new(sink, flate2::Compression::default()))),
            Some(Compression::Zstd) => Stream::Zstd(zstd::Encoder::new(sink, zstd::DEFAULT_COMPRESSION_LEVEL)?),
        };
        Ok(Output { path: path.into(), stream, block: Vec::new(), draft })
    }

    /// Whether nobody sees the bytes before the end, so that [`Output::restart`] can take them back.
    pub(super) fn is_file(&self) -> bool {
        self.draft.is_some()
    }

    /// A file without a name, on the output's own disk if it has one.
    #[cfg(feature = "parquet")]
    pub(super) fn scratch(&self) -> io::Result<File> {
        self.draft.as_ref().map_or_else(tempfile::tempfile, |draft| tempfile::tempfile_in(draft.folder()?))
    }

    /// Starts a file afresh, and returns what had been written to it.
    pub(super) fn restart(&mut self) -> io::Result<impl BufRead + use<>> {
        let old = std::mem::replace(self, Output::create(&self.path)?);
        let (hidden, _) = old.close()?.ok_or(io::ErrorKind::NotSeekable)?;
        Ok(BufReader::new(Source::open(&hidden)?.bytes))
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.close()?.map_or(Ok(()), |(hidden, target)| Ok(hidden.persist(target)?))
    }

    fn close(mut self) -> io::Result<Option<(TempPath, PathBuf)>> {
        self.pass_block()?;
        match self.stream {
            Stream::Plain(sink) => sink,
            Stream::Gzip(encoder) => encoder.finish()?,
            Stream::Zstd(encoder) => encoder.finish()?,
        }
        .flush()?;
        self.draft.map(Draft::into_hidden).transpose()
    }

    fn pass_block(&mut self) -> io::Result<()> {
        match &mut self.stream {
            Stream::Plain(sink) => sink.write_all(&self.block),
            Stream::Gzip(encoder) => encoder.write_all(&self.block),
            Stream::Zstd(encoder) => encoder.write_all(&self.block),
        }?;
        self.block.clear();
        Ok(())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK {
            self.pass_block()?;
        }
        let count = bytes.len().min(BLOCK - self.block.len());
        self.block.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Sends on what someone may be waiting for, which is plain bytes on a pipe.
    fn flush(&mut self) -> io::Result<()> {
        if let (Stream::Plain(sink), None) = (&mut self.stream, &self.draft) {
            sink.write_all(&self.block)?;
            self.block.clear();
            sink.flush()?;
        }
        Ok(())
    }
}

/// The regular file that `path` names or will name, through any links; none for a device, a pipe or an open descriptor.
fn regular_target(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        _ if path == "-" => return Ok(None),
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut target = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        if target.starts_with("/proc") || target.starts_with("/dev/fd") {
            return Ok(None);
        }
        let Ok(link) = fs::read_link(&target) else { break };
        target.pop();
        target.push(link);
    }
    Ok(Some(target))
}

/// How the hidden name of a draft ends: with the compression of `path`, so that it can be read back.
fn hidden_suffix(path: &Path) -> &'static str {
    match Compression::of(path) {
        None => ".partial",
        Some(Compression::Gzip) => ".partial.gz",
        Some(Compression::Zstd) => ".partial.zst",
    }
}
