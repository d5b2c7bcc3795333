//! Bad rows, bad options and failing outputs.

use std::sync::Arc;

use weir::catalog::{App, StreamDef};
use weir::host::Host;
use weir::operators::clause::Filter;
use weir::operators::dataflow::Settings;
use weir::operators::expr::{Closure, Expr};
use weir::operators::plan::{Flow, Query};

use super::{COPY, Folder};

#[test]
fn bad_rows_reach_errors_in_order_and_a_query_can_read_them() {
    let program = "def stream In; def stream Out; def stream Lines;
        from In map 6 / n as share insert into Out; from _errors select line insert into Lines;";
    let folder =
        Folder::with(&[("p.wisdomql", program), ("in.jsonl", "{\"n\":0}\n{\"n\":\n{\"n\":2}\n{\"n\":\"\\u001b\"}\n")]);
    let ended = folder.run("p.wisdomql --input In=in.jsonl --output Out=out.csv --output Lines=lines.csv");
    let ended = ended.expect(1, &["in.jsonl:1: division by zero", "in.jsonl:2", "3 rows"]);
    assert!(ended.stdout.is_empty() && !ended.stderr.contains('\u{1b}'));
    assert_eq!(
        (folder.read("out.csv"), folder.read("lines.csv")),
        ("n,share\n2,3.0\n".into(), "line\n1\n2\n4\n".into())
    );
}

#[test]
fn a_wrong_command_line_runs_nothing_and_harms_no_file() {
    let folder = Folder::with(&[("p.wisdomql", COPY), ("in.csv", "n\n1\n"), ("in.dat", "n\n1\n")]);
    for (flags, word) in [
        ("--input Inn=in.csv", "`In`"),
        ("--input In=missing.csv", "missing.csv"),
        ("--input In=in.dat", "--format"),
        ("--input In=in.csv --output Out=./in.csv", "already an input"),
        ("--input In=in.csv --output Uot=out.csv", "`Out`"),
        ("--input In=in.csv --log in.csv", "--log"),
        ("p.wisdomql --input In=in.csv", "also called"),
        ("", "--input"),
    ] {
        folder.weir(&format!("run p.wisdomql {flags}")).expect(2, &[word]);
    }
    assert_eq!((folder.list().len(), folder.read("in.csv")), (3, "n\n1\n".into()));
}

#[test]
fn an_input_that_nothing_reads_is_a_failure() {
    let folder = Folder::with(&[("p.wisdomql", "def stream In;"), ("in.csv", "n\n1\n")]);
    folder.run("p.wisdomql --input In=in.csv").expect(1, &["nothing that is running reads In"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_ends_the_run_and_leaves_no_other_output() {
    let folder = Folder::with(&[("p.wisdomql", COPY), ("in.csv", "n\n1\n")]);
    folder
        .run("p.wisdomql --input In=in.csv --output Out=/dev/full --output In=copy.csv")
        .expect(1, &["/dev/full", "space"]);
    assert_eq!(folder.list(), ["in.csv", "p.wisdomql"]);
}

#[test]
fn a_panic_in_a_worker_fails_the_engine_instead_of_hanging_it() {
    for workers in 1..=3 {
        let flow = Flow::Read("a.S".into()).then(Filter(Expr::Closure(Closure(Arc::new(|_| panic!("on purpose"))))));
        let queries = vec![Query { id: "a.q".into(), app: "a".into(), flow, into: Vec::new(), lifetime: None }];
        let streams = vec![StreamDef { name: "S".into(), ..StreamDef::default() }];
        let mut host = Host::start(&Settings { workers, ..Settings::default() }, drop).unwrap();
        host.runtime.deploy(App { name: "a".into(), streams, queries, ..App::default() }).unwrap();
        host.feed(weir::log::decode(br#"{"stream":"S","event":{}}"#, &"log".into(), 1)).unwrap();
        assert!(host.runtime.drain().unwrap_err().to_string().contains("on purpose"));
    }
}

#[test]
fn programs_that_close_a_cycle_together_run_nothing() {
    let relay = |from: u8, to: u8| format!("@import(subscription='n == {from}') @export(n={to}) def stream S;");
    let (a, b, c) = (relay(0, 1), relay(1, 2), relay(2, 0));
    let folder = Folder::with(&[("a.wisdomql", &a), ("b.wisdomql", &b), ("c.wisdomql", &c)]);
    folder.weir("check a.wisdomql b.wisdomql").expect(0, &[]);
    folder.weir("check a.wisdomql b.wisdomql c.wisdomql").expect(2, &["close a cycle: a.S"]);
}

#[test]
fn a_sql_stream_is_idle_after_a_duration_or_never() {
    let stream = |idle: &str| format!("CREATE STREAM s (ts BIGINT) OPTIONS (time 'ts', idle '{idle}');");
    let folder = Folder::with(&[("never.sql", &stream("never")), ("soon.sql", &stream("soon"))]);
    folder.weir("check never.sql").expect(0, &[]);
    folder.weir("check soon.sql").expect(2, &["`soon` is not a duration"]);
}
