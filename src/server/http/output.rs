//! The routes that give retained rows and the journal. Each reads on only as fast as its client does.

use std::io::Write;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Deserialize;

use super::request::{Asked, Names};
use crate::journal::{Rows, Start};
use crate::server::{Follower, Reason, Refusal, Server};

const LINES: &str = "application/x-ndjson";
const EVENTS: &str = "text/event-stream";

/// How often a quiet stream of server-sent events gets a comment, so that nothing on the way takes it for dead.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    after: Option<String>,
    #[serde(default)]
    follow: bool,
    limit: Option<usize>,
}

/// Where `after=` says to start. No row has position 0, so that means all that there is.
pub(super) fn start(server: &Server, after: Option<&str>) -> Result<Start, Refusal> {
    match after {
        None | Some("0") => Ok(Start::Oldest),
        Some("now") => Ok(Start::After(server.durable())),
        Some(text) => {
            text.parse().map(Start::After).map_err(|_| Reason::Invalid.because("`after` is a position, or `now`"))
        }
    }
}

struct Reading {
    follower: Follower,
    /// The last position to give, unless the stream is followed.
    until: Option<u64>,
    left: usize,
    as_events: bool,
}

pub(super) async fn rows(
    State(server): State<Server>,
    Names { app, name }: Names,
    Asked(Options { after, follow, limit }): Asked<Options>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let start = match text("last-event-id").and_then(|id| id.parse::<u64>().ok()) {
        Some(last) => Start::Row(last.saturating_add(1)),
        None => start(&server, after.as_deref())?,
    };
    let (stream, position) = (server.outline().stream(app.as_deref(), &name)?, server.settled().await?);
    let as_events = text("accept").is_some_and(|accept| accept.contains(EVENTS));
    let (until, left) = ((!follow).then_some(position), limit.unwrap_or(usize::MAX));
    let reading = Reading { follower: server.follow(&stream, start)?, until, left, as_events };
    let body = Body::from_stream(stream::try_unfold(reading, async |mut reading| {
        Ok::<_, Refusal>(reading.next().await.inspect_err(report)?.map(|bytes| (bytes, reading)))
    }));
    let headers = [(header::CONTENT_TYPE, if as_events { EVENTS } else { LINES }), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, [("weir-position", position.to_string())], body).into_response())
}

impl Reading {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Refusal> {
        let rows = match self.until {
            _ if self.left == 0 => None,
            Some(position) => self.follower.next_until(position)?,
            None if !self.as_events => self.follower.next().await?,
            None => match tokio::time::timeout(HEARTBEAT, self.follower.next()).await {
                Ok(rows) => rows?,
                Err(_) => return Ok(Some(b":\n\n".into())),
            },
        };
        Ok(rows.map(|rows| self.text(rows)))
    }

    fn text(&mut self, mut rows: Rows) -> Vec<u8> {
        let ends = memchr::memchr_iter(b'\n', &rows.lines).take(self.left);
        let (count, length) = ends.fold((0, 0), |(count, _), end| (count + 1, end + 1));
        rows.lines.truncate(length);
        self.left -= count;
        if !self.as_events {
            return rows.lines;
        }
        let mut text = Vec::with_capacity(rows.lines.len() + 32 * count);
        for row in rows.iter() {
            // A vector takes any write.
            _ = write!(text, "id: {}\ndata: ", row.number);
            text.extend_from_slice(row.line);
            text.push(b'\n');
        }
        text
    }
}

pub(super) async fn log(State(server): State<Server>) -> Result<Response, Refusal> {
    let mut pieces = tokio::task::block_in_place(|| server.log_text())?;
    let pieces = std::iter::from_fn(move || Some(tokio::task::block_in_place(|| pieces.next())?.inspect_err(report)));
    Ok(([(header::CONTENT_TYPE, LINES)], Body::from_stream(stream::iter(pieces))).into_response())
}

/// The client learns only that its response is incomplete, so the log has to say why.
fn report(refusal: &Refusal) {
    tracing::warn!(error = %refusal, "broke off a response");
}
