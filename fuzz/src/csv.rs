//! The CSV decoder against `csv-core`, and its numbers against the standard library's.

use csv_core::{ReadFieldResult, Reader};
use weir::format::{Format, Wanted};
use weir::operators::data::Cell;

use crate::chunks::{among_copies, decode, shown, wanting};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// Reads the bytes as a whole file, and then as the rows under a known header.
pub fn check(data: &[u8]) {
    decode(data, Format::Csv, &wanting(&NAMES));
    let (file, typed) = ([b"a,b,c\n", &*among_copies(data)].concat(), wanting(&NAMES));
    let textual = Wanted { text: NAMES.map(Into::into).to_vec(), ..typed.clone() };
    let read = |wanted| decode(&file, Format::RawCsv, wanted).expect("the header is sound");
    let ((values, bad), (texts, also_bad)) = (read(&typed), read(&textual));
    assert_eq!((values.len(), &bad), (texts.len(), &also_bad));
    let text_of = |json: &String| serde_json::from_str::<Option<String>>(json).unwrap().unwrap_or_default();
    let texts: Vec<Vec<_>> = texts.iter().map(|row| row.columns.iter().map(text_of).collect()).collect();
    for (row, texts) in values.iter().zip(&texts) {
        assert_eq!(row.columns, texts.iter().map(|text| shown(value_of(text))).collect::<Vec<_>>());
    }
    // The library never rejects a record, and takes a carriage return alone for a line end.
    let lone_return = file.split(|&byte| byte == b'\r').skip(1).any(|after| !after.starts_with(b"\n"));
    if bad.is_empty() && !lone_return {
        let is_filled = |cells: &Vec<String>| !cells.concat().trim_ascii().is_empty();
        let expected: Vec<_> = records(&file).into_iter().skip(1).filter(is_filled).collect();
        assert!(expected.iter().all(|cells| cells.len() >= NAMES.len() && !is_filled(&cells[NAMES.len()..].to_vec())));
        assert!(
            texts.into_iter().filter(is_filled).eq(expected.iter().map(|cells| &cells[..NAMES.len()])),
            "{expected:?}"
        );
    }
}

/// The manual's table of cells.
fn value_of(text: &str) -> Cell<'_> {
    let bare = text.trim_ascii();
    let unsigned = bare.strip_prefix(['-', '+']).unwrap_or(bare).as_bytes();
    let number = match unsigned {
        [b'0', b'0'..=b'9', ..] => None,
        _ if unsigned.iter().all(u8::is_ascii_digit) => {
            bare.parse().ok().filter(|_| !bare.starts_with('+')).map(Cell::Int)
        }
        _ => bare.parse().ok().filter(|float: &f64| float.is_finite()).map(Cell::Float),
    };
    let boolean = || bare.to_ascii_lowercase().parse().ok().map(Cell::Bool);
    number.or_else(boolean).unwrap_or(if text.is_empty() { Cell::Null } else { Cell::Str(text) })
}

fn records(mut unread: &[u8]) -> Vec<Vec<String>> {
    let (mut reader, mut cell, mut length) = (Reader::new(), vec![0; unread.len() + 1], 0);
    let (mut records, mut record) = (Vec::new(), Vec::new());
    loop {
        let (result, read, written) = reader.read_field(unread, &mut cell[length..]);
        (unread, length) = (&unread[read..], length + written);
        match result {
            ReadFieldResult::End => return records,
            ReadFieldResult::Field { record_end } => {
                record.push(String::from_utf8(cell[..std::mem::take(&mut length)].to_vec()).expect("weir read it"));
                records.extend(record_end.then(|| std::mem::take(&mut record)));
            }
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
        }
    }
}
