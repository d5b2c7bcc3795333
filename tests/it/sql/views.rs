//! Materialized views: their statements, their options, their faults, and their way out.

use weir::host::Checkpoint;

use super::{STREAMS, Shell, assert_out, assert_rejected, log, run};
use crate::harness::System;

const TOTALS: &str = "CREATE MATERIALIZED VIEW v OPTIONS (cutoff '5') AS
    SELECT k, COUNT(*) AS n, SUM(x) AS total FROM a WHERE x > $(cutoff AS INT) GROUP BY k;";

/// Goes on from a stored checkpoint, on a new host with this many workers.
pub fn restart(shell: &mut Shell, workers: usize) {
    let stored = shell.0.host.checkpoint().unwrap().wait().unwrap().to_bytes().unwrap();
    shell.0 = System::start(workers, &[]);
    shell.0.host.restore(Checkpoint::from_bytes(&stored).unwrap()).unwrap();
}

fn totals() -> Shell {
    let mut shell = Shell::new(TOTALS);
    shell.0.feed(&log("1 a p 3 | 2 a p 7 | 3 a q 9 | 4 a p 10"), 2);
    shell
}

#[test]
fn a_new_value_revises_the_rows_that_came_before_it() {
    let mut shell = totals();
    assert_eq!(shell.rows("SELECT * FROM v"), ["p 2 17", "q 1 9"]);
    assert_eq!(shell.rows("ALTER VIEW v SET cutoff = '9'; SELECT * FROM v"), ["p 1 10"]);
    restart(&mut shell, 3);
    shell.0.feed(&log(r#"5 +{"set":{"v.cutoff":0}}"#), 1);
    assert_eq!(shell.rows("SELECT total, k FROM test.v WHERE n > 0 ORDER BY total"), ["9 q", "20 p"]);
    shell.ok("ALTER MATERIALIZED VIEW test.v SET cutoff = '8' AT TIMESTAMP '1970-01-01 00:00:01'");
    assert_eq!(shell.rows("SELECT SUM(n) FROM test.v"), ["4"]);
    shell.0.feed(&log("1000"), 1);
    assert_eq!(shell.rows("SELECT SUM(n) FROM test.v"), ["2"]);
    assert_eq!(shell.rows("ALTER VIEW test.v SET cutoff = NULL; SELECT * FROM test.v"), [""; 0]);
}

#[test]
fn a_pump_gets_the_net_changes_of_each_position() {
    let pump = "CREATE STREAM out (k VARCHAR(8), total BIGINT, diff BIGINT);
        CREATE PUMP p STARTED AS INSERT INTO out SELECT STREAM k, total, diff FROM CHANGES(v)";
    let lines =
        "1 a p 3 | 2 a p 7 | 3 a q 9 | 4 a p 10 | 5 ALTER VIEW v SET cutoff = '6' | 6 ALTER VIEW v SET cutoff = '9'";
    let expected = ["p 7 1", "q 9 1", "p 7 -1", "p 17 1", "p 17 -1", "q 9 -1", "p 10 1"];
    assert_out(&run(&format!("{TOTALS}{pump}"), lines), &expected);
}

#[test]
fn a_subscription_starts_with_the_contents() {
    let mut shell = totals();
    let described = shell.0.host.sql.describe("shell", "SUBSCRIBE v", &[]).unwrap();
    let reply = shell.ok("SUBSCRIBE v");
    assert_eq!(reply.columns.iter().map(|column| &*column.name).collect::<Vec<_>>(), ["K", "N", "TOTAL", "DIFF"]);
    assert_eq!((described.columns, described.changes), (reply.columns, false));
    assert_eq!(reply.rows[1], ["q".into(), 1.into(), 9.into(), 1.into()]);
    shell.0.feed(&log("5 a q 6"), 1);
    let stream = reply.stream.unwrap();
    assert_eq!(shell.0.take().values(stream.trim_start_matches("TEST.")), ["q 1 9 -1", "q 2 15 1"]);
}

#[test]
fn a_retraction_leaves_no_residue_in_a_float_sum() {
    let mut shell = Shell::new(
        "CREATE STREAM f (y DOUBLE); CREATE MATERIALIZED VIEW v OPTIONS (most '1e300') AS
         SELECT SUM(y), VAR_POP(y) FROM f WHERE y < $(most AS DOUBLE)",
    );
    shell.ok("INSERT INTO f VALUES (0.25), (1e100), (0.75); SELECT * FROM v");
    assert_eq!(shell.rows("ALTER VIEW v SET most = '2'; SELECT * FROM v"), ["1.0 0.0625"]);
    assert_eq!(shell.rows("ALTER VIEW v SET most = '0'; SELECT * FROM v"), ["null null"]);
}

#[test]
fn a_row_that_fails_is_left_out_only_while_it_fails() {
    let view = "CREATE MATERIALIZED VIEW v OPTIONS (d '3') AS SELECT 12 / (x - $(d AS INT)) AS q FROM a";
    let output = run(view, "1 a p 3 | 2 a p 5 | 3 SELECT * FROM v | 4 ALTER VIEW v SET d = '1' | 5 SELECT * FROM v");
    assert_eq!(output.values("_results"), ["6", "3", "6"]);
    assert_rejected(&output, &["zero"]);
}

#[test]
fn rows_with_their_own_time_expire_by_it() {
    let mut shell = Shell::new(
        "CREATE STREAM own (ROWTIME TIMESTAMP, x INT);
         CREATE MATERIALIZED VIEW v OPTIONS (retention '1m') AS SELECT MIN(ROWTIME), SUM(x) FROM own",
    );
    shell.ok("INSERT INTO own VALUES (TIMESTAMP '2020-01-01 00:00:00', 1), (TIMESTAMP '2020-01-01 00:00:59', 2)");
    shell.0.feed(&log("1900000000000"), 1);
    assert_eq!(shell.rows("SELECT * FROM v"), ["2020-01-01 00:00:00 3"]);
    shell.ok("INSERT INTO own VALUES (TIMESTAMP '2020-01-01 00:01:00', 4)");
    assert_eq!(shell.rows("SELECT * FROM v"), ["2020-01-01 00:00:59 6"]);
}

#[test]
fn a_view_keeps_its_rows_while_others_come_and_go() {
    let mut shell = totals();
    shell
        .ok("CREATE MATERIALIZED VIEW w (y) AS SELECT STREAM x FROM a; CREATE VIEW big AS SELECT k FROM v WHERE n > 1");
    shell.ok("INSERT INTO a (ROWTIME, k, x) VALUES (TIMESTAMP '2020-01-01 00:00:00', 'q', 6)");
    assert_eq!(shell.rows("SELECT y FROM w"), ["6"]);
    assert_eq!(shell.rows("DROP MATERIALIZED VIEW w; SELECT * FROM big"), ["p", "q"]);
    assert_eq!(shell.rows(&format!("{} SELECT * FROM big", TOTALS.replace("CREATE", "CREATE OR REPLACE"))), [""; 0]);
    shell.ok("DROP STREAM a CASCADE");
    assert_eq!(shell.rows(r#"SELECT "stream_name" FROM SYS_BOOT.MGMT.STREAMS"#), ["B"]);
    assert_eq!(shell.0.keys(), 0);
}

#[test]
fn what_a_view_cannot_do_is_refused_by_name() {
    let mut shell = totals();
    let view = |query: &str| format!("CREATE MATERIALIZED VIEW w AS {query}");
    shell.refuses(&[
        ("ALTER VIEW v SET cutoff = 'high'", "materialized view TEST.V"),
        ("ALTER VIEW v SET retention = '1h'", "changing the retention"),
        ("ALTER VIEW a SET cutoff = '1'", "not a materialized view"),
        ("ALTER PUMP v STOP", "there is no pump"),
        ("CREATE OR REPLACE PUMP v AS INSERT INTO b SELECT STREAM * FROM a", "as a materialized view"),
        ("CREATE PUMP p AS INSERT INTO a SELECT STREAM k, n, total FROM CHANGES(v)", "cycle"),
        ("CREATE PUMP p AS INSERT INTO b SELECT STREAM a.* FROM a JOIN v ON a.k = v.k", "keeps running"),
        ("INSERT INTO v VALUES ('p', 1, 1)", "it is a view"),
        ("DROP STREAM a", "TEST.V depends on it"),
        ("CREATE OR REPLACE STREAM a (x INT)", "TEST.V reads it"),
        ("CREATE MATERIALIZED VIEW w OPTIONS (retention '0s') AS SELECT x FROM a", "longer than 0"),
        (&view("SELECT * FROM v"), "keeps running"),
        (&view("SELECT FIRST_VALUE(x) FROM a"), "FIRST_VALUE"),
        (&view("SELECT x FROM a WHERE x IN (SELECT x FROM b)"), "a subquery in an expression"),
        (&view("SELECT CURRENT_ROW_TIMESTAMP FROM a"), "the clock"),
    ]);
    assert_eq!(shell.rows("ALTER PUMP test.* STOP; SELECT * FROM v"), ["p 2 17", "q 1 9"]);
    shell.0.feed(&log(r#"9 +{"stream":"v","event":{"k":"p"}}"#), 1);
    assert_rejected(&shell.0.take(), &["takes no rows"]);
}

#[test]
fn an_output_gets_the_final_contents_of_a_file_or_a_log() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("views.sql", &format!("{STREAMS}{TOTALS} CREATE MATERIALIZED VIEW unread AS SELECT x FROM a"));
    write("a.csv", "k,x,t\nq,9,1\np,3,2\np,7,3\n");
    write("log.jsonl", &log("1 a q 9 | 2 a p 3 | 3 a p 7 | 4 ALTER VIEW v SET cutoff = '2'"));
    for (workers, input) in [("1", "--log log.jsonl"), ("3", "--input a=a.csv --set cutoff=2")] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_weir"));
        command.current_dir(&folder).args(["run", "views.sql", "--output", "v=v.csv", "--workers", workers]);
        let done = command.args(input.split(' ')).output().unwrap();
        assert!(done.status.success() && done.stdout.is_empty(), "{done:?}");
        assert_eq!(std::fs::read_to_string(folder.path().join("v.csv")).unwrap(), "K,N,TOTAL\np,2,10\nq,1,9\n");
    }
}
