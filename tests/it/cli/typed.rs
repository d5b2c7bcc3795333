//! Files that are read into the typed columns and the tables of SQL.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use parquet::arrow::ArrowWriter;

use super::{Ended, Folder};

/// Copies a CSV file with the one column `x` of a type.
fn copy(ty: &str, cells: &[&str]) -> Ended {
    let script = format!("CREATE STREAM r (x {ty}); SELECT STREAM * FROM r;");
    Folder::with(&[("p.sql", &script), ("r.csv", &format!("x\n{}\n", cells.join("\n")))]).run("p.sql --input r=r.csv")
}

/// The values of a column of the results.
fn column(ended: &Ended, name: &str) -> Vec<String> {
    let rows = ended.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    rows.map(|row| row["result"][name].as_str().unwrap_or("null").into()).collect()
}

#[test]
fn a_time_in_another_unit_or_order_is_rejected_with_its_cause() {
    let causes = ["spreadsheet's day number", "looks like epoch seconds", "--dates day-first"];
    let times =
        copy("TIMESTAMP", &["45939.37", "1760000000.5", "09/10/2025 08:53", "2025-10-09 8:53"]).expect(1, &causes);
    assert_eq!(column(&times, "X"), ["2025-10-09 08:53:00"]);
    let dates = copy("DATE", &["45939", "20251009", "1760000000000"]).expect(1, &["`45939` looks like a day number"]);
    assert_eq!(column(&dates, "X"), ["2025-10-09"; 2]);
    let hours = copy("TIME", &["085320", "8:53", "1:02 PM"]).expect(1, &["such as 07:08:09"]);
    assert_eq!(column(&hours, "X"), ["08:53:00", "13:02:00"]);
    copy("DOUBLE", &["NaN"]).expect(1, &["a finite number"]);
}

#[test]
fn a_table_without_a_time_is_filled_before_any_stream() {
    let script =
        "CREATE STREAM r (k INT); CREATE TABLE t (k INT, v VARCHAR); SELECT STREAM v FROM r LEFT JOIN t USING (k);";
    let folder = Folder::with(&[
        ("p.sql", script),
        ("r.csv", "ts,k\n5,1\n9,1\n"),
        ("plain.csv", "k,v\n1,a\n"),
        ("plain.jsonl", r#"{"k":1,"v":"a"}"#),
        ("timed.csv", "ts,k,v\n7,1,a\n"),
    ]);
    let joined = |flags| column(&folder.run(&format!("p.sql --input r=r.csv {flags}")).expect(0, &[]), "V");
    for flags in [
        "--input t=plain.csv",
        "--input t=plain.csv --time r=ts",
        "--input t=plain.csv --time ts",
        "--input t=plain.jsonl --time ts",
    ] {
        assert_eq!(joined(flags), ["a", "a"], "{flags}");
    }
    assert_eq!(joined("--input t=timed.csv --time ts"), ["null", "a"]);
}

#[test]
fn bytes_of_parquet_stay_bytes_even_if_they_are_text() {
    let folder = Folder::with(&[("p.sql", "CREATE STREAM r (b VARBINARY); SELECT STREAM * FROM r;")]);
    let bytes: ArrayRef =
        Arc::new(BinaryArray::from_opt_vec(vec![Some(b"\x01\x02"), Some(b"12"), None, Some(b"\xff")]));
    let table = RecordBatch::try_from_iter([("b", bytes)]).unwrap();
    let file = std::fs::File::create(folder.path().join("r.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, table.schema(), None).unwrap();
    writer.write(&table).and_then(|()| writer.close()).unwrap();
    assert_eq!(column(&folder.run("p.sql --input r=r.parquet").expect(0, &[]), "B"), ["0102", "3132", "null", "ff"]);
}

#[test]
fn a_title_may_have_several_cells() {
    for title in ["Report for Oct 9, 2025\n", "Site,Plant 4,\n\nShift,night,\n", "\u{feff}\u{feff}"] {
        let file = format!("{title}ts,dev,temp\n1,a,20\n");
        let folder =
            Folder::with(&[("p.sql", "CREATE STREAM r (dev VARCHAR); SELECT STREAM * FROM r;"), ("r.csv", &file)]);
        assert_eq!(column(&folder.run("p.sql --input r=r.csv --time ts").expect(0, &[]), "DEV"), ["a"], "{title}");
    }
}

#[test]
fn a_row_that_happens_to_hold_a_name_is_no_header() {
    let folder = Folder::with(&[
        ("p.sql", "CREATE STREAM r (dev VARCHAR); SELECT STREAM * FROM r;"),
        ("r.csv", "name,kind\na,x\nb,dev\nc,y\n"),
    ]);
    assert_eq!(column(&folder.run("p.sql --input r=r.csv").expect(0, &["has the field `DEV`"]), "DEV"), ["null"; 3]);
}

#[test]
fn epoch_seconds_among_milliseconds_are_reported() {
    let file = "ts,x\n1760000000000,1\n1760000001,2\n1760000002000,3\n";
    let folder = Folder::with(&[("p.sql", "CREATE STREAM r (x INT); SELECT STREAM * FROM r;"), ("r.csv", file)]);
    folder.run("p.sql --input r=r.csv --time ts").expect(0, &["r.csv, line 3: the time 1760000001 is in 1970"]);
}
