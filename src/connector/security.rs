//! How a client proves who it is, and whom it believes.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::keys::{Keys, WOULD_BE_STORED, secret_names, wrong};
use crate::server::{Refusal, Secret};

/// The keys `tls`, `ca`, `username` and `password` of a connection to a broker.
pub struct Security {
    pub tls: Option<Arc<ClientConfig>>,
    pub login: Option<(String, Secret)>,
}

impl Security {
    /// Reads the keys. `implies_tls` says that the address has asked for TLS.
    pub fn new(keys: &mut Keys<'_>, implies_tls: bool) -> Result<Security, Refusal> {
        let authorities = authorities(keys)?;
        let tls = match (keys.flag("tls")?, implies_tls || authorities.is_some()) {
            (Some(false), true) => return Err(wrong("tls", "is false, but the address or `ca` asks for TLS")),
            (Some(true), _) | (None, true) => Some(client_config(authorities)?),
            _ => None,
        };
        Ok(Security { tls, login: login(keys)? })
    }
}

/// The certificates in the file `ca`, which take the place of the public authorities.
pub fn authorities(keys: &mut Keys<'_>) -> Result<Option<Vec<CertificateDer<'static>>>, Refusal> {
    let Some(path) = keys.text("ca")? else { return Ok(None) };
    let path = keys.reach.file(path.as_ref())?;
    let read = || CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>).ok();
    let found = path.is_file().then(read).flatten().filter(|found| !found.is_empty());
    found
        .map(Some)
        .ok_or_else(|| wrong("ca", format!("names {}, which is no file of PEM certificates", path.display())))
}

fn client_config(authorities: Option<Vec<CertificateDer<'static>>>) -> Result<Arc<ClientConfig>, Refusal> {
    let unusable = |error| wrong("ca", format!("cannot be used: {error}"));
    let mut roots = RootCertStore::empty();
    match authorities {
        Some(own) => own.into_iter().try_for_each(|authority| roots.add(authority)).map_err(unusable)?,
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
    }
    let builder = ClientConfig::builder_with_provider(crate::server::cryptography());
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

fn login(keys: &mut Keys<'_>) -> Result<Option<(String, Secret)>, Refusal> {
    match (keys.text("username")?, keys.text("password")?) {
        (None, None) => Ok(None),
        (None, Some(_)) => Err(wrong("password", "needs a `username`")),
        (_, Some(password)) if secret_names(&password).next().is_none() => Err(wrong("password", WOULD_BE_STORED)),
        (Some(user), password) => Ok(Some((keys.reveal(&user)?, Secret(keys.reveal(&password.unwrap_or_default())?)))),
    }
}
