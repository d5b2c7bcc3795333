//! The blocks that route, delay and watch values.

use super::{check, check_with, outcome};

#[test]
fn missing_data() {
    check("block.missing_data(v, time.seconds(5)) as o", "1@0 1@3 1@11", "o,at", "true@8 false@11");
    check("block.missing_data(v, 5000, true) as o", "1@0 1@3 1@6 2@7", "o,at", "true@5 false@7");
    check("block.missing_data(v, 5000, reset=r) as o", "1@0 r=true@3 @20", "o", "");
}

#[test]
fn a_timer_carries_the_latest_event_of_its_partition() {
    let clauses = "partition by k block.missing_data(v, 5000) as o";
    let script = "k=2&v=1&note=1@0 k=1&v=2&note=2@1 k=3&v=3 k=2&v=4&note=3 @9";
    check(clauses, script, "k,v,note,o,at", "1/2/2/true@6 3/3/-/true@6 2/4/3/true@6");
    check(&format!("{clauses} select k, o"), script, "k,v,o", "1/-/true 3/-/true 2/-/true");
}

#[test]
fn a_wait_follows_its_variable() {
    let (wait, clauses) = ("def variable wait per k = 5000;", "partition by k block.missing_data(v, $wait) as o");
    let start = "k=1&v=1@0 k=2&v=1 k=3&v=1";
    check_with(wait, clauses, &format!("{start} $wait=9000&key=2@1 @20"), ("k,at", "1@5 3@5 2@9"), &[]);
    check_with(wait, clauses, &format!("{start} $wait=1000@3 @20"), ("k,at", "1@3 2@3 3@3"), &[]);
}

#[test]
fn latch_toggle_and_pulse() {
    check("block.latch(v) as o", "2 2 6", "o", "2 6");
    let latch = "block.latch(v, e) as (value, enabled, disabled)";
    check(latch, "2 e=true 3 e=false 4", "value,enabled,disabled", "2/true/false 3/false/false -/false/true");
    check("block.toggle(s, r) as o", "s=true@1 s=true&r=true@2 s=true&r=true@3", "o", "true false true");
    check("block.toggle(s, r, 2000, 1000) as o", "s=true@0 r=true@1 s=true@5 @9", "o,at", "false@2 true@7");
    check("block.pulse(v) as o", "false@1 true@2 true@3 false@4 true@5", "o,at", "true@2 true@5");
    check("block.pulse(v, 'every') as o", "0 0 w=1", "v", "0 0");
    check("block.pulse(v, 'non_zero') as o", r#"0 0.0 "" false 2 2"#, "v", "2 2");
}

#[test]
fn time_delay_repeats_each_event() {
    check("block.time_delay(v, 2000) as o", "1@0 5@1 6@1 @9", "v,o,at", "1/1@2 5/5@3 6/6@3");
    check("block.time_delay(v, 0) as o", "1@1", "o,at", "1@1");
}

#[test]
fn gate() {
    check("block.gate(v, close=c, duration=5000) as o", "c=true@1 7@2 @9", "o,at", "7@6");
    let gate = "block.gate(v, open=p, close=c, null_value=0) as (value, activated, deactivated)";
    let expected = "0/false/false 1/true/false 2/false/false 0/false/true";
    check(gate, "1 p=true 2 c=true", "value,activated,deactivated", expected);
    check("block.gate(v, e) as o", "1 e=true 2 e=false 3", "o", "1 2");
}

#[test]
fn combiner_selector_switch_and_constant() {
    for (mode, expected) in [
        ("maximum", "3 8 8"),
        ("minimum", "3 3 3"),
        ("average", "3.0 5.5 5.5"),
        ("latest_input", "3 8 3"),
        ("latest_changed", "3 8 8"),
    ] {
        check(&format!("block.combiner('{mode}', a, b) as o"), "a=3 a=3&b=8 a=3", "o", expected);
    }
    check("block.selector(['x', 'y', 'z'], a, b, c, otherwise='n') as o", "a=false b=true&c=true", "o", "n y");
    let script = "a=1&b=2 $n=2 a=3&b=4 $n=0 a=5&b=6";
    check_with("def variable n = 1;", "block.switch($n, a, b) as o", script, ("o", "1 4"), &[]);
    check("block.constant(7) as o", "1 2", "o", "7 7");
    check("block.constant(7, v > 1) as o", "1 2", "v,o", "2/7");
}

#[test]
fn duration_and_time_ticker() {
    let script = "m=true@1 s=true@2 s=true@4 m=true@9 s=true&m=true&r=true@10 m=true@11";
    check("block.duration(s, m, r) as o", script, "o", "0.0 7.0 8.0 1.0");
    check("block.duration(s, reset=r, period=2000) as o", "s=true@1 r=true@6 @20", "o,at", "2.0@3 4.0@5");
    check("block.time_ticker(2000) as o", "1@0 @5", "o,at", "1@2 2@4");
}

#[test]
fn a_huge_jump_of_the_clock_skips_to_the_present() {
    let ticks = outcome("", "block.time_ticker(1) as o", "1@0 @4000000000").events("Out");
    assert_eq!(ticks.len(), 10_001);
    assert_eq!(ticks[10_000]["at"], 4_000_000_000_000_i64);
}

#[test]
fn geofence() {
    let clauses = "block.geofence(x, y, [[0, 0], [4, 0], [4, 4], [2, 1], [0, 4]]) as (inside, entered, exited)";
    let expected = "false/false/false true/true/false true/false/false false/false/true";
    check(clauses, "x=-1&y=1 x=1&y=1 x=4&y=2 x=2&y=3", "inside,entered,exited", expected);
}

#[test]
fn an_alert_is_said_once_however_it_flaps() {
    check("block.alert(v > 10) as o", "5 11 12 9 8 11", "v,o", "11/firing 9/resolved 11/firing");
    check("block.alert(v > 10, clear=v < 5) as o", "11 9 11 9 4 4", "v,o", "11/firing 4/resolved");
    let held = "block.alert(v > 10, 3000, clear_hold=2000) as (status, since)";
    let script = "11@0 9@2 11@3 12@4 9@7 11@8 9@9 @20 11@21";
    check(held, script, "v,status,since,at", "12/firing/3000@6 9/resolved/9000@11");
}
