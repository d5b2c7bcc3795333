//! Sends the outcome of a statement: its rows, as long as they come, and its tag.

use std::collections::VecDeque;

use bytes::{BufMut, BytesMut};
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::CommandComplete;
use weir_operators::data::{Name, Value, descend};

use super::session::Session;
use super::values::{binary, oid, text};
use super::wire::{Fault, Wire};
use crate::format::parse_json;
use crate::journal::Rows;
use crate::server::{Follower, Outline};
use crate::sql::{Reply, ResultColumn};

/// The formats of parameters or columns: none for all text, one for all, or one for each.
#[derive(Clone, Default)]
pub(super) struct Formats(pub Vec<i16>);

impl Formats {
    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(if self.0.len() == 1 { 0 } else { index }) == Some(&1)
    }

    pub fn describe(&self, columns: &[ResultColumn]) -> RowDescription {
        let field = |(index, column): (usize, &ResultColumn)| {
            FieldDescription::new(
                column.name.replace('\0', ""),
                0,
                0,
                oid(column.ty),
                -1,
                -1,
                self.is_binary(index).into(),
            )
        };
        RowDescription::new(columns.iter().enumerate().map(field).collect())
    }
}

/// A statement that has run, with the rows that have not been sent.
pub(super) struct Results {
    tag: String,
    columns: Vec<ResultColumn>,
    rows: VecDeque<Vec<Value>>,
    follower: Option<Follower>,
    /// The stream that it follows, and whether the server's outline has been seen to have that.
    stream: Name,
    is_listed: bool,
    /// Whether a cancellation has ended the stream.
    cancelled: bool,
    sent: usize,
    pub formats: Formats,
    /// Whether the rows go out as the lines of `COPY ... TO STDOUT`.
    pub copies: bool,
}

impl Results {
    pub fn new(Reply { tag, columns, rows, stream, .. }: Reply, follower: Option<Follower>) -> Results {
        Results {
            tag,
            columns,
            rows: rows.into(),
            follower,
            stream: stream.unwrap_or_default(),
            is_listed: false,
            cancelled: false,
            sent: 0,
            formats: Formats::default(),
            copies: false,
        }
    }

    /// Sends the description of the rows, as the simple protocol has it.
    pub fn describe(&self, wire: &mut Wire) -> Result<(), Fault> {
        if self.columns.is_empty() || self.copies { Ok(()) } else { wire.send(&self.formats.describe(&self.columns)) }
    }

    /// Sends rows to their end, or until there have been `most`.
    pub async fn send(&mut self, wire: &mut Wire, session: &mut Session, most: Option<usize>) -> Result<(), Fault> {
        if self.copies {
            wire.send(&CopyOutResponse::new(0, self.columns.len() as i16, vec![0; self.columns.len()]))?;
        }
        let stop = most.filter(|_| !self.copies).map(|most| self.sent + most);
        while !self.rows.is_empty() || self.follower.is_some() {
            if stop == Some(self.sent) {
                return wire.send(&PortalSuspended::new());
            }
            match self.rows.pop_front() {
                Some(row) => self.send_row(wire, &row)?,
                None => self.wait_for_rows(wire, session).await?,
            }
            wire.flush_if_full().await?;
        }
        if self.cancelled && !session.is_psql {
            return Err(Fault::error("57014", "the query was cancelled"));
        }
        if self.copies {
            wire.send(&CopyDone::new())?;
        }
        let counted = (self.copies || self.cancelled)
            .then(|| format!("{} {}", if self.copies { "COPY" } else { "SELECT" }, self.sent));
        wire.send(&CommandComplete::new(counted.unwrap_or_else(|| self.tag.clone())))
    }

    /// Takes the stream's next rows. After a cancellation those that are durable by then still go out.
    async fn wait_for_rows(&mut self, wire: &mut Wire, session: &mut Session) -> Result<(), Fault> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        wire.flush().await?;
        let (mut outlines, has_stream) =
            (session.server.outlines(), |it: &Outline| it.stream(None, &self.stream).is_ok());
        let dropped = async {
            self.is_listed = self.is_listed || outlines.wait_for(|it| has_stream(it)).await.is_ok();
            outlines.wait_for(|it| !has_stream(it)).await.is_ok()
        };
        let rows = tokio::select! {
            biased;
            _ = session.cancelled.changed() => {
                self.cancelled = true;
                follower.next_until(session.server.settled().await?)?
            }
            _ = session.workers.changed() => {
                self.follower = None;
                session.stop_streaming().await?;
                return Err(Fault::error("57000", "the query has ended, since the cluster broke up or formed again"));
            }
            fault = wire.closed() => return Err(fault),
            rows = follower.next() => Some(rows?.ok_or_else(|| Fault::fatal("57P01", "the server is stopping"))?),
            true = dropped => match follower.next_until(session.server.settled().await?)? {
                Some(last) => Some(last),
                None => {
                    self.follower = None;
                    return Err(Fault::error("42P01", "the query has ended, since what it reads was dropped"));
                }
            },
        };
        if self.cancelled {
            self.follower = None;
            session.stop_streaming().await?;
        }
        rows.map_or(Ok(()), |rows| self.add(&rows))
    }

    fn add(&mut self, rows: &Rows) -> Result<(), Fault> {
        for row in rows.iter() {
            let event =
                parse_json(&String::from_utf8_lossy(row.event)).map_err(|cause| Fault::error("XX001", cause))?;
            self.rows
                .push_back(self.columns.iter().map(|column| descend(event.cell(), &column.name).to_value()).collect());
        }
        Ok(())
    }

    fn send_row(&mut self, wire: &mut Wire, row: &[Value]) -> Result<(), Fault> {
        self.sent += 1;
        let cells = self.columns.iter().map(|column| column.ty).zip(row);
        if self.copies {
            let escaped =
                |text: String| text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r");
            let cells: Vec<_> = cells
                .map(|(ty, value)| if value.is_null() { r"\N".into() } else { escaped(text(ty, value)) })
                .collect();
            return wire.send(&CopyData::new((cells.join("\t") + "\n").into()));
        }
        let mut data = BytesMut::new();
        for (index, (ty, value)) in cells.enumerate() {
            if value.is_null() {
                data.put_i32(-1);
                continue;
            }
            let bytes = if self.formats.is_binary(index) { binary(ty, value)? } else { text(ty, value).into_bytes() };
            data.put_i32(bytes.len() as i32);
            data.put_slice(&bytes);
        }
        wire.send(&DataRow::new(data, self.columns.len() as i16))
    }
}
