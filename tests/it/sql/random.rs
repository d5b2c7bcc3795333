//! Seeded random queries, with changes between their rows, against SQLite.
//!
//! An expression is written once for both: `@c` and `@s` stand for the variables, and `#` for the name of a FROM item.

use fastrand::Rng;

use super::oracle::{History, PUMPS, key, number, quoted, rows};
use super::*;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn integer(rng: &mut Rng, depth: u32) -> String {
    let inner = |rng: &mut Rng| integer(rng, depth - 1);
    match rng.u8(..if depth == 0 { 3 } else { 9 }) {
        0 => "#x".into(),
        1 => "@c".into(),
        2 => rng.i64(0..8).to_string(),
        3 | 4 => format!("({} {} {})", inner(rng), pick(rng, &["+", "-", "*"]), inner(rng)),
        5 => format!("({} {} 3)", inner(rng), pick(rng, &["/", "%"])),
        6 => format!("COALESCE(NULLIF({}, 2), ABS({}))", inner(rng), inner(rng)),
        7 => format!("CASE WHEN {} THEN {} ELSE {} END", condition(rng, depth - 1), inner(rng), inner(rng)),
        _ => "#x".into(),
    }
}

fn condition(rng: &mut Rng, depth: u32) -> String {
    let comparison = pick(rng, &["=", "<>", "<", "<=", ">", ">=", "<=", ">="]);
    match rng.u8(..if depth == 0 { 5 } else { 12 }) {
        0 | 1 => format!("#x {comparison} @c"),
        2 => format!("#k {comparison} @s"),
        3 => format!("#x {} BETWEEN @c - 2 AND @c + 4", pick(rng, &["", "NOT"])),
        4 => pick(rng, &["#k IS NOT NULL", "#x IN (1, 2, 3, 5, 8)", "#x NOT IN (1, @c)", "#x > 0"]).into(),
        5 | 6 => format!("{} {comparison} {}", integer(rng, depth - 1), integer(rng, depth - 1)),
        7 => format!("NOT ({})", condition(rng, depth - 1)),
        _ => format!("({} {} {})", condition(rng, depth - 1), pick(rng, &["AND", "OR"]), condition(rng, depth - 1)),
    }
}

/// A query as weir takes it, and as SQLite does. Both give the pump's id, a text and three integers.
struct Case {
    weir: String,
    sqlite: String,
    /// Whether SQLite's query gives the rows in weir's order.
    ordered: bool,
}

/// A stream with a random filter, directly or through a view, and on the clock or with a time of its own.
fn source(rng: &mut Rng, stream: &str, own_time: bool) -> (String, String) {
    let filter = condition(rng, 1).replace('#', "");
    let (rowtime, item) =
        (if own_time { "TO_TIMESTAMP(t) AS ROWTIME," } else { "" }, format!("{}{stream}", pick(rng, &["", "view_"])));
    (
        format!("(SELECT STREAM {rowtime} * FROM {item} WHERE {filter})"),
        format!("(SELECT * FROM p{stream} WHERE {filter})"),
    )
}

fn filtered(rng: &mut Rng) -> Case {
    let (value, filter) = (integer(rng, 2).replace('#', ""), condition(rng, 2).replace('#', ""));
    let ((a, pa), (b, pb)) = (source(rng, "a", false), source(rng, "b", false));
    Case {
        weir: format!(
            "SELECT STREAM @id, k, x, t, {value} FROM (SELECT STREAM * FROM {a} UNION ALL SELECT STREAM * FROM {b}) WHERE {filter}"
        ),
        sqlite: format!(
            "SELECT id, k, x, t, {value} FROM (SELECT * FROM {pa} UNION ALL SELECT * FROM {pb}) WHERE {filter} ORDER BY seq, id"
        ),
        ordered: true,
    }
}

fn aggregate(rng: &mut Rng) -> String {
    format!("{}({})", pick(rng, &["COUNT", "SUM", "MIN", "MAX"]), integer(rng, 1).replace('#', ""))
}

/// An aggregate for a group, perhaps with a `FILTER`.
fn filtered_aggregate(rng: &mut Rng) -> String {
    let filter =
        if rng.bool() { format!(" FILTER (WHERE {})", condition(rng, 1).replace('#', "")) } else { String::new() };
    aggregate(rng) + &filter
}

