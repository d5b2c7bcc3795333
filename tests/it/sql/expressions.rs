//! Types, operators and functions.

use super::*;

#[test]
fn expressions_give_their_values() {
    let cases = [
        ("7 / 2, -7 / 2, 7 / 2.0, MOD(-7, 2), 0.1 + 0.2, 1.10 * 3, 1e1 + 1", "3 -3 3.5 -1 0.3 3.3 11.0"),
        ("ROUND(6.70 * 0.15, 2), ROUND(-230.70 * 0.15, 2), ROUND(14.5, -1), ROUND(2.5)", "1.01 -34.61 10.0 3.0"),
        ("STEP(0.30 BY 0.1), STEP(20.20 BY 0.05), STEP(0.29 BY 0.1), STEP(-0.30 BY 0.1)", "0.3 20.2 0.2 -0.3"),
        ("-9223372036854775808, -9223372036854775808 + 1", "-9223372036854775808 -9223372036854775807"),
        ("CAST(-1.7 AS INT), CAST(2.5 AS INT), CAST(' 12 ' AS BIGINT), CAST(1.005 AS DECIMAL(5, 2))", "-2 3 12 1.01"),
        (
            "CAST(TRUE AS VARCHAR(5)), CAST('abcdef' AS VARCHAR(3)), CAST('a' AS CHAR(3)) || '|', CAST(1.50 AS VARCHAR)",
            "TRUE abc a  | 1.50",
        ),
        (
            "CAST('ab' AS CHAR(4)) = 'ab', CAST('false' AS BOOLEAN), X'0A' = CAST('0a' AS VARBINARY(1))",
            "true false true",
        ),
        (
            "NULL = NULL, NULL OR TRUE, NULL AND FALSE, NOT NULL, NULL IS NULL, 1 IS DISTINCT FROM NULL",
            "null true false null true true",
        ),
        ("2 IN (1, 2, 3), 4 IN (1, 2, NULL), 4 NOT IN (1, 2, 3), 2 BETWEEN 2 AND 3", "true null true true"),
        (
            "CASE 2 WHEN 1 THEN 'a' END, CASE WHEN FALSE THEN 1 / 0 ELSE 2 END, COALESCE(NULL, 1, 1 / 0), NULLIF(1, 1)",
            "null 2 1 null",
        ),
        (
            "ABS(-2), CEIL(1.2), CEILING(1.2), FLOOR(-1.2), STEP(47 BY 10), ROUND(2.345, 2), POWER(2, 3), LOG10(100)",
            "2 2.0 2.0 -2.0 40 2.35 8.0 2.0",
        ),
        (
            "SUBSTRING('héllo' FROM 2 FOR 3), SUBSTRING('hello', -1, 3), SUBSTRING('hello' FROM 4), CHAR_LENGTH('hé')",
            "éll h lo 2",
        ),
        (
            "SPLIT_PART('a/é/', '/', 2), SPLIT_PART('a, b', ', ', -2), SPLIT_PART('a', '/', 2) = '', SPLIT_PART('ab', '', 1)",
            "é a true ab",
        ),
        (
            "TRIM('  a '), TRIM(LEADING 'x' FROM 'xxax'), POSITION('l' IN 'hello'), OVERLAY('hello' PLACING 'ipp' FROM 2)",
            "a ax 3 hippo",
        ),
        ("TRIM(LEADING FROM '  a ') || '.', TRIM(TRAILING FROM ' a  ') || '.'", "a .  a."),
        (
            "'abc' LIKE 'a%', 'abc' LIKE '_b', 'a%' LIKE 'a!%' ESCAPE '!', 'abcabd' LIKE '%ab_', 'A' ILIKE 'a'",
            "true false true true true",
        ),
        (
            "REGEX_REPLACE('a1b2c3', '[0-9]', '-', 1, 0), REGEX_REPLACE('a1b2c3', '([0-9])', '<$1>', 3, 2)",
            "a-b-c- a1b2c<3>",
        ),
        ("TIMESTAMP '2031-05-06 07:08:09.25' + INTERVAL '1 01:30' DAY TO MINUTE", "2031-05-07 08:38:09.250"),
        (
            "FLOOR(TIMESTAMP '2031-05-06 07:08:09' TO HOUR), CEILING(TIMESTAMP '2031-05-06 07:08:09' TO MONTH)",
            "2031-05-06 07:00:00 2031-06-01 00:00:00",
        ),
        (
            "CAST(TIMESTAMP '2031-05-06 07:08:09' AS DATE), CAST(TIMESTAMP '2031-05-06 07:08:09' AS TIME)",
            "2031-05-06 07:08:09",
        ),
        (
            "EXTRACT(MONTH FROM DATE '2031-05-06'), UNIX_TIMESTAMP(TO_TIMESTAMP(1500)), TSDIFF(TO_TIMESTAMP(5), TO_TIMESTAMP(2))",
            "5 1500 3",
        ),
        (
            "CHAR_TO_TIMESTAMP('dd/MMM/yyyy ''at'' HH:mm:ss.SSS', '06/May/2031 at 07:08:09.100')",
            "2031-05-06 07:08:09.100",
        ),
        (
            "CHAR_TO_TIMESTAMP('yyyy-MM-dd HH:mmXXX', '2031-05-06 07:08Z'), CHAR_TO_DATE('yyyy-MM', '2031-05')",
            "2031-05-06 07:08:00 2031-05-01",
        ),
        (
            "CHAR_TO_DATE('yyyyMMdd', '20310506'), CHAR_TO_TIME('h:mm a', '7:08 PM'), TIMESTAMP_TO_CHAR('yy/M', TO_TIMESTAMP(0))",
            "2031-05-06 19:08:00 70/1",
        ),
        (
            "DATE '2031-05-06' < '2031-05-06 00:00:01', 2 * INTERVAL '1' SECOND, CAST('90' AS INTERVAL SECOND)",
            "true 2000 90000",
        ),
    ];
    let mut shell = Shell::new("");
    let found: Vec<_> = cases.iter().map(|(items, _)| shell.rows(&format!("VALUES ({items})")).concat()).collect();
    assert_eq!(shell.rows("SELECT both FROM (VALUES 7) AS t (both)"), ["7"]);
    assert_eq!(found, cases.map(|(_, expected)| expected));
}

