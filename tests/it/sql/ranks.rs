//! Hopping windows, sessions and ranking functions, where their variables change and where they are refused.

use super::*;

#[test]
fn a_new_hop_applies_from_the_next_start_and_open_windows_keep_their_ends() {
    let window = "(ROWTIME, INTERVAL $(hop) MILLISECOND, INTERVAL $(size) MILLISECOND)";
    let query = format!(
        "SELECT STREAM UNIX_TIMESTAMP(HOP_START{window}), UNIX_TIMESTAMP(HOP_END{window}), SUM(x) FROM a GROUP BY HOP{window}"
    );
    let lines = "10 a k 1 | 11 ALTER PUMP p SET hop = '2', size = '5' | 12 ALTER PUMP p SET hop = '0' \
                 | 12 ALTER PUMP p SET size = '9999999' | 17 a k 10 | 21 a k 100 | 99";
    let output = pump("since BIGINT, ended BIGINT, total INT", "hop '5', size '15'", &query, lines);
    let expected = ["0 15 1", "5 20 11", "15 20 10", "17 22 110", "19 24 100", "10 25 111", "21 26 100"];
    assert_eq!(output.values("OUT"), expected);
    assert_rejected(&output, &["at least 1", "at most 100000 hops"]);
}

#[test]
fn each_row_extends_its_session_by_the_gap_that_it_finds() {
    let window = "(ROWTIME, INTERVAL $(gap) MILLISECOND)";
    let query = format!(
        "SELECT STREAM k, UNIX_TIMESTAMP(SESSION_START{window}), UNIX_TIMESTAMP(SESSION_END{window}), COUNT(*) FROM a
         GROUP BY SESSION{window}, k"
    );
    let lines = "0 a p 1 | 1 a q 1 | 9 a p 1 | 10 ALTER PUMP p SET gap = '2' | 11 a q 1 | 12 a p 1 | 99";
    let output = pump("k VARCHAR, since BIGINT, ended BIGINT, n INT", "gap '10'", &query, lines);
    assert_out(&output, &["q 1 11 1", "q 11 13 1", "p 0 14 3"]);
}

#[test]
fn more_places_apply_from_the_next_window_and_fewer_at_once() {
    let step = "STEP(ROWTIME BY INTERVAL $(size) MILLISECOND)";
    let query = format!(
        "SELECT STREAM UNIX_TIMESTAMP({step}), x, ROW_NUMBER() OVER (PARTITION BY {step} ORDER BY x DESC) AS place FROM a
         QUALIFY place <= $(n)"
    );
    let lines = "0 a k 1 | 1 a k 3 | 2 ALTER PUMP p SET n = '3', size = '15' | 3 a k 2 | 10 a k 4 | 11 a k 6 | 24 a k 5 \
                 | 24 ALTER PUMP p SET n = '2' | 99";
    let output = pump("since BIGINT, x INT, place INT", "n '1', size '10'", &query, lines);
    assert_out(&output, &["0 3 1", "10 6 1", "10 5 2"]);
}

#[test]
fn ranked_rows_have_the_end_of_their_window_as_their_rowtime() {
    let ranked =
        "SELECT STREAM ROWTIME, x FROM a QUALIFY RANK() OVER (PARTITION BY FLOOR(ROWTIME TO SECOND) ORDER BY x) = 1";
    let query = format!("SELECT STREAM UNIX_TIMESTAMP(ROWTIME), x FROM ({ranked})");
    assert_out(&pump("t BIGINT, x INT", "", &query, "1 a k 2 | 2 a k 1 | 3 a k 1 | 1000"), &["1000 1", "1000 1"]);
}

#[test]
fn mistakes_are_named() {
    let hop = "HOP(ROWTIME, INTERVAL '1' SECOND, INTERVAL '2' SECOND)";
    let rank = |order| format!("RANK() OVER (PARTITION BY ROWTIME ORDER BY {order})");
    Shell::new("CREATE TABLE tab (t TIMESTAMP);").refuses(&[
        (&format!("SELECT STREAM {hop} FROM a"), "HOP cannot stand here"),
        (&format!("SELECT STREAM COUNT({hop}) FROM a GROUP BY {hop}"), "HOP cannot stand here"),
        (&format!("SELECT STREAM SESSION_END(ROWTIME, INTERVAL '1' SECOND) FROM a GROUP BY {hop}"), "same arguments"),
        (&format!("SELECT STREAM COUNT(DISTINCT x) FROM a GROUP BY {hop}"), "DISTINCT in this aggregate"),
        (&format!("SELECT STREAM COUNT(*) FROM a GROUP BY {hop}, {hop}"), "only one"),
        ("SELECT STREAM COUNT(*) FROM a GROUP BY HOP(ROWTIME, INTERVAL '1' SECOND)", "takes 3 arguments"),
        ("SELECT STREAM COUNT(*) FROM a GROUP BY SESSION(ROWTIME, INTERVAL '0' SECOND)", "at least 1"),
        ("SELECT COUNT(*) FROM tab GROUP BY TUMBLE(t, INTERVAL '1' SECOND)", "ROWTIME of a stream"),
        ("SELECT STREAM RANK() OVER (PARTITION BY k ORDER BY x) FROM a", "no key follows time"),
        ("SELECT STREAM RANK() FROM a", "needs a window"),
        ("SELECT RANK() OVER (ROWS 1 PRECEDING) FROM tab", "a frame"),
        (&format!("SELECT STREAM {}, {} FROM a", rank("x"), rank("k")), "two ways"),
        ("CREATE MATERIALIZED VIEW v AS SELECT RANK() OVER (ORDER BY x) FROM a", "in a materialized view"),
        ("SELECT STREAM * FROM a OVER (RANGE UNBOUNDED PRECEDING) LEFT JOIN b USING (k)", "unbounded window"),
        ("VALUES SPLIT_PART('a', ',', 0)", "numbered from 1"),
    ]);
}
