//! A server of several processes answers as one process does, and tells operators what they need to know.

use serde_json::{Value, json};

use super::SHOP;
use super::fleet::Fleet;
use super::postgres::Sql;
use super::rig::{Served, Site, Starting, WEIR, eventually};
use crate::cli::cluster::free_hosts;

const DATED: &str = "@config(time='ts', lateness=20, idle='never') def stream Marks; def stream Spans;
    from Marks partition by k window.tumbling(50) aggregate sum(n) as total select k, window_start, total insert into Spans;";
const EXPORTS: &str = "@export(n=1) def stream One; @export(n=2) def stream Two;";
const IMPORTS: &str = "def variable wanted = 'n == 1'; @import(subscription=$wanted) def stream Feed; def stream Fed;
    from Feed update wanted; from Feed partition by id block.sum(id) as total select id, total insert into Fed;";
const PUMPS: &str = "CREATE SCHEMA s; SET SCHEMA 's'; CREATE STREAM sales (k VARCHAR(9), n INT);
    CREATE STREAM moves (k VARCHAR(9), total BIGINT); CREATE STREAM sums (k VARCHAR(9), total BIGINT);
    CREATE TABLE skipped (k VARCHAR(9)); INSERT INTO skipped VALUES ('k1');
    CREATE MATERIALIZED VIEW best OPTIONS (least '5') AS
        SELECT k, SUM(n) AS total FROM sales WHERE n > $(least AS INT) GROUP BY k;
    CREATE PUMP moved STARTED AS INSERT INTO moves SELECT STREAM k, total FROM CHANGES(best);
    CREATE PUMP summed STARTED OPTIONS (most '90') AS INSERT INTO sums
        SELECT STREAM k, SUM(n) OVER (PARTITION BY k ROWS 3 PRECEDING) FROM sales WHERE n < $(most AS INT);";
const OUTPUTS: [&str; 6] = ["Large", "Totals", "Spans", "Fed", "MOVES", "SUMS"];

/// Uses every part of a server, with reads and refusals between the writes. Returns what the server said.
fn exercise(server: &Served) -> Vec<Value> {
    let (mut rng, mut said, mut sql) = (fastrand::Rng::with_seed(7), Vec::new(), Sql::connect(server, "").unwrap());
    for (app, program) in [("shop", SHOP), ("dated", DATED), ("from", EXPORTS), ("to", IMPORTS)] {
        server.call("PUT", &format!("/v1/apps/{app}"), program).ok();
    }
    assert!(sql.query(PUMPS).is_empty());
    let mut watcher = Sql::connect(server, "").unwrap();
    watcher.watch("SELECT STREAM k, n FROM s.sales WHERE n = 100");
    for round in 0..6 {
        // Long rows give each process a turn.
        let order = |_| format!("c{},{},{:>900}\n", rng.u8(..9), rng.u8(..99), "x");
        let orders: String = (0..90).map(order).collect();
        server.post("/v1/streams/Orders?format=csv", &format!("customer,amount,pad\n{orders}c1,none,x\n")).ok();
        server.set("least", round * 15);
        server.call("PUT", "/v1/variables/rebate", &json!({ "key": format!("c{round}"), "value": 3 }).to_string()).ok();
        said.push(server.get("/v1/variables/rebate").ok());
        let mut row = |ts| json!({ "ts": round * 100 + ts - rng.i32(0..30), "k": format!("k{}", rng.u8(..5)), "n": rng.u8(..99) });
        server.send("Marks", (0..100).step_by(3).map(&mut row).collect());
        server.send("SALES", (0..40).map(&mut row).chain([json!({ "k": "last", "n": 100 })]).collect());
        said.push(watcher.next().into());
        for (id, stream) in ["One", "Two", "Two", "One"].into_iter().enumerate() {
            server.send(stream, json!({ "id": id, "wanted": format!("n == {}", rng.u8(1..=2)) }));
        }
        server.get("/v1/apps/to").ok();
        said.push(sql.query(&format!("ALTER VIEW best SET least = '{round}0'; SELECT * FROM best")).into());
        said.push(sql.query(&format!("ALTER PUMP summed SET most = '9{round}'; SELECT * FROM skipped")).into());
        let lines =
            [json!({ "sql": "INSERT INTO s.sales VALUES ('k0', 77)" }), json!({ "set": { "wanted": "n > 0" } })];
        server.post("/v1/log", &format!("{}\n{}\n", lines[0], lines[1])).ok();
        server.post("/v1/log", r#"{"import":"Feed","subscription":"n >"}"#).assert_refused(400, "subscription");
        server.call("PUT", "/v1/apps/shop", "def stream Orders;").assert_refused(400, "would discard state");
        server.call("PUT", "/v1/apps/shop", &SHOP.replace("> $least", &format!("> $least + {round}"))).ok();
    }
    said.extend(OUTPUTS.map(|stream| server.events(stream).into()));
    said.push(server.column("_errors", "cause"));
    assert!(said.iter().all(|answer| *answer != json!([]) && !answer.is_null()), "{said:?}");
    said
}

#[test]
fn every_shape_of_cluster_answers_as_one_process_does() {
    let alone = exercise(&Site::new().serve(&["--workers", "2"]));
    for (processes, workers) in [(2, "1"), (3, "2")] {
        let site = Site::new();
        let mut fleet = Fleet::local(&site, processes, &["--workers", workers, "--checkpoint-every", "100KB"]);
        assert!(exercise(&fleet) == alone, "{processes}x{workers} differs");
        assert!(fleet.metric("weir_checkpoints_total") > 0.0 && !fleet.log().contains("broken up"), "{}", fleet.log());
        let streams = [&OUTPUTS[..], &["_errors"]].concat();
        let replayed = site.replay(&fleet.get("/v1/log").text, &streams);
        OUTPUTS.iter().zip(replayed).for_each(|(stream, rows)| assert!(fleet.events(stream) == rows, "{stream}"));

        let read = |fleet: &Fleet<'_>| {
            let view = Sql::connect(fleet, "").unwrap().query("SELECT * FROM s.best");
            (streams.iter().map(|stream| fleet.rows(stream)).collect::<Vec<_>>(), fleet.get("/v1/history").text, view)
        };
        let before = read(&fleet);
        fleet.kill(1);
        fleet.await_health(503);
        assert!(read(&fleet) == before, "the loss of a process has changed what is read");
        fleet.revive(1);
        fleet.await_health(200);
        assert!(read(&fleet) == before, "the return of a process has changed what is read");
    }
}

