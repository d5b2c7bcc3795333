//! Merging by time, ties, disorder and lateness.

use std::fmt::Write;

use super::{COPY, Folder, THRESHOLD};

#[test]
fn a_change_applies_to_the_events_at_its_time() {
    let folder = Folder::with(&[
        ("p.wisdomql", THRESHOLD),
        ("ticks.csv", "ts,price\n3,15\n1,15\n2,15\n2,25\n4,15\n"),
        ("changes.csv", "at,value\n1970-01-01 00:00:00.002,20\n1970-01-01T01:00:00.004+01:00,5\n"),
        ("changes.jsonl", "{\"time\":4,\"set\":{\"least\":5}}\n{\"time\":2,\"set\":{\"least\":20}}\n"),
    ]);
    for changes in ["--input Changes=changes.csv --time Changes=at", "--changes changes.jsonl"] {
        folder
            .run(&format!("p.wisdomql --input Ticks=ticks.csv --time ts {changes} --output Out=out.csv"))
            .expect(0, &[]);
        assert_eq!(folder.read("out.csv"), "ts,price\n1,15\n2,25\n4,15\n");
    }
}

#[test]
fn many_chunks_in_disorder_give_an_as_of_join() {
    let mut rng = fastrand::Rng::with_seed(11);
    let ticks: Vec<(i64, i64)> = (0..30_000).map(|row| (row / 2 - rng.i64(0..4000), rng.i64(0..100))).collect();
    let changes: Vec<(i64, i64)> = (0..2000).map(|row| (row * 7, rng.i64(80..100))).collect();
    let csv = |header: &str, rows: &[(i64, i64)], tail: &str| {
        rows.iter().fold(format!("{header}\n"), |text, (time, value)| text + &format!("{time},{value}{tail}\n"))
    };
    let padding = format!(",{}", "x".repeat(40));
    let folder = Folder::with(&[
        ("p.wisdomql", THRESHOLD),
        ("t.csv", &csv("ts,price,pad", &ticks, &padding)),
        ("c.csv", &csv("ts,value", &changes, "")),
    ]);
    let least_at =
        |time| changes[..changes.partition_point(|(at, _)| *at <= time)].last().map_or(10, |(_, value)| *value);
    let mut expected: Vec<_> = ticks.into_iter().filter(|&(time, price)| price > least_at(time)).collect();
    expected.sort_by_key(|(time, _)| *time);
    for lateness in ["", "--lateness 4s"] {
        let flags = "--input Ticks=t.csv --input Changes=c.csv --time ts --output Out=- --format Out=csv";
        assert!(
            folder.run(&format!("p.wisdomql {flags} {lateness}")).expect(0, &[]).stdout
                == csv("ts,price", &expected, "")
        );
    }
}

#[test]
fn late_and_undated_rows_are_rejected_and_the_rest_run() {
    let folder = Folder::with(&[("p.wisdomql", COPY), ("in.csv", "ts\n5000\n4000\n3999\nsoon\n6000\n")]);
    let flags = "--input In=in.csv --time ts --lateness 1s --output Out=out.csv --output _errors=errors.jsonl";
    folder.run(&format!("p.wisdomql {flags}")).expect(1, &["in.csv:4: late", "in.csv:5", "2 rows"]);
    assert_eq!(folder.read("out.csv"), "ts\n4000\n5000\n6000\n");
    let lines: Vec<_> = folder
        .read("errors.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["line"].as_i64())
        .collect();
    assert_eq!(lines, [Some(4), Some(5)]);
}

#[test]
fn a_time_in_another_unit_is_not_taken_for_milliseconds() {
    let folder = Folder::with(&[("p.wisdomql", COPY), ("in.csv", "ts\n45365.41\n1709303400.25\n1709303400250.5\n")]);
    let ended =
        folder.run("p.wisdomql --input In=in.csv --time ts").expect(1, &["day number", "epoch seconds", "2 rows"]);
    assert_eq!(ended.stdout.lines().count(), 1);
}

#[test]
fn a_row_too_far_out_of_place_stops_the_run_and_names_a_lateness_that_serves() {
    let mut rows = String::from("ts\n");
    (1..=100_001).chain([0]).for_each(|time| writeln!(rows, "{time}").unwrap());
    let program = "def stream In; def stream Out; from In filter ts < 2 insert into Out;";
    let folder = Folder::with(&[("p.wisdomql", program), ("in.csv", &rows)]);
    let command = "run p.wisdomql --input In=in.csv --time ts --output Out=out.csv";
    folder.weir(command).expect(1, &["line 100003", "--lateness 101s"]);
    assert_eq!(folder.list(), ["in.csv", "p.wisdomql"]);
    folder.weir(&format!("{command} --lateness 101s")).expect(0, &[]);
    assert_eq!(folder.read("out.csv"), "ts\n0\n1\n");
}

#[test]
fn an_order_that_is_not_defined_is_refused() {
    let window = "def stream In; def stream Out; from In window.tumbling(1000) aggregate count() as n insert into Out;";
    let apart = "def stream A; def stream B; def stream X; def stream Y; from A insert into X; from B insert into Y;";
    let folder = Folder::with(&[
        ("p.wisdomql", THRESHOLD),
        ("w.wisdomql", window),
        ("apart.wisdomql", apart),
        ("t.csv", "ts,price\n1,2\n"),
    ]);
    folder.run("p.wisdomql --input Ticks=t.csv --input Changes=t.csv").expect(2, &["meet", "--time"]);
    folder.run("w.wisdomql --input In=t.csv").expect(2, &["needs a clock", "--time"]);
    folder.run("w.wisdomql --input In=t.csv --time tss").expect(2, &["`tss`", "`ts`"]);
    folder.run("w.wisdomql --input In=- --format In=csv --time ts").expect(2, &["pipe", "--lateness"]);
    assert_eq!(folder.run("apart.wisdomql --input A=t.csv --input B=t.csv").expect(0, &[]).stdout.lines().count(), 2);
    assert!(folder.run("w.wisdomql --input In=t.csv --time ts").expect(0, &[]).stdout.contains(r#""n":1"#));
}
