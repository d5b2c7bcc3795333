//! `kill -9` under load. `WEIR_CRASH_ROUNDS` and `WEIR_CRASH_SEED` give a longer or another run.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::rig::{Client, Served, Site};

/// Keyed state, open windows and timers on the arrival clock, and a second app on event time.
const LIVE: &str = "
    def stream In; def stream Passed; def stream Counts; def stream Sums;
    def variable least = 0;
    from In filter size >= $least map $least as least select id, size, least insert into Passed;
    from In partition by shelf window.tumbling(70) aggregate count() as n select shelf, n, window_start insert into Counts;
    from In partition by shelf block.sum(size) as total filter size > 90 select id, total insert into Sums;";
const DATED: &str = "
    @config(time='id', lateness=50, idle='never') def stream Marks; def stream Spans;
    def variable bonus = 0;
    from Marks map size + $bonus as size window.tumbling(100) aggregate sum(size) as total select window_start, total insert into Spans;";
const OUTPUTS: [&str; 4] = ["Passed", "Counts", "Sums", "Spans"];
const SENDERS: usize = 3;

/// A request to `/v1/log`, and its receipt once it has one.
pub struct Request {
    key: String,
    lines: Vec<Value>,
    receipt: Option<Value>,
}

impl Request {
    /// Events, or now and then a change.
    pub fn any(ids: &AtomicU64, rng: &mut Rng) -> Request {
        if rng.u8(..10) == 0 { Request::change(ids, rng) } else { Request::events(ids, rng) }
    }

    fn events(ids: &AtomicU64, rng: &mut Rng) -> Request {
        let count = rng.u64(1..20);
        let first = ids.fetch_add(count, Relaxed);
        let line = |id| {
            let stream = if rng.u8(..4) == 0 { "Marks" } else { "In" };
            json!({ "stream": stream, "event": { "id": id, "shelf": rng.u8(..7), "size": rng.u8(..100) } })
        };
        Request { key: first.to_string(), lines: (first..first + count).map(line).collect(), receipt: None }
    }

    fn change(ids: &AtomicU64, rng: &mut Rng) -> Request {
        let line = json!({ "set": { if rng.u8(..3) == 0 { "bonus" } else { "least" }: rng.u8(..100) } });
        Request { key: ids.fetch_add(1, Relaxed).to_string(), lines: vec![line], receipt: None }
    }

    /// Says whether it was acknowledged.
    pub fn send(&mut self, client: &Client) -> bool {
        let body: String = self.lines.iter().map(|line| format!("{line}\n")).collect();
        let reply = client.with("idempotency-key", &self.key).try_call("POST", "/v1/log", &body).ok();
        self.receipt = reply.filter(|reply| !reply.text.contains("the cluster is not whole")).map(|it| it.ok());
        self.receipt.is_some()
    }
}

/// Loads a server and kills it: just before a change, while it has one, just after one, or at any moment. Returns the
/// requests, and the rows of `Passed` that a follower saw.
fn round(server: Served, ids: &AtomicU64, rng: &mut Rng) -> (Vec<Request>, Vec<Value>) {
    let (client, mut change) = (&server.client.clone(), Request::change(ids, rng));
    let rows = client.open("GET", "/v1/streams/Passed?follow=true&after=now", "").unwrap().1;
    std::thread::scope(|scope| {
        let follower = scope.spawn(|| rows.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()).collect());
        let sender = |mut rng: Rng| {
            scope.spawn(move || {
                let mut requests: Vec<Request> = Vec::new();
                while requests.last_mut().is_none_or(|last| last.send(client)) {
                    requests.push(Request::any(ids, &mut rng));
                }
                requests
            })
        };
        let senders: Vec<_> = (0..SENDERS).map(|_| sender(rng.fork())).collect();
        std::thread::sleep(Duration::from_millis(rng.u64(..120)));
        let (moment, delay) = (rng.u8(..3), Duration::from_micros(rng.u64(..3000)));
        if moment == 2 {
            assert!(change.send(client));
        }
        let changer = scope.spawn(move || {
            if moment == 1 {
                change.send(client);
            }
            change
        });
        std::thread::sleep(if moment == 1 { delay } else { Duration::ZERO });
        drop(server);
        let requests = senders.into_iter().flat_map(|sender| sender.join().unwrap()).chain([changer.join().unwrap()]);
        (requests.collect(), follower.join().unwrap())
    })
}

