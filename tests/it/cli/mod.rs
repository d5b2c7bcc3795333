//! The `weir` command, run as users run it.

mod blocks;
pub mod cluster;
mod dense;
mod failures;
mod manual;
mod namespaces;
mod order;
mod run;
mod saved;
mod typed;

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// Keeps ticks above a threshold that the stream `Changes` moves.
pub const THRESHOLD: &str = "def stream Ticks; def stream Changes; def stream Out; def variable least = 10;
    from Ticks filter price > $least select ts, price insert into Out;
    from Changes map value as least update least;";

/// Copies `In` to `Out`.
pub const COPY: &str = "def stream In; def stream Out; from In insert into Out;";

/// A scratch folder in which to run weir.
pub struct Folder(TempDir);

/// How a command ended.
#[derive(Debug, PartialEq)]
pub struct Ended {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Ended {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ended { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ended {
    /// Asserts the status, and that standard error has each of `words`.
    #[track_caller]
    pub fn expect(self, status: i32, words: &[&str]) -> Ended {
        let said = words.iter().all(|word| self.stderr.contains(word)) && !self.stderr.contains("panicked");
        assert!(
            self.status == status && said,
            "expected status {status} and {words:?}, got {}:\n{}",
            self.status,
            self.stderr
        );
        self
    }
}

impl Folder {
    /// A folder with these files.
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// The names of the files, sorted.
    pub fn list(&self) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The command `weir ARGUMENTS`, whose arguments are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command.args(arguments.split_whitespace()).current_dir(self.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `weir ARGUMENTS` to its end.
    pub fn weir(&self, arguments: &str) -> Ended {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs `weir run ARGUMENTS` on 1, 2 and 3 workers, which must all end alike.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Ended {
        let [one, two, three] = [1, 2, 3].map(|workers| self.weir(&format!("run {arguments} --workers {workers}")));
        assert!(one == two && two == three, "the workers matter:\n{one:?}\n{two:?}\n{three:?}");
        one
    }
}
