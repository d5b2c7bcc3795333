//! Joins, unions and subqueries.

use super::*;

const NAMES: &str =
    "CREATE TABLE names (k VARCHAR(8), name VARCHAR); INSERT INTO names VALUES ('p', 'Pine'), ('q', 'Quince');
    CREATE STREAM out (x INT, name VARCHAR);";

fn with_names(query: &str, lines: &str) -> Output {
    run(&format!("{NAMES} CREATE PUMP p STARTED AS INSERT INTO out {query}"), lines)
}

#[test]
fn an_unmatched_row_comes_out_at_the_end_of_its_wait() {
    let query = "SELECT STREAM UNIX_TIMESTAMP(ROWTIME), l.k, b.x FROM a OVER (RANGE INTERVAL '1' MINUTE PRECEDING) AS l
                 LEFT JOIN b ON l.k = b.k";
    let lines = "0 b early 1 | 1 a early 0 | 2 a acked 0 | 3 a edge 0 | 40000 b acked 2 | 60003 b edge 3 | 90000";
    assert_out(
        &pump("t BIGINT, k VARCHAR, x INT", "", query, lines),
        &["40000 acked 2", "60001 early", "60003 edge 3"],
    );
}

#[test]
fn windows_of_rows_count_all_keys() {
    let query = "SELECT STREAM k, a.x, b.x FROM a OVER w FULL JOIN b OVER (ROWS CURRENT ROW) USING (k) WINDOW w AS (ROWS 1 PRECEDING)";
    let lines = "1 a p 1 | 2 a q 2 | 3 a r 3 | 4 b p 4 | 5 b q 5";
    assert_out(&pump("k VARCHAR, l INT, r INT", "", query, lines), &["p 1", "q 2 5", "p 4"]);
}

#[test]
fn a_new_join_window_applies_at_once() {
    let query = "SELECT STREAM UNIX_TIMESTAMP(ROWTIME), a.x, b.x FROM a OVER (RANGE INTERVAL $(n) MILLISECOND PRECEDING) LEFT JOIN b USING (k)";
    let lines = "0 a p 1 | 5 ALTER PUMP p SET n = '50' | 30 b p 2 | 31 a q 3 | 40 ALTER PUMP p SET n = '2' | 41 b q 4";
    assert_out(&pump("t BIGINT, l INT, r INT", "n '10'", query, lines), &["30 1 2", "40 3"]);
}

#[test]
fn a_stream_joins_itself() {
    let query =
        "SELECT STREAM l.x, r.x FROM a OVER (RANGE INTERVAL '1' SECOND PRECEDING) AS l JOIN a AS r ON l.x <= r.x";
    assert_out(&pump("l INT, r INT", "", query, "1 a k 1 | 2 a k 2"), &["1 1", "1 2", "2 2"]);
}

#[test]
fn a_union_waits_for_the_slower_side_if_rows_have_their_own_time() {
    let lines = "1 a k 1 | 2 a k 5 | 3 b k 2 | 4 b k 9";
    let plain = "SELECT STREAM x FROM a UNION ALL SELECT STREAM x FROM b UNION ALL SELECT STREAM -x FROM a";
    assert_out(&pump("x INT", "", plain, lines), &["1", "-1", "5", "-5", "2", "9"]);
    let own = "SELECT STREAM TO_TIMESTAMP(x) AS ROWTIME, x FROM a UNION ALL SELECT STREAM TO_TIMESTAMP(x) AS ROWTIME, x FROM b";
    assert_out(&pump("x INT", "", own, lines), &["1", "2", "5"]);
}

#[test]
fn a_row_sees_the_table_as_it_is_at_its_position() {
    let lines = "1 a p 1 | 1 a r 2 | 1 INSERT INTO names VALUES ('r', 'Rowan'), ('p', 'Plum') | 1 a p 3 | 1 a r 4 \
                 | 1 DELETE FROM names WHERE name = 'Pine' | 1 UPDATE names SET name = name || '!' WHERE k = 'p' | 1 a p 5";
    let output = with_names("SELECT STREAM x, name FROM a LEFT JOIN names USING (k)", lines);
    assert_out(&output, &["1 Pine", "2", "3 Pine", "3 Plum", "4 Rowan", "5 Plum!"]);
}

#[test]
fn a_pump_can_fill_the_table_that_another_reads() {
    let script = format!(
        "{NAMES} CREATE PUMP fill STARTED AS INSERT INTO names SELECT STREAM k, 'new' FROM a WHERE k NOT IN (SELECT k FROM names);
         CREATE PUMP p STARTED AS INSERT INTO out SELECT STREAM x, name FROM names NATURAL JOIN a"
    );
    assert_out(&run(&script, "1 a r 1 | 2 a r 2 | 3 a p 3"), &["1 new", "2 new", "3 Pine"]);
}

#[test]
fn subqueries_look_up_tables() {
    let lines = "1 a p 1 | 2 a r 2 | 3 INSERT INTO names VALUES ('r', 'Rowan') | 4 a r 3";
    let query = "SELECT STREAM x, (SELECT LOWER(name) FROM names WHERE names.k = a.k) FROM a";
    assert_out(&with_names(query, lines), &["1 pine", "2", "3 rowan"]);
    let query = "SELECT STREAM x, k FROM a WHERE NOT EXISTS (SELECT * FROM names n WHERE n.k = a.k)";
    assert_out(&with_names(query, lines), &["2 r"]);
    let query = "SELECT STREAM x, v.name FROM a JOIN (VALUES (2, 'two'), (3, 'three')) AS v (n, name) ON x = n";
    assert_out(&with_names(query, lines), &["2 two", "3 three"]);
    assert_rejected(&with_names("SELECT STREAM x, (SELECT name FROM names) FROM a", "1 a p 1"), &["several rows"]);
}
