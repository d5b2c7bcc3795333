//! A connection to one broker, which has one request at a time.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{
    self, ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::succeeded;
use crate::connector::context::Outcome;
use crate::connector::security::Security;

/// How long a broker has to take a connection or to answer.
pub const TIMEOUT: Duration = Duration::from_secs(20);

const LONGEST_ANSWER: u32 = 128 << 20;

/// A request that weir makes. The library pairs requests with responses only if the broker's half is compiled too.
pub trait Request: Message + Encodable + HeaderVersion {
    type Response: Decodable + HeaderVersion;
    const KEY: ApiKey;
    /// The newest version to use. Later ones add nothing that is needed, or name topics and groups in other ways.
    const NEWEST: i16;
}

macro_rules! requests {
    ($($key:ident $newest:literal: $request:ident -> $response:ident,)*) => {$(
        impl Request for messages::$request {
            type Response = messages::$response;
            const KEY: ApiKey = ApiKey::$key;
            const NEWEST: i16 = $newest;
        }
    )*};
}

requests! {
    ApiVersions 0: ApiVersionsRequest -> ApiVersionsResponse,
    Fetch 11: FetchRequest -> FetchResponse,
    FindCoordinator 1: FindCoordinatorRequest -> FindCoordinatorResponse,
    ListOffsets 2: ListOffsetsRequest -> ListOffsetsResponse,
    Metadata 8: MetadataRequest -> MetadataResponse,
    OffsetCommit 5: OffsetCommitRequest -> OffsetCommitResponse,
    OffsetFetch 3: OffsetFetchRequest -> OffsetFetchResponse,
    Produce 7: ProduceRequest -> ProduceResponse,
    SaslAuthenticate 1: SaslAuthenticateRequest -> SaslAuthenticateResponse,
    SaslHandshake 1: SaslHandshakeRequest -> SaslHandshakeResponse,
}

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}

/// A connection. After a failure it is of no further use.
pub struct Link {
    stream: Box<dyn Stream>,
    address: String,
    offered: Vec<ApiVersion>,
    requests: i32,
}

async fn in_time<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    timeout(TIMEOUT, work).await.map_err(|_| format!("no answer came in {} seconds", TIMEOUT.as_secs()))?
}

async fn connect(address: &str, security: &Security) -> Outcome<Box<dyn Stream>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let Some(tls) = &security.tls else { return Ok(Box::new(stream)) };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    Ok(Box::new(TlsConnector::from(tls.clone()).connect(ServerName::try_from(host.to_owned())?, stream).await?))
}

impl Link {
    pub async fn open(address: &str, security: &Security) -> Outcome<Link> {
        let stream = in_time(connect(address, security)).await?;
        let mut link = Link { stream, address: address.into(), offered: Vec::new(), requests: 0 };
        let versions = in_time(link.exchange(ApiVersionsRequest::default(), 0)).await?;
        succeeded(versions.error_code)?;
        link.offered = versions.api_keys;
        if let Some((user, password)) = &security.login {
            let handshake = SaslHandshakeRequest::default().with_mechanism("PLAIN".into());
            succeeded(link.ask(handshake).await?.error_code)?;
            let login = SaslAuthenticateRequest::default().with_auth_bytes(format!("\0{user}\0{}", password.0).into());
            succeeded(link.ask(login).await?.error_code)?;
        }
        Ok(link)
    }

    /// Makes a request, in the newest version that both sides know.
    pub async fn ask<R: Request>(&mut self, request: R) -> Outcome<R::Response> {
        let offered = self.offered.iter().find(|it| it.api_key == R::KEY as i16 && it.min_version <= R::NEWEST);
        let version = offered.map(|it| it.max_version.min(R::NEWEST)).filter(|&version| version >= R::VERSIONS.min);
        let version = version.ok_or_else(|| format!("{} knows no usable version of {:?}", self.address, R::KEY))?;
        in_time(self.exchange(request, version)).await.map_err(|failure| failure.at(&self.address))
    }

    async fn exchange<R: Request>(&mut self, request: R, version: i16) -> Outcome<R::Response> {
        self.requests = self.requests.wrapping_add(1);
        let header = RequestHeader::default().with_request_api_key(R::KEY as i16).with_request_api_version(version);
        let header = header.with_correlation_id(self.requests).with_client_id(Some("weir".into()));
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;
        let length = i32::try_from(frame.len() - 4)?;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        self.stream.write_all(&frame).await?;
        self.stream.flush().await?;
        let mut answer = match self.stream.read_u32().await? {
            length if length <= LONGEST_ANSWER => vec![0; length as usize],
            _ => return Err("the answer is not Kafka's; check the port, and the key `tls`".into()),
        };
        self.stream.read_exact(&mut answer).await?;
        let mut answer = Bytes::from(answer);
        if ResponseHeader::decode(&mut answer, R::Response::header_version(version))?.correlation_id != self.requests {
            return Err("the answer is to another request".into());
        }
        Ok(R::Response::decode(&mut answer, version)?)
    }
}
