//! What all sinks share: reading rows from the cursor on, naming them, and packing them.

use bytes::{Bytes, BytesMut};
use tokio::time::sleep;
use weir_operators::data::{Json, Value};

use super::context::{Context, Failure, Outcome};
use super::keys::Keys;
use super::progress::{Progress, SAVE_PERIOD};
use crate::format::parse_json;
use crate::journal::{Rows, Start};
use crate::server::{Follower, Refusal, State};

/// The header or property that holds the id of a message's first row.
pub const ID_HEADER: &str = "weir-id";

/// The most rows in an array, and about the most bytes in it or in anything else that is sent at once.
const MOST_ROWS: usize = 1000;
const MOST_BYTES: usize = 256 << 10;

/// The far end of a sink.
pub trait Outlet {
    /// Delivers parcels in order, and [passes](Progress::pass) each once the receiver has it for good.
    async fn send(&mut self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()>;

    /// Tends the connection while there is nothing to send. It returns only if that is lost.
    async fn idle(&mut self) -> Failure {
        std::future::pending().await
    }
}

/// A row on its way out.
pub struct Message {
    series: u64,
    pub number: u64,
    position: u64,
    /// The JSON object.
    pub event: Bytes,
}

impl Message {
    /// A name that only this row has, and that is the same each time that it is sent.
    pub fn id(&self) -> String {
        format!("{:016x}-{}", self.series, self.number)
    }

    pub fn value(&self) -> Outcome<Value> {
        Ok(parse_json(str::from_utf8(&self.event)?)?)
    }

    /// Gives the event a last field that holds its id.
    fn with_id(self, field: &Value) -> Message {
        let open = self.event.strip_suffix(b"}").unwrap_or(b"{");
        let last = format!("{}{}:\"{}\"}}", if open == b"{" { "" } else { "," }, Json(field.cell()), self.id());
        Message { event: [open, last.as_bytes()].concat().into(), ..self }
    }
}

/// The rows of one request, record or line. Which rows those are depends on the rows alone, so a repeat is exact.
pub struct Parcel<'a> {
    /// At least one.
    pub rows: &'a [Message],
    is_array: bool,
}

impl<'a> Parcel<'a> {
    pub fn first(&self) -> &'a Message {
        &self.rows[0]
    }

    /// The object, or the array.
    pub fn body(&self) -> Bytes {
        self.join(&self.rows.iter().map(|row| row.event.clone()).collect::<Vec<_>>())
    }

    /// The body, from a text for each row.
    pub fn join(&self, texts: &[Bytes]) -> Bytes {
        match texts {
            [only] if !self.is_array => only.clone(),
            _ => [b"[", &texts.join(&b',')[..], b"]"].concat().into(),
        }
    }

    /// Its rows, each with the same cause for [`Progress::reject`].
    pub fn refused(&self, cause: &str) -> Vec<(&'a Message, String)> {
        self.rows.iter().map(|row| (row, cause.to_owned())).collect()
    }
}

/// Cuts items into runs of at most [`MOST_ROWS`], which end once they have [`MOST_BYTES`].
pub fn runs<T>(mut items: &[T], size: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let has_room = |item: &&T| {
            let before = bytes;
            bytes += size(item);
            before < MOST_BYTES
        };
        let length = items.iter().take(MOST_ROWS).take_while(has_room).count();
        items.split_off(..length).filter(|run| !run.is_empty())
    })
}

/// The keys that say what a message is.
pub struct Packing {
    /// Whether the rows of one position go together, as an array.
    pub in_batches: bool,
    id_field: Option<Value>,
}

impl Packing {
    /// For a sink that writes a line for each row.
    pub fn of_lines(keys: &mut Keys<'_>) -> Result<Packing, Refusal> {
        Ok(Packing { in_batches: false, id_field: keys.text("id_field")?.map(|field| field.as_str().into()) })
    }

