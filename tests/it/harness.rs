//! Runs programs over a log and compares the rows.
//!
//! [`run`] and [`check`] use 1, 2 and 3 workers, with the log in one epoch and cut into many, and demand the same
//! bytes from all of those runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use weir::host::Host;
use weir::operators::data::{Events, Json, Value};
use weir::operators::dataflow::{Delivery, SavedState, Settings};
use weir::operators::plan::ERRORS;

/// The events of each stream, as JSON text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output(pub BTreeMap<String, Vec<String>>);

impl Output {
    /// The events of one stream.
    pub fn events(&self, stream: &str) -> Vec<serde_json::Value> {
        self.0.get(stream).into_iter().flatten().map(|event| serde_json::from_str(event).unwrap()).collect()
    }

    /// The events of one stream in short: the values of each, with spaces between them.
    pub fn values(&self, stream: &str) -> Vec<String> {
        let text = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let values = |event: &serde_json::Value| event.as_object().unwrap().values().map(text).collect::<Vec<_>>();
        self.events(stream).iter().map(|event| values(event).join(" ")).collect()
    }

    /// The cause of each rejected row.
    pub fn causes(&self) -> Vec<String> {
        self.events(ERRORS).iter().map(|error| error["cause"].as_str().unwrap().to_owned()).collect()
    }

    /// Asserts that the streams other than `_errors` hold the `{"stream":...,"event":...}` lines of `expected`. The
    /// order of streams and of attributes is free.
    #[track_caller]
    pub fn assert_is(&self, expected: &str) {
        let mut wanted: BTreeMap<String, Vec<serde_json::Value>> = BTreeMap::new();
        for line in expected.lines().filter(|line| !line.trim().is_empty()) {
            let line: serde_json::Value = serde_json::from_str(line).unwrap();
            wanted.entry(line["stream"].as_str().unwrap().into()).or_default().push(line["event"].clone());
        }
        let streams = self.0.keys().filter(|stream| *stream != ERRORS);
        let found: BTreeMap<_, _> = streams.map(|stream| (stream.clone(), self.events(stream))).collect();
        let (found_text, wanted_text) = (serde_json::json!(found), serde_json::json!(wanted));
        assert!(found == wanted, "   found {found_text}\nexpected {wanted_text}\nrejected {:?}", self.causes());
    }

    fn add(&mut self, Delivery { graph, streams, .. }: &Delivery) {
        for (stream, batch) in streams {
            let events = Events::new(batch, graph.shape_of(stream).unwrap());
            let label = graph.labels.get(stream).filter(|label| !label.is_empty()).unwrap_or(stream);
            let text = |row| Json(Value::from(events.fields(row)).cell()).to_string();
            self.0.entry(label.to_string()).or_default().extend((0..batch.len()).map(text));
        }
    }
}

/// A host whose output is collected.
pub struct System {
    pub host: Host,
    output: Arc<Mutex<Output>>,
    next_line: u64,
}

impl System {
    /// Starts with `programs` loaded, each given as its file name and its text.
    pub fn start(workers: usize, programs: &[(&str, &str)]) -> System {
        let output = Arc::new(Mutex::new(Output::default()));
        let collected = output.clone();
        let deliver = move |delivery: Delivery| collected.lock().unwrap().add(&delivery);
        let mut host = Host::start(&Settings { workers, ..Settings::default() }, deliver).unwrap();
        for (file, text) in programs {
            host.load(file, text).unwrap_or_else(|error| panic!("{error}"));
        }
        System { host, output, next_line: 1 }
    }

    /// Goes on from a stored checkpoint, on a new runtime with this many workers. Output so far is dropped.
    pub fn restart(&mut self, workers: usize) {
        let stored = postcard::to_stdvec(&self.host.runtime.checkpoint().unwrap().wait().unwrap()).unwrap();
        let mut new = System { next_line: self.next_line, ..System::start(workers, &[]) };
        new.host.runtime.restore(self.host.runtime.catalog().clone(), postcard::from_bytes(&stored).unwrap()).unwrap();
        *self = new;
    }

    /// The number of keys that have state, over all clauses.
    pub fn keys(&mut self) -> usize {
        let checkpoint = self.host.runtime.checkpoint().unwrap().wait().unwrap();
        let keys = checkpoint.snapshot().states.values().flat_map(SavedState::keys);
        keys.filter(|key| key.as_ref().unwrap().instance != SavedState::SHARED).count()
    }

    /// Feeds the lines of a log, `lines_per_epoch` at a time.
    pub fn feed(&mut self, log: &str, lines_per_epoch: usize) {
        let lines: Vec<_> = log.trim().lines().collect();
        for chunk in lines.chunks(lines_per_epoch) {
            self.host.feed(weir::log::decode(chunk.join("\n").as_bytes(), &"log".into(), self.next_line)).unwrap();
            self.host.runtime.flush().unwrap();
            self.next_line += chunk.len() as u64;
        }
    }

    /// Waits for the output of all that was fed, and takes it.
    pub fn take(&mut self) -> Output {
        self.host.runtime.drain().unwrap();
        std::mem::take(&mut self.output.lock().unwrap())
    }
}

/// The output of `programs`, each given as its file name and its text.
#[track_caller]
pub fn run_all(programs: &[(&str, &str)], log: &str) -> Output {
    let run = |workers, lines_per_epoch| {
        let mut system = System::start(workers, programs);
        system.feed(log, lines_per_epoch);
        system.take()
    };
    let output = run(1, usize::MAX);
    for (workers, lines_per_epoch) in [(2, 1), (3, 3), (2, usize::MAX)] {
        let other = run(workers, lines_per_epoch);
        assert_eq!(other, output, "{workers} workers and {lines_per_epoch} lines an epoch differ from one worker");
    }
    output
}

/// The output of one Wisdom program.
#[track_caller]
pub fn run(program: &str, log: &str) -> Output {
    run_all(&[("app.wisdomql", program)], log)
}

/// Asserts that a Wisdom program gives the `expected` lines and rejects nothing.
#[track_caller]
pub fn check(program: &str, log: &str, expected: &str) {
    let output = run(program, log);
    output.assert_is(expected);
    assert_eq!(output.causes(), [""; 0]);
}

/// A log from a short form with commas between its lines. Each begins with its time, and goes on with `STREAM KEY X`
/// for an event with the fields `k`, `x` and `t` (the time), with `NAME=VALUE` and perhaps a key, or with `end`.
pub fn short_log(script: &str) -> String {
    let line = |line: &str| {
        let words: Vec<_> = line.split([' ', '\n', '=']).filter(|word| !word.is_empty()).collect();
        let time = words[0];
        let rest = match words[1..] {
            [] => String::new(),
            ["end"] => r#","end":true"#.to_owned(),
            [name, value] => format!(r#","set":{{"{name}":{value}}}"#),
            [name, value, key] if line.contains('=') => format!(r#","set":{{"{name}":{value}}},"key":"{key}""#),
            [stream, key, x] => format!(r#","stream":"{stream}","event":{{"k":"{key}","x":{x},"t":{time}}}"#),
            _ => panic!("`{line}` is not a line of a short log"),
        };
        format!("{{\"time\":{time}{rest}}}\n")
    };
    script.split(',').map(line).collect()
}
