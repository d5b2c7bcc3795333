//! Materialized views against SQLite, which runs each query from scratch at several points of a random history.
//!
//! The contents must agree on any number of workers and across a checkpoint. The changes must add up to the contents,
//! and be the same however the history is cut into epochs.

use std::collections::BTreeMap;

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::Value;
use weir::sql::ResultColumn;

use super::oracle::{key, number, quoted, rows};
use super::views::restart;
use super::{STREAMS, Shell, log};
use crate::harness::System;

/// Queries that both dialects read alike. `:c` and `:d` are numbers, `:s` a text and `:n` a count.
const QUERIES: [&str; 24] = [
    "SELECT k, x FROM a WHERE x > :c",
    "SELECT k, x + :d FROM a WHERE x BETWEEN :c AND :d AND k <> 'q'",
    "SELECT x, t FROM a WHERE k = :s AND x * 2 <= :c AND x <> :d",
    "SELECT k, COUNT(*), COUNT(x), SUM(x), AVG(CAST(x AS DOUBLE) / 4) FROM a WHERE x >= :c GROUP BY k",
    "SELECT COUNT(*), SUM(x), MIN(x), MAX(k), COUNT(DISTINCT x), SUM(DISTINCT x) FROM a WHERE x + 1 < :c",
    "SELECT k, MIN(x), MAX(x) FROM b WHERE k >= :s OR x = :c GROUP BY k HAVING COUNT(*) > :n",
    "SELECT CASE WHEN x > :c THEN 1 ELSE 0 END, SUM(t) FROM a GROUP BY 1",
    "SELECT DISTINCT k, x FROM a WHERE :c < x",
    "SELECT k, x FROM a WHERE x < :c ORDER BY x DESC, k NULLS FIRST LIMIT :n",
    "SELECT x FROM b ORDER BY x NULLS FIRST LIMIT 4 OFFSET :n",
    "SELECT k, x FROM b ORDER BY t DESC, x NULLS LAST, k NULLS LAST",
    "SELECT k, SUM(x) AS s FROM a WHERE x > :c GROUP BY k ORDER BY s DESC NULLS LAST, k NULLS LAST LIMIT 2",
    "SELECT a.k, a.x, b.x FROM a JOIN b ON a.k = b.k WHERE a.x > :c AND b.x < :d",
    "SELECT a.k, COUNT(*), SUM(b.x) FROM a, b WHERE a.x = b.x AND a.t + :c > b.t GROUP BY a.k",
    "SELECT a.k, a.x, b.k FROM a LEFT JOIN b ON a.x = b.x AND b.k = :s WHERE a.x > :c",
    "SELECT a.k, a.x, b.x FROM a FULL JOIN b ON a.k = b.k AND a.x > b.x + :d",
    "SELECT a.k, b.x FROM a RIGHT JOIN b ON a.x = b.x AND b.x > :c WHERE a.k IS NULL OR a.k = :s",
    "SELECT a.k, tab.x, COUNT(*) FROM a JOIN tab ON a.k = tab.k WHERE tab.x > :c GROUP BY a.k, tab.x",
    "SELECT tab.k, MAX(b.t) FROM tab LEFT JOIN b ON b.x = tab.x GROUP BY tab.k",
    "SELECT p.x, q.t, tab.x FROM a AS p JOIN a AS q ON p.x = q.x JOIN tab ON tab.k = q.k WHERE p.k = :s",
    "SELECT k, COUNT(*) FROM (SELECT k, x FROM a UNION ALL SELECT k, x FROM b) AS u WHERE x > :c GROUP BY k",
    "SELECT k FROM a WHERE x > :c UNION SELECT k FROM b WHERE x < :d",
    "SELECT n, COUNT(*) FROM (SELECT x, COUNT(*) AS n FROM a WHERE x > :c GROUP BY x) AS g GROUP BY n",
    "SELECT a.k, a.x FROM a JOIN (SELECT k, MAX(x) AS m FROM a WHERE x < :d GROUP BY k) AS g ON g.k = a.k AND m = x",
];

const RETENTION: i64 = 25;
const ROUNDS: usize = 5;

/// Some lines of a short log, and the rows of each query after them.
struct Round {
    lines: Vec<String>,
    expected: Vec<Vec<String>>,
}

fn filled(query: &str, values: &[String; 4]) -> String {
    [":c", ":d", ":s", ":n"].iter().zip(values).fold(query.into(), |query, (name, value)| query.replace(name, value))
}

fn in_order(query: &str, mut rows: Vec<String>) -> Vec<String> {
    if !query.contains("ORDER BY") {
        rows.sort();
    }
    rows
}

/// A random step: a line of a short log without its time, and the statement for SQLite.
fn step(rng: &mut Rng, time: i64, values: &mut [String; 4]) -> (String, String) {
    let (k, x) = (key(rng), number(rng));
    let both = |statement: String| (statement.clone(), statement);
    match rng.u8(..20) {
        0..4 => {
            let fresh = [x, number(rng), quoted(k), rng.u8(..5).to_string()];
            let changed = [rng.usize(..4), rng.usize(..2)];
            changed.iter().for_each(|&index| values[index] = fresh[index].clone());
            let [c, d, s, n] = &*values;
            let alter = |view| format!("ALTER VIEW v{view} SET c = {c}, d = {d}, s = {s}, n = {n};");
            (format!("BEGIN; {} COMMIT", (0..QUERIES.len()).map(alter).collect::<String>()), String::new())
        }
        4 | 5 => both(format!("INSERT INTO tab VALUES ({}, {x})", quoted(k))),
        6 if rng.bool() => both(format!("DELETE FROM tab WHERE x < {x}")),
        6 => both(format!("UPDATE tab SET x = x + 1 WHERE k = {}", quoted(k))),
        action => {
            let stream = if action < 14 { "a" } else { "b" };
            (format!("{stream} {k} {x}"), format!("INSERT INTO {stream} VALUES ({}, {x}, {time})", quoted(k)))
        }
    }
}

