//! Bad calls, bad rows and bad changes.

use super::{check_with, program};

#[track_caller]
pub fn assert_refused(program: &str, message: &str) {
    let found = weir::wisdom::compile("app.wisdomql", "app", program).unwrap_err().to_string();
    assert!(found.contains(message), "{found}");
}

#[test]
fn a_bad_call_does_not_compile() {
    for (call, message) in [
        ("summ(v) as o", "sum`?"),
        ("sum() as o", "needs the argument `value`"),
        ("sum(v, r, 3) as o", "too many arguments"),
        ("sum(v, rest=r) as o", "did you mean `reset`"),
        ("sum(v, value=v) as o", "twice"),
        ("sum(true) as o", "`value` must be a number"),
        ("threshold(v, 1) as (crosed)", "did you mean `crossed`"),
        ("threshold(v, 1) as (crossed as a, within as a)", "twice"),
        ("threshold(v, 1, 'over') as o", "one of 'above'"),
        ("average(v, 0) as o", "`window` must be a positive"),
        ("limit(v, 5, 1) as o", "above `upper`"),
        ("range(v) as o", "`lower`, `upper` or both"),
        ("range_lookup(v, [2, 1], [1, 2]) as o", "rising"),
        ("geofence(x, y, [[0, 0], [1, 1]]) as o", "three or more corners"),
    ] {
        assert_refused(&program("", &format!("block.{call}")), message);
    }
}

#[test]
fn a_bad_row_is_rejected_alone() {
    let causes = ["block.sum: `value` must be a number, not \"x\"", "out of range"];
    check_with("", "block.sum(v) as o", r#"2 "x" 9223372036854775807 5"#, ("o", "2 7"), &causes);
    check_with("", "block.difference(a, b) as o", "a=1 a=true b=3", ("o", "2"), &["must be a number"]);
    check_with("", "block.average(v) as o", "1@0 1e300@1 1@2", ("o", "1.0 1.0"), &["within"]);
    check_with("", "block.offset(v, 1 / w) as o", "v=1&w=0 v=1&w=2", ("o", "1.5"), &["division by zero"]);
    check_with("", "block.sum(v) as o", "2 9223372036854775807 5", ("o", "2 7"), &["out of range"]);
    check_with("", "block.sum(v) as o", "1e308 1e308 -1e308", ("o", "1e+308 0.0"), &["out of range"]);
    check_with("", "block.missing_data(v, w) as o", "v=1&w=5000@0 v=2&w=-1@1 @9", ("v,at", "1@5"), &["positive"]);
}

#[test]
fn a_bad_change_is_refused_and_the_old_value_stands() {
    let clauses = "block.missing_data(v, time.seconds($wait)) as o";
    let script = r#"1@0 $wait=0@1 $wait="soon" @9"#;
    check_with("def variable wait = 5;", clauses, script, ("o,at", "true@5"), &["must be a positive", "cannot be"]);
    let script = "9 $top=-1 9 $top=6 9";
    check_with("def variable top = 5;", "block.limit(v, 0, $top) as o", script, ("o", "5 5 6"), &["above `upper`"]);
}

#[test]
fn variables_that_do_not_go_together_reject_rows_until_they_do() {
    let (bounds, script) = ("def variable a = 0; def variable b = 5;", "9 $a=6 9 $b=7 9");
    check_with(bounds, "block.limit(v, $a, $b) as o", script, ("o", "5 7"), &["above `upper`"]);
}
