//! Files as people, Windows and spreadsheets save them, and the slips that they make in them.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use super::{COPY, Folder, THRESHOLD};
use crate::server::rig::eventually;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn programs_are_read_however_they_were_saved() {
    let folder = Folder::with(&[("in.csv", "n\n1\n")]);
    let sql = "-- copies\nCREATE STREAM \"In\" (\"n\" INT);\nCREATE STREAM \"Out\" (\"n\" INT);
        CREATE PUMP p STARTED AS INSERT INTO \"Out\" SELECT STREAM * FROM \"In\";";
    for (name, text) in [("p.wisdomql", &*format!("// copies\n{COPY}")), ("P.SQL", sql)] {
        for bytes in
            [utf16(&text.replace('\n', "\r\n")), text.replace('\n', "\r").into(), format!("\u{feff}{text}").into()]
        {
            fs::write(folder.path().join(name), bytes).unwrap();
            let ended = folder.weir(&format!("run {name} --input In=in.csv")).expect(0, &[]);
            assert_eq!(ended.stdout, "{\"stream\":\"Out\",\"event\":{\"n\":1}}\n");
        }
        fs::write(folder.path().join(name), b"\n'caf\xe9'").unwrap();
        folder.weir(&format!("check {name}")).expect(2, &["line 2", "not UTF-8"]);
    }
}

#[test]
fn a_list_of_hosts_is_read_however_it_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [utf16("# two\r\na:1\r\nb:2 \r\n"), "# two\ra:1\rb:2".into()] {
        fs::write(&file, bytes).unwrap();
        assert_eq!(weir::cluster::Membership::parse_hosts(file.path().to_str().unwrap()).unwrap(), ["a:1", "b:2"]);
    }
}

