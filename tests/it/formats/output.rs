//! Writing.

use std::fs;

use weir::format::{Format, Writer, encode};
use weir::operators::data::{Batch, Column, Shape};

use super::{batch, decode, write};

const GROWING: &str = "{\"a\":1}\n{\"a\":null}\n{\"c\":\"x,\\ny\",\"a\":2}\n{\"b\":[1,2],\"c\":0.5}";

#[test]
fn the_header_has_every_field_however_the_rows_are_batched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o.csv");
    let mut rows = batch(GROWING, &[]);
    for step in 1..=4 {
        write(&path, &rows, &Shape::open(), step);
        assert_eq!(fs::read_to_string(&path).unwrap(), "a,c,b\n1,,\n\"\",,\n2,\"x,\ny\",\n,0.5,\"[1,2]\"\n");
    }
    rows.set(&"n".into(), Column::Int(vec![5, 6, 7, 8].into()));
    for step in 1..=4 {
        write(&path, &rows, &Shape::open().with(["n".into()]), step);
        assert_eq!(fs::read_to_string(&path).unwrap(), "a,n,c,b\n1,5,,\n,6,,\n2,7,\"x,\ny\",\n,8,0.5,\"[1,2]\"\n");
    }
}

#[test]
fn records_give_the_same_table_by_column_as_by_row() {
    let folder = tempfile::tempdir().unwrap();
    let (path, shape) = (folder.path().join("o.csv"), Shape::open().with(["n".into(), "a".into()]));
    let parts = ["a,b\n1,x\n2,\n3,\"y,z\"\n", "a,b\n4,0.5\n5,true\n"]
        .map(|text| decode(text, Format::Csv, &[]).remove(1).batch);
    let mut rows = Batch::concat(parts.into()).take(&[4, 0, 3, 2, 1]);
    rows.set(&"a".into(), Column::Same(9.into()));
    let objects: Vec<_> = (0..rows.len()).map(|row| rows.row(row).rest).collect();
    for rest in [rows.rest.clone(), Some(objects.into())] {
        write(&path, &Batch { rest, ..rows.clone() }, &shape, 5);
        assert_eq!(fs::read_to_string(&path).unwrap(), "a,b,n\n9,true,\n9,x,\n9,0.5,\n9,\"y,z\",\n9,,\n");
    }
}

#[test]
fn compressed_bytes_do_not_depend_on_batching() {
    let folder = tempfile::tempdir().unwrap();
    let rows = batch(&(0..9000).map(|n| format!("{{\"n\":{},\"t\":\"some text\"}}\n", n * n)).collect::<String>(), &[]);
    for path in ["o.jsonl.gz", "o.csv.zst"].map(|name| folder.path().join(name)) {
        let [few, many] = [7, 5000].map(|step| (write(&path, &rows, &Shape::open(), step), fs::read(&path).unwrap()));
        assert!(few == many, "{path:?}");
    }
}

#[test]
fn an_output_without_rows_is_still_valid() {
    let folder = tempfile::tempdir().unwrap();
    for (name, expected) in [("o.csv", "a,b\n"), ("o.json", "[]\n"), ("o.jsonl", "")] {
        let path = folder.path().join(name);
        write(&path, &batch("{}", &[]).slice(0..0), &Shape::closed(["a".into(), "b".into()]), 1);
        assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    }
}

#[test]
fn only_text_that_a_spreadsheet_would_run_is_guarded() {
    let folder = tempfile::tempdir().unwrap();
    let texts = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "-", "+1 (555) 0100", "@name", "--flag"];
    let rows = batch(&texts.map(|text| format!("{{\"t\":\"{text}\"}}\n")).concat(), &[]);
    let written = |name: &str| {
        write(&folder.path().join(name), &rows, &Shape::open(), 8);
        fs::read_to_string(folder.path().join(name)).unwrap()
    };
    assert_eq!(
        written("o.csv"),
        "t\n\"'=1+1\"\n\"'@SUM(A1)\"\n\"'-2+3\"\n\"'+cmd|x\"\n-\n+1 (555) 0100\n@name\n--flag\n"
    );
    assert_eq!(written("o.csv-raw"), format!("t\n{}\n", texts.join("\n")));
}

#[test]
fn an_unfinished_output_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o.jsonl");
    fs::write(&path, "old").unwrap();
    let mut writer = Writer::create(&path, Format::JsonLines, &Shape::open()).unwrap();
    writer.write(encode(Format::JsonLines, &batch(GROWING, &[]), &Shape::open())).unwrap();
    drop(writer);
    assert_eq!((fs::read_to_string(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), ("old".into(), 1));
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_a_private_file_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (link, file) = (folder.path().join("link.jsonl"), folder.path().join("file"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("file", &link).unwrap();
    write(&link, &batch("{\"a\":1}", &[]), &Shape::open(), 1);
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"a\":1}\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_refuses_rows_that_its_header_lacks() {
    use std::os::fd::AsRawFd;
    for step in 1..=4 {
        let (folder, (output, input)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
        let path = folder.path().join("o.csv");
        std::os::unix::fs::symlink(format!("/dev/fd/{}", input.as_raw_fd()), &path).unwrap();
        let refused = write(&path, &batch(GROWING, &[]), &Shape::open(), step);
        drop(input);
        assert_eq!(std::io::read_to_string(output).unwrap(), "a\n1\n\"\"\n");
        let named: Vec<_> = refused.iter().map(|refused| refused.cause.split('`').nth(1).unwrap()).collect();
        assert_eq!(named, ["c", "b"]);
    }
}
