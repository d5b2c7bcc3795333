//! Plays the input for some candidates: many to a pass if they can share a graph, and otherwise one by one.

use crossbeam_channel::Receiver;
use serde::Serialize;
use weir_operators::candidate::{MOST_CANDIDATES, Span, span_of};
use weir_operators::data::{Batch, Clock, Name, Shape};
use weir_operators::dataflow::Delivery;
use weir_operators::plan::ERRORS;

use super::binding::Binding;
use super::{Candidate, Experiment};
use crate::catalog::{Catalog, Exits, RESULTS};
use crate::diagnostic::Diagnostic;
use crate::host::Host;
use crate::run::{Error, Feed, SHOWN_ERRORS, load_quietly, means_stream, show_error};

/// What users should know about a trial, apart from its results.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Notes {
    /// Why the input was read once for each candidate, if it was.
    pub obstacle: Option<String>,
    /// Warnings about the programs and the input.
    pub warnings: Vec<String>,
    /// How many rows were rejected, for any candidate, in the pass that rejected most.
    pub rejected: u64,
    /// The first of those, with their causes.
    pub rejections: Vec<String>,
}

/// The rows of one stream in one epoch.
pub(crate) struct Output<'a> {
    /// The stream's full name.
    pub stream: &'a Name,
    pub label: &'a Name,
    pub batch: &'a Batch,
    pub shape: &'a Shape,
    /// Whether it is among the experiment's streams, and not only [watched](Trial::watched).
    pub counts: bool,
    pub clock: &'a Clock,
    /// Whether the epoch is the end of the input.
    pub end: bool,
    /// The candidates of the pass.
    pass: Span,
    differs: bool,
}

impl Output<'_> {
    /// The candidates that have a row.
    #[inline]
    pub fn span(&self, row: usize) -> Span {
        let instance = if self.differs { *self.batch.instances.get(row) } else { 0 };
        let span = span_of(instance, self.pass.end - self.pass.start);
        self.pass.start + span.start..self.pass.start + span.end
    }
}

/// Takes the output of a trial.
pub(crate) trait Observer: Send {
    /// Hears that the input starts from its beginning.
    fn rewind(&mut self) {}

    /// Takes the output of an epoch.
    fn observe(&mut self, outputs: &[Output<'_>]) -> Result<(), Error>;
}

/// Looks at nothing.
impl Observer for () {
    fn observe(&mut self, _outputs: &[Output<'_>]) -> Result<(), Error> {
        Ok(())
    }
}

/// An experiment, with what its passes so far have shown.
pub(crate) struct Trial<'a> {
    experiment: &'a Experiment,
    /// The full names of streams that observers see as well as the experiment's.
    pub watched: Vec<Name>,
    /// The apps at the end of the input.
    pub catalog: Catalog,
    pub notes: Notes,
    passes: usize,
}

impl Trial<'_> {
    pub fn new(experiment: &Experiment) -> Trial<'_> {
        Trial { experiment, watched: Vec::new(), catalog: Catalog::default(), notes: Notes::default(), passes: 0 }
    }

    /// Shows the output of all the candidates to an observer, and returns it.
    pub fn run<O: Observer>(&mut self, candidates: &[Candidate], new: impl Fn() -> O) -> Result<O, Error> {
        let (mut observer, side_by_side) = (new(), self.notes.obstacle.is_none());
        let size = if side_by_side { MOST_CANDIDATES as usize } else { 1 };
        for (first, some) in (0..).step_by(size).zip(candidates.chunks(size)) {
            match self.pass(first..first + some.len() as u32, some, &mut observer) {
                Err(_) if side_by_side && self.notes.obstacle.is_some() => return self.run(candidates, new),
                outcome => outcome?,
            }
        }
        Ok(observer)
    }

    fn pass(&mut self, span: Span, candidates: &[Candidate], observer: &mut impl Observer) -> Result<(), Error> {
        let (sender, deliveries) = crossbeam_channel::unbounded();
        let mut host = Host::start(&self.experiment.settings, move |delivery| _ = sender.send(delivery))?;
        let (running, stopped) = crossbeam_channel::bounded::<()>(0);
        let watched = self.watched.clone();
        let mut audience = Audience { span, streams: &self.experiment.streams, watched, notes: Notes::default() };
        let outcome = std::thread::scope(|scope| {
            let observing = scope.spawn(|| {
                let _running = running;
                observer.rewind();
                deliveries.into_iter().try_for_each(|delivery| audience.show(&delivery, observer))
            });
            let played = self.play(&mut host, candidates, &stopped);
            host.runtime.abort();
            drop(host);
            observing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(played)
        });
        if audience.notes.rejected > self.notes.rejected {
            (self.notes.rejected, self.notes.rejections) = (audience.notes.rejected, audience.notes.rejections);
        }
        outcome
    }

