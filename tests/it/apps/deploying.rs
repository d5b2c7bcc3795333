//! Replacing and removing apps while the others run.

use serde_json::{Value, json};
use weir::operators::block::{Block, Parameters, Registry, Saved, Signature, Step};
use weir::wisdom::compile_with;

use super::{assert_rejects, column, deploy, event, ids, log, play};
use crate::harness::System;

fn app(queries: &str) -> Value {
    deploy("a", &format!("def variable size = 3; def stream In; def stream Out; def stream Other; {queries}"))
}

fn forced(mut deployment: Value) -> Value {
    deployment["force"] = true.into();
    deployment
}

#[test]
fn an_app_replaced_in_mid_window_gives_what_one_never_replaced_gives() {
    let queries = [
        "from In filter id < 1000 partition by k window.length($size) aggregate sum(id) as s insert into Out;",
        "from In filter id < 1000 partition by k window.tumbling(time.sec(2)) aggregate count() as n insert into Out;",
        "from In filter id < 1000 window.sliding(time.sec(1)) aggregate max(id) as top insert into Out;",
        "from In filter id < 1000 partition by k block.sum(id) as total insert into Out;",
        "from every(In[k == 0 and id < 1000] as x) -> In[k == 3] as y within time.sec(5) insert into Out;",
    ];
    for query in queries {
        let events = (0..24).map(|id| json!({"time": id * 300, "stream": "In", "event": {"id": id, "k": id % 4}}));
        let mut lines: Vec<_> = [app(query), json!({"set": {"size": 4}})].into_iter().chain(events).collect();
        let undisturbed = play(&lines);
        lines.insert(17, app(&format!("from Other filter id < 0 insert into Out; {}", query.replace("1000", "3000"))));
        lines.insert(8, app(&query.replace("1000", "2000")));
        assert_eq!(play(&lines), undisturbed, "{query}");
        assert!(undisturbed.events("Out").len() > 3 && undisturbed.causes().is_empty(), "{query}");
    }
}

#[test]
fn edited_queries_keep_their_own_state() {
    let pair = |low, length| {
        app(&format!(
            "from In filter id > {low} window.length({length}) aggregate sum(id) as id insert into Out;
             from In filter id < -{low} window.length({length}) aggregate sum(id) as id insert into Out;"
        ))
    };
    let output = play(&[pair(1, 5), event("In", 10), event("In", -20), pair(2, 2), event("In", -3), event("In", 3)]);
    assert_eq!(ids(&output, "Out"), json!([-23.0, 13.0]));
    assert_rejects(&output, &[]);
}

#[test]
fn discarding_state_needs_force() {
    let summing = app("@query(name='sums') from In block.sum(id) as id insert into Out;");
    let by_key = app("@query(name='sums') from In partition by k block.sum(id) as id insert into Out;");
    let output = play(&[
        by_key.clone(),
        summing.clone(),
        event("In", 1),
        by_key.clone(),
        app("from In insert into Out;"),
        deploy("a", "def stream"),
        event("In", 2),
        summing.clone(),
        event("In", 3),
        forced(by_key),
        event("In", 4),
    ]);
    assert_eq!(ids(&output, "Out"), json!([1, 3, 6, 4]));
    assert_rejects(&output, &["would discard state: `block.sum(", "in the query sums (1 key)", "expected"]);
}

#[test]
fn kept_values_must_suit_their_new_readers() {
    let window = app("from In window.length($size) aggregate sum(id) as id insert into Out;");
    let output = play(&[
        app("from In map $size as id insert into Out;"),
        json!({"set": {"size": "wide"}}),
        window.clone(),
        event("In", 0),
        json!({"set": {"size": 2}}),
        deploy("a", "def variable size per k = 3;"),
        window,
        event("In", 1),
        event("In", 2),
    ]);
    assert_eq!(ids(&output, "Out"), json!(["wide", 3.0]));
    assert_rejects(&output, &["`size` cannot be \"wide\"", "the values of `size`, whose key changes"]);
}

