//! What all text formats share: names, compression, limits and pipes.

use std::io::Write;
use std::path::Path;

use weir::format::{Format, LONGEST_RECORD, Reader};
use weir::operators::data::Shape;

use super::{assert_bad, batch, column, decode, events, lines, read, wanting, write};

#[test]
fn the_extension_names_the_format() {
    assert_eq!(Format::from_path(Path::new("a.b/Ticks.CSV.GZ")), Some(Format::Csv));
    assert_eq!(Format::from_path(Path::new("x.ndjson.zst")), Some(Format::JsonLines));
    assert_eq!(Format::from_path(Path::new("x.gz")), None);
    assert!("xml".parse::<Format>().unwrap_err().contains("jsonl"));
}

#[test]
fn what_is_written_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let rows =
        [r#"{"a":1,"b":"x,\"y\"\n\tz"}"#, r#"{"a":2.0,"c":true}"#, r#"{"b":"=1+1","c":false}"#, r#"{"b":"'=A1"}"#];
    for name in ["o.csv", "o.tsv", "o.jsonl", "o.json", "o.csv.gz", "o.tsv.zst", "o.jsonl.gz"] {
        let path = folder.path().join(name);
        write(&path, &batch(&rows.join("\n"), &[]), &Shape::open(), 1);
        let chunks = read(&path, &[]);
        assert_eq!(events(&chunks), rows, "{name}");
        assert_eq!(chunks.iter().map(|chunk| chunk.bytes).sum::<u64>(), path.metadata().unwrap().len(), "{name}");
    }
}

#[test]
fn a_compressed_file_that_is_cut_short_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for path in ["o.jsonl.gz", "o.jsonl.zst"].map(|name| folder.path().join(name)) {
        write(&path, &batch("{\"a\":1}", &[]), &Shape::open(), 1);
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
        assert!(Reader::open(&path, Format::JsonLines, wanting(&[])).unwrap().any(|job| job.is_err()), "{path:?}");
    }
}

#[test]
fn a_record_over_the_limit_is_one_bad_row() {
    let long = "x".repeat(LONGEST_RECORD + 500_000);
    let chunks = decode(format!("first\r\n{long}\nlast"), Format::Lines, &["line"]);
    assert_eq!((column(&chunks, "line"), lines(&chunks)), (vec!["\"first\"".into(), "\"last\"".into()], vec![1, 3]));
    assert_bad(&chunks, &[(2, "limit of 16 MiB")]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_gives_records_as_they_arrive() {
    use std::os::fd::AsRawFd;
    let (output, mut input) = std::io::pipe().unwrap();
    let path = format!("/dev/fd/{}", output.as_raw_fd());
    let reader = Reader::open(Path::new(&path), Format::Csv, wanting(&[])).unwrap();
    assert!(reader.is_pipe());
    let mut rows = reader.flat_map(|job| events(&[job.unwrap()()]));
    input.write_all(b"a,b\n1,2\n3,\"x\n").unwrap();
    assert_eq!(rows.next().unwrap(), r#"{"a":1,"b":2}"#);
    input.write_all(b"y\"\n").unwrap();
    assert_eq!(rows.next().unwrap(), r#"{"a":3,"b":"x\ny"}"#);
    drop(input);
    assert_eq!(rows.next(), None);
}
