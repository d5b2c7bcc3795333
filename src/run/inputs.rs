//! Works out what a run reads, and checks that those inputs can be put in one order.

use std::path::{Path, PathBuf};

use weir_operators::data::{Name, Value};
use weir_operators::expr::function::time::DateOrder;
use weir_operators::plan::{ERRORS, Graph, Role};

use super::connectors::{Columns, file_sources};
use super::mistyped::compared_with_numbers;
use super::{Error, FeedOptions, Lateness, parse_lateness};
use crate::catalog::{App, Catalog, StreamDef};
use crate::diagnostic::Diagnostic;
use crate::format::{Format, Reader, Wanted};

/// One file that feeds a stream.
#[derive(Clone, Debug)]
pub(super) struct Input {
    /// The stream's full name.
    pub stream: Name,
    /// The stream's name as users see it.
    pub label: Name,
    pub path: PathBuf,
    pub format: Format,
    pub wanted: Wanted,
    /// The only columns to load, with their types, if its `@source` names any.
    pub columns: Columns,
    /// The fields that are compared with numbers.
    pub numeric: Vec<Name>,
    /// The event-time field.
    pub time: Option<Name>,
    /// Whether it fills a table and has no time, so that it is read before any other input.
    pub goes_first: bool,
    pub lateness: Lateness,
    /// The order of day and month in its dates, if that is given.
    pub dates: Option<DateOrder>,
    /// The field that moves its app's clock, if that has `playback`.
    pub playback: Option<Name>,
}

impl Input {
    /// The file, as it is named in messages.
    pub fn file(&self) -> Name {
        file_name(&self.path)
    }
}

pub(super) fn file_name(path: &Path) -> Name {
    if path.as_os_str() == "-" { "<stdin>".into() } else { path.display().to_string().into() }
}

/// The inputs, in the order in which they win ties: those that feed a variable, then by order of definition.
pub(super) fn resolve(catalog: &Catalog, graph: &Graph, options: &FeedOptions) -> Result<Vec<Input>, Error> {
    let full_name = |name: &str| catalog.find_stream(name).map(|(app, stream)| app.full_name(&stream.name));
    let given = options
        .inputs
        .iter()
        .map(|(name, path)| Ok((full_name(name)?, path)))
        .collect::<Result<Vec<_>, Diagnostic>>()?;
    let named =
        options.formats.iter().map(|(name, _)| name).chain(options.times.iter().filter_map(|(name, _)| name.as_ref()));
    named.map(|name| full_name(name)).try_for_each(|found| found.map(drop))?;
    let mut inputs = Vec::new();
    for (app, stream) in catalog.streams() {
        let name = app.full_name(&stream.name);
        let paths = given
            .iter()
            .filter(|(given, _)| *given == name)
            .map(|(_, path)| ((*path).clone(), None, Columns::default()));
        let mut files: Vec<_> = paths.collect();
        if files.is_empty() {
            files = file_sources(stream)?;
        }
        for (path, format, columns) in files {
            let input = describe(catalog, graph, (app, stream), (path, format), options)?;
            inputs.push(input.with_columns(columns));
        }
    }
    inputs.sort_by_cached_key(|input| !graph.feeds_variable(&input.stream));
    check_order(graph, &inputs, options)?;
    Ok(inputs)
}

/// The format that `--format` gives a stream.
pub(super) fn format_of(catalog: &Catalog, options: &FeedOptions, stream: &str) -> Option<Format> {
    let means_stream = |name: &str| {
        name == stream || catalog.find_stream(name).is_ok_and(|(app, def)| app.full_name(&def.name) == stream)
    };
    options.formats.iter().rfind(|(name, _)| means_stream(name)).map(|(_, format)| *format)
}

