//! `weir whatif`: what other values of variables would have done to recorded input.
//!
//! | Module | Job |
//! |---|---|
//! | `axis` | The values that `--vary` names, and their combinations |
//! | `trial` | Plays the input for some candidates: in one pass if they can share a graph, and otherwise one by one |
//! | `binding` | Gives the candidates their values, once the variables exist |
//! | `tally`, `ledger` | Count each candidate's rows, and compare them with the present ones in flat memory |
//! | `report`, `plot` | The results |

mod axis;
mod binding;
mod ledger;
mod plot;
mod report;
mod tally;
mod totals;
mod trial;

use std::io::Read;
use std::path::PathBuf;

use tempfile::NamedTempFile;
use weir_operators::data::Name;
use weir_operators::dataflow::Settings;

pub(crate) use axis::Steps;
pub use axis::{Axis, combinations};
pub use report::{Outcome, Report};
pub(crate) use totals::Totals;
pub use trial::Notes;
pub(crate) use trial::{Observer, Output, Trial};

use crate::diagnostic::Diagnostic;
use crate::run::{Assignment, Error, FeedOptions};
use tally::Tally;

/// The most candidates in one comparison.
pub const MOST_CANDIDATES: usize = 50_000;

/// Programs and recorded input to try values on.
#[derive(Clone, Debug, Default)]
pub struct Experiment {
    /// The program files. A log that deploys its own apps needs none.
    pub programs: Vec<PathBuf>,
    /// The input.
    pub feed: FeedOptions,
    /// First values for all candidates, and for the present that they are compared with.
    pub sets: Vec<Assignment>,
    /// Whether a value may change the type of its variable.
    pub force: bool,
    /// The streams whose rows count. If there are none, those that `weir run` would write.
    pub streams: Vec<Name>,
    /// Whether candidates keep their values when a line of a log sets a varied variable.
    pub hold: bool,
    /// The workers.
    pub settings: Settings,
}

/// Values to try together, each as `--set` would give it.
pub type Candidate = Vec<Assignment>;

impl Experiment {
    /// Takes a log, such as a server's journal, as the input. It is kept in a file for as long as the result is.
    pub fn record(&mut self, mut log: impl Read) -> Result<NamedTempFile, Error> {
        let copy = NamedTempFile::with_prefix("journal-")
            .and_then(|mut file| std::io::copy(&mut log, &mut file).map(|_| file));
        let file = copy.map_err(|error| Error::failure(format!("cannot copy the journal: {error}")))?;
        self.feed = FeedOptions { log: Some(file.path().into()), ..FeedOptions::default() };
        Ok(file)
    }
}

/// Compares the output of each candidate with that of the present values.
pub fn compare(experiment: &Experiment, candidates: &[Candidate]) -> Result<Report, Error> {
    if candidates.len() > MOST_CANDIDATES {
        return Err(too_many_candidates().into());
    }
    let all = [&[Candidate::new()], candidates].concat();
    let mut trial = Trial::new(experiment);
    let tally = trial.run(&all, || Tally::new(all.len() as u32))?;
    let mut outcomes = tally.outcomes(&all).map_err(ledger::failure)?;
    Ok(Report { present: outcomes.remove(0), candidates: outcomes, notes: trial.notes })
}

/// [`compare`], with a log that deploys its own apps, such as a server's journal, in place of the experiment's input.
pub fn preview(log: impl Read, mut experiment: Experiment, candidates: &[Candidate]) -> Result<Report, Error> {
    let _file = experiment.record(log)?;
    compare(&experiment, candidates)
}

fn too_many_candidates() -> Diagnostic {
    Diagnostic::error(format!("there are more than {MOST_CANDIDATES} candidates"))
        .hint("use larger steps, or `weir tune`")
}
