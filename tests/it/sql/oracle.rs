//! SQLite as the judge of a stream's queries.
//!
//! Each step of a random history has a number, `seq`. SQLite gets all events at once, in the tables `a` and `b`, and the
//! spans of steps over which each pump had each value, and over which the table `tab` had each row. Its views `pa` and
//! `pb` have an event once for each pump, with that pump's `id` and the values `c` and `s` that it had then.

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

/// The number of pumps, which all have the same text.
pub const PUMPS: usize = 3;

/// A history, as the lines of a short log and as the tables of SQLite.
pub struct History {
    pub lines: Vec<String>,
    pub sqlite: Connection,
}

pub fn key(rng: &mut Rng) -> &'static str {
    ["p", "q", "r", "p", "q", "null"][rng.usize(..6)]
}

pub fn number(rng: &mut Rng) -> String {
    if rng.u8(..8) == 0 { "null".into() } else { rng.i64(-3..10).to_string() }
}

pub fn quoted(key: &str) -> String {
    if key == "null" { key.into() } else { format!("'{key}'") }
}

impl History {
    pub fn random(rng: &mut Rng, steps: usize) -> History {
        let (mut lines, mut time) = (Vec::new(), 0);
        let mut sql = String::from(
            "CREATE TABLE a (seq, k, x, t); CREATE TABLE b (seq, k, x, t); CREATE TABLE tab (since, until, k, x);
             CREATE TABLE vars (since, until, id, c, s);
             CREATE VIEW pa AS SELECT a.*, id, c, s FROM a JOIN vars ON seq BETWEEN since AND until;
             CREATE VIEW pb AS SELECT b.*, id, c, s FROM b JOIN vars ON seq BETWEEN since AND until;",
        );
        for seq in 0..steps {
            time += [0, 0, 1, 1, 2, 7][rng.usize(..6)];
            let (k, x) = (key(rng), number(rng));
            let (text, action) = (quoted(k), if seq < PUMPS { 0 } else { rng.u8(..16) });
            let (line, statement) = match action {
                0 | 1 => {
                    let id = if seq < PUMPS { seq } else { rng.usize(..PUMPS) };
                    let ending = format!("UPDATE vars SET until = {seq} WHERE id = {id} AND until = 1e9");
                    let starting = format!("INSERT INTO vars VALUES ({seq}, 1e9, {id}, {x}, {text})");
                    (format!("ALTER PUMP p{id} SET c = {x}, s = {text}"), format!("{ending}; {starting}"))
                }
                2 | 3 => (
                    format!("INSERT INTO tab VALUES ({text}, {x})"),
                    format!("INSERT INTO tab VALUES ({seq}, 1e9, {text}, {x})"),
                ),
                4 => (
                    format!("DELETE FROM tab WHERE x < {x}"),
                    format!("UPDATE tab SET until = {seq} WHERE x < {x} AND until = 1e9"),
                ),
                _ => {
                    let stream = if action < 11 { "a" } else { "b" };
                    (format!("{stream} {k} {x}"), format!("INSERT INTO {stream} VALUES ({seq}, {text}, {x}, {time})"))
                }
            };
            lines.push(format!("{time} {line}"));
            sql += &format!("{statement};");
        }
        lines.push(format!("{time} end"));
        let sqlite = Connection::open_in_memory().unwrap();
        sqlite.execute_batch(&sql).unwrap();
        History { lines, sqlite }
    }
}

/// The rows of a query, each with spaces between its values.
pub fn rows(sqlite: &Connection, query: &str) -> Vec<String> {
    let mut statement = sqlite.prepare(query).unwrap_or_else(|error| panic!("{query}\n{error}"));
    let width = statement.column_count();
    let text = |value: ValueRef<'_>| match value {
        ValueRef::Integer(int) => int.to_string(),
        ValueRef::Real(float) => format!("{float:?}"),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        _ => "null".into(),
    };
    let row = |row: &rusqlite::Row<'_>| {
        Ok((0..width).map(|index| text(row.get_ref_unwrap(index))).collect::<Vec<_>>().join(" "))
    };
    statement.query_map([], row).unwrap().map(Result::unwrap).collect()
}