#[test]
fn a_value_that_fails_gives_no_row() {
    let output = run("VALUES CAST('x' AS INT), 2; VALUES LN(0); VALUES CAST('2031-05-06' AS TIMESTAMP)", "0");
    assert_eq!(output.values("_results"), ["2"]);
    assert_rejected(&output, &["expected a number", "no result for 0", "expected a timestamp"]);
}

#[test]
fn input_takes_the_declared_types_or_is_rejected() {
    let script =
        "CREATE STREAM typed (n SMALLINT NOT NULL, at TIMESTAMP, price DECIMAL(5, 2), code VARCHAR(3), \"on\" BOOLEAN);
        CREATE STREAM out (n INT, at TIMESTAMP, price DOUBLE, code VARCHAR, flag BOOLEAN);
        CREATE PUMP p STARTED AS INSERT INTO out SELECT STREAM * FROM typed";
    let events = [
        r#"{"N":"7","at":"2031-05-06T09:08:09+02:00","price":1.239,"code":404,"ON":"true","other":1}"#,
        r#"{"n":2.0,"at":1000}"#,
        r#"{"at":1}"#,
        r#"{"n":1.5}"#,
        r#"{"n":40000}"#,
        r#"{"n":1,"code":"long"}"#,
        r#"{"n":1,"price":1000}"#,
    ];
    let output = run(script, &events.map(|event| format!(r#"0 +{{"stream":"typed","event":{event}}}"#)).join(" | "));
    assert_eq!(output.values("OUT"), ["7 2031-05-06 07:08:09 1.24 404 true", "2 1970-01-01 00:00:01"]);
    assert_rejected(
        &output,
        &["column N: it is NOT NULL", "not a whole", "out of range", "longer than 3", "DECIMAL(5, 2)"],
    );
}

#[test]
fn the_clock_is_frozen_at_the_start_unless_it_is_read_for_each_row() {
    let query = "SELECT STREAM UNIX_TIMESTAMP(CURRENT_TIMESTAMP), UNIX_TIMESTAMP(CURRENT_ROW_TIMESTAMP) FROM a";
    let lines = "5 ALTER PUMP p STOP | 7 ALTER PUMP p START | 8 ALTER PUMP p START | 9 a k 1";
    assert_out(&pump("started BIGINT, now BIGINT", "", query, lines), &["7 9"]);
}

#[test]
fn mistakes_and_what_is_unsupported_are_refused_by_name() {
    Shell::new("CREATE TABLE tab (k VARCHAR, x INT)").refuses(&[
        ("SELECT * FROM a", "write SELECT STREAM"),
        ("SELECT STREAM * FROM tab", "reads no stream"),
        ("SELECT STREAM xx FROM a", "no column `XX`"),
        ("SELECT STREAM \"x\" FROM a", "write \"X\""),
        ("SELECT STREAM k FROM a, b", "more than one column"),
        ("SELECT STREAM k + 1 FROM a", "expected a number"),
        ("SELECT STREAM * FROM a WHERE x = k", "cannot be compared"),
        ("SELECT STREAM * FROM a WHERE x", "expected BOOLEAN"),
        ("SELECT STREAM CAST(x > 1 AS INT) FROM a", "cannot be cast"),
        ("SELECT STREAM UPER(k) FROM a", "did you mean `UPPER`"),
        ("SELECT STREAM REGEX_REPLACE(k, '(', '') FROM a", "not a regex"),
        ("SELECT STREAM COUNT(*) FROM a GROUP BY k", "no key follows time"),
        ("SELECT STREAM x FROM a GROUP BY FLOOR(ROWTIME TO HOUR)", "add it to GROUP BY"),
        ("SELECT STREAM COUNT(DISTINCT k) FROM a GROUP BY FLOOR(ROWTIME TO HOUR)", "DISTINCT"),
        ("SELECT STREAM * FROM a WHERE SUM(x) > 1", "cannot stand here"),
        ("SELECT STREAM SUM(x) OVER (ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM a", "FOLLOWING"),
        ("SELECT STREAM SUM(x) OVER (ORDER BY x ROWS 1 PRECEDING) FROM a", "any order but"),
        ("SELECT STREAM ROW_NUMBER() OVER () FROM a", "`ROW_NUMBER`"),
        ("SELECT STREAM * FROM a ORDER BY x", "follows time"),
        ("SELECT STREAM * FROM a LIMIT 1", "LIMIT"),
        ("SELECT STREAM k FROM a UNION SELECT STREAM k FROM b", "UNION ALL"),
        ("SELECT k FROM tab EXCEPT SELECT k FROM tab", "EXCEPT"),
        ("SELECT STREAM * FROM a OVER (PARTITION BY k ROWS 1 PRECEDING) JOIN b USING (k)", "PARTITION BY"),
        ("SELECT STREAM * FROM a OVER (ROWS 1 PRECEDING)", "join of two streams"),
        ("SELECT STREAM * FROM a RIGHT JOIN tab USING (k)", "outer join"),
        ("SELECT STREAM * FROM a WHERE k IN (SELECT STREAM k FROM b)", "subquery of a stream"),
        ("SELECT STREAM block.summ(x) FROM a", "did you mean `sum`"),
        ("VALUES INTERVAL '1' MONTH", "interval in `MONTH`"),
        ("SELECT STREAM x y z FROM a", "expected the end"),
        ("VALUES 'open", "unterminated"),
    ]);
}

#[test]
fn long_queries_run_and_monstrous_ones_are_refused() {
    let mut shell = Shell::new("CREATE TABLE tab (x INT); INSERT INTO tab VALUES (1)");
    let chain = |part: &str, count: usize| part.repeat(count);
    assert_eq!(
        shell.rows(&format!("SELECT x{} FROM tab WHERE x = 1{}", chain(" + x", 300), chain(" OR x = 0", 5000))),
        ["301"]
    );
    assert_eq!(shell.rows(&format!("VALUES {}1{}", chain("(", 100), chain(")", 100))), ["1"]);
    let doubling = format!("SELECT {}x{} FROM tab", chain("NULLIF(", 60), chain(", 0)", 60));
    shell.refuses(&[
        (&format!("VALUES {}1{}", chain("(", 5000), chain(")", 5000)), "nests more than"),
        (&format!("VALUES 1{}", chain(" + 1", 5000)), "nests more than"),
        (&format!("VALUES 1{}", chain(" + 1", 100_000)), "chain of more than"),
        (&format!("SELECT 1 FROM tab{}", chain(", tab", 1000)), "steps in a row"),
        (&doubling, "too large"),
    ]);
}
