//! Blocks that a user writes in Rust, and the state of blocks across a checkpoint.

use serde::{Deserialize, Serialize};
use weir::operators::block::{Block, Kind, Parameters, Registry, Saved, Signature, Step, Timer};
use weir::wisdom::{Compiled, compile_with};

use super::{log, outcome, program, shown};
use crate::harness::{Output, System};

/// Does as it is told with its timers, and counts the orders that it has followed.
struct Alarm;

impl Block for Alarm {
    type State = i64;

    fn signature() -> Signature {
        let signature = Signature::new("alarm").input("order", Kind::Text).input("n", Kind::Integer);
        signature.level("level", Kind::Any).timed().output("rang").output("orders").output("level")
    }

    fn new(_: &Parameters) -> Result<Self, String> {
        Ok(Alarm)
    }

    fn process(&self, orders: &mut i64, step: &mut Step) -> Result<(), String> {
        *orders += 1;
        let (order, time) = (step.input("order").to_string(), step.input("n").as_i64().unwrap_or(0) * 1000);
        match order.as_str() {
            "at" => step.set_timer(Timer::at(time).carrying("at"))?,
            "every" => step.set_timer(Timer::every(time).named("beat").carrying("beat"))?,
            "cancel" => step.cancel_timer("beat"),
            "clear" => step.cancel_timers(),
            _ => step.set_timer(Timer::after(time).carrying(order.as_str()))?,
        }
        if order == "twice" {
            step.set_timer(Timer::after(time).carrying("second"))?;
        }
        assert!(order != "panic", "as ordered");
        if order == "fail" { Err("as ordered".into()) } else { Ok(()) }
    }

    fn timer(&self, orders: &mut i64, timer: &Timer, step: &mut Step) -> Result<(), String> {
        if *timer.payload() == "spin".into() {
            return step.set_timer(Timer::after(0).carrying("spin"));
        }
        step.output("rang", timer.payload().clone());
        step.output("orders", *orders);
        step.output("level", step.input("level"));
        if *timer.payload() == "sour".into() { Err("it is sour".into()) } else { Ok(()) }
    }
}

fn compiled<B: Block>(clauses: &str) -> Compiled {
    let mut registry = Registry::default();
    registry.register::<B>().unwrap();
    compile_with(registry, "app.wisdomql", "app", &program("def variable w = 4000;", clauses)).unwrap()
}

fn started(workers: usize, app: Compiled, script: &str) -> System {
    let mut system = System::start(workers, &[]);
    system.host.install(app, false).unwrap();
    system.feed(&log(script), workers);
    system
}

/// Goes on from a checkpoint of `old`, on other workers and with `app` in place of its own.
fn resumed(old: &mut System, workers: usize, app: Compiled) -> System {
    let checkpoint = old.host.runtime.checkpoint().unwrap().wait().unwrap();
    let stored = postcard::to_allocvec(&checkpoint).unwrap();
    old.host.install(app, false).unwrap();
    let mut new = System::start(workers, &[]);
    new.host.runtime.restore(old.host.runtime.catalog().clone(), postcard::from_bytes(&stored).unwrap()).unwrap();
    new
}

fn alarms(script: &str) -> Output {
    let app = compiled::<Alarm>("partition by k block.alarm(v, n, l) as (rang, orders, level)");
    let [one, two, three] = [1, 2, 3].map(|workers| started(workers, app.clone(), script).take());
    assert_eq!((&one, &one), (&two, &three));
    one
}

#[test]
fn timers_are_relative_absolute_recurring_and_cancellable() {
    let script = r#""every"&n=2&l=1@0 "at"&n=3 "twice"&n=3@1 "x"&n=9&l=2@3 "cancel"@7 "clear"@11 @30"#;
    let expected = "beat/1@2 at/1@3 beat/2@4 twice/2@4 second/2@4 beat/2@6";
    assert_eq!(shown(&alarms(script), "rang,level,at"), expected);
    let script = r#""every"&n=2&k=1@0 "every"&n=2&k=2 "every"&n=3&k=1@1 @4"#;
    assert_eq!(shown(&alarms(script), "k,at"), "2@2 2@4 1@4");
}

