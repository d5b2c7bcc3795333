//! Kafka. The `kafka-protocol` crate makes and reads the messages, and weir opens the connections itself, so that each
//! broker that a cluster names is checked against the allowed hosts first.

mod batches;
mod claim;
mod fetch;
mod link;
mod partition;
mod sink;
mod source;

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use ureq::http::uri::Authority;

pub use fetch::fetch_for_lead;
pub use sink::Sink;
pub use source::Source;

use self::link::Link;
use super::context::{Context, Failure, Outcome};
use super::keys::{Keys, Reach, wrong};
use super::security::Security;
use crate::server::Refusal;

/// A topic, and the way to its cluster.
struct Topic {
    name: TopicName,
    bootstrap: Vec<String>,
    security: Security,
}

/// Where the partitions of a topic are.
struct Layout {
    /// What tells the cluster from others.
    cluster: String,
    /// The address of each partition's leader, if it has one.
    leaders: BTreeMap<i32, Option<String>>,
}

/// Fails if the code of a response is an error's.
fn succeeded(code: i16) -> Outcome<()> {
    ResponseError::try_from_code(code).map_or(Ok(()), |error| Err(format!("the broker answered {error}").into()))
}

/// The one part of a response to a request that had one.
fn only<T>(parts: Vec<T>) -> Outcome<T> {
    Ok(parts.into_iter().next().ok_or("the broker's answer is empty")?)
}

fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

impl Topic {
    fn new(keys: &mut Keys<'_>) -> Result<Topic, Refusal> {
        let bootstrap: Vec<String> = keys.required("bootstrap")?.split(',').map(|it| it.trim().into()).collect();
        for broker in &bootstrap {
            if broker.contains('@') || !broker.parse().is_ok_and(|it: Authority| it.port_u16().is_some()) {
                return Err(wrong("bootstrap", "is HOST:PORT, or several with commas between"));
            }
            keys.reach.host(broker)?;
        }
        let name = keys.text("topic")?.unwrap_or_else(|| keys.connector.stream.to_string());
        if name.len() > 249 || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter)) {
            return Err(wrong(
                "topic",
                format!("is `{name}`, but a name is up to 249 letters, digits, `.`, `_` and `-`"),
            ));
        }
        Ok(Topic { name: TopicName(name.into()), bootstrap, security: Security::new(keys, false)? })
    }

    async fn connect(&self, address: &str, reach: Reach<'_>) -> Outcome<Link> {
        reach.host(address)?;
        Link::open(address, &self.security).await.map_err(|failure| failure.at(address))
    }

    /// A connection to the first of the bootstrap brokers that answers.
    async fn any_broker(&self, context: &Context) -> Outcome<Link> {
        let mut failure = Failure::from("there is no broker");
        for address in &self.bootstrap {
            match self.connect(address, context.reach()).await {
                Ok(link) => return Ok(link),
                Err(own) => failure = own,
            }
        }
        Err(failure)
    }

    async fn layout(&self, broker: &mut Link) -> Outcome<Layout> {
        let topic = MetadataRequestTopic::default().with_name(Some(self.name.clone()));
        let answer = broker.ask(MetadataRequest::default().with_topics(Some(vec![topic]))).await?;
        let topic = only(answer.topics)?;
        succeeded(topic.error_code).map_err(|failure| failure.at(format_args!("the topic {}", self.name.0)))?;
        let broker = |id| answer.brokers.iter().find(|it| it.node_id == id).map(|it| address(&it.host, it.port));
        let leaders = topic.partitions.iter().map(|it| (it.partition_index, broker(it.leader_id))).collect();
        Ok(Layout { cluster: answer.cluster_id.map_or_else(|| self.bootstrap.join(","), |id| id.to_string()), leaders })
    }
}

impl Layout {
    fn leader(&self, partition: i32) -> Outcome<&str> {
        let leader = self.leaders.get(&partition).and_then(Option::as_deref);
        Ok(leader.ok_or_else(|| format!("partition {partition} has no leader"))?)
    }
}
