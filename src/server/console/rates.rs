//! The recent rate of each stream, sampled once a second so that a chart is full as soon as it is opened.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::{Extension, Json};
use hashbrown::HashSet;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_operators::data::Name;

use crate::catalog::App;
use crate::journal::Extent;
use crate::server::http::Asked;
use crate::server::{Reason, Refusal, Server, wall_clock};

const PERIOD: Duration = Duration::from_secs(1);

/// How many samples are kept, unless they come to more than [`MOST_COUNTS`] counts in all.
const MOST_SAMPLES: usize = 900;
const MOST_COUNTS: usize = 250_000;

/// The most streams in one chart.
const MOST_SERIES: usize = 6;

struct Sample {
    time: i64,
    position: u64,
    /// The rows since the sample before, of the streams that had some, in order of name.
    counts: Vec<(Name, u64)>,
}

/// The latest samples, oldest first.
#[derive(Clone, Default)]
pub(super) struct Samples(Arc<Mutex<VecDeque<Sample>>>);

impl Samples {
    /// Takes samples until the server stops.
    pub fn start(server: &Server) -> Samples {
        let (samples, server) = (Samples::default(), server.clone());
        let taken = samples.clone();
        tokio::spawn(async move {
            let mut before = server.output().extents();
            loop {
                let (time, position, extents) = (wall_clock(), server.durable(), server.output().extents());
                taken.push(Sample { time, position, counts: growth(&before, &extents) });
                before = extents;
                if tokio::time::timeout(PERIOD, server.stopping()).await.is_ok() {
                    break;
                }
            }
        });
        samples
    }

    fn push(&self, sample: Sample) {
        let mut samples = self.0.lock();
        samples.push_back(sample);
        while samples.len() > MOST_SAMPLES || samples.iter().map(|it| it.counts.len()).sum::<usize>() > MOST_COUNTS {
            samples.pop_front();
        }
    }
}

fn growth(before: &BTreeMap<Name, Extent>, after: &BTreeMap<Name, Extent>) -> Vec<(Name, u64)> {
    let counts =
        after.iter().map(|(name, it)| (name, it.rows.saturating_sub(before.get(name).map_or(0, |it| it.rows))));
    counts.filter(|&(_, count)| count > 0).map(|(name, count)| (name.clone(), count)).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    app: Option<String>,
    stream: Option<String>,
}

/// The samples of one stream, or of the busiest outputs of an app.
pub(super) async fn series(
    State(server): State<Server>,
    Extension(Samples(samples)): Extension<Samples>,
    Asked(Options { app, stream }): Asked<Options>,
) -> Result<Json<Value>, Refusal> {
    let outline = server.outline();
    let mut names = match (app, stream) {
        (app, Some(stream)) => vec![outline.stream(app.as_deref(), &stream)?],
        (Some(app), None) => outputs(outline.app(&app)?),
        (None, None) => return Err(Reason::Invalid.because("name an `app` or a `stream`")),
    };
    let samples = samples.lock();
    let mut totals = hashbrown::HashMap::<&Name, u64>::new();
    samples
        .iter()
        .flat_map(|sample| &sample.counts)
        .for_each(|(name, count)| *totals.entry(name).or_default() += count);
    let outputs = names.len();
    names.sort_by_key(|name| Reverse(totals.get(name)));
    names.truncate(MOST_SERIES);
    names.sort();
    let count = |name: &Name, Sample { counts, .. }: &Sample| {
        counts.binary_search_by(|(other, _)| other.cmp(name)).map_or(0, |index| counts[index].1)
    };
    let series =
        |name: &Name| json!({ "stream": name, "counts": samples.iter().map(|it| count(name, it)).collect::<Vec<_>>() });
    Ok(Json(json!({
        "times": samples.iter().map(|sample| sample.time).collect::<Vec<_>>(),
        "positions": samples.iter().map(|sample| sample.position).collect::<Vec<_>>(),
        "series": names.iter().map(series).collect::<Vec<_>>(),
        "unlisted": outputs - names.len(),
    })))
}

/// The full names of the streams that an app's queries write, and of those that none of them reads.
pub(super) fn outputs(app: &App) -> Vec<Name> {
    let written: HashSet<_> = app.queries.iter().flat_map(|query| &query.into).collect();
    let read: HashSet<_> = app.queries.iter().flat_map(|query| query.flow.reads()).collect();
    // The streams of a connection's queries are not in a checkpoint, so a replay may lack them.
    let lasting = app.streams.iter().filter(|stream| !stream.internal && !stream.name.starts_with("_query_"));
    let names = lasting.map(|stream| app.full_name(&stream.name));
    names.filter(|name| written.contains(name) || !read.contains(name)).collect()
}
