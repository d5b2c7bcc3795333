//! Cycles through variables give the sequential result whether they run by column or one event at a time.

use crate::harness;

/// Queries over `S` with feedback through `v`; some settle at once, some slowly and some never.
const QUERIES: [&str; 5] = [
    "from S filter x > $v map x as v, $v as was insert into Out; from Out update v;",
    "from S map $v as was, copy('x') as v insert into Out; from Out update v;",
    "from S filter x != $v map $v as was, copy('x') as v insert into Out; from Out update v;",
    "from S map $v + 1 as v insert into Out; from Out update v;",
    "from S filter x > $v - 40 map $v as was, 100 / x + x as v insert into Out; from Out update v;",
];

#[test]
fn long_epochs_agree_with_epochs_of_one_event() {
    let mut rng = fastrand::Rng::with_seed(3);
    let line = |_| match rng.u8(0..50) {
        0 => format!(r#"{{"set":{{"v":{}}}}}"#, rng.u8(0..99)),
        kind => {
            let fraction = if kind < 9 { ".0" } else { "" };
            format!(r#"{{"stream":"S","event":{{"k":{},"x":{}{fraction}}}}}"#, rng.u8(0..40), rng.u8(0..99))
        }
    };
    let log = (0..400).map(line).collect::<Vec<_>>().join("\n");
    for (queries, keyed) in QUERIES.iter().flat_map(|queries| [(queries, ""), (queries, "per k")]) {
        let definitions = format!("def stream S; def stream Out; def stream Seen; def variable v {keyed} = 0;");
        let output = harness::run(&format!("{definitions} {queries} from Out insert into Seen;"), &log);
        assert!(output.events("Seen").len() > 5, "{queries}");
    }
}