#[test]
fn changed_terms_survive_a_replacement_unless_it_declares_others() {
    let importer = |subscription, note| {
        deploy("to", &format!("@import(subscription='{subscription}') def stream Feed; // {note}"))
    };
    let output = play(&[
        deploy("a", "@export(n=1) def stream One; @export(n=2) def stream Two;"),
        importer("n == 1", "first"),
        json!({"import": "Feed", "subscription": "n == 2", "filter": "id != 3"}),
        importer("n == 1", "second"),
        event("One", 1),
        event("Two", 2),
        importer("n < 2", "third"),
        event("One", 3),
        event("One", 4),
        event("Two", 5),
    ]);
    assert_eq!(ids(&output, "to.Feed"), json!([2, 4]));
}

#[test]
fn a_removed_app_stops_at_its_position_and_its_successor_starts_clean() {
    let summing = deploy(
        "to",
        "def variable extra = 0; @import(subscription='n == 1') def stream Feed; def stream Out;
        from Feed block.sum(id + $extra) as id insert into Out;",
    );
    let output = play(&[
        deploy("a", "@export(n=1) def stream S;"),
        summing.clone(),
        json!({"set": {"extra": 100}}),
        json!({"import": "Feed", "filter": "id != 3"}),
        event("S", 1),
        json!({"undeploy": "to"}),
        event("S", 2),
        json!({"undeploy": "to"}),
        summing,
        event("S", 3),
    ]);
    assert_eq!(ids(&output, "to.Out"), json!([101, 3]));
    assert_rejects(&output, &["there is no app `to`"]);
}

#[test]
fn a_removed_app_takes_nothing_of_one_whose_name_continues_its_own() {
    let text = "def variable n = 1; def stream In; def stream Out; from In map $n as id insert into Out;";
    let output = play(&[
        deploy("shop", text),
        deploy("shop.v2", text),
        json!({"time": 0, "set": {"n": 2}, "app": "shop.v2", "at": 10}),
        json!({"undeploy": "shop"}),
        event("In", 0),
        json!({"time": 10}),
        event("In", 0),
    ]);
    assert_eq!(ids(&output, "Out"), json!([1, 2]));
}

#[test]
fn rounds_of_deploying_and_removing_leave_nothing_behind() {
    let mut system = System::start(2, &[("a.wisdomql", "@export(n=1) def stream S;")]);
    let mut held = |rounds: std::ops::Range<i64>| {
        for round in rounds {
            let name = format!("app{round}");
            let text = "def variable wanted = 'n == 1'; @import(subscription=$wanted) def stream Feed; @export(n=2) def stream Out;
                @query(name='q') from Feed window.length(9) insert into Out;";
            let own = json!({"import": "Feed", "query": "q", "filter": "id >= 0"});
            system.feed(&log(&[deploy(&name, text), own, event("S", round), json!({"undeploy": name})]), 4);
        }
        assert_rejects(&system.take(), &[]);
        let checkpoint = system.host.runtime.checkpoint().unwrap().wait().unwrap();
        (
            checkpoint.snapshot().states.len(),
            checkpoint.snapshot().settings.len(),
            system.host.runtime.graph().unwrap().nodes.len(),
        )
    };
    assert_eq!(held(0..0), held(0..20));
}

/// Counts events. Version 2 counts in tens, and version 3 has forgotten how to read the others.
struct Counter<const VERSION: u32>;

impl<const VERSION: u32> Block for Counter<VERSION> {
    type State = i64;
    const VERSION: u32 = VERSION;

    fn signature() -> Signature {
        Signature::new("tally").output("count")
    }

    fn new(_: &Parameters<'_>) -> Result<Self, String> {
        Ok(Counter)
    }

    fn process(&self, count: &mut i64, step: &mut Step<'_>) -> Result<(), String> {
        *count += if VERSION == 1 { 1 } else { 10 };
        step.output("count", *count);
        Ok(())
    }

    fn migrate(_: u32, saved: Saved<'_>) -> Result<i64, String> {
        if VERSION == 2 { Ok(saved.read::<i64>()? * 10) } else { Err("it cannot".into()) }
    }
}