    /// For a sink that sends JSON messages.
    pub fn of_messages(keys: &mut Keys<'_>) -> Result<Packing, Refusal> {
        keys.format(&["json"])?;
        Ok(Packing { in_batches: keys.flag("batch")?.unwrap_or(false), ..Packing::of_lines(keys)? })
    }

    fn unpack(&self, rows: &Rows, series: u64, messages: &mut Vec<Message>) {
        let mut events = BytesMut::with_capacity(rows.lines.len());
        for row in rows.iter() {
            events.extend_from_slice(row.event);
            let event = events.split().freeze();
            let message = Message { series, number: row.number, position: row.position, event };
            messages.push(self.id_field.iter().fold(message, Message::with_id));
        }
    }

    fn parcels<'a>(&self, messages: &'a [Message]) -> Vec<Parcel<'a>> {
        let together = messages.chunk_by(|a, b| self.in_batches && a.position == b.position);
        let runs = together.flat_map(|rows| runs(rows, |row| row.event.len()));
        runs.map(|rows| Parcel { rows, is_array: self.in_batches }).collect()
    }
}

/// Delivers the rows from the cursor on, until the end or a failure.
pub async fn deliver(context: &Context, packing: Packing, outlet: impl Outlet) -> Outcome<()> {
    let progress = Progress::load(context)?;
    let follower = context.server.follow(&context.connector.stream, Start::Row(progress.row))?;
    let mut delivery = Delivery { packing, outlet, progress, follower };
    let outcome = delivery.run().await;
    outcome.and(if delivery.progress.unsaved.is_some() { delivery.progress.save() } else { Ok(()) })
}

struct Delivery<'a, O> {
    packing: Packing,
    outlet: O,
    progress: Progress<'a>,
    follower: Follower,
}

impl<O: Outlet> Delivery<'_, O> {
    async fn run(&mut self) -> Outcome<()> {
        let context = self.progress.context;
        // Rows that are read after the sink has gone may belong to its successor.
        while let Some(rows) = self.next().await?.filter(|_| is_deployed(context)) {
            self.send(rows).await?;
        }
        let last = context.ending().await;
        self.follower = context.server.follow(&context.connector.stream, Start::Row(self.progress.row))?;
        while let Some(rows) = self.follower.next_until(last)? {
            self.send(rows).await?;
        }
        Ok(())
    }

    /// Waits for rows; none once the end is near.
    async fn next(&mut self) -> Outcome<Option<Rows>> {
        let (context, mut is_quiet) = (self.progress.context, false);
        loop {
            tokio::select! {
                biased;
                _ = context.ending() => return Ok(None),
                rows = self.follower.next() => return Ok(rows?),
                failure = self.outlet.idle() => return Err(failure),
                () = sleep(SAVE_PERIOD), if !is_quiet => is_quiet = true,
            }
            context.set(State::Running);
            if self.progress.unsaved.is_some() {
                self.progress.save()?;
            }
        }
    }

    /// Delivers rows, and any further ones of the same position as the last.
    async fn send(&mut self, rows: Rows) -> Outcome<()> {
        let (mut messages, mut more) = (Vec::new(), Some(rows));
        while let Some(rows) = more {
            self.packing.unpack(&rows, self.progress.note.series, &mut messages);
            more = self.follower.next_until(messages.last().map_or(0, |last| last.position))?;
            let mut parcels = self.packing.parcels(&messages);
            let unfinished = parcels.pop_if(|_| more.is_some()).map_or(0, |parcel| parcel.rows.len());
            if !parcels.is_empty() {
                self.outlet.send(&parcels, &mut self.progress).await?;
            }
            messages.drain(..messages.len() - unfinished);
        }
        Ok(())
    }
}

fn is_deployed(Context { server, connector, .. }: &Context) -> bool {
    server.outline().connectors.iter().any(|it| it.id == connector.id && it.since == connector.since)
}
