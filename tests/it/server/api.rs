//! The routes.

use std::io::BufRead;

use serde_json::{Value, json};

use super::rig::{Site, json_lines};
use super::{SHOP, shop};

const ORDERS: &str = "/v1/apps/shop/streams/Orders";

fn order(amount: i64) -> Value {
    json!({ "customer": "ann", "amount": amount })
}

#[test]
fn a_change_applies_to_the_events_after_its_position() {
    for workers in ["1", "2", "3"] {
        let (site, server) = shop(&["--workers", workers]);
        let before = server.send("Orders", json!([order(5), order(15), order(25)]));
        let change = server.call("PUT", "/v1/apps/shop/variables/least", r#"{"value":20}"#).ok();
        let after = server.send("Orders", json!([order(15), order(26)]));
        let position = |receipt: &Value| receipt["position"].as_u64().unwrap();
        assert_eq!((position(&change), position(&after)), (position(&before) + 1, position(&before) + 3));
        let row = |position, amount| json!({ "position": position, "event": order(amount) });
        let rows = [row(position(&before) - 1, 15), row(position(&before), 25), row(position(&after), 26)];
        assert_eq!(server.rows("Large"), rows);
        let later = server.get(&format!("/v1/apps/shop/streams/Large?after={}&limit=1", position(&before) - 1));
        assert_eq!(json_lines(&later.text), rows[1..2]);
        site.assert_replays(&server, &["Large", "Totals"]);
    }
}

#[test]
fn a_body_in_another_form_is_told_so() {
    let (_site, server) = shop(&[]);
    let rows = "amount\n17\n";
    assert_eq!(server.with("content-type", "application/vnd.ms-excel").post(ORDERS, rows).ok()["events"], 1);
    assert!(server.post(ORDERS, rows).text.contains("?format=csv"));
    assert!(server.with("content-type", "multipart/form-data; boundary=x").post(ORDERS, "--x").text.contains("a form"));
}

#[test]
fn events_come_as_an_object_an_array_lines_or_csv() {
    let (site, server) = shop(&[]);
    server.post(ORDERS, "{\n  \"amount\": 11,\n  \"id\": 123456789012345678901234567890\n}").ok();
    server.post(ORDERS, r#"[{"amount":12.0,"note":null},{"amount":13,"tags":["a\nb"]}]"#).ok();
    server.post(ORDERS, "{\"amount\":14}\r\n{\"amount\":15}").ok();
    server.with("content-type", "application/x-ndjson").post(ORDERS, "{\"amount\":16}\n").ok();
    let receipt = server.with("content-type", "text/csv; charset=utf-8").post(ORDERS, "amount,note\n17,\"a,b\"\n18,\n");
    assert_eq!(receipt.ok()["events"], 2);
    assert_eq!(server.post(ORDERS, "[]").ok()["events"], 0);
    assert_eq!(server.column("Large", "amount"), json!([11, 12.0, 13, 14, 15, 16, 17, 18]));
    assert!(server.get("/v1/log").text.contains("123456789012345678901234567890"));
    site.assert_replays(&server, &["Large"]);
}

#[test]
fn a_request_applies_whole_or_not_at_all() {
    let (site, server) = shop(&[]);
    let event = r#"{"stream":"Orders","event":{"amount":99}}"#;
    let other = json!({ "deploy": "def stream In; def variable v = 1;", "app": "other" });
    server.post(ORDERS, "{\"amount\":99}\n{\"amount\":").assert_refused(400, "line 2");
    for (bad, cause) in [
        (r#"{"set":{"leest":1}}"#, "leest"),
        (r#"{"stream":"Nowhere","event":{}}"#, "Nowhere"),
        (r#"{"set":{"least":1},"at":5}"#, "past"),
        (r#"{"deploy":"from","app":"x"}"#, "expected"),
        (r#"{"sql":"CREATE STREAM s (a INT); DROP PUMP nope"}"#, "NOPE"),
        (r#"{"undeploy":"nope"}"#, "nope"),
        (r#"{"time":99999999999999}"#, "ahead"),
        (r#"{"end":true}"#, "no end"),
        ("nonsense", "not a log line"),
        (r#"{"undeploy":"a","at":5}"#, "only in a line with `set` or `unset`"),
    ] {
        for before in [String::new(), format!("{event}\n{{\"set\":{{\"least\":0}}}}\n"), format!("{event}\n{other}\n")]
        {
            server.post("/v1/log", &format!("{before}{bad}\n")).assert_refused(400, cause);
        }
    }
    assert_eq!((server.value("least"), server.rows("Orders").len(), server.rows("_errors").len()), (json!(10), 0, 0));
    assert_eq!(server.get("/v1/apps").ok(), json!([{ "name": "shop", "language": "wisdom" }]));
    let body =
        format!("{other}\n{}\n{}\n{event}", json!({"set": {"v": 2}}), json!({"stream": "In", "event": {"a": 1}}));
    server.post("/v1/log", &body).ok();
    assert_eq!((server.value("other.v"), server.rows("In").len()), (json!(2), 1));
    site.assert_replays(&server, &["Large"]);
}

#[test]
fn an_idempotency_key_applies_once_even_across_restarts() {
    let (site, mut server) = shop(&[]);
    let line = r#"{"stream":"Orders","event":{"amount":50}}"#;
    let first = server.with("idempotency-key", "k1").post("/v1/log", line).ok();
    for clean in [false, true] {
        if clean {
            server.stop()
        } else {
            drop(server)
        }
        server = site.serve(&[]);
        let again = server.with("idempotency-key", "k1").post("/v1/log", line).ok();
        assert_eq!((&again["position"], &again["repeated"]), (&first["position"], &json!(true)));
    }
    server
        .with("idempotency-key", "k1")
        .post("/v1/log", r#"{"set":{"least":1}}"#)
        .assert_refused(409, "another request");
    assert_eq!(server.rows("Large").len(), 1);
}

#[test]
fn variables_have_keys_types_times_and_a_history() {
    let (_site, server) = shop(&[]);
    let put =
        |name: &str, body: Value| server.call("PUT", &format!("/v1/apps/shop/variables/{name}"), &body.to_string());
    put("least", json!({ "value": "20" })).assert_refused(400, "force");
    put("least", json!({ "vaule": 1 })).assert_refused(400, "vaule");
    put("leest", json!({ "value": 1 })).assert_refused(404, "least");
    put("least", json!({ "value": 1, "at": "2001-01-01T00:00:00Z" })).assert_refused(400, "past");
    let set = put("least", json!({ "value": 20, "by": "ann", "reason": "noise" })).ok();
    put("least", json!({ "value": "x", "force": true })).ok();
    assert_eq!(put("least", json!({ "value": "y", "at": 4e12 as i64 })).ok()["time"], 4e12 as i64);
    let least = server.get("/v1/apps/shop/variables/least").ok();
    assert_eq!((&least["value"], &least["scheduled"]), (&json!("x"), &json!([{ "at": 4e12 as i64, "value": "y" }])));
    put("rebate", json!({ "value": 3, "key": 7 })).ok();
    assert_eq!((server.value("rebate?key=7"), server.value("rebate?key=8")), (json!(3), json!(0)));
    assert_eq!(server.get("/v1/variables/rebate").ok()["keys"], json!({ "7": 3 }));
    server.call("DELETE", "/v1/variables/rebate?key=7", "").ok();
    assert_eq!(server.value("rebate?key=7"), 0);

    let history = server.get("/v1/apps/shop/variables/least/history").ok();
    let [first, _, last] = &history.as_array().unwrap()[..] else { panic!("{history}") };
    assert_eq!(
        [&first["position"], &first["by"], &first["reason"]],
        [&set["position"], &json!("ann"), &json!("noise")]
    );
    assert!(first["origin"].as_str().unwrap().starts_with("http 127.0.0.1:") && last["at"] == 4e12 as i64);
    let all = server.get("/v1/history").ok();
    let kinds: Vec<_> = all.as_array().unwrap().iter().map(|change| &change["change"]).collect();
    assert_eq!(kinds, ["deploy", "set", "set", "set", "set", "unset"]);
}

#[test]
fn the_history_has_the_changes_that_queries_make() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.call("PUT", "/v1/apps/a", "def stream In; def variable v = 0; from In update v;").ok();
    let receipt = server.send("In", json!({ "v": 4 }));
    let expected =
        json!([{ "position": receipt["position"], "change": "set", "variable": "a.v", "value": 4, "origin": "query" }]);
    assert_eq!(server.get("/v1/apps/a/variables/v/history").ok(), expected);
}

#[test]
fn a_follower_gets_rows_as_lines_or_as_server_sent_events() {
    let (_site, server) = shop(&[]);
    server.send("Orders", order(11));
    let mut lines = server.open("GET", "/v1/streams/Large?follow=true&after=now", "").unwrap().1.lines();
    let events = server.with("accept", "text/event-stream").with("last-event-id", "0");
    let mut events = events.open("GET", "/v1/streams/Large?follow=true", "").unwrap().1.lines();
    for (id, amount) in [(1, 12), (2, 13)] {
        let row = json!({ "position": server.send("Orders", order(amount))["position"], "event": order(amount) });
        assert_eq!(lines.next().unwrap().unwrap(), row.to_string());
        let event: Vec<_> = events.by_ref().take(3).map(Result::unwrap).collect();
        assert_eq!(event, [format!("id: {id}"), format!("data: {row}"), String::new()]);
    }
    server.stop();
    assert!(lines.next().is_none());
}

#[test]
fn apps_are_deployed_replaced_described_and_removed() {
    let site = Site::new();
    let server = site.serve(&[]);
    let mistake = server.call("PUT", "/v1/apps/shop", "def stream In;\nfrom Inn insert into In;");
    mistake.assert_refused(400, r#""line":2"#);
    server.call("PUT", "/v1/apps/shop", SHOP).ok();
    server.send("Orders", order(30));
    server.set("least", 25);
    let stateless = "def stream Orders; def variable least = 1;";
    server.call("PUT", "/v1/apps/shop", stateless).assert_refused(400, "discard state");
    let after_an_event =
        format!("{}\n{}", json!({"stream": "Orders", "event": order(1)}), json!({"deploy": stateless, "app": "shop"}));
    server.post("/v1/log", &after_an_event).assert_refused(400, "discard state");
    server.call("PUT", "/v1/apps/shop", &SHOP.replace("amount > ", "amount >= ")).ok();
    server.send("Orders", order(25));
    assert_eq!(server.column("Totals", "total"), json!([30, 55]));
    let shop = server.get("/v1/apps/shop").ok();
    assert_eq!(
        [&shop["streams"][1], &shop["variables"][0]["value"]],
        [&json!({ "name": "Large", "rows": 2 }), &json!(25)]
    );
    site.assert_replays(&server, &["Large", "Totals"]);
    server.call("DELETE", "/v1/apps/shop", "").ok();
    server.get("/v1/apps/shop").assert_refused(404, "no app");
    server.post(ORDERS, "{}").assert_refused(404, "no app");
}

#[test]
fn pump_options_are_variables_and_sessions_replay() {
    let site = Site::new();
    let server = site.serve(&[]);
    let script = "CREATE SCHEMA s; SET SCHEMA 's'; CREATE STREAM ticks (price INT); CREATE STREAM high (price INT);
        CREATE PUMP p STARTED OPTIONS (cutoff '5') AS INSERT INTO high SELECT STREAM price FROM ticks WHERE price > $(cutoff AS INT);";
    server.call("PUT", "/v1/apps/s", script).ok();
    server.post("/v1/apps/s/streams/ticks", r#"[{"price":6},{"price":1}]"#).ok();
    server.call("PUT", "/v1/apps/s/variables/p.cutoff", r#"{"value":"x"}"#).assert_refused(400, "x");
    server.call("PUT", "/v1/apps/s/variables/p.cutoff", r#"{"value":7}"#).ok();
    server.send("ticks", json!([{ "price": 6 }, { "price": 8 }]));
    let in_session = json!({ "sql": "ALTER PUMP s.p SET cutoff = '0'; INSERT INTO s.ticks VALUES ($1)", "session": "c1", "parameters": ["2"] });
    server.post("/v1/log", &format!("{in_session}\n{}", json!({ "session": "c1", "close": true }))).ok();
    assert_eq!((server.column("high", "PRICE"), server.value("cutoff")), (json!([6, 8, 2]), json!("0")));
    let history = server.get("/v1/variables/p.cutoff/history").ok();
    assert_eq!(history.as_array().unwrap().iter().map(|change| &change["value"]).collect::<Vec<_>>(), ["5", "7", "0"]);
    site.assert_replays(&server, &["high"]);
}

#[test]
fn wisdoms_service_routes_work() {
    let site = Site::new();
    site.write(
        "app.wisdomql",
        "@app(name='heat', version='2.1.0')
        @source(type='http', mapping='json', endpoint='readings') def stream In; def stream Out;
        @config(trainable=true, minimum=0, maximum=50, step=1) def variable hot = 30;
        from In filter temp > $hot insert into Out;",
    );
    let mut server = site.serve(&["app.wisdomql"]);
    for (endpoint, body) in
        [("readings", r#"{"temp":25}"#), ("_ThresholdStream", r#"{"hot":20}"#), ("readings", r#"{"temp":26}"#)]
    {
        assert_eq!(server.post(&format!("/WisdomApp/{endpoint}"), body).status, 202);
    }
    server.post("/WisdomApp/readings", "{").assert_refused(400, "line 1");
    server.post("/WisdomApp/Out", "{}").assert_refused(404, "endpoint");
    assert_eq!(server.events("Out"), [json!({ "temp": 26 })]);
    let info = server.get("/WisdomApp/admin/info").ok();
    assert_eq!([&info["name"], &info["version"]], ["heat", "2.1.0"]);
    assert!(server.url.ends_with(&format!(":{}", info["port"])) && info["running"] == true);
    server.post("/WisdomApp/admin/shutdown", "").ok();
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn the_client_commands_drive_a_server() {
    let site = Site::new();
    let server = site.serve(&[]);
    site.write("shop.wisdomql", &format!("{SHOP} def variable label = 'a';"));
    let client = |arguments: &[&str]| {
        let output = site.weir(&[arguments, &["--server", &server.url]].concat());
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(client(&["deploy", "shop.wisdomql"]).0, 0);
    for assignment in
        [&["shop.least=20", "--by", "Zoë", "--reason", "noise"][..], &["rebate=2", "--key", "a/b c"], &["label=7"]]
    {
        assert_eq!(client(&[&["set"], assignment].concat()).0, 0);
    }
    let (status, message) = client(&["set", "least=2O"]);
    assert!(status == 2 && message.contains("force"), "{message}");
    assert_eq!(client(&["get", "rebate", "--key", "a/b c"]), (0, "2\n".into()));
    assert_eq!(client(&["get"]).1, "shop.least=20\nshop.rebate=0\nshop.label=\"7\"\n");
    assert!(client(&["get", "least", "--history"]).1.contains(r#""by":"Zoë","reason":"noise""#));
    server.send("Orders", json!([order(21), order(22)]));
    assert_eq!(json_lines(&client(&["tail", "shop.Large", "--limit", "2"]).1), server.rows("Large"));
    assert_eq!(client(&["deploy", "--remove", "shop"]).0, 0);
    assert_eq!(client(&["tail", "Large"]).0, 2);
}

#[test]
fn a_sql_schema_is_deployed_and_removed_like_any_app() {
    let (_site, server) = shop(&[]);
    let script = "/* Levels. */ CREATE SCHEMA river; SET SCHEMA 'river'; CREATE STREAM levels (cm INT)";
    for (app, warnings) in [("river", 0), ("lake", 1)] {
        let receipt = server.call("PUT", &format!("/v1/apps/{app}"), script).ok();
        assert_eq!(receipt["warnings"].as_array().map_or(0, Vec::len), warnings);
        server.call("DELETE", "/v1/apps/river", "").ok();
        server.get("/v1/apps/river").assert_refused(404, "no app");
    }
}

#[test]
fn every_route_in_the_openapi_document_is_served() {
    let (_site, server) = shop(&[]);
    let document = server.get("/openapi.json").ok();
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > 15);
    for (path, item) in paths.iter().filter(|(path, _)| !path.ends_with("shutdown")) {
        for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let reply = server.call(&method.to_uppercase(), &path.replace(['{', '}'], ""), "");
            assert!(reply.status != 405 && !reply.text.contains("no such route"), "{method} {path}: {reply:?}");
        }
    }
}
