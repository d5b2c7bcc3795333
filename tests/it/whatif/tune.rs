//! Tuning must find what was planted in generated readings.

use serde_json::{Value, json};

use crate::cli::Folder;

const INPUT: &str = "app.wisdomql --time ts --input In=in.csv";
const READINGS: i64 = 3000;

fn program(variables: &str, condition: &str) -> String {
    format!("def stream In; def stream Out; {variables} from In filter {condition} insert into Out;")
}

fn trainable(declaration: &str, step: i32) -> String {
    format!("@config(trainable=true, minimum=0, maximum=5000, step={step}) def variable {declaration} = 10;")
}

/// A reading a second, of hosts `a` and `b` in turn, with a value below 100 and a label.
fn readings(is_bad: impl Fn(i64, &str, i64) -> bool) -> String {
    let mut rng = fastrand::Rng::with_seed(3);
    let reading = |index| {
        let (host, value) = (["a", "b"][index as usize % 2], rng.i64(0..100));
        format!("{},{host},{value},{}\n", index * 1000, u8::from(is_bad(index, host, value)))
    };
    "ts,host,value,bad\n".to_owned() + &(0..READINGS).map(reading).collect::<String>()
}

#[track_caller]
fn tune(folder: &Folder, flags: &str) -> Value {
    serde_json::from_str(&folder.weir(&format!("tune {INPUT} --json {flags}")).expect(0, &[]).stdout).unwrap()
}

#[test]
fn it_finds_a_planted_threshold_whatever_the_seed_and_the_workers() {
    let program = program(&trainable("limit", 1), "value > $limit");
    let folder = Folder::with(&[("app.wisdomql", &program), ("in.csv", &readings(|_, _, value| value > 73))]);
    let report = tune(&folder, "--label bad --workers 1");
    assert_eq!(report["values"], json!({"limit": 73}));
    let held_out = &report["tuned"]["held_out"];
    assert_eq!(json!([held_out["events"], held_out["precision"], held_out["recall"]]), json!([900, 1.0, 1.0]));
    assert_eq!(tune(&folder, "--label bad --workers 3"), report);
    assert_eq!(tune(&folder, "--label bad --workers 2 --seed 7")["values"], report["values"]);
}

#[test]
fn the_held_out_part_has_no_say() {
    let program = program(&trainable("limit", 1).replace("5000", "100"), "value > $limit");
    let readings = readings(|index, _, value| value > if index < READINGS / 5 { 80 } else { 40 });
    let folder = Folder::with(&[("app.wisdomql", &program), ("in.csv", &readings)]);
    let report = tune(&folder, "--label bad --holdout 0.8 --grid");
    assert_eq!(json!([report["values"]["limit"], report["candidates"]]), json!([80, 101]));
    assert!((0.25..0.4).contains(&report["tuned"]["held_out"]["recall"].as_f64().unwrap()), "{report}");
}

#[test]
fn two_variables_one_of_them_keyed_and_values_that_a_log_takes() {
    let variables = (trainable("high per host", 1) + &trainable("low", -1)).replace("5000", "100");
    let readings = readings(|_, host, value| value < 6 || value > if host == "a" { 60 } else { 90 });
    let program = program(&variables, "value > $high or value < $low");
    let folder = Folder::with(&[("app.wisdomql", &program), ("in.csv", &readings)]);
    let text = folder.weir(&format!("tune {INPUT} --label bad --save values.jsonl")).expect(0, &[]).stdout;
    for command in ["weir set low=6\n", "weir set high=60 --key a\n", "weir set high=90 --key b\n"] {
        assert!(text.contains(command), "{text}");
    }
    let event = |host| format!("{}\n", json!({"stream": "In", "event": {"host": host, "value": 70}}));
    std::fs::write(folder.path().join("log"), folder.read("values.jsonl") + &event("a") + &event("b")).unwrap();
    let replayed = folder.weir("run app.wisdomql --log log").expect(0, &[]).stdout;
    assert_eq!(replayed, "{\"stream\":\"Out\",\"event\":{\"host\":\"a\",\"value\":70}}\n");
}

#[test]
fn windows_count_for_their_own_file_and_key() {
    let spikes =
        [(10, "a", 50), (11, "a", 70), (20, "a", 30), (21, "b", 90), (30, "b", 95), (80, "a", 75), (90, "b", 99)];
    let reading = |time| {
        let (_, host, value) = spikes.into_iter().find(|spike| spike.0 == time).unwrap_or((time, "a", 1));
        format!("2024-03-01 00:{:02}:{:02},{host},{value}\n", time / 60, time % 60)
    };
    let readings = "ts,host,value\n".to_owned() + &(0..100).map(reading).collect::<String>();
    let windows = "file,key,start,end\nin.csv,a,2024-03-01 00:00:10,2024-03-01 00:00:11\n\
        other.csv,a,2024-03-01 00:00:19,2024-03-01 00:00:22\nin.csv,b,2024-03-01 00:00:20,2024-03-01 00:00:21\n\
        in.csv,a,2024-03-01 00:01:20,2024-03-01 00:01:35\nin.csv,a,2024-03-01 00:01:37,2024-03-01 00:01:38\n";
    let program = program(&trainable("limit", 1).replace("5000", "100"), "value > $limit");
    let folder = Folder::with(&[("app.wisdomql", &program), ("in.csv", &readings), ("windows.csv", windows)]);
    let report = tune(&folder, "--windows windows.csv --key host");
    let counts = |part: &str| json!(["alerts", "right", "found", "targets"].map(|name| &report["tuned"][part][name]));
    assert_eq!(
        json!([report["values"]["limit"], counts("tuning"), counts("held_out")]),
        json!([49, [4, 3, 2, 2], [2, 1, 1, 2]])
    );
    folder.weir(&format!("tune {INPUT} --windows windows.csv")).expect(2, &["--key"]);
}

#[test]
fn alerts_may_follow_their_labelled_events() {
    let program =
        "def stream In; def stream Out; @config(trainable=true, minimum=0, maximum=100) def variable limit = 10;
        from In window.tumbling(1000) aggregate max(value) as top filter top > $limit select top insert into Out;";
    let folder = Folder::with(&[("app.wisdomql", program), ("in.csv", &readings(|_, _, value| value > 96))]);
    assert_eq!(tune(&folder, "--label bad --within 1s")["values"], json!({"limit": 96}));
}

#[test]
fn it_reaches_a_rate() {
    let program = program(&trainable("limit", 1).replace("5000", "100"), "value > $limit");
    let folder = Folder::with(&[("app.wisdomql", &program), ("in.csv", &readings(|_, _, _| false))]);
    for rate in ["10%", "6/m"] {
        let alerts = tune(&folder, &format!("--rate {rate}"))["tuned"]["tuning"]["alerts"].as_i64().unwrap();
        assert!((210 - alerts).abs() <= 15, "{rate}: {alerts}");
    }
    folder.weir(&format!("tune {INPUT} --label bad")).expect(2, &["marked by `bad`"]);
    folder.weir("tune app.wisdomql --input In=in.csv --rate 1/h").expect(2, &["--time"]);
}

#[test]
fn it_needs_trainable_variables_with_bounds() {
    for (variable, cause) in [("", "no variable is trainable"), ("@config(trainable=true, minimum=0)", "lacks a bound")]
    {
        let program = program(&format!("{variable} def variable limit = 1;"), "value > $limit");
        let folder = Folder::with(&[("app.wisdomql", &program), ("in.csv", "ts,value\n1,1\n")]);
        folder.weir(&format!("tune {INPUT} --rate 1%")).expect(2, &[cause]);
    }
}
