//! Operators and functions, each applied to one event.

use serde_json::{Value, json};

use crate::harness::{Output, run};

/// Runs a query for each expression, which gives its value as `v`.
fn evaluate(expressions: &[&str]) -> Output {
    let event = json!({
        "n": 7, "x": -2.5, "s": " Größe 42 ", "path": "/a/b.png?id=17", "ts": 1_760_000_000_007_i64, "ok": true,
        "tags": ["a", "b"], "user": {"name": "ann", "ids": [4, 5]}, "from": "here", "Unit Price": 3, "limit": 2,
    });
    let query =
        |(index, expression)| format!("from In map {expression} as v, {index} as i select i, v insert into Out;");
    let queries: String = expressions.iter().enumerate().map(query).collect();
    let program = format!("def stream In; def stream Out; def variable k = 3; {queries}");
    run(&program, &json!({"time": 99, "stream": "In", "event": event}).to_string())
}

#[track_caller]
fn give(cases: &[(&str, Value)]) {
    let output = evaluate(&cases.iter().map(|case| case.0).collect::<Vec<_>>());
    assert_eq!(output.causes(), [""; 0]);
    let events = output.events("Out");
    assert_eq!(events.len(), cases.len());
    for ((expression, expected), event) in cases.iter().zip(events) {
        assert_eq!(&event["v"], expected, "{expression}");
    }
}

macro_rules! give {
    ($($expression:literal => $value:tt),* $(,)?) => { give(&[$(($expression, json!($value))),*]) };
}

#[test]
fn operators() {
    give! {
        "1 + n * 2 - $k" => 12, "(1 + n) * -$k" => (-24), "n / 2" => 3.5, "n % 4" => 3, "-x" => 2.5, "n-1" => 6,
        "gone + 1" => null, "n != 7.0" => false, "null == gone" => true, "not gone < 1" => true,
        "2.0 in [2]" => true, "n in [1, $k + 4]" => true, "'c' not in tags" => true, "n in 7" => false,
        "n > 1 or n < 1 and n < 0" => true, "not contains(gone, 'a')" => true, "n == 0 and 1 / (n - 7) > 0" => false,
    }
}

#[test]
fn numbers_and_times_keep_their_last_digits() {
    give! {
        "time.minutes(4.1)" => 246_000, "time.sec($k * 0.67)" => 2010, "time.sec(1.0009)" => 1000,
        "round(1700000000123456789, -3)" => 1_700_000_000_123_457_000_i64, "round(-15, -1)" => (-20),
        "hour(0, 'UTC+2')" => 2, "minute(0, 'gmt-3:30')" => 30, "round(123456.789, 20)" => 123_456.789, "parse_time('1700000000.500', '%s.%f')" => 1_700_000_000_500_i64,
    }
}

