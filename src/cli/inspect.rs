//! `weir check` and `weir explain`.

use std::path::PathBuf;

use clap::Args;
use weir::host::Host;
use weir::operators::dataflow::{Failed, Settings};
use weir::operators::plan::Graph;
use weir::run::{Error, load};

/// For how many of the exports that an import does not match `weir explain` says why.
const LISTED_MISMATCHES: usize = 20;

#[derive(Args)]
pub struct Programs {
    /// Wisdom programs (.wisdomql) and SQL scripts (.sql)
    #[arg(value_name = "PROGRAM", required = true)]
    programs: Vec<PathBuf>,
}

impl Programs {
    pub fn check(self) -> Result<(), Error> {
        self.load().map(drop)
    }

    pub fn explain(self) -> Result<(), Error> {
        let mut host = self.load()?;
        let mut plan = host.runtime.catalog().plan(&Default::default());
        // Any stream can take outside events, but showing that for those that queries write would only be noise.
        let written: Vec<_> = plan.queries.iter().flat_map(|query| query.into.clone()).collect();
        plan.streams.retain(|stream| stream.name != weir::catalog::RESULTS);
        plan.streams
            .iter_mut()
            .filter(|stream| written.contains(&stream.name) || stream.import.is_some())
            .for_each(|stream| stream.entry = None);
        host.runtime.wiring()?.rewire(&mut plan);
        let connections = host.all_connections(LISTED_MISMATCHES)?.iter().map(ToString::to_string).collect::<String>();
        super::print(format_args!("{}{connections}", Graph::new(&plan).map_err(Failed)?))
    }

    /// Loads the programs into a host that reads and writes nothing.
    fn load(self) -> Result<Host, Error> {
        let mut host = Host::start(&Settings { workers: 1, ..Settings::default() }, drop)?;
        load(&mut host, &self.programs)?;
        host.runtime.graph()?;
        Ok(host)
    }
}
