//! The inputs that fuzzing starts from: the repository's own examples, cases and manual.

use std::fs;
use std::path::{Path, PathBuf};

use weir::format::{Format, decode_bytes};

use crate::chunks::wanting;
use crate::programs::{DIVIDER, Run, parts};
use crate::stored::SEGMENT;

/// A state folder that a server wrote.
pub(crate) const STATE: &str = "tests/fixtures/v1/state";

/// A longer seed is cut: short inputs run faster, and a mutation is more likely to matter in one.
const LONGEST: usize = 4096;

/// A path within the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Writes the seeds of a target into the folder where `cargo fuzz` keeps its corpus, unless they are there.
pub fn plant(target: &str) {
    let file = |number: usize| repository(&format!("fuzz/corpus/{target}/seed-{number}"));
    if !file(0).exists() {
        fs::create_dir_all(file(0).parent().unwrap()).unwrap();
        of(target).iter().enumerate().for_each(|(number, seed)| fs::write(file(number), seed).unwrap());
    }
}

/// The seeds of a target.
pub fn of(target: &str) -> Vec<Vec<u8>> {
    let bytes = |texts: Vec<String>| texts.into_iter().map(String::into_bytes).collect();
    let start = |path| fs::read(repository(path)).unwrap().into_iter().take(LONGEST).collect();
    match target {
        "wisdom" => bytes(programs("wisdomql")),
        "sql" => bytes(programs("sql")),
        "csv" => bytes(texts("csv")),
        "json" => bytes([events(), texts("ndjson")].concat()),
        "log" => bytes(texts("jsonl")),
        "terms" => bytes([subscriptions(), quoted("docs/subscriptions.md")].concat()),
        "time" => bytes([quoted("docs/formats.md"), quoted("docs/running.md")].concat()),
        "pcap" => vec![first_packets(start("examples/intrusion/capture.pcap"))],
        "journal" => vec![start(&format!("{STATE}/{SEGMENT}"))],
        "wire" => events().iter().flat_map(|events| batches(events)).collect(),
        "checkpoint" => ["wisdomql", "sql"].into_iter().flat_map(checkpoints).collect(),
        _ => Vec::new(),
    }
}

/// The files in a folder, at any depth, in order.
fn files(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    let mut found: Vec<_> = entries.flat_map(|entry| files(entry.unwrap().path())).collect();
    found.sort();
    found
}

fn with_extension(extension: &str) -> impl Iterator<Item = (PathBuf, String)> {
    let folders = ["docs", "examples", "tests/cases/wisdom", "workloads/programs", "fuzz/seeds"];
    let all = folders.into_iter().flat_map(|folder| files(repository(folder)));
    let wanted = all.filter(move |path| path.extension().is_some_and(|own| own == extension));
    wanted
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .filter(|(path, _)| !path.ends_with("expected.jsonl"))
}

/// The manual's blocks in a language.
fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, page): (_, String)| -> Vec<_> {
        page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n').map(Into::into)).collect()
    };
    with_extension("md").flat_map(of_page).collect()
}

fn texts(extension: &str) -> Vec<String> {
    with_extension(extension)
        .map(|(_, text)| text)
        .chain(blocks(extension))
        .filter(|text| text.len() <= LONGEST)
        .collect()
}

/// Programs, each with the log that lies beside it, if one does.
fn programs(extension: &str) -> Vec<String> {
    let with_log = |(path, text): (PathBuf, String)| {
        text + DIVIDER + &fs::read_to_string(path.with_file_name("log.jsonl")).unwrap_or_default()
    };
    with_extension(extension).map(with_log).chain(blocks(extension)).filter(|text| text.len() <= LONGEST).collect()
}

/// The events of each log, as JSON Lines and as an array.
fn events() -> Vec<String> {
    let event = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?.get("event")?.to_string());
    let logs = texts("jsonl");
    let events = logs.iter().map(|log| log.lines().filter_map(event).collect::<Vec<_>>());
    events.flat_map(|events| [events.join("\n"), format!("[{}]", events.join(",\n"))]).collect()
}

fn subscriptions() -> Vec<String> {
    let cases = fs::read_to_string(repository("tests/cases/subscriptions.jsonl")).unwrap();
    let case = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["subscription"].as_str()?.into());
    cases.lines().filter_map(case).collect()
}

/// What a page of the manual has in backticks.
fn quoted(page: &str) -> Vec<String> {
    fs::read_to_string(repository(page)).unwrap().split('`').skip(1).step_by(2).map(Into::into).collect()
}

/// The start of a capture, cut at the end of a packet.
fn first_packets(mut capture: Vec<u8>) -> Vec<u8> {
    while decode_bytes(&*capture, Format::Pcap, &wanting(&[])).is_err() {
        capture.pop();
    }
    capture
}

fn batches(events: &str) -> Vec<Vec<u8>> {
    let chunks = decode_bytes(events, Format::JsonLines, &wanting(&["a", "k", "price", "x"])).unwrap();
    chunks.iter().map(|chunk| postcard::to_stdvec(&chunk.batch).unwrap()).collect()
}

/// The state of each program half way through its log.
fn checkpoints(extension: &str) -> Vec<Vec<u8>> {
    let half_way = |input: &String| {
        let (program, log) = parts(input.as_bytes())?;
        let mut run = Run::load(1, &format!("app.{extension}"), program)?;
        run.feed(&log[..log.len() / 2], 1);
        postcard::to_stdvec(&run.checkpoint()).ok()
    };
    programs(extension).iter().filter_map(half_way).collect()
}