#[test]
fn a_zone_a_unit_and_a_layout_are_checked_before_any_event() {
    for (call, cause) in [
        ("hour(t, 'UTC+x')", "not a time zone"),
        ("truncate_time(t, 'days')", "not one of"),
        ("format_time(t, 'UTC', '%H%')", "%"),
    ] {
        let program = format!("def stream In; def stream Out; from In map {call} as v insert into Out;");
        let refusal = weir::wisdom::compile("p", "p", &program).err().unwrap().brief();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn literals_and_names() {
    give! {
        "-0x10" => (-16), "1e3" => 1000.0, "-9223372036854775808" => (i64::MIN), "'''a'''" => "a", "null" => null,
        r"'\ud83d\ude00'" => "😀", "time.sec($k)" => 3000, "time.min(0.5)" => 30000, "time.micros($k * 500)" => 1,
        "user.name" => "ann", "user.ids[1] + 0" => 5, "tags[2]" => null, "`from`" => "here", "`Unit Price` * limit" => 6,
    }
}

#[test]
fn nulls_and_types() {
    give! {
        "coalesce(gone, n)" => 7, "null_if(n, 7)" => null, "isNull(gone)" => true, "if(n > 9, 1 / (n - 7), 'low')" => "low",
        "type_of(tags)" => "array", "string(x)" => "-2.5", "number(' 1.50')" => 1.5, "int(x * 3)" => (-7),
        "int('s')" => null, "bool('gone')" => false, "len(tags)" => 2, "get(tags, -1)" => "b",
        "get(parse_json(to_json(user)), 'name')" => "ann", "float(0.1)" => (f64::from(0.1_f32)),
    }
}

#[test]
fn numbers() {
    give! {
        "abs(x)" => 2.5, "abs(-n)" => 7, "sign(x)" => (-1), "floor(x)" => (-3), "ceil(x)" => (-2), "round(x)" => (-3),
        "round(n / 3, 2)" => 2.33, "round(n * 111, -2)" => 800, "pow(n, 2)" => 49.0, "sqrt(n + 2)" => 3.0,
        "log10(1000)" => 3.0, "least(n, gone, x)" => (-2.5), "greatest('a', 'b')" => "b", "clamp(n, 0, $k)" => 3,
        "degrees(pi())" => 180.0,
    }
}

#[test]
fn text() {
    give! {
        "upper(trim(s))" => "GRÖSSE 42", "length(s)" => 10, "substring(s, 3, 2)" => "öß", "substring(s, -3)" => "42 ",
        "substring(s, 50)" => "", "index_of(s, 'e')" => 5, "replace(path, '/', '')" => "ab.png?id=17",
        "concat(n, '-', gone, ok)" => "7-true", "split(path, '?')" => ["/a/b.png", "id=17"], "join(tags, '+')" => "a+b",
        "lpad(n, 3, '0')" => "007", "rpad(n, 2)" => "7 ", "startsWith(path, '/a')" => true, "lower(gone)" => null,
    }
}

#[test]
fn regexes() {
    give! {
        r"regex_extract(path, 'id=(\\d+)')" => "17", r"regex_extract(path, '\\.\\w+')" => ".png",
        "regex_extract(path, '(?<dir>[a-z])/', 'dir')" => "a", "regex_extract(path, 'zzz')" => null,
        r"regex_extract_all(path, '/(\\w)')" => ["a", "b"], r"regex_replace(path, '(\\d)', '<${1}>')" => "/a/b.png?id=<1><7>",
        "regex_replace('ab', '(a)(b)', '$2_$1x$$1')" => "b_ax$1",
        r"'^[\\w\\s]+$' matches s" => false, r"'\\Q.png?\\E' matches path" => true, "'7' matches n" => false,
    }
}

#[test]
fn times() {
    give! {
        "now()" => 99, "hour(ts)" => 8, "hour(ts, 'Asia/Kolkata')" => 14, "day_of_week(ts)" => 4,
        "year('2024-02-29 10:00:00')" => 2024, "format_time(ts, format='%d %b')" => "09 Oct",
        "parse_time('9.10.2025 10:53', '%d.%m.%Y %H:%M', 'Europe/Paris')" => 1_759_999_980_000_i64,
        "formatTime(truncate_time(ts, 'week'))" => "2025-10-06T00:00",
        "formatTime(truncate_time(ts, 'hour', '+05:30'))" => "2025-10-09T08:30",
    }
}

#[test]
fn a_failure_rejects_the_event_from_its_query_alone() {
    let failures = [
        ("n / (n - 7)", "division by zero"),
        ("ts * ts", "out of range"),
        ("s + 1", "needs numbers"),
        ("sqrt(x)", "no result"),
        ("upper(tags)", "an array"),
        ("len(n)", "a number"),
        ("long(gone)", "missing"),
        ("lpad(s, ts)", "64 MiB"),
        ("regex_extract(s, 'a', 2)", "no group 2"),
        ("year(s)", "date-time"),
    ];
    let output = evaluate(&failures.iter().map(|case| case.0).chain(["n"]).collect::<Vec<_>>());
    assert_eq!(output.events("Out"), [json!({"i": failures.len(), "v": 7})]);
    assert_eq!(output.causes().len(), failures.len());
    for ((expression, words), cause) in failures.iter().zip(output.causes()) {
        assert!(cause.contains(words), "{expression}: {cause}");
    }
}
