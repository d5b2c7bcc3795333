//! The start of a connection: TLS, the token as a password, and what the client is told about the server.

use std::net::SocketAddr;
use std::sync::Arc;

use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, ParameterStatus, SecretKey, Startup,
};
use pgwire::messages::{PgWireFrontendMessage as Frontend, SslNegotiationMetaMessage as Negotiation};
use tokio::net::TcpStream;

use super::session::{Cancels, Session};
use super::wire::{Fault, Wire};
use crate::server::Server;

const PARAMETERS: [(&str, &str); 7] = [
    ("server_version", concat!("14.0 (weir ", env!("CARGO_PKG_VERSION"), ")")),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, YMD"),
    ("TimeZone", "UTC"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
];

/// A connection that is ready for statements; none if it only came to cancel another's, or was refused.
pub(super) async fn start(
    server: &Server,
    stream: TcpStream,
    peer: SocketAddr,
    cancels: &Arc<Cancels>,
) -> Result<Option<(Wire, Session)>, Fault> {
    let (mut wire, encrypted) = negotiate(server, Wire::new(stream, server.config().limits.body)).await?;
    let startup = match wire.receive().await? {
        Frontend::Startup(startup) => startup,
        Frontend::CancelRequest(request) => {
            cancels.cancel(request.pid, &request.secret_key);
            return Ok(None);
        }
        _ => return Ok(None),
    };
    wire.context.awaiting_frontend_startup = false;
    if let Err(fault) = admit(server, &mut wire, &startup, encrypted).await {
        return wire.report(&fault).await.map(|()| None);
    }
    let session = Session::begin(server.clone(), peer, &startup.parameters, cancels.clone())?;
    wire.send(&Authentication::Ok)?;
    PARAMETERS.into_iter().try_for_each(|(name, value)| wire.send(&ParameterStatus::new(name.into(), value.into())))?;
    wire.send(&BackendKeyData::new(session.key.0, SecretKey::I32(session.key.1)))?;
    Ok(Some((wire, session)))
}

/// Answers requests for encryption, and says whether the connection now has it.
async fn negotiate(server: &Server, mut wire: Wire) -> Result<(Wire, bool), Fault> {
    let mut encrypted = false;
    loop {
        match (wire.receive().await?, server.config().tls.as_ref().filter(|_| !encrypted)) {
            // Bytes that came before the handshake must not pass for encrypted ones, so they go with the old wire.
            (Frontend::SslNegotiation(Negotiation::PostgresSsl(_)), Some(tls)) => {
                wire.send(&SslResponse::Accept)?;
                wire.flush().await?;
                (wire, encrypted) = (Wire::new(tls.0.accept(wire.socket).await?, server.config().limits.body), true);
            }
            (Frontend::SslNegotiation(Negotiation::PostgresSsl(_)), None) => wire.send(&SslResponse::Refuse)?,
            (Frontend::SslNegotiation(Negotiation::PostgresGss(_)), _) => wire.send(&GssEncResponse::Refuse)?,
            _ => {
                wire.context.awaiting_frontend_ssl = false;
                return Ok((wire, encrypted));
            }
        }
        wire.flush().await?;
    }
}

async fn admit(server: &Server, wire: &mut Wire, startup: &Startup, encrypted: bool) -> Result<(), Fault> {
    let extensions: Vec<_> = startup.parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(&NegotiateProtocolVersion::new(3 << 16, extensions))?;
    }
    if server.config().tls.is_some() && !encrypted {
        return Err(Fault::fatal("28000", "this server takes only TLS connections; use sslmode=require"));
    }
    let Some(token) = &server.config().token else { return Ok(()) };
    wire.send(&Authentication::CleartextPassword)?;
    wire.flush().await?;
    wire.context.authentication_in_progress = true;
    let offered = match wire.receive().await? {
        Frontend::PasswordMessageFamily(message) => message.into_password()?.password,
        _ => String::new(),
    };
    wire.context.authentication_in_progress = false;
    match token.matches(offered.as_bytes()) {
        true => Ok(()),
        false => Err(Fault::fatal("28P01", "the password must be the server's token")),
    }
}