#[test]
fn a_helper_points_to_process_0_and_takes_none_of_its_ports() {
    let (site, listen) = (Site::new(), free_hosts(1));
    let mut fleet = Fleet::local(&site, 2, &["--workers", "1", "--listen", &listen]);
    let (url, helper) = (format!("http://{listen}"), fleet.processes[1].client.clone());
    assert_eq!(fleet.url, url);
    let health = eventually(|| Some(helper.get("/healthz")).filter(|reply| reply.status == 200)).ok();
    assert_eq!(health, json!({ "status": "ok", "process": 1, "server": url }));
    assert_eq!(helper.get("/v1/apps").ok(), fleet.get("/v1/apps").ok());
    let told = site.weir(&["get", "--server", &helper.url]);
    assert!(String::from_utf8_lossy(&told.stderr).contains(&format!("clients use process 0, at {url}")));

    fleet.kill(0);
    eventually(|| Some(helper.get("/healthz")).filter(|reply| reply.status == 503)).assert_refused(503, "process 0");
    assert_eq!(helper.metric("weir_cluster_up"), 0.0);
    fleet.processes.pop().unwrap().stop();
}

#[test]
fn a_process_that_does_not_fit_is_named_and_the_server_waits_for_one_that_does() {
    let (site, hosts) = (Site::new(), free_hosts(2));
    site.write("shop.wisdomql", SHOP);
    site.write("other.wisdomql", EXPORTS);
    let place = |process| ["--hosts", &hosts, "--process", process];
    let server = site.serve(&[&place("0")[..], &["shop.wisdomql", "--workers", "1"]].concat());
    server.post("/v1/streams/Orders", "{}").assert_refused(503, "waiting for process 1");
    assert_eq!(server.value("least"), 10);
    let helper = |flags: &[&str]| Starting::new(site.command(WEIR), &[&place("1"), flags].concat());
    for (flags, cause) in
        [(&["--workers", "2"][..], "same --workers"), (&["other.wisdomql", "--workers", "1"], "programs")]
    {
        let (status, log) = helper(flags).listening().err().unwrap();
        assert!(status == 2 && log.contains(cause), "{log}");
        eventually(|| server.get("/healthz").text.contains(cause).then_some(()));
    }
    let _helper = helper(&["--workers", "1"]).listening().unwrap();
    eventually(|| (server.post("/v1/streams/Orders", r#"{"amount":11}"#).status == 200).then_some(()));
    assert_eq!(server.column("Large", "amount"), json!([11]));
    server.stop();
}

#[test]
fn a_streaming_query_ends_with_the_cluster_and_its_session_goes_on() {
    let site = Site::new();
    let mut fleet = Fleet::local(&site, 2, &["--workers", "1"]);
    let mut sql = Sql::connect(&fleet, "").unwrap();
    assert!(sql.query("ALTER SESSION SET v = '1'; CREATE STREAM r (n INT)").is_empty());
    sql.watch("SELECT STREAM n FROM r");
    fleet.kill(1);
    assert_eq!(sql.rest(), ["57000"]);
    fleet.revive(1);
    fleet.await_health(200);
    sql.watch("SELECT STREAM n + $(v AS INT) FROM r");
    fleet.send("R", json!({ "n": 4 }));
    assert_eq!(sql.next().unwrap(), "5");
}
