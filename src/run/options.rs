//! What a run is asked to do.

use std::path::PathBuf;
use std::str::FromStr;

use weir_operators::data::{Name, Value};
use weir_operators::dataflow::Settings;
use weir_operators::expr::function::time::DateOrder;

use super::Lateness;
use crate::cluster::Membership;
use crate::format::{Format, parse_json};
use crate::host::{Host, Set};

/// The options of `weir run`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The program files.
    pub programs: Vec<PathBuf>,
    /// The input.
    pub feed: FeedOptions,
    /// Streams, each with a file to write it to.
    pub outputs: Vec<(String, PathBuf)>,
    /// First values for variables.
    pub sets: Vec<Assignment>,
    /// Whether `sets` may change the type of a variable.
    pub force: bool,
    /// The workers.
    pub settings: Settings,
    /// This process's place in a cluster, if it is in one.
    pub membership: Option<Membership>,
    /// How long to wait for the other processes to start.
    pub patience: std::time::Duration,
    /// A folder for checkpoints, from which a run that was cut short goes on.
    pub state: Option<PathBuf>,
    /// How many input rows lie between checkpoints.
    pub checkpoint_rows: u64,
}

/// Where the input comes from, and how it is ordered.
#[derive(Clone, Debug, Default)]
pub struct FeedOptions {
    /// Streams, each with a file to read it from.
    pub inputs: Vec<(String, PathBuf)>,
    /// Streams, each with the format of its files, where their names do not tell.
    pub formats: Vec<(String, Format)>,
    /// Log lines to merge with the inputs by time.
    pub changes: Option<PathBuf>,
    /// A log to replay instead of any inputs.
    pub log: Option<PathBuf>,
    /// Event-time fields: for one stream, or for all the others.
    pub times: Vec<(Option<String>, Name)>,
    /// How far out of order the inputs may be.
    pub lateness: Option<Lateness>,
    /// The order of day and month in the inputs' dates.
    pub dates: Option<DateOrder>,
}

impl FeedOptions {
    /// The files that it names.
    pub fn files(&self) -> Vec<PathBuf> {
        self.inputs.iter().map(|(_, path)| path).chain(&self.changes).chain(&self.log).cloned().collect()
    }
}

impl Options {
    /// All that decides what the run computes, so that two runs can tell whether they are the same job. Files count by
    /// their size and not their path, which may differ from host to host.
    pub(super) fn job(&self) -> Result<String, super::Error> {
        let FeedOptions { inputs, formats, times, lateness, dates, .. } = &self.feed;
        let size = |path: PathBuf| match path.metadata() {
            Ok(metadata) if metadata.is_file() => Ok(metadata.len()),
            Err(error) if path.as_os_str() != "-" => Err(super::cannot_read(&path, &error).into()),
            _ => Err(super::Error::usage(
                format!(
                    "{} is a pipe, which can be read only once and by one process",
                    super::inputs::file_name(&path)
                ),
                "--hosts and --state need files",
            )),
        };
        let sizes = self.feed.files().into_iter().map(size).collect::<Result<Vec<_>, _>>()?;
        let programs = self.programs.iter().map(|path| super::read_program(path)).collect::<Result<Vec<_>, _>>()?;
        let streams: Vec<_> = inputs.iter().map(|(stream, _)| stream).collect();
        let job = format!("{:?}", (programs, streams, sizes, formats, times, lateness, &self.sets));
        Ok(job + &dates.map(|order| format!(" {order:?}")).unwrap_or_default())
    }
}

/// Reads `all`, or a duration such as `90s`, `1h30m` or `2d`.
pub fn parse_lateness(text: &str) -> Result<Lateness, String> {
    match text.eq_ignore_ascii_case("all") {
        true => Ok(Lateness::All),
        false => crate::duration::parse_millis(text).map(Lateness::Millis),
    }
}

/// `NAME=VALUE` or `NAME[KEY]=VALUE`.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The variable.
    pub name: Name,
    /// The key, for one key of a keyed variable.
    pub key: Option<Name>,
    /// The value, as it was written.
    pub text: String,
}

impl FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Assignment, String> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE or NAME[KEY]=VALUE")?;
        let keyed = text
            .split_once('[')
            .filter(|_| name.contains('['))
            .and_then(|(name, tail)| Some((name, tail.split_once("]=")?)));
        let (name, key, value) = keyed.map_or((name, None, value), |(name, (key, value))| (name, Some(key), value));
        let key = key.map(|key| match (unquoted(key), parse_json(key)) {
            (None, Ok(number @ Value::Float(_))) => number.cell().key_text(),
            (text, _) => text.unwrap_or(key).into(),
        });
        Ok(Assignment { name: name.trim().into(), key, text: value.into() })
    }
}

impl Assignment {
    /// The value: JSON if it reads as that, and otherwise text. For a variable that `holds_text`, only quotes are read.
    pub fn value(&self, holds_text: bool) -> Value {
        match parse_json(&self.text) {
            Ok(value) if !holds_text || value.cell().as_str().is_some() => value,
            _ => unquoted(&self.text).unwrap_or(&self.text).into(),
        }
    }

    /// What it assigns: `NAME` or `NAME[KEY]`.
    pub fn target(&self) -> Name {
        self.key.as_ref().map_or(self.name.clone(), |key| format!("{}[{key}]", self.name).into())
    }

    /// Sets the variable. Unless `force`, a value of another type is refused.
    pub fn apply(&self, host: &mut Host, force: bool) -> Result<(), crate::Error> {
        host.set(&self.to_set(host, force))
    }

    /// The command that [`Assignment::apply`] gives.
    pub fn to_set(&self, host: &Host, force: bool) -> Set {
        // SQL's variables are not in the catalog, and are all text.
        let declared = host.runtime.catalog().find_variable(None, &self.name);
        let holds_text = declared.map_or(true, |(_, variable)| variable.initial.cell().as_str().is_some() && !force);
        let values = vec![(self.name.clone(), Some(self.value(holds_text)))];
        Set { values, key: self.key.clone(), keep_type: !force, ..Set::default() }
    }
}

fn unquoted(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}
