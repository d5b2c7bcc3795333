//! Sources and sinks, in a real server. The tests of `kafka` and `mqtt` are ignored unless `.ci/with-brokers` runs them.

mod deploying;
mod file_sink;
mod file_source;
mod http;
mod kafka;
mod mqtt;
mod peers;

use std::io::Write;
use std::ops::Range;

use serde_json::{Value, json};

use crate::server::rig::{Client, Served, Site, eventually};

/// An app that copies `In` to `Out`, with these annotations on each.
fn relay(on_in: &str, on_out: &str) -> String {
    format!("{on_in} def stream In; {on_out} def stream Out; from In insert into Out;")
}

/// A site with a program, as the app `app`.
fn site(program: &str) -> Site {
    let site = Site::new();
    site.write("app.wisdomql", program);
    site
}

/// Starts the app of a [`site`], on one to three workers by turns.
fn start(site: &Site, turn: usize) -> Served {
    site.serve(&["app.wisdomql", "--workers", &(turn % 3 + 1).to_string()])
}

fn append(site: &Site, name: &str, text: &str) {
    let mut file = std::fs::File::options().create(true).append(true).open(site.path(name)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// Events with each number as `n`.
fn numbered(numbers: Range<u64>) -> Value {
    numbers.map(|n| json!({ "n": n })).collect()
}

fn numbered_lines(numbers: Range<u64>) -> String {
    numbers.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

/// The events of a stream, once there are so many.
#[track_caller]
fn await_events(server: &Client, stream: &str, count: usize) -> Value {
    eventually(|| Some(server.events(stream)).filter(|events| events.len() >= count)).into()
}

/// The description of an app's first source or sink, once it has a text in it.
#[track_caller]
fn await_state(server: &Client, app: &str, part: &str) -> Value {
    let connector = || server.get(&format!("/v1/apps/{app}")).ok()["connectors"][0].take();
    eventually(|| Some(connector()).filter(|connector| connector.to_string().contains(part)))
}

/// The text of a file, once it has so many lines.
#[track_caller]
fn await_lines(site: &Site, name: &str, count: usize) -> String {
    eventually(|| std::fs::read_to_string(site.path(name)).ok().filter(|text| text.matches('\n').count() >= count))
}

#[track_caller]
fn deploy(server: &Client, program: &str) {
    server.call("PUT", "/v1/apps/app", program).ok();
}

#[track_caller]
fn sql(server: &Client, script: &str) -> Value {
    server.post("/v1/log", &json!({ "sql": script }).to_string()).ok()
}

/// The events of deliveries, less those whose id has come before. A repeat must be the same as its original.
#[track_caller]
fn without_repeats(deliveries: &[(String, Value)]) -> Vec<Value> {
    let mut seen = std::collections::HashMap::new();
    let is_new = |(id, event): &&(String, Value)| {
        seen.insert(id.clone(), event.clone()).inspect(|old| assert_eq!(old, event)).is_none()
    };
    deliveries.iter().filter(is_new).map(|(_, event)| event.clone()).collect()
}

/// The value of a variable that `.ci/with-brokers` sets.
fn broker(variable: &str) -> String {
    std::env::var(variable).expect("run this test through .ci/with-brokers")
}

/// A topic that no other test or run has.
fn new_topic() -> String {
    format!("t{:x}", fastrand::u64(..))
}

/// Runs a broker's client on some input, and returns what it prints.
#[track_caller]
fn client(program: &str, arguments: &[&str], input: &str) -> String {
    use std::process::{Command, Stdio};
    let mut child = Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{program} {arguments:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The deliveries in lines of `weir-id`, a separator and the id, then a space and the body.
fn deliveries(lines: &str) -> Vec<(String, Value)> {
    let read = |line: &str| {
        let (id, body) = line.strip_prefix("weir-id")?[1..].split_once(' ')?;
        Some((id.to_owned(), serde_json::from_str(body).ok()?))
    };
    lines.lines().map(|line| read(line).expect(line)).collect()
}
