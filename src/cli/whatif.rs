//! `weir whatif`, and the flags that it shares with `weir tune`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use weir::diagnostic::Diagnostic;
use weir::operators::data::Name;
use weir::run::Error;
use weir::whatif::{Axis, Experiment, Notes, combinations, compare};

use super::flags::{Input, Values, Workers};
use super::print;

/// Programs and recorded input.
#[derive(Args)]
pub struct Recording {
    /// Wisdom programs (.wisdomql) and SQL scripts (.sql); a log that deploys its own apps needs none
    #[arg(value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// Replay the retained journal of a running server
    #[cfg(feature = "server")]
    #[arg(long, value_name = "URL", conflicts_with_all = ["input", "changes", "log", "time", "lateness"])]
    server: Option<String>,
    #[cfg(feature = "server")]
    #[command(flatten)]
    trust: super::remote::Trust,
    /// A stream whose rows count [default: those that `weir run` would write]
    #[arg(long, value_name = "STREAM")]
    stream: Vec<Name>,
    /// Let candidates keep their values when the log sets a varied variable
    #[arg(long)]
    hold: bool,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    workers: Workers,
}

impl Recording {
    /// Runs something that tries values, and then says what else it has come across.
    pub fn experiment(self, run: impl FnOnce(&Experiment) -> Result<Notes, Error>) -> Result<(), Error> {
        let Recording { programs, input, stream: streams, hold, values: Values { set: sets, force }, workers, .. } =
            self;
        let experiment =
            Experiment { programs, feed: input.into(), sets, force, streams, hold, settings: workers.into() };
        #[cfg(feature = "server")]
        let (experiment, _journal) = match self.server {
            Some(url) => {
                let (mut experiment, reply) = (experiment, self.trust.open(&url)?.call("GET", "/v1/log", "")?);
                let journal = experiment.record(reply.into_body().into_reader())?;
                (experiment, Some(journal))
            }
            None => (experiment, None),
        };
        if experiment.programs.is_empty() && experiment.feed.log.is_none() {
            return Err(Diagnostic::error("there is no program")
                .hint("name one, or give --log FILE or --server URL")
                .into());
        }
        let Notes { obstacle, warnings, rejected, rejections } = run(&experiment)?;
        let passes = obstacle.map(|obstacle| format!("note: each candidate had a pass of its own, since {obstacle}"));
        passes.iter().chain(&warnings).chain(&rejections).for_each(|note| _ = writeln!(std::io::stderr(), "{note}"));
        match rejected {
            0 => Ok(()),
            1 => Err(Error::failure("1 row was rejected")),
            _ => Err(Error::failure(format!("{rejected} rows were rejected"))),
        }
    }
}

/// Writes a result to a file, unless that is one of the experiment's own.
pub fn save(experiment: &Experiment, path: &Path, text: &str) -> Result<(), Error> {
    let is_this =
        |other: &PathBuf| other.canonicalize().is_ok_and(|other| path.canonicalize().is_ok_and(|it| it == other));
    let written = match experiment.feed.files().iter().chain(&experiment.programs).any(is_this) {
        true => Err("it is an input".into()),
        false => std::fs::write(path, text).map_err(|error| error.to_string()),
    };
    written.map_err(|cause| Error::failure(format!("cannot write {}: {cause}", path.display())))
}

#[derive(Args)]
pub struct Whatif {
    /// The values to try: NAME=FROM..TO:STEP, with both ends, or NAME=A,B; with several, every combination is tried
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    vary: Vec<Axis>,
    /// Print a line of JSON for each candidate instead of a table
    #[arg(long)]
    json: bool,
    /// Also draw the results in an SVG file
    #[arg(long, visible_alias = "svg", value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    recording: Recording,
}

impl Whatif {
    pub fn execute(self) -> Result<(), Error> {
        let candidates = combinations(&self.vary)?;
        self.recording.experiment(|experiment| {
            let report = compare(experiment, &candidates)?;
            let lines =
                || report.candidates.iter().map(|outcome| format!("{}\n", serde_json::json!(outcome))).collect();
            print(if self.json { lines() } else { report.table() })?;
            self.plot.iter().try_for_each(|path| save(experiment, path, &report.plot()))?;
            Ok(report.notes)
        })
    }
}
