//! The Postgres port: with a small client of our own, and with psql and psycopg where they are installed.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Buf, BytesMut};
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::extendedquery::{Bind, Execute, Parse, Sync};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{Authentication, Password, SecretKey, Startup};
use pgwire::messages::{DecodeContext, Message, PgWireBackendMessage as Backend};
use serde_json::json;

use super::rig::{Served, Site, WEIR};

pub struct Sql {
    socket: TcpStream,
    unread: BytesMut,
    key: Option<(i32, SecretKey)>,
}

fn address(server: &Served) -> &str {
    server.started["postgres"].as_str().unwrap()
}

impl Sql {
    fn dial(server: &Served) -> Sql {
        Sql { socket: TcpStream::connect(address(server)).unwrap(), unread: BytesMut::new(), key: None }
    }

    pub fn connect(server: &Served, password: &str) -> Result<Sql, String> {
        let (mut sql, mut startup) = (Sql::dial(server), Startup::new());
        startup.parameters.insert("user".into(), "tester".into());
        sql.send(&startup);
        loop {
            match sql.receive() {
                Backend::Authentication(Authentication::CleartextPassword) => sql.send(&Password::new(password.into())),
                Backend::BackendKeyData(key) => sql.key = Some((key.pid, key.secret_key)),
                Backend::ErrorResponse(error) => return Err(format!("{:?}", error.fields)),
                Backend::ReadyForQuery(_) => return Ok(sql),
                _ => {}
            }
        }
    }

    fn send(&mut self, message: &impl Message) {
        let mut bytes = BytesMut::new();
        message.encode(&mut bytes).unwrap();
        self.socket.write_all(&bytes).unwrap();
    }

    fn receive(&mut self) -> Backend {
        loop {
            if let Some(message) = Backend::decode(&mut self.unread, &DecodeContext::default()).unwrap() {
                return message;
            }
            let mut buffer = [0; 4096];
            let count = self.socket.read(&mut buffer).unwrap();
            assert!(count > 0, "the server hung up");
            self.unread.extend_from_slice(&buffer[..count]);
        }
    }

    /// The next row, with `|` between its cells, or the code of an error; none when the server is ready again.
    pub fn next(&mut self) -> Option<String> {
        loop {
            match self.receive() {
                Backend::DataRow(mut row) => {
                    let mut cell = || match row.data.get_i32() {
                        -1 => "NULL".into(),
                        length => String::from_utf8(row.data.split_to(length as usize).into()).unwrap(),
                    };
                    return Some((0..row.field_count).map(|_| cell()).collect::<Vec<_>>().join("|"));
                }
                Backend::ErrorResponse(error) => {
                    return error.fields.into_iter().find(|(kind, _)| *kind == b'C').map(|(_, code)| code);
                }
                Backend::ReadyForQuery(_) => return None,
                _ => {}
            }
        }
    }

    pub fn rest(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.next()).collect()
    }

    /// Starts a streaming query.
    pub fn watch(&mut self, text: &str) {
        self.send(&Query::new(text.into()));
        assert!(matches!(self.receive(), Backend::RowDescription(_)));
    }

    pub fn query(&mut self, text: &str) -> Vec<String> {
        self.send(&Query::new(text.into()));
        self.rest()
    }
}

#[test]
fn connections_keep_their_own_variables_and_definitions_outlive_a_crash() {
    let site = Site::new();
    let server = site.serve(&[]);
    let [mut one, mut two] = [(); 2].map(|()| Sql::connect(&server, "").unwrap());
    assert_eq!(one.query("ALTER SESSION SET v = '1'; VALUES ($(v AS INT) + 1, TRUE)"), ["2|t"]);
    assert_eq!(two.query("VALUES $(v)"), ["NULL"]);
    assert_eq!(
        one.query("CREATE TABLE t (n INT); INSERT INTO t VALUES ($(v AS INT)); SELECT nope FROM t; VALUES 5"),
        ["42000"]
    );
    drop(server);
    let server = site.serve(&[]);
    assert_eq!(Sql::connect(&server, "").unwrap().query("SELECT n, $(v) FROM t"), ["1|NULL"]);
}

