//! MQTT 5, with every message acknowledged (QoS 1).

mod sink;
mod source;

use std::time::Duration;

use rumqttc::v5::mqttbytes::v5::Packet;
use rumqttc::v5::{AsyncClient, Event, EventLoop, MqttOptions};
use rumqttc::{NetworkOptions, TlsConfiguration, Transport};
use ureq::http::Uri;

pub use sink::Sink;
pub use source::Source;

use super::context::{Failure, Outcome};
use super::keys::{Keys, wrong};
use super::security::Security;
use crate::server::Refusal;

/// The most messages that wait for their acknowledgement, in either direction.
const WINDOW: u16 = 1000;

const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The longest packet of the protocol. A broker would drop without a word what is over a lower limit.
const LONGEST_PACKET: u32 = 268_435_455;

/// Where a broker is, and how to be let in.
struct Broker {
    host: String,
    port: u16,
    security: Security,
}

/// A connection. It does its work only while it is asked for the next event.
struct Session {
    client: AsyncClient,
    events: EventLoop,
    address: String,
}

impl Broker {
    fn new(keys: &mut Keys<'_>) -> Result<Broker, Refusal> {
        let is_plain = |url: &Uri| {
            matches!(url.scheme_str(), None | Some("mqtt" | "mqtts"))
                && matches!(url.path(), "" | "/")
                && url.authority().is_some_and(|authority| !authority.as_str().contains('@'))
        };
        let url = keys.required("broker")?.parse().ok().filter(is_plain);
        let url = url.ok_or_else(|| wrong("broker", "is HOST:PORT, mqtt://HOST:PORT or mqtts://HOST:PORT"))?;
        let security = Security::new(keys, url.scheme_str() == Some("mqtts"))?;
        let port = url.port_u16().unwrap_or(if security.tls.is_some() { 8883 } else { 1883 });
        let host = url.host().unwrap_or_default().to_owned();
        keys.reach.host(&format!("{host}:{port}"))?;
        Ok(Broker { host, port, security })
    }

    fn options(&self, client: String) -> MqttOptions {
        let (mut options, mut network) = (MqttOptions::new(client, &self.host, self.port), NetworkOptions::new());
        network.set_tcp_nodelay(true);
        options.set_network_options(network).set_keep_alive(KEEP_ALIVE).set_max_packet_size(Some(LONGEST_PACKET));
        options.set_receive_maximum(Some(WINDOW)).set_outgoing_inflight_upper_limit(WINDOW);
        if let Some((user, password)) = &self.security.login {
            options.set_credentials(user, &password.0);
        }
        if let Some(tls) = &self.security.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls.clone())));
        }
        options
    }
}

impl Session {
    /// Connects, and returns the longest packet that the broker takes.
    async fn open(options: MqttOptions) -> Outcome<(Session, u32)> {
        let (host, port) = options.broker_address();
        let (client, events) = AsyncClient::new(options, 2 * usize::from(WINDOW));
        let mut session = Session { client, events, address: format!("{host}:{port}") };
        loop {
            if let Event::Incoming(Packet::ConnAck(accepted)) = session.next().await? {
                return Ok((session, accepted.properties.and_then(|it| it.max_packet_size).unwrap_or(LONGEST_PACKET)));
            }
        }
    }

    async fn next(&mut self) -> Outcome<Event> {
        self.events.poll().await.map_err(|error| Failure::from(error).at(&self.address))
    }
}

/// The key `topic`, which `is_valid` must accept.
fn topic(keys: &mut Keys<'_>, is_valid: fn(&str) -> bool, form: &str) -> Result<String, Refusal> {
    let topic = keys.required("topic")?;
    let is_fit = is_valid(&topic) && topic.len() <= usize::from(u16::MAX) && !topic.contains(char::is_control);
    if is_fit && !topic.contains("{{") { Ok(topic) } else { Err(wrong("topic", format!("is not {form}"))) }
}
