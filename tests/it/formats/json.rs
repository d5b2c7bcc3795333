//! Reading JSON.

use fastrand::Rng;
use weir::format::{DEEPEST_NESTING, Format, Wanted, decode_bytes, parse_json};
use weir::operators::data::{Json, Value, descend};

use super::{assert_bad, column, decode, each_row, events, lines, wanting};

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn random_value(rng: &mut Rng, depth: usize) -> String {
    let scalars = [
        "0",
        "-12",
        "1700000040000",
        "1234567890123456789",
        "0.1",
        "-778.86",
        "1e3",
        "2.5E-7",
        "0.12345678901234567",
        "true",
        "false",
        "null",
        r#""""#,
        r#""plain""#,
        r#""é, with more than sixteen bytes}""#,
        r#""\"\\\n\u00e9\ud83d\ude00""#,
    ];
    match rng.usize(..if depth < 3 { 6 } else { 4 }) {
        4 => random_object(rng, depth + 1),
        5 => format!("[{}]", (0..rng.usize(..3)).map(|_| random_value(rng, depth + 1)).collect::<Vec<_>>().join(",")),
        _ => pick(rng, &scalars).into(),
    }
}

/// An object, mostly with the usual keys in the usual order.
pub(super) fn random_object(rng: &mut Rng, depth: usize) -> String {
    let keys = ["a", "b", "a key that is longer than a word", "a.b", "\\u0061", "a key that is longer than a lane"];
    let member = |index: usize| {
        let key = if rng.usize(..5) == 0 { pick(rng, &keys) } else { keys[index] };
        format!("\"{key}\"{}{}", pick(rng, &[":", ":", ":", ": ", " :\t"]), random_value(rng, depth))
    };
    let members: Vec<_> = (0..3).map(member).collect();
    format!("{{{}}}", members[..rng.usize(..6).min(3)].join(pick(rng, &[",", ",", " , "])))
}

/// Changes one character of some lines.
pub(super) fn damaged(rng: &mut Rng, mut line: String) -> String {
    if rng.usize(..3) == 0 {
        let at = line.floor_char_boundary(rng.usize(..line.len()));
        let new = pick(rng, &["", "", "\"", ",", "{", "}", "]", "\\", ":", ".", "e", "x", " ", "\t"]);
        line.replace_range(at..line.ceil_char_boundary(at + 1), new);
    }
    line
}

#[test]
fn columns_and_records_are_those_of_the_json_library() {
    let mut rng = Rng::with_seed(1);
    let mut line = || {
        let object = random_object(&mut rng, 0);
        damaged(&mut rng, object)
    };
    // The library reads "-0" as a float.
    let file: Vec<_> = (0..12_000).map(|_| line()).filter(|line| !line.contains("-0")).collect();
    let parsed = |line: &String| serde_json::from_str(line).ok().filter(serde_json::Value::is_object).map(Value::from);
    let (numbers, objects): (Vec<u64>, Vec<Value>) =
        (1..).zip(&file).filter_map(|(n, line)| Some((n, parsed(line)?))).unzip();
    for names in [&["b", "a key that is longer than a word"][..], &["a.b", "b.a.a", "b[1]"], &["a", "a.b"]] {
        let chunks = decode(file.join("\n"), Format::JsonLines, names);
        assert_eq!(lines(&chunks), numbers);
        assert_eq!(chunks.iter().map(|chunk| chunk.bad.len()).sum::<usize>(), file.len() - numbers.len());
        let records = each_row(&chunks, |chunk, row| chunk.batch.row(row).rest.to_string());
        records.iter().zip(&objects).for_each(|(record, object)| assert_eq!(*record, object.to_string()));
        for name in names {
            for (found, object) in column(&chunks, name).iter().zip(&objects) {
                assert_eq!(*found, Json(descend(object.cell(), name)).to_string(), "{name} of {object}");
            }
        }
    }
}

#[test]
fn long_integers_keep_their_digits() {
    let line = r#"{"id":123456789012345678901234,"in":[-12345678901234567890]}"#;
    let chunks = decode(line, Format::JsonLines, &["id"]);
    assert_eq!((events(&chunks), column(&chunks, "id")), (vec![line.into()], vec!["123456789012345678901234".into()]));
    assert_eq!(parse_json(line).unwrap().to_string(), line);
}

#[test]
fn bad_lines_say_why() {
    let deep = |levels: usize| format!("{{\"a\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    let file = format!(
        "{{\"a\":1}} x\n\n[1]\n{}\n{}\n{}\n{{\"a\":1e999}}\n",
        deep(DEEPEST_NESTING),
        deep(DEEPEST_NESTING + 1),
        deep(100_000)
    );
    let chunks = decode([file.as_bytes(), b"{\"a\":\"\xe9\"}"].concat(), Format::JsonLines, &["a"]);
    assert_eq!(lines(&chunks), [4]);
    let causes = [
        (1, "at column 9"),
        (3, "this is an array"),
        (5, "limit of 100"),
        (6, "limit of 100"),
        (7, "out of range"),
        (8, "UTF-8"),
    ];
    assert_bad(&chunks, &causes);
}

#[test]
fn a_json_file_is_an_array_or_objects_in_a_row() {
    for (file, expected_lines) in [
        ("[{\"a\":1},{\"a\":\"],\"}]", [1, 1]),
        ("\u{feff}[\n  {\n    \"a\": 1\n  },\n  {\n    \"a\": \"],\"\n  }\n]\n", [2, 5]),
        ("{\"a\":1}\n{\"a\":\"],\"}\n", [1, 2]),
        ("{\n\"a\":1\n}\n{\n\"a\":\"],\"\n}", [1, 4]),
    ] {
        let chunks = decode(file, Format::Json, &["a"]);
        assert_eq!((column(&chunks, "a"), lines(&chunks)), (vec!["1".into(), "\"],\"".into()], expected_lines.into()));
        assert_bad(&chunks, &[]);
    }
    let chunks = decode("[{\"a\":x},\n5,\n{\"a\":2}]", Format::Json, &["a"]);
    assert_eq!(column(&chunks, "a"), ["2"]);
    assert_bad(&chunks, &[(1, "not valid JSON"), (2, "this is a number")]);
    assert!(decode_bytes("[{\"a\":1},", Format::Json, &Wanted::all()).unwrap_err().to_string().contains("cut short"));
}

#[test]
fn another_letter_case_matches_only_if_nothing_matches_exactly() {
    let wanted = Wanted { any_case: true, ..wanting(&["PRICE", "AT.X", "tmep"]) };
    let file = "{\"price\":1,\"at\":{\"x\":5}}\n{\"price\":2,\"PRICE\":3}\n{\"Price\":4}";
    let chunks = decode_bytes(file, Format::JsonLines, &wanted).unwrap();
    assert_eq!([column(&chunks, "PRICE"), column(&chunks, "AT.X")], [["1", "3", "4"], ["5", "null", "null"]]);
    assert_eq!(chunks[0].present, ["AT.X", "PRICE"]);
    assert_eq!(chunks[0].sample, ["price", "at", "at.x"]);
}
