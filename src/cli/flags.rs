//! Flags that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, ValueEnum};
use weir::cluster::Membership;
use weir::diagnostic::Diagnostic;
use weir::format::Format;
use weir::operators::dataflow::Settings;
use weir::operators::expr::function::time::DateOrder;
use weir::run::{Assignment, FeedOptions, Lateness, parse_lateness};

/// Where the input comes from.
#[derive(Args)]
pub struct Input {
    /// Read a stream from a file: CSV, TSV, JSON Lines, a JSON array, Parquet or pcap, also .gz and .zst; - is standard input
    #[arg(long, value_name = "STREAM=FILE", value_parser = for_stream::<PathBuf>)]
    input: Vec<(String, PathBuf)>,
    /// The format of a stream's file, where its name does not tell: csv, tsv, jsonl, json, lines, parquet or pcap
    #[arg(long, value_name = "STREAM=FORMAT", value_parser = for_stream::<Format>)]
    format: Vec<(String, Format)>,
    /// Log lines with a "time", to merge with the inputs
    #[arg(long, value_name = "FILE")]
    changes: Option<PathBuf>,
    /// Replay a log; sources and sinks are then inert
    #[arg(long, value_name = "FILE", conflicts_with_all = ["input", "changes", "time", "lateness", "dates"])]
    log: Option<PathBuf>,
    /// The event-time field, of all inputs or of one: epoch milliseconds or a date-time
    #[arg(long, value_name = "[STREAM=]FIELD")]
    time: Vec<String>,
    /// How far behind the newest time a row may come, such as 90s or 1h; `all` sorts the whole input
    #[arg(long, value_name = "DURATION", value_parser = parse_lateness)]
    lateness: Option<Lateness>,
    /// Which comes first in the inputs' dates, if they are written like 03/04/2025
    #[arg(long, value_name = "ORDER")]
    dates: Option<Dates>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Dates {
    DayFirst,
    MonthFirst,
}

impl From<Input> for FeedOptions {
    fn from(Input { input, format, changes, log, time, lateness, dates }: Input) -> FeedOptions {
        let time_field = |text: &String| match text.split_once('=') {
            Some((stream, field)) => (Some(stream.into()), field.into()),
            None => (None, text.into()),
        };
        FeedOptions {
            inputs: input,
            formats: format,
            changes,
            log,
            times: time.iter().map(time_field).collect(),
            lateness,
            dates: dates.map(|dates| match dates {
                Dates::DayFirst => DateOrder::DayFirst,
                Dates::MonthFirst => DateOrder::MonthFirst,
            }),
        }
    }
}

/// First values for variables.
#[derive(Args)]
pub struct Values {
    /// A variable's first value; NAME[KEY]=VALUE for one key, PUMP.NAME=VALUE for one pump
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<Assignment>,
    /// Let --set change the type of a variable
    #[arg(long)]
    pub force: bool,
}

/// The worker threads.
#[derive(Args)]
pub struct Workers {
    /// Worker threads in this process [default: the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
}

impl From<Workers> for Settings {
    fn from(Workers { workers }: Workers) -> Settings {
        let default = Settings::default();
        Settings { workers: workers.map_or(default.workers, usize::from), ..default }
    }
}

/// This process's place in a cluster.
#[derive(Args)]
pub struct Hosts {
    /// Every process of a cluster, as HOST:PORT,HOST:PORT or a file with one a line; WEIR_CLUSTER_SECRET holds the secret
    #[arg(long, value_name = "HOSTS", requires = "process")]
    hosts: Option<String>,
    /// This process's index among the hosts; process 0 has the output, the state folder and the clients
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
}

impl Hosts {
    /// The place, if there is a cluster.
    pub fn membership(&self) -> Result<Option<Membership>, Diagnostic> {
        let Some((hosts, process)) = self.hosts.as_ref().zip(self.process) else { return Ok(None) };
        let hosts = Membership::parse_hosts(hosts).map_err(Diagnostic::error)?;
        Ok(Some(Membership { hosts, process }))
    }
}

/// Reads `STREAM=VALUE`.
pub fn for_stream<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (stream, value) = text.split_once('=').ok_or("name the stream first, as in Ticks=ticks.csv")?;
    Ok((stream.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}
