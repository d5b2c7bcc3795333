//! The cases in `tests/cases/wisdom`, whose expected rows are those of the original Wisdom engine.
//!
//! A case is a directory with `program.wisdomql`, `log.jsonl` and `expected.jsonl`. Adding one adds it to the test of
//! its family, which is the first word of its name.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness;

/// The directory of every case.
pub fn cases() -> Vec<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/wisdom");
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn family(case: &Path) -> &str {
    case.file_name().unwrap().to_str().unwrap().split('-').next().unwrap()
}

fn passes(case: &Path) -> bool {
    let read = |file| fs::read_to_string(case.join(file)).unwrap();
    let run = || harness::run(&read("program.wisdomql"), &read("log.jsonl")).assert_is(&read("expected.jsonl"));
    std::panic::catch_unwind(run).inspect_err(|_| eprintln!("that was {}", case.display())).is_ok()
}

macro_rules! families {
    ($($family:ident)*) => {
        $(#[test]
        fn $family() {
            let own = cases().into_iter().filter(|case| family(case) == stringify!($family));
            let (passed, failed): (Vec<_>, Vec<_>) = own.partition(|case| passes(case));
            assert!(failed.is_empty() && !passed.is_empty(), "failed: {failed:#?}");
        })*

        #[test]
        fn every_case_has_a_family() {
            cases().iter().for_each(|case| assert!([$(stringify!($family)),*].contains(&family(case)), "{case:?}"));
        }
    };
}

families!(agg ensure filter flow limit map partition pattern select syntax var window);
