//! The command line: a file for each command or family of commands.

#[cfg(feature = "server")]
mod client;
mod flags;
mod inspect;
#[cfg(feature = "server")]
mod remote;
mod run;
#[cfg(feature = "server")]
mod serve;
mod tune;
mod whatif;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use weir::run::Error;

/// A stream processor in which every change has an exact position in the stream.
#[derive(Parser)]
#[command(name = "weir", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run programs over files or a log, to the end of the input
    Run(Box<run::Run>),
    /// Report every mistake in programs, without running them
    Check(inspect::Programs),
    /// Print the operator graph of programs
    Explain(inspect::Programs),
    /// Try values of variables on recorded input, and compare each one's output with the present
    Whatif(Box<whatif::Whatif>),
    /// Choose values for the trainable variables, from labelled input or for a rate of alerts
    Tune(Box<tune::Tune>),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Server(Box<serve::Command>),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command. The status is 0 if every row was handled, 1 if the run started and some row was rejected or
/// something failed, and 2 if a program or the command line is wrong and nothing ran.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(run) => run.execute(),
        Command::Check(programs) => programs.check(),
        Command::Explain(programs) => programs.explain(),
        Command::Whatif(whatif) => whatif.execute(),
        Command::Tune(tune) => tune.execute(),
        #[cfg(feature = "server")]
        Command::Server(command) => command.execute(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "weir", &mut script);
            print(String::from_utf8_lossy(&script))
        }
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    _ = writeln!(std::io::stderr(), "{error}");
    ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
}

/// Prints to standard output. A reader that has gone away has had what it wanted.
fn print(text: impl std::fmt::Display) -> Result<(), Error> {
    match write!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failure(format!("cannot write standard output: {error}")))
        }
        _ => Ok(()),
    }
}
