//! File sinks hold each row once.

use std::time::Duration;

use super::*;
use crate::server::rig::{files, json_lines};

#[test]
fn from_file_to_file_each_row_comes_once_however_often_the_server_is_killed() {
    let sinks = "@sink(type='file', path='out.jsonl') @sink(type='file', path='new/out.csv')";
    let site = site(&relay("@source(type='file', path='in.jsonl')", sinks));
    let (mut random, mut rows) = (fastrand::Rng::with_seed(6), 0);
    for turn in 0..12 {
        let more = random.u64(1..3000);
        append(&site, "in.jsonl", &numbered_lines(rows..rows + more));
        rows += more;
        let _server = start(&site, turn);
        std::thread::sleep(Duration::from_millis(random.u64(0..150)));
    }
    let _server = start(&site, 0);
    assert_eq!(await_lines(&site, "out.jsonl", rows as usize), numbered_lines(0..rows));
    let expected: String = (0..rows).map(|n| format!("{n}\n")).collect();
    assert_eq!(await_lines(&site, "new/out.csv", rows as usize + 1), format!("n\n{expected}"));
}

#[test]
fn a_write_that_was_cut_short_is_completed() {
    let site = site(&relay("", "@sink(type='file', path='out.jsonl')"));
    // Until it rests, a sink's cursor is the one that it stored before its last write.
    let (cursor, stored, rows) = (1..)
        .find_map(|turn: u64| {
            let server = start(&site, 0);
            server.send("In", numbered(4 * turn - 4..4 * turn));
            await_lines(&site, "out.jsonl", 4 * turn as usize);
            drop(server);
            let cursor =
                files(&site.path(".weir/cursors")).into_iter().find(|it| it.extension().unwrap() == "cursor")?;
            let stored = std::fs::read(&cursor).unwrap();
            String::from_utf8_lossy(&stored).contains("end_row").then_some((cursor, stored, 4 * turn))
        })
        .unwrap();
    let whole = numbered_lines(0..rows);
    for (lost, zeros) in [(0, 0), (3, 0), (11, 0), (11, 11), (numbered_lines(rows - 4..rows).len(), 0)] {
        std::fs::write(&cursor, &stored).unwrap();
        site.write("out.jsonl", &format!("{}{}", &whole[..whole.len() - lost], "\0".repeat(zeros)));
        await_state(&start(&site, 1), "app", "\"backlog\":0");
        assert_eq!(await_lines(&site, "out.jsonl", 0), whole, "{lost} {zeros}");
    }
}

#[test]
fn a_csv_file_keeps_its_header_and_can_be_rotated() {
    let site = site(&relay("", "@sink(type='file.csv', path='out.csv')"));
    site.write("out.csv", "b,a\n1,2");
    let server = start(&site, 0);
    server.send("In", json!([{"a": "=1+1", "b": "x,y"}, {"c": 1}, {"a": 3}]));
    assert_eq!(await_lines(&site, "out.csv", 4), "b,a\n1,2\n\"x,y\",\"'=1+1\"\n,3\n");
    assert_eq!(server.column("_errors", "text"), json!(["{\"c\":1}"]));
    std::fs::rename(site.path("out.csv"), site.path("out.csv.1")).unwrap();
    server.send("In", json!({"c": 2}));
    assert_eq!(await_lines(&site, "out.csv", 2), "c\n2\n");
}

#[test]
fn two_sinks_share_a_text_file_and_each_row_has_its_own_id() {
    let sink = "@sink(type='file.text', path='all.txt', id_field='id')";
    let site = site(&relay(sink, sink));
    let server = start(&site, 1);
    server.send("In", json!([{"n": 1}, {}]));
    let lines = json_lines(&await_lines(&site, "all.txt", 4));
    let ids: std::collections::HashSet<_> = lines.iter().map(|line| line["event"]["id"].as_str().unwrap()).collect();
    assert_eq!((ids.len(), lines.iter().filter(|line| line["stream"] == "Out").count()), (4, 2));
}

#[test]
fn rows_are_added_with_the_separator_that_the_file_has() {
    for header in ["a;b\n", "sep=;\na;b\n"] {
        let site = site(&relay("", "@sink(type='file', path='out.csv')"));
        site.write("out.csv", header);
        let server = start(&site, 0);
        server.send("In", json!({"a": "x;y", "b": 4}));
        assert_eq!(await_lines(&site, "out.csv", header.lines().count() + 1), format!("{header}\"x;y\";4\n"));
    }
}
