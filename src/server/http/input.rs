//! The routes that take events and logs.

use axum::extract::State;
use serde::Deserialize;

use super::request::{Asked, Names, Sent};
use crate::format::Format;
use crate::journal::Item;
use crate::server::{Reason, Receipt, Refusal, Server};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    format: Option<String>,
}

pub(super) async fn log(State(server): State<Server>, sent: Sent) -> Result<Receipt, Refusal> {
    let lines = Item::Log(sent.body.clone());
    server.submit(sent.submission([lines])).await
}

pub(super) async fn events(
    State(server): State<Server>,
    Names { app, name }: Names,
    Asked(Options { format }): Asked<Options>,
    sent: Sent,
) -> Result<Receipt, Refusal> {
    let format = match (format, sent.media_type.as_str()) {
        (Some(name), _) => name.parse().map_err(|cause: String| Reason::Invalid.because(cause))?,
        (None, "text/csv" | "application/csv") => Format::Csv,
        (None, "text/tab-separated-values") => Format::Tsv,
        (None, "application/x-ndjson" | "application/jsonl" | "application/x-jsonlines") => Format::JsonLines,
        (None, _) => Format::Json,
    };
    // A small body in a compressed format could fill the memory.
    if matches!(format, Format::Parquet | Format::Pcap) {
        return Err(Reason::Invalid.because(format!("a body cannot be {}; send JSON or CSV", format.name())));
    }
    let outline = server.outline();
    let events = outline.events(outline.stream(app.as_deref(), &name)?, format, sent.body.clone());
    server.submit(sent.submission([events])).await
}
