//! The course of one run, on one process or on each of a cluster's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_operators::data::Name;
use weir_operators::dataflow::Settings;

use super::outputs::{Outputs, Writing};
use super::resume::{Mark, StateFolder};
use super::sinks::Sinks;
use super::{Error, Feed, Options, feed_segment, load};
use crate::catalog::Exits;
use crate::cluster::{Cluster, Topic};
use crate::host::{Checkpoint, Host, Segment};

/// What process 0 decides for all.
#[derive(Serialize, Deserialize)]
struct Start {
    /// The streams that are written to files, which are part of the graph.
    outputs: Vec<Name>,
    /// How many rows lie between checkpoints, if there are any.
    checkpoint_rows: Option<u64>,
    /// The checkpoint to go on from.
    resume: Option<Mark>,
}

/// Runs programs over their input, and returns the number of rejected rows. Warnings and the first rejected rows go to
/// standard error.
pub fn run(options: &Options) -> Result<u64, Error> {
    let join = |membership| {
        let job = options.job()?;
        Ok::<_, Error>(Cluster::join(membership, options.settings.workers, job.as_bytes(), options.patience)?)
    };
    let cluster = options.membership.as_ref().map(join).transpose()?;
    let (outputs, deliver) = Outputs::new();
    let network = cluster.clone().map(|cluster| cluster as _);
    let mut host = Host::start(&Settings { network, ..options.settings.clone() }, deliver)?;
    let outcome = play(&mut host, outputs, options, cluster.as_ref());
    // The workers stay until every process is done, as the others need to hear of their progress.
    let is_alone = cluster.is_none();
    let left = cluster.map_or(Ok(()), |cluster| cluster.leave(outcome.as_ref().err().map(Error::brief)));
    host.runtime.abort();
    if is_alone {
        // Freeing large state takes long, and nothing needs to wait for it.
        std::thread::spawn(move || drop(host));
    }
    outcome.and_then(|rejected| Ok(left.map(|()| rejected)?))
}

fn play(host: &mut Host, outputs: Outputs, options: &Options, cluster: Option<&Arc<Cluster>>) -> Result<u64, Error> {
    let (start, state) = agree(options, cluster)?;
    host.runtime.start_from_settings();
    host.runtime.set_exits(Exits::LooseEnds { named: start.outputs, sinks: options.feed.log.is_none() })?;
    load(host, &options.programs)?;
    options.sets.iter().try_for_each(|assignment| assignment.apply(host, options.force))?;
    let (feed, graph) = (Feed::open(host, &options.feed, cluster)?, host.runtime.graph()?.clone());
    let sinks = match cluster.is_none_or(|cluster| cluster.leads()) {
        true => Sinks::open(host.runtime.catalog(), &graph, options, feed.files())?,
        false => Sinks::default(),
    };
    if let Some(mark) = &start.resume {
        host.runtime.drain()?;
        outputs.discard();
        host.restore(Checkpoint::from_bytes(&mark.host)?)?;
    }
    let routes = sinks.routes.clone();
    let writing = outputs.start(sinks, state, host.runtime.pool());
    let mut pace =
        Pace { skip: start.resume.map_or(0, |mark| mark.segments), every: start.checkpoint_rows, segments: 0, rows: 0 };
    let fed = feed.play(host, writing.stopped(), &mut |host, segment| pace.feed(host, segment, &writing));
    let fed = fed.and_then(|()| Ok(host.publish_views()?));
    // What was fed before a failure is still written to a pipe. A failure of the engine is the cause of any other.
    let drained = if cluster.is_some() && fed.is_err() { host.runtime.flush() } else { host.runtime.drain() };
    let named = routes.unused().try_for_each(|stream| host.runtime.catalog().find_stream(stream).map(drop));
    writing.finish(drained.map_err(Error::from).and(fed).and(named.map_err(Error::Failure)))
}

fn agree(options: &Options, cluster: Option<&Arc<Cluster>>) -> Result<(Start, Option<StateFolder>), Error> {
    if let Some(cluster) = cluster.filter(|cluster| !cluster.leads()) {
        return Ok((cluster.receive(Topic::Start, 0)?, None));
    }
    let outputs: Vec<Name> = options.outputs.iter().map(|(stream, _)| stream.into()).collect();
    let open = |path| StateFolder::open(path, &format!("{} {outputs:?}", options.job()?));
    let (state, resume) = options.state.as_deref().map(open).transpose()?.unzip();
    let start = Start {
        outputs,
        checkpoint_rows: state.is_some().then_some(options.checkpoint_rows),
        resume: resume.flatten(),
    };
    cluster.iter().for_each(|cluster| cluster.publish(Topic::Start, 0, &start));
    Ok((start, state))
}

/// Counts the segments of the input, which are the same on any number of workers and processes.
struct Pace {
    /// How many of them the checkpoint that the run resumed from covers.
    skip: u64,
    /// How many rows lie between checkpoints.
    every: Option<u64>,
    segments: u64,
    /// The rows since the last checkpoint.
    rows: u64,
}

impl Pace {
    fn feed(&mut self, host: &mut Host, segment: Segment, writing: &Writing) -> Result<(), Error> {
        self.segments += 1;
        if self.segments <= self.skip {
            return Ok(());
        }
        self.rows += (segment.arrivals.len + segment.entries.len()) as u64;
        feed_segment(host, segment)?;
        if self.every.is_some_and(|every| self.rows >= every) {
            let bytes = host.checkpoint()?.wait()?.to_bytes();
            let host = bytes.map_err(|error| Error::failure(format!("cannot encode a checkpoint: {error}")))?;
            writing.save(Mark { segments: self.segments, host });
            self.rows = 0;
        }
        Ok(())
    }
}
