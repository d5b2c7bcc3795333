//! Kafka, against librdkafka's mock cluster, with kcat as the other client. Its topics have four partitions.

use super::peers::Relay;
use super::*;
use crate::server::fleet::Fleet;

fn kcat(topic: &str, arguments: &[&str], input: &str) -> String {
    client("kcat", &[&["-q", "-b", &broker("TEST_KAFKA"), "-t", topic], arguments].concat(), input)
}

fn produce(topic: &str, partition: u64, numbers: Range<u64>) {
    kcat(topic, &["-P", "-p", &partition.to_string()], &numbered_lines(numbers));
}

/// The lines for the records of a topic, once there are so many.
fn consume(topic: &str, format: &str, count: usize) -> String {
    eventually(|| Some(kcat(topic, &["-C", "-e", "-f", format], "")).filter(|lines| lines.lines().count() >= count))
}

fn annotation(role: &str, topic: &str, keys: &str) -> String {
    format!("@{role}(type='kafka', bootstrap='{}', topic='{topic}'{keys})", broker("TEST_KAFKA"))
}

fn sorted(events: Value) -> Value {
    let mut events = events.as_array().unwrap().clone();
    events.sort_by_key(|event| event["n"].as_u64());
    events.into()
}

/// A server that reads the partitions in its variable `parts`.
fn shard(topic: &str, parts: &str) -> (Site, Served) {
    let source = annotation("source", topic, ", partitions=$parts, takeover='5s'");
    let site = site(&relay(&format!("def variable parts = '{parts}'; {source}"), ""));
    let server = start(&site, 1);
    (site, server)
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn records_of_every_compression_and_shape_are_read() {
    let topic = new_topic();
    for (codec, first) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(200)) {
        kcat(
            &topic,
            &["-P", "-p", "0", "-X", &format!("compression.codec={codec}")],
            &numbered_lines(first..first + 200),
        );
    }
    kcat(&topic, &["-P", "-p", "0", "-D", "|"], "{\n\"n\": 1000\n}|nonsense|{broken|[{\"n\":1001},{\"n\":1002}]|");
    let site = site(&relay(&annotation("source", &topic, ""), ""));
    let server = start(&site, 0);
    assert_eq!(await_events(&server, "Out", 1003), numbered(0..1003));
    assert_eq!(server.column("_errors", "text"), json!(["nonsense", "{broken"]));
    assert_eq!(site.replay(&server.get("/v1/log").text, &["Out", "_errors"])[0], server.events("Out"));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn from_topic_to_topic_nothing_is_lost_and_repeats_can_be_dropped() {
    let (from, to) = (new_topic(), new_topic());
    let site = site(&relay(&annotation("source", &from, ""), &annotation("sink", &to, "")));
    for turn in 0..8 {
        produce(&from, turn % 4, turn * 500..turn * 500 + 500);
        let _server = start(&site, turn as usize);
        std::thread::sleep(std::time::Duration::from_millis(100 + 60 * turn));
    }
    let server = start(&site, 0);
    assert_eq!(sorted(await_events(&server, "Out", 4000)), numbered(0..4000));
    let delivered = || without_repeats(&deliveries(&consume(&to, "%h %s\n", 4000)));
    assert_eq!(eventually(|| Some(delivered()).filter(|events| events.len() >= 4000)), server.events("Out"));
    assert!(consume(&to, "%k\n", 4000).lines().all(|key| key == "Out"));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn a_key_goes_to_the_partition_that_other_producers_pick() {
    let (ours, theirs) = (new_topic(), new_topic());
    let keys: Vec<_> = (1..40).map(|length| "é7k".chars().cycle().take(length).collect::<String>()).collect();
    let site = site(&relay("", &annotation("sink", &ours, ", key='k'")));
    let server = start(&site, 0);
    server.send("In", keys.iter().map(|key| json!({ "k": key })).collect());
    let lines: String = keys.iter().map(|key| format!("{key}:x\n")).collect();
    kcat(&theirs, &["-P", "-K", ":", "-X", "partitioner=murmur2"], &lines);
    let places = |topic| {
        consume(topic, "%k %p\n", keys.len()).lines().map(String::from).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(places(&ours), places(&theirs));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn a_reassigned_partition_resumes_where_its_last_reader_stopped() {
    let topic = new_topic();
    let ((_here, first), (_there, second)) = (shard(&topic, "0-1"), shard(&topic, "2"));
    produce(&topic, 1, 0..10);
    await_events(&first, "Out", 10);
    second.set("parts", "1-2");
    await_state(&second, "app", "holds partition 1");
    produce(&topic, 1, 10..20);
    await_events(&first, "Out", 20);
    first.set("parts", "0");
    produce(&topic, 1, 20..30);
    assert_eq!(await_events(&second, "Out", 10), numbered(20..30));
    second.set("parts", "");
    first.set("parts", "all");
    first.call("PUT", "/v1/variables/parts", r#"{"value":"some"}"#).assert_refused(400, "not a list of partitions");
    produce(&topic, 1, 30..40);
    assert_eq!(
        await_events(&first, "Out", 30),
        json!([numbered(0..20), numbered(30..40)].map(|it| it.as_array().unwrap().clone()).concat())
    );
    assert_eq!(second.events("Out").len(), 10);
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn the_partition_of_a_dead_reader_is_taken_over() {
    let topic = new_topic();
    produce(&topic, 3, 0..5);
    let ((_here, first), (_there, second)) = (shard(&topic, "3"), shard(&topic, ""));
    await_events(&first, "Out", 5);
    await_state(&first, "app", "running");
    drop(first);
    produce(&topic, 3, 5..9);
    second.set("parts", "3");
    let events = eventually(|| Some(second.events("Out")).filter(|events| events.last() == Some(&json!({"n": 8}))));
    assert!(events.ends_with(numbered(5..9).as_array().unwrap()), "{events:?}");
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn in_sql_the_partitions_follow_an_option_of_the_pump() {
    let (topic, site) = (new_topic(), Site::new());
    (0..2).for_each(|partition| produce(&topic, partition, partition..partition + 1));
    let options =
        format!("BOOTSTRAP '{}', TOPIC '{topic}', PARSER 'JSON', PARTITIONS '$(parts)'", broker("TEST_KAFKA"));
    site.write("shard.sql", &format!("CREATE FOREIGN STREAM src (n INT) SERVER KAFKA10_SERVER OPTIONS ({options});
        CREATE STREAM dst (n INT); CREATE PUMP p STARTED OPTIONS (parts '1') AS INSERT INTO dst SELECT STREAM n FROM src;"));
    let server = site.serve(&["shard.sql"]);
    assert_eq!(await_events(&server, "DST", 1), json!([{"N": 1}]));
    assert_eq!(sql(&server, "ALTER PUMP p SET parts = '0'")["warnings"], Value::Null);
    produce(&topic, 1, 2..3);
    assert_eq!(await_events(&server, "DST", 2), json!([{"N": 1}, {"N": 0}]));
    sql(&server, "ALTER PUMP p SET parts = '0,1'");
    assert_eq!(await_events(&server, "DST", 3), json!([{"N": 1}, {"N": 0}, {"N": 2}]));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn brokers_that_the_cluster_names_must_be_allowed_and_a_lost_one_is_retried() {
    let (topic, site, brokers) = (new_topic(), Site::new(), broker("TEST_KAFKA"));
    let door = Relay::to(brokers.split(',').next().unwrap());
    produce(&topic, 0, 0..3);
    let server = site.serve(&["--allow-host", &door.address]);
    deploy(&server, &relay(&annotation("source", &topic, "").replace(&brokers, &door.address), ""));
    await_state(&server, "app", "may not connect to");
    assert_eq!(server.events("Out").len(), 0);
    drop(server);
    door.cut();
    let allowed = brokers.split(',').chain([door.address.as_str()]).flat_map(|host| ["--allow-host", host]);
    let server = site.serve(&allowed.collect::<Vec<_>>());
    await_state(&server, "app", "retrying");
    door.mend();
    assert_eq!(await_events(&server, "Out", 3), numbered(0..3));
}

#[test]
#[ignore = "needs .ci/with-brokers"]
fn processes_share_the_partitions_and_read_each_record_once() {
    let topic = new_topic();
    let (site, mut sent) = (site(&relay(&annotation("source", &topic, ""), "")), 0);
    let mut produce_more = || {
        (0..4).for_each(|partition| produce(&topic, partition, sent + partition * 100..sent + partition * 100 + 100));
        sent += 400;
        sent
    };
    for processes in [2, 3, 1] {
        let count = produce_more();
        let mut fleet = Fleet::local(&site, processes, &["app.wisdomql", "--workers", "1"]);
        assert_eq!(sorted(await_events(&fleet, "Out", count as usize)), numbered(0..count));
        let fetched = || fleet.processes.iter().map(|it| it.log().matches("fetching").count()).collect::<Vec<_>>();
        let shares = eventually(|| Some(fetched()).filter(|shares| shares.iter().sum::<usize>() >= 4));
        assert!(shares.iter().sum::<usize>() == 4 && !shares.contains(&0), "{shares:?}");
        for process in (0..processes).rev() {
            produce_more();
            fleet.kill(process);
            let count = produce_more();
            fleet.revive(process);
            assert_eq!(sorted(await_events(&fleet, "Out", count as usize)), numbered(0..count));
        }
    }
}
