//! Apps that find each other: the two languages, connections, ports, and deployments.

mod churn;
mod connections;
mod deploying;
mod languages;
mod model;
mod ports;
#[cfg(feature = "sql")]
mod sql;
mod steering;

use serde_json::{Value, json};

use crate::harness::{Output, run_all};

fn deploy(name: &str, text: &str) -> Value {
    json!({"deploy": text, "app": name})
}

/// An event with just an `id`.
fn event(stream: &str, id: i64) -> Value {
    json!({"stream": stream, "event": {"id": id}})
}

fn log(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Runs a log that deploys its own apps, on 1, 2 and 3 workers.
#[track_caller]
fn play(lines: &[Value]) -> Output {
    run_all(&[], &log(lines))
}

/// One field of the events of a stream.
fn column(output: &Output, stream: &str, field: &str) -> Value {
    output.events(stream).iter().map(|event| event[field].clone()).collect()
}

fn ids(output: &Output, stream: &str) -> Value {
    column(output, stream, "id")
}

/// Asserts that there is one rejection for each of `parts`, and that its cause contains that part.
#[track_caller]
fn assert_rejects(output: &Output, parts: &[&str]) {
    let causes = output.causes();
    let agree = causes.len() == parts.len() && causes.iter().zip(parts).all(|(cause, part)| cause.contains(part));
    assert!(agree, "found {causes:#?}\nexpected {parts:#?}");
}
