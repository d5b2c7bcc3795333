//! The token, TLS, origins, limits, and what programs may reach.

use std::io::Read;
use std::net::TcpStream;

use serde_json::json;

use super::rig::{Site, WEIR, eventually, files};
use super::shop;

#[test]
fn an_outside_address_needs_a_token() {
    for port in ["--listen", "--pg-listen"] {
        let (status, message) = Site::new().refuse(&[port, "0.0.0.0:0"]);
        assert!(status == 2 && message.contains("needs a token"), "{message}");
    }
}

#[test]
fn the_token_is_demanded_and_never_stored_or_shown() {
    let (site, token) = (Site::new(), "correct-horse");
    let mut command = site.command(WEIR);
    command.env("WEIR_TOKEN", token);
    let server = site.try_serve(command, &["--log-level", "debug"]).ok().unwrap();
    for path in ["/v1/log", "/metrics", "/v1/apps", "/WisdomApp/admin/info"] {
        server.get(path).assert_refused(401, "token");
        server.with("authorization", "Bearer correct").get(path).assert_refused(401, "token");
    }
    server.get("/healthz").ok();
    let trusted = server.with("authorization", &format!("Bearer {token}"));
    trusted.call("PUT", "/v1/apps/a", "def variable v = 1;").ok();
    let get = site.command(WEIR).env("WEIR_TOKEN", token).args(["get", "v", "--server", &server.url]).output().unwrap();
    assert_eq!(get.stdout, b"1\n");
    let journal = std::fs::read(&files(&site.path(".weir/journal"))[0]).unwrap();
    assert!(!String::from_utf8_lossy(&journal).contains(token) && !server.log().contains(token));
}

#[test]
fn tls_serves_a_client_that_trusts_the_certificate() {
    let (site, made) = (Site::new(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    site.write("certificate.pem", &made.cert.pem());
    site.write("key.pem", &made.signing_key.serialize_pem());
    site.write("shop.wisdomql", super::SHOP);
    let server = site.serve(&["shop.wisdomql", "--tls-cert", "certificate.pem", "--tls-key", "key.pem"]);
    let get = |flags: &[&str]| site.weir(&[&["get", "least", "--server"], flags].concat());
    assert_eq!(get(&[&server.url, "--ca", "certificate.pem"]).stdout, b"10\n");
    assert!(!get(&[&server.url]).status.success() && !get(&[&server.url.replace("https", "http")]).status.success());
}

#[test]
fn a_page_from_another_origin_can_neither_read_nor_write() {
    let (_site, server) = shop(&[]);
    let strangers = [
        ("origin", "http://example.test"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("host", "example.test"),
    ];
    for (name, value) in strangers {
        assert_eq!(server.with(name, value).get("/v1/log").status, 403);
        assert_eq!(server.with(name, value).post("/v1/streams/Orders", "{}").status, 403);
    }
    server.with("origin", &server.url).with("sec-fetch-site", "same-origin").send("Orders", json!({}));
    assert_eq!(server.rows("Orders").len(), 1);
}

#[test]
fn bodies_programs_and_connections_have_limits() {
    let (_site, server) = shop(&["--max-body", "2KB", "--max-program", "100", "--max-connections", "4"]);
    server.post("/v1/streams/Orders", &"{}\n".repeat(3_000_000)).assert_refused(413, "--max-body");
    server.call("PUT", "/v1/apps/a", &format!("def stream In;{:100}", "")).assert_refused(413, "--max-program");
    let mut connections: Vec<_> = (0..5).map(|_| TcpStream::connect(&server.url["http://".len()..]).unwrap()).collect();
    assert_eq!(connections[4].read(&mut [0]).unwrap_or(0), 0);
    connections.clear();
    eventually(|| server.try_call("GET", "/healthz", "").ok());
}

#[test]
fn a_program_from_the_network_reaches_only_what_is_allowed() {
    let site = Site::new();
    std::fs::create_dir(site.path("data")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", site.path("data/up")).unwrap();
    let server = site.serve(&["--allow-folder", "data", "--allow-host", "allowed.test:8080", "--state", "data/state"]);
    // Nothing is ever sent to these streams, so no sink has anything to deliver.
    let deploy =
        |sink: &str| server.call("PUT", "/v1/apps/a", &format!("def variable v = 'x'; @sink({sink}) def stream Out;"));
    let outside = site.path("out.txt").display().to_string();
    for path in ["../out.txt", "new/../../out.txt", "up/out.txt", "state/lock", &outside] {
        deploy(&format!("type='file.text', path='{path}'")).assert_refused(403, "--allow-folder");
    }
    for url in ["http://other.test:8080/", "http://allowed.test/", "http://allowed.test:8080@other.test/"] {
        deploy(&format!("type='http', endpoint='{url}'")).assert_refused(403, "--allow-host");
    }
    deploy("type='http', endpoint=$v").assert_refused(403, "variable");
    deploy("type='file.text', path='out.txt'").ok();
    deploy("type='http', endpoint='http://allowed.test:8080/hook'").ok();
    let sql = "CREATE FOREIGN STREAM f (a INT) SERVER FILE_SERVER OPTIONS (directory '..', filename 'out.csv', formatter 'CSV')";
    server
        .post("/v1/log", &json!({ "sql": format!("{sql}; INSERT INTO f VALUES (1)") }).to_string())
        .assert_refused(403, "--allow-folder");
}

#[test]
fn sql_from_the_network_lists_no_folder_and_journals_no_password() {
    let site = Site::new();
    let server = site.serve(&[]);
    for (options, word) in
        [("DIRECTORY '..', FILENAME_PATTERN '.*'", "PATH"), ("PATH 'a.csv', \"password\" /**/ 'hush'", "environment")]
    {
        let sql = format!("CREATE FOREIGN STREAM f (n INT) SERVER FILE_SERVER OPTIONS ({options})");
        server.post("/v1/log", &json!({"sql": sql, "session": "s"}).to_string()).assert_refused(400, word);
    }
    assert!(!server.get("/v1/log").text.contains("hush"));
}
