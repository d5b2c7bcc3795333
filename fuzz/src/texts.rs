//! The small languages: subscriptions, filters, dates and durations.

use jiff::Timestamp;
use weir::duration::{at_least, parse_millis};
use weir::format::parse_json;
use weir::operators::data::descend;
use weir::operators::expr::function::time::{DateOrder, parse_instant};
use weir::operators::subscription::{Expression, Properties};

const PROPERTIES: &str = r#"{"a":5,"b":-9223372036854775808,"x":1.5,"s":"é","ids":[2,-7],"tags":["eel"]}"#;

/// An expression prints as text that parses to the same tree, and can say why an export does not match it.
pub fn terms(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let values = parse_json(PROPERTIES).unwrap();
    for parse in [Expression::subscription, Expression::filter] {
        match parse(text) {
            Ok(tree) => assert_eq!(parse(&tree.to_string()).as_ref(), Ok(&tree), "{tree}"),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
    if let Ok(subscription) = Expression::subscription(text) {
        let properties = Properties::from_value(&values);
        assert!(
            subscription.matches(&properties)
                || subscription.is_empty()
                || !subscription.objections(&properties).is_empty()
        );
    }
    if let Ok(filter) = Expression::filter(text) {
        filter.passes(|name| descend(values.cell(), name));
    }
}

/// An instant agrees with `jiff` and with any order of day and month that can read it. A duration reads back.
pub fn time(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let instant = parse_instant(text);
    if let Ok(expected) = text.parse::<Timestamp>() {
        assert_eq!(instant.map(i128::from), Some(expected.as_nanosecond().div_euclid(1_000_000)));
    }
    for iso in DateOrder::BOTH.into_iter().filter_map(|order| order.to_iso(text)) {
        let ordered = parse_instant(&iso);
        assert!(ordered.is_some() && instant.is_none_or(|instant| Some(instant) == ordered), "{iso}");
    }
    if let Ok(millis) = parse_millis(text) {
        assert!(millis >= 0 && parse_millis(&at_least(millis as u64)).ok().is_none_or(|again| again >= millis));
    }
}
