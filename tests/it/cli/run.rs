//! Inputs, outputs, variables and the other commands.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::{COPY, Ended, Folder, THRESHOLD};

#[test]
fn unread_streams_go_to_standard_output_in_position_order() {
    let program = "def stream In; def stream Odd; def stream Even;
        from In filter n % 2 == 0 insert into Even; from In filter n % 2 == 1 insert into Odd;";
    let folder = Folder::with(&[("p.wisdomql", program), ("in.csv", "n,id\n1,007\n2,12345678901234567890\n3,\n")]);
    let expected = r#"{"stream":"Odd","event":{"n":1,"id":"007"}}
{"stream":"Even","event":{"n":2,"id":"12345678901234567890"}}
{"stream":"Odd","event":{"n":3}}
"#;
    assert_eq!(folder.run("p.wisdomql --input In=in.csv").expect(0, &[]).stdout, expected);
}

#[test]
fn set_gives_first_values_and_refuses_another_type() {
    let program = "def stream In; def stream Out; def variable most per k = 5; def variable tag = 'a';
        from In filter n > $most map $tag as tag insert into Out;";
    let folder = Folder::with(&[("p.wisdomql", program), ("in.csv", "k,n\nx,3\n7,3\n7,1\n")]);
    let run =
        |flags: &str| folder.run(&format!("p.wisdomql --input In=in.csv --output Out=- --format Out=csv {flags}"));
    assert_eq!(run("--set most[7]=2 --set tag=1.50").expect(0, &[]).stdout, "k,n,tag\n7,3,1.50\n");
    run("--set most=1O").expect(2, &["is a number", "a string"]);
    run("--set most=1O --force").expect(0, &[]);
    run("--set mosst=1").expect(2, &["`most`"]);
}

#[test]
fn set_reaches_every_pump_and_app_that_has_the_name() {
    let script = "CREATE SCHEMA s; SET SCHEMA 's'; CREATE STREAM a (n INT); CREATE STREAM b (n INT);
        CREATE PUMP p STARTED OPTIONS (most '0') AS INSERT INTO b SELECT STREAM n FROM a WHERE n > $(most AS INT);";
    let app = "def stream In; def stream Out; def variable most per n = 0; from In filter n > $most insert into Out;";
    let folder = Folder::with(&[("s.sql", script), ("w.wisdomql", app), ("in.csv", "n\n1\n2.0\n3\n")]);
    let rows = |flags: &str, words: &[&str]| {
        folder.run(&format!("s.sql --input a=in.csv {flags}")).expect(0, words).stdout.lines().count()
    };
    assert_eq!(rows("w.wisdomql --input In=in.csv --set most=1 --set most[2.0]=5", &[]), 3);
    assert_eq!(rows("--set mosst=1", &["warning", "MOST"]), 3);
}

#[test]
fn nothing_may_follow_the_end_and_an_empty_event_survives_csv() {
    let event = "{\"stream\":\"In\",\"event\":{\"a\":1,\"b\":2}}\n{\"stream\":\"In\",\"event\":{}}\n";
    let folder = Folder::with(&[
        ("p.wisdomql", COPY),
        ("good.jsonl", &format!("{event}{{\"end\":true}}\n\n")),
        ("bad.jsonl", &format!("{{\"end\":true}}\n{event}")),
    ]);
    folder.run("p.wisdomql --log bad.jsonl").expect(1, &["line 1", "more follows"]);
    folder.run("p.wisdomql --log good.jsonl --output Out=out.csv").expect(0, &[]);
    assert_eq!(folder.run("p.wisdomql --input In=out.csv").stdout.lines().count(), 2);
}

#[test]
fn rows_from_a_pipe_come_out_as_they_arrive() {
    let folder = Folder::with(&[("p.wisdomql", COPY)]);
    let mut child =
        folder.command("run p.wisdomql --input In=- --format In=lines").stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for word in ["one", "two"] {
        writeln!(input, "{word}").unwrap();
        assert_eq!(output.next().unwrap().unwrap(), format!(r#"{{"stream":"Out","event":{{"line":"{word}"}}}}"#));
    }
    // The reader goes away while the input stays open.
    drop(output);
    writeln!(input, "three").unwrap();
    assert_eq!(Ended::from(child.wait_with_output().unwrap()).expect(0, &[]).stderr, "");
}

#[test]
fn file_sources_and_sinks_serve_unless_replaced() {
    let program = "@source(type='file.csv', path='in.csv', id='string', n='double') def stream In;
        @sink(type='file.text', path='out.txt') def stream Out; from In insert into Out;";
    let folder = Folder::with(&[("p.wisdomql", program), ("in.csv", "id,n,other\n1.50,2,x\n"), ("out.txt", "kept\n")]);
    folder.weir("run p.wisdomql").expect(0, &[]);
    folder.weir("run p.wisdomql --input In=in.csv --output Out=out.csv").expect(0, &[]);
    assert_eq!(folder.read("out.txt"), "kept\n{\"stream\":\"Out\",\"event\":{\"id\":\"1.50\",\"n\":2.0}}\n");
    assert_eq!(folder.read("out.csv"), "id,n,other\n1.5,2,x\n");
}

#[test]
fn a_log_can_deploy_its_own_apps() {
    let log = format!("{{\"deploy\":\"{COPY}\",\"app\":\"a\"}}\n{{\"stream\":\"In\",\"event\":{{\"n\":1}}}}\n");
    let folder = Folder::with(&[("log.jsonl", &log)]);
    assert_eq!(folder.run("--log log.jsonl --output Out=out.csv").expect(0, &[]).stdout, "");
    assert_eq!(folder.read("out.csv"), "n\n1\n");
    folder.run("--log log.jsonl --output Uot=none.csv").expect(1, &["Uot"]);
}

#[test]
fn a_field_that_no_row_has_is_reported_with_the_nearest_name() {
    let folder = Folder::with(&[
        ("p.wisdomql", THRESHOLD),
        ("t.csv", "ts,prize\n1,20\n"),
        ("t.jsonl", "{\"ts\":1,\"Price\":20}\n"),
    ]);
    folder.run("p.wisdomql --input Ticks=t.csv").expect(0, &["`price`", "`prize`"]);
    folder.run("p.wisdomql --input Ticks=t.jsonl").expect(0, &["`price`", "`Price`"]);
}

#[test]
fn check_and_explain_run_nothing() {
    let feedback = "def stream S; def stream Out; def variable top = 0;
        from S filter x > $top map x as top update top;
        from S partition by k aggregate count() as n insert into Out;";
    let folder = Folder::with(&[("good.wisdomql", feedback), ("bad.wisdomql", "def stream S;\nfrom T insert into S;")]);
    assert_eq!(folder.weir("check good.wisdomql").expect(0, &[]).stdout, "");
    folder.weir("check good.wisdomql bad.wisdomql").expect(2, &["bad.wisdomql:2:6", "^"]);
    let graph = folder.weir("explain good.wisdomql").expect(0, &[]).stdout;
    for words in ["serial on one worker", "feedback through variable", "exchange by k", "as-of join"] {
        assert!(graph.contains(words), "no `{words}` in\n{graph}");
    }
}
