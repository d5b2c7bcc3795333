//! Keyed variables, refused values, cycles, `_errors` and deployment.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::harness::{check, run};

fn lines(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

fn on(stream: &str, event: Value) -> Value {
    json!({"stream": stream, "event": event})
}

#[test]
fn keyed_variables_follow_a_sequential_model() {
    let program = "from Limits update top; from In filter x > $top map $top as was insert into Out;
                   from In filter raise == true map x as top update top;
                   def stream In; def stream Limits; def stream Out; def variable top per device = 50;";
    let mut random = fastrand::Rng::with_seed(3);
    let (mut default, mut own) = (50, HashMap::new());
    let (mut log, mut expected) = (Vec::new(), Vec::new());
    for _ in 0..400 {
        let (device, x, raise) = (random.u8(..5), random.i64(0..100), random.u8(..4) == 0);
        log.push(match random.u8(..12) {
            0 => (json!({"set": {"top": x}}), default = x).0,
            1 => (json!({"set": {"top": x}, "key": device.to_string()}), own.insert(device, x)).0,
            2 => (json!({"unset": "top", "key": device.to_string()}), own.remove(&device)).0,
            3 => (on("Limits", json!({"device": device, "top": x})), own.insert(device, x)).0,
            _ => {
                let was = *own.get(&device).unwrap_or(&default);
                expected.extend(
                    (x > was).then(|| on("Out", json!({"device": device, "x": x, "raise": raise, "was": was}))),
                );
                own.extend(raise.then_some((device, x)));
                on("In", json!({"device": device, "x": x, "raise": raise}))
            }
        });
    }
    check(program, &lines(log), &lines(expected));
}

#[test]
fn feedback_through_a_keyed_variable_is_per_key() {
    let program = "def stream In; def stream Records; def variable best per k = 0;
                   from In filter x > $best insert into Records; def stream Out;
                   from Records map x as best update best; from Records insert into Out;";
    let event = |(k, x)| json!({"k": k, "x": x});
    let log = [("a", 3), ("b", 1), ("a", 2), ("b", 2), ("a", 4), ("b", 2)].map(|it| on("In", event(it)));
    let expected = [("a", 3), ("b", 1), ("b", 2), ("a", 4)].map(|it| on("Out", event(it)));
    check(program, &lines(log), &lines(expected));
}

#[test]
fn a_keyed_variable_is_read_in_and_after_a_pattern() {
    let program = "def stream In; def stream Out; def variable top per k = 5;
                   from In[x > $top] as a -> In[x == 0] as b per k map $top as top select a.k, top insert into Out;";
    let event = |(k, x)| on("In", json!({"k": k, "x": x}));
    let events = [("a", 7), ("b", 7), ("a", 0), ("b", 0), ("b", 9), ("b", 0)].map(event);
    let log = lines([json!({"set": {"top": 8}, "key": "b"})].into_iter().chain(events));
    check(program, &log, &lines([("a", 5), ("b", 8)].map(|(k, top)| on("Out", json!({"a.k": k, "top": top})))));
}

#[test]
fn an_unusable_value_is_rejected_and_the_old_one_stands() {
    let program = "def stream In; def stream Rules; def stream Out; def variable rule = '^a';
                   from Rules update rule; from In filter $rule matches s insert into Out;";
    let event = |stream, s| on(stream, json!({"s": s}));
    let log = [json!({"set": {"rule": "("}}), on("Rules", json!({"rule": "["})), event("In", "ab"), event("In", "ba")];
    let output = run(program, &lines(log));
    output.assert_is(&lines([event("Out", "ab")]));
    assert_eq!(output.causes().iter().filter(|cause| cause.contains("not a regex")).count(), 2);
}

#[test]
fn a_long_list_in_a_variable_is_searched_by_value() {
    let program = "def stream In; def stream Out; def variable list = []; from In filter x in $list insert into Out;";
    let list: Vec<_> = (0..40).map(|n| json!(n * 3)).chain([json!("1"), json!(null)]).collect();
    let event = |stream, x| on(stream, json!({"x": x}));
    let odd = [json!(6.0), json!("1"), json!([0, 3]), json!("3"), json!([0, 1])];
    let values = || (0..50).map(Value::from).chain(odd.clone());
    let log = [json!({"set": {"list": list}})].into_iter().chain(values().map(|x| event("In", x)));
    let expected = (0..50).step_by(3).map(Value::from).chain(odd[..3].to_vec()).map(|x| event("Out", x));
    check(program, &lines(log), &lines(expected));
}

#[test]
fn the_period_of_the_statistics_can_be_a_variable() {
    let program = "@app(name='a', stats='Stats', stats_freq=time.sec($period)) def variable period = 1;
                   @config(stats=true) def stream In; def stream Stats; def stream Out;
                   from Stats select timestamp insert into Out;";
    let log = lines([json!({"time": 0}), json!({"time": 500, "set": {"period": 2}}), json!({"time": 5000})]);
    check(program, &log, &lines([1000, 3000, 5000].map(|time| on("Out", json!({"timestamp": time})))));
}

#[test]
fn a_cycle_runs_depth_first() {
    let program = "def stream In; def stream Out;
                   from In filter n > 0 map n - 1 as n insert into In;
                   from In insert into Out;";
    let event = |stream, n| on(stream, json!({"n": n}));
    check(program, &lines([2, 1].map(|n| event("In", n))), &lines([0, 1, 2, 0, 1].map(|n| event("Out", n))));
}

#[test]
fn an_endless_cycle_is_cut_and_the_rest_goes_on() {
    let program = "def stream In; def stream Out;
                   from In filter spin == true insert into In; from In filter spin == false insert into Out;";
    let event = |stream, spin| on(stream, json!({"spin": spin}));
    let output = run(program, &lines([event("In", true), event("In", false)]));
    output.assert_is(&lines([event("Out", false)]));
    assert_eq!(output.causes().len(), 1);
}

#[test]
fn a_value_that_is_fed_into_itself_stops_growing() {
    let program = "def stream In; def variable v; from In map [$v] as v update v;";
    let causes = run(program, &lines(vec![on("In", json!({})); 66])).causes();
    assert!(causes.len() == 2 && causes[0].contains("64 deep"), "{causes:?}");
}

#[test]
fn the_longest_query_and_the_deepest_expression_run() {
    let deep = format!("map {}n{} as n ", "abs(".repeat(99), ")".repeat(99));
    let program = |windows| {
        format!("def stream In; def stream Out; from In {deep} {} insert into Out", "window.length(1) ".repeat(windows))
    };
    check(&program(199), &lines([on("In", json!({"n": -1}))]), &lines([on("Out", json!({"n": 1}))]));
    assert!(weir::wisdom::compile("p", "p", &program(200)).unwrap_err().to_string().contains("200 clauses"));
}

#[test]
fn identical_queries_each_deliver() {
    let program = "def stream In; def stream Out; from In insert into Out; from In insert into Out;";
    check(program, &lines([on("In", json!({}))]), &lines([on("Out", json!({})), on("Out", json!({}))]));
}

#[test]
fn a_query_can_read_the_errors() {
    let program = "def stream In; def stream Out; def stream Bad;
                   @query(name='invert') from In map 1 / n as n insert into Out;
                   from _errors select line, cause, query insert into Bad;";
    let output = run(program, &lines([2, 0].map(|n| on("In", json!({"n": n})))));
    let bad = json!({"line": 2, "cause": "division by zero", "query": "app.invert"});
    output.assert_is(&lines([on("Out", json!({"n": 0.5})), on("Bad", bad)]));
}

#[test]
fn a_wrong_deployment_leaves_the_app_running() {
    let deploy = |clause| json!({"app": "app", "deploy": format!("def stream In; def stream Out; from In {clause} insert into Out")});
    let event = on("In", json!({}));
    let log = [deploy("map 1 as v"), event.clone(), deploy("map 2 as"), event.clone(), deploy("map 3 as v"), event];
    let output = run("", &lines(log));
    output.assert_is(&lines([1, 1, 3].map(|v| on("Out", json!({"v": v})))));
    assert_eq!(output.causes().len(), 1);
}

#[test]
fn a_nested_name_that_one_writer_selects_is_no_field_of_the_others() {
    let program = "def stream In; def stream Mid; def stream Out;
                   from In filter w == 1 select n.k insert into Mid;
                   from In filter w == 2 insert into Mid;
                   from In filter w == 3 select n insert into Mid;
                   from Mid filter n.k > 0 insert into Out;";
    let mut log: Vec<_> = (1..=3).map(|w| on("In", json!({"w": w, "n": {"k": w}}))).collect();
    log.push(on("Mid", json!({"n.k": 4, "n": {"k": 5}})));
    let expected =
        [json!({"n.k": 1}), json!({"w": 2, "n": {"k": 2}}), json!({"n": {"k": 3}}), json!({"n.k": 4, "n": {"k": 5}})];
    check(program, &lines(log), &lines(expected.map(|event| on("Out", event))));
}

#[test]
fn a_nested_name_stands_beside_its_field_where_one_writer_gives_both() {
    for clause in ["select n, n.k", "map n.k + 0 as n.k"] {
        let program = format!("def stream In; def stream Out; from In {clause} insert into Out;");
        check(
            &program,
            &lines([on("In", json!({"n": {"k": 1}}))]),
            &lines([on("Out", json!({"n": {"k": 1}, "n.k": 1}))]),
        );
    }
}

#[test]
fn a_writer_that_selects_a_field_and_its_part_gives_that_part_to_no_other() {
    let program = "def stream In; def stream Mid; def stream Out; from Mid filter n.k > 0 insert into Out;
                   from In select n, n.k insert into Mid; from In insert into Mid;";
    let expected = [json!({"n": {"k": 1}, "n.k": 1}), json!({"n": {"k": 1}})];
    check(program, &lines([on("In", json!({"n": {"k": 1}}))]), &lines(expected.map(|event| on("Out", event))));
}

#[test]
fn a_result_that_is_named_after_a_step_leaves_its_attributes() {
    for clause in
        ["aggregate sum(b.x) as a", "window.lengthBatch(1) aggregate sum(b.x) as a", "block.sum(b.x * 1.0) as a"]
    {
        let program =
            format!("def stream In; def stream Out; from In as a -> In as b {clause} select a, a.x insert into Out;");
        let log = lines([1, 2].map(|x| on("In", json!({"x": x}))));
        check(&program, &log, &lines([on("Out", json!({"a": 2.0, "a.x": 1}))]));
    }
}
