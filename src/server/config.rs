//! The settings of a server.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subtle::ConstantTimeEq;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use weir_operators::dataflow::Settings;

use super::{Access, Transports};
use crate::cluster::Membership;
use crate::diagnostic::Diagnostic;

/// The settings of a server.
#[derive(Clone)]
pub struct Config {
    /// The state folder.
    pub state: PathBuf,
    /// The address for HTTP.
    pub listen: SocketAddr,
    /// The address for the Postgres wire protocol.
    pub pg_listen: SocketAddr,
    /// What clients must present, on both ports.
    pub token: Option<Secret>,
    /// The certificate for both ports.
    pub tls: Option<Tls>,
    /// What programs that come over the network may reach.
    pub access: Access,
    /// What runs sources and sinks. Without it, events come only through the ports.
    pub transports: Option<&'static dyn Transports>,
    /// The limits on requests.
    pub limits: Limits,
    /// How many bytes of journal are kept at least, and as many of output.
    pub retain: u64,
    /// After how many bytes of journal a checkpoint is taken, unless checkpoints are over half as large.
    pub checkpoint_every: u64,
    /// Whether a changed program on the command line may discard state.
    pub force: bool,
    /// Whether to deploy the demo's apps, and feed them.
    pub demo: bool,
    /// The workers.
    pub settings: Settings,
    /// This process's place, if the server is a cluster.
    pub membership: Option<Membership>,
}

/// The limits on requests.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes in a body.
    pub body: usize,
    /// The most bytes in a program, or in one piece of SQL.
    pub program: usize,
    /// The most connections to each port.
    pub connections: usize,
}

/// Text that is never shown.
#[derive(Clone)]
pub struct Secret(pub String);

impl Secret {
    /// Whether `offered` is the secret. The time that this takes does not tell how much of it is right.
    pub fn matches(&self, offered: &[u8]) -> bool {
        blake3::hash(self.0.as_bytes()).as_bytes().ct_eq(blake3::hash(offered).as_bytes()).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

/// A certificate and its key.
#[derive(Clone)]
pub struct Tls(pub TlsAcceptor);

impl Tls {
    /// Reads a chain of certificates and a private key, both in PEM.
    pub fn read(certificate: &Path, key: &Path) -> Result<Tls, Diagnostic> {
        let unreadable =
            |path: &Path, error: &dyn fmt::Display| Diagnostic::error(format!("{}: {error}", path.display()));
        let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
        let chain = chain.map_err(|error| unreadable(certificate, &error))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, &error))?;
        let config = ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        Ok(Tls(Arc::new(config.map_err(|error| unreadable(certificate, &error))?).into()))
    }
}

impl Config {
    /// Refuses settings that would open the server to everyone.
    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        let hint = "put a long random text in the environment variable WEIR_TOKEN";
        let outside =
            [self.listen, self.pg_listen].into_iter().find(|address| !address.ip().to_canonical().is_loopback());
        match (&self.token, outside) {
            (Some(token), _) if token.0.trim().is_empty() => Err(Diagnostic::error("the token is empty").hint(hint)),
            (None, Some(address)) => {
                Err(Diagnostic::error(format!("{address} is not a loopback address, so it needs a token")).hint(hint))
            }
            (_, Some(address)) if self.tls.is_none() => {
                tracing::warn!(%address, "without --tls-cert, the token and the data cross the network unencrypted");
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// The algorithms of every TLS connection, in and out.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds with a C compiler alone")]
pub fn cryptography() -> std::sync::Arc<CryptoProvider> {
    ring::default_provider().into()
}
