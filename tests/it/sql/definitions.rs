//! Creating, replacing and dropping, and the mistakes of scripts.

use weir::Error;

use super::*;

const WET: &str =
    "CREATE STREAM out (x INT); CREATE VIEW wet (level) AS SELECT STREAM x FROM a WHERE x > $(mark AS INT);
    CREATE PUMP p STARTED OPTIONS (mark '2') AS INSERT INTO out SELECT STREAM level FROM wet;";

#[test]
fn a_view_takes_its_readers_variables_and_can_be_replaced_at_a_position() {
    let replace = "CREATE OR REPLACE VIEW wet (level) AS SELECT STREAM";
    let output = run(
        WET,
        &format!(
            "1 a k 2 | 2 a k 3 | 3 {replace} k FROM a | 4 a k 4 | 5 {replace} -x FROM a WHERE x > $(mark) * 2 | 6 a k 4 | 7 a k 5"
        ),
    );
    assert_eq!(output.values("OUT"), ["3", "4", "-5"]);
    assert_rejected(&output, &["in pump TEST.P: the column X is INTEGER"]);
}

#[test]
fn a_pump_keeps_its_state_through_a_new_view_only_if_that_fits() {
    let summing = |sum: &str, tail: &str| {
        format!("SELECT STREAM SUM({sum}) FROM a {tail} GROUP BY STEP(ROWTIME BY INTERVAL '1' SECOND)")
    };
    let joining = |column| {
        format!("SELECT STREAM l.{column} FROM a OVER (RANGE INTERVAL '1' SECOND PRECEDING) AS l JOIN b ON l.k = b.k")
    };
    let (p, q) = (summing("x", "WHERE k = 'p'"), summing("x", "WHERE k = 'q'"));
    for (old, new, expected) in [
        (summing("x", ""), summing("x", "WHERE k = 'q'") + " HAVING SUM(x) > 5", &["511"][..]),
        (summing("x", ""), summing("x", "").replace("SUM(x)", "SUM(x) + 1000"), &["1511"]),
        (summing("x", ""), summing("x", "WHERE x > $(least AS INT)"), &["511"]),
        (summing("x", ""), summing("t", ""), &["4"]),
        (format!("{p} UNION ALL {q}"), q, &["1"]),
        (joining("x"), joining("x + 1"), &["501", "2"]),
        (joining("x"), joining("t"), &["4"]),
    ] {
        let script = format!(
            "CREATE STREAM out (n BIGINT); CREATE VIEW v (n) AS {old};
             CREATE PUMP p STARTED OPTIONS (least '0') AS INSERT INTO out SELECT STREAM n FROM v;"
        );
        let lines =
            format!("1 a p 10 | 2 a q 500 | 3 CREATE OR REPLACE VIEW v (n) AS {new} | 4 a q 1 | 5 b q 0 | 5000");
        assert_eq!(run(&script, &lines).values("OUT"), expected, "{new}");
    }
}

#[test]
fn a_definition_that_cannot_stand_is_refused() {
    let mut shell = Shell::new(WET);
    shell.refuses(&[
        ("CREATE STREAM a (x INT)", "exists already"),
        ("CREATE OR REPLACE VIEW a AS VALUES 1", "as a stream"),
        ("CREATE OR REPLACE STREAM a (x INT)", "while the pump TEST.P runs"),
        ("CREATE OR REPLACE VIEW wet AS SELECT STREAM * FROM wet", "read itself"),
        ("CREATE STREAM c (x INT, X INT)", "two columns"),
        ("CREATE STREAM c (x UUID)", "the type `UUID`"),
        ("CREATE STREAM c (x INT) OPTIONS (latenes '1s')", "did you mean `LATENESS`"),
        ("CREATE STREAM nowhere.c (x INT)", "no schema NOWHERE"),
        ("CREATE PUMP q AS INSERT INTO a (x) SELECT STREAM x FROM out", "cycle"),
        ("CREATE PUMP q AS INSERT INTO out SELECT STREAM k FROM a", "is given VARCHAR(8)"),
        ("CREATE PUMP q AS INSERT INTO out SELECT STREAM * FROM a", "has 3 columns"),
        ("CREATE PUMP q AS INSERT INTO wet SELECT STREAM x FROM a", "it is a view"),
        ("CREATE PUMP q AS INSERT INTO out VALUES 1", "must read a stream"),
        ("CREATE PUMP q AS MERGE INTO out", "MERGE"),
        ("CREATE PUMP q OPTIONS (mark = '1') AS INSERT INTO out SELECT STREAM * FROM wet", "without `=`"),
        ("CREATE PUMP q OPTIONS (mark 'x') AS INSERT INTO out SELECT STREAM * FROM wet", "read as INTEGER"),
        ("CREATE FOREIGN STREAM f (x INT) SERVER KINESIS_SERVER", "KINESIS_SERVER"),
        ("CREATE FOREIGN STREAM f (x INT) SERVER FILE_SERVER OPTIONS (path 'f', parser 'XML')", "XML"),
        ("CREATE INDEX i ON a (x)", "CREATE INDEX"),
        ("ALTER PUMP te*.* START", "whole name"),
        ("ALTER PUMP p SET \"checkpoint.enabled\" = 'true'", "`checkpoint.enabled`"),
        ("ALTER SESSION SET checkpoint.interval = '5'", "`checkpoint.interval`"),
        ("ALTER STREAM a PAUSE", "`ALTER STREAM ... PAUSE` is not supported"),
        ("INSERT INTO out SELECT STREAM x FROM a", "make it a pump"),
        ("INSERT INTO out VALUES (1), (1e10)", "out of range"),
        ("DELETE FROM a", "only the rows of a table"),
        ("DROP STREAM a", "TEST.WET depends on it"),
        ("DROP STREAM out RESTRICT", "TEST.P depends on it"),
        ("DROP VIEW a", "write DROP STREAM"),
        ("DROP SCHEMA test", "depends on it"),
    ]);
    shell.0.feed(&log("1 a k 3"), 1);
    assert_out(&shell.0.take(), &["3"]);
}

