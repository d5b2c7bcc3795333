//! The manual agrees with the language.

use weir::operators::expr::function;

#[test]
fn it_lists_every_function() {
    let manual = include_str!("../../../docs/functions.md");
    let listed = |name: &&str| manual.contains(&format!("`{name}(")) || manual.contains(&format!("`{name}`"));
    assert_eq!(function::all().map(|function| function.name).filter(|name| !listed(name)).collect::<Vec<_>>(), [""; 0]);
}