fn install_and_count<const VERSION: u32>(system: &mut System) -> Result<(), String> {
    let mut registry = Registry::default();
    registry.register::<Counter<VERSION>>().unwrap();
    let text = "def stream In; def stream Out; from In block.tally() as count insert into Out;";
    let outcome = system.host.install(compile_with(registry, "a", "a", text).unwrap(), false);
    system.feed(&log(&[event("In", 0)]), 1);
    outcome.map_err(|error| error.to_string())
}

#[test]
fn a_newer_block_migrates_its_state_or_is_refused() {
    for workers in 1..=3 {
        let mut system = System::start(workers, &[]);
        install_and_count::<1>(&mut system).and(install_and_count::<2>(&mut system)).unwrap();
        assert!(install_and_count::<3>(&mut system).unwrap_err().contains("cannot be migrated"));
        assert!(install_and_count::<1>(&mut system).unwrap_err().contains("would discard state"));
        assert_eq!(column(&system.take(), "Out", "count"), json!([1, 20, 30, 40]));
    }
}

#[test]
fn a_block_keeps_its_own_state_beside_another_of_its_kind() {
    let summing = |blocks| app(&format!("@query(name='q') from In {blocks} insert into Out;"));
    let output = play(&[
        summing("block.sum(id) as plain"),
        event("In", 1),
        summing("block.sum(id * 100) as large block.sum(id) as plain"),
        event("In", 1),
        summing("block.sum(id + 0) as plain block.sum(id * 200) as large"),
        event("In", 1),
        summing("block.sum(id * 200) as large"),
    ]);
    assert_eq!(
        [column(&output, "Out", "plain"), column(&output, "Out", "large")],
        [json!([1, 2, 3]), json!([null, 100, 300])]
    );
    assert_rejects(&output, &["as plain)` in the query q (1 key)"]);
}

#[test]
fn windows_keep_their_order_when_one_gets_the_length_of_another() {
    let nested =
        |first, second| app(&format!("from In window.length({first}) window.length({second}) insert into Out;"));
    let mut lines: Vec<_> = (1..=15).map(|id| event("In", id)).collect();
    lines.insert(5, nested(4, 5));
    lines.insert(0, nested(3, 4));
    assert_eq!(ids(&play(&lines), "Out"), json!((1..=15).collect::<Vec<_>>()));
}

#[test]
fn kept_events_must_have_the_fields_that_the_new_text_reads() {
    let tagged = json!({"time": 1, "stream": "In", "event": {"id": 1, "site": "north"}});
    for (query, edit, lacking) in [
        ("In window.tumbling(9) aggregate count() as n EDIT select n", "filter site == 'north'", true),
        ("In window.length(2) EDIT select id", "filter site == 'north'", true),
        ("In select id, site window.length(2) EDIT select id", "filter site == 'north'", true),
        ("In as a -> In[id > 0 EDIT] as b select b.id", "and site == a.site", true),
        ("In block.missing_data(id, 9) as gone EDIT select gone", "filter site == 'north'", true),
        ("In as a -> Other as b within 50 EDIT select a.id", "+ $grace", true),
        ("In EDIT window.length(2) select id", "filter site == 'north'", false),
        ("In window.length(2) aggregate count() as n EDIT select n", "filter site == 'north'", false),
        ("In as a -> Other as b EDIT select a.id", "filter b.site == 'north'", false),
        ("In block.sum(id) as total EDIT select total", "filter site == 'north'", false),
    ] {
        let [old, new] = ["", edit].map(|edit| {
            app(&format!("def variable grace per site = 0; from {} insert into Out;", query.replace("EDIT", edit)))
        });
        assert_rejects(
            &play(&[old.clone(), tagged.clone(), new.clone()]),
            &["were kept without `site`"][..lacking.into()],
        );
        assert_rejects(&play(&[old.clone(), tagged.clone(), forced(new.clone())]), &[]);
        assert_rejects(&play(&[old, json!({"time": 1}), new]), &[]);
    }
}

#[test]
fn a_window_without_events_needs_no_force() {
    let window = |measure| app(&format!("from In window.tumbling(1000) aggregate {measure} as n insert into Out;"));
    let lines = [window("count()"), json!({"time": 5}), window("sum(id)"), event("In", 1), window("count()")];
    assert_rejects(&play(&lines), &["(1 key)"]);
}
