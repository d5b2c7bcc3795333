//! Pumps, their options, and the position of each change.

use std::sync::Arc;

use super::*;

/// Two pumps that split `a` at a cutoff of their own.
const SPLIT: &str =
    "CREATE STREAM low (k VARCHAR(8), x INT, t BIGINT); CREATE STREAM high (k VARCHAR(8), x INT, t BIGINT);
    CREATE PUMP p1 STOPPED OPTIONS (cutoff '12') AS INSERT INTO low SELECT STREAM * FROM a WHERE x <= $(cutoff AS INT);
    CREATE PUMP p2 AS INSERT INTO high SELECT STREAM * FROM a WHERE x > $(cutoff AS INT);";

/// Pumps `s0` and `s1`, which have one text and take the values from 0 to 4 and from 5 to 9.
fn shards() -> String {
    let shard = |id: i32| {
        format!(
            "CREATE PUMP s{id} STARTED OPTIONS (id '{id}', lo '{}', hi '{}') AS INSERT INTO out
             SELECT STREAM $(id), x FROM a WHERE x >= $(lo AS INT) AND x < $(hi AS INT);",
            5 * id,
            5 * id + 5
        )
    };
    format!("CREATE STREAM out (id INT, x INT); {} {}", shard(0), shard(1))
}

#[test]
fn each_row_follows_the_value_at_its_position() {
    let output = run(
        SPLIT,
        "1 a early 5 | 2 ALTER PUMP test.* SET cutoff = '5' | 3 ALTER PUMP p2 SET cutoff = '4' | 4 ALTER PUMP test.* START \
         | 5 a both 5 | 5 a above 7 | 5 ALTER PUMP p2 SET cutoff = '9' | 5 a neither 7 | 6 a above 10 | 6 a below 5 \
         | 7 SELECT * FROM SYS_BOOT.MGMT.PUMP_OPTIONS | 8 ALTER PUMP test.* STOP | 9 a late 1",
    );
    assert_eq!(output.values("LOW"), ["both 5 5", "below 5 6"]);
    assert_eq!(output.values("HIGH"), ["both 5 5", "above 7 5", "above 10 6"]);
    assert_eq!(output.values("_results"), ["LOCALDB TEST P1 CUTOFF 5", "LOCALDB TEST P2 CUTOFF 9"]);
}

#[test]
fn a_transaction_moves_a_range_at_one_position() {
    let output = run(
        &shards(),
        "1 a k 6 | 2 BEGIN | 2 ALTER PUMP s0 SET hi = '8' | 3 a k 6 | 4 ALTER PUMP s1 SET lo = '8' | 5 a k 6 | 6 COMMIT \
         | 7 a k 6 | 7 a k 8 | 8 BEGIN; ALTER PUMP s0 STOP; ROLLBACK | 9 a k 0",
    );
    assert_out(&output, &["1 6", "1 6", "1 6", "0 6", "1 8", "0 0"]);
}

#[test]
fn a_refused_value_leaves_all_as_it_was() {
    let output = run(
        &shards(),
        "1 ALTER PUMP test.* SET lo = '0', hi = 'many' | 2 a k 6 \
         | 3 BEGIN; ALTER PUMP s0 SET hi = '9'; ALTER PUMP s1 SET lo = 'x'; COMMIT | 4 a k 6 \
         | 5 ALTER PUMP s0, nope STOP | 6 ALTER PUMP s1 SET lo = '0' | 7 a k 1",
    );
    assert_eq!(output.values("OUT"), ["1 6", "1 6", "0 1", "1 1"]);
    assert_rejected(&output, &["`HI` is read as INTEGER", "`LO` is read as INTEGER", "no pump TEST.NOPE"]);
}

