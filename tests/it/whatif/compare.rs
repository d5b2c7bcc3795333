//! Every candidate must give what `weir run --set` gives.

use serde_json::{Value, json};
use weir::host::Checkpoint;
use weir::whatif::{Experiment, combinations, preview};

use super::{Rows, differences};
use crate::cli::{Folder, THRESHOLD};
use crate::harness::{System, short_log};
use crate::server::rig::{Site, json_lines};

const TICKS: &str = "app.wisdomql --time ts --input Ticks=ticks.csv";

const WINDOW: &str = "def stream Ticks; def stream Out; def variable least = 3; def variable span = 100;
    from Ticks partition by symbol window.tumbling($span) aggregate count() as n
    filter n >= $least select symbol, n insert into Out;";

fn with_ticks(files: &[(&str, &str)]) -> Folder {
    let mut rng = fastrand::Rng::with_seed(8);
    let tick = |index| format!("{},S{},{}\n", 1000 + index * 7, rng.u8(..4), f64::from(rng.u8(..200)) / 10.0);
    let ticks = "ts,symbol,price\n".to_owned() + &(0..400).map(tick).collect::<String>();
    Folder::with(&[files, &[("ticks.csv", &ticks)]].concat())
}

/// Compares `whatif ARGUMENTS VARY` with separate runs, and returns its standard error.
#[track_caller]
fn assert_equals_runs(folder: &Folder, arguments: &str, vary: &str) -> String {
    let run = |sets: String| -> Rows {
        folder.weir(&format!("run {arguments} {sets}")).expect(0, &[]).stdout.lines().map(str::to_owned).collect()
    };
    let [one, two, three] = [1, 2, 3].map(|n| folder.weir(&format!("whatif {arguments} {vary} --json --workers {n}")));
    assert!(one == two && two == three, "the workers matter:\n{one:?}\n{two:?}\n{three:?}");
    let (ended, present, mut all) = (one.expect(0, &[]), run(String::new()), Vec::new());
    for line in json_lines(&ended.stdout) {
        let sets = line["values"].as_object().unwrap().iter().map(|(name, value)| format!(" --set {name}={value}"));
        all.push(differences(&present, &run(sets.collect())));
        assert_eq!(json!([line["rows"], line["gained"], line["lost"]]), json!(all.last()), "{line}");
    }
    assert!(all.windows(2).any(|pair| pair[0] != pair[1]), "the candidates do not differ: {all:?}");
    ended.stderr
}

