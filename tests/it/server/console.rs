//! The console's routes and the demo. `tests/console` works the page itself in a browser.

use std::path::Path;

use serde_json::{Value, json};

use super::rig::{Site, WEIR, eventually, files};
use super::shop;

fn orders(amounts: std::ops::Range<i64>) -> Value {
    amounts.map(|amount| json!({ "amount": amount, "customer": "ann" })).collect()
}

#[test]
fn the_files_of_the_page_need_no_token_and_its_data_does() {
    let (_site, server) = shop(&["--token=sesame"]);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/server/console/page");
    let all = files(&folder).into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    for path in all {
        let name = path.strip_prefix(&folder).unwrap().display();
        assert_eq!(server.get(&format!("/console/{name}")).text, std::fs::read_to_string(&path).unwrap());
    }
    assert!(server.get("/").text.starts_with("<!doctype html>"));
    for path in ["/v1/console/status", "/v1/console/variables", "/console/other.js"] {
        server.get(path).assert_refused(401, "token");
    }
}

#[test]
fn a_preview_gives_what_the_value_would_have_done_and_changes_nothing() {
    for workers in ["--workers=1", "--workers=2", "--workers=3"] {
        let (_site, server) = shop(&[workers]);
        server.send("Orders", orders(1..21));
        server.set("least", 18);
        server.send("Orders", orders(1..21));
        let preview = |value: Value| {
            server
                .post("/v1/console/preview", &json!({ "value": { "name": "shop.least", "value": value } }).to_string())
        };
        let report = preview(15.into()).ok();
        assert_eq!([&report["before"]["Large"], &report["after"]["Large"]], [12, 10]);
        assert_eq!([&report["gained"], &report["lost"]], [3, 5]);
        preview("many".into()).assert_refused(400, "least");
        server.post("/v1/console/preview", r#"{"terms":{"undeploy":"shop"}}"#).assert_refused(400, "`import` or");
        assert_eq!(server.value("least"), 18);
    }
}

#[test]
fn only_the_newest_rows_are_given_and_a_long_one_is_cut() {
    let (_site, server) = shop(&[]);
    server.send("Orders", orders(0..300));
    server.send("Orders", json!({ "amount": 300, "note": "é".repeat(10_000) }));
    let reply = server.get("/v1/console/rows?stream=Large").ok();
    let rows = reply["rows"].as_array().unwrap();
    assert_eq!((&reply["total"], rows.len()), (&json!(290), 100));
    assert_eq!(rows[0]["text"], r#"{"amount":201,"customer":"ann"}"#);
    assert_eq!([&rows[98]["whole"], &rows[99]["whole"]], [true, false]);
}

#[test]
fn sql_runs_whole_or_not_at_all_and_queries_are_not_journaled() {
    let (site, server) = shop(&[]);
    let run = |text: &str| server.post("/v1/console/sql", text);
    run("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1); SELECT m FROM t").assert_refused(400, "column");
    server.post("/v1/console/check?language=sql", "CREATE TABLE t (n INTEGER)").ok();
    run("CREATE TABLE t (n INTEGER); CREATE STREAM s (n INTEGER); INSERT INTO t VALUES (7)").ok();
    let reply = run("SELECT n FROM t").ok();
    assert_eq!((&reply["position"], &reply["replies"][0]["rows"]), (&Value::Null, &json!([[7]])));
    run("SELECT STREAM * FROM s").assert_refused(400, "no end");
    run("CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) AS n FROM s; SUBSCRIBE v").assert_refused(400, "no end");
    run("BEGIN").assert_refused(400, "COMMIT");
    run("CREATE FOREIGN STREAM f (n INTEGER) SERVER FILE_SERVER OPTIONS (path 'f.csv'); INSERT INTO f VALUES (1)")
        .assert_refused(403, "--allow-folder");
    let listing =
        "CREATE FOREIGN STREAM f (n INTEGER) SERVER FILE_SERVER OPTIONS (directory '.', filename_pattern 'x')";
    server.post("/v1/console/check?language=sql", listing).assert_refused(400, "only for scripts");
    assert!(!site.path("f.csv").exists());
    run("INSERT INTO s SELECT n FROM t").ok();
    site.assert_replays(&server, &["PUBLIC.S"]);
}

#[test]
fn the_demo_feeds_its_apps_and_leaves_nothing_behind() {
    let site = Site::new();
    let mut command = site.command(WEIR);
    command.env("TMPDIR", site.0.path());
    let server = site.try_serve(command, &["--demo"]).map_err(|(_, log)| log).unwrap();
    for stream in ["river.Floods", "river.Surges", "river.Levels", "rescue.Callouts", "TOWNS.WARNINGS", "_errors"] {
        eventually(|| server.rows(stream).pop());
    }
    assert!(server.log().contains(&format!("open {}/ in a browser", server.url)));
    server.stop();
    assert_eq!(files(site.0.path()), Vec::<std::path::PathBuf>::new());
}

#[test]
fn the_demo_keeps_its_own_state_folder_and_refuses_another() {
    let (site, server) = shop(&[]);
    server.stop();
    let (status, log) = site.refuse(&["--demo", "--state=.weir"]);
    assert!(status == 2 && log.contains("has apps of its own"), "{log}");
    let server = site.serve(&["--demo", "--state=kept"]);
    server.set("flood_cm", 280);
    server.stop();
    assert_eq!(site.serve(&["--demo", "--state=kept"]).value("flood_cm"), 280);
}
