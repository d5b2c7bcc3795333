//! The README's first command and the tutorial give the output that they show.

use regex::Regex;

use super::{Ended, Folder};

/// The text that each match of `pattern` captures.
fn captures<const N: usize>(pattern: &str, page: &'static str) -> Vec<[&'static str; N]> {
    Regex::new(pattern).unwrap().captures_iter(page).map(|found| found.extract().1).collect()
}

#[test]
fn the_readme_starts_with_a_threshold_that_changes() {
    let [arguments, shown] =
        captures(r"(?s)cargo run --release -- ([^\n]*).*?```json\n(.*?)```", include_str!("../../../README.md"))[0];
    let output = Folder::with(&[]).command(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert_eq!(Ended::from(output).expect(0, &[]).stdout, shown);
}

#[test]
fn the_tutorial_runs_as_shown() {
    let page = include_str!("../../../docs/tutorial.md");
    let files: Vec<_> =
        captures(r"(?s)Save this as `([^`]*)`.*?```\w+\n(.*?)```", page).into_iter().map(Into::into).collect();
    let (folder, sessions) = (Folder::with(&files), captures(r"(?s)```console\n\$ weir ([^\n]*)\n(.*?)```", page));
    assert_eq!((files.len(), sessions.len()), (3, 3));
    sessions.into_iter().for_each(|[arguments, shown]| assert_eq!(folder.weir(arguments).expect(0, &[]).stdout, shown));
    let [whatif] = captures(r"\nweir (whatif [^\n]*)", page)[0];
    assert!(folder.weir(whatif).expect(0, &[]).stdout.contains("90"));
}