    fn play(&mut self, host: &mut Host, candidates: &[Candidate], stopped: &Receiver<()>) -> Result<(), Error> {
        let Experiment { programs, feed: options, streams, .. } = self.experiment;
        let mut binding = Binding::new(self.experiment, candidates, self.notes.obstacle.is_none());
        let mut play = || {
            let named = [&streams[..], &self.watched].concat();
            host.runtime.set_exits(Exits::LooseEnds { named, sinks: options.log.is_none() })?;
            load_quietly(host, programs)?;
            binding.bind(host)?;
            if options.log.is_none() && options.changes.is_none() {
                binding.check()?;
                streams.iter().try_for_each(|stream| host.runtime.catalog().find_stream(stream).map(drop))?;
            }
            host.runtime.graph()?;
            self.check_rereadable()?;
            let feed = Feed::open(host, options, None)?;
            self.passes += 1;
            feed.play(host, stopped, &mut |host, segment| binding.feed(host, segment))?;
            host.publish_views()?;
            host.runtime.drain()?;
            binding.check()?;
            Ok::<_, Error>(streams.iter().try_for_each(|stream| host.runtime.catalog().find_stream(stream).map(drop))?)
        };
        let played = play();
        let obstacle = host.runtime.obstacle().or(binding.obstacle).map(str::to_owned);
        self.notes.obstacle = self.notes.obstacle.take().or(obstacle);
        self.catalog = host.runtime.catalog().clone();
        for warning in host.warnings.drain(..).chain(binding.warning()).map(|warning| warning.to_string()) {
            if self.notes.warnings.len() < MOST_WARNINGS && !self.notes.warnings.contains(&warning) {
                self.notes.warnings.push(warning);
            }
        }
        played
    }

    fn check_rereadable(&self) -> Result<(), Diagnostic> {
        let is_pipe =
            |path: &std::path::PathBuf| path.as_os_str() == "-" || path.metadata().is_ok_and(|it| !it.is_file());
        if self.passes == 0 || !self.experiment.feed.files().iter().any(is_pipe) {
            return Ok(());
        }
        let cause = self.notes.obstacle.as_ref().map(|obstacle| format!(", since {obstacle}")).unwrap_or_default();
        Err(Diagnostic::error(format!("the input must be read more than once{cause}, and a pipe cannot be"))
            .hint("save it to a file first"))
    }
}

/// How many different warnings are kept.
const MOST_WARNINGS: usize = 100;

/// Sorts out the deliveries of one pass.
struct Audience<'a> {
    span: Span,
    streams: &'a [Name],
    watched: Vec<Name>,
    notes: Notes,
}

impl Audience<'_> {
    fn show(&mut self, delivery: &Delivery, observer: &mut impl Observer) -> Result<(), Error> {
        let (graph, epoch, mut outputs) = (&delivery.graph, delivery.epoch(), Vec::new());
        for (stream, batch) in delivery.streams.iter().filter(|(stream, _)| stream != RESULTS) {
            if stream == ERRORS {
                let shown = (0..batch.len()).take(SHOWN_ERRORS - self.notes.rejections.len());
                self.notes.rejections.extend(shown.map(|row| show_error(batch, row)));
                self.notes.rejected += batch.len() as u64;
                continue;
            }
            let exit = &graph.nodes[graph.exits[stream]];
            outputs.push(Output {
                stream,
                label: &graph.labels[stream],
                batch,
                shape: &exit.shapes[0],
                counts: match self.streams {
                    [] => !self.watched.contains(stream),
                    names => names.iter().any(|name| means_stream(name, stream)),
                },
                clock: epoch.clock_of(&exit.app),
                end: epoch.end,
                pass: self.span.clone(),
                differs: graph.candidates.streams.contains(stream),
            });
        }
        observer.observe(&outputs)
    }
}
