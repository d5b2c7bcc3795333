//! Sessions: their variables, their transactions, and their queries.

use weir::sql::Type;

use super::*;

#[test]
fn a_script_prints_the_rows_of_its_queries() {
    let script = "values $(UNSET); alter session set aVar = 'a value'; values $(aVar);
                  alter session set aVar = '1'; values $(aVar as int)";
    let expected = [json!({}), json!({"EXPR$0": "a value"}), json!({"EXPR$0": 1}), json!({"X": 2})];
    assert_eq!(
        run(script, "0 SELECT STREAM x FROM a WHERE x > $(avar) | 1 a k 1 | 2 a k 2").events("_results"),
        expected
    );
}

#[test]
fn sessions_keep_their_own_variables_and_transactions() {
    let mut shell = Shell::new("");
    shell.ok("ALTER SESSION SET v = '1'; BEGIN");
    assert_eq!(shell.ask("other", "VALUES $(v)").unwrap().rows, [[weir::operators::data::Value::Null]]);
    assert_eq!(shell.rows("VALUES $(v) + 1"), ["2.0"]);
    shell.refuses(&[("VALUES nope", "no column"), ("VALUES 1", "ROLLBACK")]);
    assert_eq!([shell.0.host.sql.transaction("shell"), shell.0.host.sql.transaction("other")], [Some(true), None]);
    shell.refuses(&[("COMMIT", "rolled back")]);
    assert_eq!(shell.0.host.sql.transaction("shell"), None);
}

#[test]
fn a_select_stream_runs_until_it_is_cancelled() {
    let mut shell = Shell::new("");
    let reply = shell.ok("ALTER SESSION SET least = '1'; SELECT STREAM ROWTIME, x, x FROM a WHERE x > $(least AS INT)");
    assert_eq!(reply.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>(), ["ROWTIME", "X", "X0"]);
    shell.0.feed(&log("1 a k 1 | 2 a k 2"), 1);
    let host = &mut shell.0.host;
    host.sql.cancel(&mut host.runtime, "shell").unwrap();
    shell.0.feed(&log("3 a k 3"), 1);
    let stream = reply.stream.unwrap();
    assert_eq!(shell.0.take().values(stream.strip_prefix("TEST.").unwrap()), ["1970-01-01 00:00:00.002 2 2"]);
}

#[test]
fn a_statement_is_described_without_running_and_takes_parameters() {
    let mut shell = Shell::new("CREATE TABLE tab (k VARCHAR, x INT)");
    let (insert, query) = ("INSERT INTO tab VALUES ($1, $2)", "SELECT k, x / 2.0 AS half FROM tab WHERE x > $1");
    let [inserting, asking] = [insert, query].map(|text| shell.0.host.sql.describe("shell", text, &[]).unwrap());
    assert_eq!(
        [(inserting.changes, inserting.parameters), (asking.changes, asking.parameters)],
        [(true, 2), (false, 1)]
    );
    assert_eq!(asking.columns.iter().map(|column| column.ty).collect::<Vec<_>>(), [Type::TEXT, Type::Double]);
    let mut run = |text, values: &[&str]| {
        let parameters: Vec<_> = values.iter().map(|value| (*value).into()).collect();
        shell.0.host.run_sql("shell", text, &parameters).remove(0).unwrap()
    };
    assert_eq!(run(insert, &["it's; --", "5"]).tag, "INSERT 0 1");
    assert_eq!(run(query, &["4"]).rows, [["it's; --".into(), 2.5.into()]]);
}

#[test]
fn an_integer_parameter_stays_an_integer_and_still_fits_other_columns() {
    let mut shell =
        Shell::new("CREATE TABLE tab (k VARCHAR, x BIGINT); INSERT INTO tab VALUES ('a', 9007199254740993)");
    let parameters = [10.into(), 9.into()];
    let query =
        "SELECT x + $1, x / $2, $1 > $2, GREATEST($1, $2), COALESCE($1, x), k = $1, k || $2 FROM tab WHERE k = 'a'";
    let described = shell.0.host.sql.describe("shell", query, &parameters).unwrap();
    let mut run = |text| shell.0.host.run_sql("shell", text, &parameters).remove(0).unwrap();
    let reply = run(query);
    let shown: Vec<_> = reply.rows[0].iter().map(ToString::to_string).collect();
    assert_eq!(shown, ["9007199254741003", "1000799917193443", "true", "10", "10", "false", "a9"]);
    assert!(reply.columns.iter().map(|it| it.ty).eq(described.columns.iter().map(|it| it.ty)));
    run("INSERT INTO tab VALUES ($1, $2)");
    assert_eq!(run("SELECT * FROM tab WHERE k = $1").rows, [["10".into(), 9.into()]]);
}
