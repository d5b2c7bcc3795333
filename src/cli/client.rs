//! `weir set`, `get`, `tail` and `deploy`: the clients of a running server.

use std::io::{ErrorKind, Read, Write};
use std::path::PathBuf;

use clap::Args;
use serde_json::Value;
use weir::catalog::Dialect;
use weir::diagnostic::Diagnostic;
use weir::operators::data::{self, Json, Name};
use weir::operators::expr::function::time::parse_instant;
use weir::run::{Assignment, Error, read_program};

use super::print;
use super::remote::{Address, Remote, escape};

/// Who makes a change, and why, for the history.
#[derive(Args)]
pub struct Author {
    #[command(flatten)]
    address: Address,
    /// Who makes the change
    #[arg(long, value_name = "NAME", env = "USER", hide_env_values = true)]
    by: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Author {
    fn open(self) -> Result<Remote, Error> {
        let mut remote = self.address.open()?;
        let notes = [("weir-user", self.by), ("weir-reason", self.reason)];
        remote
            .headers
            .extend(notes.into_iter().filter_map(|(name, note)| Some((name, note?.replace(char::is_control, " ")))));
        Ok(remote)
    }
}

/// The flags of `weir set`.
#[derive(Args)]
pub struct Set {
    /// The variable and its value: JSON, or else text
    #[arg(value_name = "[APP.]NAME=VALUE")]
    assignment: Assignment,
    /// The one key of a keyed variable that this is for
    #[arg(long, value_name = "KEY")]
    key: Option<Name>,
    /// When it applies: epoch milliseconds, a date-time, or +DURATION from now
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<i64>,
    /// Let the type of the variable change
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    author: Author,
}

fn time(text: &str) -> Result<i64, String> {
    match text.strip_prefix('+') {
        Some(wait) => Ok(jiff::Timestamp::now().as_millisecond().saturating_add(weir::duration::parse_millis(wait)?)),
        None => parse_instant(text).ok_or_else(|| "expected epoch milliseconds, a date-time, or +DURATION".into()),
    }
}

fn variable_path(name: &str, key: Option<&str>) -> String {
    let query = key.map(|key| format!("?key={}", escape(key)));
    format!("/v1/variables/{}{}", escape(name), query.unwrap_or_default())
}

impl Set {
    /// Sets the variable, and prints the receipt.
    pub fn execute(self) -> Result<(), Error> {
        let (remote, key) = (self.author.open()?, self.key.or(self.assignment.key.clone()));
        let path = variable_path(&self.assignment.name, key.as_deref());
        // A variable that cannot be read is a SQL one that has no value yet, or else the server will refuse to set it.
        let holds_text =
            remote.json("GET", &path, "").map_or(true, |present| present["value"].is_string() && !self.force);
        let keys = [("value", self.assignment.value(holds_text)), ("at", self.at.into()), ("force", self.force.into())];
        let body = data::Value::from(Vec::from(keys.map(|(key, value)| (Name::from(key), value))));
        print_receipt(remote.json("PUT", &path, &Json(body.cell()).to_string())?)
    }
}

/// Prints the warnings of a receipt to standard error, and the rest of it to standard output.
fn print_receipt(mut receipt: Value) -> Result<(), Error> {
    let warnings = receipt.as_object_mut().and_then(|receipt| receipt.shift_remove("warnings")).unwrap_or_default();
    for warning in warnings.as_array().into_iter().flatten() {
        let mut shown = Diagnostic::warning(warning["message"].as_str().unwrap_or_default());
        shown.hint = warning["hint"].as_str().map(str::to_owned);
        _ = writeln!(std::io::stderr(), "{shown}");
    }
    print(format_args!("{receipt}\n"))
}

/// The flags of `weir get`.
#[derive(Args)]
pub struct Get {
    /// The variable; without one, all of them
    #[arg(value_name = "[APP.]NAME")]
    name: Option<String>,
    /// One key of a keyed variable
    #[arg(long, value_name = "KEY", requires = "name", conflicts_with = "history")]
    key: Option<String>,
    /// Print the changes instead, one a line
    #[arg(long)]
    history: bool,
    #[command(flatten)]
    address: Address,
}

impl Get {
    /// Prints a value as JSON, every value as `APP.NAME=VALUE`, or changes.
    pub fn execute(self) -> Result<(), Error> {
        let path = match (&self.name, self.history) {
            (Some(name), false) => variable_path(name, self.key.as_deref()),
            (Some(name), true) => variable_path(name, None) + "/history",
            (None, false) => "/v1/variables".into(),
            (None, true) => "/v1/history".into(),
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let line = |item: &Value| match self.history {
            true => format!("{item}\n"),
            false => format!("{}.{}={}\n", text(&item["app"]), text(&item["name"]), item["value"]),
        };
        match self.address.open()?.json("GET", &path, "")? {
            Value::Array(items) => print(items.iter().map(line).collect::<String>()),
            variable => print(format_args!("{}\n", variable["value"])),
        }
    }
}

/// The flags of `weir tail`.
#[derive(Args)]
pub struct Tail {
    /// The stream, or _errors
    #[arg(value_name = "[APP.]STREAM")]
    stream: String,
    /// Start after this position; 0 is all that is retained, and `now` is only what is new
    #[arg(long, value_name = "POSITION", default_value = "0")]
    after: String,
    /// Stop at the end of what there is
    #[arg(long)]
    no_follow: bool,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    address: Address,
}

impl Tail {
    /// Prints rows as they come.
    pub fn execute(self) -> Result<(), Error> {
        let (remote, limit) =
            (self.address.open()?, self.limit.map(|limit| format!("&limit={limit}")).unwrap_or_default());
        let path = format!(
            "/v1/streams/{}?after={}&follow={}{limit}",
            escape(&self.stream),
            escape(&self.after),
            !self.no_follow
        );
        let (mut rows, mut buffer) = (remote.call("GET", &path, "")?.into_body().into_reader(), vec![0; 1 << 16]);
        while let length @ 1.. = rows.read(&mut buffer).map_err(|error| remote.failure(&error))? {
            match std::io::stdout().write_all(&buffer[..length]) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                written => written.map_err(|error| Error::failure(format!("cannot write standard output: {error}")))?,
            }
        }
        Ok(())
    }
}

/// The flags of `weir deploy`.
#[derive(Args)]
pub struct Deploy {
    /// Wisdom apps and SQL scripts; they apply all or none
    #[arg(value_name = "PROGRAM", required_unless_present = "remove")]
    programs: Vec<PathBuf>,
    /// An app to remove first; repeatable
    #[arg(long, value_name = "APP")]
    remove: Vec<String>,
    /// Let a replacement discard state
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    author: Author,
}

impl Deploy {
    /// Sends the programs, and prints the receipt.
    pub fn execute(self) -> Result<(), Error> {
        let mut lines: Vec<_> = self.remove.iter().map(|app| serde_json::json!({ "undeploy": app })).collect();
        for path in &self.programs {
            let (file, text) = (path.display().to_string(), read_program(path)?);
            lines.push(match Dialect::of_file(&file) {
                Dialect::Sql => serde_json::json!({ "sql": text }),
                Dialect::Wisdom => {
                    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                    let app = weir::wisdom::compile(&file, &stem, &text)?.app.name;
                    serde_json::json!({ "deploy": text, "app": app, "force": self.force })
                }
            });
        }
        let body: String = lines.iter().map(|line| format!("{line}\n")).collect();
        print_receipt(self.author.open()?.json("POST", "/v1/log", &body)?)
    }
}
