//! The decoded chunks of one input, in order.
//!
//! For as long as it can, it has the workers read [`Blocks`] for themselves, so that a block is decoded on the core
//! that read it and a process reads only its share. What is left goes through a [`Source`].

use std::collections::VecDeque;
use std::io;

use crossbeam_channel::Receiver;

use super::Error;
use super::prepare::Prepared;
use super::share::{Decoding, Sharing};
use super::source::{Ahead, CHUNKS_AHEAD, Source, check_running};
use crate::format::{Blocks, Extent, Format, Job, Reader};

/// How many blocks are read ahead for each worker.
const BLOCKS_AHEAD: usize = 3;

pub(super) enum Chunks {
    Blocks(Box<InBlocks>),
    Serial(Source<Prepared>),
}

pub(super) struct InBlocks {
    sharing: Sharing,
    reader: Option<Reader>,
    /// The chunk before the blocks.
    first: Option<Decoding>,
    blocks: Blocks,
    /// The blocks that are being decoded, and how many have been started in all.
    ahead: VecDeque<Decoding>,
    started: u64,
    /// The blocks that have been taken.
    taken: Extent,
}

impl Chunks {
    pub fn start(mut reader: Reader, sharing: Sharing) -> Chunks {
        // A pipe may take any time over its first job, and has no blocks.
        let first = if reader.is_pipe() { None } else { reader.next() };
        match (first, reader.blocks().filter(|blocks| blocks.count() > 1)) {
            (Some(Ok(job)), Some(blocks)) => Chunks::Blocks(Box::new(InBlocks {
                first: Some(sharing.decode(0, || Some((job(), Extent::default())))),
                sharing,
                reader: Some(reader),
                blocks,
                ahead: VecDeque::new(),
                started: 0,
                taken: Extent::default(),
            })),
            (first, _) => Chunks::Serial(serial(first.into_iter().chain(reader), 0, &sharing)),
        }
    }

    /// The next chunk; none at the end of the input. It fails once `stopped` is closed.
    pub fn next(&mut self, stopped: &Receiver<()>) -> Result<Option<Prepared>, Error> {
        match self {
            Chunks::Serial(source) => source.next(stopped),
            Chunks::Blocks(blocks) => match check_running(stopped).and_then(|()| blocks.next())? {
                Some(chunk) => Ok(Some(chunk)),
                None => {
                    *self = Chunks::Serial(blocks.rest());
                    self.next(stopped)
                }
            },
        }
    }
}

impl InBlocks {
    /// The next chunk; none at the first block that declines.
    fn next(&mut self) -> Result<Option<Prepared>, Error> {
        while self.ahead.len() < BLOCKS_AHEAD * self.sharing.workers() && self.started < self.blocks.count() {
            let (blocks, block) = (self.blocks.clone(), self.started);
            self.started += 1;
            self.ahead.push_back(self.sharing.decode(self.started, move || blocks.decode(block)));
        }
        if let Some(first) = self.first.take() {
            return Ok(first()?.map(|(chunk, _)| chunk));
        }
        let next = self.ahead.pop_front().map_or(Ok(None), |decoding| decoding())?;
        Ok(next.map(|(mut chunk, Extent { bytes, lines })| {
            chunk.add_to_lines(self.blocks.first_line + self.taken.lines);
            self.taken = Extent { bytes: self.taken.bytes + bytes, lines: self.taken.lines + lines };
            chunk
        }))
    }

    /// Starts on what follows the blocks that have been taken.
    fn rest(&mut self) -> Source<Prepared> {
        self.reader.iter_mut().for_each(|reader| reader.pass(self.taken));
        serial(self.reader.take().into_iter().flatten(), self.blocks.count() + 1, &self.sharing)
    }
}

/// Starts on `jobs`, whose chunks are numbered from `first`.
fn serial(
    jobs: impl Iterator<Item = io::Result<Job>> + Send + 'static,
    first: u64,
    sharing: &Sharing,
) -> Source<Prepared> {
    let count = match sharing.input.format {
        // A job may be a whole row group, so there is one for each worker. Two are held at the ends of the queue.
        Format::Parquet => sharing.workers().saturating_sub(2),
        _ => CHUNKS_AHEAD * sharing.workers(),
    };
    let (file, sharing) = (sharing.input.file(), sharing.clone());
    let ahead = jobs.zip(first..).map(move |(job, number)| {
        let job = job?;
        let ahead = sharing.decode(number, || Some((job(), Extent::default())));
        Ok(Box::new(|| Ok(ahead()?.unwrap_or_default().0)) as Ahead<_>)
    });
    Source::start(file, ahead, count)
}