#[test]
fn a_scheduled_change_applies_to_the_events_at_its_time() {
    let output = run(
        &shards(),
        "1 ALTER PUMP s0 SET hi = '7' AT TIMESTAMP '1970-01-01 00:00:01' | 2 ALTER PUMP s1 STOP AT TIMESTAMP '1970-01-01 00:00:02' \
         | 999 a k 6 | 1000 a k 6 | 2000 a k 6 | 2001 ALTER PUMP s0 STOP AT TIMESTAMP '1970-01-01 00:00:01' \
         | 2002 SELECT \"pump_name\", \"time\", \"action\", \"value\" FROM SYS_BOOT.MGMT.CHANGES WHERE \"change\" > 4",
    );
    assert_eq!(output.values("OUT"), ["1 6", "0 6", "1 6", "0 6"]);
    assert_eq!(output.values("_results"), ["S0 1970-01-01 00:00:01 SET 7", "S1 1970-01-01 00:00:02 STOP"]);
    assert_rejected(&output, &["is past"]);
}

#[test]
fn pumps_run_in_order_of_creation_whatever_their_texts() {
    let create =
        |name, query| format!("CREATE OR REPLACE PUMP {name} STARTED OPTIONS (n '{name}') AS INSERT INTO out {query};");
    let (one, other) = ("SELECT STREAM $(n) FROM a", "SELECT STREAM UPPER($(n)) FROM a");
    let script = ["CREATE STREAM out (n VARCHAR);", &create("z", one), &create("y", other), &create("x", one)].concat();
    let output = run(&script, &format!("1 a k 1 | 2 {} | 3 a k 1 | 4 DROP PUMP y | 5 a k 1", create("z", one)));
    assert_out(&output, &["z", "Y", "x", "Y", "x", "z", "x", "z"]);
}

#[test]
fn options_are_set_by_name() {
    let output = run(
        &shards(),
        r#"1 +{"set":{"s0.hi":7,"TEST.s1.lo":"7"}} | 2 a k 6 | 3 +{"set":{"hi":20}} | 4 a k 15 | 5 +{"set":{"high":1}} | 6 +{"set":{"lo":"x"}}"#,
    );
    assert_eq!(output.values("OUT"), ["0 6", "0 15", "1 15"]);
    assert_rejected(&output, &["`LO` is read as INTEGER"]);
}

#[test]
fn a_pump_inherits_nothing_and_an_unset_variable_is_null() {
    let mut shell = Shell::new(SPLIT);
    let warnings = shell.ok("ALTER SESSION SET cutoff = '1'; ALTER PUMP p2 SET cutof = '1'").warnings;
    assert!(warnings[0].brief().contains("did you mean `CUTOFF`"), "{warnings:?}");
    let warnings = shell.ok("ALTER PUMP p2 START").warnings;
    assert!(warnings[0].brief().contains("`CUTOFF` unset") && warnings[0].brief().contains("`CUTOF`"), "{warnings:?}");
    shell.0.feed(&log("1 a k 5"), 1);
    assert_eq!(shell.0.take(), Output::default());
}

