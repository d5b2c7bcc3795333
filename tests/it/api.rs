//! The Rust API.

use std::time::Duration;

use weir::api::block::{Block, Kind, Parameters, Signature, Step};
use weir::api::{Cell, Columns, Event, Program, Query};

/// Long enough for any machine. It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

fn numbered(n: i64) -> Event {
    Event::new().with("n", n)
}

fn program(query: Query) -> Program {
    Program::new("test").stream("In").stream("Out").variable("least", 0).query(query.insert_into("Out"))
}

#[test]
fn changes_fall_exactly_between_sends_of_every_kind() {
    for workers in 1..=3 {
        let engine = program(Query::from("In").map("$least", "seen")).workers(workers).start().unwrap();
        let out = engine.receiver("Out").unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        let mut expected = Vec::new();
        for round in 0..60 {
            let count = if round % 20 < 3 { 9000 } else { random.i64(0..20) };
            let numbers = expected.len() as i64..expected.len() as i64 + count;
            engine.set("least", round).unwrap();
            match round % 3 {
                0 => numbers.clone().try_for_each(|n| engine.send("In", numbered(n))).unwrap(),
                1 => engine.send_all("In", numbers.clone().map(numbered)).unwrap(),
                _ => engine.send_columns("In", Columns::new().with("n", numbers.clone())).unwrap(),
            }
            expected.extend(numbers.map(|n| numbered(n).with("seen", round)));
        }
        assert_eq!(engine.finish().unwrap(), 0);
        assert!(out.iter().eq(expected));
    }
}

#[test]
fn an_event_arrives_without_a_flush() {
    let engine = program(Query::from("In")).start().unwrap();
    let out = engine.receiver("Out").unwrap();
    for n in 0..50 {
        engine.send("In", numbered(n)).unwrap();
        assert_eq!(out.recv_timeout(PATIENCE), Ok(numbered(n)));
    }
}

#[test]
fn each_sender_keeps_its_order() {
    let engine = program(Query::from("In")).workers(2).start().unwrap();
    let out = engine.receiver("Out").unwrap();
    std::thread::scope(|scope| {
        for sender in 0..3 {
            let engine = &engine;
            scope.spawn(move || (0..2000).for_each(|n| engine.send("In", numbered(n).with("by", sender)).unwrap()));
        }
    });
    drop(engine);
    let events: Vec<_> = out.iter().collect();
    for sender in 0..3 {
        let own = events.iter().filter(|event| event.get("by") == Cell::Int(sender));
        assert!(own.map(|event| event.get("n").as_i64().unwrap()).eq(0..2000));
    }
}

#[test]
fn closures_see_the_whole_event_and_can_reject_it() {
    let query = Query::from("In")
        .map("n * 2", "twice")
        .filter_with(|event| event.get("twice").as_i64() > Some(2))
        .map_with(|event| event.iter().count() as i64, "attributes")
        .try_map_with(|event| event.get("text").to_string().parse::<i64>(), "parsed")
        .select(["attributes", "parsed"]);
    let engine = program(query).workers(2).start().unwrap();
    let (out, errors) = (engine.receiver("Out").unwrap(), engine.receiver("_errors").unwrap());
    engine.send_all("In", [(1, "1"), (2, "20"), (3, "x")].map(|(n, text)| numbered(n).with("text", text))).unwrap();
    assert_eq!(engine.finish().unwrap(), 1);
    assert!(out.iter().eq([Event::from_iter([("attributes", 3), ("parsed", 20)])]));
    assert!(errors.recv().unwrap().get("cause").to_string().contains("invalid digit"));
}

#[test]
fn a_panic_in_a_closure_fails_the_engine() {
    let engine = program(Query::from("In").filter_with(|_| panic!("broken closure"))).workers(2).start().unwrap();
    engine.send("In", numbered(1)).unwrap();
    assert!(engine.finish().unwrap_err().to_string().contains("broken closure"));
}

#[test]
fn keyed_variables_are_set_read_and_unset() {
    let engine = Program::new("test").keyed_variable("top", "device", 80).start().unwrap();
    engine.set_for("top", 6005, 90).unwrap();
    engine.set("top", 70).unwrap();
    assert_eq!((engine.get_for("top", "6005").unwrap(), engine.get("top").unwrap()), (90.into(), 70.into()));
    engine.unset_for("top", 6005).unwrap();
    assert_eq!(engine.get_for("top", 6005).unwrap(), 70.into());
}

