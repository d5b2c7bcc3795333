//! The blocks that summarize values over time or over partitions.

use serde_json::Value;

use super::{check, check_with, outcome};

const STEPS: &str = "4@0 10@6 s=true@8";

#[test]
fn average_integral_and_deviation_are_weighted_by_time() {
    check("block.average(v, sample=s) as o", STEPS, "o", "4.0 4.0 5.5");
    check("block.average(v, time.seconds(4), sample=s) as o", STEPS, "o", "4.0 4.0 7.0");
    check("block.integral(v, sample=s) as o", STEPS, "o", "0.0 24.0 44.0");
    check("block.integral(v, 4000, sample=s) as o", STEPS, "o", "0.0 16.0 28.0");
    check("block.standard_deviation(v, sample=s) as (variance)", STEPS, "variance", "0.0 0.0 6.75");
    check("block.average(v, reset=r) as o", "4@0 10@6 r=true@8 0@9 0@10", "o", "4.0 4.0 10.0 10.0 5.0");
}

#[test]
fn a_huge_value_leaves_no_error_behind() {
    check("block.average(v, 2000) as o", "1e18@0 0.1@1 0.1@4", "o", "1e+18 1e+18 0.1");
}

#[test]
fn an_output_threshold_reports_without_input() {
    check("block.integral(v, 4000, 6) as o", "4@0 0@5 @20", "o,at", "0.0@0 6.0@1.5 12.0@3 6.0@7.5 0.0@9");
    check("block.average(v, output_threshold=4) as o", "0@0 10@6 @100", "o,at", "0.0@0 4.0@10 8.0@30");
}

#[test]
fn a_window_changes_under_its_history() {
    let (window, clauses) = ("def variable w = 10000;", "block.integral(v, $w, sample=s) as o");
    let script = "1@0 2@4 s=true@8 $w=6000 s=true $w=20000 s=true@10";
    check_with(window, clauses, script, ("o", "0.0 4.0 12.0 10.0 14.0"), &[]);
    check_with(window, "block.min_max(v, $w) as o", "1@0 2@1 $w=2000@5 @6", ("o,at", "1.0@0 1.0@1 2.0@5"), &[]);
}

#[test]
fn min_max() {
    let both = "as (minimum as a, maximum as b)";
    check(&format!("block.min_max(v) {both}"), "5 3 4 8", "a,b", "5.0/5.0 3.0/5.0 3.0/8.0");
    check(
        &format!("block.min_max(v, 4000) {both}"),
        "9 5 3@1 @20",
        "a,b,at",
        "9.0/9.0@0 5.0/9.0@0 3.0/9.0@1 3.0/5.0@4 3.0/3.0@5",
    );
}

#[test]
fn gradient() {
    check("block.gradient(v) as o", "0@0 2@1 4@2", "o", "2.0 2.0");
    check("block.gradient(v, 1500) as o", "0@0 2@1 1@2 1@9", "o", "2.0 -1.0");
}

