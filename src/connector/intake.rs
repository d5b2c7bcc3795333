//! Gathers what a source has read, and journals it together with how far it has read.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_operators::data::{Json, Name, Value};

use super::context::{Context, Failure, Outcome};
use super::keys::Keys;
use crate::format::{BadRow, Format, LONGEST_RECORD, parse_json};
use crate::journal::Item;
use crate::server::{Reason, Refusal, State, Submission};

/// What a message of a broker holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Payload {
    /// An object, or an array of them.
    Json,
    /// Any text, which becomes the field `line`.
    Text,
}

impl Payload {
    pub fn new(keys: &mut Keys<'_>) -> Result<Payload, Refusal> {
        Ok(if keys.format(&["json", "lines"])? == "json" { Payload::Json } else { Payload::Text })
    }

    fn decode(self, bytes: &[u8]) -> Result<Vec<Value>, String> {
        if bytes.len() > LONGEST_RECORD {
            return Err(format!("the message is longer than the limit of {} MiB", LONGEST_RECORD >> 20));
        }
        let text = str::from_utf8(bytes).map_err(|_| "the message is not UTF-8")?;
        let is_object = |value: &Value| matches!(value, Value::Object(_));
        match self {
            Payload::Text => Ok(vec![vec![(Name::from("line"), Value::from(text))].into()]),
            Payload::Json => match parse_json(text)? {
                Value::Array(events) if events.iter().all(is_object) => Ok(events.to_vec()),
                event if is_object(&event) => Ok(vec![event]),
                _ => Err("the message is neither a JSON object nor an array of them".into()),
            },
        }
    }
}

/// The entry of the journal that puts a record in `_errors`.
pub fn rejection(text: &str, cause: impl Display) -> Item {
    Item::line([("rejected", text.into()), ("cause", cause.to_string().as_str().into())])
}

/// Events and unreadable records, in order.
pub struct Intake<'a> {
    context: &'a Context,
    items: Vec<Item>,
    /// The JSON Lines that come after `items`.
    pub lines: Vec<u8>,
}

impl Intake<'_> {
    pub fn new(context: &Context) -> Intake<'_> {
        Intake { context, items: Vec::new(), lines: Vec::new() }
    }

    /// Adds records as they stand in a file.
    pub fn records(&mut self, format: Format, bytes: Vec<u8>) {
        self.close_lines();
        self.push(format, bytes);
    }

    /// Adds the events of a message that came from `origin`.
    pub fn message(&mut self, payload: Payload, bytes: &[u8], origin: impl Display) {
        // The usual message needs no more than the parsing that the server does anyway.
        if payload == Payload::Json && bytes.starts_with(b"{") && memchr::memchr(b'\n', bytes).is_none() {
            self.lines.extend_from_slice(bytes);
            return self.lines.push(b'\n');
        }
        match payload.decode(bytes) {
            Ok(events) => {
                events.iter().for_each(|event| self.lines.extend(format!("{}\n", Json(event.cell())).bytes()))
            }
            Err(cause) => self.reject(&BadRow::new(0, 0, bytes, "").text, format_args!("{origin}: {cause}")),
        }
    }

    /// Adds a record that goes to `_errors`.
    pub fn reject(&mut self, text: &str, cause: impl Display) {
        self.close_lines();
        self.items.push(rejection(text, cause));
    }

    fn close_lines(&mut self) {
        let lines = std::mem::take(&mut self.lines);
        self.push(Format::JsonLines, lines);
    }

    fn push(&mut self, format: Format, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            let Context { server, connector, .. } = self.context;
            self.items.push(server.outline().events(connector.stream.clone(), format, bytes.into()));
        }
    }

    /// Journals it all, and waits until it is durable.
    pub async fn submit(self) -> Outcome<()> {
        self.submit_with(Vec::new()).await
    }

    /// Like [`Intake::submit`], and stores an offset in the same record.
    pub async fn submit_at(self, name: &Name, offset: &(impl Serialize + Sync)) -> Outcome<()> {
        self.submit_with(vec![(name.clone(), serde_json::to_vec(offset)?.into())]).await
    }

    async fn submit_with(mut self, offsets: Vec<(Name, bytes::Bytes)>) -> Outcome<()> {
        self.close_lines();
        let Intake { context, items, .. } = self;
        let (author, only_if) = (context.author(), Some(context.is_wanted()));
        let submission = Submission { author, items, offsets, only_if, keep_bad_rows: true, ..Submission::default() };
        match context.server.submit(submission).await {
            Ok(receipt) => context.status.rows.fetch_add(receipt.place.events, Relaxed),
            Err(refusal) if refusal.reason == Reason::Conflict => return Err(Failure::Unwanted),
            Err(refusal) => return Err(refusal.into()),
        };
        context.set(State::Running);
        Ok(())
    }
}

impl Context {
    /// The offset that was last journaled under a name.
    pub async fn offset<T: DeserializeOwned>(&self, name: &Name) -> Outcome<Option<T>> {
        Ok(self.server.offset(name.clone()).await?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    /// The name by which brokers know this server's reader of a topic for this stream. It lasts across restarts.
    pub async fn identity(&self, topic: &str) -> Outcome<String> {
        let name = format!("reader {} {topic}", self.connector.stream).into();
        if let Some(identity) = self.offset(&name).await? {
            return Ok(identity);
        }
        let identity = format!("weir{:016x}", getrandom::u64()?);
        let offsets = vec![(name, serde_json::to_vec(&identity)?.into())];
        self.server.submit(Submission { author: self.author(), offsets, ..Submission::default() }).await?;
        Ok(identity)
    }
}
