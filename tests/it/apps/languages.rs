//! Subscriptions and filters as text and as trees.

use serde_json::json;
use weir::operators::data::{Value, descend};
use weir::operators::subscription::{Arithmetic, Expression, MOST_NESTING, Op, Predicate, Properties, Step};

use super::{deploy, event, ids, play};

const CASES: &str = include_str!("../../cases/subscriptions.jsonl");

fn matches(subscription: &str, properties: serde_json::Value) -> bool {
    Expression::subscription(subscription).unwrap().matches(&Properties::from_value(&properties.into()))
}

#[test]
fn every_case_holds_in_a_running_system() {
    let mut lines = vec![deploy("from", "@export() def stream S;"), deploy("to", "@import() def stream S;")];
    let (mut delivered, mut invalid) = (Vec::new(), 0);
    for (id, case) in (0..).zip(CASES.lines()) {
        let case: serde_json::Value = serde_json::from_str(case).unwrap();
        lines.push(json!({"import": "to.S", "subscription": case["subscription"]}));
        if case["invalid"] == true {
            invalid += 1;
            continue;
        }
        lines.extend([json!({"export": "from.S", "properties": case["properties"]}), event("from.S", id)]);
        delivered.extend((case["matches"] == true).then_some(id));
    }
    let output = play(&lines);
    assert_eq!(ids(&output, "to.S"), json!(delivered));
    assert_eq!(output.causes().iter().filter(|cause| cause.contains(", at position ")).count(), invalid);
    assert_eq!((output.causes().len(), delivered.len()), (8, 16));
}

#[test]
fn subscriptions_compare_as_documented() {
    let properties =
        json!({"n": -7, "big": 9007199254740993_i64, "f": 4.0, "s": "a\"\n\u{e9}\u{1f600}", "l": [7, 8], "e": []});
    let holding = [
        "n % 3 == -1",
        "(n % -3) == -1l",
        "(n) < -6.5",
        "n<+0",
        "f == 4",
        "f > .5e0",
        "f < 1E+1",
        "f == 4.",
        "l[1] % 3 == 2",
        "8.0 in l",
        "big > 9007199254740992",
        "big == 9007199254740992.0",
        "n > -9223372036854775808",
        r#"s == "a\"\n\u00e9\ud83d\ude00""#,
        "l[9] == 1 || ((n == -7))",
        "gone == 1 ||\n\tnone == 1 || n != 0",
    ];
    let failing = ["f % 2 == 0", "l[-1] != 0", "1 in e", "s != 1", "l != 1", "n[0] != 1", " \n"];
    holding.iter().for_each(|text| assert!(matches(text, properties.clone()), "{text}"));
    for text in failing {
        assert!(!matches(text, properties.clone()), "{text}");
    }
}

