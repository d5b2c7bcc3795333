//! Subscribes to a topic. A message is acknowledged only once it is in the journal, and the broker keeps the session,
//! with all that it has yet to deliver, while the server is away.

use rumqttc::v5::Event;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, Publish, RetainForwardRule, SubscribeReasonCode};
use rumqttc::v5::mqttbytes::{QoS, valid_filter};
use tokio::sync::mpsc;

use super::{Broker, Session, WINDOW, topic};
use crate::connector::context::{Context, Outcome};
use crate::connector::intake::{Intake, Payload};
use crate::connector::keys::Keys;
use crate::server::{Refusal, State};

/// How long the broker is to keep the session of a server that is away, in seconds.
const SESSION_EXPIRY: u32 = 7 * 86_400;

/// An MQTT source.
pub struct Source {
    broker: Broker,
    topic: String,
    client_id: Option<String>,
    payload: Payload,
}

impl Source {
    pub fn new(keys: &mut Keys<'_>) -> Result<Source, Refusal> {
        let (broker, topic) =
            (Broker::new(keys)?, topic(keys, valid_filter, "a topic filter, such as 'sensors/+/temp'")?);
        Ok(Source { broker, topic, client_id: keys.text("client_id")?, payload: Payload::new(keys)? })
    }

    pub async fn read(&self, context: &Context) -> Outcome<()> {
        context.until_wanted().await?;
        let client_id = match &self.client_id {
            Some(own) => own.clone(),
            None => context.identity(&self.topic).await?,
        };
        let mut options = self.broker.options(client_id);
        options.set_clean_start(false).set_session_expiry_interval(Some(SESSION_EXPIRY)).set_manual_acks(true);
        let (mut session, _) = Session::open(options).await?;
        let client = session.client.clone();
        let filter = Filter::new(&self.topic, QoS::AtLeastOnce);
        client.subscribe_many([Filter { retain_forward_rule: RetainForwardRule::OnNewSubscribe, ..filter }]).await?;
        let (sender, mut queue) = mpsc::channel(WINDOW.into());
        // All that arrives during one sync of the journal shares the next.
        let journal = async {
            let mut messages = Vec::new();
            while queue.recv_many(&mut messages, WINDOW.into()).await > 0 {
                self.intake(context, &messages).submit().await?;
                // Without a connection the broker will send them again.
                messages.drain(..).for_each(|message| _ = client.try_ack(&message));
            }
            Ok(())
        };
        tokio::select! {
            outcome = receive(&mut session, sender, context) => outcome,
            outcome = journal => outcome,
        }
    }

    fn intake<'a>(&self, context: &'a Context, messages: &[Publish]) -> Intake<'a> {
        let mut intake = Intake::new(context);
        // An empty message only clears what its topic has retained.
        for Publish { topic, payload, .. } in messages.iter().filter(|message| !message.payload.is_empty()) {
            intake.message(self.payload, payload, String::from_utf8_lossy(topic));
        }
        intake
    }
}

async fn receive(session: &mut Session, queue: mpsc::Sender<Publish>, context: &Context) -> Outcome<()> {
    loop {
        match session.next().await? {
            Event::Incoming(Packet::Publish(message)) => queue.send(message).await?,
            Event::Incoming(Packet::SubAck(answer)) => match answer.return_codes[..] {
                [SubscribeReasonCode::Success(_)] => context.set(State::Running),
                ref codes => return Err(format!("{} refused the subscription: {codes:?}", session.address).into()),
            },
            _ => {}
        }
    }
}
