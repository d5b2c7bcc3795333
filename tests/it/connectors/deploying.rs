//! What is refused at deployment, and how connectors come and go.

use std::process::Stdio;

use super::peers::Receiver;
use super::*;
use crate::server::rig::WEIR;

#[test]
fn what_cannot_work_is_refused_by_name() {
    let (site, peer) = (Site::new(), Receiver::new("200 OK"));
    let server = site.serve(&["--allow-folder", ".", "--allow-host", &peer.address]);
    let cases = [
        ("@source(type='grpc', port=1)", "no source of type `grpc`"),
        ("@sink(type='kafak')", "did you mean `kafka`"),
        ("@source(type='console')", "no source of type `console`"),
        ("@source(type='file', path='a.jsonl', folow=true)", "no key `folow`"),
        ("@source(type='file', path='a')", "does not show the format"),
        ("@source(type='file', path='a.parquet', follow=true)", "`follow` needs"),
        ("@source(type='http', mapping='xml')", "`mapping` is json"),
        ("@sink(type='file', path='a.parquet')", "rows can be added to"),
        ("@sink(type='file', path='a.csv.gz')", "rows can be added to"),
        ("@sink(type='http')", "`endpoint` is missing"),
        ("@sink(type='http', endpoint='ftp://PEER/')", "not an http or https URL"),
        ("@sink(type='http', endpoint='http://me:pw@PEER/')", "holds a login"),
        ("@sink(type='http', endpoint='http://PEER/', headers='Authorization: Bearer pw')", "would be stored"),
        ("@sink(type='http', endpoint='http://PEER/', headers=['X-Auth-Token: 0123abcd'])", "would be stored"),
        ("@sink(type='http', endpoint='http://PEER/?token=0123abcd')", "would be stored"),
        ("@sink(type='http', endpoint='http://PEER/', batch='yes')", "`batch` is true or false"),
        ("@sink(type='http', endpoint='http://PEER/', batch=$v)", "cannot follow a variable"),
        ("@sink(type='http', endpoint='http://PEER/', headers='Host: x')", "weir sets it"),
        ("@sink(type='http', endpoint='http://PEER/', headers='X: ${HOME}')", "may not read `HOME`"),
        ("@sink(type='http', endpoint='http://PEER/', headers='X: ${WEIR_SECRET_NO}')", "has no `WEIR_SECRET_NO`"),
        ("@sink(type='http', endpoint='http://PEER/', body='hi {{n}}')", "`body` is not JSON"),
        ("@sink(type='kafka')", "`bootstrap` is missing"),
        ("@sink(type='kafka', bootstrap='PEER', topic='a b')", "`topic` is `a b`"),
        ("@source(type='kafka', bootstrap='PEER', partitions='two')", "not a list of partitions"),
        ("@source(type='kafka', bootstrap='PEER', username='u', password='p')", "put it in the environment"),
        ("@sink(type='mqtt', broker='PEER', topic='a/#')", "the name of one topic"),
        ("@source(type='mqtt', broker='PEER', topic='a/#/b')", "a topic filter"),
        ("@source(type='mqtt', broker='PEER', topic='a', ca='none.pem')", "no file of PEM certificates"),
    ];
    for (annotation, cause) in cases {
        let program = format!("def variable v = true; {} def stream S;", annotation.replace("PEER", &peer.address));
        server.call("PUT", "/v1/apps/app", &program).assert_refused(400, cause);
    }
    let script = "CREATE FOREIGN STREAM f (n INT) SERVER MQTT_SERVER OPTIONS (TOPIC 'a'); INSERT INTO f VALUES (1);";
    server.post("/v1/log", &json!({ "sql": script }).to_string()).assert_refused(400, "`broker` is missing");
    let script = "CREATE FOREIGN STREAM f (n INT) SERVER MQTT_SERVER OPTIONS (PASSWORD 'p')";
    server.post("/v1/log", &json!({ "sql": script }).to_string()).assert_refused(400, "would be stored");
    let script = "CREATE FOREIGN STREAM f (n INT) SERVER HTTP_SERVER OPTIONS (HEADERS 'Authorization: 0123abcd')";
    let in_session = json!({ "sql": script, "session": "s" }).to_string();
    server.post("/v1/log", &in_session).assert_refused(400, "would be stored");
    assert_eq!(server.get("/v1/apps").ok(), json!([]));
    assert!(!server.get("/v1/log").text.contains("0123abcd"));
}

