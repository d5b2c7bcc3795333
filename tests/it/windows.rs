//! Windows on the clock, changes under open windows, the end of the input, and the statistics stream.

use crate::harness::{Output, System, run, short_log};

const DEFINITIONS: &str = "def stream A; def stream Mid; def stream Out;
    def variable span = 10; def variable own per k = 10; def variable rank = 50;";

fn output(queries: &str, script: &str) -> Output {
    run(&format!("{DEFINITIONS} {queries}"), &short_log(script))
}

/// Each batch of a partitioned window, as its key, its bounds if it has any, and its values.
fn batches(window: &str, script: &str) -> Vec<String> {
    let query = format!(
        "from A partition by k window.{window} aggregate collect(x) as xs select k, window_start, window_end, xs
         insert into Out;"
    );
    output(&query, script).values("Out")
}

#[test]
fn tumbling_windows_close_when_time_passes_even_for_a_silent_key() {
    let found = batches("tumbling(10)", "3 A a 1, 4 A b 2, 9 A a 3, 10 A a 4, 35");
    assert_eq!(found, ["a 0 10 [1,3]", "b 0 10 [2]", "a 10 20 [4]"]);
}

#[test]
fn a_window_closes_although_every_later_event_is_filtered_out() {
    let query = "from A filter x > 0 window.tumbling(10) insert into Out;";
    assert_eq!(output(query, "3 A a 1, 12 A a 0").values("Out"), ["a 1 3 0 10"]);
}

#[test]
fn a_new_tumbling_length_starts_at_the_open_windows_end_for_every_key() {
    let found = batches("tumbling($span)", "11 A a 1, 13 span=25, 14 A b 2, 21 A c 3, 44 A a 4, 45 A b 5, 70");
    assert_eq!(found, ["a 10 20 [1]", "b 10 20 [2]", "c 20 45 [3]", "a 20 45 [4]", "b 45 70 [5]"]);
}

#[test]
fn a_change_on_a_bound_applies_there_unless_the_window_has_an_event() {
    assert_eq!(batches("tumbling($span)", "11 A a 1, 20 span=5, 20 A a 2, 40"), ["a 10 20 [1]", "a 20 25 [2]"]);
    let found = batches("tumbling($span)", "20 A a 1, 20 span=5, 26 A a 2, 31 A a 3, 40");
    assert_eq!(found, ["a 20 30 [1,2]", "a 30 35 [3]"]);
}

#[test]
fn a_keyed_length_changes_one_keys_windows() {
    let found = batches("tumbling($own)", "1 A a 1, 2 A b 2, 3 own=5 a, 11 A a 3, 12 A b 4, 16 A a 5, 20");
    assert_eq!(found, ["a 0 10 [1]", "b 0 10 [2]", "a 10 15 [3]", "b 10 20 [4]", "a 15 20 [5]"]);
}

#[test]
fn hopping_windows_overlap_or_leave_gaps() {
    assert_eq!(batches("hopping(10, 5)", "6 A a 1, 11 A a 2, 40"), ["a 0 10 [1]", "a 5 15 [1,2]", "a 10 20 [2]"]);
    assert_eq!(batches("hopping(2, 5)", "6 A a 1, 8 A a 2, 10 A a 3, 40"), ["a 5 7 [1]", "a 10 12 [3]"]);
}

#[test]
fn an_event_in_too_many_windows_is_rejected() {
    let output = output("from A window.hopping(time.days(1), 1) insert into Out;", "5 A a 1");
    assert!(output.causes()[0].contains("use a longer hop"), "{output:?}");
}

#[test]
fn rows_that_have_left_a_sliding_window_never_return() {
    let found = batches("sliding($span)", "0 A a 1, 9 A a 2, 10 A a 3, 12 span=3, 12 span=50, 13 A a 4");
    assert_eq!(found, ["a -10 0 [1]", "a -1 9 [1,2]", "a 0 10 [2,3]", "a -37 13 [3,4]"]);
}

#[test]
fn a_new_session_gap_applies_at_once() {
    let found = batches("session($span)", "0 A a 1, 9 A a 2, 12 A b 3, 14 span=4, 15 span=20, 30 A b 4, 50");
    assert_eq!(found, ["a 0 13 [1,2]", "b 12 50 [3,4]"]);
}

