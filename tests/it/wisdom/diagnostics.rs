//! Mistakes: each is reported once, in its place, with a hint, and none hides another.

use weir::diagnostic::Diagnostic;
use weir::wisdom::compile;

const DEFINITIONS: &str = "def stream In; def stream Out; def variable span = 5; def variable word = 'a(';\n";

/// The errors of a program that follows the definitions, or else its warnings.
fn found(program: &str) -> Vec<Diagnostic> {
    compile("p.wisdomql", "p", &format!("{DEFINITIONS}{program}")).map_or_else(|errors| errors.0, |it| it.warnings)
}

/// Asserts that `program` has one diagnostic, at the `§` in it, which mentions `words`.
#[track_caller]
fn one(program: &str, words: &str) {
    let found = found(&program.replace('§', ""));
    let [diagnostic] = &found[..] else { panic!("{program}: {found:#?}") };
    assert!(diagnostic.to_string().contains(words) && diagnostic.hint.is_some(), "{program}\n{diagnostic}");
    let column = program.chars().position(|c| c == '§').map(|index| index + 1);
    assert_eq!(diagnostic.place.as_ref().map(|place| place.column), column, "{diagnostic}");
}

#[track_caller]
fn in_query(clauses: &str, words: &str) {
    one(&format!("from In {clauses} insert into Out;"), words);
}

#[test]
fn mistakes_in_tokens() {
    in_query("filter a == 1 §&& b == 2", "write `and`");
    in_query(r"filter '§\d' matches a", "two backslashes");
    in_query("filter §r'a' matches a", "no raw strings");
    in_query("filter a > §10L", "not a 64-bit number");
    in_query("filter a > §9223372036854775808", "64 bits");
    in_query("filter a > §1e999", "not a 64-bit number");
    one("§/* from In insert into Out;", "never ends");
    one("def variable v = §'open", "never ends");
}

#[test]
fn mistakes_in_syntax() {
    one("§form In insert into Out;", "did you mean `from`?");
    one("def §steam S; from S insert into Out;", "did you mean `stream`?");
    one("§from In filter a > 1", "sends its events nowhere");
    one("from In update §$span", "leave out the `$`");
    one("def stream S §(a int);", "no schema");
    one("@§query(name='q')", "cannot stand here");
    in_query("§fitler a > 1", "did you mean `filter`?");
    in_query("filter a §= 1", "write `==`");
    in_query("filter 1 < a §< 3", "do not chain");
    one("from In filter a > §insert into Out", "expected a value");
    one("from In map a + 1 §insert into Out", "expected `as`");
    in_query("select a §as b", "does not rename");
    in_query("partition by a, b §+ c", "mixes");
}

#[test]
fn mistakes_in_names() {
    one("from §Inn insert into Out;", "did you mean `In`?");
    one("from In insert into §Alerts;", "add `def stream Alerts;`");
    one("from In update §spam;", "did you mean `span`?");
    one("def stream §In;", "given twice");
    one("def variable §span;", "given twice");
    one("from In insert into §_errors;", "only weir writes");
    one("@§exprot(a=1) def stream S;", "did you mean `export`?");
    one("@§source(path='x') def stream S;", "needs a `type`");
    one("@app(name=§3)", "must be a string");
    in_query("filter a > §$spam", "did you mean `span`?");
    in_query("map §uper(a) as b", "did you mean `upper`?");
    in_query("map time.§month(1) as b", "no fixed length");
    in_query("map §tensorFlow(path='m') as b", "not supported");
}

#[test]
fn mistakes_in_values() {
    in_query("filter §ok", "not a condition");
    in_query("filter §'(' matches a", "not a regex");
    in_query("filter §$word matches a", "first value");
    in_query("map §formatTime('ts', 'Mars/Olympus') as t", "not a time zone");
    in_query("map formatTime('ts', §zome='UTC') as t", "did you mean `zone`?");
    in_query("map §substring(a) as b", "2 to 3");
    in_query("map §a + 'x' as b", "concat");
    in_query("map §1 / 0 as b", "division by zero");
    in_query("limit §-1", "0 or more");
    in_query("limit §n", "cannot depend on an attribute");
    one("def variable v = §$span;", "must be a constant");
}

