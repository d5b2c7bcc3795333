//! Reading a stream's output as it becomes durable.

use tokio::sync::watch;
use weir_operators::data::Name;

use super::{Refusal, Server};
use crate::journal::{RowReader, Rows, Start};

/// A place in the output of a stream. A slow one holds up nothing, and holds no rows.
pub struct Follower {
    server: Server,
    reader: RowReader,
    visible: watch::Receiver<u64>,
}

impl Server {
    /// Reads the stream with this full name. Only rows whose cause is durable are ever given.
    pub fn follow(&self, stream: &Name, start: Start) -> Result<Follower, Refusal> {
        let reader = self.output().read(stream, start)?;
        Ok(Follower { server: self.clone(), reader, visible: self.0.visible.subscribe() })
    }
}

impl Follower {
    /// The next rows up to a position that [`Server::settled`] gave; none once those have all been read.
    pub fn next_until(&mut self, position: u64) -> Result<Option<Rows>, Refusal> {
        match self.reader.is_at_tail() {
            true => Ok(self.reader.next(position)?),
            false => Ok(tokio::task::block_in_place(|| self.reader.next(position))?),
        }
    }

    /// Waits for the next rows; none once the server is stopping. No row is lost if the wait is dropped.
    pub async fn next(&mut self) -> Result<Option<Rows>, Refusal> {
        loop {
            let visible = *self.visible.borrow_and_update();
            if let Some(rows) = self.next_until(visible)? {
                return Ok(Some(rows));
            }
            tokio::select! {
                biased;
                _ = self.visible.changed() => {}
                () = self.server.stopping() => return Ok(None),
            }
        }
    }
}
