//! Files that are followed, and files that are read once.

use super::*;

const FOLLOWED: &str = "@source(type='file', path='in.log', format='jsonl')";

fn rename(site: &Site, from: &str, to: &str) {
    std::fs::rename(site.path(from), site.path(to)).unwrap();
}

/// Dates a file's last write, as if its generations had been written some seconds apart.
fn written_in(site: &Site, name: &str, seconds: u64) {
    let time = std::time::SystemTime::now() + std::time::Duration::from_secs(seconds);
    std::fs::File::open(site.path(name)).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_file_is_followed_through_rotation_and_truncation() {
    let site = site(&relay(FOLLOWED, ""));
    let server = start(&site, 0);
    await_state(&server, "app", "in.log: No such file");
    append(&site, "in.log", "{\"n\":0}\nnot json\n{\"n\"");
    await_state(&server, "app", "the last 4 bytes");
    append(&site, "in.log", ":1}\n");
    rename(&site, "in.log", "in.log.1");
    site.write("in.log", "");
    append(&site, "in.log.1", &numbered_lines(2..3));
    await_events(&server, "Out", 3);
    append(&site, "in.log", &numbered_lines(3..5));
    await_events(&server, "Out", 5);
    site.write("in.log", &numbered_lines(5..9));
    await_events(&server, "Out", 9);
    site.write("in.log", "{\"n\":9}");
    await_events(&server, "Out", 10);
    append(&site, "in.log", "\n{\"n\":10}\n");
    assert_eq!(await_events(&server, "Out", 11), numbered(0..11));
    assert_eq!(server.column("_errors", "text"), json!(["not json"]));
    assert_eq!(site.replay(&server.get("/v1/log").text, &["Out", "_errors"])[0], server.events("Out"));
}

#[test]
fn rotations_while_the_server_is_down_lose_nothing() {
    let site = site(&relay(FOLLOWED, ""));
    site.write("in.log", &numbered_lines(0..2));
    await_events(&start(&site, 0), "Out", 2);
    append(&site, "in.log", &numbered_lines(2..4));
    rename(&site, "in.log", "in.log.2");
    site.write("in.log.1", &numbered_lines(4..6));
    written_in(&site, "in.log.1", 1);
    site.write("in.log", &numbered_lines(6..8));
    written_in(&site, "in.log", 2);
    await_events(&start(&site, 1), "Out", 8);
    append(&site, "in.log", &numbered_lines(8..10));
    std::fs::copy(site.path("in.log"), site.path("in.log-20270102")).unwrap();
    written_in(&site, "in.log-20270102", 60);
    site.write("in.log", &numbered_lines(10..12));
    assert_eq!(await_events(&start(&site, 2), "Out", 12), numbered(0..12));
}

#[test]
fn a_followed_csv_keeps_its_header_its_quotes_and_its_declared_types() {
    let site = site(&relay("@source(type='file.csv', path='in.csv', id='string', x='double')", ""));
    site.write("in.csv", "\u{feff}id;x;other\n007;1;a\n\"two\n");
    await_events(&start(&site, 0), "Out", 1);
    append(&site, "in.csv", "lines\";2.5;b\nbad;x;c\nlast;3;d");
    let server = start(&site, 1);
    await_events(&server, "Out", 2);
    rename(&site, "in.csv", "old");
    site.write("in.csv", "x,id\n4,new\n");
    let expected = json!([{"id": "007", "x": 1.0}, {"id": "two\nlines", "x": 2.5}, {"id": "last", "x": 3.0}, {"id": "new", "x": 4.0}]);
    assert_eq!(await_events(&server, "Out", 4), expected);
    assert!(await_events(&server, "_errors", 1)[0]["cause"].as_str().unwrap().contains("`x` is declared as"));
}

#[test]
fn a_line_over_the_limit_is_rejected_and_the_next_is_read() {
    let site = site(&relay("@source(type='file.lines', path='in.log')", ""));
    site.write("in.log", &format!("first\n{}\nlast\n", "x".repeat(17 << 20)));
    let server = start(&site, 0);
    assert_eq!(await_events(&server, "Out", 2), json!([{"line": "first"}, {"line": "last"}]));
    assert!(server.column("_errors", "cause")[0].as_str().unwrap().contains("longer than 16 MiB"));
}

#[test]
fn a_compressed_file_is_read_once_across_crashes() {
    const ROWS: u64 = 6000;
    let site = site(
        "@source(type='file', path='in.jsonl.gz') def stream In; def stream Out; from In select n insert into Out;",
    );
    let mut file =
        flate2::write::GzEncoder::new(std::fs::File::create(site.path("in.jsonl.gz")).unwrap(), Default::default());
    (0..ROWS).for_each(|n| writeln!(file, "{}", json!({ "n": n, "padding": " ".repeat(300) })).unwrap());
    file.finish().unwrap();
    await_events(&start(&site, 0), "Out", 1);
    await_state(&start(&site, 1), "app", "finished");
    let server = start(&site, 2);
    assert_eq!(await_state(&server, "app", "finished")["rows"], 0);
    assert_eq!(Value::from(server.events("Out")), numbered(0..ROWS));
}

#[test]
fn a_foreign_stream_is_read_only_while_a_pump_is_started() {
    let site = Site::new();
    site.write("in.csv", "1,01\n");
    let server = site.serve(&["--allow-folder", "."]);
    sql(
        &server,
        "CREATE FOREIGN STREAM src (n INT, code VARCHAR(4)) SERVER FILE_SERVER OPTIONS (PATH 'in.csv');
        CREATE FOREIGN STREAM dst (n INT, code VARCHAR(4)) SERVER FILE_SERVER OPTIONS (PATH 'out.csv');
        CREATE PUMP p AS INSERT INTO dst SELECT STREAM n * 2, code FROM src;",
    );
    await_state(&server, "PUBLIC", "no pump");
    sql(&server, "ALTER PUMP p START");
    await_lines(&site, "out.csv", 2);
    sql(&server, "ALTER PUMP p STOP");
    append(&site, "in.csv", "2,02\n");
    await_state(&server, "PUBLIC", "no pump");
    sql(&server, "ALTER PUMP p START");
    assert_eq!(await_lines(&site, "out.csv", 3), "N,CODE\n2,01\n4,02\n");
}

#[test]
fn a_late_write_does_not_make_a_generation_be_read_again() {
    let site = site(&relay(FOLLOWED, ""));
    site.write("in.log", &numbered_lines(0..1));
    let server = start(&site, 0);
    await_events(&server, "Out", 1);
    rename(&site, "in.log", "in.log.2");
    site.write("in.log", &numbered_lines(1..2));
    await_events(&server, "Out", 2);
    written_in(&site, "in.log.2", 5);
    rename(&site, "in.log", "in.log.1");
    site.write("in.log", &numbered_lines(2..3));
    assert_eq!(await_events(&server, "Out", 3), numbered(0..3));
}

#[test]
fn a_followed_table_is_read_at_once_or_says_why_not() {
    let site = site(&relay("@source(type='file', path='in.csv')", ""));
    let server = start(&site, 0);
    for (bytes, cause) in [(&b"\xff\xfen\0\n\0"[..], "UTF-16"), (b"n\r1\r", "CR alone")] {
        std::fs::write(site.path("in.csv"), bytes).unwrap();
        await_state(&server, "app", cause);
    }
    site.write("in.csv", "name\nann\n");
    assert_eq!(await_events(&server, "Out", 1), json!([{"name": "ann"}]));
    std::fs::copy(site.path("in.csv"), site.path("in.csv.1")).unwrap();
    site.write("in.csv", "bob\neve\n");
    await_state(&server, "app", "needs its header");
    assert_eq!(server.events("Out").len(), 1);
}
