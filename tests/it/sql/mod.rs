//! SQL: statements, pumps, queries and sessions, and random queries against SQLite.

mod definitions;
mod expressions;
mod joins;
mod nexmark;
mod oracle;
mod pumps;
mod random;
mod ranks;
mod sessions;
mod views;
mod views_random;
mod windows;

use serde_json::json;
use weir::sql::Reply;

use crate::harness::{Output, System, run_all};

/// Two input streams, `a` and `b`, with a text, a number, and the time as a number.
const STREAMS: &str = "CREATE SCHEMA test; SET SCHEMA 'test';
    CREATE STREAM a (k VARCHAR(8), x INT, t BIGINT); CREATE STREAM b (k VARCHAR(8), x INT, t BIGINT);";

/// A log from a short form with `|` between its lines. Each begins with its time, and goes on with nothing, `end`,
/// `STREAM KEY X` for an event of `a` or `b`, a log line's own keys after `+`, or SQL.
fn log(script: &str) -> String {
    let line = |line: &str| {
        let (time, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let time: i64 = time.parse().unwrap();
        let mut line = match rest.split(' ').collect::<Vec<_>>()[..] {
            [""] => json!({}),
            ["end"] => json!({"end": true}),
            [stream @ ("a" | "b"), k, x] => {
                json!({"stream": stream, "event": {"k": (k != "null").then_some(k), "x": x.parse::<i64>().ok(), "t": time}})
            }
            _ => rest.strip_prefix('+').map_or(json!({"sql": rest}), |keys| serde_json::from_str(keys).unwrap()),
        };
        line["time"] = time.into();
        format!("{line}\n")
    };
    script.split(" | ").map(line).collect()
}

/// The output of a script that follows [`STREAMS`], on any number of workers.
#[track_caller]
fn run(script: &str, lines: &str) -> Output {
    run_all(&[("test.sql", &format!("{STREAMS}{script}"))], &log(lines))
}

/// The output of the one pump `p`, which writes a query to the stream `out` with these columns.
#[track_caller]
fn pump(columns: &str, options: &str, query: &str, lines: &str) -> Output {
    let options = if options.is_empty() { String::new() } else { format!("OPTIONS ({options})") };
    run(&format!("CREATE STREAM out ({columns}); CREATE PUMP p STARTED {options} AS INSERT INTO out {query}"), lines)
}

/// Asserts the rows of `out`, and that no row was rejected.
#[track_caller]
fn assert_out(output: &Output, expected: &[&str]) {
    assert_eq!(output.causes(), [""; 0]);
    assert_eq!(output.values("OUT"), expected);
}

/// Asserts that each rejection has the corresponding words in its cause.
#[track_caller]
fn assert_rejected(output: &Output, words: &[&str]) {
    let causes = output.causes();
    let alike = causes.len() == words.len() && causes.iter().zip(words).all(|(cause, words)| cause.contains(words));
    assert!(alike, "expected {words:?}, found {causes:#?}");
}

/// A connection to a system that has run [`STREAMS`].
struct Shell(System);

impl Shell {
    fn new(script: &str) -> Shell {
        let mut shell = Shell(System::start(2, &[("test.sql", &format!("{STREAMS}{script}"))]));
        shell.ok("SET SCHEMA 'test'");
        shell
    }

    /// The reply to the last statement of a text in a session, or the refusal.
    fn ask(&mut self, session: &str, text: &str) -> Result<Reply, String> {
        self.0.host.run_sql(session, text, &[]).pop().unwrap().map_err(|error| error.to_string())
    }

    #[track_caller]
    fn ok(&mut self, text: &str) -> Reply {
        self.ask("shell", text).unwrap_or_else(|error| panic!("{text}\n{error}"))
    }

    /// The rows of a query, each with spaces between its values.
    #[track_caller]
    fn rows(&mut self, text: &str) -> Vec<String> {
        let row = |row: &Vec<_>| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
        self.ok(text).rows.iter().map(row).collect()
    }

    /// Asserts that each statement is refused with these words.
    #[track_caller]
    fn refuses(&mut self, cases: &[(&str, &str)]) {
        let wrong = |&(text, words): &(&str, &str)| match self.ask("shell", text) {
            Err(error) if error.lines().any(|line| !line.contains(" | ") && line.contains(words)) => None,
            outcome => Some(format!("{text:.200}\n  expected `{words}`, found {:?}", outcome.map(|reply| reply.tag))),
        };
        let wrong: Vec<_> = cases.iter().filter_map(wrong).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
