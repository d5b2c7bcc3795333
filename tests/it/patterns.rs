//! Patterns: keys, variables, deadlines, and many waiting runs.

use crate::harness::{System, run, short_log};

fn program(pattern: &str) -> String {
    format!(
        "def stream A; def stream B; def stream C; def stream Out;
         def variable span = 10; def variable own per k = 10; def variable few = 2;
         from {pattern} insert into Out;"
    )
}

fn matches(pattern: &str, script: &str) -> Vec<String> {
    run(&program(pattern), &short_log(script)).values("Out")
}

#[test]
fn each_key_has_its_own_automaton_and_later_clauses_see_all_keys() {
    let pattern = "A as a -> B as b per k aggregate count() as n select a.x, b.x, n";
    assert_eq!(matches(pattern, "1 A p 1, 2 A q 2, 3 B q 3, 4 B r 4, 5 B p 5"), ["2 3 1", "1 5 2"]);
}

#[test]
fn a_field_with_the_name_of_a_step_leaves_the_steps_fields() {
    assert_eq!(matches("A as a -> B as b map a.x as a, a.k as own select a, own", "1 A p 1, 2 B q 3"), ["1 p"]);
}

#[test]
fn a_new_within_applies_to_waiting_runs_and_brings_none_back() {
    let pattern = "every(A as a) -> B as b within $span select a.x, b.x";
    assert_eq!(matches(pattern, "0 A p 1, 5 A p 2, 12 span=50, 40 B p 3"), ["2 3"]);
    assert_eq!(matches(pattern, "0 A p 1, 5 A p 2, 6 span=3, 6 span=50, 7 B p 3"), ["2 3"]);
}

#[test]
fn within_may_be_a_keyed_variable() {
    let pattern = "A as a -> B as b within $own per k select a.k";
    assert_eq!(matches(pattern, "0 A p 1, 0 A q 1, 5 own=30 q, 20 B p 1, 20 B q 1"), ["q"]);
}

#[test]
fn a_count_may_be_a_variable() {
    assert_eq!(matches("A<$few> as a select a[0].x", "1 A p 1, 2 few=3, 3 A p 2, 4 A p 3, 5 A p 4, 6 A p 5"), ["1"]);
}

#[test]
fn a_run_that_a_lower_count_has_filled_goes_on() {
    let lowered = "0 few=5, 1 B p 0, 2 A p 1, 3 A p 2, 4 A p 3, 5 few=2, 6 A p 4, 7 A p 5, 8 A p 6, 9 C p 7";
    assert_eq!(matches("every(A<$few> as a) select a[0].x, a[3].x", lowered), ["1 4", "5"]);
    assert_eq!(matches("B as b -> A<$few> as a within 100 select b.x, a[0].x", lowered), ["0 1"]);
    assert_eq!(matches("B as b -> A<$few> as a within 4 select b.x", lowered), [""; 0]);
    assert_eq!(matches("A<$few> as a or B<7> as b select a[0].x, b[0].x", lowered), ["1", "5"]);
    assert_eq!(matches("(A<$few> as a and B as b) -> C as c select a[2].x, a[3].x, c.x", lowered), ["3 7"]);
    assert_eq!(
        matches(
            "B as b -> not A<$few> -> C as c select c.x",
            "0 few=5, 1 B p 0, 2 A p 1, 3 A p 2, 4 few=2, 5 A p 3, 6 C p 4"
        ),
        [""; 0]
    );
}

#[test]
fn each_run_reads_a_keyed_limit_by_its_own_key() {
    let pattern = "every(A as a) -> B[x == a.x] as b within $own select a.x";
    assert_eq!(matches(pattern, "0 own=100 p, 1 A p 1, 2 A q 2, 50 B q 2, 50 B q 1"), ["1"]);
    assert_eq!(matches(pattern, "1 A p 1, 2 A q 2, 3 own=100 p, 4 A q 3, 50 B p 1, 50 B p 2"), ["1"]);
    let absence = "every(A as a) -> not B[x == a.x] within $own select a.x";
    let many: String = (2..20).map(|x| format!("{x} A q {x}, {x} B q {}, ", if x == 7 { 0 } else { x })).collect();
    assert_eq!(matches(absence, &format!("0 own=100 p, 1 A p 1, {many} 50")), ["7"]);
    let waiting: String = (2..12).map(|x| format!("2 A p {x}, ")).collect();
    assert_eq!(matches(absence, &format!("0 own=100 p, {waiting} 3 A q 12, 50")), ["12"]);
}

#[test]
fn a_count_by_the_partitions_key_holds_beside_a_limit_by_another() {
    let program = "def stream A; def stream B; def stream Out; def variable n per k = 0; def variable w per x = 9;
        from A<$n:5> as a -> B as b within $w per k select b.k insert into Out;";
    assert_eq!(run(program, &short_log("0 n=2 p, 1 B p 1, 2 B q 1")).values("Out"), ["q"]);
}

#[test]
fn an_absence_is_proven_by_the_clock_and_not_by_the_end() {
    let pattern = "every(A as a) -> not (B[x == a.x]) within $span select a.x";
    assert_eq!(matches(pattern, "0 A p 1, 1 A p 2, 2 A p 3, 3 B p 2, 11 A p 4, 12, 12 end"), ["1", "3"]);
    assert_eq!(matches(pattern, "0 A p 1, 4 A p 2, 5 span=5"), ["1"]);
}

#[test]
fn a_sequence_may_be_one_side_of_an_or() {
    let pattern = "(A as a -> B as b) or C as c select a.x, b.x, c.x";
    assert_eq!(matches(pattern, "1 B p 1, 2 A p 2, 3 B p 3, 4 A p 4, 5 C p 5"), ["2 3", "5"]);
}

#[test]
fn what_cannot_be_matched_is_refused_by_name() {
    let refusals = [
        ("A -> not B", "needs `within`"),
        ("A and not B", "`not` cannot stand inside"),
        ("A or every(B)", "`every` cannot stand inside"),
        ("A -> not B within 5 -> C", "can only be the last step"),
    ];
    for (pattern, cause) in refusals {
        let error = System::start(1, &[]).host.load("app.wisdomql", &program(pattern)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn one_event_finds_its_runs_among_many() {
    let waiting: String = (0..300).map(|x| format!("{x} A p {x}, ")).collect();
    let found = |condition| {
        matches(
            &format!("every(A as a) -> B[{condition}] as b select a.x"),
            &format!("{waiting} 300 B p 2, 301 B p 298"),
        )
    };
    assert_eq!(found("x == a.x and k == a.k"), ["2", "298"]);
    assert_eq!(found("x > a.x * 100"), ["0", "1", "2"]);
    assert_eq!(found("a.x >= x + 296"), ["298", "299"]);
}

#[test]
fn runs_that_multiply_are_stopped() {
    let script: String = (0..19).map(|time| format!("{time} A p 1, {time} B p 1, ")).collect();
    let mut system = System::start(1, &[("app.wisdomql", &program("every(every(A) -> B) filter 1 == 2"))]);
    system.feed(&short_log(&format!("{script} 20")), 100);
    assert!(system.take().causes()[0].contains("one `every` inside another"));
}

#[test]
fn a_key_with_nothing_under_way_is_freed() {
    let mut system = System::start(2, &[("app.wisdomql", &program("every(A) -> B within 10 per k"))]);
    let mut keys_after = |script| {
        system.feed(&short_log(script), 1);
        system.keys()
    };
    assert_eq!([keys_after("1 A p 1, 2 A q 1, 3 B r 1"), keys_after("4 B p 1"), keys_after("13")], [2, 1, 0]);
}
