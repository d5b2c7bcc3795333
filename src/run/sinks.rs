//! The files and pipes that a run writes to.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_operators::data::{Name, Shape};
use weir_operators::plan::{ERRORS, Graph};

use super::inputs::format_of;
use super::progress::say;
use super::render::{Rendered, Routes, Rule, SHOWN_ERRORS};
use super::{Error, Options, connectors};
use crate::catalog::Catalog;
use crate::diagnostic::Diagnostic;
use crate::format::{Format, Writer};

/// Where a stream is written.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    /// Standard output, as `{"stream":...,"event":...}` lines.
    Stdout,
    /// The end of a file, as the same lines.
    Append(PathBuf),
    /// A file of its own, with its format if an annotation gives one.
    File(PathBuf, Option<Format>),
}

/// An open [`Target`].
enum Sink {
    Lines(File, PathBuf),
    Table(Box<Writer>, PathBuf),
}

/// The open targets of a run, and the count of its rejected rows.
#[derive(Default)]
pub(super) struct Sinks {
    pub routes: Arc<Routes>,
    open: Vec<Sink>,
    rejected: u64,
}

/// Why writing stopped.
pub(super) enum Stop {
    /// The reader of the only output went away, which is how `head` says that it has enough.
    Satisfied,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

impl Sinks {
    /// Creates the files, none of which may be among `inputs`.
    pub fn open(catalog: &Catalog, graph: &Graph, options: &Options, inputs: &[PathBuf]) -> Result<Sinks, Error> {
        let (mut open, mut rules, mut taken) = (Vec::new(), Vec::new(), inputs.to_vec());
        for (stream, target) in targets(catalog, options)? {
            let (format, sink) = match target {
                Target::Stdout => (None, None),
                Target::Append(path) if options.state.is_some() => {
                    let message = format!("a resumed run would append rows to {} twice", path.display());
                    return Err(Error::usage(
                        message,
                        "replace the file.text sink with --output, or leave out --state",
                    ));
                }
                Target::Append(path) => {
                    let file = OpenOptions::new().create(true).append(true).open(&path);
                    (None, Some(Sink::Lines(file.map_err(|error| cannot_write(&path, &error))?, path)))
                }
                Target::File(path, declared) => {
                    claim(&path, &mut taken)?;
                    let format = choose_format(&path, declared, format_of(catalog, &options.feed, &stream))?;
                    let writer = Writer::create(&path, format, graph.shape_of(&stream).unwrap_or(&Shape::open()));
                    let writer = Box::new(writer.map_err(|error| cannot_write(&path, &error))?);
                    (Some(format), Some(Sink::Table(writer, path)))
                }
            };
            rules.push(Rule { stream, sink: sink.is_some().then_some(open.len()), format, used: false.into() });
            open.extend(sink);
        }
        Ok(Sinks { routes: Arc::new(Routes { rules, tables: io::stdout().is_terminal() }), open, rejected: 0 })
    }

    pub fn write(&mut self, Rendered { stdout, lines, tables, errors, error_count }: Rendered) -> Result<(), Stop> {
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
                    say(&super::render::show_rejected(
                        &format!("{}: {}", path.display(), refused.cause),
                        &refused.text,
                    ));
                }
                self.rejected += 1;
            }
        }
        Ok(())
    }

    /// Gives the files their names, and returns the number of rejected rows.
    pub fn finish(self) -> Result<u64, Error> {
        for sink in self.open {
            if let Sink::Table(writer, path) = sink {
                writer.finish().map_err(|error| Error::Failure(cannot_write(&path, &error)))?;
            }
        }
        Ok(self.rejected)
    }
}

/// Each stream that has a place of its own to go, by its full name if it exists yet.
fn targets(catalog: &Catalog, options: &Options) -> Result<Vec<(Name, Target)>, Error> {
    let may_come_later = options.feed.log.is_some() || options.feed.changes.is_some();
    let mut targets = Vec::new();
    for (name, path) in &options.outputs {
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

/// A stream's `--format` may be meant for its input, so for an output the name counts first.
fn choose_format(path: &Path, declared: Option<Format>, flag: Option<Format>) -> Result<Format, Error> {
    let by_name = Format::from_path(path).filter(|&format| !(format == Format::Csv && flag == Some(Format::RawCsv)));
    let unnamed = (!path.is_file() && path.extension().is_none()).then_some(Format::JsonLines);
    declared.or(by_name).or(flag).or(unnamed).ok_or_else(|| {
        let message = format!("the format of {} cannot be told from its name", path.display());
        Error::usage(message, "end the name in .csv, .tsv, .jsonl, .json or .parquet, or add --format STREAM=csv")
    })
}

/// Makes sure that writing a file destroys no input and no other output.
fn claim(path: &Path, taken: &mut Vec<PathBuf>) -> Result<(), Error> {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let is_stream = path.as_os_str() == "-" || path.exists() && !path.is_file();
    if !is_stream && taken.iter().any(|other| place(other) == place(path)) {
        let message = format!("{} is already an input or an output of this run", path.display());
        return Err(Error::usage(message, "give the output a file of its own"));
    }
    taken.push(path.to_owned());
    Ok(())
}

fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write {}: {error}", path.display()))
}

fn stop(path: &Path, error: &io::Error, alone: bool) -> Stop {
    match error.kind() {
        ErrorKind::BrokenPipe if alone => Stop::Satisfied,
        _ => Stop::Failed(Error::Failure(cannot_write(path, error))),
    }
}