#[test]
fn a_mistake_has_its_position() {
    let subscriptions = [
        ("a", 2),
        ("a == b", 6),
        ("a == true", 6),
        ("!a == 1", 1),
        ("a <> 1", 3),
        ("a == 'x'", 6),
        ("a == [1]", 6),
        ("1 in a[0]", 7),
        ("1 IN a", 1),
        ("a + 1 == 2", 3),
        ("a % 2 % 3 == 0", 7),
        ("a % 1.5 == 0", 5),
        ("(a) % 2 == 0", 5),
        ("((a)) == 1", 1),
        ("a == 1)", 7),
        ("a[0 == 1", 5),
        ("a == 9223372036854775808", 6),
        ("a == 1e999", 6),
        ("a == 6L", 6),
        (r#"a == "é\x""#, 8),
        (r#"a == "\ud83d""#, 7),
        ("é == 1", 1),
        ("()", 2),
        ("a == 1 & b == 2", 8),
        ("(a == 1) == 1", 10),
    ];
    for (text, position) in subscriptions {
        assert_eq!(Expression::subscription(text).map_err(|error| error.position), Err(position), "{text}");
    }
    let filters = [
        ("a & 8 != 0", 7),
        ("a + 1 * 2 > 0", 7),
        ("a + b > 0", 5),
        ("a / 0 > 0", 5),
        ("a << 64 > 0", 6),
        ("a[-1] > 0", 3),
        ("a < true", 5),
        ("!(a > 1)", 1),
        ("a + 1", 6),
        ("a + 1 == \"x\"", 10),
        ("a * 1.5 > 0", 5),
    ];
    for (text, position) in filters {
        assert_eq!(Expression::filter(text).map_err(|error| error.position), Err(position), "{text}");
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| format!("{}a == 1{}", "(".repeat(depth), ")".repeat(depth));
    assert!(Expression::subscription(&nested(MOST_NESTING)).is_ok());
    assert!(Expression::subscription(&nested(100_000)).unwrap_err().message.contains("nested more than"));
    assert!(Expression::filter(&"!".repeat(100_000)).unwrap_err().message.contains("nested more than"));
}

#[test]
fn filters_add_booleans_and_arithmetic() {
    let event = Value::from(json!({"open": true, "flags": [true, false], "id": 53, "f": 2.0, "u": u64::MAX}));
    let passes = |text: &str| Expression::filter(text).unwrap().passes(|name| descend(event.cell(), name));
    let passing = [
        "",
        "open",
        "!flags[1] && (open)",
        "open != false",
        "false in flags",
        "(id >> 4) % 3 == 0",
        "(id & 4) != 0",
        "~id == -54",
        "id * 2 -6 >> 1 == 50",
        "(id & 15 ^ 1 | 16) == 20",
        "u == 18446744073709551615",
        "u % 10 == 5",
        "open || flags[5]",
        "gone[5] || open",
    ];
    passing.iter().for_each(|text| assert!(passes(text), "{text}"));
    ["!open", "flags[5] || open", "f + 1 == 3", "gone", "!gone", "id"]
        .iter()
        .for_each(|text| assert!(!passes(text), "{text}"));
}

#[test]
fn trees_are_edited_compared_and_printed() {
    let mut tree = Expression::subscription("a<1&&b==2").unwrap();
    assert_eq!(tree.to_string(), "(a < 1) && (b == 2)");
    tree.add_child(Expression::or(Predicate::new("l", Op::In, "x"), Predicate::new("n", Op::Equal, 1).at(0).modulo(6)))
        .unwrap();
    *tree.child_mut(1).unwrap() = Predicate::new("b", Op::NotEqual, 2.0).into();
    assert_eq!(tree.to_string(), r#"(a < 1) && (b != 2.0) && (("x" in l) || (n[0] % 6 == 1))"#);
    assert_eq!(tree.predicates().iter().map(|test| test.divisor()).collect::<Vec<_>>(), [None, None, None, Some(6)]);
    assert!(tree.remove_child(3).is_err() && tree.remove_child(2).is_ok() && tree.remove_child(0).is_ok());
    assert!(tree.remove_child(0).is_err() && tree.child_mut(0).unwrap().add_child(Expression::default()).is_err());
    assert_eq!(tree, Expression::subscription("b != 2").unwrap());
    assert_ne!(Expression::subscription("a<1 && b<1"), Expression::subscription("b<1 && a<1"));
    assert_eq!(Expression::subscription("a<1 && b<1 && c<1").unwrap().children().len(), 3);
}

fn random_tree(rng: &mut fastrand::Rng, depth: u8) -> Expression {
    use Arithmetic::*;
    if depth > 0 && rng.bool() {
        let children = (0..rng.usize(1..4)).map(|_| random_tree(rng, depth - 1)).collect();
        return if rng.bool() { Expression::And(children) } else { Expression::Or(children) };
    }
    let text: String = (0..3).map(|_| if rng.bool() { rng.char('\0'..='~') } else { rng.char(..) }).collect();
    match rng.u8(..4) {
        0 => Predicate::new("s", Op::In, text),
        1 => Predicate::new("f", Op::Less, (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-30..30))).at(rng.i64(0..3)),
        2 => Predicate::new("b", Op::NotEqual, rng.bool()).after(Step::Not),
        _ => (0..rng.u8(..4)).fold(Predicate::new("n", Op::GreaterEqual, rng.i64(..)), |test, _| {
            let operators = [Multiply, Divide, Remainder, Add, Subtract, ShiftLeft, ShiftRight, And, Xor, Or];
            test.after(operators.get(rng.usize(..12)).map_or(Step::Complement, |&it| Step::Apply(it, rng.i64(1..9))))
        }),
    }
    .into()
}

#[test]
fn printed_trees_parse_back_and_damaged_text_never_panics() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..2000 {
        let tree = random_tree(&mut rng, 3);
        let text = tree.to_string();
        assert_eq!(Expression::filter(&text).as_ref(), Ok(&tree), "{text}");
        let damaged: String = text.chars().filter(|_| rng.u8(..8) > 0).collect();
        if let Ok(parsed) = Expression::subscription(&damaged) {
            assert_eq!(Expression::subscription(&parsed.to_string()), Ok(parsed));
        }
    }
}

#[test]
fn properties_are_numbers_strings_and_lists_of_them() {
    let accepts = |value: serde_json::Value| Properties::new([("p", value.into())]).is_ok();
    assert!([json!(1), json!(1.5), json!("a"), json!([]), json!([1, 2.5]), json!(["a"])].into_iter().all(accepts));
    let refused = [json!(true), json!(null), json!({}), json!([1, "a"]), json!([[1]]), json!(u64::MAX)];
    assert!(!refused.into_iter().any(accepts));
    assert!(Properties::new([("p", 1.into()), ("p", 2.into())]).is_err());
}
