//! Which events cross from an export to an import, in what order, and what is said when none do.

use serde_json::json;

use super::{assert_rejects, column, deploy, event, ids, log, play};
use crate::harness::System;

const RELAY: &str = "@import(subscription='stage == IN') def stream In; @export(stage=OUT) def stream Out;
    from In map id * 10 as id insert into Out;";

fn relay(from: usize, to: usize) -> String {
    RELAY.replace("IN", &from.to_string()).replace("OUT", &to.to_string())
}

#[test]
fn a_change_applies_from_its_position_and_keeps_what_it_leaves_out() {
    let output = play(&[
        deploy("a", "@export(color='red') def stream S;"),
        deploy("b", "@export(color='blue') def stream S;"),
        deploy("to", r#"@import(subscription='color == "red"', filter='id != 3') def stream Feed;"#),
        event("a.S", 1),
        event("b.S", 2),
        json!({"import": "to.Feed", "subscription": r#"color == "blue""#}),
        event("b.S", 3),
        event("b.S", 4),
        event("a.S", 5),
        json!({"export": "a.S", "properties": {"color": "blue"}}),
        event("a.S", 6),
        json!({"import": "to.Feed", "subscription": "color = 1", "filter": "id == 0"}),
        json!({"import": "to.Feed", "subscription": "", "filter": "id >"}),
        json!({"export": "a.S", "properties": {"color": true}}),
        event("a.S", 7),
        json!({"import": "to.Feed", "filter": "other > 0"}),
        json!({"stream": "b.S", "event": {"id": 8, "other": 1}}),
        event("b.S", 9),
        json!({"import": "to.Feed", "filter": ""}),
        event("b.S", 3),
    ]);
    assert_eq!(ids(&output, "to.Feed"), json!([1, 4, 6, 7, 8, 3]));
    assert_eq!(output.0.keys().collect::<Vec<_>>(), ["_errors", "to.Feed"]);
    assert_rejects(&output, &["(write `==`), at position 7", "bad filter", "`color` cannot be true"]);
}

#[test]
fn an_event_arrives_as_its_export_would_write_it() {
    let export = |select| format!("def stream In; @export(n=1) def stream S; from In {select} insert into S;");
    let output = play(&[
        deploy("a", &export("select x, y")),
        deploy("b", &export("select y, x")),
        deploy("c", &export("map x + 1 as x map 0 as w")),
        deploy(
            "to",
            "@import(subscription='n == 1') def stream Feed; def stream All; def stream Origins;
            from Feed insert into All; from Feed filter x > 0 select _export, z insert into Origins;",
        ),
        json!({"stream": "b.In", "event": {"z": 3, "x": 1, "y": 2}}),
        json!({"stream": "c.In", "event": {"z": 3, "x": 1, "y": 2}}),
        json!({"stream": "a.In", "event": {"z": 3, "x": 1, "y": 2}}),
    ]);
    assert_eq!(output.0["to.All"], [r#"{"y":2,"x":1}"#, r#"{"z":3,"x":2,"y":2,"w":0}"#, r#"{"x":1,"y":2}"#]);
    assert_eq!(output.0["to.Origins"], [r#"{"_export":"b.S"}"#, r#"{"_export":"c.S","z":3}"#, r#"{"_export":"a.S"}"#]);
}

#[test]
fn a_batch_crosses_as_a_batch() {
    let mut lines = vec![
        deploy("a", "def stream In; @export(n=1) def stream S; from In window.length(3) insert into S;"),
        deploy(
            "to",
            "@import(subscription='n == 1', filter='id != 2') def stream Feed; def stream Out;
            from Feed aggregate count() as n insert into Out;",
        ),
    ];
    lines.extend((1..=7).map(|id| event("a.In", id)));
    assert_eq!(column(&play(&lines), "to.Out", "n"), json!([2, 3]));
}

#[test]
fn names_scopes_and_allow_filter_decide_too() {
    let output = play(&[
        deploy("a", "@export(streamId='x') def stream Named; @export(n=1, allowFilter=false) def stream Whole;"),
        deploy("b", "@export(streamId='x') def stream Named; @export(n=1, applicationScope='test') def stream Far;"),
        deploy(
            "to",
            "@import(streamId='x', applicationName='a', filter='id > 0') def stream ByName;
            @import(subscription='n == 1') def stream Plain;
            @import(subscription='n == 1', applicationScope='test') def stream Scoped;",
        ),
        event("a.Named", 0),
        event("a.Named", 1),
        event("b.Named", 2),
        event("a.Whole", 3),
        event("b.Far", 4),
        json!({"import": "Plain", "filter": "id > 0"}),
        event("a.Whole", 5),
        json!({"import": "ByName", "subscription": "n == 1"}),
        json!({"export": "a.Named", "properties": {}}),
        json!({"export": "to.Plain", "properties": {}}),
        json!({"import": "a.Whole", "filter": ""}),
        json!({"import": "Plain"}),
    ]);
    assert_eq!(
        ["ByName", "Plain", "Scoped"].map(|it| ids(&output, &format!("to.{it}"))),
        [json!([1]), json!([3]), json!([4])]
    );
    assert_rejects(
        &output,
        &["has no subscription", "has no properties", "is not exported", "does not import", "needs a"],
    );
}

#[test]
fn a_change_for_one_reader_affects_no_other() {
    let reader = |name| format!("@query(name='{name}') from Feed map '{name}' as reader insert into Out;");
    let program = format!(
        "@import(subscription='n == 1') def stream Feed; def stream Out; {}{}{}",
        reader("p"),
        reader("q"),
        reader("r")
    );
    let output = play(&[
        deploy("a", "@export(n=1) def stream One; @export(n=2) def stream Two;"),
        deploy("to", &program),
        json!({"import": "to.Feed", "query": "q", "subscription": "n > 0"}),
        json!({"import": "to.Feed", "query": "r", "filter": "id > 1"}),
        event("One", 1),
        event("Two", 2),
        event("One", 3),
        event("to.Feed", 0),
        json!({"import": "to.Feed", "subscription": "n == 2"}),
        event("One", 4),
        event("Two", 1),
        json!({"import": "to.Feed", "query": "s", "filter": ""}),
    ]);
    let seen = output.events("to.Out").into_iter().map(|it| format!("{}{}", it["reader"].as_str().unwrap(), it["id"]));
    assert_eq!(seen.collect::<Vec<_>>().join(" "), "p1 q1 q2 p3 q3 r3 p0 q0 r0 p1 q1");
    assert_rejects(&output, &["no query called `s` reads `to.Feed`"]);
}

#[test]
fn whatever_would_close_a_cycle_is_refused() {
    let output = play(&[
        deploy("source", "@export(stage=0) def stream S;"),
        deploy("a", &relay(0, 1)),
        deploy("b", &relay(1, 2)),
        deploy("sink", "@import(subscription='stage == 2') def stream S;"),
        json!({"import": "a.In", "subscription": "stage != 1"}),
        json!({"export": "b.Out", "properties": {"stage": 0}}),
        deploy("c", &relay(2, 0)),
        deploy("b", &relay(1, 1)),
        deploy("d", "@import(subscription='n == 1') @export(n=1) def stream S;"),
        event("source.S", 1),
    ]);
    assert_eq!(ids(&output, "sink.S"), json!([100]));
    assert_rejects(
        &output,
        &["cycle: a.Out -> b.In -> b.Out -> a.In -> a.Out", "cycle", "cycle", "cycle", "d.S -> d.S"],
    );
}

#[test]
fn a_pipeline_stays_columnar_however_it_is_rearranged() {
    let mut system = System::start(2, &[]);
    let mut lines = vec![deploy("sink", "@import(subscription='stage == 2') def stream S;"), deploy("b", &relay(1, 2))];
    lines.extend([deploy("a", &relay(0, 1)), deploy("source", "@export(stage=0) def stream S;"), event("source.S", 1)]);
    lines.extend(
        [("b.In", 0), ("a.In", 2), ("sink.S", 1)]
            .map(|(it, n)| json!({"import": it, "subscription": format!("stage == {n}")})),
    );
    lines.push(event("source.S", 2));
    for line in lines {
        system.feed(&log(&[line]), 1);
        assert!(system.host.runtime.graph().unwrap().units.iter().all(|unit| !unit.cyclic));
    }
    assert_eq!(ids(&system.take(), "sink.S"), json!([100, 200]));
    let graph = system.host.runtime.graph().unwrap().clone();
    system.feed(&log(&[json!({"import": "sink.S", "subscription": "stage >= 0"}), event("source.S", 3)]), 1);
    assert!(std::sync::Arc::ptr_eq(&graph, system.host.runtime.graph().unwrap()), "a change is data, not a new graph");
    assert_eq!(ids(&system.take(), "sink.S"), json!([3, 30, 300]));
}

#[test]
fn an_import_says_why_each_export_does_not_match() {
    let exports = "@export(color='red', n=1) def stream Fits; @export(colour='red', n='1') def stream Misspelt;
        @export(color='blue', n=[1]) def stream Blue; @export(color='red', n=1, allowFilter=false) def stream Whole;
        @export(streamId='x') def stream Named;";
    let import = r#"@import(subscription='color=="red" && n<2', filter='id>0') def stream Feed; def stream Out;
        @query(name='q') from Feed insert into Out;"#;
    let mut system = System::start(1, &[("a.wisdomql", exports), ("to.wisdomql", import)]);
    system.feed(&log(&[json!({"import": "Feed", "query": "q", "filter": ""})]), 1);
    let reports = system.host.connections("Feed").unwrap();
    let expected = r#"import to.Feed: (color == "red") && (n < 2)
  filter id > 0
  connected to a.Fits
  not to a.Misspelt: `color == "red"` is false: there is no property `color`; `n < 2` is false: `n` is a string, not a number; is `color` meant to be `colour`?
  not to a.Blue: `color == "red"` is false: `color` is "blue"; `n < 2` is false: `n` is a list
  not to a.Whole: it allows no filter
  not to a.Named: it is exported by name, as `x`
"#;
    assert_eq!(reports[0].to_string(), expected);
    assert_eq!(
        [&json!(reports[1])["query"], &json!(reports[1])["connected"]],
        [&json!("to.q"), &json!(["a.Fits", "a.Whole"])]
    );
}

#[test]
fn wrong_declarations_are_refused_with_their_place() {
    let cases = [
        ("@import(subscription='a = 1')", "at position 3", 22),
        ("@import(subscripton='a == 1')", "did you mean `subscription`", 21),
        ("@import(subscription=5)", "a subscription is a string", 22),
        ("@import(streamId='x')", "needs an `applicationName`", 18),
        ("@import(streamId='x', subscription='')", "cannot have both", 18),
        ("@export(streamId='x', a=1)", "cannot have properties", 25),
        ("@export(a=true)", "`a` cannot be true", 11),
        ("@export(allowFilter=1)", "constant boolean", 21),
        ("@export(congestionPolicy='dropConnection')", "not supported", 26),
        ("@export(a=1) @export(b=1)", "given twice", 15),
        ("@export(streamId='x') def stream T; @export(streamId='x')", "already exported", 54),
    ];
    for (annotation, part, column) in cases {
        let refusal = weir::wisdom::compile("a", "a", &format!("{annotation} def stream S;")).unwrap_err().brief();
        assert!(refusal.contains(part) && refusal.contains(&format!("column {column})")), "{annotation}: {refusal}");
    }
}

#[test]
fn indexed_filters_pass_what_testing_each_one_passes() {
    use weir::operators::data::{Value, descend};
    use weir::operators::subscription::Expression;
    let mut rng = fastrand::Rng::with_seed(7);
    let mut test = || {
        let left = ["a", "b", "a % 3", "l[1]"][rng.usize(..4)];
        let literal = ["1", "2", "1.5", "9007199254740992.0"][rng.usize(..4)];
        format!("{left} {} {literal}", ["==", "!=", "<", "<=", ">", ">="][rng.usize(..6)])
    };
    let filters: Vec<_> =
        (0..90).map(|n| format!("{} {} {}", test(), ["&&", "||", "&& 2 in l ||"][n % 3], test())).collect();
    let imports = filters
        .iter()
        .enumerate()
        .map(|(n, it)| format!("@import(subscription='n==1', filter='{it}') def stream S{n};"));
    let values =
        [json!(1), json!(2), json!(2.0), json!(4), json!(0.5), json!("1"), json!(null), json!(9007199254740993_i64)];
    let mut value = || values[rng.usize(..values.len())].clone();
    let events: Vec<_> =
        (0..80).map(|id| json!({"id": id, "a": value(), "b": value(), "l": vec![value(); id % 3]})).collect();
    let mut lines = vec![deploy("a", "@export(n=1) def stream S;"), deploy("to", &imports.collect::<String>())];
    lines.extend(events.iter().map(|event| json!({"stream": "a.S", "event": event})));
    let output = play(&lines);
    for (n, text) in filters.iter().enumerate() {
        let filter = Expression::filter(text).unwrap();
        let passes = |event: &Value| filter.passes(|name| descend(event.cell(), name));
        let expected: Vec<_> = (0..events.len()).filter(|&id| passes(&events[id].clone().into())).collect();
        assert_eq!(ids(&output, &format!("to.S{n}")), json!(expected), "{text}");
    }
}

#[test]
fn on_event_time_a_change_spares_the_events_that_were_accepted_before_it() {
    let exporter = "@config(time='id', lateness='1s') @export(n=1) def stream S;";
    let mut system = System::start(
        2,
        &[("a.wisdomql", exporter), ("to.wisdomql", "@import(subscription='n == 1') def stream Feed;")],
    );
    system.host.order_by_event_time().unwrap();
    let (none, again) =
        (json!({"import": "Feed", "subscription": ""}), json!({"import": "Feed", "subscription": "n > 0"}));
    system.feed(
        &log(&[event("S", 20), none, event("S", 10), event("S", 30), again, event("S", 40), json!({"end": true})]),
        2,
    );
    assert_eq!(ids(&system.take(), "to.Feed"), json!([10, 20, 40]));
}

#[test]
fn the_example_runs() {
    let programs = [
        ("gauges.wisdomql", include_str!("../../../examples/harbour/gauges.wisdomql")),
        ("watch.wisdomql", include_str!("../../../examples/harbour/watch.wisdomql")),
    ];
    let output = crate::harness::run_all(&programs, include_str!("../../../examples/harbour/day.jsonl"));
    assert_eq!(
        output.0["watch.Peaks"],
        [r#"{"_export":"gauges.North","peak":3.1}"#, r#"{"_export":"gauges.North","peak":4.4,"flood":true}"#]
    );
}

#[test]
fn a_new_filter_reads_a_new_attribute_in_a_log_of_many_streams() {
    let exports: String = (0..40).map(|n| format!("@export(n=1) def stream S{n};")).collect();
    let mut lines = vec![deploy("a", &exports), deploy("to", "@import(subscription='n == 1') def stream Feed;")];
    lines.push(json!({"import": "Feed", "filter": "id % 50 == 7"}));
    lines.extend((0..120).map(|id| event(&format!("S{}", id % 40), id)));
    assert_eq!(ids(&play(&lines), "to.Feed"), json!([7, 57, 107]));
}
