//! Both languages. A program is refused with mistakes that can be shown, or else keeps weir's promise: its output depends
//! neither on the workers, nor on how the input is cut, nor on a restart from a checkpoint.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use weir::Error;
use weir::format::json_event;
use weir::host::{Checkpoint, Host};
use weir::operators::data::{Events, Name};
use weir::operators::dataflow::{Delivery, Settings};

/// What stands between the program and its log in an input.
pub const DIVIDER: &str = "\n%%\n";

/// The events of each stream, as JSON Lines.
type Output = Arc<Mutex<BTreeMap<Name, String>>>;

/// Checks a Wisdom program and its log.
pub fn wisdom(data: &[u8]) {
    let Some((program, log)) = parts(data) else { return };
    // Most inputs end here, before any thread has started.
    match weir::wisdom::compile("app", "app", program) {
        Ok(_) => compare_runs("app.wisdomql", program, &log),
        Err(mistakes) => assert!(mistakes.has_errors() && !mistakes.to_string().is_empty()),
    }
}

/// Checks a SQL script and its log.
pub fn sql(data: &[u8]) {
    parts(data).into_iter().for_each(|(script, log)| compare_runs("app.sql", script, &log));
}

/// The program of an input, and the lines of its log up to any that ends it.
pub(crate) fn parts(data: &[u8]) -> Option<(&str, Vec<&str>)> {
    let text = str::from_utf8(data).ok()?;
    let (program, log) = text.split_once(DIVIDER).unwrap_or((text, ""));
    let mut lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    lines.truncate(lines.iter().position(|line| line.contains(r#""end""#)).map_or(lines.len(), |end| end + 1));
    Some((program, lines))
}

fn compare_runs(file: &str, program: &str, log: &[&str]) {
    let Some(mut plain) = Run::load(1, file, program) else { return };
    if log.is_empty() {
        return drop(plain.finish());
    }
    plain.feed(log, 1);
    let mut cut = Run::load(2, file, program).expect("it loaded on one worker");
    for (line, number) in log.iter().zip(1..) {
        if number == log.len() / 2 + 1 {
            let saved = Checkpoint::from_bytes(&cut.checkpoint().to_bytes().unwrap()).unwrap();
            cut = Run::start(3, cut.output.clone());
            cut.host.restore(saved).unwrap();
        }
        cut.feed(&[line], number as u64);
    }
    assert_eq!(plain.finish(), cut.finish());
}

/// A host whose output is kept.
pub(crate) struct Run {
    pub host: Host,
    output: Output,
}

impl Run {
    pub fn start(workers: usize, output: Output) -> Run {
        let kept = output.clone();
        let deliver = move |delivery: Delivery| {
            for (stream, batch) in &delivery.streams {
                let (events, mut text) = (Events::new(batch, delivery.graph.shape_of(stream).unwrap()), Vec::new());
                (0..batch.len()).for_each(|row| json_event(&events, row, &mut text));
                *kept.lock().unwrap().entry(stream.clone()).or_default() += str::from_utf8(&text).unwrap();
            }
        };
        Run { host: Host::start(&Settings { workers, ..Settings::default() }, deliver).unwrap(), output }
    }

    /// None if the program is refused.
    pub fn load(workers: usize, file: &str, program: &str) -> Option<Run> {
        let mut run = Run::start(workers, Output::default());
        if let Err(error) = run.host.load(file, program) {
            assert!(matches!(error, Error::Refused(_)) && !error.to_string().is_empty(), "{error}");
            return None;
        }
        run.host.order_by_event_time().unwrap();
        Some(run)
    }

    pub fn feed(&mut self, lines: &[&str], first_line: u64) {
        self.host.feed(weir::log::decode(lines.join("\n").as_bytes(), &"log".into(), first_line)).unwrap();
        self.host.runtime.flush().unwrap();
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        self.host.checkpoint().unwrap().wait().unwrap()
    }

    fn finish(mut self) -> BTreeMap<Name, String> {
        self.host.runtime.drain().unwrap();
        std::mem::take(&mut self.output.lock().unwrap())
    }
}