fn history(rng: &mut Rng, expires: bool) -> Vec<Round> {
    let sqlite = Connection::open_in_memory().unwrap();
    sqlite.execute_batch("CREATE TABLE a (k, x, t); CREATE TABLE b (k, x, t); CREATE TABLE tab (k, x)").unwrap();
    let (mut time, mut values) = (0, ["2", "7", "'p'", "2"].map(String::from));
    let round = |_| {
        let line = |_| {
            time += [0, 0, 1, 1, 2, 7][rng.usize(..6)];
            let (line, statement) = step(rng, time, &mut values);
            sqlite.execute_batch(&statement).unwrap();
            format!("{time} {line}")
        };
        let lines = (0..14).map(line).collect();
        let horizon = if expires { time - RETENTION } else { -1 };
        sqlite
            .execute_batch(&format!("DELETE FROM a WHERE t <= {horizon}; DELETE FROM b WHERE t <= {horizon}"))
            .unwrap();
        Round { lines, expected: QUERIES.map(|query| in_order(query, rows(&sqlite, &filled(query, &values)))).into() }
    };
    (0..ROUNDS).map(round).collect()
}

fn script(expires: bool, followed: bool) -> String {
    let variables = ["$(c AS INT)", "$(d AS INT)", "$(s)", "$(n AS INT)"].map(String::from);
    let retention = if expires { format!(", retention '{RETENTION}ms'") } else { String::new() };
    let mut script = format!("{STREAMS} CREATE TABLE tab (k VARCHAR(8), x INT);");
    for (view, query) in QUERIES.iter().enumerate() {
        let query = filled(query, &variables);
        script += &format!("CREATE MATERIALIZED VIEW v{view} OPTIONS (c 2, d 7, s 'p', n 2{retention}) AS {query};");
        script +=
            &if followed { format!("SELECT STREAM {view} AS v, * FROM CHANGES(v{view});") } else { String::new() };
    }
    script
}

/// Adds changes to the counts of each view's rows, given the columns of each view.
fn add_up(counts: &mut [BTreeMap<String, i64>], columns: &[Vec<ResultColumn>], changes: &[Value]) {
    for change in changes {
        let view = change["V"].as_u64().unwrap() as usize;
        let row: Vec<_> = columns[view].iter().map(|it| change[&*it.name].to_string().replace('"', "")).collect();
        *counts[view].entry(row.join(" ")).or_default() += change["DIFF"].as_i64().unwrap();
    }
    counts.iter_mut().for_each(|counts| counts.retain(|_, count| *count != 0));
}

fn counted(rows: &[String]) -> BTreeMap<String, i64> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.clone()).or_default() += 1);
    counts
}

/// Plays a history, which moves to other workers half-way if they differ. Returns the changes, if they are `followed`.
fn play(history: &[Round], script: &str, workers: [usize; 2], lines_per_epoch: usize, followed: bool) -> Vec<Value> {
    let mut shell = Shell(System::start(workers[0], &[("test.sql", script)]));
    let read = |shell: &mut Shell, view: usize| shell.rows(&format!("SELECT * FROM test.v{view}"));
    let mut counts: Vec<_> = (0..QUERIES.len()).map(|view| counted(&read(&mut shell, view))).collect();
    let columns: Vec<_> =
        (0..QUERIES.len()).map(|view| shell.ok(&format!("SELECT * FROM test.v{view}")).columns).collect();
    let mut all_changes = Vec::new();
    for (index, Round { lines, expected }) in history.iter().enumerate() {
        if index == ROUNDS / 2 && workers[0] != workers[1] {
            restart(&mut shell, workers[1]);
        }
        shell.0.feed(&log(&lines.join(" | ")), lines_per_epoch);
        let output = shell.0.take();
        assert_eq!(output.causes(), [""; 0]);
        let changes = output.events("_results");
        add_up(&mut counts, &columns, &changes);
        all_changes.extend(changes);
        for (view, query) in QUERIES.iter().enumerate() {
            if followed {
                assert_eq!(counts[view], counted(&expected[view]), "the changes of {query}, round {index}");
            } else {
                assert_eq!(in_order(query, read(&mut shell, view)), expected[view], "{query}, round {index}");
            }
        }
    }
    all_changes
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("WEIR_SQL_SEEDS").map_or(2, |count| count.parse().unwrap())
}

#[test]
fn contents_equal_a_query_from_scratch() {
    for seed in seeds() {
        println!("seed {seed}");
        let (history, script) = (history(&mut Rng::with_seed(seed), seed % 2 == 1), script(seed % 2 == 1, false));
        play(&history, &script, [1, 3], usize::MAX, false);
        play(&history, &script, [2, 2], 3, false);
    }
}

#[test]
fn changes_add_up_to_the_contents_whatever_the_workers_and_epochs() {
    for seed in seeds() {
        println!("seed {seed}");
        let (history, script) = (history(&mut Rng::with_seed(!seed), seed % 2 == 1), script(seed % 2 == 1, true));
        let changes = play(&history, &script, [1, 1], usize::MAX, true);
        assert!(!changes.is_empty());
        assert_eq!(play(&history, &script, [2, 3], 1, true), changes);
    }
}