#[test]
fn time_batch_slices_go_on_through_silence_and_changes() {
    assert_eq!(batches("timeBatch(10)", "3 A a 1, 1000000000000 A a 2, 1000000000003 A a 3"), ["a [1]", "a [2]"]);
    assert_eq!(batches("timeBatch($span)", "0 A a 1, 5 span=20, 19 A a 2, 20 A a 3"), ["a [1,2]"]);
    assert_eq!(batches("timeBatch($span)", "0 A a 1, 7 span=5, 7 A a 2, 11 A a 3, 12"), ["a [1]", "a [2,3]"]);
}

#[test]
fn the_end_of_the_input_releases_time_windows_only() {
    let script = "1 A a 1, 2 A b 2, 3 A a 3, 3 end";
    for window in ["timeBatch(10)", "externalTimeBatch(t, 10)", "externalIdleTimeLengthBatch(t, 10, 5)"] {
        assert_eq!(batches(window, script), ["a [1,3]", "b [2]"], "{window}");
    }
    assert_eq!(batches("tumbling(10)", script), ["a 0 10 [1,3]", "b 0 10 [2]"]);
    assert_eq!(batches("session(10)", script), ["b 2 12 [2]", "a 1 13 [1,3]"]);
    assert_eq!(batches("lengthBatch(3)", script), [""; 0]);
}

#[test]
fn at_the_end_a_window_waits_for_those_that_feed_it() {
    let kinds = ["externalTimeBatch(t, 100)", "tumbling(100)"];
    for (first, second) in [(0, 0), (0, 1), (1, 0)] {
        let queries = format!(
            "from Mid window.{} aggregate count() as n select n insert into Out;
             from A insert into Mid; from A window.{} insert into Mid;",
            kinds[second], kinds[first]
        );
        assert_eq!(output(&queries, "1 A a 1, 2 A a 2, 3 end").values("Out"), ["4"], "{queries}");
    }
}

#[test]
fn external_windows_read_date_times_and_reject_what_is_no_time() {
    let script = r#"0 A a "2025-01-01T00:00:01Z", 0 A a "soon", 0 A a "2025-01-01T00:00:59Z", 0 A a "2025-01-02""#;
    let output = output("from A window.externalTimeBatch(x, time.min(1)) select x insert into Out;", script);
    assert_eq!(output.values("Out"), ["2025-01-01T00:00:01Z", "2025-01-01T00:00:59Z"]);
    assert_eq!(output.causes(), [r#"the window needs a time in `x`, not "soon""#]);
}

#[test]
fn an_unusable_length_is_refused_and_the_old_one_stands() {
    let output = output("from A window.tumbling($span) select x insert into Out;", "1 A a 1, 2 span=0, 10");
    assert_eq!((output.values("Out"), output.causes().len()), (vec!["1".to_owned()], 1));
}

#[test]
fn variables_in_an_aggregate_are_read_when_the_window_closes() {
    let script = "1 A a 1, 2 A a 3, 3 rank=100, 10";
    let query = |measure| format!("from A window.tumbling(10) aggregate {measure} as r select r insert into Out;");
    assert_eq!(output(&query("percentile(x, $rank)"), script).values("Out"), ["3.0"]);
    assert_eq!(output(&query("sum(x * $rank)"), script).values("Out"), ["400.0"]);
}

#[test]
fn keys_are_freed_once_their_windows_have_closed() {
    for window in ["tumbling(10)", "hopping(10, 5)", "sliding(10)", "session(10)", "idleTimeLengthBatch(10, 5)"] {
        let program = format!("{DEFINITIONS} from A partition by k window.{window} insert into Out;");
        let mut system = System::start(2, &[("app.wisdomql", &program)]);
        let mut keys_after = |script| {
            system.feed(&short_log(script), 1);
            system.keys()
        };
        assert_eq!((keys_after("1 A a 1, 2 A b 1"), keys_after("50")), (2, 0), "{window}");
    }
}

#[test]
fn statistics_skip_most_of_a_huge_jump_of_the_clock() {
    let program =
        "@app(name='x', version='1', stats='Out', stats_freq=10) @config(stats=true) def stream A; def stream Out;";
    let mut system = System::start(2, &[("app.wisdomql", program)]);
    system.feed(&short_log("0 A a 1, 1000000000000000"), 1);
    let reports = system.take().values("Out");
    assert_eq!((&*reports[0], &*reports[10_000], reports.len()), ("x A 100.0 10", "x A 0.0 1000000000000000", 10_001));
}
