//! What holds for the chunks of any decoder.

use weir::format::{Chunk, Format, Wanted, decode_bytes};
use weir::operators::data::{Cell, Json, Needs, Value, descend};

/// A row that a decoder gave.
#[derive(Debug, PartialEq)]
pub struct Row {
    /// The line on which it starts.
    pub line: u64,
    /// The wanted fields, as JSON.
    pub columns: Vec<String>,
    /// The whole record, as JSON.
    pub record: String,
}

/// A cell as JSON, which tells `1` from `1.0`.
pub fn shown(cell: Cell<'_>) -> String {
    Json(cell).to_string()
}

/// Asks for whole records, and these fields as columns.
pub fn wanting(fields: &[&str]) -> Wanted {
    Wanted { needs: Needs { fields: fields.iter().map(|&name| name.into()).collect(), all: true }, ..Wanted::default() }
}

/// Half of all inputs, between copies of their first line. The fastest paths start only after many lines that are alike.
pub fn among_copies(data: &[u8]) -> Vec<u8> {
    const COPIES: usize = 36;
    let first = data.split_inclusive(|&byte| byte == b'\n').next().filter(|_| data.len() % 2 == 1).unwrap_or_default();
    [&first.repeat(COPIES), data, &first.repeat(COPIES)].concat()
}

/// The rows of an input and the lines of its bad records, unless it is refused whole.
///
/// It checks that lines never go back, that a column holds what its row's record does, and that the columns are the same
/// when no records are asked for.
pub fn decode(data: &[u8], format: Format, wanted: &Wanted) -> Option<(Vec<Row>, Vec<u64>)> {
    let chunks = decode_bytes(data, format, wanted).ok()?;
    let (whole, bad) = (rows(&chunks, wanted), bad_lines(&chunks));
    assert!(whole.is_sorted_by_key(|row| row.line) && bad.is_sorted());
    let narrow = Wanted { needs: Needs { all: false, ..wanted.needs.clone() }, ..wanted.clone() };
    let chunks = decode_bytes(data, format, &narrow).expect("it was read with its records");
    let columns = |rows: &[Row]| rows.iter().map(|row| (row.line, row.columns.clone())).collect::<Vec<_>>();
    assert_eq!((columns(&rows(&chunks, &narrow)), bad_lines(&chunks)), (columns(&whole), bad.clone()));
    Some((whole, bad))
}

fn rows(chunks: &[Chunk], wanted: &Wanted) -> Vec<Row> {
    let row = |Chunk { batch, lines, .. }: &Chunk, row| {
        let names = &wanted.needs.fields;
        let columns: Vec<_> = names.iter().map(|name| shown(batch.column(name).cell(row))).collect();
        let record = batch.rest.as_ref().map_or(Value::Null, |rest| rest.object(row));
        if wanted.needs.all {
            assert_eq!(columns, names.iter().map(|name| shown(descend(record.cell(), name))).collect::<Vec<_>>());
        }
        Row { line: lines.get(row), columns, record: shown(record.cell()) }
    };
    chunks.iter().flat_map(|chunk| (0..chunk.batch.len()).map(move |index| row(chunk, index))).collect()
}

fn bad_lines(chunks: &[Chunk]) -> Vec<u64> {
    assert!(chunks.iter().all(|chunk| chunk.bad.iter().all(|bad| bad.before <= chunk.batch.len())));
    chunks.iter().flat_map(|chunk| &chunk.bad).map(|bad| bad.line).collect()
}

/// A capture gives sound chunks.
pub fn pcap(data: &[u8]) {
    decode(data, Format::Pcap, &wanting(&["timestamp", "src_ip", "dst_port", "syn", "app_protocol", "data"]));
}
