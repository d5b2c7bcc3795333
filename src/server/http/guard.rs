//! Keeps out whoever lacks the token, and web pages of other origins.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{Method, Request, header};

use crate::server::{Config, Reason, Refusal, console};

/// What anyone may get, beside the console's files. None of it tells anything about apps or data.
const OPEN: [&str; 2] = ["/healthz", "/openapi.json"];

pub(super) fn admit<B>(config: &Config, request: &Request<B>) -> Result<(), Refusal> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let (host, path) = (header("host"), request.uri().path());
    let is_open = request.method() == Method::GET && (OPEN.contains(&path) || console::is_file(path));
    let is_own =
        |origin: &str| origin.split_once("://").zip(host).is_some_and(|((_, from), to)| from.eq_ignore_ascii_case(to));
    let from_elsewhere = header("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    // A link on another site may lead to the console, but no script there may call the API.
    if !header("origin").is_none_or(is_own)
        || from_elsewhere && !(is_open && header("sec-fetch-dest") == Some("document"))
    {
        return Err(Reason::Forbidden.because("a page from another origin may not use this server"));
    }
    let offered = header(header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    match &config.token {
        Some(token) if is_open || offered.is_some_and(|offered| token.matches(offered.as_bytes())) => Ok(()),
        Some(_) => Err(Reason::Unauthorized.because("the server's token is needed, as `Authorization: Bearer TOKEN`")),
        // Any site can make its own name resolve to this machine, and so pass for the same origin.
        None if host.is_none_or(is_loopback) => Ok(()),
        None => {
            Err(Reason::Forbidden
                .because("without a token, the server answers only as localhost or a loopback address"))
        }
    }
}

pub(in crate::server) fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
