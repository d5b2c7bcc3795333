//! Reads ahead of the sequencer: a thread cuts a file into chunks, and the workers decode and sort them.

use std::io;

use crossbeam_channel::{Receiver, TryRecvError, select_biased};
use weir_operators::data::Name;
use weir_operators::dataflow::{Failed, Pool};

use super::Error;

/// How many chunks are read ahead for each worker. With fewer, workers wait for the thread that cuts text.
pub(super) const CHUNKS_AHEAD: usize = 4;

/// A chunk that is being decoded. Calling it waits for the result.
pub(super) type Ahead<T> = Box<dyn FnOnce() -> Result<T, Failed> + Send>;

/// Has a worker decode a chunk.
pub(super) fn on_workers<T: Send + 'static>(pool: &Pool, job: impl FnOnce() -> T + Send + 'static) -> Ahead<T> {
    let pending = pool.spawn(job);
    Box::new(|| pending.wait())
}

/// Fails if `stopped` is closed.
pub(super) fn check_running(stopped: &Receiver<()>) -> Result<(), Error> {
    if stopped.try_recv() == Err(TryRecvError::Empty) { Ok(()) } else { Err(output_stopped()) }
}

fn output_stopped() -> Error {
    Error::failure("the output has stopped")
}

/// The decoded chunks of one file, in order.
pub(super) struct Source<T> {
    file: Name,
    chunks: Receiver<io::Result<Ahead<T>>>,
}

impl<T: 'static> Source<T> {
    /// Starts reading, so many chunks `ahead`. The thread ends with the file, or at the first chunk
    /// after the source is dropped.
    pub fn start(
        file: Name,
        mut chunks: impl Iterator<Item = io::Result<Ahead<T>>> + Send + 'static,
        ahead: usize,
    ) -> Source<T> {
        let (sender, queue) = crossbeam_channel::bounded(ahead);
        std::thread::spawn(move || chunks.try_for_each(|chunk| sender.send(chunk).ok()));
        Source { file, chunks: queue }
    }

    /// The next chunk; none at the end of the file. It fails as soon as `stopped` is closed.
    pub fn next(&self, stopped: &Receiver<()>) -> Result<Option<T>, Error> {
        select_biased! {
            recv(stopped) -> _ => Err(output_stopped()),
            recv(self.chunks) -> chunk => match chunk {
                Ok(Ok(ahead)) => Ok(Some(ahead()?)),
                Ok(Err(error)) => Err(Error::failure(format!("cannot read {}: {error}", self.file))),
                Err(_) => Ok(None),
            },
        }
    }
}
