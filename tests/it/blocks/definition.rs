//! `def block`.

use super::errors::assert_refused;
use super::{check_with, program};

const TOTAL: &str = "def block total { input value; state sum = 0; sum = sum + value; output sum; }";

#[test]
fn a_running_sum() {
    let script = "k=1&v=2 k=2&v=5 k=1&v=-2 k=1&v=1.5 k=1&v=-1.5 k=1&v=1";
    check_with(TOTAL, "partition by k block.total(v) as o", script, ("o", "2 5 0 1.5 0.0 1.0"), &[]);
}

#[test]
fn a_moving_average_keeps_its_state_when_its_parameter_changes() {
    let ema = "def variable weight = 0.5;
        def block ema {
            input value; parameter alpha = 0.25; state level = value;
            let gap = value - level;
            level = level + alpha * gap;
            output level;
            output gap as step if gap != 0;
        }";
    let clauses = "block.ema(v, alpha=$weight) as (level, step)";
    check_with(ema, clauses, "4 8 $weight=1 10", ("level,step", "4.0/- 6.0/4.0 10.0/4.0"), &[]);
    check_with(ema, "block.ema(v) as (step)", "4 8 5 9", ("step", "4.0 4.0"), &[]);
}

#[test]
fn statements_read_keyed_variables_and_nested_values() {
    let over =
        "def variable most per k = 5; def block over { input p; output p.a[1] - $most as by if p.a[1] > $most; }";
    let script = r#"k=1&v={"a":[0,7]} $most=9&key=1 k=1&v={"a":[0,7]} k=2&v={"a":[0,8]}"#;
    check_with(over, "block.over(v) as o", script, ("k,o", "1/2 2/3"), &[]);
}

#[test]
fn a_statement_that_fails_undoes_those_before_it() {
    let block = "def block b { input x; state n = 0; n = n + 1; output n; let inverse = 1 / x; }";
    check_with(block, "block.b(v) as o", "1 0 2", ("o", "1 2"), &["block.b: division by zero"]);
}

#[test]
fn a_state_cannot_nest_without_bound() {
    let block = "def block b { input x; state s = null; s = [s]; output x if x > 1; }";
    check_with(block, "block.b(v) as o", &format!("{} 2 3", "1 ".repeat(63)), ("o", "2"), &["64 deep"]);
}

#[test]
fn mistakes_are_named() {
    for (body, message) in [
        ("input value; output valeu as o;", "did you mean `value`"),
        ("input x; x = 1; output x;", "no state field `x`"),
        ("input x; state x = 1; output x;", "`x` is declared twice"),
        ("input x; let x = 1; output x;", "`x` is declared twice"),
        ("input x; output y; let y = x;", "local `y`"),
        ("input x;", "no output"),
        ("input x; parameter p; output p;", "needs the argument `p`"),
    ] {
        assert_refused(&program(&format!("def block b {{ {body} }}"), "block.b(v) as o"), message);
    }
}
