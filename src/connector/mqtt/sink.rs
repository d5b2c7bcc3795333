//! Publishes rows to a topic. The cursor passes a row once the broker has acknowledged it.

use rumqttc::v5::Event;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason, PublishProperties};
use rumqttc::v5::mqttbytes::{QoS, valid_topic};

use super::{Broker, Session, WINDOW, topic};
use crate::connector::context::{Failure, Outcome};
use crate::connector::delivery::{ID_HEADER, Outlet, Parcel};
use crate::connector::keys::Keys;
use crate::connector::progress::Progress;
use crate::server::Refusal;

/// The most bytes that a packet has besides its topic and its payload.
const OVERHEAD: usize = 80;

/// An MQTT sink.
pub struct Sink {
    broker: Broker,
    topic: String,
    retain: bool,
}

/// An MQTT sink that is connected.
pub struct Publisher {
    sink: Sink,
    session: Session,
    longest_payload: usize,
}

impl Sink {
    pub fn new(keys: &mut Keys<'_>) -> Result<Sink, Refusal> {
        let (broker, topic) = (Broker::new(keys)?, topic(keys, valid_topic, "the name of one topic")?);
        Ok(Sink { broker, topic, retain: keys.flag("retain")?.unwrap_or(false) })
    }

    pub async fn connect(self) -> Outcome<Publisher> {
        let (session, longest) = Session::open(self.broker.options(format!("weir{:016x}", getrandom::u64()?))).await?;
        let longest_payload = (longest as usize).saturating_sub(self.topic.len() + OVERHEAD);
        Ok(Publisher { sink: self, session, longest_payload })
    }
}

impl Publisher {
    /// Queues the messages of a window, and says how many acknowledgements they will get.
    async fn publish(&mut self, window: &[Parcel<'_>], progress: &Progress<'_>) -> Outcome<usize> {
        let mut sent = 0;
        for parcel in window {
            let (Sink { topic, retain, .. }, body) = (&self.sink, parcel.body());
            if body.len() > self.longest_payload {
                progress.reject(&parcel.refused("the message is larger than the broker allows")).await?;
                continue;
            }
            let user_properties = vec![(ID_HEADER.into(), parcel.first().id())];
            let properties = PublishProperties { user_properties, ..PublishProperties::default() };
            self.session.client.try_publish_with_properties(topic, QoS::AtLeastOnce, *retain, body, properties)?;
            sent += 1;
        }
        Ok(sent)
    }

    /// Waits for the answer to the oldest message without one. A broker answers in order.
    async fn acknowledgement(&mut self) -> Outcome<()> {
        loop {
            if let Event::Incoming(Packet::PubAck(answer)) = self.session.next().await? {
                return match answer.reason {
                    PubAckReason::Success | PubAckReason::NoMatchingSubscribers => Ok(()),
                    reason => Err(format!("{} refused a message: {reason:?}", self.session.address).into()),
                };
            }
        }
    }
}

impl Outlet for Publisher {
    async fn send(&mut self, parcels: &[Parcel<'_>], progress: &mut Progress<'_>) -> Outcome<()> {
        // A broker's TCP may hold its last answers back for 40 ms unless more is sent, so the next window is queued first.
        let mut windows = parcels.chunks(WINDOW.into()).peekable();
        let mut next = self.publish(windows.peek().copied().unwrap_or_default(), progress).await?;
        while let Some(window) = windows.next() {
            let sent = next;
            next = self.publish(windows.peek().copied().unwrap_or_default(), progress).await?;
            for _ in 0..sent {
                self.acknowledgement().await?;
            }
            progress.pass(window)?;
        }
        Ok(())
    }

    async fn idle(&mut self) -> Failure {
        loop {
            if let Err(failure) = self.session.next().await {
                return failure;
            }
        }
    }
}
