//! A naive, sequential model of the Wisdom language, compared with weir on random programs and logs.
//!
//! The model shares no code with weir, so the comparison catches faults in the order of evaluation, in placement and
//! in every optimization. It cannot catch a rule that both read wrongly: the conformance cases are for that.
//!
//! `WEIR_MODEL_SEEDS=0..5000` chooses other seeds.

mod candidates;
mod generate;
mod machine;
mod pattern;
mod program;
mod structure;
mod value;
mod window;

use std::ops::Range;

use fastrand::Rng;
use serde_json::Value;
use weir::operators::plan::ERRORS;

use crate::harness::{Output, System};
use generate::Generator;
use machine::Machine;

fn seeds() -> Range<u64> {
    let Ok(chosen) = std::env::var("WEIR_MODEL_SEEDS") else { return 0..24 };
    let (first, end) = chosen.split_once("..").expect("seeds are given as FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Runs a log in random epochs. Each further number of workers takes over from a checkpoint, somewhere in the log.
fn run(program: &str, mut lines: &[String], workers: &[usize], rng: &mut Rng) -> Output {
    let (mut system, mut output) = (System::start(workers[0], &[("app.wisdomql", program)]), Output::default());
    for next in workers[1..].iter().map(Some).chain([None]) {
        let part = lines.split_off(..next.map_or(lines.len(), |_| rng.usize(..lines.len()))).unwrap();
        system.feed(&part.join("\n"), rng.choice([1, 3, 7, 17, 100, 100]).unwrap());
        system.take().0.into_iter().for_each(|(stream, events)| output.0.entry(stream).or_default().extend(events));
        if let Some(&workers) = next {
            system.restart(workers);
        }
    }
    output
}

/// What differs, if anything. The model has no order of attributes, so that is compared between weir's runs.
fn difference(model: &Machine<'_>, output: &Output) -> Option<String> {
    for stream in 0..program::STREAMS {
        let found = output.events(&format!("S{stream}"));
        let expected: Vec<_> = model.output.get(&stream).into_iter().flatten().cloned().map(Value::Object).collect();
        if let Some(at) = (0..found.len().max(expected.len())).find(|&at| found.get(at) != expected.get(at)) {
            let near = |events: &[Value]| Value::from(events[at.saturating_sub(1)..events.len().min(at + 2)].to_vec());
            return Some(format!("around event {at} of S{stream}\n weir {}\nmodel {}", near(&found), near(&expected)));
        }
    }
    let causes = output.causes();
    (causes.len() != model.rejected).then(|| format!("{ERRORS} has {causes:?}, and the model {}", model.rejected))
}

/// Compares one program and log. Returns the number of events, unless the model has no answer.
fn compare(seed: u64) -> Option<usize> {
    let mut generator = Generator::new(seed);
    let (program, log) = (generator.program(), generator.log());
    let with_model = |log| Some((Machine::run(&program, log).ok()?, log));
    let (model, log) = with_model(&log).or_else(|| with_model(&log[..log.len() - 1]))?;
    let (text, lines) = (program.to_string(), log.iter().map(|(time, input)| input.line(*time)).collect::<Vec<_>>());
    let mut rng = Rng::with_seed(seed);
    let mut first = None;
    for workers in [&[1][..], [&[2][..], &[3], &[3, 1, 2], &[1, 2, 3]][seed as usize % 4]] {
        let output = run(&text, &lines, workers, &mut rng);
        let same_bytes = *first.get_or_insert_with(|| output.clone()) == output;
        let difference = difference(&model, &output).or((!same_bytes).then(|| "the order of attributes".to_owned()));
        if let Some(difference) = difference {
            panic!("{text}\n{}\nseed {seed}, workers {workers:?}: {difference}", lines.join("\n"));
        }
    }
    Some(model.output.values().map(Vec::len).sum())
}

#[test]
fn weir_agrees_with_the_model() {
    let events: Vec<_> = seeds().filter_map(compare).collect();
    println!("compared {} events of {} programs", events.iter().sum::<usize>(), events.len());
    assert!(events.len() * 10 >= seeds().count() * 8, "the model answers too few of the programs");
}
