//! Arrival time and event time, in a server and in a log.

use fastrand::Rng;
use serde_json::{Value, json};

use super::rig::{Served, Site, eventually};
use crate::harness::System;

const YEAR: i64 = 365 * 86_400_000;

fn program(options: &str) -> String {
    format!(
        "{options} def stream In; def stream Seen; def stream Counts; def variable v = 0;
        from In map $v as v select ts, v insert into Seen;
        from In window.tumbling(100) aggregate count() as n select window_start, n insert into Counts;"
    )
}

fn serve(options: &str) -> (Site, Served) {
    let site = Site::new();
    site.write("app.wisdomql", &program(options));
    let server = site.serve(&["app.wisdomql"]);
    (site, server)
}

fn at<const N: usize>(times: [i64; N]) -> Value {
    times.iter().map(|ts| json!({ "ts": ts })).collect()
}

#[test]
fn windows_close_and_changes_fall_due_in_silence_and_across_a_crash() {
    let (site, server) = serve("");
    let time = server.send("In", at([1, 2]))["time"].as_i64().unwrap();
    drop(server);
    let server = site.serve(&[]);
    assert_eq!(eventually(|| server.events("Counts").pop()), json!({ "window_start": time / 100 * 100, "n": 2 }));
    eventually(|| {
        let soon = jiff::Timestamp::now().as_millisecond() + 200;
        (server.call("PUT", "/v1/variables/v", &json!({ "value": 1, "at": soon }).to_string()).status == 200)
            .then_some(())
    });
    eventually(|| (server.value("v") == 1).then_some(()));
    site.assert_replays(&server, &["Seen", "Counts"]);
}

