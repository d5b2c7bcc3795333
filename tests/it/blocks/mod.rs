//! Blocks, through the Wisdom language.
//!
//! A script is a list of steps, each of which may end in `@SECOND`: an event (`4` for `v=4`, or `a=1&reset=true`), a
//! change (`$x=5`, or `$x=5&key="a"`), or nothing but the time. Results are written likewise, with `/` between fields.

mod aggregates;
mod calculation;
mod definition;
mod errors;
mod flow;
mod rust;

use serde_json::{Map, Value, json};

use crate::harness::{Output, run};

/// The log for a script, without its end.
fn log(script: &str) -> String {
    let mut time = 0;
    let line = |step: &str| {
        let (fields, second) = step.split_once('@').unwrap_or((step, ""));
        time = second.parse().map_or(time, |second: f64| (second * 1000.0).round() as i64);
        let field = |text: &str| {
            let (name, value) = text.split_once('=').unwrap_or(("v", text));
            (name.trim_start_matches('$').to_owned(), serde_json::from_str(value).unwrap())
        };
        let mut object: Map<_, _> = fields.split_terminator('&').map(field).collect();
        match fields {
            "" => json!({"time": time}),
            _ if fields.starts_with('$') => json!({"time": time, "key": object.remove("key"), "set": object}),
            _ => json!({"time": time, "stream": "In", "event": object}),
        }
    };
    script.split_whitespace().map(line).map(|line| format!("{line}\n")).collect()
}

/// A program that runs `clauses` from `In` to `Out`, and notes the time of each result.
fn program(definitions: &str, clauses: &str) -> String {
    format!("def stream In; def stream Out; {definitions}\nfrom In {clauses} map now() as at insert into Out;")
}

/// The comma-separated `fields` of each result. The field `at` is shown as the second.
fn shown(output: &Output, fields: &str) -> String {
    let show = |event: &Value| {
        let field = |name| match &event[name] {
            time if name == "at" => format!("@{}", time.as_f64().unwrap() / 1000.0),
            Value::Null => "/-".into(),
            Value::String(text) => format!("/{text}"),
            other => format!("/{other}"),
        };
        fields.split(',').map(field).collect::<String>()[1..].to_owned()
    };
    output.events("Out").iter().map(show).collect::<Vec<_>>().join(" ")
}

fn outcome(definitions: &str, clauses: &str, script: &str) -> Output {
    run(&program(definitions, clauses), &(log(script) + r#"{"end":true}"#))
}

/// Asserts the results of a script, and that the rejections contain `causes`, one each.
#[track_caller]
fn check_with(definitions: &str, clauses: &str, script: &str, (fields, expected): (&str, &str), causes: &[&str]) {
    let output = outcome(definitions, clauses, script);
    let found = output.causes();
    assert_eq!(shown(&output, fields), expected, "{clauses}, which rejected {found:?}");
    assert_eq!(found.len(), causes.len(), "{found:?}");
    found.iter().zip(causes).for_each(|(found, cause)| assert!(found.contains(cause), "{found}"));
}

#[track_caller]
fn check(clauses: &str, script: &str, fields: &str, expected: &str) {
    check_with("", clauses, script, (fields, expected), &[]);
}