#[test]
fn a_threshold_gives_way_to_later_changes() {
    let folder = with_ticks(&[
        ("app.wisdomql", THRESHOLD),
        ("changes.csv", "ts,value\n2000,15\n3000,5\n"),
        ("changes.jsonl", r#"{"time":2500,"set":{"least":18}}"#),
    ]);
    assert_eq!(assert_equals_runs(&folder, TICKS, "--vary least=4..16:4,9.95"), "");
    assert_equals_runs(&folder, &format!("{TICKS} --input Changes=changes.csv"), "--vary least=19,2");
    let said = assert_equals_runs(&folder, &format!("{TICKS} --changes changes.jsonl"), "--vary least=19,2");
    assert!(said.contains("--hold"), "{said}");
    let rows = |flags| {
        json_lines(&folder.weir(&format!("whatif {TICKS} --vary least=2 --json {flags}")).stdout)[0]["rows"].clone()
    };
    assert_eq!(rows("--changes changes.jsonl --hold"), rows(""));
}

#[test]
fn window_lengths_and_equal_rows_at_different_places() {
    let folder = with_ticks(&[("app.wisdomql", WINDOW)]);
    assert_eq!(assert_equals_runs(&folder, TICKS, "--vary span=70,100,130 --vary least=2,4"), "");
}

#[test]
fn a_keyed_variable_for_all_keys_and_for_one() {
    let program = "def stream Ticks; def stream Out; def variable most per symbol = 10; def variable skip = 'S9';
        from Ticks filter price < $most and symbol != $skip insert into Out;";
    let folder = with_ticks(&[("app.wisdomql", program)]);
    let arguments = format!("{TICKS} --set most[S0]=1");
    assert_equals_runs(&folder, &arguments, "--vary most=5,15 --vary most[S1]=2,19 --vary skip=S2,S9");
}

#[test]
fn candidates_update_variables_for_themselves_and_reach_other_apps() {
    let record =
        "def stream Ticks; @export(kind='high') def stream High; def variable top = 0; def variable margin = 0;
        from Ticks filter price > $top + $margin insert into High; from High map price as top update top;";
    let counter = "@import(subscription='kind == \"high\"') def stream Feed; def stream Out;
        from Feed aggregate count() as n select n, price insert into Out;";
    let folder = with_ticks(&[("app.wisdomql", record), ("counter.wisdomql", counter)]);
    let said = assert_equals_runs(&folder, &format!("counter.wisdomql {TICKS}"), "--vary margin=-1,3 --vary top=0,12");
    assert_eq!(said, "");
}

#[cfg(feature = "sql")]
#[test]
fn pump_options_take_a_pass_each() {
    let script = "CREATE SCHEMA s; SET SCHEMA 's';
        CREATE STREAM ticks (ts BIGINT, price DOUBLE); CREATE STREAM high (price DOUBLE);
        CREATE PUMP p STARTED OPTIONS (cutoff '10') AS INSERT INTO high
        SELECT STREAM price FROM ticks WHERE price > $(cutoff AS DOUBLE);";
    let (folder, arguments) = (with_ticks(&[("s.sql", script)]), "s.sql --input ticks=ticks.csv");
    assert!(assert_equals_runs(&folder, arguments, "--vary p.cutoff=5,15").contains("a pass of its own"));
    folder.weir(&format!("whatif {arguments} --vary cutof=5")).expect(2, &["cutof"]);

    let tick = |price: i64| json!({"stream": "ticks", "event": {"price": price}});
    let journal = [json!({"sql": script}), tick(7), json!({"sql": "ALTER PUMP p SET cutoff = '20'"}), tick(12)];
    let journal = journal.map(|line| line.to_string()).join("\n");
    for (hold, rows) in [(false, 1), (true, 2)] {
        let candidates = combinations(&["p.cutoff=5".parse().unwrap()]).unwrap();
        let report = preview(journal.as_bytes(), Experiment { hold, ..Experiment::default() }, &candidates).unwrap();
        assert_eq!((report.present.rows, report.candidates[0].rows), (0, rows));
    }
}

#[test]
fn a_held_value_does_not_give_way_even_for_a_moment_nor_to_a_new_deployment() {
    let session = json!({"app": "a", "deploy": "def stream In; def stream Out; def variable gap = 100;
        from In window.session($gap) aggregate count() as n insert into Out;"});
    let sliding = json!({"sql": "CREATE STREAM \"In\" (x INT); CREATE STREAM o (n BIGINT);
        CREATE PUMP p STARTED OPTIONS (gap '100') AS INSERT INTO o SELECT STREAM * FROM
        (SELECT STREAM COUNT(*) OVER (RANGE INTERVAL $(gap) MILLISECOND PRECEDING) AS n FROM \"In\") WHERE n = 2"});
    let around = |change: &str| format!("{}{change}\n{}", short_log("0 In a 1"), short_log("60 In a 2, 70 end"));
    for (start, change) in [
        (format!("{session}\n"), r#"{"time":50,"set":{"gap":10}}"#),
        (format!("{session}\n"), r#"{"time":5,"set":{"gap":10},"at":50}"#),
        (format!("{session}\n{}\n{session}\n", json!({"undeploy": "a"})), r#"{"time":50,"set":{"gap":10}}"#),
        (format!("{sliding}\n"), r#"{"time":50,"sql":"ALTER PUMP p SET gap = '10'"}"#),
    ] {
        let candidates = combinations(&["gap=200".parse().unwrap()]).unwrap();
        let log = start + &around(change);
        let report = preview(log.as_bytes(), Experiment { hold: true, ..Experiment::default() }, &candidates).unwrap();
        assert!(report.candidates[0].rows == 1 && report.present.rows != 1, "{log}");
    }
}

#[test]
fn more_candidates_than_one_pass_takes() {
    let folder = with_ticks(&[("app.wisdomql", THRESHOLD)]);
    let lines = |vary| json_lines(&folder.weir(&format!("whatif {TICKS} --json --vary {vary}")).expect(0, &[]).stdout);
    let (many, few) = (lines("least=0..19:0.01"), lines("least=0.5,15.5"));
    assert_eq!((many.len(), &many[50], &many[1550]), (1901, &few[0], &few[1]));
}

#[test]
fn candidates_start_from_the_state_in_a_snapshot() {
    let program = "def stream In; def stream Out; def variable least = 0;
        from In filter x > $least partition by k window.tumbling(100) aggregate sum(x) as total select k, total insert into Out;";
    let mut system = System::start(2, &[("app.wisdomql", program)]);
    system.feed(&short_log("110 In a 1, 120 In b 2"), 1);
    let snapshot = Checkpoint::log_line(&system.host.checkpoint().unwrap().wait().unwrap().to_bytes().unwrap());
    let log = snapshot + &short_log("130 In a 3, 140 In b 9, 150 In c 4, 200");
    let candidates = combinations(&["least=0,3,5,9".parse().unwrap()]).unwrap();
    let report = preview(log.as_bytes(), Experiment::default(), &candidates).unwrap();
    let found: Vec<_> = report.candidates.iter().map(|it| [it.rows, it.gained, it.lost]).collect();
    assert_eq!((found, report.notes.obstacle), (vec![[3, 0, 0], [3, 1, 1], [2, 1, 2], [2, 2, 3]], None));
}

#[test]
fn candidates_keep_their_state_across_deployments() {
    let tick = |time: i64| json!({"time": time, "stream": "Ticks", "event": {"symbol": time % 3}}).to_string() + "\n";
    let ticks = |times: std::ops::Range<i64>| times.step_by(7).map(tick).collect::<String>();
    let deploy = |app: &str, text: &str| json!({"deploy": text, "app": app, "force": true}).to_string() + "\n";
    let added = ticks(0..250) + &deploy("other", "def stream A;") + &ticks(250..500);
    let replaced = added.clone() + &deploy("app", &WINDOW.replace("$span", "50")) + &ticks(500..800);
    let own = deploy("app", WINDOW) + &added;
    let folder = Folder::with(&[("app.wisdomql", WINDOW), ("added", &added), ("replaced", &replaced), ("own", &own)]);
    let vary = "--vary span=40,130 --vary least=1,2";
    assert_eq!(assert_equals_runs(&folder, "app.wisdomql --log added", vary), "");
    assert!(assert_equals_runs(&folder, "app.wisdomql --log replaced", vary).contains("a deployment replaces"));
    let table = |input| folder.weir(&format!("whatif {input} {vary}")).expect(0, &[]);
    assert_eq!(table("--log own"), table("app.wisdomql --log added"));
}

#[test]
fn a_servers_journal() {
    let site = Site::new();
    site.write("app.wisdomql", THRESHOLD);
    let served = site.serve(&["app.wisdomql"]);
    let ticks = [5, 12, 20].map(|price| json!({"stream": "Ticks", "event": {"price": price}}).to_string()).join("\n");
    served.client.post("/v1/log", &ticks).ok();
    let url = served.started["url"].as_str().unwrap();
    let output = site.weir(&["whatif", "--server", url, "--vary", "least=0,15", "--json"]);
    let lines = json_lines(&String::from_utf8_lossy(&output.stdout));
    let found: Value = lines.iter().map(|line| json!([line["rows"], line["gained"], line["lost"]])).collect();
    assert_eq!(found, json!([[3, 1, 0], [1, 0, 1]]), "{output:?}");
}

#[test]
fn the_table_and_the_plot() {
    let program = "def stream In; def stream Out; def variable name = 'a'; from In filter x == $name insert into Out;";
    let folder = Folder::with(&[("app.wisdomql", program), ("in.csv", "x\na\n<b>\n<b>\n")]);
    let ended = folder.weir("whatif app.wisdomql --input In=in.csv --vary name=a,<b> --plot plot.svg").expect(0, &[]);
    let lines: Vec<_> =
        ended.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!([&lines[..1], &lines[2..]].concat(), ["name rows gained lost", "present 1 0 0", "a 1 0 0", "<b> 2 2 1"]);
    assert!(folder.read("plot.svg").contains("<title>&lt;b&gt;: 2 rows, 2 gained, 1 lost</title>"));
}

#[test]
fn mistakes_are_named() {
    let folder = with_ticks(&[("app.wisdomql", WINDOW), ("bad.csv", "ts,symbol\n1,a\nnever,b\n")]);
    for (flags, words) in [
        ("--vary lest=1", "least"),
        ("--vary least=1,many", "is a number"),
        ("--vary span=0..5", "at least 1"),
        ("--vary least=1 --vary least=2", "twice"),
        ("--vary least[a]=1", "has no keys"),
        ("--vary least=1..500 --vary span=1..500", "candidates"),
        ("--vary least=1 --stream Ouf", "Out"),
    ] {
        assert_eq!(folder.weir(&format!("whatif {TICKS} {flags}")).expect(2, &[words]).stdout, "");
    }
    folder.weir(&format!("whatif {TICKS} --vary least=1 --plot ticks.csv")).expect(1, &["is an input"]);
    folder
        .weir("whatif app.wisdomql --time ts --input Ticks=bad.csv --vary least=1")
        .expect(1, &["bad.csv:3", "1 row"]);
}
