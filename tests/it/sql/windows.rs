//! Tumbling and sliding windows, order, and rows that carry their own time.

use super::*;

/// `a`, with its column `x` as the rowtime, in seconds.
const OWN: &str = "(SELECT STREAM TO_TIMESTAMP(x * 1000) AS ROWTIME, k, x FROM a)";

#[test]
fn a_group_appears_when_time_reaches_its_end() {
    let query = "SELECT STREAM STEP(r.ROWTIME BY INTERVAL '10' SECOND), ROWTIME AS ended, COUNT(*) FROM a AS r
                 GROUP BY STEP(r.ROWTIME BY INTERVAL '10' SECOND)";
    let lines = "1000 a k 1 | 9000 a k 1 | 10000 a k 1 | 25000 a k 1";
    let expected = ["1970-01-01 00:00:00 1970-01-01 00:00:10 2", "1970-01-01 00:00:10 1970-01-01 00:00:20 1"];
    let run = |lines: &str| pump("since TIMESTAMP, ended TIMESTAMP, n INT", "", query, lines);
    assert_out(&run(lines), &expected);
    assert_eq!(run(&format!("{lines} | 25000 end")).values("OUT").len(), 3);
}

#[test]
fn windows_follow_offsets_ceilings_and_months() {
    let counts = |key: &str, lines| pump("n INT", "", &format!("SELECT STREAM COUNT(*) FROM a GROUP BY {key}"), lines);
    let lines = "0 a k 1 | 1 a k 1 | 700 a k 1 | 1000 a k 1 | 1001 a k 1 | 5000";
    assert_out(&counts("CEIL(ROWTIME TO SECOND)", lines), &["1", "3", "1"]);
    assert_out(&counts("FLOOR(ROWTIME - INTERVAL '0.5' SECOND TO SECOND)", lines), &["2", "3"]);
    assert_out(&counts("ROWTIME", "1 a k 1 | 1 a k 1 | 2 a k 1"), &["2"]);
    assert_out(&counts("MONOTONIC(t / 1000)", lines), &["3"]);
    assert_out(
        &counts("FLOOR(ROWTIME TO MONTH)", "0 a k 1 | 2678399999 a k 1 | 2678400000 a k 1 | 5097600000"),
        &["2", "1"],
    );
}

#[test]
fn having_reads_its_variable_when_the_window_closes() {
    let query = "SELECT STREAM k, SUM(x * $(factor AS INT)) FROM a GROUP BY FLOOR(ROWTIME TO SECOND), k HAVING COUNT(*) >= $(n AS INT)";
    let lines =
        "1 a p 1 | 2 a q 1 | 3 ALTER PUMP p SET factor = '10', n = '2' | 4 a p 2 | 1000 ALTER PUMP p SET n = '9'";
    assert_out(&pump("k VARCHAR, total INT", "factor '1', n '1'", query, lines), &["p 21"]);
}

#[test]
fn a_new_step_starts_at_the_end_of_the_open_window() {
    let step = "STEP(ROWTIME BY INTERVAL $(n) MILLISECOND)";
    let query = format!("SELECT STREAM UNIX_TIMESTAMP({step}), k, COUNT(*) FROM a GROUP BY {step}, k");
    let lines = "11 a p 1 | 13 ALTER PUMP p SET n = '25' | 14 ALTER PUMP p SET n = '0' | 19 a q 1 | 20 a p 1 | 44 a p 1 | 45 a q 1 | 70";
    let output = pump("since BIGINT, k VARCHAR, n INT", "n '10'", &query, lines);
    assert_eq!(output.values("OUT"), ["10 p 1", "10 q 1", "20 p 2", "45 q 1"]);
    assert_rejected(&output, &["must be positive"]);
}

#[test]
fn a_range_includes_both_ends_and_ties() {
    let query = "SELECT STREAM x, COUNT(*) OVER w, SUM(x) OVER (ROWS 1 PRECEDING) FROM a WINDOW w AS (RANGE INTERVAL '5' SECOND PRECEDING)";
    let output = pump("x INT, n INT, pair INT", "", query, "0 a k 1 | 5000 a k 2 | 6000 a k 3 | 6000 a k 4 | 6001");
    assert_out(&output, &["1 1 1", "2 2 3", "3 3 5", "4 3 7"]);
}

#[test]
fn a_row_that_waits_for_its_ties_keeps_its_variables_and_outlives_a_stop() {
    let query = "SELECT STREAM * FROM (SELECT STREAM SUM(x) OVER (RANGE INTERVAL '1' SECOND PRECEDING) AS total FROM a)
                 WHERE total > $(least AS INT)";
    let lines = "1 a k 5 | 1 ALTER PUMP p SET least = '100' | 2 a k 5 | 2 ALTER PUMP p SET least = '0' | 3 a k 5 | 3 ALTER PUMP p STOP";
    assert_out(&pump("total INT", "least '0'", query, lines), &["5", "15"]);
}

#[test]
fn a_new_sliding_length_applies_at_once_and_brings_nothing_back() {
    let query = "SELECT STREAM SUM(x) OVER (PARTITION BY k RANGE INTERVAL $(n) MILLISECOND PRECEDING) FROM a";
    let lines = "0 a k 1 | 8 a k 10 | 15 ALTER PUMP p SET n = '100' | 30 a k 100 | 31 ALTER PUMP p SET n = '5' \
                 | 32 ALTER PUMP p SET n = '100' | 33 ALTER PUMP p SET n = '-1' | 40 a k 1000 | 41";
    let output = pump("total INT", "n '10'", query, lines);
    assert_eq!(output.values("OUT"), ["1", "11", "110", "1100"]);
    assert_rejected(&output, &["at least 0"]);
    let query = "SELECT STREAM SUM(x) OVER (ROWS $(n) PRECEDING) FROM a";
    let lines = "0 a k 1 | 0 a k 10 | 0 ALTER PUMP p SET n = '0' | 0 ALTER PUMP p SET n = '5' | 0 a k 100 | 0 a k 1000";
    assert_out(&pump("total INT", "n '1'", query, lines), &["1", "11", "110", "1110"]);
}