#[test]
fn cascade_drops_the_dependants_and_a_new_table_starts_empty() {
    let mut shell = Shell::new(WET);
    shell.ok("DROP STREAM a CASCADE; DROP STREAM IF EXISTS a");
    assert_eq!(shell.rows("SELECT \"stream_name\" FROM SYS_BOOT.MGMT.STREAMS"), ["B", "OUT"]);
    assert_eq!(shell.rows("SELECT COUNT(*) FROM SYS_BOOT.MGMT.PUMPS"), ["0"]);
    shell.ok("CREATE TABLE tab (x INT); INSERT INTO tab VALUES 1, 2; CREATE OR REPLACE TABLE tab (x INT); INSERT INTO tab VALUES 3");
    assert_eq!(shell.rows("SELECT * FROM LOCALDB.test.tab"), ["3"]);
    shell.ok("DROP SCHEMA test CASCADE");
    assert!(shell.0.host.runtime.catalog().apps.is_empty());
}

#[test]
fn quotes_keep_the_case_of_a_name() {
    let script = r#"CREATE SCHEMA "Dam"; SET SCHEMA '"Dam"'; CREATE STREAM "in.put" ("level" INT, level INT, "a.b" INT, "a" INT);
        CREATE STREAM out ("x""y" INT); CREATE PUMP p STARTED AS
        INSERT INTO out SELECT STREAM "level" * 1000 + Level * 100 + "a.b" * 10 + "a" FROM "in.put""#;
    let output = run(script, r#"0 +{"stream":"Dam.in.put","event":{"LEVEL":2,"level":1,"a.b":3,"a":4}}"#);
    assert_eq!(output.events("Dam.OUT"), [json!({"x\"y": 1234})]);
}

#[test]
fn a_script_reports_every_mistake_and_has_no_effect() {
    let script = "CREATE STREAM s (price INT);\nVALUES 1;\nINSERT INTO s VALUES (1);\nCREATE VIEW v AS\n  SELECT STREAM prise FROM s;\nALTR PUMP p STOP;";
    let mut system = System::start(1, &[]);
    let Err(Error::Refused(mistakes)) = system.host.load("bad.sql", script) else { panic!("the script was loaded") };
    let expected = [
        "there is no column `PRISE` (line 5, column 17); did you mean `PRICE`?",
        "`ALTR` is not supported (line 6, column 1); did you mean `ALTER`?",
    ];
    assert_eq!(mistakes.0.iter().map(|mistake| mistake.brief()).collect::<Vec<_>>(), expected);
    assert_eq!(system.take(), Output::default());
    assert!(system.host.runtime.catalog().apps.is_empty());
}

#[test]
fn foreign_streams_read_and_write_files() {
    let directory = tempfile::tempdir().unwrap();
    let script = "CREATE FOREIGN STREAM source (code VARCHAR(4), n INT) SERVER FILE_SERVER
            OPTIONS (DIRECTORY '.', FILENAME_PATTERN 'part-[0-9]\\.csv', SORT_FIELD 'FILENAME', PARSER 'CSV');
        CREATE FOREIGN STREAM sink (code VARCHAR(4), n INT, nothing INT) SERVER FILE_SERVER OPTIONS (PATH 'out.csv');
        CREATE PUMP p STARTED OPTIONS (least '9') AS INSERT INTO sink (code, n) SELECT STREAM * FROM source WHERE n > $(least)";
    for (name, text) in [("copy.sql", script), ("part-1.csv", "007,1\n1.50,2\n"), ("part-2.csv", "n,code\n3,x\n")] {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_weir"));
    let output = command.current_dir(&directory).args(["run", "copy.sql", "--set", "p.least=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(std::fs::read_to_string(directory.path().join("out.csv")).unwrap(), "CODE,N,NOTHING\n1.50,2,\nx,3,\n");
}

#[test]
fn the_example_runs_as_its_first_lines_say() {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_weir"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/floods"));
    command.args(["run", "floods.sql", "--input", "readings=readings.csv", "--changes", "changes.jsonl"]);
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let flood = |at, town, mean, mark| {
        let event = json!({"AT": format!("2031-05-06 {at}:00"), "TOWN": town, "MEAN_CM": mean, "MARK": mark});
        format!("{}\n", json!({"stream": "FLOODS", "event": event}))
    };
    let expected = [
        flood("07:10", "Highbridge", 255, 250),
        flood("07:20", "Highbridge", 260, 250),
        flood("07:30", "Saltmarsh", 385, 360),
    ];
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected.concat());
}