fn describe(
    catalog: &Catalog,
    graph: &Graph,
    (app, stream): (&App, &StreamDef),
    (path, declared): (PathBuf, Option<Format>),
    options: &FeedOptions,
) -> Result<Input, Error> {
    let (name, label) = (app.full_name(&stream.name), catalog.label(app, &stream.name));
    let format =
        format_of(catalog, options, &name).or(declared).or_else(|| Format::from_path(&path)).ok_or_else(|| {
            let message = format!("the format of {} cannot be told from its name", file_name(&path));
            Error::usage(message, format!("add --format {label}=csv, or tsv, jsonl, json, lines, parquet or pcap"))
        })?;
    let is_this = |name: &String| catalog.find_stream(name).is_ok_and(|(_, found)| std::ptr::eq(found, stream));
    let own_time =
        options.times.iter().rfind(|(name, _)| name.as_ref().is_some_and(is_this)).map(|(_, field)| field.clone());
    let any_time = options.times.iter().rfind(|(name, _)| name.is_none()).map(|(_, field)| field.clone());
    let wanting = |time| Wanted {
        layout: stream.file_layout.clone(),
        seeks_header: stream.file_layout.is_none(),
        ..Wanted::for_stream(graph, app, stream, time)
    };
    let any_time =
        any_time.filter(|field| !(stream.is_table && lacks(&path, format, wanting(Some(field.clone())), field)));
    let time = own_time.or(any_time).or_else(|| stream.config("time").map(|field| field.to_string().into()));
    let lateness = match (options.lateness, stream.config("lateness")) {
        (Some(lateness), _) => lateness,
        (None, None) => Lateness::Rows,
        (None, Some(Value::Int(millis))) => Lateness::Millis(millis.max(0)),
        (None, Some(text)) => {
            parse_lateness(&text.to_string()).map_err(|cause| Diagnostic::error(format!("{label}: {cause}")))?
        }
    };
    let mut wanted = wanting(time.clone());
    // A change may deploy queries that read other fields.
    wanted.needs.all |= options.changes.is_some();
    wanted.respell = !wanted.any_case && options.changes.is_none();
    Ok(Input {
        numeric: compared_with_numbers(catalog, graph, &name),
        stream: name,
        label,
        path,
        format,
        wanted,
        columns: Columns::default(),
        goes_first: stream.is_table && time.is_none(),
        time,
        lateness,
        dates: options.dates,
        playback: app.playback.clone(),
    })
}

/// Whether a file's header, or else its first rows, show that it has no such field. A pipe cannot be looked into.
fn lacks(path: &Path, format: Format, wanted: Wanted, field: &Name) -> bool {
    let reader = path.is_file().then(|| Reader::open(path, format, wanted).ok()).flatten();
    let mut chunks = reader.into_iter().flatten().map_while(Result::ok).map(|job| job());
    chunks
        .find(|chunk| !chunk.present.is_empty() || !chunk.sample.is_empty())
        .is_some_and(|it| !it.present.contains(field))
}

fn check_order(graph: &Graph, inputs: &[Input], options: &FeedOptions) -> Result<(), Error> {
    let needs_time = |message| Err(Error::usage(message, "name the event-time field with --time FIELD"));
    if inputs.iter().map(|input| &input.path).chain(&options.changes).filter(|path| path.as_os_str() == "-").count() > 1
    {
        return Err(Error::usage("standard input can feed only one input", "put the others in files"));
    }
    if options.lateness.is_some() && inputs.iter().all(|input| input.time.is_none()) {
        return needs_time("--lateness has no meaning without a time".into());
    }
    let inputs: Vec<_> = inputs.iter().filter(|input| !input.goes_first).collect();
    if inputs.iter().all(|input| input.time.is_some()) {
        return Ok(());
    }
    let reached: Vec<_> = inputs.iter().map(|input| graph.reached_from(graph.entries[&input.stream])).collect();
    for (index, input) in inputs.iter().enumerate().filter(|(_, input)| input.time.is_none()) {
        let nodes = || graph.nodes.iter().filter(|node| reached[index][node.index] && node.owner != ERRORS);
        let follows = |other: &Input| other.stream == input.stream && input.wanted.layout.is_some();
        let meets = |other: &usize| {
            *other != index && !follows(inputs[*other]) && nodes().any(|node| reached[*other][node.index])
        };
        if let Some(other) = (0..inputs.len()).find(meets) {
            let (one, other) = (input.file(), inputs[other].file());
            return needs_time(format!(
                "{one} and {other} meet in a query or through a variable, so they must be merged by time"
            ));
        }
        if options.changes.is_some() {
            return needs_time(format!("--changes are merged by time, and {} has none", input.file()));
        }
        if let Some(node) = nodes().find(|node| node.clause.needs_clock() && input.playback.is_none()) {
            return needs_time(format!("`{}` needs a clock, and {} has no time", node.clause.describe(), input.file()));
        }
    }
    Ok(())
}

/// The nodes that take the events of a stream: clauses of queries, and its own delivery.
pub(super) fn readers<'g>(graph: &'g Graph, stream: &'g Name) -> impl Iterator<Item = &'g weir_operators::plan::Node> {
    let fed = graph.fed_by(graph.entries[stream]);
    graph.nodes.iter().filter(move |node| fed[node.index] && (node.role == Role::Exit || node.owner != *stream))
}
