//! Checking a program without deploying it, and running SQL for its replies.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::diagnostic::Diagnostic;
use crate::host::{Host, Shown};
use crate::journal::Item;
use crate::server::http::{Asked, Sent};
use crate::server::literals;
use crate::server::{Reason, Refusal, Server};
use crate::sql::{self, Reply};
use crate::wisdom;

/// The session of the editor's SQL. It begins and ends within one record, so editors never meet in it.
const SESSION: &str = "console";

/// The most rows of a result that are given.
const MOST_ROWS: usize = 1000;

/// The most replies that are given: those to the last statements.
const MOST_REPLIES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Language {
    Wisdom,
    Sql,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    language: Language,
    /// The name of a Wisdom app that has none of its own.
    #[serde(default)]
    app: String,
}

/// Refuses a program that has mistakes, and otherwise gives its warnings. Nothing changes.
pub(super) async fn check(
    State(server): State<Server>,
    Asked(Options { language, app }): Asked<Options>,
    sent: Sent,
) -> Result<Json<Value>, Refusal> {
    let text = program(&server, &sent)?;
    Ok(Json(match language {
        Language::Sql => json!({ "warnings": warnings(&rehearse(&server, &text).await?) }),
        Language::Wisdom => {
            let compiled = tokio::task::block_in_place(|| wisdom::compile("program", &app, &text));
            let compiled = compiled.map_err(|mistakes| Reason::Invalid.with(mistakes))?;
            json!({ "app": compiled.app.name, "warnings": compiled.warnings })
        }
    }))
}

/// Runs statements in a session of their own, if none is refused in a rehearsal. Queries alone are not journaled.
pub(super) async fn run_sql(State(server): State<Server>, sent: Sent) -> Result<Json<Value>, Refusal> {
    let text = program(&server, &sent)?;
    let queries = text.clone();
    let (position, replies) = match server.inspect(move |host| run_queries(host, &queries)).await?? {
        Some(replies) => (None, replies),
        None => {
            rehearse(&server, &text).await?;
            let run = Item::line([("sql", text.as_str().into()), ("session", SESSION.into())]);
            let close = Item::line([("session", SESSION.into()), ("close", true.into())]);
            let receipt = server.submit(sent.submission([run, close])).await?;
            let replies = receipt.replies.into_iter().collect::<Result<Vec<_>, _>>();
            (Some(receipt.place.first), replies.map_err(|mistakes| Reason::Invalid.with(mistakes))?)
        }
    };
    let last: Vec<_> = replies[replies.len().saturating_sub(MOST_REPLIES)..].iter().map(show).collect();
    Ok(Json(
        json!({ "position": position, "statements": replies.len(), "replies": last, "warnings": warnings(&replies) }),
    ))
}

fn program(server: &Server, sent: &Sent) -> Result<String, Refusal> {
    let limit = server.config().limits.program;
    if sent.body.len() > limit {
        return Err(Reason::TooLarge.because(format!("the program is over the limit of {limit} bytes (--max-program)")));
    }
    sent.text()
}

/// Runs a text that has only finite queries, and leaves any other alone.
fn run_queries(host: &mut Host, text: &str) -> Result<Option<Vec<Reply>>, Refusal> {
    if !sql::statements(text)
        .all(|statement| host.sql.describe(SESSION, statement, &[]).is_ok_and(|it| !it.changes && !it.endless))
    {
        return Ok(None);
    }
    let replies = host.run_sql(SESSION, text, &[]);
    host.sql.close(&mut host.runtime, SESSION)?;
    Ok(Some(replies.into_iter().collect::<Result<_, _>>()?))
}

/// Runs statements on a copy of the host, and refuses those that would need the session to last.
async fn rehearse(server: &Server, text: &str) -> Result<Vec<Reply>, Refusal> {
    if let Some(cause) = literals::in_sql(text) {
        return Err(Reason::Invalid.because(cause));
    }
    let mut understudy = server.inspect(|host| host.understudy(false)).await??;
    tokio::task::block_in_place(move || {
        let replies = understudy.run_sql(SESSION, text, &[]).into_iter().collect::<Result<Vec<_>, _>>()?;
        let refuse = |message, hint| Err(Reason::Invalid.with(Diagnostic::error(message).hint(hint)));
        if replies.iter().any(|reply| reply.stream.is_some()) {
            refuse("the editor cannot run a query that has no end", "pump it into a stream, and watch that under Tail")
        } else if understudy.sql.transaction(SESSION).is_some() {
            refuse("the transaction is still open at the end of the text", "end it with COMMIT")
        } else {
            Ok(replies)
        }
    })
}

fn warnings(replies: &[Reply]) -> Vec<&Diagnostic> {
    replies.iter().flat_map(|reply| &reply.warnings).take(MOST_REPLIES).collect()
}

fn show(Reply { tag, columns, rows, .. }: &Reply) -> Value {
    let shown = rows.iter().take(MOST_ROWS).map(|row| row.iter().cloned().map(Shown).collect::<Vec<_>>());
    let columns: Vec<_> = columns.iter().map(|column| &column.name).collect();
    json!({ "tag": tag, "columns": columns, "rows": shown.collect::<Vec<_>>(), "total": rows.len() })
}