#[test]
fn mistakes_are_refused_with_their_text() {
    let query = Query::from("In").filter("n > $leest").filter("n > 1 insert into In").clause("limt 1");
    let refusal = program(query).start().err().unwrap().to_string();
    for words in ["n > $leest", "did you mean `least`?", "expected the end", "did you mean `limit`?"] {
        assert!(refusal.contains(words), "{refusal}");
    }
    let engine = program(Query::from("In").clause("limit $least")).start().unwrap();
    assert!(engine.send("in", Event::new()).unwrap_err().to_string().contains("did you mean `In`?"));
    assert!(engine.set("least", "many").is_err());
    assert!(engine.send_columns("In", Columns::new().with("a", [1]).with("b", [1, 2])).is_err());
    assert!(engine.advance(5).is_err());
    assert_eq!(engine.get("least").unwrap(), 0.into());
}

/// Counts in steps.
struct Stride(i64);

impl Block for Stride {
    type State = i64;

    fn signature() -> Signature {
        Signature::new("stride").parameter_or("by", Kind::Integer, 1).output("at")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Self, String> {
        parameters.get("by").map(Stride)
    }

    fn process(&self, at: &mut i64, step: &mut Step<'_>) -> Result<(), String> {
        *at += self.0;
        step.output("at", *at);
        Ok(())
    }
}

#[test]
fn a_registered_block_keeps_its_state_through_a_change() {
    let query = Query::from("In").partition_by(["n"]).block("stride(by = $least + 1)", "at").block("sum('at')", "sum");
    let engine = program(query).block::<Stride>().workers(3).start().unwrap();
    let out = engine.receiver("Out").unwrap();
    engine.send_all("In", [1, 2, 1].map(numbered)).unwrap();
    engine.set("least", 9).unwrap();
    engine.send_all("In", [1, 2].map(numbered)).unwrap();
    engine.finish().unwrap();
    let expected = [(1, 1, 1), (2, 1, 1), (1, 2, 3), (1, 12, 15), (2, 11, 12)];
    assert!(out.iter().eq(expected.map(|(n, at, sum)| numbered(n).with("at", at).with("sum", sum))));
}

fn counted(window: &str) -> Program {
    program(Query::from("In").window(window).aggregate("count() as n").select(["n"]))
}

#[test]
fn a_manual_clock_closes_windows_and_finishing_releases_the_last() {
    let engine = counted("tumbling(10)").manual_clock(0).start().unwrap();
    let out = engine.receiver("Out").unwrap();
    engine.send_all("In", [0, 0].map(numbered)).unwrap();
    engine.advance(10).unwrap();
    engine.send("In", numbered(0)).unwrap();
    engine.drain().unwrap();
    assert!(out.try_iter().eq([numbered(2)]));
    engine.finish().unwrap();
    assert!(out.iter().eq([numbered(1)]));
}

#[test]
fn the_wall_clock_closes_a_window_in_silence() {
    let engine = counted("session(20)").start().unwrap();
    let out = engine.receiver("Out").unwrap();
    engine.send("In", numbered(0)).unwrap();
    assert_eq!(out.recv_timeout(PATIENCE), Ok(numbered(1)));
}

#[test]
fn playback_takes_the_time_from_the_events() {
    let engine = counted("tumbling(10)").text("@app(name='replay', playback='n')").start().unwrap();
    let out = engine.receiver("Out").unwrap();
    engine.send_all("In", [1, 2, 9].map(numbered)).unwrap();
    engine.send_columns("In", Columns::new().with("n", [10, 11, 25])).unwrap();
    engine.finish().unwrap();
    assert!(out.iter().eq([3, 2, 1].map(numbered)));
}

#[test]
fn event_time_sorts_within_the_lateness() {
    let text = "@config(time='n', lateness=5) def stream In; def stream Out; from In insert into Out;";
    let engine = Program::new("test").text(text).start().unwrap();
    let out = engine.receiver("Out").unwrap();
    engine.send_all("In", [12, 10, 20, 11, 18].map(numbered)).unwrap();
    assert_eq!(engine.finish().unwrap(), 1);
    assert_eq!(out.iter().collect::<Vec<_>>(), [10, 12, 18, 20].map(numbered));
}
