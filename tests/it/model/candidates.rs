//! Candidates that run side by side, compared with a run of each on its own, on the model's random programs and logs.

use fastrand::Rng;
use weir::operators::dataflow::Settings;
use weir::run::FeedOptions;
use weir::whatif::{Axis, Candidate, Experiment, combinations, compare};

use super::generate::Generator;
use super::machine::Machine;
use super::program::VARIABLES;
use super::seeds;
use crate::cli::Folder;
use crate::harness::System;
use crate::whatif::{Rows, differences};

fn alone(program: &str, log: &str, candidate: &Candidate) -> Rows {
    let mut system = System::start(1, &[("app.wisdomql", program)]);
    candidate.iter().for_each(|assignment| assignment.apply(&mut system.host, false).unwrap());
    system.feed(log, usize::MAX);
    let streams = system.take().0.into_iter().filter(|(stream, _)| !stream.starts_with('_'));
    // Rows are compared by value, and the generator has both `2` and `2.0`.
    let plain = |event: String| event.replace(".0,", ",").replace(".0}", "}").replace(".0]", "]");
    streams
        .flat_map(|(stream, events)| events.into_iter().map(move |it| format!("[\"{stream}\",{}]", plain(it))))
        .collect()
}

fn axes(rng: &mut Rng) -> Vec<Axis> {
    let axis = |(index, (name, _)): (usize, (&str, i64))| {
        let key = if name.starts_with("keyed") && index == 1 { "[a]" } else { "" };
        format!("{name}{key}={}", ["1,6,3", "2,9"][index]).parse().unwrap()
    };
    let mut variables = VARIABLES;
    rng.shuffle(&mut variables);
    variables.into_iter().take(2).enumerate().map(axis).collect()
}

#[test]
fn each_candidate_gives_what_it_gives_alone() {
    let mut side_by_side = 0;
    // Seed 240 changes the length of one key's open window.
    for seed in seeds().chain([240]) {
        let (mut generator, mut rng) = (Generator::new(seed), Rng::with_seed(seed));
        let (program, log) = (generator.program(), generator.log());
        // The model gives up on programs whose work explodes.
        if Machine::run(&program, &log[..log.len() - 1]).is_err() {
            continue;
        }
        let program = program.to_string();
        let log: String = log.iter().map(|(time, input)| input.line(*time) + "\n").collect();
        let folder = Folder::with(&[("app.wisdomql", &program), ("log", &log)]);
        let experiment = Experiment {
            programs: vec![folder.path().join("app.wisdomql")],
            feed: FeedOptions { log: Some(folder.path().join("log")), ..FeedOptions::default() },
            settings: Settings { workers: rng.usize(1..=3), ..Settings::default() },
            ..Experiment::default()
        };
        let report = compare(&experiment, &combinations(&axes(&mut rng)).unwrap()).unwrap();
        let present = alone(&program, &log, &Candidate::new());
        for outcome in &report.candidates {
            let expected = differences(&present, &alone(&program, &log, &outcome.values));
            let found = [outcome.rows, outcome.gained, outcome.lost];
            assert_eq!(found, expected, "{program}\n{log}\nseed {seed}: {:?}", outcome.values);
        }
        side_by_side += usize::from(report.notes.obstacle.is_none());
    }
    assert!(side_by_side * 2 >= seeds().count(), "too few of the programs ran their candidates side by side");
}
