//! What the routes read from a request.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::Link;
use crate::journal::{Author, Item};
use crate::server::{Reason, Refusal, Server, Submission};

/// How long a body may stall, or wait for room in memory.
const PATIENCE: Duration = Duration::from_secs(30);

/// For how long the rest of a body that is too large is read and thrown away.
const DRAIN: Duration = Duration::from_secs(5);

/// The most bytes in who made a change, or why.
pub(super) const LONGEST_NOTE: usize = 4096;

/// The names in a path. A route lacks those that it has no place for.
#[derive(Default, Deserialize)]
pub(super) struct Names {
    pub app: Option<String>,
    #[serde(default)]
    pub name: String,
}

impl FromRequestParts<Server> for Names {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Names, Refusal> {
        let names = Path::from_request_parts(parts, server).await;
        names.map(|Path(names)| names).map_err(|rejection| Reason::Invalid.because(rejection.body_text()))
    }
}

/// The query of a URL.
pub(in crate::server) struct Asked<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Server> for Asked<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Asked<T>, Refusal> {
        let query = Query::try_from_uri(&parts.uri).map_err(|rejection| Reason::Invalid.because(rejection.body_text()));
        Ok(Asked(query?.0))
    }
}

/// A request that changes something: its body, and who sent it.
pub(in crate::server) struct Sent {
    pub body: Bytes,
    /// The type of the body, in lower case and without parameters.
    pub media_type: String,
    pub author: Author,
    idempotency_key: Option<String>,
}

impl Sent {
    pub fn submission(self, items: impl IntoIterator<Item = Item>) -> Submission {
        let items = items.into_iter().collect();
        Submission { author: self.author, items, idempotency_key: self.idempotency_key, ..Submission::default() }
    }

    pub fn text(&self) -> Result<String, Refusal> {
        crate::text::decode(&self.body).map_err(|error| Reason::Invalid.because(error.to_string()))
    }
}

impl FromRequest<Server> for Sent {
    type Rejection = Refusal;

    async fn from_request(request: Request, server: &Server) -> Result<Sent, Refusal> {
        let (mut parts, body) = request.into_parts();
        let link: Link = parts.extensions.remove().ok_or_else(Refusal::stopped)?;
        let note = |name| note(&parts.headers, name);
        if let Some(encoding) = note("content-encoding")?.filter(|encoding| encoding != "identity") {
            return Err(Reason::Invalid.because(format!("the content encoding `{encoding}` is not supported")));
        }
        let origin = format!("http {}", link.peer).into();
        let author = Author { origin, by: note("weir-user")?, reason: note("weir-reason")?, trusted: false };
        let media_type = note("content-type")?.unwrap_or_default();
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let length = parts.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let body = read_body(body, length, server.config().limits.body, &link).await?;
        Ok(Sent { body, media_type, author, idempotency_key: note("idempotency-key")? })
    }
}

fn note(headers: &HeaderMap, name: &str) -> Result<Option<String>, Refusal> {
    match headers.get(name).map(|value| value.as_bytes()) {
        Some(bytes) if bytes.len() > LONGEST_NOTE => {
            Err(Reason::TooLarge.because(format!("the header `{name}` is over the limit of {LONGEST_NOTE} bytes")))
        }
        bytes => Ok(bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| String::from_utf8_lossy(bytes).into())),
    }
}

pub(super) fn kibibytes(bytes: usize) -> usize {
    bytes.div_ceil(1024)
}

/// A body, which takes up its room for as long as anything refers to it.
struct Held {
    bytes: Vec<u8>,
    room: Vec<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn read_body(body: axum::body::Body, length: Option<usize>, limit: usize, link: &Link) -> Result<Bytes, Refusal> {
    let too_large = || Reason::TooLarge.because(format!("the body is over the limit of {limit} bytes (--max-body)"));
    let (mut held, mut chunks) = (Held { bytes: Vec::new(), room: Vec::new() }, body.into_data_stream());
    let mut wanted = length.unwrap_or(0);
    loop {
        if wanted > limit {
            // Many clients look for a reply only once they have sent it all.
            tokio::spawn(timeout(DRAIN, chunks.count()));
            return Err(too_large());
        }
        // With a length, all the room is taken at once, so that half-read bodies do not wait for each other.
        let more = kibibytes(wanted).saturating_sub(held.room.iter().map(OwnedSemaphorePermit::num_permits).sum());
        if more > 0 {
            let permit = timeout(PATIENCE, link.room.clone().acquire_many_owned(more as u32)).await;
            let busy = || Reason::Unavailable.because("too many bodies are on their way in");
            held.room.push(permit.ok().and_then(Result::ok).ok_or_else(busy)?);
            held.bytes.reserve(wanted - held.bytes.len());
        }
        match timeout(PATIENCE, chunks.next()).await.map_err(|_| Reason::Invalid.because("the body has stalled"))? {
            None => return Ok(Bytes::from_owner(held)),
            Some(Ok(chunk)) => held.bytes.extend_from_slice(&chunk),
            Some(Err(error)) => return Err(Reason::Invalid.because(format!("the body cannot be read: {error}"))),
        }
        if held.bytes.len() > wanted {
            wanted = held.bytes.len().max(limit.min(2 * wanted));
        }
    }
}
