//! A cluster that loses processes under load, gets them back, and changes its size.

use std::io::BufRead;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::crash::{Request, site, verify};
use super::fleet::{Fleet, Launcher, on_loopback};
use super::rig::{Client, eventually};
use crate::cli::cluster::{free_hosts, signal};

const FLAGS: [&str; 6] = ["live.wisdomql", "dated.wisdomql", "--workers", "1", "--checkpoint-every", "60KB"];

/// Something that is done to a process.
#[derive(Clone, Copy)]
pub enum Fault<'a> {
    Kill(usize),
    Freeze(usize),
    /// The function cuts it off, or connects it again.
    Partition(usize, &'a dyn Fn(bool)),
}

/// Clients that send events and changes, each until it is acknowledged, to wherever the server is.
#[derive(Default)]
struct Load {
    server: Mutex<Option<Client>>,
    ids: AtomicU64,
    acknowledged: AtomicU64,
    done: AtomicBool,
}

impl Load {
    fn send(&self, mut rng: Rng) -> Vec<Request> {
        let mut requests = Vec::new();
        while !self.done.load(Relaxed) {
            let mut request = Request::any(&self.ids, &mut rng);
            let server = || self.server.lock().unwrap().clone();
            eventually(|| request.send(&server()?).then_some(()));
            self.acknowledged.fetch_add(1, Relaxed);
            requests.push(request);
            std::thread::sleep(Duration::from_millis(rng.u64(..10)));
        }
        requests
    }

    /// Waits until a server has acknowledged some more.
    fn flow_to(&self, server: &Client) {
        *self.server.lock().unwrap() = Some(server.clone());
        let before = self.acknowledged.load(Relaxed);
        eventually(|| (self.acknowledged.load(Relaxed) > before + 40).then_some(()));
    }
}

impl Fault<'_> {
    /// Does it, checks what the server then says, and undoes it.
    fn strike(self, fleet: &mut Fleet<'_>) {
        match self {
            Fault::Kill(0) => fleet.kill(0),
            Fault::Kill(process) => {
                fleet.kill(process);
                assert_misses(fleet, process, "gone");
            }
            Fault::Freeze(0) => {
                signal(&fleet.child, "STOP");
                eventually(|| fleet.processes[1].log().contains("silent").then_some(()));
            }
            Fault::Freeze(process) => {
                signal(&fleet.processes[process].child, "STOP");
                assert_misses(fleet, process, "silent");
            }
            Fault::Partition(process, connect) => {
                connect(false);
                assert_misses(fleet, process, "silent");
            }
        }
        match self {
            Fault::Kill(process) => fleet.revive(process),
            Fault::Freeze(process) => signal(&fleet.processes[process].child, "CONT"),
            Fault::Partition(_, connect) => connect(true),
        }
    }
}

/// The server names the process that it misses, refuses writes, and answers reads.
fn assert_misses(fleet: &Fleet<'_>, process: usize, word: &str) {
    let health = eventually(|| Some(fleet.await_health(503)).filter(|health| health["missing"] == json!([process])));
    assert!(health["cause"].as_str().unwrap().contains(word), "{health}");
    let refused = fleet.post("/v1/streams/In", r#"{"id":-1,"size":99}"#);
    refused.assert_refused(503, &format!("waiting for process {process} ("));
    let metrics = fleet.get("/metrics").text;
    let down = metrics.lines().filter(|line| line.starts_with("weir_process_up") && line.ends_with(" 0"));
    assert!(down.count() == 1 && metrics.contains("\nweir_cluster_up 0\n"), "{metrics}");
    assert!(fleet.value("least").is_u64() && !fleet.rows("Passed").is_empty());
}

/// Serves one folder under load on each list of hosts in turn, with its faults, and checks every row at the end.
pub fn survives(launcher: Launcher<'_>, stages: &[(String, &[Fault<'_>])]) {
    let (site, load) = (site(), Load::default());
    std::thread::scope(|scope| {
        let load = &load;
        let senders: Vec<_> = (0..3).map(|seed| scope.spawn(move || load.send(Rng::with_seed(seed)))).collect();
        let (mut last, mut followers) = (None::<Fleet<'_>>, Vec::new());
        for (hosts, faults) in stages {
            drop(last.take());
            let fleet = last.insert(Fleet::start(&site, launcher, hosts, &FLAGS));
            let rows = fleet.open("GET", "/v1/streams/Passed?follow=true", "").unwrap().1.lines();
            followers.push(scope.spawn(|| rows.map_while(|line| serde_json::from_str(&line.ok()?).ok()).collect()));
            load.flow_to(fleet);
            for fault in *faults {
                fault.strike(fleet);
                fleet.await_health(200);
                load.flow_to(fleet);
            }
        }
        load.done.store(true, Relaxed);
        let requests: Vec<_> = senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect();
        let passed = verify(&site, &last.take().unwrap(), &requests, &load.ids);
        for seen in followers.into_iter().map(|follower| -> Vec<Value> { follower.join().unwrap() }) {
            assert!(!seen.is_empty() && passed.starts_with(&seen), "a reader missed a row, or saw one twice");
        }
    });
}

#[test]
fn kills_and_a_move_from_two_processes_to_three_to_one_lose_and_repeat_nothing() {
    let (of_two, of_three) = ([1, 1, 0].map(Fault::Kill), [2, 1, 0].map(Fault::Kill));
    survives(&on_loopback, &[(free_hosts(2), &of_two), (free_hosts(3), &of_three), (free_hosts(1), &[])]);
}

#[test]
fn a_frozen_helper_is_waited_for() {
    survives(&on_loopback, &[(free_hosts(3), &[Fault::Freeze(1)])]);
}

#[test]
fn the_helpers_wait_for_a_frozen_process_0() {
    survives(&on_loopback, &[(free_hosts(2), &[Fault::Freeze(0)])]);
}
