//! `weir run`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use weir::duration::parse_millis;
use weir::run::{Error, Options};

use super::flags::{Hosts, Input, Values, Workers, for_stream};

#[derive(Args)]
pub struct Run {
    /// Wisdom programs (.wisdomql) and SQL scripts (.sql); a log that deploys its own apps needs none
    #[arg(value_name = "PROGRAM", required_unless_present = "log")]
    programs: Vec<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// Write a stream to a file: CSV, TSV, JSON Lines, a JSON array or Parquet; - is standard output
    #[arg(long, value_name = "STREAM=FILE", value_parser = for_stream::<PathBuf>)]
    output: Vec<(String, PathBuf)>,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    hosts: Hosts,
    /// How long to wait for the other processes to start
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_millis)]
    join_timeout: i64,
    /// Keep checkpoints in this folder, and go on from the last one if the run was cut short
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// How many input rows lie between checkpoints
    #[arg(long, value_name = "ROWS", default_value_t = 2_000_000)]
    checkpoint_rows: u64,
}

impl Run {
    pub fn execute(self) -> Result<(), Error> {
        let Run {
            programs,
            input,
            output,
            values: Values { set, force },
            workers,
            hosts,
            join_timeout,
            state,
            checkpoint_rows,
        } = self;
        let membership = hosts.membership()?;
        let options = Options {
            programs,
            feed: input.into(),
            outputs: output,
            sets: set,
            force,
            settings: workers.into(),
            membership,
            patience: Duration::from_millis(join_timeout.unsigned_abs()),
            state,
            checkpoint_rows,
        };
        match weir::run::run(&options)? {
            0 => Ok(()),
            1 => Err(Error::failure("1 row was rejected")),
            rejected => {
                Err(Error::failure(format!("{rejected} rows were rejected; --output _errors=FILE keeps them all")))
            }
        }
    }
}
