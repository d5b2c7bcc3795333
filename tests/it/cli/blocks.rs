//! A file of several blocks, which workers and processes read side by side, gives what a reader from its start gives.

use std::fmt::Write;

use super::Folder;
use super::cluster::{finish, start};

const PROGRAM: &str = "def stream In; def stream Out; def stream Bad;
    from In map 1 / (n % 1000) as x select n insert into Out;
    from _errors select line insert into Bad;";

/// Runs the `rows` of a file, which follow one line, and checks that every row and the line of every error comes out.
/// A row is given its `n`, and gives its text and whether that is readable.
fn check(name: &str, first_line: &str, row: impl Fn(u64) -> (String, bool)) {
    let (mut file, mut expected, mut line) = (format!("\u{feff}{first_line}\r\n"), String::new(), 2);
    for n in 1..6000 {
        let (text, is_readable) = row(n);
        match is_readable && n % 1000 != 0 {
            true => writeln!(expected, r#"{{"stream":"Out","event":{{"n":{n}}}}}"#),
            false => writeln!(expected, r#"{{"stream":"Bad","event":{{"line":{line}}}}}"#),
        }
        .unwrap();
        line += text.lines().count();
        file += &(text + "\n");
    }
    let folder = Folder::with(&[("p.wisdomql", PROGRAM), (name, file.trim_end())]);
    for time in ["", "--time n"] {
        let flags = format!("p.wisdomql --input In={name} {time}");
        assert!(folder.run(&flags).stdout == expected, "{flags}");
        assert!(finish(start(&folder, &flags, 2, 1))[0].stdout == expected, "{flags} on two processes");
    }
}

#[test]
fn json_lines() {
    check("in.jsonl", "", |n| {
        (format!(r#"{{"n":{n},"pad":"{:300}"{}"#, "", if n % 777 == 0 { "" } else { "}" }), n % 777 != 0)
    });
}

#[test]
fn csv_whose_cells_come_to_hold_line_ends() {
    check("in.csv", "n,pad", |n| match n {
        _ if n % 777 == 0 => (format!("{n},1,2"), false),
        ..3500 => (format!("{n},{:x<300}", ""), true),
        _ => (format!("{n},\"{}\"", "1,looks like a row\n".repeat(20)), true),
    });
}

#[test]
fn a_line_that_is_longer_than_a_block() {
    check("in.csv", "n,pad", |n| (format!("{n},{}", "x".repeat(if n == 4000 { 1_200_000 } else { 220 })), true));
}