#[test]
fn lag_and_the_decaying_mean_stay_within_their_window() {
    let query =
        "SELECT STREAM LAG(x, 1, -1) OVER w, LAG(x, 1, -1) IGNORE NULLS OVER w, EXP_AVG(x, INTERVAL '1' SECOND) OVER w
                 FROM a WINDOW w AS (RANGE INTERVAL '2' SECOND PRECEDING)";
    let output = pump(
        "before INT, known INT, mean DOUBLE",
        "",
        query,
        "0 a k 3 | 500 a k null | 1000 a k 9 | 9000 a k 1 | 9001",
    );
    assert_out(&output, &["-1 -1 3.0", "3 3 3.0", "3 7.0", "-1 -1 1.0"]);
}

#[test]
fn windows_of_windows_lose_nothing_at_a_boundary() {
    let script = "CREATE STREAM middle (n INT); CREATE STREAM out (total INT);
        CREATE PUMP later STARTED AS INSERT INTO out SELECT STREAM SUM(n) FROM middle GROUP BY FLOOR(ROWTIME TO SECOND);
        CREATE PUMP earlier STARTED AS INSERT INTO middle SELECT STREAM COUNT(*) OVER (RANGE INTERVAL '1' HOUR PRECEDING) FROM a";
    assert_out(&run(script, "0 a k 1 | 999 a k 1 | 1000 a k 1 | 1999 a k 1 | 9000"), &["3", "7"]);
}

#[test]
fn rows_with_their_own_time_close_windows_for_all_keys_or_are_late() {
    let query = format!("SELECT STREAM k, SUM(x) FROM {OWN} GROUP BY STEP(ROWTIME BY INTERVAL '10' SECOND), k");
    let output = pump(
        "k VARCHAR, total INT",
        "",
        &query,
        "90000 a p 1 | 90001 a q 2 | 90002 a p 9 | 99000 a q 3 | 99000 a r 10",
    );
    assert_eq!(output.values("OUT"), ["p 10", "q 2"]);
    assert_rejected(&output, &["late"]);
}

#[test]
fn within_sorts_rows_before_they_take_their_time() {
    let query =
        "SELECT STREAM TO_TIMESTAMP(x) AS ROWTIME, x FROM a ORDER BY TO_TIMESTAMP(x) WITHIN INTERVAL '0.005' SECOND";
    let output = pump("x INT", "", query, "0 a k 4 | 0 a k 2 | 0 a k 9 | 0 a k 3 | 0 a k 7 | 0 end");
    assert_eq!(output.values("OUT"), ["2", "4", "7", "9"]);
    assert_rejected(&output, &["late"]);
}

#[test]
fn a_writer_can_give_the_rowtime() {
    let script = "CREATE STREAM out (minute TIMESTAMP, n INT);
        CREATE PUMP p STARTED AS INSERT INTO out SELECT STREAM FLOOR(ROWTIME TO MINUTE), COUNT(*) FROM b GROUP BY FLOOR(ROWTIME TO MINUTE);
        INSERT INTO b (ROWTIME, x) VALUES (TIMESTAMP '2031-05-06 07:08:09', 1), ('2031-05-06 07:08:59', 2), ('2031-05-06 07:09:00', 3);
        INSERT INTO b (ROWTIME, x) VALUES (TIMESTAMP '2031-05-06 07:00:00', 4)";
    let output = run(script, "0");
    assert_eq!(output.values("OUT"), ["2031-05-06 07:08:00 2"]);
    assert_rejected(&output, &["late"]);
}

#[test]
fn order_by_sorts_each_batch_and_distinct_thins_it() {
    let lines = "1 a p 1 | 2 a q 3 | 3 a p 2 | 1000 a q 1 | 2000";
    let query = "SELECT STREAM x FROM a ORDER BY FLOOR(ROWTIME TO SECOND), x DESC";
    assert_out(&pump("x INT", "", query, lines), &["3", "2", "1", "1"]);
    let query = "SELECT STREAM k FROM (SELECT STREAM DISTINCT FLOOR(ROWTIME TO SECOND) AS second, k FROM a)";
    assert_out(&pump("k VARCHAR", "", query, lines), &["p", "q", "q"]);
    let query = "SELECT STREAM MAX(n) FROM (SELECT STREAM FLOOR(ROWTIME TO SECOND) AS since, COUNT(*) AS n FROM a
                 GROUP BY FLOOR(ROWTIME TO SECOND), k) GROUP BY since";
    assert_out(&pump("n INT", "", query, &format!("{lines} | 2001")), &["2", "1"]);
}

#[test]
fn state_is_freed_when_time_has_passed() {
    let script = format!(
        "{STREAMS} CREATE STREAM out (n INT); CREATE PUMP p STARTED AS INSERT INTO out
         SELECT STREAM COUNT(*) OVER (PARTITION BY a.k RANGE INTERVAL '1' SECOND PRECEDING)
         FROM a OVER (RANGE INTERVAL '1' SECOND PRECEDING) JOIN b ON a.k = b.k"
    );
    let mut system = System::start(2, &[("test.sql", &script)]);
    system.feed(&log("1 a p 1 | 2 a q 1 | 3 b p 1 | 4"), 1);
    assert_eq!(system.keys(), 3);
    system.feed(&log("2000"), 1);
    assert_eq!(system.keys(), 0);
}