#[test]
fn a_known_text_changes_no_graph() {
    let mut shell = Shell::new(&shards());
    let graph = shell.0.host.runtime.graph().unwrap().clone();
    shell.ok("create pump s2 started options (id '2', lo '0', hi '9') as insert into OUT -- the same text
              select stream $(id),x from a where x>=$(lo as int) and x<$(hi as int);
              ALTER PUMP s1 SET lo = '0'; DROP PUMP s0");
    shell.0.feed(&log("1 a k 3"), 1);
    assert_out(&shell.0.take(), &["1 3", "2 3"]);
    assert!(Arc::ptr_eq(&graph, shell.0.host.runtime.graph().unwrap()));
}

#[test]
fn window_state_stays_with_its_pump_until_it_stops() {
    let create = |id| {
        format!(
            "CREATE PUMP p{id} STARTED OPTIONS (id '{id}', k 'x') AS INSERT INTO out
             SELECT STREAM $(id), SUM(x) OVER (ROWS UNBOUNDED PRECEDING) FROM a WHERE k = $(k);"
        )
    };
    let output = run(
        &format!("CREATE STREAM out (id INT, total INT); {} {}", create(1), create(2)),
        "1 a x 1 | 2 ALTER PUMP p1 SET k = 'y' | 3 a y 10 | 3 a x 20 | 4 ALTER PUMP p2 STOP | 4 ALTER PUMP p2 START \
         | 4 CREATE STREAM other (n INT) | 5 a x 300 | 5 a y 400",
    );
    assert_out(&output, &["1 1", "2 1", "1 11", "2 21", "2 300", "1 411"]);
}

#[test]
fn a_failing_test_rejects_only_the_rows_that_reach_it() {
    let query = "SELECT STREAM x FROM a WHERE k = $(k) AND 12 / x > $(least AS INT)";
    let output = pump("x INT", "k 'on', least '3'", query, "1 a on 3 | 2 a on 4 | 3 a off 0 | 4 a on 0");
    assert_eq!(output.values("OUT"), ["3"]);
    assert_rejected(&output, &["division by zero"]);
}

#[test]
fn blocks_take_variables_and_keep_state_for_each_key() {
    let query = "SELECT STREAM k, block.sum(x * $(factor AS INT)) OVER (PARTITION BY k) FROM a";
    let output = pump(
        "k VARCHAR, total INT",
        "factor '1'",
        query,
        "1 a p 1 | 2 a q 2 | 3 ALTER PUMP p SET factor = '10' | 4 a p 3",
    );
    assert_out(&output, &["p 1", "q 2", "p 31"]);
}

#[test]
fn a_checkpoint_holds_pumps_tables_windows_and_what_is_scheduled() {
    let script = format!(
        "{STREAMS} CREATE TABLE names (k VARCHAR, name VARCHAR); INSERT INTO names VALUES ('p', 'Pine');
         CREATE STREAM out (name VARCHAR, total INT);
         CREATE PUMP p STARTED OPTIONS (least '0') AS INSERT INTO out SELECT STREAM name, SUM(x) FROM a JOIN names USING (k)
         WHERE x > $(least AS INT) GROUP BY FLOOR(ROWTIME TO SECOND), name;
         ALTER PUMP p SET least = '5' AT TIMESTAMP '1970-01-01 00:00:00.5'"
    );
    let mut before = System::start(2, &[("test.sql", &script)]);
    before.feed(&log("1 a p 1 | 2 a p 2"), 1);
    let bytes = before.host.checkpoint().unwrap().wait().unwrap().to_bytes().unwrap();
    let mut after = System::start(3, &[]);
    after.host.restore(weir::host::Checkpoint::from_bytes(&bytes).unwrap()).unwrap();
    after.feed(&log("3 a p 4 | 600 a p 5 | 700 a p 10 | 1000 SELECT \"value\" FROM SYS_BOOT.MGMT.PUMP_OPTIONS"), 1);
    let output = after.take();
    assert_out(&output, &["Pine 17"]);
    assert_eq!(output.values("_results"), ["5"]);
}

#[test]
fn a_thousand_pumps_match_with_or_without_an_index() {
    let lines: Vec<_> = (0..80).map(|time| format!("{time} a k {}", time * 12)).collect();
    let expected: Vec<_> = (0..80).map(|time| (time * 12).to_string()).collect();
    for condition in ["x = $(n AS INT)", "x BETWEEN $(n) AND $(n) + 0.5", "x - $(n) = 0"] {
        let create = |n| {
            format!(
                "CREATE PUMP p{n} STARTED OPTIONS (n '{n}') AS INSERT INTO out SELECT STREAM $(n) FROM a WHERE {condition};"
            )
        };
        let script = format!("{STREAMS} CREATE STREAM out (n INT); {}", (0..1000).map(create).collect::<String>());
        let mut system = System::start(2, &[("test.sql", &script)]);
        system.feed(&log(&lines.join(" | ")), usize::MAX);
        assert_eq!(system.take().values("OUT"), expected, "{condition}");
    }
}
