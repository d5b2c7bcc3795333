//! Feeds a host from files: a log as it is, or inputs merged by time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::Receiver;
use weir_operators::data::Name;
use weir_operators::dataflow::Pool;

use super::chunks::Chunks;
use super::doubts::Doubts;
use super::inputs::{self, Input, file_name};
use super::order::{self, Lateness, MOST_OUT_OF_PLACE, OutOfPlace, Sorter};
use super::prepare::Prepared;
use super::progress::{Progress, say};
use super::share::Sharing;
use super::source::{CHUNKS_AHEAD, Source, on_workers};
use super::unseen::{self, Seen};
use super::{Error, FeedOptions, cannot_read, print_warnings};
use crate::catalog::Dialect;
use crate::cluster::Cluster;
use crate::diagnostic::Diagnostic;
use crate::format::Reader;
use crate::host::{Command, Host, Segment};
use crate::runtime::Line;
use crate::{duration, log};

/// The open files of a run.
pub struct Feed {
    /// The segments of the log, each with its bytes.
    log: Option<Source<(Segment, u64)>>,
    /// The inputs without a time, tables first, and then those with one in the order in which they win ties.
    open: Vec<Open>,
    /// The inputs that nothing read at the start, but that a change may bring a reader.
    unread: Vec<Arc<Input>>,
    files: Vec<PathBuf>,
    progress: Progress,
}

/// What lets a segment happen: [`feed_segment`], or something around it.
pub type Feeding<'a> = dyn FnMut(&mut Host, Segment) -> Result<(), Error> + 'a;

struct Open {
    /// None for the file of changes.
    input: Option<Arc<Input>>,
    file: Name,
    /// The size in bytes, unless it is a pipe.
    size: Option<u64>,
    chunks: Chunks,
    seen: Seen,
}

impl Feed {
    /// Checks the options against the host's apps, and opens the files. In a `cluster`, every process opens them all.
    pub fn open(host: &mut Host, options: &FeedOptions, cluster: Option<&Arc<Cluster>>) -> Result<Feed, Error> {
        let (graph, pool) = (host.runtime.graph()?.clone(), host.runtime.pool().clone());
        let mut feed = Feed {
            log: None,
            open: Vec::new(),
            unread: Vec::new(),
            files: options.files(),
            progress: Progress::new(None),
        };
        if let Some(path) = &options.log {
            host.order_by_event_time()?;
            let mut reader = log::Reader::open(path).map_err(|error| cannot_read(path, &error))?;
            feed.progress = Progress::new(reader.size());
            let workers = pool.workers();
            let ahead = std::iter::from_fn(move || {
                let (job, bytes) = (reader.next()?, reader.progress());
                Some(job.map(|job| on_workers(&pool, move || (job(), bytes))))
            });
            feed.log = Some(Source::start(file_name(path), ahead, CHUNKS_AHEAD * workers));
            return Ok(feed);
        }
        let inputs = inputs::resolve(host.runtime.catalog(), &graph, options)?;
        let runs_by_itself = host.runtime.catalog().apps.iter().all(|app| app.dialect == Dialect::Sql);
        if inputs.is_empty() && options.changes.is_none() && !runs_by_itself {
            return Err(Error::usage("there is nothing to read", "add --input STREAM=FILE or --log FILE"));
        }
        feed.open.extend(options.changes.as_deref().map(|path| Open::changes(path, pool.clone())).transpose()?);
        for (index, input) in inputs.into_iter().map(Arc::new).enumerate() {
            feed.files.push(input.path.clone());
            feed.open.push(Open::input(index, input.clone(), cluster.cloned(), pool.clone())?);
            feed.unread.extend((!is_read(host, &input)?).then_some(input));
        }
        if let Some(input) = feed.unread.first().filter(|_| options.changes.is_none()) {
            return Err(nothing_reads(input));
        }
        // A pipe may never end, so it goes after the files.
        feed.open.sort_by_key(|open| {
            let (is_timed, goes_first) =
                (open.lateness().is_some(), open.input.as_ref().is_some_and(|it| it.goes_first));
            (!goes_first, is_timed, !is_timed && open.size.is_none())
        });
        feed.progress = Progress::new(feed.open.iter().map(|open| open.size).sum());
        Ok(feed)
    }

