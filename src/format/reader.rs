//! Reads an input of any format as a series of decoding jobs.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::source::Source;
use super::split::{Cut, Piece, Splitter};
use super::text::Text;
use super::{Blocks, Chunk, Extent, Format, Job, Wanted, json, pcap};

/// The serial half of a decoder. Each call gives the next job, or none at the end.
pub(super) type Jobs = Box<dyn FnMut() -> io::Result<Option<Job>> + Send>;

/// Cuts an input into [`Job`]s. On a pipe, whole records are yielded as soon as they have arrived. An error ends it.
pub struct Reader {
    state: State,
    size: Option<u64>,
}

enum State {
    Text(Box<Text>),
    Other(Jobs),
    Ended,
}

impl Reader {
    /// Opens `path`; `-` is standard input.
    pub fn open(path: &Path, format: Format, wanted: Wanted) -> io::Result<Reader> {
        Reader::new(Source::open(path)?, format, wanted)
    }

    fn new(source: Source, format: Format, wanted: Wanted) -> io::Result<Reader> {
        let (size, wanted) = (source.size, Arc::new(wanted));
        let state = match format {
            Format::Csv | Format::RawCsv | Format::Tsv | Format::JsonLines | Format::Lines => {
                State::Text(Box::new(Text::new(source, format, wanted)))
            }
            Format::Json => State::Other(json::document_jobs(Splitter::new(source), wanted)),
            #[cfg(feature = "parquet")]
            Format::Parquet => State::Other(super::parquet::jobs(source, wanted)),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => return Err(super::without_parquet()),
            Format::Pcap => State::Other(pcap::jobs(Splitter::binary(source), wanted)),
        };
        Ok(Reader { state, size })
    }

    /// What follows the jobs so far, as blocks. Only a plain file of text has any, once its first job has been taken.
    pub fn blocks(&self) -> Option<Blocks> {
        if let State::Text(text) = &self.state { text.blocks() } else { None }
    }

    /// Moves on past the first of those blocks, which together have this extent.
    pub fn pass(&mut self, extent: Extent) {
        if let State::Text(text) = &mut self.state {
            text.pass(extent);
        }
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
        let next = match &mut self.state {
            State::Text(text) => text.next().transpose(),
            State::Other(jobs) => jobs().transpose(),
            State::Ended => None,
        };
        if !matches!(next, Some(Ok(_))) {
            self.state = State::Ended;
        }
        next
    }
}

/// Decodes a whole input that is in memory, such as the body of a request.
pub fn decode_bytes(bytes: impl Into<Vec<u8>>, format: Format, wanted: &Wanted) -> io::Result<Vec<Chunk>> {
    Reader::new(Source::memory(bytes.into()), format, wanted.clone())?.map(|job| Ok(job?())).collect()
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

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Read};

    use super::*;

    /// A pipe that gives a few bytes at a time.
    struct Trickle(Cursor<Vec<u8>>, fastrand::Rng);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(self.1.u64(1..20)).read(buffer)
        }
    }

    fn outcome(source: Source, format: Format) -> Vec<String> {
        let mut outcome = Vec::new();
        for job in Reader::new(source, format, Wanted::all()).unwrap() {
            let Chunk { batch, lines, bad, .. } = match job {
                Ok(job) => job(),
                Err(error) => return [outcome, vec![error.to_string()]].concat(),
            };
            for row in 0..=batch.len() {
                outcome
                    .extend(bad.iter().filter(|bad| bad.before == row).map(|bad| format!("{} {}", bad.line, bad.text)));
                outcome.extend((row < batch.len()).then(|| format!("{} {}", lines.get(row), batch.row(row).rest)));
            }
        }
        outcome
    }

    #[test]
    fn where_the_input_is_cut_changes_nothing() {
        let csv = ["1,2\n", "x,y\r\n", "\"p\nq\",é\n", "\n", "\"", ",", "3", "\"a\"\"\",4\n"];
        let json =
            ["{\"a\":1}\n", "{\"a\":\"é]\\\"\"}\r\n", "{\"b\":[{}]},", "\n", "{\"a\":\n2}", "7,", " ", "]", "[", "}"];
        let cases: [(Format, &str, &[&str]); 6] = [
            (Format::Csv, "\u{feff}a,b\n", &csv),
            (Format::Csv, "Title\n\na,b\n", &csv),
            (Format::JsonLines, "", &json),
            (Format::Json, "[", &json),
            (Format::Json, "", &json),
            (Format::Lines, "", &csv),
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for (format, start, parts) in cases.iter().cycle().take(3000) {
            let text: String =
                std::iter::once(*start).chain((0..rng.usize(..16)).map(|_| parts[rng.usize(..parts.len())])).collect();
            let mut pipe = Source::memory(Vec::new());
            (pipe.size, pipe.bytes) = (None, Box::new(Trickle(Cursor::new(text.clone().into()), rng.fork())));
            assert_eq!(
                outcome(pipe, *format),
                outcome(Source::memory(text.clone().into()), *format),
                "{format:?} {text:?}"
            );
        }
    }
}
