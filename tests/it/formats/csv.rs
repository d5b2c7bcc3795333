//! Reading CSV.

use weir::format::{Format, Wanted, decode_bytes};
use weir::operators::data::Cell;

use super::{assert_bad, column, decode, each_row, events, lines, wanting};

#[test]
fn a_cell_alone_decides_its_type() {
    let cases = [
        ("12", "12"),
        ("-3", "-3"),
        ("1.50", "1.5"),
        (".5", "0.5"),
        ("-2e3", "-2000.0"),
        (" 7 ", "7"),
        ("\"8\"", "8"),
        ("9223372036854775807", "9223372036854775807"),
        ("TRUE", "true"),
        ("false", "false"),
        ("", "null"),
        ("\"\"", "null"),
    ];
    let texts = [
        "007",
        "+1555",
        "12345678901234567890",
        "1e999",
        "NaN",
        "-",
        "1.2.3",
        "2024-01-02",
        "truer",
        " x ",
        "5\" pipe",
    ];
    let texts = texts.map(|text| (text, serde_json::json!(text).to_string()));
    for (cell, expected) in cases.into_iter().chain(texts.iter().map(|(text, json)| (*text, json.as_str()))) {
        assert_eq!(column(&decode(format!("k,v\nk,{cell}\n"), Format::Csv, &["v"]), "v"), [expected], "{cell}");
    }
}

#[test]
fn numbers_are_those_of_the_standard_library() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut number = || {
        let (sign, whole) = (if rng.bool() { "-" } else { "" }, rng.u64(..) >> rng.u32(1..64));
        let fraction: String = (0..rng.usize(..20)).map(|_| rng.digit(10)).collect();
        if fraction.len() < 2 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{}", &fraction[1..]) }
    };
    let numbers: Vec<_> = (0..20_000).map(|_| number()).collect();
    let chunks = decode(format!("v\n{}", numbers.join("\n")), Format::Csv, &["v"]);
    let found = each_row(&chunks, |chunk, row| format!("{:?}", chunk.batch.fields[0].1.cell(row)));
    let expected = |text: &String| text.parse().map_or_else(|_| Cell::Float(text.parse().unwrap()), Cell::Int);
    assert_eq!(found, numbers.iter().map(|text| format!("{:?}", expected(text))).collect::<Vec<_>>());
}