#[test]
fn event_time_sorts_rejects_and_dates_changes() {
    let (site, server) = serve("@config(time='ts', lateness='50ms', idle='never')");
    server.send("In", at([1010, 1000, 1040, 1000 + YEAR, 1030]));
    assert_eq!(server.set("v", 1)["time"], 1041);
    server.stop();
    let server = site.serve(&["--workers", "3"]);
    server.send("In", json!([{ "ts": 1040 }, { "ts": 1041 }, { "ts": 1160 }, { "ts": 1100 }, { "when": 1 }]));
    assert_eq!(server.column("Seen", "ts"), json!([1000, 1010, 1030, 1040, 1040, 1041]));
    assert_eq!(server.column("Seen", "v"), json!([0, 0, 0, 0, 0, 1]));
    assert_eq!(server.events("Counts"), [json!({ "window_start": 1000, "n": 6 })]);
    let causes = server.column("_errors", "cause").to_string();
    assert!(causes.contains("late by 10 ms") && causes.contains("`ts` is not"), "{causes}");
    assert_eq!([server.metric("weir_late_rows_total"), server.metric(r#"weir_held_events{app="app"}"#)], [1.0, 2.0]);
    assert_eq!(site.replay(&server.get("/v1/log").text, &["Seen", "_errors"])[0], server.events("Seen"));
}

#[test]
fn an_event_clock_runs_on_by_itself_once_its_input_is_idle() {
    let (site, server) = serve("@config(time='ts', lateness='80ms', idle='20ms')");
    server.send("In", at([1000, 1050]));
    assert_eq!(eventually(|| server.events("Counts").pop()), json!({ "window_start": 1000, "n": 2 }));
    site.assert_replays(&server, &["Seen", "Counts"]);
}

fn replay(options: &str, log: &str, workers: usize, lines_per_epoch: usize) -> crate::harness::Output {
    let mut system = System::start(workers, &[("app.wisdomql", &program(options))]);
    system.host.order_by_event_time().unwrap();
    system.feed(log, lines_per_epoch);
    system.take()
}

fn log_of(times: &[i64]) -> String {
    times.iter().map(|ts| format!("{}\n", json!({ "stream": "In", "event": { "ts": ts } }))).collect()
}

#[test]
fn a_gap_is_believed_from_its_second_row_and_a_lone_date_never() {
    let seen = |log: String| {
        let output = replay("@config(time='ts')", &log, 1, 2);
        assert_eq!(output.causes(), [""; 0]);
        Vec::from_iter(output.events("Seen").iter().map(|event| event["ts"].as_i64().unwrap()))
    };
    assert_eq!(seen(log_of(&[1, 9 * YEAR, 2, 9 * YEAR, 3])), [1, 2, 3]);
    assert_eq!(
        seen(log_of(&[1, YEAR, YEAR + 1, 9 * YEAR, 2 * YEAR, 2 * YEAR + 1])),
        [1, YEAR, YEAR + 1, 2 * YEAR, 2 * YEAR + 1]
    );
    assert_eq!(seen(format!("{{\"time\":5}}\n{}{{\"end\":true}}", log_of(&[YEAR, 6, 7]))), [6, 7, YEAR]);
}

#[test]
fn a_burst_of_rows_from_the_future_moves_no_clock() {
    let (_site, server) = serve("@config(time='ts', idle='never')");
    let future = jiff::Timestamp::now().as_millisecond() + YEAR;
    server.send("In", at([1, future, future + 1, future + 2, 2, YEAR, YEAR + 1]));
    assert_eq!((server.column("Seen", "ts"), server.events("_errors")), (json!([1, 2, YEAR, YEAR + 1]), vec![]));
}

#[test]
fn inserted_rows_wait_for_their_time() {
    let site = Site::new();
    let server = site.serve(&[]);
    let run = |sql: &str| server.post("/v1/log", &json!({ "sql": sql }).to_string()).ok();
    let rows = |seconds: &[u8]| {
        let row = |second| format!("(TIMESTAMP '2020-01-01 00:00:{second:02}', {second})");
        format!("INSERT INTO r VALUES {}", seconds.iter().map(row).collect::<Vec<_>>().join(", "))
    };
    run(&format!(
        "CREATE STREAM r (ts TIMESTAMP, n INT) OPTIONS (time 'ts', lateness '10s', idle 'never');
        CREATE STREAM seen (n INT, own BOOLEAN);
        CREATE PUMP p STARTED AS INSERT INTO seen SELECT STREAM n, ROWTIME = ts FROM r; {}",
        rows(&[15, 12, 23])
    ));
    assert_eq!(server.column("SEEN", "N"), json!([12]));
    server.post("/v1/streams/R", r#"{"ts":"2020-01-01 00:00:14","n":14}"#).ok();
    server.stop();
    let server = site.serve(&["--workers", "3"]);
    server.post("/v1/log", &json!({ "sql": rows(&[5, 40]) }).to_string()).ok();
    assert_eq!(server.events("SEEN"), [12, 14, 15, 23].map(|n| json!({ "N": n, "OWN": true })));
    assert_eq!(server.metric("weir_late_rows_total"), 1.0);
    assert_eq!(site.replay(&server.get("/v1/log").text, &["SEEN", "_errors"])[0], server.events("SEEN"));
}

#[test]
fn the_order_is_that_of_a_naive_model_however_the_log_is_cut() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let (mut log, mut newest, mut kept, mut changes, mut late) = (String::new(), None, Vec::new(), Vec::new(), 0);
        for step in 0..150 {
            let ts = step * 5 + rng.i64(0..60);
            if rng.u8(..10) == 0 {
                log += &format!("{}\n", json!({ "set": { "v": step } }));
                changes.push((newest.map_or(0, |newest| newest + 1), step));
            } else if newest.is_some_and(|newest| ts < newest - 30) {
                (log, late) = (log + &log_of(&[ts]), late + 1);
            } else {
                (log, newest) = (log + &log_of(&[ts]), newest.max(Some(ts)));
                kept.push(ts);
            }
        }
        kept.sort();
        let value = |ts| changes.iter().rfind(|(from, _)| *from <= ts).map_or(0, |(_, value)| *value);
        let expected: Vec<_> = kept.iter().map(|&ts| json!({ "ts": ts, "v": value(ts) })).collect();
        let run = |workers, lines| {
            replay("@config(time='ts', lateness=30)", &format!("{log}{{\"end\":true}}"), workers, lines)
        };
        let output = run(1, usize::MAX);
        assert_eq!((output.events("Seen"), output.causes().len()), (expected, late), "seed {seed}");
        assert_eq!([run(2, 1), run(3, 7)], [output.clone(), output], "seed {seed}");
    }
}
