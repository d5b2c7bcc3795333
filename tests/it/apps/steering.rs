//! Terms that follow variables.

use serde_json::json;

use super::{assert_rejects, deploy, event, ids, log, play};
use crate::harness::System;

const EXPORTS: &str = "@export(n=1) def stream One; @export(n=2) def stream Two;";

#[test]
fn a_query_steers_its_own_input() {
    let next = |stream, id, wanted| json!({"stream": stream, "event": {"id": id, "wanted": wanted}});
    let output = play(&[
        deploy("a", EXPORTS),
        deploy(
            "to",
            "def variable wanted = 'n == 1'; @import(subscription=$wanted) def stream Feed; def stream Out;
            from Feed update wanted; from Feed insert into Out;",
        ),
        event("Two", 1),
        next("One", 2, "n == 2"),
        event("One", 3),
        next("Two", 4, "n = 1"),
        event("Two", 5),
        json!({"set": {"wanted": "n >"}}),
        json!({"import": "Feed", "subscription": "n > 0"}),
        event("One", 6),
        json!({"set": {"wanted": "n == 1"}}),
        event("Two", 7),
        event("One", 8),
    ]);
    assert_eq!(ids(&output, "to.Out"), json!([2, 4, 5, 6, 8]));
    assert_rejects(&output, &["wanted` cannot be \"n = 1\": bad subscription", "`wanted` cannot be \"n >\""]);
}

#[test]
fn properties_and_filters_follow_variables_also_on_schedule() {
    let mut system = System::start(2, &[]);
    let lines = [
        deploy("a", "def variable n; @export(n=$n, kind='k') def stream S;"),
        deploy(
            "to",
            r#"def variable least = 0;
            @import(subscription='n == 1 && kind == "k"', filter=concat('id >= ', $least)) def stream Feed;"#,
        ),
        json!({"time": 0, "set": {"n": 1}, "at": 10}),
        event("S", 1),
        json!({"time": 10}),
        event("S", 2),
        json!({"set": {"least": 4}}),
        event("S", 3),
        json!({"set": {"n": true}}),
        event("S", 4),
    ];
    system.feed(&log(&lines), 2);
    let output = system.take();
    assert_eq!(ids(&output, "to.Feed"), json!([2, 4]));
    assert_rejects(&output, &["the property `n` cannot be true"]);
    assert_eq!(system.host.connections("Feed").unwrap()[0].filter, "id >= 4");
    assert!(system.host.runtime.graph().unwrap().units.iter().all(|unit| !unit.cyclic));
}

#[test]
fn a_variable_cannot_steer_into_a_cycle() {
    let relay = |first| {
        format!(
            "def variable wanted = '{first}'; @import(subscription=$wanted) def stream In; def stream Orders;
            @export(n=3) def stream Out; from In insert into Out; from Orders update wanted;"
        )
    };
    let output = play(&[
        deploy("a", EXPORTS),
        deploy("relay", &relay("n > 0")),
        deploy("relay", &relay("n == 1")),
        deploy("to", "@import(subscription='n == 3') def stream Feed;"),
        json!({"set": {"wanted": "n > 1"}}),
        json!({"stream": "Orders", "event": {"wanted": "n > 1"}}),
        event("One", 1),
        event("Two", 2),
        json!({"stream": "Orders", "event": {"wanted": "n == 2"}}),
        json!({"export": "relay.Out", "properties": {"n": 2}}),
        event("One", 3),
        event("Two", 4),
    ]);
    assert_eq!(ids(&output, "to.Feed"), json!([1, 4]));
    assert_rejects(&output, &["close a cycle: relay.Out -> relay.In -> relay.Out"; 4]);
}

#[test]
fn feedback_through_a_variable_is_not_a_cycle_of_events() {
    let mut lines = vec![
        deploy(
            "a",
            "def variable top = 0; def stream In; @export(n=1) def stream Out;
            @import(subscription='n == 2') def stream Back;
            from In filter id > $top insert into Out; from Back update top;",
        ),
        deploy(
            "b",
            "@import(subscription='n == 1') def stream In; @export(n=2) def stream Out;
            from In map id + 1 as top insert into Out;",
        ),
        deploy("to", "@import(subscription='n == 1') def stream Feed;"),
    ];
    lines.extend([1, 2, 3, 2, 4, 9].map(|id| event("a.In", id)));
    let output = play(&lines);
    assert_eq!(ids(&output, "to.Feed"), json!([1, 3, 9]));
    assert_rejects(&output, &[]);
}
