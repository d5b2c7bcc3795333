//! `threshold` and `running` written by hand on timely, with weir's own decoder: the floor that weir is measured against.
//!
//! They do nothing but the job. The input must be clean and in time order, with the columns of the standard ticks.

mod dataflow;
mod jobs;
mod packet;

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use weir::cluster::{Cluster, Membership};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Workload {
    Threshold,
    Running,
}

#[derive(Parser)]
struct Arguments {
    workload: Workload,
    output: PathBuf,
    ticks: PathBuf,
    #[arg(required_if_eq("workload", "threshold"))]
    changes: Option<PathBuf>,
    #[arg(long, default_value_t = 2)]
    workers: usize,
    #[arg(long, value_delimiter = ',')]
    hosts: Vec<String>,
    #[arg(long, default_value_t = 0)]
    process: usize,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { workload, output, ticks, changes, workers, hosts, process } = Arguments::parse();
    let membership = Membership { hosts, process };
    let cluster = (!membership.hosts.is_empty())
        .then(|| Cluster::join(&membership, workers, b"baseline", Duration::from_secs(30)))
        .transpose()?;
    let setup = dataflow::Setup { ticks, output, workers, cluster };
    match changes.filter(|_| matches!(workload, Workload::Threshold)) {
        Some(changes) => dataflow::run(setup, jobs::Threshold::read(&changes)?),
        None => dataflow::run(setup, jobs::Running::default()),
    }
}
