//! Parquet, in both directions.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use weir::format::{Format, Wanted, decode_bytes};
use weir::operators::data::Shape;

use super::{batch, column, decode, events, lines, read, write};

/// Written by DuckDB: a row with a value of each type, and a row of nulls.
const TYPES: &[u8] = include_bytes!("types.parquet");

#[test]
fn every_type_has_a_value() {
    let chunks = decode(TYPES, Format::Parquet, &["place.lat", "tags[1]", "nothing"]);
    let expected = concat!(
        r#"{"small":-3,"unsigned":18446744073709551615,"single":0.1,"price":12.34,"wide":12345678901234567890123,"#,
        r#""flag":true,"text":"é","stamp":1704164645678,"day":"2024-01-02","hour":"03:04:05","#,
        r#""id":"00112233-4455-6677-8899-aabbccddeeff","blob":"ff00","tags":["a",null],"place":{"lat":1.5},"counts":{"k":1}}"#,
    );
    assert_eq!(events(&chunks), [expected, "{}"]);
    assert_eq!(column(&chunks, "place.lat"), ["1.5", "null"]);
    assert_eq!(chunks[1].present, ["place.lat"]);
    assert!(chunks[0].sample.contains(&"place.lat".into()));
}

#[test]
fn row_groups_are_read_in_order_and_large_ones_in_slices() {
    let rows = 400_000;
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(1..=rows));
    let words: ArrayRef = Arc::new(StringArray::from_iter_values((1..=rows).map(|n| ["even", "odd"][n as usize % 2])));
    let table = RecordBatch::try_from_iter([("n", numbers), ("word", words)]).unwrap();
    for (group, longest) in [(45_000, 45_000..=45_000), (350_000, 1..=40_000)] {
        let groups = WriterProperties::builder().set_max_row_group_row_count(Some(group)).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), table.schema(), Some(groups)).unwrap();
        writer.write(&table).unwrap();
        let file = writer.into_inner().unwrap();
        let chunks = decode(&file, Format::Parquet, &["n", "word"]);
        assert!(longest.contains(&chunks.iter().map(|chunk| chunk.batch.len()).max().unwrap()));
        assert!(column(&chunks, "n").into_iter().eq(lines(&chunks).iter().map(u64::to_string)));
        assert_eq!(column(&chunks, "word")[rows as usize - 2..], ["\"odd\"", "\"even\""]);
        assert_eq!(chunks.iter().map(|chunk| chunk.bytes).sum::<u64>(), file.len() as u64);
        let counted = decode_bytes(file, Format::Parquet, &Wanted::default()).unwrap();
        assert_eq!(lines(&counted).len(), rows as usize);
    }
}

#[test]
fn a_damaged_file_is_an_error_or_bad_rows() {
    assert!(decode_bytes(&TYPES[..TYPES.len() - 9], Format::Parquet, &Wanted::all()).is_err());
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let mut file = TYPES.to_vec();
        file[rng.usize(..TYPES.len())] = rng.u8(..);
        let chunks = decode_bytes(file, Format::Parquet, &Wanted::all()).unwrap_or_default();
        assert!(events(&chunks).len() <= 2);
    }
}

#[test]
fn the_schema_holds_whatever_turns_up_however_the_rows_are_batched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o.parquet");
    let last = r#"{"late":true,"n":0.5,"mixed":"x","in":{"b":[1,null]},"id":123456789012345678901}"#;
    let rows = batch(&format!("{}{last}", "{\"n\":1,\"mixed\":2,\"in\":{\"a\":3}}\n".repeat(2500)), &[]);
    let [few, many] = [7, 5000].map(|step| (write(&path, &rows, &Shape::open(), step), std::fs::read(&path).unwrap()));
    assert!(few == many);
    let expected = [
        r#"{"n":1.0,"mixed":"2","in":{"a":3,"b":null}}"#,
        r#"{"n":0.5,"mixed":"x","in":{"a":null,"b":[1,null]},"late":true,"id":"123456789012345678901"}"#,
    ];
    assert_eq!(events(&read(&path, &[]))[2499..], expected);
    write(&path, &rows.slice(0..0), &Shape::open(), 1);
    assert_eq!(events(&read(&path, &[])), [""; 0]);
}