#[test]
fn cells_are_those_of_the_csv_library() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut text = String::from("a,b,c\n");
    // Enough for several pieces, so that quoted line ends meet their boundaries.
    while text.len() < 900_000 {
        for end in [",", ",", if rng.bool() { "\n" } else { "\r\n" }] {
            let quoted = rng.bool();
            let parts: &[&str] =
                if quoted { &["x", ",", "\n", "\r\n", "\"\"", "é long enough "] } else { &["y", " ", "zé", "i\""] };
            let cell: String = (0..rng.usize(1..12)).map(|_| parts[rng.usize(..parts.len())]).collect();
            text += &if quoted { format!("\"q{cell}\"{end}") } else { format!("u{cell}{end}") };
        }
    }
    let (mut library, mut rest, mut cell, mut expected) =
        (csv_core::Reader::new(), text.as_bytes(), [0; 256], Vec::new());
    while let (csv_core::ReadFieldResult::Field { .. }, read, written) = library.read_field(rest, &mut cell) {
        expected.push(String::from_utf8(cell[..written].to_vec()).unwrap());
        rest = &rest[read..];
    }
    let chunks = decode(&text, Format::Csv, &["a", "b", "c"]);
    let found = each_row(&chunks, |chunk, row| ["a", "b", "c"].map(|name| chunk.batch.value(row, name).to_string()));
    assert_bad(&chunks, &[]);
    assert!(chunks.len() > 3 && found.concat() == expected[3..]);
    assert_eq!(chunks.iter().map(|chunk| chunk.bytes).sum::<u64>(), text.len() as u64);
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let files = [
        "id,temp\na,1.5\nb,2\n",
        "\u{feff}id,temp\r\na,1.5\r\nb,2",
        "id,temp\ra,1.5\rb,2\r",
        "id;temp\na;1,5\nb;2\n",
        "id\ttemp\na\t1.5\nb\t2\n",
        "id|temp\na|1.5\nb|2\n",
        "sep=;\r\nid;temp\r\na;1.5\r\nb;2\r\n",
        "\nReadings of March\n,\nid,temp\n\na,1.5\n,\n  \nb,2\n\n",
        "Readings,\nid,temp\na,1.5\nb,2\n",
        "id, temp\na , 1.5\n b, 2\n",
        " id ,temp ,\na,1.5,\nb,2,\n",
        "\"id\",\"temp\"\n\"a\",\"1.5\"\n\"b\",\"2\"\n",
    ];
    let utf16 = files[1].encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in files.map(Vec::from).into_iter().chain([utf16]) {
        let chunks = decode(&file, Format::Csv, &[]);
        assert_eq!(events(&chunks), [r#"{"id":"a","temp":1.5}"#, r#"{"id":"b","temp":2}"#], "{}", file.escape_ascii());
        assert_bad(&chunks, &[]);
    }
}

#[test]
fn a_bad_row_costs_only_itself() {
    let file =
        b"a,b\n1,\"x\ny\"\n2\n3,4,5\n6,\"open\n7,\"said \"hi\" twice\"\n8,caf\xe9\n9,ok\n10,\"never closed\n11,last\n";
    let chunks = decode(file, Format::Csv, &["a"]);
    assert_eq!(column(&chunks, "a"), ["1", "9", "11"]);
    assert_eq!(lines(&chunks), [2, 9, 11]);
    let quote = "closing quote";
    assert_bad(&chunks, &[(4, "has 1 cell,"), (5, "has 3 cells"), (6, quote), (7, quote), (8, "UTF-8"), (10, quote)]);
}

#[test]
fn a_point_that_may_group_thousands_is_not_guessed_at() {
    let chunks = decode("a;b\n1,5;1.200\n2;1.200\n1,5;10.0.0.100\n", Format::Csv, &["b"]);
    assert_eq!(column(&chunks, "b"), ["\"10.0.0.100\""]);
    assert_bad(&chunks, &[(2, "`1.200` is ambiguous"), (3, "`1.200` is ambiguous")]);
    assert_eq!(column(&decode("a;b\n1.5;1.200\n\"x;1,2;y\";2\n", Format::Csv, &["b"]), "b"), ["1.2", "2"]);
}

#[cfg(feature = "cli")]
#[test]
fn text_that_meets_a_threshold_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let program = "def stream S; def stream O; def variable most = 5; from S filter n > $most insert into O;";
    std::fs::write(folder.path().join("p.wisdomql"), program).unwrap();
    std::fs::write(folder.path().join("s.csv"), "n,note\n7,x\n\"1,234.50\",y\nn/a,z\n").unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_weir"));
    let output = command.current_dir(&folder).args(["run", "p.wisdomql", "--input", "S=s.csv"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && said.contains("\"1,234.50\" in s.csv, first on line 3"), "{said}");
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    let chunks = decode(",x,x,x_2\n1,2,3,4\n", Format::Csv, &[]);
    assert_eq!(events(&chunks), [r#"{"column_1":1,"x":2,"x_3":3,"x_2":4}"#]);
    assert_eq!(events(&decode("city\nBern\nRome\n", Format::Csv, &[])), [r#"{"city":"Bern"}"#, r#"{"city":"Rome"}"#]);
}

#[test]
fn wanted_fields_match_by_case_stay_text_or_are_absent() {
    let wanted = Wanted { text: vec!["ZIP".into()], any_case: true, ..wanting(&["ZIP", "n", "tmep"]) };
    let chunks = decode_bytes("zip,N,n,temp\n1000,1,2,3\n", Format::Csv, &wanted).unwrap();
    assert_eq!(["ZIP", "n", "tmep"].map(|name| column(&chunks, name).concat()), ["\"1000\"", "2", "null"]);
    assert_eq!(chunks[0].present, ["ZIP", "n"]);
    assert_eq!(chunks[0].sample, ["zip", "N", "n", "temp"]);
}
