//! The blocks that work on single values.

use super::{check, check_with, log, program};
use crate::harness::System;

#[test]
fn sum_keeps_a_total_for_each_partition() {
    check("block.sum(v) as o", "2 5 -1", "o", "2 7 6");
    check("block.sum(v, reset=r) as o", "2 w=1 0.5 r=true&v=4 -4 1", "o", "2 2 2.5 4 0 1");
    check("partition by k block.sum(v) as v", "k=1&v=2 k=2&v=5 k=1.0&v=1 3", "k,v", "1/2 2/5 1.0/3 -/3");
    check("block.sum(v) as a block.sum(a) as b", "1 1 1", "v,a,b", "1/1/1 1/2/3 1/3/6");
}

#[test]
fn sum_agrees_with_a_model_over_more_keys_than_the_cache_holds() {
    let (mut rng, mut totals) = (fastrand::Rng::with_seed(4), vec![0; 40_000]);
    let events: Vec<_> = (0..30_000).map(|_| (rng.usize(..totals.len()), rng.i64(-9..10))).collect();
    let script: String = events.iter().map(|(key, value)| format!("k={key}&v={value} ")).collect();
    let mut system = System::start(1, &[("app.wisdomql", &program("", "partition by k block.sum(v) as o"))]);
    system.feed(&log(&script), 1000);
    let results = system.take().events("Out");
    assert_eq!(results.len(), events.len());
    for (result, (key, value)) in results.iter().zip(events) {
        totals[key] += value;
        assert_eq!(result["o"], totals[key]);
    }
}

#[test]
fn offset_limit_delta_and_difference() {
    check("block.offset(v) as o", "3 w=1", "o", "103 -");
    check("block.limit(v, 0, 5) as o", "7 -1 2.5", "o", "5 0 2.5");
    check("block.delta(v) as o", "4 9 7", "o", "5 -2");
    check("block.delta(v, r) as o", "4 r=true&v=9 7", "o", "-2");
    let both = "block.difference(a, b) as (absolute, signed)";
    check(both, "a=3@0 b=8@1 c=1 a=9@2", "absolute,signed,at", "5/-5@1 1/1@2");
}

#[test]
fn threshold() {
    let all = "block.threshold(v, 10) as (breached, within, crossed as c)";
    check(all, "8 12 15 9", "breached,within,c", "false/true/false true/false/true true/false/false false/true/true");
    check("block.threshold(v, 10) as (crossed)", "8 12 15 9", "v", "12 9");
    check("block.threshold(v, 10, 'below_or_equal') as o", "10 11", "o", "true false");
    check("block.threshold(v, 10, 'crossing') as o", "8 10 8 10 11", "o", "false false false false true");
    check("block.threshold(v, 10, reset=r) as (crossed)", "8 r=true&v=12 9", "v", "9");
}

#[test]
fn a_keyed_threshold_changes_without_losing_the_side() {
    let clauses = "partition by k block.threshold(v, $most) as (crossed)";
    let script = "k=1&v=8 k=2&v=8 $most=5&key=2 k=1&v=8 k=2&v=8 $most=1 k=1&v=8 k=2&v=4";
    check_with("def variable most per k = 10;", clauses, script, ("k,v", "2/8 1/8 2/4"), &[]);
}

#[test]
fn range_and_range_lookup() {
    let range = "block.range(v, 10, 20) as (inside, crossed)";
    check(range, "5 10 20 3", "inside,crossed", "false/false true/true false/true false/true");
    check("block.range(v, upper=20, exclude_upper=false) as o", "20 21", "o", "true false");
    let lookup = "block.range_lookup(v, [5, 9], ['low', 'high']) as (mapped, failed)";
    check(lookup, "4 5 9", "mapped,failed", "low/false high/false -/true");
    check("block.range_lookup(v, [5, 9], ['a', 'b'], 0, false) as o", "0 5 9", "o", "- a b");
}

#[test]
fn crossing_counter_and_direction() {
    check("block.crossing_counter(v, 5, 'upwards') as o", "1 7 2 8", "o", "0 1 1 2");
    check("block.crossing_counter(v, 5, window=3000, sample=s) as o", "1 7@1 5 2@2 s=true@4", "o", "0 1 1 2 1");
    let direction = "block.direction(v, 2) as (upward, inflection)";
    check(direction, "1 5 9 8 6 6 7 8", "v,upward,inflection", "5/true/- 6/false/9 8/true/6");
}

#[test]
fn rounding() {
    check("block.rounding(v) as o", "-2.5 2.5 0.49999999999999994 7", "o", "-2.0 3.0 0.0 7");
    check("block.rounding(v, 'even') as o", "2.5 3.5 -2.5", "o", "2.0 4.0 -2.0");
    check("block.rounding(v, 'up', 2) as o", "1.1 1.101 -1.109 1e300", "o", "1.1 1.11 -1.1 1e+300");
    check("block.rounding(v, 'towards_zero', -2) as o", "199 -199 250.5", "o", "100 -100 200.0");
    check("block.rounding(v, 'down') as o", "-0.5", "o", "-1.0");
}

#[test]
fn an_expression_over_held_inputs() {
    let clauses =
        "block.hold(a) as a block.hold(b) as b filter a != null and b != null block.expression(a * 2 > b) as o";
    check(clauses, "a=3 b=5 b=7 a=4", "o", "true false true");
}

#[test]
fn and_or_not() {
    check("block.and(a, b) as o", "a=true b=true a=false", "o", "false true false");
    check("block.or(a, b) as o", "a=false b=true a=false b=false", "o", "false true true false");
    check("block.not(v) as o", "true false", "o", "false true");
    check("block.and(a == 1, b == 1) as o", "a=1 b=1 a=1&b=1", "o", "false false true");
}