/// What `Passed` must hold, worked out from the receipts alone.
fn model(requests: &[Request]) -> Vec<Value> {
    let first = |request: &Request| request.receipt.as_ref().unwrap()["first"].as_u64().unwrap();
    let lines: BTreeMap<_, _> = requests.iter().flat_map(|request| (first(request)..).zip(&request.lines)).collect();
    assert_eq!(
        lines.len(),
        requests.iter().map(|request| request.lines.len()).sum::<usize>(),
        "a position was given twice"
    );
    let (mut least, mut rows) = (0, Vec::new());
    for (position, line) in lines {
        least = line["set"]["least"].as_u64().unwrap_or(least);
        if let Some(size) = line["event"]["size"].as_u64().filter(|&size| size >= least && line["stream"] == "In") {
            rows.push(
                json!({ "position": position, "event": { "id": line["event"]["id"], "size": size, "least": least } }),
            );
        }
    }
    rows
}

/// A site with the programs `live.wisdomql` and `dated.wisdomql`.
pub fn site() -> Site {
    let site = Site::new();
    site.write("live.wisdomql", LIVE);
    site.write("dated.wisdomql", DATED);
    site
}

/// Checks a server's output against the requests that it has acknowledged, and against its log. Returns `Passed`.
pub fn verify(site: &Site, server: &Client, requests: &[Request], ids: &AtomicU64) -> Vec<Value> {
    let passed = server.rows("Passed");
    assert!(passed == model(requests), "the rows are not those of the receipts");
    let sent =
        |stream| requests.iter().flat_map(|request| &request.lines).filter(|line| line["stream"] == stream).count();
    let counted = || server.events("Counts").iter().map(|row| row["n"].as_u64().unwrap()).sum::<u64>();
    super::rig::eventually(|| (counted() >= sent("In") as u64).then_some(()));
    assert_eq!(counted(), sent("In") as u64);
    server.post("/v1/log", &json!({ "app": "dated", "time": ids.load(Relaxed) }).to_string()).ok();
    assert_eq!(server.rows("Marks").len() + server.rows("_errors").len(), sent("Marks"));
    let replayed = site.replay(&server.get("/v1/log").text, &[&OUTPUTS[..], &["_errors"]].concat());
    for (stream, replayed) in OUTPUTS.into_iter().zip(replayed) {
        assert!(server.events(stream) == replayed, "{stream} does not replay");
    }
    passed
}

#[test]
fn nothing_acknowledged_is_lost_or_doubled() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (site, ids, mut rng) = (site(), AtomicU64::new(1), Rng::with_seed(number("WEIR_CRASH_SEED", 1)));
    // Frequent checkpoints, and a journal that is never trimmed.
    let start = |rng: &mut Rng| {
        let (workers, work) = (rng.u8(1..=3).to_string(), format!("{}KB", rng.u8(2..200)));
        site.serve(&["live.wisdomql", "dated.wisdomql", "--workers", &workers, "--checkpoint-every", &work])
    };
    let (mut all, mut seen) = (Vec::new(), Vec::new());
    let mut server = start(&mut rng);
    for _ in 0..number("WEIR_CRASH_ROUNDS", 8) {
        let (mut requests, rows) = round(server, &ids, &mut rng);
        server = start(&mut rng);
        let mut unanswered = requests.iter_mut().filter(|request| request.receipt.is_none());
        assert!(unanswered.all(|request| request.send(&server)));
        all.extend(requests);
        seen.extend(rows);
    }
    let passed = verify(&site, &server, &all, &ids);
    let by_position: BTreeMap<_, _> = passed.iter().map(|row| (row["position"].as_u64(), row)).collect();
    assert!(
        seen.iter().all(|row| by_position.get(&row["position"].as_u64()) == Some(&row)),
        "a row was seen, and vanished"
    );
    eprintln!("{} requests, {} rows followed", all.len(), seen.len());
}
