//! A connection as messages, and the errors that are told over it.

use bytes::BytesMut;
use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage as Frontend};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::server::{Reason, Refusal};

/// How much output may gather before it is written.
const WRITE_BUFFER: usize = 64 << 10;

pub(super) trait Socket: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Socket for T {}

pub(super) struct Wire {
    pub socket: Box<dyn Socket>,
    pub context: DecodeContext,
    pub unread: BytesMut,
    unsent: BytesMut,
    /// The most bytes that a message may have.
    limit: usize,
}

/// An error for the client.
#[derive(Debug)]
pub(super) struct Fault {
    /// `ERROR` ends a statement, and `FATAL` the connection.
    severity: &'static str,
    /// The SQLSTATE.
    code: &'static str,
    diagnostic: Diagnostic,
}

impl Wire {
    pub fn new(socket: impl Socket + 'static, limit: usize) -> Wire {
        Wire {
            socket: Box::new(socket),
            context: DecodeContext::default(),
            unread: BytesMut::new(),
            unsent: BytesMut::new(),
            limit,
        }
    }

    pub async fn receive(&mut self) -> Result<Frontend, Fault> {
        loop {
            match Frontend::decode(&mut self.unread, &self.context)? {
                Some(message) => return Ok(message),
                None => self.read_more().await?,
            }
        }
    }

    /// Waits until the client goes away. What it sends meanwhile is kept for later.
    pub async fn closed(&mut self) -> Fault {
        loop {
            if let Err(fault) = self.read_more().await {
                return fault;
            }
        }
    }

    async fn read_more(&mut self) -> Result<(), Fault> {
        if self.unread.len() > self.limit {
            return Err(Fault::fatal("54000", format!("a message is over the limit of {} bytes", self.limit)));
        }
        self.unread.reserve(8 << 10);
        match self.socket.read_buf(&mut self.unread).await? {
            0 => Err(Fault::fatal("08006", "the connection has closed")),
            _ => Ok(()),
        }
    }

    pub fn send(&mut self, message: &impl Message) -> Result<(), Fault> {
        Ok(message.encode(&mut self.unsent)?)
    }

    pub async fn flush(&mut self) -> Result<(), Fault> {
        self.socket.write_all_buf(&mut self.unsent).await?;
        Ok(self.socket.flush().await?)
    }

    pub async fn flush_if_full(&mut self) -> Result<(), Fault> {
        if self.unsent.len() >= WRITE_BUFFER { self.flush().await } else { Ok(()) }
    }

    pub fn warn(&mut self, warning: &Diagnostic) -> Result<(), Fault> {
        self.send(&NoticeResponse::new(fields("WARNING", "01000", warning)))
    }

    pub async fn report(&mut self, fault: &Fault) -> Result<(), Fault> {
        self.send(&ErrorResponse::new(fields(fault.severity, fault.code, &fault.diagnostic)))?;
        self.flush().await
    }
}

/// The fields of an error or notice. Each ends at a zero byte, so none may hold one.
fn fields(severity: &str, code: &str, diagnostic: &Diagnostic) -> Vec<(u8, String)> {
    let place = diagnostic
        .place
        .as_ref()
        .map(|place| (b'D', format!("line {}, column {}: {}", place.line, place.column, place.text)));
    let hint = diagnostic.hint.clone().map(|hint| (b'H', hint));
    let always = [(b'S', severity), (b'V', severity), (b'C', code), (b'M', &diagnostic.message)]
        .map(|(kind, text)| (kind, text.to_owned()));
    let shown = |text: String| text.chars().filter(|&c| c != '\0').take(2000).collect();
    always.into_iter().chain(place).chain(hint).map(|(kind, text)| (kind, shown(text))).collect()
}

impl Fault {
    pub fn error(code: &'static str, message: impl Into<String>) -> Fault {
        Fault { severity: "ERROR", code, diagnostic: Diagnostic::error(message) }
    }

    pub fn fatal(code: &'static str, message: impl Into<String>) -> Fault {
        Fault { severity: "FATAL", ..Fault::error(code, message) }
    }

    pub fn is_fatal(&self) -> bool {
        self.severity == "FATAL"
    }
}

impl From<Diagnostics> for Fault {
    fn from(diagnostics: Diagnostics) -> Fault {
        Reason::Invalid.with(diagnostics).into()
    }
}

impl From<Refusal> for Fault {
    fn from(Refusal { reason, diagnostics }: Refusal) -> Fault {
        let code = match reason {
            Reason::Invalid | Reason::Conflict => "42000",
            Reason::Unknown => "42704",
            Reason::Unauthorized | Reason::Forbidden => "42501",
            Reason::Gone => "72000",
            Reason::TooLarge => "54000",
            Reason::Storage => "53100",
            Reason::Unavailable => "57P03",
        };
        let first = diagnostics.0.into_iter().find(|diagnostic| diagnostic.severity == Severity::Error);
        Fault { severity: "ERROR", code, diagnostic: first.unwrap_or_else(|| Diagnostic::error("refused")) }
    }
}

impl From<PgWireError> for Fault {
    fn from(error: PgWireError) -> Fault {
        Fault::fatal("08P01", error.to_string())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Fault {
        Fault::fatal("08006", error.to_string())
    }
}
