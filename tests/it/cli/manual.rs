//! Every page of the manual agrees with the product: its programs compile, its sessions give the output that they
//! show, its flags exist and its links lead somewhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{Ended, Folder};
use crate::server::rig::{Served, Site, WEIR, files};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The address at which the manual finds a server.
const ADDRESS: &str = "127.0.0.1:7420";

/// The text that each match of `pattern` captures.
fn captures<'a, const N: usize>(pattern: &str, page: &'a str) -> Vec<[&'a str; N]> {
    Regex::new(pattern).unwrap().captures_iter(page).map(|found| found.extract().1).collect()
}

/// The path and the text of each page.
fn pages() -> Vec<(PathBuf, String)> {
    let paths = ["", "docs", "docs/coming-from"].into_iter().flat_map(|folder| files(&Path::new(ROOT).join(folder)));
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(language: &str, page: &'a str) -> Vec<&'a str> {
    captures::<1>(&format!(r"(?s)```{language}\n(.*?)```"), page).concat()
}

/// The help of `weir COMMAND`, for each command.
fn helps() -> Vec<(String, String)> {
    let help = |command: &str| Folder::with(&[]).weir(&format!("{command} --help")).stdout;
    captures(r"(?m)^  ([a-z]+) ", &help("")).into_iter().map(|[command]| (command.into(), help(command))).collect()
}

fn flags(text: &str) -> BTreeSet<&str> {
    captures::<1>(r"(--[a-z][a-z-]*)", text).concat().into_iter().collect()
}

/// A reader who follows one page in an empty folder, beside the examples.
struct Reader {
    site: Site,
    server: Option<Served>,
}

impl Reader {
    fn new() -> Reader {
        let site = Site::new();
        std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), site.path("examples")).unwrap();
        Reader { site, server: None }
    }

    /// What a line of the shell prints. A server gets a port of its own, which stands in for the default.
    fn enter(&mut self, line: &str) -> String {
        let serve = line.strip_prefix("weir serve ").and_then(|rest| rest.strip_suffix(" &"));
        if serve.is_some() || line == "kill -9 %1" {
            self.server = serve.map(|arguments| self.site.serve(&arguments.split(' ').collect::<Vec<_>>()));
            return String::new();
        }
        let (mut shell, mut line) = (self.site.command("timeout"), line.to_owned());
        if let Some(server) = &self.server {
            shell.env("WEIR_SERVER", &server.url);
            line = line.replace(ADDRESS, &server.url);
        }
        let path = format!("{}:{}", Path::new(WEIR).parent().unwrap().display(), std::env::var("PATH").unwrap());
        Ended::from(shell.env("PATH", path).args(["60", "sh", "-c", &format!("exec 2>&1; {line}")]).output().unwrap())
            .stdout
    }
}

#[test]
fn the_readme_starts_with_a_threshold_that_changes() {
    let [arguments, shown] =
        captures(r"(?s)cargo run --release -- ([^\n]*).*?```json\n(.*?)```", include_str!("../../../README.md"))[0];
    assert_eq!(Reader::new().enter(&format!("weir {arguments}")), shown);
}

/// In what a session shows, `...` stands for any part of a line.
#[test]
fn sessions_give_what_they_show() {
    let mut count = 0;
    for (path, page) in pages() {
        let mut reader = Reader::new();
        for [name, text] in captures(r"(?s)Save this as `([^`]*)`.*?```\w+\n(.*?)```", &page) {
            reader.site.write(name, text);
        }
        for [line, shown] in captures(r"(?m)^\$ (.*)\n((?:[^$\n].*\n|\n)*)", &blocks("console", &page).concat()) {
            let expected = Regex::new(&format!("^{}$", regex::escape(shown.trim_end()).replace(r"\.\.\.", ".*")));
            let printed = reader.enter(line);
            assert!(expected.unwrap().is_match(printed.trim_end()), "{}: `{line}` printed\n{printed}", path.display());
            count += 1;
        }
    }
    assert!(count > 20, "only {count} commands were found");
}

#[test]
fn programs_compile_without_warnings() {
    for (path, page) in pages() {
        let script = blocks("sql", &page).concat();
        let programs = blocks("wisdomql", &page).into_iter().map(|program| ("app.wisdomql", program));
        for (name, text) in programs.chain([("script.sql", &*script)]).filter(|(_, text)| !text.is_empty()) {
            let Ended { status, stderr, .. } = Folder::with(&[(name, text)]).weir(&format!("check {name}"));
            assert!(status == 0 && !stderr.contains("warning"), "{}:\n{stderr}", path.display());
        }
    }
}

#[test]
fn every_flag_is_described_and_every_described_flag_exists() {
    let manual: String = pages().into_iter().map(|(_, page)| page.replace("\\\n", "")).collect();
    for (command, help) in helps() {
        let undescribed: Vec<_> =
            flags(&help).difference(&flags(&manual)).copied().filter(|it| *it != "--help").collect();
        assert_eq!(undescribed, [""; 0], "of weir {command}");
        for [line] in captures(&format!(r"(?m)(?:^|\$ |`)weir {command} ([^`|\n]*)"), &manual) {
            assert!(flags(line).is_subset(&flags(&help)), "weir {command} {line}");
        }
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |[heading]: [&str; 1]| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        for [file, wanted] in captures(r"\]\(([^:#)]*)#?([^:)]*)\)", &page) {
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let found =
                wanted.is_empty() || captures(r"(?m)^#+ (.*)", &text).into_iter().any(|it| anchor(it) == wanted);
            assert!(target.exists() && found, "{} links to {file}#{wanted}", path.display());
        }
    }
}

/// zsh would take what follows a colon in the name of a value for a command.
#[test]
fn completions_have_every_command_and_no_colon_in_a_name() {
    let scripts = ["bash", "zsh", "fish"].map(|shell| Folder::with(&[]).weir(&format!("completions {shell}")).stdout);
    for (command, help) in helps() {
        assert!(scripts.iter().all(|script| script.contains(&command)), "{command}");
        assert_eq!(captures::<1>(r"--[a-z-]+ (<[^>]*:[^>]*>)", &help), [[""]; 0]);
    }
}
