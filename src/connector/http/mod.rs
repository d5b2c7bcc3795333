//! The sink that sends rows to a URL, one request at a time.

mod template;

use std::time::Duration;

use bytes::Bytes;
use tokio::task::spawn_blocking;
use ureq::Agent;
use ureq::http::header::CONTENT_TYPE;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use weir_operators::data::Value;

use self::template::{Language, Template};
use super::context::Outcome;
use super::delivery::{ID_HEADER, Outlet, Parcel};
use super::keys::{Keys, WOULD_BE_STORED, secret_names, wrong};
use super::progress::Progress;
use super::security::authorities;
use crate::server::Refusal;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The answers that blame the body, which no later attempt would change.
const FINAL: [StatusCode; 3] =
    [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];

/// The headers that say where a request goes, where it ends, or which rows it has.
const OWN_HEADERS: [&str; 5] = ["host", "content-length", "transfer-encoding", "idempotency-key", ID_HEADER];
/// The headers whose values must be secrets.
const LOGIN_HEADERS: [&str; 4] = ["authorization", "proxy-authorization", "cookie", "x-api-key"];

/// How much of an answer is read so that its connection can be used again.
const LONGEST_ANSWER: u64 = 64 << 10;

/// An HTTP sink.
pub struct Sink {
    agent: Agent,
    method: &'static str,
    url: Uri,
    headers: HeaderMap,
    template: Option<Template>,
}

impl Sink {
    pub fn new(keys: &mut Keys<'_>, in_batches: bool) -> Result<Sink, Refusal> {
        let (url, mut headers) = (url(keys)?, headers(keys)?);
        let content_type = headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        let language = Language::of(content_type.to_str().unwrap_or_default());
        let template =
            keys.text("body")?.map(|text| Template::new(&text, language, |part| keys.reveal(part))).transpose()?;
        if in_batches && template.is_some() && language != Language::Json {
            return Err(wrong("batch", "makes a JSON array, so `body` must be JSON"));
        }
        let method = keys.choice("method", &["POST", "PUT", "PATCH"])?.unwrap_or("POST");
        Ok(Sink { agent: agent(keys)?, method, url, headers, template })
    }

    fn request(&self, parcel: &Parcel<'_>) -> Outcome<Request<Vec<u8>>> {
        let body = match &self.template {
            None => parcel.body(),
            Some(template) => {
                let texts = parcel.rows.iter().map(|row| Ok(Bytes::from(template.fill(&row.value()?, &row.id()))));
                parcel.join(&texts.collect::<Outcome<Vec<_>>>()?)
            }
        };
        let id = parcel.first().id();
        let request = Request::builder().method(self.method).uri(&self.url);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        Ok(request.header("idempotency-key", &id).header(ID_HEADER, id).body(body.into())?)
    }
}

impl Outlet for Sink {
    async fn send(&mut self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()> {
        let host = self.url.authority().map_or("", |authority| authority.as_str());
        for parcel in parcels {
            let (agent, request) = (self.agent.clone(), self.request(parcel)?);
            let status = spawn_blocking(move || {
                let mut answer = agent.run(request)?;
                _ = answer.body_mut().with_config().limit(LONGEST_ANSWER).read_to_vec();
                Ok::<_, ureq::Error>(answer.status())
            });
            let status = status.await?.map_err(|error| format!("{host}: {error}"))?;
            let answered = || format!("{host} answered {status}");
            match status {
                _ if status.is_success() => {}
                _ if FINAL.contains(&status) => progress.reject(&parcel.refused(&answered())).await?,
                _ if status.is_redirection() => {
                    return Err(format!("{}, and redirects are not followed", answered()).into());
                }
                _ => return Err(answered().into()),
            }
            progress.pass(std::slice::from_ref(parcel))?;
        }
        Ok(())
    }
}

fn url(keys: &mut Keys<'_>) -> Result<Uri, Refusal> {
    let key = if keys.connector.options.get("url").is_some() { "url" } else { "endpoint" };
    let written = keys.required(key)?;
    let is_web = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
    let url =
        keys.reveal(&written)?.parse().ok().filter(is_web).ok_or_else(|| wrong(key, "is not an http or https URL"))?;
    let authority = url.authority().map_or("", |authority| authority.as_str());
    if written.contains("{{") {
        return Err(wrong(key, "cannot hold fields; `body` can"));
    } else if authority.contains('@') {
        return Err(wrong(key, "holds a login; send an Authorization header with a secret in it"));
    } else if written.split('/').nth(2).is_none_or(|written| !written.starts_with(authority)) {
        return Err(wrong(key, "must show its host; a secret can stand in its path or its query"));
    }
    keys.reach.host(&format!("{}://{authority}", url.scheme_str().unwrap_or_default()))?;
    Ok(url)
}

/// `Name: value` lines, as an array or as one text.
fn headers(keys: &mut Keys<'_>) -> Result<HeaderMap, Refusal> {
    let lines: Vec<String> = match keys.value("headers")? {
        Some(Value::Array(lines)) => lines.iter().map(Value::to_string).collect(),
        text => text.map(|text| text.to_string()).unwrap_or_default().lines().map(String::from).collect(),
    };
    let mut headers = HeaderMap::new();
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        let named =
            line.split_once(':').and_then(|(name, value)| Some((name.trim().parse::<HeaderName>().ok()?, value)));
        let (name, value) = named.ok_or_else(|| wrong("headers", "has a line that is not `Name: value`"))?;
        let unfit = |cause| wrong("headers", format!("cannot have this `{name}`: {cause}"));
        if OWN_HEADERS.contains(&name.as_str()) {
            return Err(unfit("weir sets it"));
        } else if value.contains("{{") {
            return Err(unfit("only `body` can hold fields"));
        } else if LOGIN_HEADERS.contains(&name.as_str()) && secret_names(value).next().is_none() {
            return Err(wrong("headers", format!("has a login in `{name}`, which {WOULD_BE_STORED}")));
        }
        let mut value: HeaderValue =
            keys.reveal(value)?.trim().parse().map_err(|_| unfit("it has a control character"))?;
        value.set_sensitive(true);
        headers.try_append(&name, value).map_err(|_| unfit("there are too many"))?;
    }
    Ok(headers)
}

/// A client that goes to the host of its URL and nowhere else.
fn agent(keys: &mut Keys<'_>) -> Result<Agent, Refusal> {
    let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crate::server::cryptography());
    if let Some(authorities) = authorities(keys)? {
        let certificates: Vec<_> = authorities.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        tls = tls.root_certs(RootCerts::new_with_certs(&certificates));
    }
    let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).user_agent("weir");
    Ok(config.timeout_global(Some(keys.duration("timeout", TIMEOUT)?)).tls_config(tls.build()).build().into())
}