#[test]
fn counter() {
    check("block.counter(v, 3) as (count, same)", r#""x" "x" "y" "y""#, "count,same", "1/1 2/2 3/1 1/2");
    check("block.counter(v, 2, loop_count=false, reset=r) as o", "1 1 1 r=true 1", "o", "1 2 2 0 1");
    check("block.counter(v) as (same)", r#"1 "1" true"#, "same", "1 1 1");
}

#[test]
fn discrete_statistics() {
    let (outputs, fields) = ("as (sum, count, average, deviation)", "sum,count,average,deviation");
    check(&format!("block.discrete_statistics(v) {outputs}"), "1 5", fields, "1.0/1/1.0/0.0 6.0/2/3.0/2.0");
    let sampled = "block.discrete_statistics(v, sample=s) as (deviation)";
    check(sampled, "9 1 s=true s=true s=true 5 s=true", "deviation", "0.0 0.0 0.0 2.0");
    check("block.discrete_statistics(v, 2000, r) as o", "1@0 2@1 4@2 r=true&v=8", "o", "1.0 3.0 6.0 8.0");
}

#[test]
fn group_statistics_pool_the_partitions() {
    let clauses = "partition by k block.group_statistics(v, 5000) as (minimum, maximum, count, average, deviation)
        block.rounding(deviation, decimals=3) as deviation";
    let fields = "k,minimum,maximum,count,average,deviation,at";
    let expected = "-/2.0/9.0/3/5.0/2.944@5 -/2.0/4.0/3/3.0/0.816@10";
    check(clauses, "k=1&v=2@0 k=2&v=4 k=3&v=9 k=3&v=3@5 @12", fields, expected);
}

#[test]
fn time_window_and_percentile() {
    let entry = |value, time| format!(r#"{{"time":{time},"value":{value}}}"#);
    let found = outcome("", "block.time_window(v, 10000) as (entries, value)", "3@2 8@7 5@14 @50").events("Out");
    let entries = |entries: &[String]| serde_json::from_str::<Value>(&format!("[{}]", entries.join(","))).unwrap();
    let expected = [
        entries(&[entry(3, 2000), entry(8, 7000)]),
        entries(&[entry(8, 10000), entry(5, 14000)]),
        entries(&[entry(5, 20000)]),
    ];
    assert_eq!(found.iter().map(|event| event["entries"].clone()).collect::<Vec<_>>(), expected);
    check("block.time_window(v, 10000, reset=r) as (value)", "3@2 8@7 r=true&v=1@14 @50", "value,at", "8@10");
    for (percentile, value) in [(25, "2"), (35, "7"), (50, "9"), (100, "9")] {
        let clauses = format!("block.time_window(v, 10000) as w block.percentile(w, {percentile}) as o");
        check(&clauses, "7@0 2@1 9@4 @10", "o", value);
    }
}

/// The time, partition and value of some events, with the script for them.
fn random_events(seed: u64) -> (Vec<(i64, usize, f64)>, String) {
    let (mut rng, mut time) = (fastrand::Rng::with_seed(seed), 0);
    let event = |_| {
        time += rng.i64(0..3);
        (time, rng.usize(0..5), f64::from(rng.i32(-5..5)))
    };
    let events: Vec<_> = (0..150).map(event).collect();
    let script = events.iter().map(|(time, key, value)| format!("k={key}&v={value}@{time} ")).collect();
    (events, script)
}

/// Asserts the mean and variance of the levels that `keys` had in each of the `window` seconds before a result.
fn assert_moments(result: &Value, events: &[(i64, usize, f64)], keys: &[usize], window: i64) {
    let now = result["at"].as_i64().unwrap() / 1000;
    let level = |second, key| events.iter().rfind(|event| event.0 <= second && event.1 == key).map(|event| event.2);
    let levels: Vec<_> =
        (now - window..now).flat_map(|at| keys.iter().filter_map(move |&key| level(at, key))).collect();
    if !levels.is_empty() {
        let mean = levels.iter().sum::<f64>() / levels.len() as f64;
        let variance = levels.iter().map(|level| (level - mean).powi(2)).sum::<f64>() / levels.len() as f64;
        assert!((result["average"].as_f64().unwrap() - mean).abs() < 1e-9, "{result} {mean}");
        assert!((result["variance"].as_f64().unwrap() - variance).abs() < 1e-9, "{result} {variance}");
    }
}

#[test]
fn windows_agree_with_a_second_by_second_model() {
    for (seed, window) in [(1, 1), (2, 7), (3, 40)] {
        let ((events, script), length) = (random_events(seed), window * 1000);
        let own = format!("block.average(v, {length}) as average block.standard_deviation(v, {length}) as (variance)");
        let results = outcome("", &format!("partition by k {own}"), &script).events("Out");
        assert_eq!(results.len(), events.len());
        results.iter().zip(&events).for_each(|(result, event)| assert_moments(result, &events, &[event.1], window));
        let pooled = format!("partition by k block.group_statistics(v, {length}, 3000) as (average, variance)");
        let results = outcome("", &pooled, &script).events("Out");
        assert_eq!(results.len() as i64, events[events.len() - 1].0 / 3);
        results.iter().for_each(|result| assert_moments(result, &events, &[0, 1, 2, 3, 4], window));
    }
}

#[test]
fn a_window_that_follows_none_drops_all_that_came_before() {
    let (clauses, script) =
        ("block.discrete_statistics(v, window=$span) as (sum)", "1@0 $span=null@1 10@2 $span=60000@3 100@4");
    check_with("def variable span = 60000;", clauses, script, ("sum", "1.0 11.0 100.0"), &[]);
}
