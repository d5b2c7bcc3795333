//! Many rows that are decoded together give what each gives alone, which takes none of the paths for groups of cells.

use fastrand::Rng;
use weir::format::{Chunk, Format};

use super::json::damaged;
use super::{column, decode, events, lines};

const FIELDS: [&str; 3] = ["a", "b", "d"];

/// A value of the `kind`th sort, as CSV and JSON both write it unless it is text.
fn usual(rng: &mut Rng, kind: usize) -> String {
    let whole = rng.i64(-999_999_999_999..=99_999_999_999_999) / 10_i64.pow(rng.u32(..14));
    match kind {
        0 => whole.to_string(),
        1 => format!("{}.{}", whole % 10_000_000, &rng.u64(100_000_000..).to_string()[1..rng.usize(2..8)]),
        2 => (0..rng.usize(1..12)).map(|_| ['x', 'é', 'T', 'y'][rng.usize(..4)]).collect(),
        _ => format!("2024-0{}-11 08:00", rng.u8(1..10)),
    }
}

/// What is found of each row and each bad line, with the number of its line less `offset`.
fn findings(chunks: &[Chunk], offset: u64) -> Vec<(u64, String)> {
    let (events, columns) = (events(chunks), FIELDS.map(|name| column(chunks, name)));
    let cells = |row: usize| format!("{} {:?}", events[row], columns.each_ref().map(|column| &column[row]));
    let rows = lines(chunks).into_iter().enumerate().map(|(row, line)| (line, cells(row)));
    let bad = chunks.iter().flat_map(|chunk| &chunk.bad).map(|bad| (bad.line, bad.cause.clone()));
    let mut all: Vec<_> = rows.chain(bad).map(|(line, found)| (line - offset, found)).collect();
    all.sort();
    all
}

fn assert_as_alone(format: Format, header: &str, rows: &[String]) {
    let first = 1 + header.lines().count() as u64;
    let alone = rows.iter().zip(0..).flat_map(|(row, number)| {
        findings(&decode([header, row].concat(), format, &FIELDS), first).into_iter().map(move |(_, it)| (number, it))
    });
    assert_eq!(
        findings(&decode(header.to_owned() + &rows.concat(), format, &FIELDS), first),
        alone.collect::<Vec<_>>()
    );
}

#[test]
fn groups_of_csv_cells() {
    let odd = [
        "",
        " ",
        "007",
        "-",
        "1.",
        ".5",
        "-0",
        "1e3",
        "1.2.3",
        "TRUE",
        "false ",
        "falsetto",
        "'=1+1",
        "a\"b",
        "\"a\"\"b\"",
        "\"12\"",
        "\"true\"",
        "1234-",
        "9223372036854775808",
        "0.12345678901234567",
        "a text that is longer than any word",
        "x,y",
    ];
    let mut rng = Rng::with_seed(8);
    for _ in 0..60 {
        let (kinds, rarity) = ([(); 4].map(|()| rng.usize(..4)), rng.u32(100..900));
        let (quote, end) = (["", "\""][rng.usize(..2)], ["\n", "\r\n"][rng.usize(..2)]);
        let mut cell = |kind| match rng.u32(..rarity) {
            0 => odd[rng.usize(..odd.len())].to_owned(),
            _ => format!("{quote}{}{quote}", usual(&mut rng, kind)),
        };
        let rows: Vec<_> = (0..200).map(|_| kinds.map(&mut cell).join(",") + end).collect();
        assert_as_alone(Format::Csv, "a,b,c,d\n", &rows);
    }
}

#[test]
fn json_lines_of_one_layout() {
    let odd = [
        "null",
        "true",
        "007",
        "-",
        "1.",
        "1e3",
        "[1]",
        "{}",
        "\"\"",
        "\"a\\nb\"",
        "\"a\tb\"",
        "1,\"a\":2",
        " 1",
        "1 ",
    ];
    let mut rng = Rng::with_seed(9);
    for _ in 0..250 {
        let (kinds, space) = ([(); 4].map(|()| rng.usize(..4)), ["", " ", "\t"][rng.usize(..3)]);
        let mut member = |(key, kind): (&str, usize)| {
            let value = match (rng.u32(..300), kind) {
                (0, _) => odd[rng.usize(..odd.len())].to_owned(),
                (_, 0 | 1) => usual(&mut rng, kind),
                _ => format!("\"{}\"", usual(&mut rng, kind)),
            };
            format!("\"{key}\":{space}{value}")
        };
        let keys = || ["a", "b", "a key that fills more than one word", "d"].into_iter().zip(kinds);
        let mut rows: Vec<_> =
            (0..70).map(|_| format!("{{{}}}{space}", keys().map(&mut member).collect::<Vec<_>>().join(","))).collect();
        if let Some(row) = rows.get_mut(rng.usize(..100)) {
            *row = damaged(&mut rng, row.clone()).replace('\n', " ");
        }
        assert_as_alone(Format::JsonLines, "", &rows.into_iter().map(|row| row + "\n").collect::<Vec<_>>());
    }
}
