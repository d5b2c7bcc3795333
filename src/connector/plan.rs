//! The types of sources and sinks: what the options of each mean, and what runs it.

use super::console::Console;
use super::context::{Context, Outcome};
use super::delivery::{Packing, deliver};
use super::keys::Keys;
use super::{demand, file, http, kafka, mqtt};
use crate::diagnostic::Diagnostic;
use crate::server::{Access, Connector, Reason, Refusal, Requests, State};

const SOURCES: [&str; 4] = ["file", "http", "kafka", "mqtt"];
const SINKS: [&str; 5] = ["console", "file", "http", "kafka", "mqtt"];

/// A source or sink whose options have been understood.
enum Plan {
    /// An `http` source, which is a route of the server.
    Route,
    FileSource(file::Source),
    KafkaSource(kafka::Source),
    MqttSource(mqtt::Source),
    Console(Packing),
    FileSink(Packing, file::Sink),
    HttpSink(Packing, http::Sink),
    KafkaSink(Packing, kafka::Sink),
    MqttSink(Packing, mqtt::Sink),
}

/// Refuses a source or sink that cannot work, or that reaches what it may not.
pub fn check(connector: &Connector, access: &Access) -> Result<(), Refusal> {
    Plan::read(connector, access).map(drop).map_err(|mut refusal| {
        refusal.diagnostics.0.iter_mut().for_each(|it| it.message = format!("{}: {}", connector.title(), it.message));
        refusal
    })
}

/// Does a source's errand for process 0 of a cluster, with this process's own secrets and allowed hosts.
pub async fn run_errand(connector: &Connector, access: &Access, requests: Requests) {
    let source = match Plan::read(connector, access) {
        Ok(Plan::KafkaSource(source)) => Ok(source),
        Ok(_) => Err("only a Kafka source has errands".into()),
        Err(refusal) => Err(refusal.to_string()),
    };
    kafka::fetch_for_lead(source, connector, access, requests).await;
}

/// Makes one attempt to run a source or sink.
pub async fn attempt(context: &Context) -> Outcome<()> {
    match Plan::read(&context.connector, &context.server.config().access)? {
        Plan::Route => {
            context.set(State::Running);
            Ok(())
        }
        Plan::FileSource(source) => context.unless_ending(source.read(context)).await,
        Plan::KafkaSource(source) => source.read(context).await,
        Plan::MqttSource(source) => context.unless_ending(source.read(context)).await,
        Plan::Console(packing) => deliver(context, packing, Console).await,
        Plan::FileSink(packing, sink) => deliver(context, packing, sink).await,
        Plan::HttpSink(packing, sink) => deliver(context, packing, sink).await,
        Plan::KafkaSink(packing, sink) => deliver(context, packing, sink.connect(context).await?).await,
        Plan::MqttSink(packing, sink) => deliver(context, packing, sink.connect().await?).await,
    }
}

impl Plan {
    fn read(connector: &Connector, access: &Access) -> Result<Plan, Refusal> {
        let (keys, kind) = (&mut Keys::new(connector, access), connector.kind());
        let plan = match (if kind.starts_with("file.") { "file" } else { &kind }, connector.is_sink) {
            ("http", false) => {
                keys.text("endpoint")?;
                keys.format(&["json"])?;
                Plan::Route
            }
            ("file", false) => Plan::FileSource(file::Source::new(keys)?),
            ("kafka", false) => {
                demand::check_partitions(keys)?;
                Plan::KafkaSource(kafka::Source::new(keys)?)
            }
            ("mqtt", false) => Plan::MqttSource(mqtt::Source::new(keys)?),
            ("console", true) => Plan::Console(Packing::of_lines(keys)?),
            ("file", true) => Plan::FileSink(Packing::of_lines(keys)?, file::Sink::new(keys)?),
            ("http", true) => {
                let packing = Packing::of_messages(keys)?;
                let sink = http::Sink::new(keys, packing.in_batches)?;
                Plan::HttpSink(packing, sink)
            }
            ("kafka", true) => Plan::KafkaSink(Packing::of_messages(keys)?, kafka::Sink::new(keys)?),
            ("mqtt", true) => Plan::MqttSink(Packing::of_messages(keys)?, mqtt::Sink::new(keys)?),
            (_, is_sink) => {
                let types = if is_sink { &SINKS[..] } else { &SOURCES };
                let unknown = Diagnostic::error(format!("weir has no {} of type `{kind}`", connector.role()));
                let hinted = unknown.hint(format!("the types are {}", types.join(", ")));
                return Err(Reason::Invalid.with(hinted.suggest(&kind, types.iter().copied())));
            }
        };
        keys.refuse_others()?;
        Ok(plan)
    }
}
