//! The routes that read and set variables, and give their history.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::value::RawValue;
use weir_operators::data::{Name, Value};
use weir_operators::expr::function::time::instant;

use super::output::start;
use super::request::{Asked, LONGEST_NOTE, Names, Sent};
use crate::format::parse_json;
use crate::host::Reading;
use crate::journal::Item;
use crate::server::{Reason, Receipt, Refusal, Server, Submission};

/// How many changes a history has, unless more or fewer are asked for.
const USUAL_HISTORY: usize = 10_000;

/// The most that can be asked for.
const LONGEST_HISTORY: usize = 1_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    key: Option<Name>,
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Span {
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Assignment<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    key: Option<&'a RawValue>,
    at: Option<&'a RawValue>,
    #[serde(default)]
    force: bool,
    by: Option<String>,
    reason: Option<String>,
}

fn unknown(error: crate::Error) -> Refusal {
    let refusal = Refusal::from(error);
    if refusal.reason == Reason::Invalid { Reason::Unknown.with(refusal.diagnostics) } else { refusal }
}

pub(super) async fn of_apps(server: &Server, app: Option<Name>) -> Result<Vec<Reading>, Refusal> {
    server.inspect(move |host| host.readings(app.as_deref())).await?.map_err(unknown)
}

pub(super) async fn list(State(server): State<Server>, names: Names) -> Result<Json<Vec<Reading>>, Refusal> {
    of_apps(&server, names.app.map(Name::from)).await.map(Json)
}

pub(super) async fn get(
    State(server): State<Server>,
    Names { app, name }: Names,
    Asked(Options { key, .. }): Asked<Options>,
) -> Result<Response, Refusal> {
    let reading = server.inspect(move |host| host.reading(app.as_deref(), &name, key)).await?;
    Ok(Json(reading.map_err(unknown)?).into_response())
}

pub(super) async fn set(
    State(server): State<Server>,
    Names { app, name }: Names,
    Asked(options): Asked<Options>,
    mut sent: Sent,
) -> Result<Receipt, Refusal> {
    let invalid = |cause: String| Reason::Invalid.because(cause);
    let text = sent.text()?;
    let Assignment { value, key, at, force, by, reason } = serde_json::from_str(&text)
        .map_err(|error| invalid(format!(r#"the body is not an assignment such as {{"value":1}}: {error}"#)))?;
    let read = |json: Option<&RawValue>| json.map_or(Ok(Value::Null), |json| parse_json(json.get())).map_err(invalid);
    let (values, key, at) = (vec![(Name::from(&name), read(Some(value))?)], read(key)?, read(at)?);
    let at = match instant(at.cell()) {
        None if !at.is_null() => return Err(invalid("`at` is epoch milliseconds or a date-time".into())),
        at => at,
    };
    if [&by, &reason].into_iter().flatten().any(|note| note.len() > LONGEST_NOTE) {
        return Err(Reason::TooLarge.because(format!("`by` and `reason` have a limit of {LONGEST_NOTE} bytes")));
    }
    (sent.author.by, sent.author.reason) = (by.or(sent.author.by), reason.or(sent.author.reason));
    let key = if key.is_null() { options.key.into() } else { key };
    let line = Item::line([("set", values.into()), ("app", app.clone().into()), ("key", key), ("at", at.into())]);
    assign(&server, Names { app, name }, Submission { keep_types: !force && !options.force, ..sent.submission([line]) })
        .await
}

pub(super) async fn unset(
    State(server): State<Server>,
    names: Names,
    Asked(Options { key, .. }): Asked<Options>,
    sent: Sent,
) -> Result<Receipt, Refusal> {
    let line =
        Item::line([("unset", names.name.as_str().into()), ("app", names.app.clone().into()), ("key", key.into())]);
    assign(&server, names, sent.submission([line])).await
}

/// Submits an assignment. If it is refused, the reply tells an unknown variable from a wrong value.
async fn assign(server: &Server, names: Names, submission: Submission) -> Result<Receipt, Refusal> {
    let outcome = server.submit(submission).await;
    if outcome.as_ref().is_err_and(|refusal| refusal.reason == Reason::Invalid) {
        locate(server, names).await?;
    }
    outcome
}

async fn locate(server: &Server, Names { app, name }: Names) -> Result<Vec<Name>, Refusal> {
    server.inspect(move |host| host.locate(app.as_deref(), &name)).await?.map_err(unknown)
}

pub(super) async fn history(
    State(server): State<Server>,
    names: Names,
    Asked(span): Asked<Span>,
) -> Result<Response, Refusal> {
    changes(&server, Some(locate(&server, names).await?), span).await
}

pub(super) async fn all_history(State(server): State<Server>, Asked(span): Asked<Span>) -> Result<Response, Refusal> {
    changes(&server, None, span).await
}

async fn changes(server: &Server, of: Option<Vec<Name>>, Span { after, limit }: Span) -> Result<Response, Refusal> {
    let limit = limit.unwrap_or(USUAL_HISTORY);
    if limit > LONGEST_HISTORY {
        return Err(Reason::Invalid.because(format!("`limit` is at most {LONGEST_HISTORY}")));
    }
    let changes = server.history(of, start(server, after.as_deref())?, limit).await?;
    Ok(super::json_text(format!("[{}]", changes.join(",\n"))))
}
