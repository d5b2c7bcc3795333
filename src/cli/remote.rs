//! The connection of a client command to a running server.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};
use weir::diagnostic::Diagnostic;
use weir::run::Error;
use weir::server::Secret;

use super::serve::Token;

/// Where the server is.
#[derive(Args)]
pub struct Address {
    /// The server
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7420", env = "WEIR_SERVER")]
    server: String,
    #[command(flatten)]
    trust: Trust,
}

/// How a client and a server know each other.
#[derive(Args)]
pub struct Trust {
    #[command(flatten)]
    token: Token,
    /// The certificate, in PEM, of the authority that signed the server's, if it is not a public one
    #[arg(long, value_name = "FILE", env = "WEIR_CA")]
    ca: Option<PathBuf>,
}

/// A server.
pub struct Remote {
    url: String,
    token: Option<Secret>,
    agent: Agent,
    /// Headers for every request.
    pub headers: Vec<(&'static str, String)>,
}

impl Address {
    /// Readies the connection.
    pub fn open(self) -> Result<Remote, Error> {
        self.trust.open(&self.server)
    }
}

impl Trust {
    /// Readies a connection to `server`.
    pub fn open(self, server: &str) -> Result<Remote, Error> {
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(weir::server::cryptography());
        if let Some(path) = self.ca {
            let authority = std::fs::read(&path).map_err(Into::into).and_then(|pem| Certificate::from_pem(&pem));
            let authority = authority.map_err(|error| Diagnostic::error(format!("{}: {error}", path.display())))?;
            tls = tls.root_certs(RootCerts::new_with_certs(&[authority]));
        }
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let agent = config.timeout_connect(Some(Duration::from_secs(10))).tls_config(tls.build()).build().into();
        let scheme = if server.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}", server.trim_end_matches('/'));
        Ok(Remote { url, token: self.token.read()?, agent, headers: Vec::new() })
    }
}

impl Remote {
    /// Makes a request that must succeed. The names in `path` have been through [`escape`].
    pub fn call(&self, method: &str, path: &str, body: &str) -> Result<Response<Body>, Error> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let token = self.token.as_ref().map(|token| ("authorization", format!("Bearer {}", token.0)));
        for (name, value) in self.headers.iter().chain(&token) {
            request = request.header(*name, value.as_bytes());
        }
        let response = match method {
            "GET" => request.body(()).map(|request| self.agent.run(request)),
            _ => request.body(body).map(|request| self.agent.run(request)),
        };
        let response =
            response.map_err(|error| Diagnostic::error(format!("cannot make a request to {}: {error}", self.url)))?;
        let response = response.map_err(|error| self.failure(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, reply) = (response.status(), self.read(response).unwrap_or_default());
        let detail = reply["detail"].as_str().map(|detail| detail.strip_prefix("error: ").unwrap_or(detail));
        let mistake =
            Diagnostic::error(detail.map_or_else(|| format!("{} answered {status}", self.url), str::to_owned));
        Err(if matches!(status.as_u16(), 400 | 404) { mistake.into() } else { Error::Failure(mistake) })
    }

    /// Makes a request whose reply is JSON.
    pub fn json(&self, method: &str, path: &str, body: &str) -> Result<Value, Error> {
        self.read(self.call(method, path, body)?)
    }

    fn read(&self, response: Response<Body>) -> Result<Value, Error> {
        serde_json::from_reader(std::io::BufReader::new(response.into_body().into_reader()))
            .map_err(|error| self.failure(&error))
    }

    /// Says that the connection failed.
    pub fn failure(&self, error: &dyn std::fmt::Display) -> Error {
        Error::Failure(Diagnostic::error(format!("{}: {error}", self.url)).hint("is `weir serve` running there?"))
    }
}

/// A name as part of a URL.
pub fn escape(name: &str) -> impl std::fmt::Display {
    percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC)
}