fn grouped(rng: &mut Rng) -> Case {
    let (own_time, length, least) = (rng.bool(), rng.i64(1..30), rng.i64(0..3));
    let ((a, pa), folded, key) = (source(rng, "a", own_time), filtered_aggregate(rng), pick(rng, &["k", "'all'"]));
    let step = format!("STEP(ROWTIME BY INTERVAL '{length}' MILLISECOND)");
    let having = format!("HAVING COUNT(*) > {least}");
    Case {
        weir: format!("SELECT STREAM @id, {key}, UNIX_TIMESTAMP({step}), {folded}, AVG(x) FROM {a} GROUP BY {key}, {step} {having}"),
        sqlite: format!(
            "SELECT id, {key}, t / {length} * {length}, {folded}, SUM(x) / COUNT(x) FROM {pa} GROUP BY id, {key}, t / {length} {having}
             ORDER BY t / {length}, MIN(seq), id"
        ),
        ordered: !own_time,
    }
}

fn hopping(rng: &mut Rng) -> Case {
    let (own_time, hop, size) = (rng.bool(), rng.i64(1..8), rng.i64(1..20));
    let ((a, pa), folded, key) = (source(rng, "a", own_time), filtered_aggregate(rng), pick(rng, &["k", "'all'"]));
    let window = format!("(ROWTIME, INTERVAL '{hop}' MILLISECOND, INTERVAL '{size}' MILLISECOND)");
    Case {
        weir: format!(
            "SELECT STREAM @id, {key}, UNIX_TIMESTAMP(HOP_START{window}), UNIX_TIMESTAMP(HOP_END{window}), {folded}
             FROM {a} GROUP BY {key}, HOP{window}"
        ),
        sqlite: format!(
            "WITH starts (since) AS (SELECT -20 * {hop} UNION ALL SELECT since + {hop} FROM starts WHERE since < 500)
             SELECT id, {key}, since, since + {size}, {folded} FROM {pa} JOIN starts ON t >= since AND t < since + {size}
             GROUP BY 1, 2, 3"
        ),
        ordered: false,
    }
}

fn in_sessions(rng: &mut Rng) -> Case {
    let (own_time, gap) = (rng.bool(), rng.i64(1..15));
    let (a, pa) = source(rng, "a", own_time);
    let folded = filtered_aggregate(rng).replacen('(', pick(rng, &["(", "(DISTINCT "]), 1);
    let window = format!("(ROWTIME, INTERVAL '{gap}' MILLISECOND)");
    Case {
        weir: format!(
            "SELECT STREAM @id, k, UNIX_TIMESTAMP(SESSION_START{window}), UNIX_TIMESTAMP(ROWTIME), {folded}
             FROM {a} GROUP BY k, SESSION{window}"
        ),
        sqlite: format!(
            "WITH gaps AS (SELECT *, t - LAG(t, 1, t) OVER (PARTITION BY id, k ORDER BY seq) >= {gap} AS begins FROM {pa})
             SELECT id, k, MIN(t), MAX(t) + {gap}, {folded}
             FROM (SELECT *, SUM(begins) OVER (PARTITION BY id, k ORDER BY seq) AS nth FROM gaps) GROUP BY id, k, nth"
        ),
        ordered: false,
    }
}

fn ranked(rng: &mut Rng) -> Case {
    let (own_time, length, last) = (rng.bool(), rng.i64(5..90), rng.i64(0..5));
    let ((a, pa), key) = (source(rng, "a", own_time), pick(rng, &["k", "'all'"]));
    let function = pick(rng, &["ROW_NUMBER", "RANK", "DENSE_RANK"]);
    let order = pick(rng, &["x DESC", "x / 3 NULLS FIRST", "k NULLS LAST, x % 2 DESC NULLS FIRST"]);
    let (tie, test) = (if function == "ROW_NUMBER" { ", seq" } else { "" }, pick(rng, &["<", "<=", "<=", "=", ">"]));
    Case {
        weir: format!(
            "SELECT STREAM @id, k, x, t, {function}() OVER (
               PARTITION BY {key}, STEP(ROWTIME BY INTERVAL '{length}' MILLISECOND) ORDER BY {order}
             ) AS place FROM {a} QUALIFY place {test} {last}"
        ),
        sqlite: format!(
            "SELECT * FROM (
               SELECT id, k, x, t, {function}() OVER (PARTITION BY id, {key}, t / {length} ORDER BY {order}{tie}) AS place
               FROM {pa}
             ) WHERE place {test} {last}"
        ),
        ordered: false,
    }
}