    /// The files that are read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Feeds the host to the end of the input, or until `stopped` is closed. Each segment goes through `send`.
    pub fn play(mut self, host: &mut Host, stopped: &Receiver<()>, send: &mut Feeding<'_>) -> Result<(), Error> {
        let (mut end, mut doubts, is_log) = (None, Doubts::default(), self.log.is_some());
        self.play_all(host, stopped, &mut |host, segment| {
            check_end(&segment, &mut end)?;
            doubts.note(host, &segment, is_log);
            let logged = if is_log { segment.arrivals.parts.clone() } else { Vec::new() };
            send(host, segment)?;
            Ok(doubts.search(host, &logged)?)
        })?;
        doubts.warnings().iter().for_each(|warning| say(warning));
        Ok(())
    }

    fn play_all(&mut self, host: &mut Host, stopped: &Receiver<()>, send: &mut Feeding<'_>) -> Result<(), Error> {
        if let Some(log) = &self.log {
            while let Some((segment, bytes)) = log.next(stopped)? {
                self.progress.add(segment.arrivals.len, bytes);
                send(host, segment)?;
            }
            if let held @ 1.. = host.paces().map(|pace| pace.held).sum::<usize>() {
                let waiting =
                    Diagnostic::warning(format!("{held} events still wait for their time at the end of the log"));
                say(&waiting.hint(r#"a last line {"end":true} lets them through"#));
            }
            return Ok(());
        }
        let untimed = self.open.partition_point(|open| open.lateness().is_none());
        for open in &mut self.open[..untimed] {
            while let Some(chunk) = open.next(&mut self.progress, stopped)? {
                chunk.segment.into_iter().try_for_each(|segment| send(host, segment))?;
            }
        }
        merge_by_time(&mut self.open[untimed..], host, &mut self.progress, stopped, send)?;
        host.runtime.end()?;
        let inputs = self.open.iter().filter_map(|open| Some((open.input.as_deref()?, &open.seen)));
        unseen::warnings(inputs).iter().for_each(|warning| say(warning));
        host.runtime.drain()?;
        self.unread.iter().try_for_each(|input| if is_read(host, input)? { Ok(()) } else { Err(nothing_reads(input)) })
    }
}

impl Open {
    fn changes(path: &Path, pool: Pool) -> Result<Open, Error> {
        let reader = log::Reader::open(path).map_err(|error| cannot_read(path, &error))?.without_clock_start();
        let workers = pool.workers();
        let ahead = reader.map(move |job| job.map(|job| on_workers(&pool, || Prepared::of_changes(job()))));
        let chunks = Chunks::Serial(Source::start(file_name(path), ahead, CHUNKS_AHEAD * workers));
        Ok(Open { input: None, file: file_name(path), size: Some(0), chunks, seen: Seen::default() })
    }

    fn input(index: usize, input: Arc<Input>, cluster: Option<Arc<Cluster>>, pool: Pool) -> Result<Open, Error> {
        let reader = Reader::open(&input.path, input.format, input.wanted.clone())
            .map_err(|error| cannot_read(&input.path, &error))?;
        if reader.is_pipe() && input.time.is_some() && input.lateness == Lateness::Rows {
            let message = format!("{} is a pipe, which cannot be sorted ahead", input.file());
            return Err(Error::usage(message, "say how late a row may be: --lateness 0s if they are in order"));
        }
        let size = reader.size();
        let chunks = Chunks::start(reader, Sharing { input: input.clone(), index, cluster, pool });
        Ok(Open { file: input.file(), size, chunks, input: Some(input), seen: Seen::default() })
    }

    /// How far out of order it may be; none if it has no time.
    fn lateness(&self) -> Option<Lateness> {
        self.input.as_ref().map_or(Some(Lateness::Rows), |input| input.time.as_ref().map(|_| input.lateness))
    }

    fn next(&mut self, progress: &mut Progress, stopped: &Receiver<()>) -> Result<Option<Prepared>, Error> {
        let Some(mut chunk) = self.chunks.next(stopped)? else { return Ok(None) };
        progress.add(chunk.rows, chunk.bytes);
        self.seen.note(&mut chunk);
        Ok(Some(chunk))
    }

    /// Fails if the rows so far show that the time field was misnamed.
    fn check_time_field(&self) -> Result<(), Error> {
        let Some(input) = &self.input else { return Ok(()) };
        let Some(field) = input.time.as_ref().filter(|field| self.seen.lacks(field)) else { return Ok(()) };
        let hint = format!("name this file's time field with --time {}=FIELD", input.label);
        Err(self
            .seen
            .suggest(Diagnostic::error(format!("{} has no time field `{field}`", self.file)).hint(hint), field)
            .into())
    }
}

fn merge_by_time(
    open: &mut [Open],
    host: &mut Host,
    progress: &mut Progress,
    stopped: &Receiver<()>,
    send: &mut Feeding<'_>,
) -> Result<(), Error> {
    let mut sorters: Vec<_> = open.iter().map(|open| Sorter::new(open.lateness().unwrap_or_default())).collect();
    loop {
        let ready = order::take_ready(&mut sorters);
        if !ready.is_empty() {
            send(host, order::merge(ready))?;
            continue;
        }
        let Some(index) = order::next_to_read(&sorters) else { return Ok(()) };
        let (open, sorter) = (&mut open[index], &mut sorters[index]);
        let Some(Prepared { runs, rejected, rows, .. }) = open.next(progress, stopped)? else {
            open.check_time_field()?;
            sorter.close();
            continue;
        };
        // A header settles the matter, and so do many rows; a few from a pipe do not.
        if !(1..100).contains(&rows) {
            open.check_time_field()?;
        }
        sorter.push_rejected(rejected);
        runs.into_iter().try_for_each(|run| sorter.push(run)).map_err(|stray| out_of_place(&open.file, &stray))?;
    }
}

/// Lets a segment happen, and hands it to the workers at once.
pub fn feed_segment(host: &mut Host, segment: Segment) -> Result<(), Error> {
    host.feed(segment)?;
    if !host.warnings.is_empty() {
        // Another thread reports rejected rows, and the two must not race.
        host.runtime.drain()?;
        print_warnings(host);
    }
    Ok(host.runtime.flush()?)
}

/// Fails if anything follows an `end` line, which `end` remembers. It would reopen windows that have been released.
fn check_end(Segment { arrivals, entries }: &Segment, end: &mut Option<Line>) -> Result<(), Error> {
    let place = entries.iter().position(|entry| matches!(entry.command, Command::End)).filter(|_| end.is_none());
    let more = place
        .map_or(arrivals.len + entries.len() > 0, |at| at + 1 < entries.len() || entries[at].before < arrivals.len);
    *end = end.take().or_else(|| entries[place?].line.clone());
    match end {
        Some(Line { file, number }) if more => {
            Err(Error::failure(format!("{file}, line {number}: the input ends here, but more follows")))
        }
        _ => Ok(()),
    }
}

/// Whether something that is running, or has run, reads an input.
fn is_read(host: &mut Host, input: &Input) -> Result<bool, Error> {
    let graph = host.runtime.graph()?.clone();
    if !graph.entries.contains_key(&input.stream) {
        return Ok(true);
    }
    let mut lifetimes = std::collections::BTreeSet::new();
    for node in inputs::readers(&graph, &input.stream) {
        let direct =
            graph.nodes.iter().any(|from| from.owner == input.stream && from.edges().any(|edge| edge.to == node.index));
        match &node.lifetime {
            None if direct => return Ok(true),
            Some(_) if node.shared && node.rows.load(Relaxed) > 0 => return Ok(true),
            Some(lifetime) if direct => drop(lifetimes.insert(lifetime)),
            _ => {}
        }
    }
    for lifetime in lifetimes {
        if host.runtime.values(lifetime)?.iter().any(|setting| setting.value == Some(true.into())) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn nothing_reads(input: &Input) -> Error {
    let message = format!("nothing that is running reads {}, so {} has no effect", input.label, input.file());
    Error::Failure(Diagnostic::error(message).hint("check the stream's name; a pump is stopped unless it is STARTED"))
}

fn out_of_place(file: &Name, OutOfPlace { line, behind }: &OutOfPlace) -> Error {
    let message = format!(
        "{file}, line {line}: the row is more than {MOST_OUT_OF_PLACE} rows out of place, {behind} ms behind the newest time"
    );
    let hint = format!(
        "--lateness {} would serve for this row; --lateness all sorts the whole input",
        duration::at_least(*behind)
    );
    Error::Failure(Diagnostic::error(message).hint(hint))
}