#[test]
fn slash_dates_need_their_order_only_where_it_is_in_doubt() {
    let sql = "CREATE STREAM s (ts TIMESTAMP, due DATE, code VARCHAR(10)); SELECT STREAM * FROM s;";
    let program = "def stream S; def stream Out; from S map month(ts) as m select m insert into Out;";
    let rows = "ts,due,code\n25/3/2026 9:00,1/2/26,1/2/26\n02/04/2026 10:00,,\n";
    let folder = Folder::with(&[("p.wisdomql", program), ("p.sql", sql), ("in.csv", rows)]);
    let run = |flags| folder.run(&format!("p.wisdomql --input S=in.csv --time ts --output Out=- {flags}"));
    assert_eq!(run("").expect(1, &["in.csv:3", "is ambiguous", "--dates day-first"]).stdout, "{\"m\":3}\n");
    assert_eq!(run("--dates day-first").expect(0, &[]).stdout, "{\"m\":3}\n{\"m\":4}\n");
    let typed = folder.run("p.sql --input s=in.csv --time ts --dates day-first").expect(0, &[]).stdout;
    assert!(
        typed.starts_with(r#"{"result":{"TS":"2026-03-25 09:00:00","DUE":"2026-02-01","CODE":"1/2/26"}}"#),
        "{typed}"
    );
}

#[test]
fn a_date_against_the_given_order_is_rejected() {
    let folder = Folder::with(&[("p.wisdomql", COPY), ("in.csv", "ts\n25/03/2026\n")]);
    folder.run("p.wisdomql --input In=in.csv --time ts --dates month-first").expect(1, &["in.csv:2", "month first"]);
}

#[test]
fn a_change_may_have_a_date_time_or_a_fraction_for_its_time() {
    let changes = r#"{"time":"1970-01-01 00:00:02","set":{"least":20}}
        {"time":3000.0,"set":{"least":0},"at":"1970-01-01T00:00:04Z"}"#;
    let ticks = "ts,price\n1000,15\n2000,15\n3000,15\n4000,15\n";
    let folder = Folder::with(&[("p.wisdomql", THRESHOLD), ("in.csv", ticks), ("changes.jsonl", changes)]);
    let ended =
        folder.run("p.wisdomql --input Ticks=in.csv --time ts --changes changes.jsonl --output Out=- --format Out=csv");
    let ended = ended.expect(0, &[]);
    assert_eq!((&*ended.stdout, &*ended.stderr), ("ts,price\n1000,15\n4000,15\n", ""));
}

#[test]
fn a_change_in_seconds_or_with_a_quoted_number_is_warned_of() {
    let changes = r#"{"time":1772366520,"set":{"least":"20"}}"#;
    let folder =
        Folder::with(&[("p.wisdomql", THRESHOLD), ("in.csv", "ts,price\n2026-03-01,15\n"), ("changes.jsonl", changes)]);
    folder.run("p.wisdomql --input Ticks=in.csv --time ts --changes changes.jsonl").expect(
        0,
        &[
            "changes.jsonl, line 1: the time 1772366520 is in 1970",
            "line 1: `least` began as a number, and is given text",
        ],
    );
}

#[test]
fn a_log_is_warned_of_a_field_that_no_event_has_and_of_a_past_time() {
    let line =
        |time, field| format!("{{\"time\":{time},\"stream\":\"Ticks\",\"event\":{{\"ts\":1,\"{field}\":15}}}}\n");
    let (sound, slips) = (
        line(5, "cost") + "{\"time\":4}\n" + &line(5, "price"),
        line(5, "prize") + &line(4, "prize") + &line(3, "prize"),
    );
    let folder = Folder::with(&[("p.wisdomql", THRESHOLD), ("sound.jsonl", &sound), ("slips.jsonl", &slips)]);
    assert_eq!(folder.run("p.wisdomql --log sound.jsonl").expect(0, &[]).stderr, "");
    let said =
        ["no event of Ticks has the field `price`", "`prize`", "slips.jsonl, line 2: the clock had passed", "2 such"];
    folder.run("p.wisdomql --log slips.jsonl").expect(0, &said);
}

#[test]
fn a_field_fills_one_of_two_columns_that_differ_by_case() {
    let sql = "CREATE STREAM s (level INT, \"level\" INT, n INT); SELECT STREAM * FROM s;";
    for (field, column) in [("level", "level"), ("LEVEL", "LEVEL"), ("Level", "LEVEL")] {
        let (csv, json) = (format!("{field},n\n7,1\n"), format!("{{\"{field}\":7,\"n\":1}}"));
        let log = format!("{{\"stream\":\"s\",\"event\":{json}}}");
        let folder = Folder::with(&[("p.sql", sql), ("in.csv", &csv), ("in.jsonl", &json), ("log.jsonl", &log)]);
        for input in ["--input s=in.csv", "--input s=in.jsonl", "--log log.jsonl"] {
            let row = folder.run(&format!("p.sql {input}")).expect(0, &[]).stdout;
            let row: serde_json::Value = serde_json::from_str(&row).unwrap();
            let filled: Vec<_> = row["result"].as_object().unwrap().iter().filter(|(_, it)| !it.is_null()).collect();
            assert_eq!(filled.iter().map(|(name, _)| *name).collect::<Vec<_>>(), [column, "N"], "{field} {input}");
        }
    }
}

#[test]
fn a_table_of_windows_may_have_capitals_and_slash_dates() {
    let program = "def stream In; def stream Out; @config(trainable=true, minimum=0, maximum=9) def variable least = 0;
        from In filter n > $least insert into Out;";
    let rows = "ts,n\n01/03/2026,4\n02/03/2026,5\n03/03/2026,1\n";
    let windows = "Start;End\r\n02/03/2026 00:00;02/03/2026 12:00\r\n";
    let folder = Folder::with(&[("p.wisdomql", program), ("in.csv", rows), ("windows.csv", windows)]);
    let tuned =
        folder.weir("tune p.wisdomql --input In=in.csv --time ts --windows windows.csv --dates day-first --json");
    assert!(tuned.expect(0, &[]).stdout.starts_with(r#"{"values":{"least":4}"#));
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_run_leaves_no_file() {
    let folder = Folder::with(&[("p.wisdomql", COPY)]);
    let mut command = folder.command("run p.wisdomql --input In=- --format In=csv --output Out=out.csv");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"n\n1\n").unwrap();
    let place = folder.path().canonicalize().unwrap();
    let is_draft = |open: fs::DirEntry| {
        fs::read_link(open.path()).is_ok_and(|file| file.parent() == Some(&place) && !file.exists())
    };
    eventually(|| fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten().any(is_draft).then_some(()));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(folder.list(), ["p.wisdomql"]);
}

#[test]
fn a_header_in_another_letter_case_is_read_unless_that_is_ambiguous() {
    let program = "def stream In; def stream Out; from In filter price > 1 insert into Out;";
    let files = [
        ("p.wisdomql", program),
        ("in.csv", "Price\nTS,Price,Note\n2,5,a\n1,0,b\n"),
        ("one.csv", "Sales\nPRICE\n5\n"),
        ("two.csv", "ts,Price,PRICE\n1,5,5\n"),
    ];
    let folder = Folder::with(&files);
    let run = |file| folder.run(&format!("p.wisdomql --input In={file} --time ts --output Out=-"));
    assert_eq!(run("in.csv").expect(0, &[]).stdout, "{\"ts\":2,\"price\":5,\"Note\":\"a\"}\n");
    assert_eq!(folder.run("p.wisdomql --input In=one.csv --output Out=-").expect(0, &[]).stdout, "{\"price\":5}\n");
    assert_eq!(run("two.csv").expect(0, &["no row of two.csv has the field `price`"]).stdout, "");
}
