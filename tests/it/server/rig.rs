//! A real `weir serve` on a port of its own, and a client for it.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const WEIR: &str = env!("CARGO_BIN_EXE_weir");

/// A folder for programs and state.
pub struct Site(pub TempDir);

impl Site {
    pub fn new() -> Site {
        Site(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// A command that runs in this folder, with none of the caller's settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("WEIR_")) {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn weir(&self, arguments: &[&str]) -> Output {
        self.command(WEIR).args(arguments).output().unwrap()
    }

    /// Starts a server on the state folder `.weir`.
    #[track_caller]
    pub fn serve(&self, arguments: &[&str]) -> Served {
        self.try_serve(self.command(WEIR), arguments).unwrap_or_else(|(_, log)| panic!("it did not start: {log}"))
    }

    /// The exit status and the standard error of a server that must not start.
    #[track_caller]
    pub fn refuse(&self, arguments: &[&str]) -> (i32, String) {
        self.try_serve(self.command(WEIR), arguments).err().expect("it started")
    }

    pub fn try_serve(&self, command: Command, arguments: &[&str]) -> Result<Served, (i32, String)> {
        Starting::new(command, arguments).listening()
    }

    /// The events that `weir run --log` gives each stream on a log.
    pub fn replay(&self, log: &str, streams: &[&str]) -> Vec<Vec<Value>> {
        self.write("replay.jsonl", log);
        let outputs = streams.iter().map(|stream| format!("--output={stream}=replayed-{stream}.jsonl"));
        let run = self.command(WEIR).args(["run", "--log", "replay.jsonl"]).args(outputs).output().unwrap();
        assert!(run.status.success() || streams.contains(&"_errors"), "{}", String::from_utf8_lossy(&run.stderr));
        let read = |stream| std::fs::read_to_string(self.path(&format!("replayed-{stream}.jsonl"))).unwrap();
        streams.iter().map(|stream| json_lines(&read(stream))).collect()
    }

    /// Asserts that a server's log replays to the rows that it has given these streams.
    #[track_caller]
    pub fn assert_replays(&self, client: &Client, streams: &[&str]) {
        let given: Vec<_> = streams.iter().map(|stream| client.events(stream)).collect();
        assert_eq!(self.replay(&client.get("/v1/log").text, streams), given);
    }
}

/// A server that may not listen yet. Dropping it is `kill -9`.
pub struct Starting(Served);

impl Starting {
    pub fn new(mut command: Command, arguments: &[&str]) -> Starting {
        command.arg("serve").args(arguments).stderr(Stdio::piped());
        for port in ["--listen", "--pg-listen"].into_iter().filter(|port| !arguments.contains(port)) {
            command.args([port, "127.0.0.1:0"]);
        }
        let child = command.spawn().unwrap();
        Starting(Served { child, client: Client::new(""), started: Value::Null, log: Arc::default() })
    }

    /// The server once it listens, or its exit status and standard error.
    pub fn listening(self) -> Result<Served, (i32, String)> {
        let Starting(mut server) = self;
        let mut lines = BufReader::new(server.child.stderr.take().unwrap()).lines().map_while(Result::ok);
        while let Some(line) = lines.next() {
            *server.log.lock().unwrap() += &format!("{line}\n");
            server.started = serde_json::from_str(&line).unwrap_or_default();
            if let Some(url) = server.started["url"].as_str().filter(|_| server.started["message"] == "listening") {
                let log = server.log.clone();
                std::thread::spawn(move || lines.for_each(|line| *log.lock().unwrap() += &format!("{line}\n")));
                server.client.url = url.into();
                return Ok(server);
            }
        }
        Err((server.child.wait().unwrap().code().unwrap(), server.log()))
    }
}

/// The files of a folder, in order of name.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits until something is there.
#[track_caller]
pub fn eventually<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never came");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A running server. Dropping it is `kill -9`.
pub struct Served {
    pub child: Child,
    pub client: Client,
    /// The line of its log that says where it listens.
    pub started: Value,
    log: Arc<Mutex<String>>,
}

impl Served {
    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Stops it with SIGTERM.
    #[track_caller]
    pub fn stop(mut self) {
        crate::cli::cluster::signal(&self.child, "TERM");
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl std::ops::Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    agent: ureq::Agent,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, part: &str) {
        assert!(self.status == status && self.text.contains(part), "expected {status} with `{part}`: {self:?}");
    }
}

impl Client {
    fn new(url: &str) -> Client {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(Duration::from_secs(120))).build().into();
        Client { url: url.into(), agent, headers: Vec::new() }
    }

    /// The same client, with one more header.
    pub fn with(&self, name: &str, value: &str) -> Client {
        Client { headers: [self.headers.clone(), vec![(name.into(), value.into())]].concat(), ..self.clone() }
    }

    /// The status, and the body as it comes.
    pub fn open(&self, method: &str, path: &str, body: &str) -> Result<(u16, impl BufRead + use<>), ureq::Error> {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response =
            if method == "GET" { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) }?;
        Ok((response.status().as_u16(), BufReader::new(response.into_body().into_reader())))
    }

    pub fn try_call(&self, method: &str, path: &str, body: &str) -> Result<Reply, ureq::Error> {
        let ((status, mut reader), mut text) = (self.open(method, path, body)?, String::new());
        reader.read_to_string(&mut text)?;
        Ok(Reply { status, text })
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &str) -> Reply {
        self.try_call(method, path, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &str) -> Reply {
        self.call("POST", path, body)
    }

    /// Posts an event, or an array of them, and returns the receipt.
    #[track_caller]
    pub fn send(&self, stream: &str, events: Value) -> Value {
        self.post(&format!("/v1/streams/{stream}"), &events.to_string()).ok()
    }

    #[track_caller]
    pub fn set(&self, variable: &str, value: impl Into<Value>) -> Value {
        self.call("PUT", &format!("/v1/variables/{variable}"), &json!({ "value": value.into() }).to_string()).ok()
    }

    #[track_caller]
    pub fn value(&self, variable: &str) -> Value {
        self.get(&format!("/v1/variables/{variable}")).ok()["value"].take()
    }

    /// The retained `{"position":...,"event":...}` lines of a stream.
    #[track_caller]
    pub fn rows(&self, stream: &str) -> Vec<Value> {
        let reply = self.get(&format!("/v1/streams/{stream}"));
        assert_eq!(reply.status, 200, "{reply:?}");
        json_lines(&reply.text)
    }

    #[track_caller]
    pub fn events(&self, stream: &str) -> Vec<Value> {
        self.rows(stream).into_iter().map(|mut row| row["event"].take()).collect()
    }

    /// One field of each retained event of a stream.
    #[track_caller]
    pub fn column(&self, stream: &str, field: &str) -> Value {
        self.events(stream).into_iter().map(|mut event| event[field].take()).collect()
    }

    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let page = self.get("/metrics").text;
        page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap().parse().unwrap()
    }
}
