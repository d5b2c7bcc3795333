//! Writes what the dataflow delivers: the workers encode it, and one thread writes it in order.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender};
use weir_operators::data::{Batch, Name, Shape};
use weir_operators::dataflow::{Delivery, Pending, Pool};
use weir_operators::plan::{ERRORS, Graph};

use super::inputs::format_of;
use super::progress::say;
use super::render::{Rendered, Routes, Rule, SHOWN_ERRORS};
use super::{Error, Options, connectors};
use crate::diagnostic::Diagnostic;
use crate::format::{Format, Writer};
use crate::host::Host;

/// Where a stream is written.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    /// Standard output, as `{"stream":...,"event":...}` lines.
    Stdout,
    /// The end of a file, as the same lines.
    Append(PathBuf),
    /// A file of its own.
    File(PathBuf, Option<Format>),
}

enum Queued {
    /// What a script put out before the files were open.
    Early(Arc<Graph>, Vec<(Name, Batch)>),
    /// The delivery is kept until it is written, so that a slow file slows the input.
    Rendering(Pending<(Rendered, Delivery)>),
    /// Nothing more is to be written.
    End,
}

/// The outputs of a run, before they are open.
pub(super) struct Outputs {
    sender: Sender<Queued>,
    queue: Receiver<Queued>,
    routes: Arc<OnceLock<(Arc<Routes>, Pool)>>,
}

/// The open outputs of a run.
pub(super) struct Writing {
    thread: JoinHandle<Result<Sinks, Stop>>,
    sender: Sender<Queued>,
    stopped: Receiver<()>,
}

/// An open [`Target`].
enum Sink {
    Lines(File, PathBuf),
    Table(Box<Writer>, PathBuf),
}

#[derive(Default)]
struct Sinks {
    open: Vec<Sink>,
    rejected: u64,
}

/// Why writing stopped.
enum Stop {
    /// The reader of the only output went away, which is how `head` says that it has enough.
    Satisfied,
    Failed(Error),
}

impl Outputs {
    /// The outputs, and the function that takes the deliveries.
    pub fn new() -> (Outputs, impl FnMut(Delivery) + Send + 'static) {
        let (sender, queue): (Sender<Queued>, _) = crossbeam_channel::unbounded();
        let routes: Arc<OnceLock<(Arc<Routes>, Pool)>> = Arc::default();
        let known = routes.clone();
        let outputs = Outputs { sender: sender.clone(), queue, routes };
        let deliver = move |delivery: Delivery| {
            _ = match known.get() {
                _ if delivery.streams.is_empty() => return,
                None => sender.send(Queued::Early(delivery.graph, delivery.streams)),
                Some((routes, pool)) => {
                    let routes = routes.clone();
                    sender.send(Queued::Rendering(
                        pool.spawn(move || (routes.render(&delivery.graph, &delivery.streams), delivery)),
                    ))
                }
            };
        };
        (outputs, deliver)
    }

    /// Creates the files, none of which may be among `inputs`, and starts writing. Only the process that `leads` is
    /// delivered anything.
    pub fn open(self, host: &mut Host, options: &Options, inputs: &[PathBuf], leads: bool) -> Result<Writing, Error> {
        let graph = host.runtime.graph()?.clone();
        let (mut sinks, mut rules, mut taken) = (Sinks::default(), Vec::new(), inputs.to_vec());
        for (stream, target) in if leads { targets(host, options)? } else { Vec::new() } {
            let cannot_write =
                |path: &Path, error| Diagnostic::error(format!("cannot write {}: {error}", path.display()));
            let (format, sink) = match target {
                Target::Stdout => (None, None),
                Target::Append(path) => {
                    let file = OpenOptions::new()
                        .create(true)
                        .append(true)
                        .open(&path)
                        .map_err(|error| cannot_write(&path, error))?;
                    (None, Some(Sink::Lines(file, path)))
                }
                Target::File(path, format) => {
                    claim(&path, &mut taken)?;
                    let chosen = format
                        .or_else(|| Format::from_path(&path))
                        .or_else(|| format_of(host.runtime.catalog(), &options.feed, &stream));
                    let format = chosen
                        .or((!path.is_file() && path.extension().is_none()).then_some(Format::JsonLines))
                        .ok_or_else(|| {
                            let message = format!("the format of {} cannot be told from its name", path.display());
                            Error::usage(
                                message,
                                "end the name in .csv, .tsv, .jsonl, .json or .parquet, or add --format STREAM=csv",
                            )
                        })?;
                    let writer = Writer::create(&path, format, graph.shape_of(&stream).unwrap_or(&Shape::open()));
                    (
                        Some(format),
                        Some(Sink::Table(Box::new(writer.map_err(|error| cannot_write(&path, error))?), path)),
                    )
                }
            };
            rules.push(Rule { stream, sink: sink.is_some().then_some(sinks.open.len()), format });
            sinks.open.extend(sink);
        }
        let routes = Arc::new(Routes { rules, tables: io::stdout().is_terminal() });
        _ = self.routes.set((routes.clone(), host.runtime.pool().clone()));
        let (running, stopped) = crossbeam_channel::bounded(0);
        let thread = std::thread::spawn(move || {
            let _running: Sender<()> = running;
            for queued in self.queue {
                match queued {
                    Queued::Early(graph, streams) => sinks.write(routes.render(&graph, &streams))?,
                    Queued::Rendering(pending) => {
                        // If the workers have stopped, whoever feeds them has the cause.
                        let Ok((rendered, _delivery)) = pending.wait() else { break };
                        sinks.write(rendered)?;
                    }
                    Queued::End => break,
                }
            }
            Ok(sinks)
        });
        Ok(Writing { thread, sender: self.sender, stopped })
    }
}