#[test]
fn mistakes_in_windows_aggregates_and_patterns() {
    in_query("window.§tumbing(5)", "did you mean `tumbling`?");
    in_query("window.§hopping(5)", "needs `hop`");
    in_query("window.length(5, §6)", "too many");
    in_query("window.length(§0)", "at least 1");
    in_query("window.length(§$word)", "first value");
    in_query("window.tumbling(§span)", "with its `$`");
    in_query("aggregate §summ(a) as s", "did you mean `sum`?");
    in_query("aggregate percentile(a, §101) as p", "0 to 100");
    in_query("aggregate min(a) as m, max(a) as §m", "given twice");
    in_query("as a §within 5", "no arrow");
    in_query("as a -> §Ot as b", "did you mean `Out`?");
    in_query("per §device", "partition by");
    one("@app(name='a', stats=§'Stats') @config(stats=true) def stream S;", "unknown stream");
}

#[test]
fn mistakes_in_blocks() {
    in_query("block.§summ(a) as total", "did you mean `sum`?");
    in_query("block.sum(a) as (§summ as total)", "did you mean `sum`?");
    let call = "from In block.b(a) as y insert into Out;";
    one(&format!("def block b {{ input x; state n = 0; §m = n + x; output n; }} {call}"), "did you mean `n`?");
    one(&format!("def block b {{ input x; output x + 1§; }} {call}"), "name the output");
    one("def block b { output 1 as y } def block §b { output 2 as y }", "given twice");
}

#[test]
fn warnings_do_not_refuse() {
    in_query("filter a > §span", "write `$span`");
    in_query("map upper(§'name') as b", "leave out the quotes");
    in_query("partition by k window.§externalTimeBatch(ts, 5)", "that key's next event");
    let keyed = |query| format!("def variable most per k = 5; {query} insert into Out;");
    one(&keyed("§from In select x filter x > $most"), "has removed that attribute");
    one(&keyed("§from In map k as id filter x > $most"), "has removed that attribute");
    one(&keyed("from In partition by j window.§sliding($most)"), "add `k` to the keys");
    assert_eq!(found(&keyed("from In select id, x map id as k partition by j, k window.sliding($most)")), []);
    in_query("filter §line matches 'a+'", "left side");
    assert!(compile("p", "p", &format!("{DEFINITIONS}from In filter a > span insert into Out")).is_ok());
}

#[test]
fn every_mistake_is_reported() {
    let program = "from In\n  filter a >\n  map b as c\n  selct a\n  filter $x > 1\ninsert into Nowhere;\n\
                   form In insert into Out;\ndef variable = 3;\nfrom Gone insert into Out;";
    let lines: Vec<_> = found(program).iter().map(|it| it.place.as_ref().unwrap().line).collect();
    assert_eq!(lines, [3, 5, 6, 7, 8, 9, 10], "{:#?}", found(program));
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let filter = |condition: String| found(&format!("from In filter {condition} insert into Out"));
    let nested = |depth| format!("{}a{} > 1", "abs((".repeat(depth), "))".repeat(depth));
    assert_eq!(filter(nested(49)), []);
    assert_eq!(filter(vec!["a == 1"; 5000].join(" or ")), []);
    for deep in [nested(5000), "not ".repeat(5000), "-".repeat(5000), vec!["a"; 5000].join("+"), "[".repeat(5000)] {
        assert!(filter(deep)[0].message.contains("100 levels"));
    }
    assert!(found(&format!("from {}In", "every(".repeat(5000))).iter().any(|it| it.message.contains("100 levels")));
}

#[test]
fn damaged_programs_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let read = |case: std::path::PathBuf| std::fs::read_to_string(case.join("program.wisdomql")).unwrap();
    let mut programs: Vec<_> = crate::conformance::cases().into_iter().map(read).collect();
    programs.sort();
    let pieces: Vec<_> =
        r#"( ) [ ] { } ' " ` \ $ @ . , - -> < : é /* 0x def block from as not every"#.split(' ').collect();
    for program in programs.iter().cycle().take(3000) {
        let mut text = program.clone();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(start + random.usize(..6));
            text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        if let Err(errors) = compile("p", "p", &text) {
            assert!(errors.0.iter().all(|error| error.place.is_some() && error.hint.is_some()), "{errors}");
        }
    }
}
