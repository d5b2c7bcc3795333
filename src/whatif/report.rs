//! What each candidate would have done.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use weir_operators::data::{Json, Name, Value};

use super::{Candidate, Notes};
use crate::run::{Assignment, table};

/// The results of a comparison.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// What the present values do.
    pub present: Outcome,
    /// What each candidate does, in the order in which they were given.
    pub candidates: Vec<Outcome>,
    /// What else came to light.
    #[serde(flatten)]
    pub notes: Notes,
}

/// The output of one candidate. Rows are compared by stream and content, wherever they come.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The candidate.
    #[serde(serialize_with = "as_object")]
    pub values: Candidate,
    /// How many rows it puts out.
    pub rows: u64,
    /// How many of them the present values do not.
    pub gained: u64,
    /// How many of the present rows it lacks.
    pub lost: u64,
    /// Its rows in each stream in which any candidate has some.
    pub streams: BTreeMap<Name, u64>,
}

fn as_object<S: Serializer>(values: &Candidate, serializer: S) -> Result<S::Ok, S::Error> {
    let fields: Vec<_> = values.iter().map(|assignment| (assignment.target(), assignment.value(false))).collect();
    Json(Value::from(fields).cell()).serialize(serializer)
}

impl Report {
    /// A table with a line for the present values, and one for each candidate.
    pub fn table(&self) -> String {
        let names: Vec<_> =
            self.candidates.iter().take(1).flat_map(|first| &first.values).map(Assignment::target).collect();
        let line = |outcome: &Outcome| {
            let values = outcome.values.iter().map(|assignment| Value::from(&*assignment.text));
            let values = names.iter().cloned().zip(values.chain(std::iter::repeat("present".into())));
            let counts = [("rows", outcome.rows), ("gained", outcome.gained), ("lost", outcome.lost)];
            let counts = counts.into_iter().map(|(name, count)| (Name::from(name), count));
            let streams = outcome.streams.clone().into_iter().filter(|_| outcome.streams.len() > 1);
            let counts = counts.chain(streams).map(|(name, count)| (name, Value::Int(count as i64)));
            Value::from(values.chain(counts).collect::<Vec<_>>())
        };
        let lines: Vec<_> = [&self.present].into_iter().chain(&self.candidates).map(line).collect();
        table(&lines).trim_end().to_owned() + "\n"
    }
}