/// Each stream that has a place of its own to go, by its full name if it exists yet.
fn targets(host: &Host, options: &Options) -> Result<Vec<(Name, Target)>, Error> {
    let (catalog, mut targets) = (host.runtime.catalog(), Vec::new());
    for (name, path) in &options.outputs {
        let may_come_later = options.feed.log.is_some() || options.feed.changes.is_some();
        let stream = match catalog.find_stream(name) {
            Ok((app, stream)) => app.full_name(&stream.name),
            Err(_) if name == ERRORS || may_come_later => name.into(),
            Err(unknown) => return Err(unknown.into()),
        };
        targets.push((stream, Target::File(path.clone(), None)));
    }
    for (app, stream) in catalog.streams().filter(|_| options.feed.log.is_none()) {
        let name = app.full_name(&stream.name);
        if targets.iter().all(|(replaced, _)| *replaced != name) {
            targets.extend(connectors::sinks(stream)?.into_iter().map(|target| (name.clone(), target)));
        }
    }
    Ok(targets)
}

/// Makes sure that writing a file destroys no input and no other output.
fn claim(path: &Path, taken: &mut Vec<PathBuf>) -> Result<(), Error> {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let is_stream = path.as_os_str() == "-" || path.exists() && !path.is_file();
    if !is_stream && taken.iter().any(|other| place(other) == place(path)) {
        return Err(Error::usage(
            format!("{} is already an input or an output of this run", path.display()),
            "give the output a file of its own",
        ));
    }
    taken.push(path.to_owned());
    Ok(())
}

impl Sinks {
    fn write(&mut self, Rendered { stdout, lines, tables, errors, error_count }: Rendered) -> Result<(), Stop> {
        errors.iter().take((SHOWN_ERRORS as u64).saturating_sub(self.rejected) as usize).for_each(|error| say(error));
        self.rejected += error_count;
        if !stdout.is_empty() {
            let written = io::stdout().write_all(&stdout).and_then(|()| io::stdout().flush());
            written.map_err(|error| stop("standard output".as_ref(), &error, self.open.is_empty()))?;
        }
        let alone = self.open.len() == 1;
        for (index, bytes) in lines {
            if let Sink::Lines(file, path) = &mut self.open[index] {
                file.write_all(&bytes).map_err(|error| stop(path, &error, alone))?;
            }
        }
        for (index, encoded) in tables {
            let Sink::Table(writer, path) = &mut self.open[index] else { continue };
            for refused in writer.write(encoded).map_err(|error| stop(path, &error, alone))? {
                if self.rejected < SHOWN_ERRORS as u64 {
                    say(&format!("rejected: {}: {}\n  {}", path.display(), refused.cause, refused.text));
                }
                self.rejected += 1;
            }
        }
        Ok(())
    }
}

fn stop(path: &Path, error: &io::Error, alone: bool) -> Stop {
    match error.kind() {
        ErrorKind::BrokenPipe if alone => Stop::Satisfied,
        _ => Stop::Failed(Error::failure(format!("cannot write {}: {error}", path.display()))),
    }
}

impl Writing {
    /// A channel that is closed when writing has stopped.
    pub fn stopped(&self) -> &Receiver<()> {
        &self.stopped
    }

    /// Waits for the last write. Only if the input was `fed` to its end do the files get their
    /// names. Returns the number of rejected rows.
    pub fn finish(self, fed: Result<(), Error>) -> Result<u64, Error> {
        _ = self.sender.send(Queued::End);
        let sinks =
            match self.thread.join().unwrap_or_else(|_| Err(Stop::Failed(Error::failure("the writer panicked")))) {
                Ok(sinks) => sinks,
                Err(Stop::Satisfied) => return Ok(0),
                Err(Stop::Failed(error)) => return Err(error),
            };
        fed?;
        for sink in sinks.open {
            if let Sink::Table(writer, path) = sink {
                writer.finish().map_err(|error| Error::failure(format!("cannot write {}: {error}", path.display())))?;
            }
        }
        Ok(sinks.rejected)
    }
}
