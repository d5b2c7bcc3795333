//! The Postgres wire protocol, simple and extended, on pgwire's messages. A connection is a SQL session.
//!
//! A statement that changes anything is journaled, and answered once it is durable. A streaming query follows its
//! retained output, so a slow client holds up nothing and costs no memory.

mod extended;
mod results;
mod session;
mod startup;
mod values;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery};

use super::{Connection, Listener, Refusal, Server};
use extended::Prepared;
use session::{Cancels, Session};
use wire::{Fault, Wire};

/// How long a client has to identify itself.
const STARTUP_TIME: Duration = Duration::from_secs(10);

/// Ends the sessions that the last run of the server left open.
pub(super) async fn close_stale_sessions(server: &Server) -> Result<(), Refusal> {
    for name in server.inspect(|host| host.sql.connections()).await? {
        session::end(server, &name, "close", Default::default()).await?;
    }
    Ok(())
}

/// Serves connections until the server stops.
pub(super) async fn serve(server: Server, listener: Listener) {
    let cancels = Arc::new(Cancels::default());
    while let Some(connection) = listener.accept().await {
        tokio::spawn(converse(server.clone(), connection, cancels.clone()));
    }
    listener.close().await;
}

async fn converse(server: Server, Connection { stream, peer, slot: _slot }: Connection, cancels: Arc<Cancels>) {
    let started = tokio::time::timeout(STARTUP_TIME, startup::start(&server, stream, peer, &cancels)).await;
    let Ok(Ok(Some((mut wire, mut session)))) = started else { return };
    let ended = tokio::select! {
        ended = answer(&mut wire, &mut session) => ended,
        () = server.stopping() => Err(Fault::fatal("57P01", "the server is stopping")),
    };
    if let Err(fault) = ended {
        _ = tokio::time::timeout(Duration::from_secs(1), wire.report(&fault)).await;
    }
    session.close().await;
}

/// Answers messages until the client leaves.
async fn answer(wire: &mut Wire, session: &mut Session) -> Result<(), Fault> {
    let mut prepared = Prepared::default();
    // After an error in the extended protocol, everything up to the next `Sync` is skipped.
    let mut skipping = false;
    wire.send(&ReadyForQuery::new(session.status()))?;
    wire.flush().await?;
    loop {
        let message = wire.receive().await?;
        let completes = matches!(message, Frontend::Sync(_)) || matches!(message, Frontend::Query(_)) && !skipping;
        let outcome = match message {
            Frontend::Terminate(_) => return Ok(()),
            Frontend::Sync(_) => Ok(()),
            _ if skipping => continue,
            Frontend::Query(query) => simple_query(wire, session, &mut prepared, &query.query).await,
            Frontend::Flush(_) => wire.flush().await,
            other => prepared.handle(wire, session, other).await,
        };
        skipping = outcome.is_err() && !completes;
        match outcome {
            Err(fault) if fault.is_fatal() => return Err(fault),
            Err(fault) => {
                session.fail();
                wire.report(&fault).await?;
            }
            Ok(()) => {}
        }
        if completes {
            prepared.end_cycle(session).await?;
            wire.send(&ReadyForQuery::new(session.status()))?;
            wire.flush().await?;
        }
    }
}

async fn simple_query(
    wire: &mut Wire,
    session: &mut Session,
    prepared: &mut Prepared,
    text: &str,
) -> Result<(), Fault> {
    let statements: Vec<String> = crate::sql::statements(text).map(Into::into).collect();
    if statements.is_empty() {
        return wire.send(&EmptyQueryResponse::new());
    }
    for statement in statements {
        let mut results = prepared.run(wire, session, &statement, Vec::new()).await?;
        results.describe(wire)?;
        results.send(wire, session, None).await?;
    }
    Ok(())
}