fn sliding(rng: &mut Rng) -> Case {
    let own_time = rng.bool();
    let (a, pa) = source(rng, "a", own_time);
    let mut function = || {
        let (folded, key, length) = (aggregate(rng), pick(rng, &["k", "x > 3", "'all'"]), rng.i64(0..9));
        let (weir, sqlite) = match rng.bool() {
            true => (format!("RANGE INTERVAL '{length}' MILLISECOND"), format!("ORDER BY t RANGE {length}")),
            false => (format!("ROWS {length}"), format!("ORDER BY seq ROWS {length}")),
        };
        (
            format!("{folded} OVER (PARTITION BY {key} {weir} PRECEDING)"),
            format!("{folded} OVER (PARTITION BY id, {key} {sqlite} PRECEDING)"),
        )
    };
    let ((first, first_there), (second, second_there)) = (function(), function());
    let filter = condition(rng, 0).replace("#x", "f").replace('#', "");
    Case {
        weir: format!(
            "SELECT STREAM @id, k, t, f, g FROM (SELECT STREAM *, {first} AS f, {second} AS g FROM {a}) WHERE {filter}"
        ),
        sqlite: format!(
            "SELECT id, k, t, f, g FROM (SELECT *, {first_there} AS f, {second_there} AS g FROM {pa}) WHERE {filter} ORDER BY seq, id"
        ),
        ordered: !own_time,
    }
}

fn joined(rng: &mut Rng) -> Case {
    let (other, own_times) = (pick(rng, &["a", "b", "b"]), [rng.u8(..3) == 0, rng.u8(..3) == 0]);
    let ((l, pl), (r, pr)) = (source(rng, "a", own_times[0]), source(rng, other, own_times[1]));
    let (kind, waits) = (pick(rng, &["INNER", "LEFT", "RIGHT", "FULL"]), [rng.i64(0..12), rng.i64(0..12)]);
    let on = pick(
        rng,
        &[
            "l.k = r.k",
            "l.k = r.k AND l.x < r.x",
            "l.x = r.x + 1 AND r.k = l.k",
            "l.x > r.x",
            "l.k = r.k AND l.x > 2 AND r.x < 6",
        ],
    );
    let mut over = waits.map(|wait| format!("OVER (RANGE INTERVAL '{wait}' MILLISECOND PRECEDING)"));
    let [mut l_wait, r_wait] = waits;
    if matches!(kind, "INNER" | "RIGHT") && rng.bool() {
        (over[0], l_wait) = ("OVER (RANGE UNBOUNDED PRECEDING)".into(), 1_000_000);
    }
    Case {
        weir: format!(
            "SELECT STREAM @id, COALESCE(l.k, r.k), l.x, r.x, UNIX_TIMESTAMP(ROWTIME) FROM {l} {} AS l {kind} JOIN {r} AS r {} ON {on}",
            over[0], over[1]
        ),
        sqlite: format!(
            "SELECT COALESCE(l.id, r.id), COALESCE(l.k, r.k), l.x, r.x, COALESCE(MAX(l.t, r.t), l.t + {l_wait}, r.t + {r_wait})
             FROM {pl} AS l {kind} JOIN {pr} AS r ON l.id = r.id AND {on} AND r.t - l.t BETWEEN -{r_wait} AND {l_wait}"
        ),
        ordered: false,
    }
}

fn looked_up(rng: &mut Rng) -> Case {
    let ((a, pa), kind) = (source(rng, "a", false), pick(rng, &["INNER", "LEFT"]));
    let on = format!("{} AND {}", pick(rng, &["l.k = r.k", "l.x <= r.x"]), condition(rng, 0).replace('#', "r."));
    let test = pick(rng, &["l.x IN", "l.x NOT IN", "1 = 1 OR l.x IN"]);
    Case {
        weir: format!(
            "SELECT STREAM @id, r.k, l.x, r.x, t FROM {a} AS l {kind} JOIN tab AS r ON {on} WHERE {test} (SELECT x FROM tab WHERE x > 0)"
        ),
        sqlite: format!(
            "SELECT id, r.k, l.x, r.x, t FROM {pa} AS l {kind} JOIN tab AS r ON {on} AND seq BETWEEN r.since AND r.until
             WHERE {test} (SELECT x FROM tab WHERE x > 0 AND seq BETWEEN since AND until) ORDER BY seq, id, r.since"
        ),
        ordered: true,
    }
}

fn script(query: &str) -> String {
    let query = query.replace("@c", "$(c AS INT)").replace("@s", "$(s)").replace("@id", "$(id AS INT)");
    let pumps =
        (0..PUMPS).map(|id| format!("CREATE PUMP p{id} STARTED OPTIONS (id '{id}') AS INSERT INTO out {query};"));
    format!(
        "CREATE TABLE tab (k VARCHAR, x INT); CREATE STREAM out (id INT, k VARCHAR, u BIGINT, v BIGINT, w BIGINT);
         CREATE VIEW view_a AS SELECT STREAM k, x + 0 AS x, t FROM a; CREATE VIEW view_b AS SELECT STREAM * FROM b; {}",
        pumps.collect::<String>()
    )
}

