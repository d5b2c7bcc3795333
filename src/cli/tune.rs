//! `weir tune`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, value_parser};
use weir::duration::parse_millis;
use weir::operators::data::Name;
use weir::run::Error;
use weir::tune::{Goal, Options, Rate, Strategy, tune};

use super::print;
use super::whatif::{Recording, save};

#[derive(Args)]
#[command(group = ArgGroup::new("goal").required(true).args(["windows", "label", "rate"]))]
pub struct Tune {
    /// Want alerts in the time windows of a table with the columns start, end and perhaps key and file
    #[arg(long, visible_alias = "labels", value_name = "FILE")]
    windows: Option<PathBuf>,
    /// Want an alert for each input event that this field marks
    #[arg(long, value_name = "FIELD")]
    label: Option<Name>,
    /// Let an alert come this long after a marked event, instead of being caused by it
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["windows", "rate"], value_parser = parse_millis)]
    within: Option<i64>,
    /// Want so many alerts, such as 3/h, 1/15m or 0.5% of the events; for each key if a variable is keyed
    #[arg(long, value_name = "RATE")]
    rate: Option<Rate>,
    /// The field that has the key of an event or alert [default: the one that the variables are keyed by]
    #[arg(long, value_name = "FIELD")]
    key: Option<Name>,
    /// The share of the events, at the end, on which the chosen values are only tested
    #[arg(long, value_name = "SHARE", default_value = "0.3", value_parser = share)]
    holdout: f64,
    /// The seed of the search
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The rounds of the search, each a pass over the input
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// The candidates in each round
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..=1000))]
    candidates: u32,
    /// Try every combination of values instead of searching
    #[arg(long, conflicts_with_all = ["rounds", "candidates"])]
    grid: bool,
    /// Print one JSON object instead of a table and commands
    #[arg(long)]
    json: bool,
    /// Also write the chosen values to a file, as lines of a log
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    recording: Recording,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..1.0).contains(share)).ok_or("expected a number from 0 up to 1, such as 0.3")
}

impl Tune {
    pub fn execute(self) -> Result<(), Error> {
        let Tune { windows, label, within, rate, key, holdout, seed, rounds, candidates, .. } = self;
        let goal =
            windows.map(Goal::Windows).or(label.map(|field| Goal::Label { field, within })).or(rate.map(Goal::Rate));
        let goal = goal.ok_or_else(|| weir::Error::refused("say what to tune for"))?;
        let strategy = if self.grid { Strategy::Grid } else { Strategy::Search { seed, rounds, candidates } };
        self.recording.experiment(|experiment| {
            let report = tune(experiment, &Options { goal, key, holdout, strategy })?;
            print(if self.json { format!("{}\n", report.json()) } else { report.text() })?;
            self.save.iter().try_for_each(|path| save(experiment, path, &report.log()))?;
            Ok(report.notes)
        })
    }
}
