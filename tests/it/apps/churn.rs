//! Seeded random changes of properties, subscriptions, filters and deployments, against the sequential model.

use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Action, Condition, Model, Program, READERS};
use super::{deploy, log};
use crate::harness::{Output, System};

const APPS: usize = 5;

fn condition(rng: &mut Rng, names: [&'static str; 2]) -> Condition {
    let test = |rng: &mut Rng| (names[rng.usize(..2)], ["==", "==", "!=", "<", ">="][rng.usize(..5)], rng.i64(0..4));
    Condition((0..[0, 1, 1, 1, 2][rng.usize(..5)]).map(|_| (0..rng.u8(1..3)).map(|_| test(rng)).collect()).collect())
}

fn subscription(rng: &mut Rng) -> Condition {
    condition(rng, ["kind", "level"])
}

fn filter(rng: &mut Rng) -> Condition {
    if rng.bool() { Condition::default() } else { condition(rng, ["n", "id"]) }
}

/// A term follows a variable in one program out of `steering`.
fn program(rng: &mut Rng, steering: u32) -> Program {
    let import = (rng.u8(..5) > 0).then(|| ((rng.u32(..steering) > 0).then(|| subscription(rng)), filter(rng)));
    let export = (rng.u8(..5) > 0).then(|| (rng.i64(0..3), (rng.u32(..steering) > 0).then(|| rng.i64(0..3))));
    Program { import, export, allows_filter: rng.u8(..6) > 0, listens: rng.bool() }
}

fn action(rng: &mut Rng, id: i64, steering: u32) -> Action {
    match if id < 2 * APPS as i64 { 0 } else { rng.u8(..60) } {
        0..4 => Action::Deploy(program(rng, steering)),
        4 => Action::Undeploy,
        5..9 => Action::Properties(json!({"kind": rng.i64(0..3), "level": rng.i64(0..4)})),
        9..17 => {
            let (reader, both) = (rng.bool().then(|| rng.usize(..2)), rng.u8(..3));
            Action::Import(reader, (both > 0).then(|| subscription(rng)), (both < 2).then(|| filter(rng)))
        }
        17..19 => Action::Want(subscription(rng)),
        19..21 => Action::Level(rng.i64(0..4)),
        _ => Action::Event(id, rng.i64(0..3), (rng.u8(..5) == 0).then(|| subscription(rng))),
    }
}

fn line(app: &str, action: &Action) -> Value {
    let text = |condition: &Option<Condition>| condition.as_ref().map(Condition::text);
    match action {
        Action::Event(id, n, wanted) => {
            json!({"app": app, "stream": "In", "event": {"id": id, "n": n, "wanted": text(wanted)}})
        }
        Action::Deploy(program) => deploy(app, &program.text()),
        Action::Undeploy => json!({"undeploy": app}),
        Action::Properties(properties) => json!({"export": format!("{app}.Out"), "properties": properties}),
        Action::Import(reader, subscription, filter) => {
            let query = reader.map(|reader| READERS[reader]);
            json!({"import": format!("{app}.In"), "query": query, "subscription": text(subscription), "filter": text(filter)})
        }
        Action::Want(wanted) => json!({"app": app, "set": {"wanted": wanted.text()}}),
        Action::Level(level) => json!({"app": app, "set": {"level": level}}),
    }
}

/// Runs the first half of a log on `workers`, and the rest from a checkpoint on another number.
fn halves(lines: &[Value], workers: usize, lines_per_epoch: usize) -> [Output; 2] {
    let (first, second) = lines.split_at(lines.len() / 2);
    let (mut before, mut after) =
        (System::start(workers, &[("idle.wisdomql", ""), ("spare.wisdomql", "")]), System::start(workers % 3 + 1, &[]));
    before.feed(&log(first), lines_per_epoch);
    let checkpoint = before.host.runtime.checkpoint().unwrap().wait().unwrap();
    after.host.runtime.restore(before.host.runtime.catalog().clone(), checkpoint).unwrap();
    after.feed(&log(second), lines_per_epoch);
    [before.take(), after.take()]
}

#[test]
fn output_under_churn_is_the_sequential_models() {
    let (mut imported, mut cycles) = (0, 0);
    for seed in 0..6 {
        let (mut rng, mut model, mut lines) = (Rng::with_seed(seed), Model::default(), Vec::new());
        for id in 0..240 {
            let (app, action) =
                (format!("a{}", rng.usize(..APPS)), action(&mut rng, id, [1000, 6, 2][seed as usize % 3]));
            model.apply(&app, &action);
            lines.push(line(&app, &action));
        }
        for (workers, lines_per_epoch) in [(1, usize::MAX), (2, 2), (3, 17)] {
            let outputs = halves(&lines, workers, lines_per_epoch);
            for app in (0..APPS).map(|app| format!("a{app}")) {
                let events = outputs.iter().flat_map(|output| output.events(&format!("{app}.Seen")));
                let seen: Vec<_> = events.map(|it| json!([it["id"], it["_export"], it["total"].as_f64()])).collect();
                assert_eq!(
                    json!(seen),
                    json!(model.seen.get(&app).unwrap_or(&Vec::new())),
                    "{app}, seed {seed}, {workers} workers"
                );
            }
            assert_eq!(
                outputs.iter().map(|output| output.causes().len()).sum::<usize>(),
                model.rejected,
                "seed {seed}"
            );
        }
        imported += model.seen.values().flatten().filter(|seen| !seen[1].is_null()).count();
        cycles += model.cycles;
    }
    assert!(imported > 150 && cycles > 15, "only {imported} imported events and {cycles} refused cycles");
}