/// The output when the system is checkpointed on two workers at a line, and goes on from there on three.
fn with_restart(script: &str, lines: &[String], at: usize) -> Vec<serde_json::Value> {
    let (mut before, mut after) =
        (System::start(2, &[("test.sql", &format!("{STREAMS}{script}"))]), System::start(3, &[]));
    before.feed(&log(&lines[..at].join(" | ")), 7);
    let bytes = before.host.checkpoint().unwrap().wait().unwrap().to_bytes().unwrap();
    after.host.restore(weir::host::Checkpoint::from_bytes(&bytes).unwrap()).unwrap();
    after.feed(&log(&lines[at..].join(" | ")), 7);
    [before.take().events("OUT"), after.take().events("OUT")].concat()
}

/// `WEIR_SQL_SEEDS` asks for more seeds than the few that are quick.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("WEIR_SQL_SEEDS").map_or(8, |count| count.parse().unwrap())
}

fn agrees_with_sqlite(make: fn(&mut Rng) -> Case) {
    let mut compared = 0;
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let (Case { weir, sqlite, ordered }, history) = (make(&mut rng), History::random(&mut rng, 70));
        let output = run(&script(&weir), &history.lines.join(" | "));
        let value = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let row = |event: &serde_json::Value| ["ID", "K", "U", "V", "W"].map(|name| value(&event[name])).join(" ");
        let mut found: Vec<_> = output.events("OUT").iter().map(row).collect();
        let mut expected = rows(&history.sqlite, &sqlite.replace('@', ""));
        if !ordered {
            found.sort();
            expected.sort();
        }
        assert_eq!((found, output.causes()), (expected.clone(), Vec::new()), "seed {seed}: {weir}");
        assert_eq!(
            with_restart(&script(&weir), &history.lines, rng.usize(1..70)),
            output.events("OUT"),
            "seed {seed}: {weir}"
        );
        compared += expected.len();
    }
    assert!(compared > 20, "the queries gave only {compared} rows");
}

#[test]
fn filters_and_unions() {
    agrees_with_sqlite(filtered);
}

#[test]
fn groups() {
    agrees_with_sqlite(grouped);
}

#[test]
fn hopping_windows() {
    agrees_with_sqlite(hopping);
}

#[test]
fn sessions() {
    agrees_with_sqlite(in_sessions);
}

#[test]
fn ranks() {
    agrees_with_sqlite(ranked);
}

#[test]
fn sliding_windows() {
    agrees_with_sqlite(sliding);
}

#[test]
fn stream_joins() {
    agrees_with_sqlite(joined);
}

#[test]
fn table_joins() {
    agrees_with_sqlite(looked_up);
}

#[test]
fn finite_queries() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let mut table = |name: &str| {
            let rows: Vec<_> =
                (0..rng.usize(1..12)).map(|_| format!("({}, {})", quoted(key(&mut rng)), number(&mut rng))).collect();
            format!("CREATE TABLE {name} (k VARCHAR(8), x INT); INSERT INTO {name} VALUES {};", rows.join(", "))
        };
        let tables = table("l") + &table("r");
        let (mut shell, sqlite) = (Shell::new(&tables), rusqlite::Connection::open_in_memory().unwrap());
        sqlite.execute_batch(&tables).unwrap();
        let (filter, folded, kind) = (
            condition(&mut rng, 1).replace('#', "l."),
            aggregate(&mut rng),
            pick(&mut rng, &["", "LEFT", "RIGHT", "FULL"]),
        );
        let queries = [
            format!("SELECT k, l.x + r.x FROM l {kind} JOIN r USING (k) WHERE {filter}"),
            format!(
                "SELECT l.k, COUNT(DISTINCT r.x) FROM l {kind} JOIN r ON l.x < r.x AND r.x > 2 GROUP BY 1 HAVING COUNT(*) > 1"
            ),
            format!("SELECT COUNT(*), {folded} FROM l WHERE {filter}"),
            format!("SELECT DISTINCT k, x / 4 FROM l WHERE {filter}"),
            format!("WITH few AS (SELECT * FROM l WHERE {filter}) SELECT * FROM few UNION SELECT * FROM r"),
            "SELECT k, x - (SELECT MAX(x) FROM r) FROM l WHERE x NOT IN (SELECT x FROM r WHERE r.k = l.k)".into(),
            "SELECT RANK() OVER (PARTITION BY k ORDER BY x NULLS LAST), DENSE_RANK() OVER (ORDER BY k NULLS LAST) FROM l".into(),
            "SELECT l.k, SUM(l.x) FILTER (WHERE r.x > 2) FROM l, r WHERE l.k = r.k GROUP BY l.k".into(),
        ];
        for query in queries {
            let query = query.replace("@c", "3").replace("@s", "'p'");
            let query = format!("{query} ORDER BY 1 DESC NULLS LAST, 2 NULLS FIRST LIMIT 20 OFFSET {}", rng.u8(..2));
            assert_eq!(shell.rows(&query), rows(&sqlite, &query), "seed {seed}: {query}");
        }
    }
}