#[test]
fn a_streaming_query_runs_until_it_is_cancelled() {
    let site = Site::new();
    let server = site.serve(&[]);
    let mut sql = Sql::connect(&server, "").unwrap();
    assert!(sql.query("CREATE SCHEMA s; SET SCHEMA 's'; CREATE STREAM r (n INT, word VARCHAR(9))").is_empty());
    sql.watch("SELECT STREAM n * 2, word FROM r WHERE n > 1");
    server.client.send("S.R", json!([{"n": 1}, {"n": 2, "word": "a"}, {"n": 3}]));
    assert_eq!([sql.next().unwrap(), sql.next().unwrap()], ["4|a", "6|NULL"]);
    let (process, secret) = sql.key.take().unwrap();
    Sql::dial(&server).send(&CancelRequest::new(process, secret));
    assert_eq!(sql.rest(), ["57014"]);
    assert_eq!(sql.query("VALUES 'again'"), ["again"]);
}

#[test]
fn a_streaming_query_ends_when_its_stream_is_dropped() {
    let site = Site::new();
    let server = site.serve(&[]);
    let [mut sql, mut other] = [(); 2].map(|()| Sql::connect(&server, "").unwrap());
    sql.query("CREATE STREAM r (n INT)");
    sql.watch("SELECT STREAM n FROM r");
    other.query("INSERT INTO r VALUES (1)");
    assert_eq!(sql.next().unwrap(), "1");
    other.query("INSERT INTO r VALUES (2); DROP STREAM r CASCADE");
    assert_eq!(sql.rest(), ["2", "42P01"]);
    assert_eq!(sql.query("VALUES 'again'"), ["again"]);
}

#[test]
fn parameters_stay_values_and_the_token_is_the_password() {
    let site = Site::new();
    let mut command = site.command(WEIR);
    command.env("WEIR_TOKEN", "a-long-enough-secret");
    let server = site.try_serve(command, &[]).unwrap();
    assert!(Sql::connect(&server, "guess").err().unwrap().contains("28P01"));
    let mut sql = Sql::connect(&server, "a-long-enough-secret").unwrap();
    sql.send(&Parse::new(None, "VALUES ($1, CAST($2 AS INT) + 1)".into(), vec![0, 21]));
    sql.send(&Bind::new(None, None, vec![0, 1], vec![Some("'); DROP".into()), Some(vec![1, 0].into())], Vec::new()));
    sql.send(&Execute::new(None, 0));
    sql.send(&Execute::new(Some("none".into()), 0));
    sql.send(&Execute::new(Some("skipped".into()), 0));
    sql.send(&Sync::new());
    assert_eq!(sql.rest(), ["'); DROP|257", "34000"]);
}

#[test]
fn an_error_before_a_statement_runs_fails_its_transaction_too() {
    let site = Site::new();
    let server = site.serve(&[]);
    let mut sql = Sql::connect(&server, "").unwrap();
    sql.query("CREATE STREAM a (x INT); CREATE STREAM b (x INT);
        CREATE PUMP p OPTIONS (m '1') AS INSERT INTO b SELECT STREAM x FROM a WHERE x > $(m); BEGIN; ALTER PUMP p SET m = '2'");
    sql.send(&Parse::new(None, "VALUES ($1)".into(), vec![23]));
    sql.send(&Bind::new(None, None, Vec::new(), vec![Some("no number".into())], Vec::new()));
    sql.send(&Sync::new());
    assert_eq!(sql.rest(), ["22P03"]);
    assert_eq!(sql.query(r#"COMMIT; SELECT "value" FROM SYS_BOOT.MGMT.PUMP_OPTIONS"#), ["1"]);
}

#[test]
#[ignore = "needs psql, and psycopg for the Python in WEIR_TEST_PYTHON"]
fn psql_runs_a_script_and_psycopg_streams() {
    let site = Site::new();
    let server = site.serve(&[]);
    let (url, root) = (format!("postgresql://tester@{}/weir", address(&server)), env!("CARGO_MANIFEST_DIR"));
    let run = |program: &str, arguments: &[&str]| {
        let output = site.command(program).args(arguments).arg(&url).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let script = "create schema dam; set schema 'DAM'; values $(unset); alter session set mark = '7'; values $(mark as int);
        create stream readings (cm int); create stream floods (cm int);
        create pump watch options (mark '12') as insert into floods select stream * from readings where cm > $(mark as int);
        alter pump dam.* start; alter pump watch set mark = '9'; select * from SYS_BOOT.MGMT.PUMP_OPTIONS;
        copy (values ('a', null)) to stdout;";
    site.write("script.sql", script);
    let printed = run("psql", &["-XqAt", "-v", "ON_ERROR_STOP=1", "-f", "script.sql"]);
    assert_eq!(printed, "\n7\nLOCALDB|DAM|WATCH|MARK|9\na\t\\N\n");
    run(&std::env::var("WEIR_TEST_PYTHON").unwrap(), &[&format!("{root}/tests/psycopg_session.py")]);
}
