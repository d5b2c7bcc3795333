//! The routes that take events and logs.

use axum::extract::State;
use serde::Deserialize;

use super::request::{Asked, Names, Sent};
use crate::format::Format;
use crate::journal::Item;
use crate::server::{Reason, Receipt, Refusal, Server};

/// How a gzip file starts.
const GZIP: &[u8] = b"\x1f\x8b";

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
        // Browsers on Windows give a .csv file the type of the program that opens it.
        (None, "text/csv" | "application/csv" | "application/vnd.ms-excel") => Format::Csv,
        (None, "text/tab-separated-values") => Format::Tsv,
        (None, "application/x-ndjson" | "application/jsonl" | "application/x-jsonlines") => Format::JsonLines,
        (None, "multipart/form-data") => {
            return Err(
                Reason::Invalid.because("a body cannot be a form; send the file itself, as curl --data-binary does")
            );
        }
        (None, _) if sent.body.trim_ascii_start().first().is_some_and(u8::is_ascii_alphabetic) => {
            let cause = "the body is not valid JSON; for CSV, send the type text/csv or add ?format=csv";
            return Err(Reason::Invalid.because(cause));
        }
        (None, _) => Format::Json,
    };
    if sent.body.starts_with(GZIP) {
        return Err(Reason::Invalid.because("the body is compressed with gzip; send it as it is"));
    }
    // A small body in a compressed format could fill the memory.
    if matches!(format, Format::Parquet | Format::Pcap) {
        return Err(Reason::Invalid.because(format!("a body cannot be {}; send JSON or CSV", format.name())));
    }
    let outline = server.outline();
    let events = outline.events(outline.stream(app.as_deref(), &name)?, format, sent.body.clone());
    server.submit(sent.submission([events])).await
}
