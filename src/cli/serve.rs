//! `weir serve`, and the commands that copy its state.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use tempfile::TempDir;
use tracing::Level;
use weir::diagnostic::Diagnostic;
use weir::journal::{self, Folder};
use weir::run::Error;
use weir::server::{self, Access, Config, Limits, Secret, Tls};

use super::client;
use super::flags::{Hosts, Workers};

/// The commands of the server and its clients.
#[derive(Subcommand)]
pub enum Command {
    /// Run the durable server
    Serve(Serve),
    /// Set a variable of a running server
    Set(client::Set),
    /// Print variables of a running server, or their history
    Get(client::Get),
    /// Print the rows of a stream of a running server as they come
    Tail(client::Tail),
    /// Add, replace or remove apps of a running server
    Deploy(client::Deploy),
    /// Copy a server's state to a new folder, also while it runs
    Backup(Backup),
    /// Copy a backup to a new state folder
    Restore(Backup),
}

impl Command {
    /// Runs the command.
    pub fn execute(self) -> Result<(), Error> {
        match self {
            Command::Serve(serve) => serve.execute(),
            Command::Set(set) => set.execute(),
            Command::Get(get) => get.execute(),
            Command::Tail(tail) => tail.execute(),
            Command::Deploy(deploy) => deploy.execute(),
            Command::Backup(Backup { backup, state }) => copy(&state.folder(), &backup),
            Command::Restore(Backup { backup, state }) => copy(&backup, &state.folder()),
        }
    }
}

/// The state folder.
#[derive(Args)]
pub struct State {
    /// The folder that holds the journal, the checkpoints and the retained output [default: .weir]
    #[arg(long, value_name = "DIR", env = "WEIR_STATE")]
    state: Option<PathBuf>,
}

impl State {
    fn folder(self) -> PathBuf {
        self.state.unwrap_or_else(|| ".weir".into())
    }
}

/// The token of a server.
#[derive(Args)]
pub struct Token {
    /// The token that clients must present; prefer the environment, since other users can see a command line
    #[arg(long, env = "WEIR_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds the token
    #[arg(long, value_name = "FILE", env = "WEIR_TOKEN_FILE")]
    token_file: Option<PathBuf>,
}

impl Token {
    /// The token, if there is one.
    pub fn read(self) -> Result<Option<Secret>, Diagnostic> {
        let from_file = |path: PathBuf| {
            weir::text::read(&path).map_err(|error| Diagnostic::error(format!("{}: {error}", path.display())))
        };
        Ok(self.token_file.map(from_file).transpose()?.or(self.token).map(|token| Secret(token.trim().into())))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

/// The flags of `weir serve`.
#[derive(Args)]
pub struct Serve {
    /// Wisdom apps and SQL scripts; each is deployed if it has changed since the last start
    #[arg(value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    /// Let a changed Wisdom app discard state that it cannot take over
    #[arg(long)]
    force: bool,
    /// Start with sample apps and a generated feed, in a temporary state folder unless one is named
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    state: State,
    /// The address for HTTP; any but a loopback address needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7420", value_parser = address)]
    listen: SocketAddr,
    /// The address for the Postgres wire protocol
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7432", value_parser = address)]
    pg_listen: SocketAddr,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    hosts: Hosts,
    #[command(flatten)]
    token: Token,
    /// A chain of certificates in PEM; both ports then use TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The folder whose files programs sent over the network may use
    #[arg(long, value_name = "DIR")]
    allow_folder: Option<PathBuf>,
    /// A HOST or HOST:PORT that programs sent over the network may connect to; repeatable
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// How much of the journal to keep at least, and as much output
    #[arg(long, value_name = "SIZE", default_value = "1GB", value_parser = size::<{ 1 << 50 }>)]
    retain: u64,
    /// After how much journal to take a checkpoint; less makes a recovery shorter
    #[arg(long, value_name = "SIZE", default_value = "32MB", value_parser = size::<{ 1 << 50 }>)]
    checkpoint_every: u64,
    /// The largest body of a request
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = size::<{ 1 << 30 }>)]
    max_body: u64,
    /// The largest program
    #[arg(long, value_name = "SIZE", default_value = "4MB", value_parser = size::<{ 8 << 20 }>)]
    max_program: u64,
    /// The most connections to each port
    #[arg(long, value_name = "N", default_value = "1000", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// The form of the log on standard error [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

impl Serve {
    /// Serves until told to stop.
    pub fn execute(self) -> Result<(), Error> {
        let logger =
            tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(self.log_level).with_target(false);
        let logger = logger.log_internal_errors(false);
        match self.log_format.unwrap_or(if std::io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json })
        {
            LogFormat::Json => logger.json().flatten_event(true).init(),
            LogFormat::Text => logger.init(),
        }
        let temporary = (self.demo && self.state.state.is_none()).then(|| TempDir::with_prefix("weir-demo-"));
        let temporary =
            temporary.transpose().map_err(|error| Error::failure(format!("no folder for the demo: {error}")))?;
        let state = temporary.as_ref().map_or_else(|| self.state.folder(), |folder| folder.path().into());
        let config = Config {
            access: Access::new(self.allow_folder.as_deref(), &state, self.allow_host)?,
            state,
            listen: self.listen,
            pg_listen: self.pg_listen,
            token: self.token.read()?,
            tls: self.tls_cert.zip(self.tls_key).map(|(chain, key)| Tls::read(&chain, &key)).transpose()?,
            transports: cfg_select! {
                feature = "connectors" => Some(&weir::connector::BuiltIn),
                _ => None,
            },
            limits: Limits {
                body: self.max_body as usize,
                program: self.max_program as usize,
                connections: self.max_connections as usize,
            },
            retain: self.retain,
            checkpoint_every: self.checkpoint_every,
            force: self.force,
            demo: self.demo,
            settings: self.workers.into(),
            membership: self.hosts.membership()?,
        };
        server::serve(config, &self.programs)
    }
}

/// The flags of `weir backup` and `weir restore`.
#[derive(Args)]
pub struct Backup {
    /// The folder of the backup
    #[arg(value_name = "BACKUP")]
    backup: PathBuf,
    #[command(flatten)]
    state: State,
}

fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    let position = journal::copy_state(&Folder::new(from), &Folder::new(to));
    let position = position.map_err(|error| Error::failure(error.to_string()))?;
    super::print(format_args!("{} holds everything up to position {position}\n", to.display()))
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found =
        std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:7420".into())
}

/// Reads a number of bytes, such as `4096`, `64KB` or `1GB`. The units are powers of 1,024.
fn size<const MOST: u64>(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let power =
        ["", "k", "m", "g", "t"].iter().position(|known| *known == unit.trim_end_matches('b').trim_end_matches('i'));
    let bytes = digits.parse::<u64>().ok().zip(power).and_then(|(count, power)| count.checked_mul(1 << (10 * power)));
    match bytes.ok_or("expected a size, such as 4096, 64KB or 1GB")? {
        bytes if (1..=MOST).contains(&bytes) => Ok(bytes),
        _ => Err(format!("expected 1 to {MOST} bytes")),
    }
}
