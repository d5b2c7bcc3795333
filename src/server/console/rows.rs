//! The newest rows of a stream. A page that asks again and again keeps up however fast the stream is.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::journal::{Row, Start};
use crate::server::http::Asked;
use crate::server::{Refusal, Server};

/// How many rows are given.
const ROWS: u64 = 100;

/// The most bytes of an event that are given.
const LONGEST_EVENT: usize = 8 << 10;

/// How long to wait for rows that are counted, but are not durable yet.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    stream: String,
}

pub(super) async fn newest(
    State(server): State<Server>,
    Asked(options): Asked<Options>,
) -> Result<Json<Value>, Refusal> {
    let stream = server.outline().stream(None, &options.stream)?;
    server.settled().await?;
    let total = server.output().extents().get(&stream).map_or(0, |extent| extent.rows);
    let follower = server.follow(&stream, Start::Row(total.saturating_sub(ROWS)));
    let mut follower = follower.or_else(|_trimmed| server.follow(&stream, Start::Oldest))?;
    let (mut shown, mut next) = (Vec::new(), 0);
    while next < total {
        let Some(rows) = timeout(PATIENCE, follower.next()).await.unwrap_or(Ok(None))? else { break };
        shown.extend(rows.iter().take_while(|row| row.number < total).map(show));
        next = rows.first + rows.iter().count() as u64;
    }
    Ok(Json(json!({ "total": total, "rows": shown })))
}

/// The event stays text, since a long one is cut short.
fn show(Row { number, position, event, .. }: Row<'_>) -> Value {
    let text = String::from_utf8_lossy(&event[..event.len().min(LONGEST_EVENT)]);
    json!({ "number": number, "position": position, "text": text, "whole": event.len() <= LONGEST_EVENT })
}
