//! Reads an input of any format as a series of decoding jobs.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::source::Source;
use super::split::{Cut, Piece, Splitter};
use super::{Chunk, Format, Job, Wanted, csv, json, lines, pcap};

/// The serial half of a decoder. Each call gives the next job, or none at the end.
pub(super) type Jobs = Box<dyn FnMut() -> io::Result<Option<Job>> + Send>;

/// Cuts an input into [`Job`]s. On a pipe, whole records are yielded as soon as they have arrived. An error ends it.
pub struct Reader {
    jobs: Option<Jobs>,
    size: Option<u64>,
}

impl Reader {
    /// Opens `path`; `-` is standard input.
    pub fn open(path: &Path, format: Format, wanted: Wanted) -> io::Result<Reader> {
        Reader::new(Source::open(path)?, format, wanted)
    }

    fn new(source: Source, format: Format, wanted: Wanted) -> io::Result<Reader> {
        let (size, wanted) = (source.size, Arc::new(wanted));
        let jobs = match format {
            Format::Csv | Format::RawCsv | Format::Tsv => csv::jobs(Splitter::new(source), format, wanted),
            Format::JsonLines => line_jobs(source, wanted, json::decode_lines),
            Format::Json => json::document_jobs(Splitter::new(source), wanted),
            Format::Lines => line_jobs(source, wanted, lines::decode),
            #[cfg(feature = "parquet")]
            Format::Parquet => super::parquet::jobs(source, wanted),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => return Err(super::without_parquet()),
            Format::Pcap => pcap::jobs(Splitter::binary(source), wanted),
        };
        Ok(Reader { jobs: Some(jobs), size })
    }

    /// The size of the file, which the `bytes` of its chunks add up to; none for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Whether the input is a pipe, a terminal or the like, so that the next job may take any time to arrive.
    pub fn is_pipe(&self) -> bool {
        self.size.is_none()
    }
}

impl Iterator for Reader {
    type Item = io::Result<Job>;

    fn next(&mut self) -> Option<io::Result<Job>> {
        let next = self.jobs.as_mut()?().transpose();
        if !matches!(next, Some(Ok(_))) {
            self.jobs = None;
        }
        next
    }
}

/// Decodes a whole input that is in memory, such as the body of a request.
pub fn decode_bytes(bytes: impl Into<Vec<u8>>, format: Format, wanted: &Wanted) -> io::Result<Vec<Chunk>> {
    Reader::new(Source::memory(bytes.into()), format, wanted.clone())?.map(|job| Ok(job?())).collect()
}

fn line_jobs(source: Source, wanted: Arc<Wanted>, decode: fn(Piece, &Wanted) -> Chunk) -> Jobs {
    let mut splitter = Splitter::new(source);
    Box::new(move || Ok(splitter.next_lines()?.map(|cut| job(cut, splitter.progress(), &wanted, decode))))
}

/// The job for a cut that stands for so many `bytes` of its file.
pub(super) fn job(
    cut: Cut,
    bytes: u64,
    wanted: &Arc<Wanted>,
    decode: impl FnOnce(Piece, &Wanted) -> Chunk + Send + 'static,
) -> Job {
    let wanted = wanted.clone();
    Box::new(move || {
        let chunk = match cut {
            Cut::Piece(piece) => decode(piece, &wanted),
            Cut::TooLong(bad) => Chunk::rejecting(&wanted, bad),
        };
        Chunk { bytes, ..chunk }
    })
}
