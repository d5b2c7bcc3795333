//! Exports and imports as options of SQL streams.

use serde_json::{Value, json};

use super::{assert_rejects, column, deploy, event, ids, play};

fn sql(text: &str) -> Value {
    json!({"sql": text})
}

#[test]
fn schemas_connect_and_alter_stream_has_a_position() {
    let row = |stream, id| json!({"stream": stream, "event": {"id": id, "seen": "2030-01-02 03:04:05", "price": 1.25}});
    let output = play(&[
        sql(r#"CREATE SCHEMA a; CREATE SCHEMA b;
            CREATE STREAM a.one (id INT, seen TIMESTAMP, price DECIMAL(5,2)) OPTIONS (properties '{"n": 1}');
            CREATE STREAM a.two (id INT, seen TIMESTAMP, price DECIMAL(5,2)) OPTIONS (properties '{"n": 2}');
            CREATE STREAM a.other (id VARCHAR(9)) OPTIONS (properties '{"n": 1}');
            CREATE STREAM b.feed (id INT, seen TIMESTAMP, price DECIMAL(5,2), _export VARCHAR(20))
                OPTIONS (subscription 'n == 1', filter 'id != 3');
            CREATE STREAM b.kept (id INT, seen TIMESTAMP, price DECIMAL(5,2), origin VARCHAR(20));
            CREATE PUMP b.p STARTED AS INSERT INTO b.kept SELECT STREAM * FROM b.feed"#),
        row("one", 1),
        row("two", 2),
        row("one", 3),
        row("other", 4),
        sql("ALTER STREAM b.feed SET subscription = 'n == 2', filter = NULL"),
        row("two", 3),
        row("one", 5),
        sql(r#"ALTER STREAM a.one SET properties = '{"n": 2}'"#),
        sql("ALTER STREAM b.feed SET subscription = '', filter = 'size > 1'"),
        json!({"import": "b.feed", "filter": "price == \"x\""}),
        sql("ALTER STREAM a.one SET allow_filter = 'false'"),
        row("one", 6),
    ]);
    assert_eq!(column(&output, "B.KEPT", "ID"), json!([1, 3, 6]));
    assert_eq!(column(&output, "B.KEPT", "ORIGIN"), json!(["A.ONE", "A.TWO", "A.ONE"]));
    assert!(output.0["B.KEPT"].iter().all(|row| row.contains("2030-01-02") && row.contains("1.25")));
    assert_rejects(&output, &["there is no attribute `size`", "is of type float", "changing the option"]);
}

#[test]
fn streams_cross_between_the_languages() {
    let output = play(&[
        deploy("from", "@export(n=1) def stream S;"),
        sql("CREATE SCHEMA m; SET SCHEMA 'm';
            CREATE STREAM arriving (id INT) OPTIONS (subscription 'n == 1', filter 'id > 1');
            CREATE STREAM leaving (id INT) OPTIONS (stream_id 'doubled');
            CREATE PUMP p STARTED AS INSERT INTO leaving SELECT STREAM id * 2 FROM arriving"),
        deploy(
            "to",
            "@import(streamId='doubled', applicationName='m', filter='id < 8') def stream Feed; def stream Out;
            from Feed select id insert into Out;",
        ),
        event("from.S", 1),
        event("from.S", 2),
        event("from.S", 4),
        json!({"undeploy": "m"}),
    ]);
    assert_eq!(ids(&output, "to.Out"), json!([4]));
    assert_rejects(&output, &["is a SQL schema"]);
}

#[test]
fn wrong_options_and_cycles_are_refused() {
    let output = play(&[
        sql(
            r#"CREATE STREAM a (id INT) OPTIONS (subscription 'n == 1'); CREATE STREAM b (id INT) OPTIONS (properties '{"n": 1}')"#,
        ),
        sql("CREATE PUMP p STARTED AS INSERT INTO b SELECT STREAM id FROM a"),
        sql(r#"CREATE STREAM c (id INT) OPTIONS (subscription 'n == 2', properties '{"n": 2}')"#),
        sql("CREATE STREAM d (id INT) OPTIONS (subscription 'n = 1')"),
        sql("CREATE STREAM d (id INT) OPTIONS (properties 'n=1')"),
        sql("CREATE STREAM d (id INT) OPTIONS (streamId 'x'); CREATE STREAM e (id INT) OPTIONS (streamId 'x')"),
        event("b", 1),
    ]);
    assert_eq!(column(&output, "A", "ID"), json!([1]));
    assert_rejects(&output, &["close a cycle", "close a cycle", "at position 3", "bad properties", "already exported"]);
}
