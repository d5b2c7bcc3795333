//! Stored files of each format, which every later release must open.
//!
//! If this fails, something that is saved has changed its encoding. Give the format a new version that still reads the
//! old one, and add a fixture for it with `cargo test --test it write_fixture -- --ignored`.

use std::path::{Path, PathBuf};

use serde_json::json;
use weir::journal::{Cursor, Folder, Output, Stored, copy_state};

use super::rig::{Site, files};

/// The name of the fixture for the formats as they are now.
const PRESENT: &str = "v1";

/// On event time, so that the age of a fixture makes no difference.
const APP: &str = "
    @config(time='ts', lateness=10, idle='never') def stream In; def stream Sums; def stream Counts; def stream Pairs;
    def variable bonus per shelf = 0;
    from In partition by shelf map size + $bonus as size block.sum(size) as total select total insert into Sums;
    from In window.tumbling(100) aggregate count() as n select n insert into Counts;
    from every(In[size == 1] as a) -> In[size == 9] as b within 1000 map b.ts - a.ts as gap select gap insert into Pairs;";
const SCRIPT: &str = "
    CREATE STREAM ticks (price INT); CREATE STREAM high (price INT);
    CREATE PUMP p STARTED OPTIONS (cutoff '5') AS INSERT INTO high SELECT STREAM price FROM ticks WHERE price > $(cutoff AS INT)";
const ONCE: &str = r#"{"stream":"ticks","event":{"price":6}}"#;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn cursor() -> Cursor {
    Cursor { stream: "app.Sums".into(), row: 1, note: vec![7] }
}

fn open_output(folder: &Folder) -> Output {
    Output::open(folder, Stored::latest(folder).unwrap().unwrap().output, u64::MAX).unwrap()
}

#[test]
#[ignore = "it writes into the repository"]
fn write_fixture() {
    let (site, fixture) = (Site::new(), fixtures().join(PRESENT));
    let server = site.serve(&[]);
    server.call("PUT", "/v1/apps/app", APP).ok();
    server.call("PUT", "/v1/apps/PUBLIC", SCRIPT).ok();
    server.with("idempotency-key", "once").post("/v1/log", ONCE).ok();
    server.with("content-type", "text/csv").post("/v1/streams/In", "ts,shelf,size\n10,a,1\n30,a,2\n").ok();
    server.set("bonus?key=a", 100);
    server.stop();
    let server = site.serve(&[]);
    server.send("In", json!({ "ts": 35, "shelf": "a", "size": 3 }));
    drop(server);
    _ = std::fs::remove_dir_all(&fixture);
    let state = Folder::new(fixture.join("state"));
    copy_state(&Folder::new(site.path(".weir")), &state).unwrap();
    open_output(&state).save_cursor(&"sink".into(), cursor()).unwrap();
    std::fs::remove_file(state.path().join("lock")).unwrap();
    let snapshot = weir::host::Checkpoint::log_line(&Stored::latest(&state).unwrap().unwrap().host);
    std::fs::write(fixture.join("snapshot.jsonl"), snapshot).unwrap();
}

#[test]
fn every_stored_fixture_opens_and_goes_on() {
    assert!(fixtures().join(PRESENT).exists());
    for fixture in files(&fixtures()) {
        let (site, last) = (Site::new(), json!([{ "ts": 40, "shelf": "a", "size": 9 }, { "ts": 200 }]));
        let state = Folder::new(site.path(".weir"));
        copy_state(&Folder::new(fixture.join("state")), &state).unwrap();
        assert_eq!(open_output(&state).cursors()["sink"], cursor());
        let server = site.serve(&["--workers", "3"]);
        assert_eq!(server.with("idempotency-key", "once").post("/v1/log", ONCE).ok()["repeated"], true);
        server.send("In", last.clone());
        server.send("ticks", json!([{ "price": 5 }, { "price": 7 }]));
        assert_eq!(server.column("Sums", "total"), json!([1, 3, 106, 215]));
        assert_eq!([server.column("Counts", "n"), server.column("Pairs", "gap")], [json!([4]), json!([30])]);
        assert_eq!(server.column("high", "PRICE"), json!([6, 7]));

        let mut log = std::fs::read_to_string(fixture.join("snapshot.jsonl")).unwrap();
        log.extend(
            last.as_array().unwrap().iter().map(|event| format!("{}\n", json!({ "stream": "In", "event": event }))),
        );
        assert_eq!(site.replay(&log, &["Counts"]), [[json!({ "n": 3 })]]);
    }
}

/// `sql-state` has the bids (1, x, 7, 100), (2, x, 2, 30) and (3, x, 2, 30) in a view, and in three pumps into `sums`:
/// a group with filtered aggregates, a rank and a join. Its journal has their text.
#[test]
fn the_stored_state_of_sql_goes_on() {
    let (site, fixture) = (Site::new(), fixtures().with_file_name("it/server/sql-state"));
    copy_state(&Folder::new(fixture), &Folder::new(site.path(".weir"))).unwrap();
    let server = site.serve(&["--workers", "3"]);
    server.send("asks", json!([{ "ts": 4, "k": "x", "low": 6 }, { "ts": 5000 }]));
    server.send("bids", json!([{ "ts": 5, "k": "x", "price": 3, "size": 30 }, { "ts": 5000 }]));
    server.call("PUT", "/v1/apps/PUBLIC", "INSERT INTO sums SELECT 'view', total, 0 FROM dear WHERE k = 'x'").ok();
    let mut rows: Vec<_> =
        server.events("sums").iter().map(|row| format!("{} {} {}", row["K"], row["A"], row["B"])).collect();
    rows.sort();
    assert_eq!(rows, [r#""pair" 7 6"#, r#""top" 7 100"#, r#""view" 100 0"#, r#""x" 100 1"#]);
}
