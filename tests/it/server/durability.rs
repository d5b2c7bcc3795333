//! Restarts, damage, a full disk, retention and backups.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::rig::{Served, Site, WEIR, eventually, files, json_lines};
use super::{SHOP, shop};

fn orders(amounts: std::ops::Range<i64>) -> Value {
    amounts.map(|amount| json!({ "customer": amount % 3, "amount": amount })).collect()
}

fn last_file(site: &Site, folder: &str) -> PathBuf {
    files(&site.path(".weir").join(folder)).pop().unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

fn flip_the_middle(bytes: &mut [u8]) {
    bytes[bytes.len() / 2] ^= 1;
}

#[test]
fn a_restart_keeps_stored_values_and_deploys_only_a_changed_program() {
    let (site, server) = shop(&[]);
    let (status, message) = site.refuse(&[]);
    assert!(status == 1 && message.contains("in use"), "{message}");
    server.set("least", 20);
    server.call("PUT", "/v1/apps/shop", &format!("{SHOP} def stream Extra;")).ok();
    let position = server.send("Orders", orders(30..31))["position"].clone();
    server.stop();

    let server = site.serve(&["shop.wisdomql"]);
    assert!(server.log().contains(r#""variable":"shop.least","stored":"20","text":"10""#), "{}", server.log());
    assert_eq!((&server.get("/healthz").ok()["position"], server.rows("Extra").len()), (&position, 0));
    drop(server);

    site.write("shop.wisdomql", &SHOP.replace("= 10", "= 99").replace("amount > ", "amount >= "));
    let server = site.serve(&["shop.wisdomql", "--workers", "3"]);
    server.send("Orders", json!({ "customer": 0, "amount": 20 }));
    assert_eq!(
        (server.column("Large", "amount"), server.column("Totals", "total")),
        (json!([30, 20]), json!([30, 50]))
    );
    drop(server);

    site.write("shop.wisdomql", "def stream Orders;");
    assert!(site.refuse(&["shop.wisdomql"]).1.contains("discard state"));
    site.serve(&["shop.wisdomql", "--force"]).get("/v1/streams/Large").assert_refused(404, "Large");
}

#[test]
fn a_changed_script_changes_only_what_differs() {
    let pump = |name: &str, test: &str| {
        format!(
            "CREATE PUMP {name} STOPPED OPTIONS (cutoff '5') AS INSERT INTO high
            SELECT STREAM '{name}' AS pump, COUNT(*) OVER (ROWS 100 PRECEDING) AS n FROM ticks WHERE {test};\n"
        )
    };
    let script = |ticks: &str, pumps: &[String]| {
        let streams = format!("CREATE STREAM ticks ({ticks}); CREATE STREAM high (pump VARCHAR(9), n BIGINT);");
        format!("CREATE SCHEMA s; SET SCHEMA 's'; {streams}\n{} ALTER PUMP s.* START;", pumps.concat())
    };
    let (site, above, below) = (Site::new(), "price > $(cutoff AS INT)", "price < $(cutoff AS INT)");
    let fired = |server: &Served, price: i64| {
        let before = server.rows("high").len();
        server.send("ticks", json!({ "price": price }));
        let mut rows: Vec<_> =
            server.events("high")[before..].iter().map(|it| format!("{} {}", it["PUMP"], it["N"])).collect();
        rows.sort();
        rows.join(", ").replace('"', "")
    };
    let pumps = ["kept", "edited", "halted", "gone"].map(|name| pump(name, above));
    site.write("rules.sql", &script("price INT", &pumps));
    let server = site.serve(&["rules.sql"]);
    server.post("/v1/log", r#"{"sql":"ALTER PUMP halted STOP; ALTER PUMP edited SET cutoff = '50'"}"#).ok();
    assert_eq!(fired(&server, 9), "gone 1, kept 1");
    drop(server);

    let pumps = [pumps[0].clone(), pump("edited", below), pumps[2].clone(), pump("added", above)];
    site.write("rules.sql", &script("price INT", &pumps));
    let server = site.serve(&["rules.sql"]);
    assert!(server.log().contains("S.EDITED.CUTOFF"), "{}", server.log());
    assert_eq!(fired(&server, 9), "added 1, edited 1, kept 2");
    server.stop();

    site.write("rules.sql", &script("price BIGINT", &pumps));
    let server = site.serve(&["rules.sql"]);
    assert_eq!(fired(&server, 5_000_000_000), "added 1, kept 1");
    site.assert_replays(&server, &["high"]);
}

#[test]
fn a_torn_tail_is_cut_at_any_length() {
    let (site, server) = shop(&[]);
    server.send("Orders", orders(11..13));
    let journal = last_file(&site, "journal");
    let acknowledged = std::fs::read(&journal).unwrap().len();
    server.send("Orders", orders(13..15));
    drop(server);
    let whole = std::fs::read(&journal).unwrap();
    let torn = [1, 19, 20, 21, 90].map(|length| whole[..acknowledged + length].to_vec());
    for bytes in torn.into_iter().chain([0, 0xab].map(|byte| [&whole[..acknowledged], &[byte; 4096]].concat())) {
        std::fs::write(&journal, bytes).unwrap();
        let server = site.serve(&[]);
        assert!(server.log().contains("torn tail"));
        server.send("Orders", orders(20..21));
        assert_eq!(server.column("Large", "amount"), json!([11, 12, 20]));
    }
}

#[test]
fn other_damage_is_refused_by_name() {
    let (site, server) = shop(&[]);
    server.send("Orders", orders(0..200));
    server.stop();
    let output = files(&last_file(&site, "output")).pop().unwrap();
    let damage = [("is damaged", flip_the_middle as fn(&mut [u8])), ("version 9", |bytes| bytes[8] = 9)];
    for path in [last_file(&site, "journal"), last_file(&site, "checkpoints"), output] {
        let sound = std::fs::read(&path).unwrap();
        for (cause, change) in damage {
            edit(&path, |bytes| change(bytes));
            let (status, message) = site.refuse(&[]);
            let name = path.file_name().unwrap().to_str().unwrap();
            assert!(status == 1 && message.contains(name) && message.contains(cause), "{message}");
            std::fs::write(&path, &sound).unwrap();
        }
    }
    assert_eq!(site.serve(&[]).rows("Large").len(), 189);
    edit(&last_file(&site, "journal"), |bytes| bytes.truncate(bytes.len() / 2));
    assert!(site.refuse(&[]).1.contains("before the checkpoint"));
}

#[test]
fn a_full_disk_refuses_writes_and_loses_nothing() {
    let (site, server) = shop(&[]);
    drop(server);
    // A limit on the size of its files fails the server's writes as a full disk would.
    let mut limited = site.command("sh");
    limited.args(["-c", r#"ulimit -f 100; exec "$0" "$@""#, WEIR]);
    let server = site.try_serve(limited, &[]).ok().unwrap();
    let send = |batch: i64| server.post("/v1/streams/Orders", &orders(batch * 100..(batch + 1) * 100).to_string());
    let (full, refusal) = (1..100).map(|batch| (batch, send(batch))).find(|(_, reply)| reply.status != 200).unwrap();
    refusal.assert_refused(507, "nothing was applied");
    assert_eq!(server.get("/healthz").ok()["status"], "read-only");
    let acknowledged = Value::from_iter(100..full * 100);
    assert!(full > 2 && server.column("Large", "amount") == acknowledged);
    server.stop();
    let server = site.serve(&[]);
    assert_eq!(server.column("Large", "amount"), acknowledged);
    server.send("Orders", orders(11..12));
    site.assert_replays(&server, &["Large", "Totals"]);
}

#[test]
fn a_trimmed_log_starts_with_a_snapshot_and_replays() {
    let flags = ["--retain", "40KB"];
    let (site, mut server) = shop(&flags);
    server.set("least", 150);
    let mut batches = (0..).map(|batch| orders(batch * 200..(batch + 1) * 200));
    for _ in 0..2 {
        let checkpoints = server.metric("weir_checkpoints_total");
        eventually(|| {
            server.send("Orders", batches.next().unwrap());
            (server.metric("weir_checkpoints_total") > checkpoints + 15.0).then_some(())
        });
        drop(server);
        server = site.serve(&flags);
    }
    let log = server.get("/v1/log").text;
    assert!(log.starts_with(r#"{"snapshot":"#) && log.len() > 40_000);
    let retained = json_lines(&log).iter().filter(|line| line["event"].is_object()).count();
    let (mut totals, sent) = ([0; 3], batches.next().unwrap()[0]["amount"].as_i64().unwrap());
    let total = |amount: i64| {
        totals[amount as usize % 3] += amount;
        json!({ "customer": amount % 3, "total": totals[amount as usize % 3] })
    };
    let expected: Vec<_> = (0..sent).map(total).collect();
    assert!(retained < sent as usize / 2 && expected[sent as usize - retained..] == site.replay(&log, &["Totals"])[0]);
    let given = server.events("Totals");
    assert!(!given.is_empty() && given.len() < expected.len() && expected.ends_with(&given));
    server.get("/v1/streams/Totals?after=5").assert_refused(410, "no longer retained");
}

#[test]
fn a_cancelled_query_leaves_no_output_behind() {
    let site = Site::new();
    let server = site.serve(&["--checkpoint-every", "1"]);
    server.call("PUT", "/v1/apps/PUBLIC", "CREATE STREAM ticks (price INT)").ok();
    server.post("/v1/log", r#"{"session":"c","sql":"SELECT STREAM * FROM ticks"}"#).ok();
    server.send("ticks", json!({ "price": 1 }));
    assert!(server.get("/metrics").text.contains("_query_"));
    server.post("/v1/log", r#"{"session":"c","close":true}"#).ok();
    server.stop();
    assert!(!site.serve(&[]).get("/metrics").text.contains("_query_"));
}

#[test]
fn a_backup_of_a_running_server_restores() {
    let (site, server) = shop(&["--checkpoint-every", "4KB"]);
    let client = server.client.clone();
    server.send("Orders", orders(0..500));
    let sender =
        std::thread::spawn(
            move || while client.try_call("POST", "/v1/streams/Orders", &orders(20..40).to_string()).is_ok() {},
        );
    let backup = site.weir(&["backup", "copy"]);
    assert!(backup.status.success(), "{backup:?}");
    let original = server.rows("Totals");
    drop(server);
    sender.join().unwrap();
    assert!(String::from_utf8_lossy(&site.weir(&["restore", "copy"]).stderr).contains("not empty"));
    assert!(site.weir(&["restore", "copy", "--state", "restored"]).status.success());
    let server = site.serve(&["--state", "restored"]);
    let restored = server.rows("Totals");
    assert!(restored.len() >= 500 && restored.iter().zip(&original).all(|(a, b)| a == b));
    site.assert_replays(&server, &["Totals"]);
    edit(&files(&site.path("copy/journal"))[0], |bytes| flip_the_middle(bytes));
    assert!(
        String::from_utf8_lossy(&site.weir(&["restore", "copy", "--state", "other"]).stderr).contains("is damaged")
    );
}