#[test]
fn a_failure_or_a_panic_undoes_its_step() {
    let output = alarms(r#""a"&n=2&l=1@5 "fail"&n=1&l=2 "panic"&n=1&l=3 "at"&n=4 "sour"&n=1 @9"#);
    assert_eq!(shown(&output, "rang,orders,level,at"), "a/2/1@7");
    let past = "a timer cannot be set for 4000, which is before 5000";
    let causes = ["as ordered", "it panicked: as ordered", past, "it is sour"];
    assert_eq!(output.causes(), causes.map(|cause| format!("block.alarm: {cause}")));
}

#[test]
fn a_timer_that_keeps_setting_itself_does_not_hang() {
    assert_eq!(shown(&alarms(r#""spin"@0 "a"&n=1 @4000000000"#), "rang"), "a");
}

/// A total, and from version 2 on a count beside it.
struct Tally<const VERSION: u32>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Counted {
    count: u32,
    total: f64,
}

fn tally() -> Signature {
    Signature::new("tally").input("value", Kind::Number).output("tally")
}

impl Block for Tally<1> {
    type State = f64;

    fn signature() -> Signature {
        tally()
    }

    fn new(_: &Parameters) -> Result<Self, String> {
        Ok(Tally)
    }

    fn process(&self, total: &mut f64, step: &mut Step) -> Result<(), String> {
        *total += step.number("value").unwrap_or(0.0);
        Ok(())
    }
}

impl Block for Tally<2> {
    type State = Counted;
    const VERSION: u32 = 2;

    fn signature() -> Signature {
        tally()
    }

    fn new(_: &Parameters) -> Result<Self, String> {
        Ok(Tally)
    }

    fn process(&self, state: &mut Counted, step: &mut Step) -> Result<(), String> {
        *state = Counted { count: state.count + 1, total: state.total + step.number("value").unwrap_or(0.0) };
        step.output("tally", format!("{} in {}", state.total, state.count));
        Ok(())
    }

    fn migrate(_: u32, saved: Saved) -> Result<Counted, String> {
        Ok(Counted { count: 100, total: saved.read()? })
    }
}

#[test]
fn a_state_migrates_through_a_checkpoint_and_through_a_deployment() {
    let clauses = "partition by k block.tally(v) as o";
    for workers in 1..=3 {
        let mut old = started(workers, compiled::<Tally<1>>(clauses), "k=1&v=2 k=2&v=5 k=1&v=1");
        let new = resumed(&mut old, 4 - workers, compiled::<Tally<2>>(clauses));
        for mut system in [old, new] {
            system.feed(&log("k=1&v=1 k=2&v=1 k=3&v=1"), 2);
            assert_eq!(shown(&system.take(), "o"), "4 in 101 6 in 101 1 in 1");
        }
    }
}

#[test]
fn windows_levels_and_timers_survive_a_checkpoint() {
    let before = "k=1&v=0.1@0 k=2&v=5&u=1@1 k=1&v=0.7@2 k=3&v=2 k=1&v=0.3@3";
    let after = "k=2&v=1@4 $w=3000 k=1&v=9&u=2@5 k=3&v=1@9 @15";
    for call in [
        "average(v, $w, 0.5)",
        "min_max(v, $w)",
        "gradient(v, $w)",
        "group_statistics(v, $w, 2000)",
        "missing_data(v, $w)",
        "time_delay(v, $w)",
        "time_window(v, $w)",
        "difference(v, u)",
        "alert(v > 0.5, $w)",
    ] {
        let clauses = format!("partition by k block.{call} as o");
        let straight = outcome("def variable w = 4000;", &clauses, &format!("{before} {after}")).events("Out");
        let mut old = started(2, compiled::<Alarm>(&clauses), before);
        let mut results = old.take().events("Out");
        let mut new = resumed(&mut old, 3, compiled::<Alarm>(&clauses));
        new.feed(&log(after), 1);
        assert!(results.len() < straight.len(), "{call}");
        results.extend(new.take().events("Out"));
        assert_eq!(results, straight, "{call}");
    }
}

#[test]
fn a_fresh_state_is_freed() {
    for (call, back) in [("sum(v)", "v=-1"), ("alert(v > 0)", "v=0"), ("time_delay(v, 1000)", "w=1@2")] {
        let keys_after = |script: &str| {
            let mut system = started(2, compiled::<Alarm>(&format!("partition by k block.{call} as o")), script);
            let checkpoint = system.host.runtime.checkpoint().unwrap().wait().unwrap();
            postcard::to_allocvec(&checkpoint).unwrap().windows(6).filter(|bytes| bytes == b"device").count()
        };
        assert!(keys_after(r#"k="device"&v=1"#) > 0, "{call}");
        assert_eq!(keys_after(&format!(r#"k="device"&v=1 k="device"&{back}"#)), 0, "{call}");
    }
}