#[test]
fn a_program_on_the_command_line_is_checked_too() {
    let (status, log) = site(&relay("@source(type='grpc')", "")).refuse(&["app.wisdomql"]);
    assert!(status == 2 && log.contains("`grpc`"), "{status} {log}");
}

#[test]
fn a_program_from_the_network_reaches_only_what_is_allowed() {
    let (site, peer) = (Site::new(), Receiver::new("200 OK"));
    std::fs::create_dir(site.path("open")).unwrap();
    site.write("private.jsonl", "{\"private\":true}\n");
    let server = site.serve(&["--allow-folder", "open"]);
    for annotation in [
        "@source(type='file', path='../private.jsonl')",
        "@sink(type='file', path='../out.jsonl')",
        "@sink(type='http', endpoint='http://PEER/')",
        "@sink(type='kafka', bootstrap='PEER')",
        "@source(type='mqtt', broker='mqtt://PEER', topic='a')",
    ] {
        let program = relay(&annotation.replace("PEER", &peer.address), "");
        server.call("PUT", "/v1/apps/app", &program).assert_refused(403, "start the server with --allow-");
    }
    deploy(&server, &relay("@source(type='file', path='in.jsonl')", ""));
    std::os::unix::fs::symlink("../private.jsonl", site.path("open/in.jsonl")).unwrap();
    await_state(&server, "app", "may not use the file");
    std::fs::remove_file(site.path("open/in.jsonl")).unwrap();
    site.write("open/in.jsonl", &numbered_lines(0..2));
    assert_eq!(await_events(&server, "Out", 2), numbered(0..2));
}

#[test]
fn a_replaced_sink_gives_way_at_the_position_of_the_deployment() {
    let site = Site::new();
    let server = site.serve(&["--allow-folder", "."]);
    deploy(&server, &relay("", ""));
    server.send("In", numbered(0..3));
    deploy(&server, &relay("", "@sink(type='file', path='a.jsonl')"));
    server.send("In", numbered(3..6));
    await_lines(&site, "a.jsonl", 3);
    let replacement = json!({ "deploy": relay("", "@sink(type='file', path='b.jsonl')"), "app": "app" });
    let event = |n| json!({ "stream": "In", "event": { "n": n } });
    server.post("/v1/log", &format!("{}\n{replacement}\n{}\n", event(6), event(7))).ok();
    await_lines(&site, "b.jsonl", 1);
    server.send("In", numbered(8..9));
    server.call("DELETE", "/v1/apps/app", "").ok();
    assert_eq!(await_lines(&site, "b.jsonl", 2), numbered_lines(7..9));
    assert_eq!(await_lines(&site, "a.jsonl", 4), numbered_lines(3..7));
    eventually(|| std::fs::read_dir(site.path(".weir/cursors")).unwrap().next().is_none().then_some(()));
}

#[test]
fn the_console_has_every_row_by_the_end_of_a_clean_stop() {
    let site = site(&relay("", "@sink(type='console')"));
    let mut command = site.command(WEIR);
    command.stdout(Stdio::from(std::fs::File::create(site.path("stdout")).unwrap()));
    let server = site.try_serve(command, &["app.wisdomql"]).unwrap();
    server.send("In", numbered(0..2));
    server.stop();
    let expected = "{\"stream\":\"Out\",\"event\":{\"n\":0}}\n{\"stream\":\"Out\",\"event\":{\"n\":1}}\n";
    assert_eq!(std::fs::read_to_string(site.path("stdout")).unwrap(), expected);
}
