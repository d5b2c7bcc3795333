//! The manual agrees with the language.

use weir::operators::expr::function;

#[test]
fn its_programs_compile_without_warnings() {
    let programs: Vec<_> = include_str!("../../../docs/wisdom.md").split("```wisdomql").skip(1).collect();
    assert!(!programs.is_empty());
    for program in programs {
        let compiled = weir::wisdom::compile("manual", "manual", program.split("```").next().unwrap());
        assert_eq!(compiled.unwrap_or_else(|errors| panic!("{errors}")).warnings, []);
    }
}

#[test]
fn it_lists_every_function() {
    let manual = include_str!("../../../docs/functions.md");
    let listed = |name: &&str| manual.contains(&format!("`{name}(")) || manual.contains(&format!("`{name}`"));
    assert_eq!(function::all().map(|function| function.name).filter(|name| !listed(name)).collect::<Vec<_>>(), [""; 0]);
}
