//! Blocks that read and change the ports of their queries.

use serde_json::json;
use weir::operators::block::{Block, Kind, Parameters, Registry, Signature, Step};
use weir::operators::port::{ExportKind, ImportKind};
use weir::operators::subscription::{Expression, Op, Predicate};
use weir::wisdom::compile_with;

use super::{assert_rejects, column, event, ids, log};
use crate::harness::{Output, System};

/// Does to its ports what each event's `order` says.
struct Obey;

impl Obey {
    fn obey(order: &str, step: &mut Step<'_>) -> Result<(), String> {
        match order {
            "add" => {
                let mut port = step.output_port()?;
                assert_eq!(port.kind(), ExportKind::ByProperties);
                port.add_property("color", "orange")
            }
            "paint" => step.output_port()?.set_property("color", "green"),
            "remove" => step.output_port()?.remove_property("color"),
            "half" => {
                step.output_port().and_then(|mut port| port.remove_property("ids").and(port.remove_property("ids")))
            }
            "tree" => {
                let (id, color) =
                    (Predicate::new("ids", Op::Less, 5).at(0), Predicate::new("color", Op::Equal, "orange"));
                step.input_port()?.set_subscription(&Expression::and(id, color))
            }
            "text" => {
                let parsed =
                    Expression::subscription("ids[0]<5 && color==\"orange\"").map_err(|error| error.to_string())?;
                step.input_port()?.set_subscription(&parsed)
            }
            "zero" => step.input_port()?.set_subscription(&Predicate::new("n", Op::Equal, 1).modulo(0).into()),
            "odd" => step.input_port()?.set_filter(&Predicate::new("id", Op::Equal, 1).modulo(2).into()),
            _ => Ok(()),
        }
    }
}

impl Block for Obey {
    type State = ();

    fn signature() -> Signature {
        Signature::new("obey").input("order", Kind::Text).output("terms").with_ports()
    }

    fn new(_: &Parameters<'_>) -> Result<Self, String> {
        Ok(Obey)
    }

    fn process(&self, (): &mut (), step: &mut Step<'_>) -> Result<(), String> {
        Obey::obey(step.input("order").as_str().unwrap_or_default(), step)?;
        let terms = match (step.input_port()?.kind(), step.output_port()?.kind()) {
            (ImportKind::BySubscription, _) => {
                step.input_port().and_then(|it| Ok(format!("{} / {}", it.subscription()?, it.filter()?)))?
            }
            (_, ExportKind::ByProperties) => step.output_port()?.properties()?.to_value().to_string(),
            kinds => format!("{kinds:?}"),
        };
        step.output("terms", terms);
        Ok(())
    }
}

fn order(stream: &str, id: i64, order: &str) -> serde_json::Value {
    json!({"stream": stream, "event": {"id": id, "order": order}})
}

fn run(apps: &[(&str, &str)], lines: &[serde_json::Value]) -> Output {
    let outputs = [(1, usize::MAX), (2, 1), (3, 2)].map(|(workers, lines_per_epoch)| {
        let mut system = System::start(workers, &[]);
        for (name, text) in apps {
            let mut registry = Registry::default();
            registry.register::<Obey>().unwrap();
            system.host.install(compile_with(registry, name, name, text).unwrap(), false).unwrap();
        }
        system.feed(&log(lines), lines_per_epoch);
        system.take()
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{outputs:#?}");
    outputs[0].clone()
}

const PRODUCER: &str =
    "def stream In; @export(ids=[3]) def stream Out; from In block.obey(order) as terms insert into Out;";

#[test]
fn a_producer_changes_its_properties() {
    let apps =
        [("a", PRODUCER), ("to", r#"@import(subscription='color == "orange" || color == "green"') def stream Feed;"#)];
    let orders = ["", "paint", "add", "add", "half", "paint", "remove", "remove"];
    let output = run(&apps, &(0..).zip(orders).map(|(id, it)| order("a.In", id, it)).collect::<Vec<_>>());
    assert_eq!(ids(&output, "to.Feed"), json!([2, 5]));
    assert_eq!(
        column(&output, "to.Feed", "terms"),
        json!([r#"{"ids":[3],"color":"orange"}"#, r#"{"ids":[3],"color":"green"}"#])
    );
    assert_rejects(&output, &["no property `color`", "already a property", "no property `ids`", "no property `color`"]);
}

#[test]
fn a_consumer_subscribes_for_itself_as_tree_or_as_text() {
    let consumer = "@import(filter='id < 9') def stream Feed; def stream Mine; def stream Others;
        from Feed block.obey(order) as terms insert into Mine; from Feed insert into Others;";
    for form in ["tree", "text"] {
        let lines = [
            order("a.In", 1, "add"),
            order("to.Feed", 2, form),
            event("a.In", 3),
            event("a.In", 9),
            order("to.Feed", 4, "zero"),
            order("to.Feed", 5, "odd"),
            event("a.In", 6),
            event("a.In", 11),
            order("a.In", 13, "paint"),
        ];
        let output = run(&[("a", PRODUCER), ("to", consumer)], &lines);
        assert_eq!([ids(&output, "to.Mine"), ids(&output, "to.Others")], [json!([2, 3, 5, 11]), json!([2, 4, 5])]);
        assert_eq!(column(&output, "to.Mine", "terms")[3], r#"(ids[0] < 5) && (color == "orange") / id % 2 == 1"#);
        assert_rejects(&output, &["the divisor is zero"]);
    }
}

#[test]
fn a_port_of_another_kind_refuses() {
    let app = "@import(streamId='x', applicationName='b') def stream Named; def stream In; def stream Out;
        from Named block.obey(order) as terms insert into Out; from In block.obey(order) as terms insert into Out;";
    let output = run(
        &[("a", app)],
        &[event("Named", 1), event("In", 2), order("Named", 3, "tree"), order("In", 4, "odd"), order("In", 5, "paint")],
    );
    assert_eq!(column(&output, "Out", "terms"), json!(["(ByName, NotExported)", "(NotImported, NotExported)"]));
    assert_rejects(&output, &["has no subscription", "reads no import", "writes no export"]);
}

#[test]
fn a_later_block_sees_what_an_earlier_one_did_for_the_same_event() {
    let producer = PRODUCER.replace("as terms", "as first block.obey(next) as terms");
    let apps = [("a", &*producer), ("to", r#"@import(subscription='color == "green"') def stream Feed;"#)];
    let output = run(&apps, &[json!({"stream": "In", "event": {"id": 1, "order": "add", "next": "paint"}})]);
    assert_eq!(ids(&output, "to.Feed"), json!([1]));
}
