//! MQTT, against mosquitto and its clients.

use super::peers::Relay;
use super::*;
use crate::server::rig::WEIR;

fn mosquitto(program: &str, topic: &str, arguments: &[&str], input: &str) -> String {
    let url = format!("mqtt://{}/{topic}", broker("TEST_MQTT"));
    client(program, &[&["-L", &url, "-V", "5", "-q", "1"], arguments].concat(), input)
}

fn publish(topic: &str, lines: &str) {
    mosquitto("mosquitto_pub", topic, &["-l"], lines);
}

/// Listens in a session that the broker keeps between calls.
fn subscribe(topic: &str, arguments: &[&str]) -> String {
    mosquitto("mosquitto_sub", topic, &[&["-c", "-i", topic, "-F", "%P %p", "-W", "60"], arguments].concat(), "")
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn a_source_gets_what_was_published_while_it_was_away() {
    let (topic, door) = (new_topic(), Relay::to(&broker("TEST_MQTT")));
    let site = site(&relay(&format!("@source(type='mqtt', broker='{}', topic='{topic}/+')", door.address), ""));
    let (server, topic) = (start(&site, 0), format!("{topic}/a"));
    await_state(&server, "app", "running");
    publish(&topic, &format!("nonsense\n{}", numbered_lines(0..1500)));
    await_events(&server, "Out", 1500);
    door.cut();
    await_state(&server, "app", "retrying");
    publish(&topic, &numbered_lines(1500..1600));
    door.mend();
    await_events(&server, "Out", 1600);
    drop(server);
    publish(&topic, &numbered_lines(1600..1700));
    let server = start(&site, 1);
    let events = eventually(|| Some(server.events("Out")).filter(|events| events.last() == Some(&json!({"n": 1699}))));
    let once = without_repeats(&events.into_iter().map(|event| (event.to_string(), event)).collect::<Vec<_>>());
    assert_eq!(Value::from(once), numbered(0..1700));
    assert!(server.column("_errors", "cause")[0].as_str().unwrap().starts_with(&topic));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn a_sink_waits_for_its_broker_and_names_each_row() {
    let (topic, door) = (new_topic(), Relay::to(&broker("TEST_MQTT")));
    subscribe(&topic, &["-E"]);
    let site = site(&relay("", &format!("@sink(type='mqtt', broker='mqtt://{}', topic='{topic}')", door.address)));
    let server = start(&site, 0);
    await_state(&server, "app", "running");
    door.cut();
    await_state(&server, "app", "retrying");
    server.send("In", json!({ "large": "x".repeat(200_000) }));
    server.send("In", numbered(0..2500));
    drop(server);
    door.mend();
    let server = start(&site, 1);
    assert_eq!(Value::from(without_repeats(&deliveries(&subscribe(&topic, &["-C", "2500"])))), numbered(0..2500));
    assert!(server.column("_errors", "cause")[0].as_str().unwrap().contains("larger than the broker allows"));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn sql_logs_in_over_tls() {
    let (topic, site) = (new_topic(), Site::new());
    let options = format!(
        "BROKER 'mqtts://{}', TOPIC '{topic}', CA '{}', USERNAME 'tester', PASSWORD '${{PASSWORD}}'",
        broker("TEST_MQTTS"),
        broker("TEST_MQTT_CA")
    );
    site.write(
        "echo.sql",
        &format!(
            "CREATE FOREIGN STREAM src (n INT) SERVER MQTT_SERVER OPTIONS ({options});
        CREATE FOREIGN STREAM dst (n INT) SERVER MQTT_SERVER OPTIONS ({options});
        CREATE PUMP p STARTED AS INSERT INTO dst SELECT STREAM n + 1 FROM src WHERE n < 3;"
        ),
    );
    let serve = |password: &str| {
        let mut command = site.command(WEIR);
        command.env("PASSWORD", password);
        site.try_serve(command, &["echo.sql"]).unwrap()
    };
    await_state(&serve("wrong"), "PUBLIC", "NotAuthorized");
    let server = serve(&broker("TEST_MQTT_PASSWORD"));
    await_state(&server, "PUBLIC", "running");
    publish(&topic, &numbered_lines(0..1));
    assert_eq!(await_events(&server, "DST", 3), json!([{"N": 1}, {"N": 2}, {"N": 3}]));
}
