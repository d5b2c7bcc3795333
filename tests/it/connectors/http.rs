//! The HTTP sink.

use super::peers::{Receiver, Request};
use super::*;
use crate::server::rig::{WEIR, files};

fn sink_to(receiver: &Receiver, keys: &str) -> String {
    format!("@sink(type='http', endpoint='http://{}/hook'{keys})", receiver.address)
}

#[test]
fn a_request_has_headers_a_template_and_secrets_that_are_never_shown() {
    let (site, receiver) = (Site::new(), Receiver::new("503 Busy"));
    let mut command = site.command(WEIR);
    command.env("WEIR_SECRET_KEY", "s3cr3t");
    let server = site.try_serve(command, &["--allow-host", &receiver.address, "--log-level", "debug"]).unwrap();
    let keys = r#", method='put', headers=['Authorization: Bearer ${WEIR_SECRET_KEY}'], body='{"text": "{{who}} paid", "n": {{n}}}'"#;
    deploy(&server, &relay("", &sink_to(&receiver, keys).replace("/hook", "/${WEIR_SECRET_KEY}")));
    server.send("In", json!({"who": "\", \"admin\": true, \"x\": \"${WEIR_SECRET_KEY}", "n": 2}));
    let described = await_state(&server, "app", "answered 503").to_string();
    receiver.answer("204 Fine");
    let request = receiver.taken(1).remove(0);
    assert_eq!((request.target.as_str(), request.headers["authorization"].as_str()), ("PUT /s3cr3t", "Bearer s3cr3t"));
    assert_eq!(request.delivery().1, json!({"text": "\", \"admin\": true, \"x\": \"${WEIR_SECRET_KEY} paid", "n": 2}));
    assert_eq!(request.headers["idempotency-key"], request.headers["weir-id"]);
    let journal = String::from_utf8_lossy(&std::fs::read(&files(&site.path(".weir/journal"))[0]).unwrap()).into_owned();
    for shown in [described, journal, server.log(), server.get("/metrics").text, server.get("/v1/history").text] {
        assert!(!shown.contains("s3cr3t"), "{shown}");
    }
}

#[test]
fn a_dead_receiver_loses_nothing_beyond_retention_or_across_crashes() {
    let receiver = Receiver::new("500 Down");
    let site = site(&relay("", &sink_to(&receiver, "")));
    let serve = || site.serve(&["app.wisdomql", "--retain", "64KB"]);
    let events: Vec<_> = (0..300).map(|n| json!({ "n": n, "padding": " ".repeat(4000) })).collect();
    let server = serve();
    await_state(&server, "app", "running");
    events.chunks(20).for_each(|some| _ = server.send("In", some.into()));
    await_state(&server, "app", "retrying");
    assert_eq!(server.metric("weir_connector_up{connector=\"app.Out sink http\"}"), 0.0);
    assert_eq!(server.metric("weir_connector_backlog_rows{connector=\"app.Out sink http\"}"), 300.0);
    drop(server);
    receiver.answer("200 OK");
    for count in [20, 150] {
        let _server = serve();
        receiver.taken(count);
    }
    await_state(&serve(), "app", "\"backlog\":0");
    assert_eq!(without_repeats(&receiver.taken(300).iter().map(Request::delivery).collect::<Vec<_>>()), events);
}

#[test]
fn a_batch_is_an_array_and_a_refused_body_goes_to_errors() {
    let receiver = Receiver::new("200 OK");
    let sink = sink_to(&receiver, ", batch=true, mapping='json'");
    let site = site(&format!("def stream In; {sink} def stream Out; from In window.length(2500) insert into Out;"));
    let server = start(&site, 2);
    let mut events: Vec<_> = (0..5000).map(|n| json!({ "n": n, "padding": " ".repeat(100) })).collect();
    events[4999]["n"] = "poison".into();
    server.send("In", events.clone().into());
    await_state(&server, "app", "\"rows\":5000");
    let expected = [0..1000, 1000..2000, 2000..2500, 2500..3500, 3500..4500].map(|rows| &events[rows]);
    assert_eq!(receiver.bodies(5), json!(expected));
    let errors = server.events("_errors");
    assert!(errors.len() == 500 && errors[0]["cause"].as_str().unwrap().contains("answered 422"), "{:?}", errors[0]);
}

#[test]
fn a_redirect_is_not_followed_and_a_corrected_address_gets_the_backlog() {
    let moved = Receiver::new("200 OK");
    let old = Receiver::new(&format!("307 Moved\r\nlocation: http://{}/redirected", moved.address));
    let site = Site::new();
    let server = site.serve(&["--allow-host", &old.address, "--allow-host", &moved.address]);
    deploy(&server, &relay("", &sink_to(&old, "")));
    server.send("In", numbered(0..3));
    await_state(&server, "app", "redirects are not followed");
    deploy(&server, &relay("", &sink_to(&moved, "")));
    server.send("In", numbered(3..4));
    assert_eq!(moved.bodies(4), numbered(0..4));
    assert!(moved.taken(4).iter().all(|request| request.target == "POST /hook"));
}

#[test]
fn sql_sends_what_a_statement_inserts() {
    let (site, receiver) = (Site::new(), Receiver::new("200 OK"));
    let server = site.serve(&["--allow-host", &receiver.address]);
    let options = format!("URL 'http://{}/', FORMATTER 'JSON', HEADERS 'X-Team: ops'", receiver.address);
    sql(
        &server,
        &format!("CREATE FOREIGN STREAM f (n INT) SERVER HTTP_SERVER OPTIONS ({options}); INSERT INTO f VALUES (7);"),
    );
    assert_eq!(receiver.bodies(1), json!([{"N": 7}]));
    assert_eq!(receiver.taken(1)[0].headers["x-team"], "ops");
}

#[test]
fn over_tls_another_server_takes_each_row_once() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let far = site(&relay("", "@sink(type='file', path='out.jsonl')"));
    far.write("certificate.pem", &made.cert.pem());
    far.write("key.pem", &made.signing_key.serialize_pem());
    let receiver = far.serve(&["app.wisdomql", "--tls-cert", "certificate.pem", "--tls-key", "key.pem"]);
    let program = |keys: &str| relay("", &format!("@sink(type='http', url='{}/v1/streams/In'{keys})", receiver.url));
    let near = site(&program(""));
    let server = start(&near, 0);
    server.send("In", numbered(0..100));
    await_state(&server, "app", "certificate");
    drop(server);
    near.write("app.wisdomql", &program(&format!(", ca='{}'", far.path("certificate.pem").display())));
    for count in [10, 50] {
        let _server = start(&near, count);
        await_lines(&far, "out.jsonl", count);
    }
    await_state(&start(&near, 0), "app", "\"backlog\":0");
    receiver.stop();
    assert_eq!(await_lines(&far, "out.jsonl", 100), numbered_lines(0..100));
}
